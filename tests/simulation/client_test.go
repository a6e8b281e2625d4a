package simulation

import (
	"fmt"

	"purser/core/model"
	"purser/core/state"
)

const retryPause = 2 * second

// request is one command of a user's, sent to whichever head leads.
type request struct {
	key state.RequestKey
	// prepare makes the command from the leader's state. It is called again for each attempt.
	prepare func(*leadership) (state.Command, error)
	// then takes the answer. It may be nil.
	then     func(state.Result)
	answered bool
}

// sendRequest sends a request, and repeats it under the same key until it has an answer.
func (w *world) sendRequest(user string, prepare func(*leadership) (state.Command, error), then func(state.Result)) {
	w.workload.requests++
	w.workload.unanswered++
	key := state.RequestKey{User: user, Key: fmt.Sprint(w.workload.requests)}
	w.attempt(&request{key: key, prepare: prepare, then: then})
}

// attempt sends a request to one head that believes it leads, and sets the timer for the next attempt.
func (w *world) attempt(req *request) {
	if req.answered {
		return
	}
	w.after(retryPause, nil, func() { w.attempt(req) })
	for _, i := range w.Perm(len(w.heads)) {
		if r := w.heads[i].leadership; r != nil && r.ready {
			w.relay(req, r)
			if w.maybeFault(repeatedRequest, 10, req.key.User) {
				w.relay(req, r)
			}
			return
		}
	}
}

// relay carries a request to a leader and its answer back. Each message may be lost or late by itself, so one
// attempt may overtake another.
func (w *world) relay(req *request, r *leadership) {
	travel := func(to *actor, arrive func()) {
		if !w.maybeFault(lostMessage, 10, req.key.User) {
			w.after(w.latency(req.key.User), to, arrive)
		}
	}
	travel(r.actor, func() {
		r.serve(req, func(result state.Result) {
			travel(nil, func() { w.answer(req, result) })
		})
	})
}

func (w *world) answer(req *request, result state.Result) {
	if req.answered {
		return
	}
	w.tracef(req.key.User, "has the answer to request %s: %v %v", req.key.Key, result.Job, result.Failure())
	req.answered = true
	w.workload.unanswered--
	if req.then != nil {
		req.then(result)
	}
}

// control requests an action on one job, as qdel, qhold and their like do.
func (w *world) control(user string, action state.Action, id model.JobID) {
	control := &state.Control{
		Action:   action,
		Jobs:     []model.JobID{id},
		Holds:    model.UserHold,
		User:     user,
		Operator: user == operator,
	}
	if action == state.Release && user == operator {
		control.Holds = model.ServerHold
	}
	w.sendRequest(user, func(*leadership) (state.Command, error) { return state.Command{Op: control}, nil }, nil)
}
