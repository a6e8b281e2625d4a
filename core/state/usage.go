package state

import (
	"cmp"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/resource"
)

// Meter is a consumer's use of cores, which decays. It is brought up to date only when Cores changes.
type Meter struct {
	model.Consumer
	At model.Time `json:"at"`
	// CoreMillis is the use up to At, and Cores what has been running since.
	CoreMillis int64 `json:"core_ms"`
	Cores      int64 `json:"cores,omitempty"`
	// Idle is set on the meter of a user's reservation.
	Idle Idle `json:"idle,omitzero"`
}

// Idle is what a reservation keeps now, less what its jobs are charged for. Its owner is charged for that.
// It is below zero while jobs outlast a window.
type Idle struct {
	Cores int64 `json:"cores,omitempty"`
	GPUs  int64 `json:"gpus,omitempty"`
	// SoFar adds it up from the start of the window until the meter's At, and does not decay.
	SoFar model.Unused `json:"so_far,omitzero"`
}

func compareConsumers(a, b model.Consumer) int {
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Account, b.Account),
		cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.QoS, b.QoS), model.TrueFirst(b.Imported, a.Imported))
}

// UsageHalfLife is in seconds.
func (s *State) UsageHalfLife() int64 { return cmp.Or(s.HalfLife, model.DefaultHalfLife) }

// Reading is a meter's core-milliseconds at some time.
func (s *State) Reading(m Meter, now model.Time) float64 {
	meanLife := float64(s.UsageHalfLife()) * 1000 / math.Ln2
	decayed := -math.Expm1(-float64(max(now-m.At, 0)) / meanLife)
	cores := m.Cores + max(m.Idle.Cores, 0)
	// The conversions keep the compiler from fusing operations, which would make heads differ.
	return float64(float64(m.CoreMillis)*(1-decayed)) + float64(float64(cores)*meanLife*decayed)
}

// settled brings a meter up to some time, unless it is past that already.
func (s *State) settled(m Meter, at model.Time) Meter {
	elapsed := int64(max(at-m.At, 0))
	m.Idle.SoFar.CoreMillis += max(m.Idle.Cores, 0) * elapsed
	m.Idle.SoFar.GPUMillis += max(m.Idle.GPUs, 0) * elapsed
	m.CoreMillis, m.At = int64(math.Round(s.Reading(m, at))), max(m.At, at)
	return m
}

// Kept is what all running jobs keep from others. Suspended ones have lent their cores.
func (s *State) Kept() resource.Bundle {
	kept := s.headcount(Scope{Party: model.Party{Kind: model.Overall}}).running.Amounts
	kept.Cores = 0
	for meter := range s.Meters.Values() {
		kept.Cores += meter.Cores
	}
	return kept
}

func chargedCores(job *model.Job) (cores int64) {
	if job != nil && job.Array == nil && (job.State() == model.Running || job.State() == model.Exiting) {
		for _, share := range job.Shares {
			cores += model.Or(share.Amounts, share.Kept).Cores
		}
	}
	return cores
}

func (s *State) charge(old, job *model.Job) {
	before, after := chargedCores(old), chargedCores(job)
	if before > 0 && old.Spec.Consumer() != job.Spec.Consumer() {
		s.addCores(old.Spec, -before)
		before = 0
	}
	if after != before {
		s.addCores(job.Spec, after-before)
	}
	s.offsetReservation(old, 1)
	s.offsetReservation(job, -1)
}

// offsetReservation keeps the owner of a reservation from being charged for what a job in it is charged for.
func (s *State) offsetReservation(job *model.Job, sign int64) {
	if s.Reservations.Len() == 0 || chargedCores(job) == 0 {
		return
	}
	if r := s.ReservationOf(job.Spec.Queue); r != nil && r.Charge != nil {
		s.addIdle(r, job.Spec.Kept(job.Shares).Amounts, sign, s.now)
	}
}

func consumerOf(r *model.Reservation) model.Consumer {
	consumer := r.Charge.Spec().Consumer()
	consumer.Queue = r.ID
	return consumer
}

func (s *State) addIdle(r *model.Reservation, amounts resource.Bundle, sign int64, at model.Time) {
	consumer := consumerOf(r)
	meter := s.settled(s.Meters.Get(consumer), at)
	meter.Consumer = consumer
	meter.Idle.Cores += sign * amounts.Cores
	meter.Idle.GPUs += sign * amounts.GPUs
	s.Meters.Set(consumer, meter)
}

// startCharging is for a window that opens.
func (s *State) startCharging(r *model.Reservation) {
	if r.Charge != nil {
		s.addIdle(r, r.Kept().Amounts, 1, s.now)
	}
}

// stopCharging is for a window that has closed, perhaps while the head was down. It gives what went unused in it.
func (s *State) stopCharging(r *model.Reservation, closed model.Time) model.Unused {
	if r.Charge == nil {
		return model.Unused{}
	}
	s.addIdle(r, r.Kept().Amounts, -1, closed)
	meter := s.Meters.Get(consumerOf(r))
	unused := meter.Idle.SoFar
	meter.Idle.SoFar = model.Unused{}
	s.Meters.Set(meter.Consumer, meter)
	return unused
}

func (s *State) addCores(spec *model.Spec, cores int64) {
	meter := s.settled(s.Meters.Get(spec.Consumer()), s.now)
	meter.Consumer, meter.Cores = spec.Consumer(), meter.Cores+cores
	s.Meters.Set(meter.Consumer, meter)
}

// loadMeter follows the jobs. A meter that was saved without a queue hands its running cores on to those that have one.
func (s *State) loadMeter(m Meter) {
	if m.Queue == "" && m.Cores > 0 {
		for job := range s.Jobs.Values() {
			if c, cores := job.Spec.Consumer(), chargedCores(job); cores > 0 && c.User == m.User && c.Group == m.Group && c.Account == m.Account {
				s.Meters.Set(c, Meter{Consumer: c, At: m.At, Cores: s.Meters.Get(c).Cores + cores})
			}
		}
		m.Cores = 0
	}
	s.Meters.Set(m.Consumer, m)
}

// seed replaces the use that an earlier import brought.
func (s *State) seed(meters []Meter) {
	for _, meter := range slices.Collect(s.Meters.Values()) {
		if meter.Imported {
			s.Meters.Delete(meter.Consumer)
		}
	}
	for _, meter := range meters {
		meter.Imported, meter.Cores, meter.At = true, 0, s.now
		s.Meters.Set(meter.Consumer, meter)
	}
}

// Decay sets the half-life from now on, and forgets those whose use has faded away.
type Decay struct {
	HalfLife int64 `json:"half_life"`
}

func (s *State) decay(c *Decay) {
	for _, meter := range slices.Collect(s.Meters.Values()) {
		meter = s.settled(meter, s.now)
		if meter.Cores == 0 && meter.Idle == (Idle{}) && meter.CoreMillis < 1000 {
			s.Meters.Delete(meter.Consumer)
		} else {
			s.Meters.Set(meter.Consumer, meter)
		}
	}
	s.HalfLife = c.HalfLife
}
