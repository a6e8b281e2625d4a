package state

import "purser/core/model"

// Tick releases the jobs whose time has come, opens and closes reservations, and works off the backlog. The leader
// proposes one when NextTimer is due.
type Tick struct{}

func (*Tick) apply(s *State, _ *Result) error {
	s.advanceReservations()
	for s.budget > 0 {
		timer, _, found := s.timers.First()
		if !found || timer.at > s.now {
			break
		}
		job := *s.Jobs.Get(timer.id)
		job.WaitUntil = 0
		s.putJob(job)
	}
	s.processBacklog()
	return nil
}

// NextTimer returns when a Tick will next have work, or zero if never.
func (s *State) NextTimer() model.Time {
	first, _, _ := s.timers.First()
	next := first.at
	// The head works off a backlog without waiting for this timer.
	if s.HasBacklog() {
		next = earlierTimer(next, s.Monotonic.Wall.Plus(1))
	}
	for r := range s.Reservations.Values() {
		next = earlierTimer(next, r.Due())
	}
	return next
}

// earlierTimer returns the earlier of two times, where zero means never.
func earlierTimer(a, b model.Time) model.Time {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
