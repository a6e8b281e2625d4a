package httpapi

import (
	"context"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/store/raftlog"
)

const (
	// maxWait is how long one request waits for a job. The client then asks again.
	maxWait = 30 * time.Second
	// waitInterval is the least time between two looks at a job, which keeps many waiters cheap on a busy head.
	waitInterval = 10 * time.Millisecond
)

// broadcast wakes any number of goroutines. Its zero value is ready to use.
type broadcast struct {
	mu sync.Mutex
	// next is closed by the next notification. It is nil while no one waits.
	next chan struct{}
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// subscribe returns a channel that the next notification closes. A waiter calls it before it reads the state, so that
// it misses no change.
func (b *broadcast) subscribe() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// waitForJob responds when a job has finished, when an interactive job is ready to attach to, or after maxWait.
func (s *Server) waitForJob(who caller, req *api.WaitRequest) (api.WaitResponse, error) {
	ctx, cancel := context.WithTimeout(who.ctx, maxWait)
	defer cancel()
	counted := false
	for {
		changed := s.changes.subscribe()
		view := s.Store.View()
		job, err := s.findVisibleJob(who, view, req.Job)
		if err != nil {
			return api.WaitResponse{}, err
		}
		var endpoint *api.AttachEndpoint
		if req.Attach {
			if !who.owns(job) || !job.Spec.Interactive || who.isReadOnly() {
				return api.WaitResponse{}, who.forbid("attach to that job")
			}
			endpoint = s.attachEndpoint(view, job)
			if !counted {
				counted = true
				s.interactive.arrive(job.ID)
				defer s.interactive.leave(job.ID)
			}
		}
		if job.Phase == model.PhaseDone || endpoint != nil || ctx.Err() != nil {
			status, err := s.newJobDescriber(who, view).detailed(job, false)
			return api.WaitResponse{Job: status, Endpoint: endpoint}, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		syncx.Sleep(ctx, waitInterval)
	}
}

// attachEndpoint returns where qsub -I attaches to a job, or nil until every node of the job is ready.
func (s *Server) attachEndpoint(view *raftlog.View, job *model.Job) *api.AttachEndpoint {
	supervisors := s.Agents.Status.Peers(job)
	if job.Phase != model.PhaseRunning || supervisors == nil {
		return nil
	}
	authority := s.Authority.Current()
	reported := s.Agents.Status.Run(job.NodeResources[0].Node, job.Run()).Authority
	if reported != "" && reported != authority.Fingerprint() {
		// The supervisor is about to get its new secret.
		return nil
	}
	return &api.AttachEndpoint{Address: supervisors[0], Secret: authority.RunSecret(view.Epoch, job.Run())}
}
