package state

import (
	"slices"
	"strings"

	"purser/core/model"
)

const (
	// maxBans bounds the list of bans, which each change of it copies.
	maxBans = 10_000
	// checksPerChange is how many jobs can be compared with the bans in the time that one change of a job takes.
	checksPerChange = 32
)

// Bans has the users who are banned.
//
// A ban takes effect in one command, however many jobs the user has: Start refuses those jobs, and the scheduler no
// longer sees their shapes. The holds that users see on them follow from the list. putJob sets or releases the hold of
// any job that it stores, and the backlog visits all the other jobs.
type Bans struct {
	// List is sorted by user, and is never changed in place.
	List []model.Ban `json:"list,omitempty"`
	// NextToCheck is the first job whose hold may not match the list. It is nil once they all do.
	NextToCheck *model.JobID `json:"next_to_check,omitempty"`
}

func (b *Bans) find(user string) (index int, found bool) {
	return slices.BinarySearchFunc(b.List, user, func(ban model.Ban, user string) int {
		return strings.Compare(ban.User, user)
	})
}

// Of returns the ban on a user, or nil.
func (b *Bans) Of(user string) *model.Ban {
	if i, found := b.find(user); found {
		return &b.List[i]
	}
	return nil
}

// Check refuses a user who is banned.
func (b *Bans) Check(user string) error {
	if ban := b.Of(user); ban != nil {
		return ban.Refusal()
	}
	return nil
}

// SetBan bans a user, replaces the reason for a ban, or lifts a ban.
type SetBan struct {
	User   string `json:"user" since:"3"`
	By     string `json:"by,omitempty" since:"3"`
	Reason string `json:"reason,omitempty" since:"3"`
	Lift   bool   `json:"lift,omitempty" since:"3"`
}

func (c *SetBan) apply(s *State, _ *Result) error {
	list := slices.Clone(s.Bans.List)
	i, found := s.Bans.find(c.User)
	switch {
	case c.Lift && !found:
		return model.Errorf(model.NoChange, "%q is not banned; purser ban lists the bans", c.User)
	case c.Lift:
		list = slices.Delete(list, i, i+1)
	case found:
		list[i].By = c.By
		list[i].Reason = c.Reason
	case len(list) >= maxBans:
		return model.Errorf(model.TooLarge, "there are already %d bans, which is the limit", maxBans)
	default:
		list = slices.Insert(list, i, model.Ban{User: c.User, By: c.By, Since: s.now, Reason: c.Reason})
	}
	if len(list) == 0 {
		list = nil
	}
	s.Bans.List = list
	if first, _, hasJobs := s.Jobs.rows.First(); hasJobs {
		s.Bans.NextToCheck = &first
	}
	// This makes a submission that has already been admitted stale, and empties the scheduler's caches.
	s.Revisions.Settings++
	s.checkBanHolds()
	return nil
}

// banHoldFor returns the hold that a job should have because of a ban. It is zero if there should be none.
func (s *State) banHoldFor(job *model.Job) model.HoldReason {
	if ban := s.Bans.Of(job.Spec.Owner); ban != nil && job.Phase == model.PhasePending {
		return ban.Hold()
	}
	return model.HoldReason{}
}

// applyBan sets or releases the hold of a ban, on a job that is about to be stored.
func (s *State) applyBan(job *model.Job) {
	if hold := s.banHoldFor(job); hold != job.BanHold() {
		job.SetBanHold(hold)
	}
}

// checkBanHolds makes the holds of as many jobs match the bans as the budget allows.
func (s *State) checkBanHolds() {
	if s.Bans.NextToCheck == nil {
		return
	}
	from := *s.Bans.NextToCheck
	s.Bans.NextToCheck = nil
	var outdated []model.JobID
	checks := 0
	scratch := new(unpacked)
	for id, r := range s.Jobs.rows.From(from) {
		if len(outdated)+checks/checksPerChange >= s.budget {
			s.Bans.NextToCheck = new(id)
			break
		}
		checks++
		job := r.whole
		if job == nil {
			job = scratch.fill(id, r.packed)
		}
		if s.banHoldFor(job) != job.BanHold() {
			outdated = append(outdated, id)
		}
	}
	s.budget -= checks / checksPerChange
	for _, id := range outdated {
		s.putJob(*s.Jobs.Get(id))
	}
}
