package raftlog

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"purser/core/model"
	"purser/core/state"
)

// A log entry takes no further request from a queue once it has this many commands or bytes of blobs from it.
const (
	maxBatchCommands = 128
	maxBatchBytes    = 8 << 20
)

// request is one call of Commit that waits for its place in a log entry.
type request struct {
	entry
	done chan response
}

// response is what that call returns.
type response struct {
	results []state.Result
	err     error
}

// Commit returns once the commands are on disk and applied, with the result of each. After an error they may still
// take effect.
func (s *Store) Commit(blobs model.Blobs, commands ...state.Command) ([]state.Result, error) {
	e, err := s.newEntry(blobs, commands)
	if err != nil {
		return nil, err
	}
	return s.enqueue(s.requests, e)
}

// CommitReport is like Commit, for what a node reports. Users' requests do not wait behind such commands.
func (s *Store) CommitReport(commands ...state.Command) ([]state.Result, error) {
	e, err := s.newEntry(nil, commands)
	if err != nil {
		return nil, err
	}
	return s.enqueue(s.reports, e)
}

// enqueue hands an entry to the commit loop, and waits for the response.
func (s *Store) enqueue(queue chan<- request, e entry) ([]state.Result, error) {
	req := request{entry: e, done: make(chan response, 1)}
	select {
	case queue <- req:
		resp := <-req.done
		return resp.results, resp.err
	case <-s.ctx.Done():
		return nil, model.Errorf(model.Unavailable, "the head is stopping")
	}
}

// commitLoop puts all the requests that arrived during one fsync into one log entry, so that they share the next.
//
// Entry N+1 is proposed only once entry N is being applied. If it were proposed sooner and its write failed, Raft
// would fail N's future too, although N commits.
func (s *Store) commitLoop() {
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	for {
		var first request
		select {
		case first = <-s.requests:
		case first = <-s.reports:
		case <-s.Probe:
			// If a commit hangs, the next probe goes unanswered.
			inFlight.Wait()
			continue
		case <-s.ctx.Done():
			return
		}
		s.machine.applyStarted.Clear()
		// Each queue has its own room in the entry, so neither starves the other.
		batch := slices.Concat([]request{first}, takeWaiting(s.requests), takeWaiting(s.reports))
		level := s.View().FormatLevel()
		merged := mergeRequests(batch, level, model.At(time.Now()))
		finish := s.propose(batch, merged)
		if merged.Format > level {
			// The next entry must know whether the level has risen.
			finish()
			continue
		}
		finished := make(chan struct{})
		inFlight.Go(func() {
			defer close(finished)
			finish()
		})
		select {
		case <-s.machine.applyStarted:
		case <-finished:
		}
	}
}

// takeWaiting takes requests from a queue until it is empty, or they fill its room in an entry.
func takeWaiting(queue <-chan request) []request {
	var taken []request
	var commands, size int
	for commands < maxBatchCommands && size < maxBatchBytes {
		select {
		case req := <-queue:
			taken = append(taken, req)
			commands += len(req.Commands)
			for _, data := range req.Blobs {
				size += len(data)
			}
		default:
			return taken
		}
	}
	return taken
}

// mergeRequests makes one entry of a batch, and gives each command the time. Its format is the highest of the level and
// those of the requests.
func mergeRequests(batch []request, level int, now model.Time) entry {
	merged := entry{Format: level, Blobs: model.Blobs{}}
	for _, req := range batch {
		merged.Format = max(merged.Format, req.Format)
	}
	for _, req := range batch {
		commands := req.Commands
		if req.Format < merged.Format {
			// The level has risen since the request was made.
			commands = req.original
		}
		merged.Commands = append(merged.Commands, commands...)
		maps.Copy(merged.Blobs, req.Blobs)
	}
	for i := range merged.Commands {
		merged.Commands[i].At = now
	}
	return merged
}

// propose hands Raft a batch as one entry. The function that it returns waits for that entry to be applied, and then
// responds to the requests.
func (s *Store) propose(batch []request, merged entry) (finish func()) {
	start := time.Now()
	data, err := merged.encode()
	if err != nil {
		return func() { failAll(batch, err) }
	}
	future := s.raft.Apply(data, 0)
	return func() {
		if err := s.await(future); err != nil {
			failAll(batch, err)
			return
		}
		if err := s.machine.err(); err != nil {
			failAll(batch, err)
			return
		}
		if observe := s.observeCommit.Load(); observe != nil {
			(*observe)(time.Since(start).Seconds())
		}
		results, _ := future.Response().([]state.Result)
		for _, req := range batch {
			req.done <- response{results: results[:len(req.Commands)]}
			results = results[len(req.Commands):]
		}
	}
}

func failAll(batch []request, err error) {
	for _, req := range batch {
		req.done <- response{err: err}
	}
}

// await waits for Raft to finish a write to the log, and words any error for the user.
func (s *Store) await(future raft.Future) error {
	err := future.Error()
	if err == nil {
		return nil
	}
	lostLead := errors.Is(err, raft.ErrNotLeader) ||
		errors.Is(err, raft.ErrLeadershipLost) ||
		errors.Is(err, raft.ErrLeadershipTransferInProgress)
	// The only head loses the lead only when it cannot write.
	if lostLead && !s.IsSingleVoter() {
		return errNotLeader
	}
	return errors.Join(model.Errorf(model.Unavailable, "the head cannot write its log: %v", err), s.CheckSpace())
}
