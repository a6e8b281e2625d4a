package state

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// Txn is what hooks read and wrote while a command was prepared. The writes
// take effect with the command, and only if what was read still holds.
type Txn struct {
	Reads  []model.StoreWrite `json:"reads,omitempty"`
	Users  []UserRead         `json:"users,omitempty"`
	Writes []model.StoreWrite `json:"writes,omitempty"`
}

// UserRead records how many unfinished jobs and cores a hook saw a user have. It stays valid for as long as the
// user has no more than that.
type UserRead struct {
	User  string `json:"user"`
	Jobs  int64  `json:"jobs"`
	Cores int64  `json:"cores"`
}

// UserTotals returns the totals of a user's running jobs, and of those that have not started.
func (s *State) UserTotals(user string) (running, pending model.JobTotals) {
	usage := s.usageIn(Scope{Entity: model.Entity{Kind: model.ByUser, Name: user}})
	return usage.running, usage.pending
}

// ReadUser returns how many unfinished jobs and cores a user has now.
func (s *State) ReadUser(user string) UserRead {
	running, pending := s.UserTotals(user)
	return UserRead{
		User:  user,
		Jobs:  running.Jobs + pending.Jobs,
		Cores: running.Amounts.Get(resource.Cores) + pending.Amounts.Get(resource.Cores),
	}
}

// checkTxn refuses a transaction whose reads are out of date, or whose writes would overfill the hooks' store.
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
			keys++
			if keys > model.MaxStoreKeys {
				return model.Errorf(model.TooLarge, "the hooks' store is full, with %d keys", model.MaxStoreKeys)
			}
		}
	}
	return nil
}

func (s *State) applyTxn(t Txn) {
	for _, write := range t.Writes {
		if value := write.ApplyTo(s.Store.Get(write.Key)); value.Kind == "" {
			s.Store.Delete(write.Key)
		} else {
			s.Store.Set(write.Key, value)
		}
	}
}

// JobEndHooksDone records that the job_end hooks have seen the finished jobs up to a number.
type JobEndHooksDone struct {
	Through int64 `json:"through"`
}

func (c *JobEndHooksDone) apply(s *State, _ *Result) error {
	// A repeat would apply the hooks' writes to the store twice.
	if c.Through <= s.EndHooksDone || c.Through > s.Ended {
		return stale("the finished jobs")
	}
	s.EndHooksDone = c.Through
	return nil
}
