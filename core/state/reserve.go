package state

import (
	"slices"
	"strconv"

	"purser/core/model"
	"purser/core/model/resource"
)

// Reserve records a reservation for which the scheduler has found room. The state gives it its id.
type Reserve struct {
	Settings    uint64             `json:"settings"`
	Reservation *model.Reservation `json:"reservation"`
	// Access says who may submit to the reservation's queue.
	Access model.Access `json:"access,omitzero"`
	// Caps bound what its jobs may have together of the resources that it does not keep.
	Caps resource.List `json:"caps,omitempty" since:"3"`
	// Denied, if set, says why there is no room. The command then only uses up an id and adds accounting entries.
	Denied string `json:"denied,omitempty"`
}

func (c *Reserve) apply(s *State, result *Result) error {
	if c.Settings != s.Revisions.Settings {
		return stale("the settings")
	}
	if err := s.Bans.Check(c.Reservation.Owner); err != nil {
		return err
	}
	r := *c.Reservation
	nextJob := s.NextJob
	r.ID = s.nextReservationID(&r)
	r.Created = s.now
	if c.Denied == "" {
		if err := s.openReservationBill(&r); err != nil {
			s.NextJob = nextJob
			return err
		}
	}
	result.Reservation = r.ID
	if c.Denied != "" {
		step := model.ReservationEntry{Reservation: r}
		s.addReservationEntry(model.ReservationRequested, step, r.Owner+"@"+r.Host)
		s.addReservationEntry(model.ReservationRemoved, step, s.schedulerRequestor())
		result.Denied = c.Denied
		return nil
	}
	if r.ACL == nil {
		queue := &model.Queue{Name: r.ID, Enabled: true, Reserved: true}
		queue.Available = c.Caps
		for name, n := range r.Total().All() {
			queue.Available = queue.Available.With(resource.Number(name, s.Catalog.Definition(name).Type, n))
		}
		queue.Access = c.Access
		s.Queues.Set(r.ID, queue)
	}
	s.putReservation(r)
	s.advanceReservations()
	return nil
}

// nextReservationID gives out a reservation's id. One with a queue takes the next job number, as in OpenPBS. One
// with an ACL is numbered within its name, as in Maui.
func (s *State) nextReservationID(r *model.Reservation) string {
	if r.ACL != nil {
		for n := 0; ; n++ {
			id := r.Name + "." + strconv.Itoa(n)
			if s.Reservations.Get(id) == nil {
				return id
			}
		}
	}
	prefix := "R"
	if r.Request == nil {
		prefix = "M"
	} else if r.Rule != "" {
		prefix = "S"
	}
	for {
		id := prefix + strconv.FormatInt(s.NextJob, 10)
		s.NextJob++
		if s.Queues.Get(id) == nil {
			return id
		}
	}
}

// putReservation stores a reservation, and starts or stops its queue to match.
func (s *State) putReservation(r model.Reservation) {
	s.accountReservationChange(s.Reservations.Get(r.ID), &r)
	s.shrinkReservationHold(&r)
	s.Reservations.Set(r.ID, &r)
	if r.ACL == nil {
		queue := *s.Queues.Get(r.ID)
		queue.Started = r.Open
		queue.Enabled = queue.Enabled && !r.Expired()
		s.Queues.Set(r.ID, &queue)
	}
	s.Revisions.Settings++
}

// ReservationOf returns the reservation that a queue belongs to, or nil.
func (s *State) ReservationOf(queue string) *model.Reservation {
	if r := s.Reservations.Get(queue); r != nil && r.ACL == nil {
		return r
	}
	return nil
}

// advanceReservations opens and closes the windows that are due.
func (s *State) advanceReservations() {
	for _, old := range slices.Collect(s.Reservations.Values()) {
		r := *old
		for !r.Expired() && r.Windows[0].End <= s.now {
			r.Last = r.Windows[0]
			r.Windows = r.Windows[1:]
			r.Past++
		}
		r.Open = !r.Expired() && r.Windows[0].Start <= s.now
		if r.Past != old.Past {
			s.deleteReservationJobs(&r, "reservation "+r.ID+" ended")
		}
		if r.Past != old.Past || r.Open != old.Open {
			s.putReservation(r)
		}
		if r.Expired() && !old.Expired() {
			step := model.ReservationEntry{Reservation: r}
			s.addReservationEntry(model.ReservationRemoved, step, s.schedulerRequestor())
		}
	}
}

// deleteReservationJobs deletes the jobs that run in a reservation's queue and, if it has no window left, the
// pending ones too.
func (s *State) deleteReservationJobs(r *model.Reservation, why string) {
	if r.ACL != nil || s.Counts(r.ID).Total() == 0 {
		return
	}
	var ids []model.JobID
	for job := range s.Jobs.Where(func(spec *model.Spec) bool { return spec.Queue == r.ID }) {
		if job.Phase == model.PhaseRunning || r.Expired() && job.Phase != model.PhaseDone {
			ids = append(ids, job.ID)
		}
	}
	s.deleteWithinBudget(ids, why)
}

// removeEndedReservations runs after every command. It removes the reservations that have no window and no job
// left, and their queues.
func (s *State) removeEndedReservations() {
	var queues []string
	for _, r := range slices.Collect(s.Reservations.Values()) {
		if !r.Expired() || r.ACL == nil && s.Counts(r.ID).Total() > 0 {
			continue
		}
		s.Reservations.Delete(r.ID)
		if r.ACL == nil {
			queues = append(queues, r.ID)
		}
		s.Revisions.Settings++
	}
	s.deleteQueues(queues)
}

// Unreserve ends a reservation and its jobs.
type Unreserve struct {
	ID       string `json:"id"`
	User     string `json:"user"`
	Host     string `json:"host,omitempty" since:"3,optional"`
	Operator bool   `json:"operator,omitempty"`
}

func (c *Unreserve) apply(s *State, _ *Result) error {
	old := s.Reservations.Get(c.ID)
	switch {
	case old == nil:
		return s.UnknownReservationError(c.ID)
	case !c.Operator && old.Owner != c.User:
		return model.Errorf(model.Forbidden, "the reservation belongs to another user")
	}
	r := *old
	r.Last = r.Next()
	r.Windows = nil
	r.Open = false
	s.deleteReservationJobs(&r, c.User+" deleted reservation "+r.ID)
	s.putReservation(r)
	if old.Expired() {
		return nil
	}
	kind := model.ReservationRemoved
	if c.User == r.Owner {
		kind = model.ReservationWithdrawn
	}
	s.addReservationEntry(kind, model.ReservationEntry{Reservation: r}, c.User+"@"+c.Host)
	return nil
}

// MoveReservation moves a reservation that is not open to other nodes.
type MoveReservation struct {
	ID    string                  `json:"id"`
	Nodes []model.NodeReservation `json:"plots"`
}

func (c *MoveReservation) apply(s *State, _ *Result) error {
	old := s.Reservations.Get(c.ID)
	if old == nil || old.Open || old.Expired() {
		return stale("the reservation")
	}
	r := *old
	r.Nodes = c.Nodes
	s.putReservation(r)
	s.addReservationEntry(model.ReservationConfirmed, model.ReservationEntry{Reservation: r}, s.schedulerRequestor())
	return nil
}
