package httpapi

import (
	"sync"
	"time"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// returnGrace is how long the client of an interactive job that has not started may be away.
	returnGrace = 3 * time.Second
	// firstContactGrace is the same for a client that has not been seen yet, and may still be retrying its submission.
	firstContactGrace = time.Minute
)

// interactiveClients keeps track of the qsub -I commands that wait for their jobs. Its zero value is ready to use.
type interactiveClients struct {
	mu    sync.Mutex
	byJob map[model.JobID]interactiveClient
}

// interactiveClient is the client of one job.
type interactiveClient struct {
	// requests counts those that are waiting for the job.
	requests int
	// deadline is when the client counts as gone, if it has no request waiting.
	deadline time.Time
}

// expect gives the client of a job time to make its first request.
func (c *interactiveClients) expect(id model.JobID) { c.update(id, 0, firstContactGrace) }

// arrive records that a request has begun to wait for a job.
func (c *interactiveClients) arrive(id model.JobID) { c.update(id, 1, 0) }

// leave records that such a request has ended, and gives its client time to make the next.
func (c *interactiveClients) leave(id model.JobID) { c.update(id, -1, returnGrace) }

func (c *interactiveClients) update(id model.JobID, requests int, grace time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byJob == nil {
		c.byJob = map[model.JobID]interactiveClient{}
	}
	c.byJob[id] = interactiveClient{requests: c.byJob[id].requests + requests, deadline: time.Now().Add(grace)}
}

// abandoned returns the jobs that have not started and whose client has gone. It forgets those that have finished.
func (c *interactiveClients) abandoned(view *raftlog.View) []model.JobID {
	c.mu.Lock()
	defer c.mu.Unlock()
	var ids []model.JobID
	for id, client := range c.byJob {
		if client.requests > 0 {
			continue
		}
		job := view.Jobs.Get(id)
		if job == nil || job.Phase == model.PhaseDone {
			delete(c.byJob, id)
		} else if job.Phase == model.PhasePending && time.Now().After(client.deadline) {
			ids = append(ids, id)
		}
	}
	return ids
}

// DeleteAbandonedJobs deletes the interactive jobs whose qsub went away before they started. Once such a job has
// started, its supervisor ends it instead.
func (s *Server) DeleteAbandonedJobs() error {
	ids := s.interactive.abandoned(s.Store.View())
	if len(ids) == 0 {
		return nil
	}
	return s.Commit.Op(&state.Control{
		Action:   state.Delete,
		Jobs:     ids,
		User:     "the server",
		Operator: true,
		Message:  "qsub -I exited or lost its connection",
	})
}
