package server

import (
	"context"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
)

const (
	waitLength = 30 * time.Second
	// waitPace keeps many waiters cheap on a busy head.
	waitPace = 10 * time.Millisecond
	// An interactive job that has not started is deleted when its client has been away for
	// clientGrace. A client that has not been seen yet may still be retrying, and gets longer.
	clientGrace, unseenGrace = 3 * time.Second, time.Minute
)

// waiters is the clients that wait for jobs.
type waiters struct {
	mu sync.Mutex
	// stirred is closed when anything has changed. It is nil while no one listens.
	stirred chan struct{}
	clients map[model.JobID]*client
}

// client is that of an interactive job.
type client struct {
	waiting int
	until   time.Time
}

func (w *waiters) stir() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stirred != nil {
		close(w.stirred)
		w.stirred = nil
	}
}

func (w *waiters) next() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stirred == nil {
		w.stirred = make(chan struct{})
	}
	return w.stirred
}

// attend counts a job's client in or out, and gives it time to come back.
func (w *waiters) attend(id model.JobID, change int, grace time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.clients[id] == nil {
		w.clients[id] = &client{}
	}
	w.clients[id].waiting += change
	w.clients[id].until = time.Now().Add(grace)
}

// deserted is the interactive jobs that wait although their client has gone. Once a job has started, its supervisor sees to that.
func (w *waiters) deserted(view *store.View) (ids []model.JobID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, c := range w.clients {
		switch job := view.Jobs.Get(id); {
		case c.waiting > 0:
		case job == nil || job.Phase == model.Done:
			delete(w.clients, id)
		case job.Phase == model.Pending && time.Now().After(c.until):
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *server) deleteDeserted() (err error) {
	if ids := s.waiters.deserted(s.store.View()); len(ids) > 0 {
		_, err = s.commit(nil, state.Command{Control: &state.Control{Action: state.Delete, Jobs: ids, User: "the server", Operator: true, Message: "its qsub went away"}})
	}
	return err
}

func (s *server) wait(who caller, request *api.Wait) (api.Waited, error) {
	ctx, cancel := context.WithTimeout(who.connected, waitLength)
	defer cancel()
	for attending := false; ; system.Pause(ctx, waitPace) {
		changed, view := s.waiters.next(), s.store.View()
		job, err := s.findFor(who, view, request.Job)
		if err != nil {
			return api.Waited{}, err
		}
		var door *api.Door
		if request.Attach {
			if !who.owns(job) || !job.Spec.Interactive || who.isReadOnly() {
				return api.Waited{}, who.refuse("attach to that job")
			}
			if door = s.door(view, job); !attending {
				attending = true
				s.waiters.attend(job.ID, 1, 0)
				defer s.waiters.attend(job.ID, -1, clientGrace)
			}
		}
		if job.Phase == model.Done || door != nil || ctx.Err() != nil {
			status, err := s.newListing(who, view, api.JobQuery{Detail: true}).status(job)
			return api.Waited{Job: status, Door: door}, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// door is nil until every node of a job is ready.
func (s *server) door(view *store.View, job *model.Job) *api.Door {
	if peers := s.agents.seen.Peers(job); job.Phase == model.Active && peers != nil {
		return &api.Door{Address: peers[0], Secret: s.authority.RunSecret(view.Epoch, job.Run())}
	}
	return nil
}
