package raftlog

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/state"
)

var errNotLeader = model.Errorf(model.Unavailable,
	"this head is no longer the leader, and a new leader is being elected")

// tenure is the time during which this head knows of one and the same leader, or of none.
type tenure struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// observeLeaders begins a new tenure each time Raft reports a change of leader.
func (s *Store) observeLeaders() {
	s.beginTenure()
	// The observer has no channel. Raft calls its filter at once, and that does the work.
	s.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, changed := o.Data.(raft.LeaderObservation); changed {
			s.beginTenure()
		}
		return false
	}))
}

func (s *Store) beginTenure() {
	ctx, cancel := context.WithCancel(s.ctx)
	previous := s.tenure.Swap(&tenure{ctx: ctx, cancel: cancel})
	if previous != nil {
		previous.cancel()
	}
}

// Leader returns the leader's id, which is empty if there is none, and a context that ends when that changes.
func (s *Store) Leader() (string, context.Context) {
	current := s.tenure.Load()
	_, id := s.raft.LeaderWithID()
	return string(id), current.ctx
}

// WaitForLeadership waits until this head leads and its View has every entry that was ever committed. The context that
// it returns ends when another head may lead.
func (s *Store) WaitForLeadership(ctx context.Context) (context.Context, error) {
	for ctx.Err() == nil {
		id, tenureCtx := s.Leader()
		if id != s.ID {
			select {
			case <-tenureCtx.Done():
			case <-ctx.Done():
			}
			continue
		}
		// Once this command has been applied, so has every entry before it.
		if _, err := s.Commit(nil, state.Command{Op: &state.BecomeLeader{ID: s.ID}}); err != nil {
			syncx.Sleep(ctx, heartbeatTimeout/10)
			continue
		}
		leaderCtx, cancel := context.WithCancel(ctx)
		s.cancelAfterTenure(tenureCtx, cancel)
		return leaderCtx, nil
	}
	return nil, ctx.Err()
}

// cancelAfterTenure calls cancel when a tenure ends, unless this is the only head. Such a head steps down only for a
// moment, when it cannot write its log, and no other can take over meanwhile.
func (s *Store) cancelAfterTenure(tenureCtx context.Context, cancel context.CancelFunc) {
	context.AfterFunc(tenureCtx, func() {
		_, next := s.Leader()
		if s.ctx.Err() == nil && s.IsSingleVoter() {
			s.cancelAfterTenure(next, cancel)
		} else {
			cancel()
		}
	})
}

// VerifyLeader proves that no other head had taken over when it was called. Raft's own check is not enough: it accepts
// a response that was already on its way, as one is for a process that has been paused.
func (s *Store) VerifyLeader() error {
	start := time.Now()
	term := s.raft.CurrentTerm()
	for !s.isConfirmedSince(start, term) {
		// This sends every follower a heartbeat.
		if s.raft.VerifyLeader().Error() != nil || s.raft.CurrentTerm() != term {
			return errNotLeader
		}
	}
	return nil
}

// isConfirmedSince tells whether a majority of the voters has accepted a request of this term sent after start.
func (s *Store) isConfirmedSince(start time.Time, term uint64) bool {
	var voters, confirmed int
	for _, server := range s.servers() {
		if server.Suffrage != raft.Voter {
			continue
		}
		voters++
		if string(server.ID) == s.ID {
			confirmed++
		} else if c := s.transport.lastContact(server.ID); c.term == term && c.sentAt.After(start) {
			confirmed++
		}
	}
	return 2*confirmed > voters
}

// replicatesTo tells whether this head still leads in a term, and still has a follower with that id.
func (s *Store) replicatesTo(id raft.ServerID, term uint64) bool {
	if s.ctx.Err() != nil || s.raft.State() != raft.Leader || s.raft.CurrentTerm() != term {
		return false
	}
	return slices.ContainsFunc(s.servers(), func(server raft.Server) bool { return server.ID == id })
}

// TransferLeadership makes another voter the leader.
func (s *Store) TransferLeadership(id string) error {
	return s.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)).Error()
}
