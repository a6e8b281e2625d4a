package simulation

import (
	"fmt"

	"purser/core/model"
	"purser/core/state"
)

const retryPause = 2 * second

// request is what one command line asks of whichever head leads.
type request struct {
	key      state.RequestKey
	prepare  func(*reign) (state.Command, error)
	then     func(state.Result)
	answered bool
}

// ask retries under one key until it has an answer. then may be nil.
func (w *world) ask(user string, prepare func(*reign) (state.Command, error), then func(state.Result)) {
	w.workload.requests++
	w.workload.unanswered++
	w.attempt(&request{key: state.RequestKey{User: user, Key: fmt.Sprint(w.workload.requests)}, prepare: prepare, then: then})
}

func (w *world) attempt(q *request) {
	if q.answered {
		return
	}
	w.after(retryPause, nil, func() { w.attempt(q) })
	for _, i := range w.Perm(len(w.heads)) {
		if r := w.heads[i].reign; r != nil && r.open {
			if w.relay(q, r); w.strikes(repeatedRequest, 10, q.key.User) {
				w.relay(q, r)
			}
			return
		}
	}
}

// relay is a journey of its own in each direction, so one attempt may overtake another.
func (w *world) relay(q *request, r *reign) {
	travel := func(to *actor, arrive func()) {
		if !w.strikes(lostMessage, 10, q.key.User) {
			w.after(w.latency(q.key.User), to, arrive)
		}
	}
	travel(r.actor, func() {
		r.serve(q, func(result state.Result) {
			travel(nil, func() { w.answer(q, result) })
		})
	})
}

func (w *world) answer(q *request, result state.Result) {
	if q.answered {
		return
	}
	w.note(q.key.User, "has the answer to request %s: %v %v", q.key.Key, result.Job, result.Failure())
	q.answered = true
	if w.workload.unanswered--; q.then != nil {
		q.then(result)
	}
}

func (w *world) control(user string, action state.Action, id model.JobID) {
	control := &state.Control{Action: action, Jobs: []model.JobID{id}, Holds: model.UserHold, User: user, Operator: user == operator}
	if action == state.Release && user == operator {
		control.Holds = model.ServerHold
	}
	w.ask(user, func(*reign) (state.Command, error) { return state.Command{Control: control}, nil }, nil)
}
