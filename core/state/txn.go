package state

import (
	"purser/core/model"
	"purser/core/resource"
)

// Txn is what hooks read and wrote while a command was prepared. The writes
// take effect with the command, and only if what was read still holds.
type Txn struct {
	Reads  []model.StoreWrite `json:"reads,omitempty"`
	Users  []UserRead         `json:"users,omitempty"`
	Writes []model.StoreWrite `json:"writes,omitempty"`
}

// UserRead is how many unfinished jobs a user had, and their cores. It holds for as long as there are no more.
type UserRead struct {
	User  string `json:"user"`
	Jobs  int64  `json:"jobs"`
	Cores int64  `json:"cores"`
}

// Tallies is a user's running jobs, and those that have not started.
func (s *State) Tallies(user string) (running, pending model.Tally) {
	h := s.headcount(Scope{Party: model.Party{Kind: model.ByUser, Name: user}})
	return h.running, h.pending
}

// ReadUser is what a user has now.
func (s *State) ReadUser(user string) UserRead {
	running, pending := s.Tallies(user)
	return UserRead{user, running.Jobs + pending.Jobs, running.Amounts.Get(resource.Cores) + pending.Amounts.Get(resource.Cores)}
}

func (s *State) checkTxn(t Txn) error {
	for _, read := range t.Reads {
		if s.Store.Get(read.Key) != read.Value {
			return stale("the hooks' store")
		}
	}
	for _, read := range t.Users {
		if now := s.ReadUser(read.User); now.Jobs > read.Jobs || now.Cores > read.Cores {
			return stale("the jobs of " + read.User)
		}
	}
	keys := s.Store.Len()
	for _, write := range t.Writes {
		if _, exists := s.Store.Lookup(write.Key); !exists && write.Value.Kind != "" {
			if keys++; keys > model.MaxStoreKeys {
				return model.Errorf(model.TooLarge, "the hooks' store is full, with %d keys", model.MaxStoreKeys)
			}
		}
	}
	return nil
}

func (s *State) applyTxn(t Txn) {
	for _, write := range t.Writes {
		if value := write.Onto(s.Store.Get(write.Key)); value.Kind == "" {
			s.Store.Delete(write.Key)
		} else {
			s.Store.Set(write.Key, value)
		}
	}
}

// Digest records that job_end has seen the finished jobs up to a number.
type Digest struct {
	Through int64 `json:"through"`
}

func (s *State) digest(c *Digest) error {
	// A repeat would write to the store twice.
	if c.Through <= s.Digested || c.Through > s.Ended {
		return stale("the finished jobs")
	}
	s.Digested = c.Through
	return nil
}
