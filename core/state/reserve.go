package state

import (
	"slices"
	"strconv"

	"purser/core/model"
	"purser/core/resource"
)

// Reserve records a reservation for which the scheduler has found room. The state gives it its id.
type Reserve struct {
	Settings    uint64             `json:"settings"`
	Reservation *model.Reservation `json:"reservation"`
	// Access guards its queue.
	Access model.Access `json:"access,omitzero"`
	// Caps bound what its jobs may have together of the resources that it does not keep.
	Caps resource.List `json:"caps,omitempty"`
	// Denied, which says why there is no room, only uses up an id.
	Denied string `json:"denied,omitempty"`
}

func (s *State) reserve(c *Reserve) (Result, error) {
	if c.Settings != s.Revisions.Settings {
		return Result{}, stale("the settings")
	}
	r := *c.Reservation
	r.ID, r.Created = s.nextReservationID(&r), s.now
	if c.Denied != "" {
		step := model.ReservationStep{Reservation: r}
		s.enterReservation(model.ReservationRequested, step, r.Owner+"@"+r.Host)
		s.enterReservation(model.ReservationRemoved, step, s.scheduler())
		return Result{Reservation: r.ID, Denied: c.Denied}, nil
	}
	if r.Guests == nil {
		queue := &model.Queue{Name: r.ID, Enabled: true, Reserved: true}
		queue.Available = c.Caps
		for name, n := range r.Total().All() {
			queue.Available = queue.Available.With(resource.Number(name, s.Catalog.Definition(name).Type, n))
		}
		queue.Access = c.Access
		s.Queues.Set(r.ID, queue)
	}
	s.putReservation(r)
	s.turnReservations()
	return Result{Reservation: r.ID}, nil
}

// nextReservationID takes numbers from those of jobs, as OpenPBS does. Without a queue it counts per name, as Maui does.
func (s *State) nextReservationID(r *model.Reservation) string {
	for n := 0; r.Guests != nil; n++ {
		if id := r.Name + "." + strconv.Itoa(n); s.Reservations.Get(id) == nil {
			return id
		}
	}
	letter := "R"
	if r.Request == nil {
		letter = "M"
	} else if r.Rule != "" {
		letter = "S"
	}
	for {
		id := letter + strconv.FormatInt(s.NextJob, 10)
		if s.NextJob++; s.Queues.Get(id) == nil {
			return id
		}
	}
}

func (s *State) putReservation(r model.Reservation) {
	s.enterTurn(s.Reservations.Get(r.ID), &r)
	s.Reservations.Set(r.ID, &r)
	if r.Guests == nil {
		queue := *s.Queues.Get(r.ID)
		queue.Started, queue.Enabled = r.Open, queue.Enabled && !r.Over()
		s.Queues.Set(r.ID, &queue)
	}
	s.Revisions.Settings++
}

// ReservationOf is the reservation that a queue belongs to, or nil.
func (s *State) ReservationOf(queue string) *model.Reservation {
	if r := s.Reservations.Get(queue); r != nil && r.Guests == nil {
		return r
	}
	return nil
}

// turnReservations opens and closes the windows that are due.
func (s *State) turnReservations() {
	for _, old := range slices.Collect(s.Reservations.Values()) {
		r := *old
		for !r.Over() && r.Windows[0].End <= s.now {
			r.Last, r.Windows, r.Past = r.Windows[0], r.Windows[1:], r.Past+1
		}
		if r.Open = !r.Over() && r.Windows[0].Start <= s.now; r.Past != old.Past {
			s.vacate(&r, "reservation "+r.ID+" ended")
		}
		if r.Past != old.Past || r.Open != old.Open {
			s.putReservation(r)
		}
		if r.Over() && !old.Over() {
			s.enterReservation(model.ReservationRemoved, model.ReservationStep{Reservation: r}, s.scheduler())
		}
	}
}

// vacate ends the jobs that run in a reservation, and those that wait for it if it is over.
func (s *State) vacate(r *model.Reservation, why string) {
	if r.Guests != nil || s.Counts(r.ID).Total() == 0 {
		return
	}
	var ids []model.JobID
	for job := range s.Jobs.Where(func(spec *model.Spec) bool { return spec.Queue == r.ID }) {
		if job.Phase == model.Active || r.Over() && job.Phase != model.Done {
			ids = append(ids, job.ID)
		}
	}
	s.deleteSoon(ids, why)
}

// sweepReservations follows every command, and removes those whose last job has gone.
func (s *State) sweepReservations() {
	for _, r := range slices.Collect(s.Reservations.Values()) {
		if !r.Over() || r.Guests == nil && s.Counts(r.ID).Total() > 0 {
			continue
		}
		if s.Reservations.Delete(r.ID); r.Guests == nil {
			s.Queues.Delete(r.ID)
		}
		s.Revisions.Settings++
	}
}

// Unreserve ends a reservation and its jobs.
type Unreserve struct {
	ID       string `json:"id"`
	User     string `json:"user"`
	Host     string `json:"host,omitempty"`
	Operator bool   `json:"operator,omitempty"`
}

func (s *State) unreserve(c *Unreserve) error {
	old := s.Reservations.Get(c.ID)
	switch {
	case old == nil:
		return model.Errorf(model.UnknownReservation, "there is no reservation %q", c.ID)
	case !c.Operator && old.Owner != c.User:
		return model.Errorf(model.Forbidden, "the reservation belongs to another user")
	}
	r := *old
	r.Last, r.Windows, r.Open = r.Next(), nil, false
	s.vacate(&r, c.User+" deleted reservation "+r.ID)
	s.putReservation(r)
	if old.Over() {
		return nil
	}
	kind := model.ReservationRemoved
	if c.User == r.Owner {
		kind = model.ReservationWithdrawn
	}
	s.enterReservation(kind, model.ReservationStep{Reservation: r}, c.User+"@"+c.Host)
	return nil
}

// Relocate moves a reservation that is not open to other nodes.
type Relocate struct {
	ID    string       `json:"id"`
	Plots []model.Plot `json:"plots"`
}

func (s *State) relocate(c *Relocate) error {
	old := s.Reservations.Get(c.ID)
	if old == nil || old.Open || old.Over() {
		return stale("the reservation")
	}
	r := *old
	r.Plots = c.Plots
	s.putReservation(r)
	s.enterReservation(model.ReservationConfirmed, model.ReservationStep{Reservation: r}, s.scheduler())
	return nil
}
