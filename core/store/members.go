package store

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"purser/core/state"
	"purser/core/system"
)

// era lasts for as long as this head knows of the same leader, or of none.
type era struct {
	context.Context
	end context.CancelFunc
}

func (s *Store) observeLeaders() {
	turn := func() {
		ctx, end := context.WithCancel(s.open)
		if old := s.era.Swap(&era{ctx, end}); old != nil {
			old.end()
		}
	}
	turn()
	s.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, changed := o.Data.(raft.LeaderObservation); changed {
			turn()
		}
		return false
	}))
}

// Leader is an id, or empty. The context ends when that changes.
func (s *Store) Leader() (string, context.Context) {
	lasting := s.era.Load()
	_, id := s.raft.LeaderWithID()
	return string(id), lasting
}

// Lead waits until this head leads and its View has all that was ever committed. The result ends when another may lead.
func (s *Store) Lead(ctx context.Context) (context.Context, error) {
	for ctx.Err() == nil {
		id, lasting := s.Leader()
		if id != s.ID {
			select {
			case <-lasting.Done():
			case <-ctx.Done():
			}
		} else if _, err := s.Commit(nil, state.Command{Lead: &state.Lead{ID: s.ID}}); err != nil {
			system.Pause(ctx, silence/10)
		} else {
			reign, end := context.WithCancel(ctx)
			s.endAfter(lasting, end)
			return reign, nil
		}
	}
	return nil, ctx.Err()
}

// endAfter lets a lone head go on, which steps down only for a moment, when it cannot write.
func (s *Store) endAfter(lasting context.Context, end context.CancelFunc) {
	context.AfterFunc(lasting, func() {
		if _, next := s.Leader(); s.open.Err() == nil && s.Alone() {
			s.endAfter(next, end)
		} else {
			end()
		}
	})
}

// Confirm proves that no other head had taken over when it was called. Raft's own check
// would do with an answer that was already on its way, as it is for a process that was paused.
func (s *Store) Confirm() error {
	for since, term := time.Now(), s.raft.CurrentTerm(); ; {
		voters, confirmed := 0, 0
		for _, server := range s.servers() {
			if server.Suffrage != raft.Voter {
				continue
			}
			if voters++; string(server.ID) == s.ID {
				confirmed++
			} else if c := s.transport.contact(server.ID); c.term == term && c.asked.After(since) {
				confirmed++
			}
		}
		if 2*confirmed > voters {
			return nil
		} else if s.raft.VerifyLeader().Error() != nil || s.raft.CurrentTerm() != term {
			return errDeposed
		}
	}
}

func (s *Store) servers() []raft.Server { return s.raft.GetConfiguration().Configuration().Servers }

func (s *Store) replicatesTo(id raft.ServerID, term uint64) bool {
	return s.open.Err() == nil && s.raft.State() == raft.Leader && s.raft.CurrentTerm() == term &&
		slices.ContainsFunc(s.servers(), func(server raft.Server) bool { return server.ID == id })
}

// Alone is true if no other head votes.
func (s *Store) Alone() bool {
	voters := slices.DeleteFunc(s.Members(), func(m Member) bool { return !m.Voter })
	return len(voters) == 1 && voters[0].ID == s.ID
}

// Member is a head as Raft knows it.
type Member struct {
	ID    string
	Voter bool
	// Current is true, on the leader, of itself and of one that answers and has nearly all the log.
	Current bool
}

// Members includes a change that is not yet committed.
func (s *Store) Members() (members []Member) {
	for _, server := range s.servers() {
		c := s.transport.contact(server.ID)
		current := string(server.ID) == s.ID || time.Since(c.asked) < silence && c.matched > 0 && c.matched+trailingEntries >= s.raft.LastIndex()
		members = append(members, Member{string(server.ID), server.Suffrage == raft.Voter, current})
	}
	return members
}

// Add sends a head the log, and gives it no vote: an absent voter could halt the cluster.
func (s *Store) Add(id string) error {
	if err := s.markShared(); err != nil {
		return err
	}
	return s.explain(s.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, 0).Error())
}

// Promote gives a head a vote.
func (s *Store) Promote(id string) error {
	return s.explain(s.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, 0).Error())
}

// Remove is for a head other than the leader.
func (s *Store) Remove(id string) error {
	return s.explain(s.raft.RemoveServer(raft.ServerID(id), 0, 0).Error())
}

// HandOver makes another voter the leader.
func (s *Store) HandOver(id string) error {
	return s.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)).Error()
}
