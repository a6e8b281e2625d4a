package state

import (
	"cmp"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// Meter is the usage of one fair share key, which decays over time. It is brought up to date only when its rate
// changes, and MeterAt gives its value in between.
type Meter struct {
	model.FairShareKey
	At model.Time `json:"at"`
	// CoreMillis is the usage up to At. Usage is price, and is counted in the core time that costs as much at the
	// default rate. Cores is how many cores have been in use since.
	CoreMillis int64 `json:"core_ms"`
	Cores      int64 `json:"cores,omitempty"`
	// Surcharge is by how much the hourly price of what is in use is above that of Cores at the default rate.
	Surcharge model.Credits `json:"surcharge,omitempty" since:"3"`
	// IdleReserved is set on the meter of a user's reservation.
	IdleReserved IdleReserved `json:"idle,omitzero" since:"3"`
}

// IdleReserved is the reserved resources that no job uses, which are charged to the reservation's owner. It is what
// the reservation holds now, less what its jobs are charged for, so it is negative while jobs outlast a window.
type IdleReserved struct {
	Cores int64 `json:"cores,omitempty"`
	GPUs  int64 `json:"gpus,omitempty"`
	// Surcharge is as in Meter.
	Surcharge model.Credits `json:"surcharge,omitempty"`
	// SoFar is the idle time from the start of the window until the meter's At. It does not decay.
	SoFar model.Unused `json:"so_far,omitzero"`
}

// surcharge returns the Surcharge that counts now. With it, the hourly price of the idle resources is never negative.
func (idle *IdleReserved) surcharge() model.Credits {
	hourly := max(model.Credits(idle.Cores)*model.OneCredit+idle.Surcharge, 0)
	return hourly - model.Credits(max(idle.Cores, 0))*model.OneCredit
}

func compareFairShareKeys(a, b model.FairShareKey) int {
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Account, b.Account),
		cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.QoS, b.QoS), model.TrueFirst(b.Imported, a.Imported))
}

// UsageHalfLife returns the half-life of fair share usage, in seconds.
func (s *State) UsageHalfLife() int64 { return cmp.Or(s.HalfLife, model.DefaultHalfLife) }

// MeterAt returns a meter's usage at some time, in core-milliseconds.
func (s *State) MeterAt(m Meter, now model.Time) float64 {
	meanLife := float64(s.UsageHalfLife()) * 1000 / math.Ln2
	decayed := decayedFraction(float64(max(now-m.At, 0)) / meanLife)
	cores := float64(m.Cores+max(m.IdleReserved.Cores, 0)) + (m.Surcharge + m.IdleReserved.surcharge()).Float()
	// The conversions keep the compiler from fusing operations, which would make heads differ.
	return float64(float64(m.CoreMillis)*(1-decayed)) + float64(cores*meanLife*decayed)
}

// advanceMeter returns a meter brought up to some time. A meter that is past that time stays where it is.
func (s *State) advanceMeter(m Meter, at model.Time) Meter {
	elapsed := int64(max(at-m.At, 0))
	m.IdleReserved.SoFar.CoreMillis += max(m.IdleReserved.Cores, 0) * elapsed
	m.IdleReserved.SoFar.GPUMillis += max(m.IdleReserved.GPUs, 0) * elapsed
	m.IdleReserved.SoFar.Surcharge += m.IdleReserved.surcharge().Over(elapsed)
	// Processors differ in how they convert a number that is too large.
	m.CoreMillis = int64(math.Round(min(s.MeterAt(m, at), 1<<62)))
	m.At = max(m.At, at)
	return m
}

// Kept returns what all running jobs keep from others. The cores of suspended jobs are left out.
func (s *State) Kept() resource.Bundle {
	kept := s.usageIn(Scope{Entity: model.Entity{Kind: model.Overall}}).running.Amounts
	kept.Cores = 0
	for meter := range s.Meters.Values() {
		kept.Cores += meter.Cores
	}
	return kept
}

// load is what some running jobs add to a meter's Cores and Surcharge.
type load struct {
	cores     int64
	surcharge model.Credits
}

// isMetered reports whether fair share charges for a job now. job may be nil.
func isMetered(job *model.Job) bool {
	return job != nil && job.Array == nil && (job.State() == model.Running || job.State() == model.Exiting)
}

// loadOf returns what fair share charges a job for now. job may be nil.
func loadOf(job *model.Job) (l load) {
	if !isMetered(job) {
		return l
	}
	for _, part := range job.NodeResources {
		l.cores += model.WithDefault(part.Amounts, part.WholeNode).Cores
	}
	if rates := job.Bill.RatesOrDefault(); rates != nil {
		l.surcharge = rates.Surcharge(job.Spec.OccupiedTotals(job.NodeResources).Amounts)
	}
	return l
}

// plus returns l with other added a number of times, which may be negative.
func (l load) plus(other load, times int64) load {
	return load{l.cores + other.cores*times, l.surcharge + other.surcharge*model.Credits(times)}
}

// updateMeters updates fair share for a change of a job. old is nil for a new record.
func (s *State) updateMeters(old, job *model.Job) {
	before := loadOf(old)
	after := loadOf(job)
	if before != (load{}) && old.Spec.FairShareKey() != job.Spec.FairShareKey() {
		s.addLoad(old.Spec, load{}.plus(before, -1))
		before = load{}
	}
	if after != before {
		s.addLoad(job.Spec, after.plus(before, -1))
	}
	s.offsetReservation(old, 1)
	s.offsetReservation(job, -1)
}

// offsetReservation keeps the owner of a reservation from being charged for what a job in it is charged for. sign
// is -1 to add the job, and 1 to remove it.
func (s *State) offsetReservation(job *model.Job, sign int64) {
	if s.Reservations.Len() == 0 || loadOf(job) == (load{}) {
		return
	}
	if r := s.ReservationOf(job.Spec.Queue); r != nil && r.Charge != nil {
		s.addIdle(r, job.Spec.OccupiedTotals(job.NodeResources).Amounts, sign, s.now)
	}
}

// reservationMeterKey returns the key of the meter that charges a reservation's owner for its idle resources.
func reservationMeterKey(r *model.Reservation) model.FairShareKey {
	key := r.Charge.Spec().FairShareKey()
	key.Queue = r.ID
	return key
}

// addIdle changes what a reservation's owner is charged for from some time on.
func (s *State) addIdle(r *model.Reservation, amounts resource.Bundle, sign int64, at model.Time) {
	key := reservationMeterKey(r)
	meter := s.advanceMeter(s.Meters.Get(key), at)
	meter.FairShareKey = key
	meter.IdleReserved.Cores += sign * amounts.Cores
	meter.IdleReserved.GPUs += sign * amounts.GPUs
	meter.IdleReserved.Surcharge += model.Credits(sign) * r.Bill.RatesOrDefault().Surcharge(amounts)
	s.Meters.Set(key, meter)
}

// startCharging begins to charge a reservation's owner when a window opens.
func (s *State) startCharging(r *model.Reservation) {
	if r.Charge != nil {
		s.addIdle(r, r.OccupiedTotals().Amounts, 1, s.now)
	}
}

// stopCharging stops charging a reservation's owner for a window that has closed, perhaps while the head was down.
// It returns what went unused in the window.
func (s *State) stopCharging(r *model.Reservation, closed model.Time) model.Unused {
	if r.Charge == nil {
		return model.Unused{}
	}
	s.addIdle(r, r.OccupiedTotals().Amounts, -1, closed)
	meter := s.Meters.Get(reservationMeterKey(r))
	unused := meter.IdleReserved.SoFar
	meter.IdleReserved.SoFar = model.Unused{}
	s.Meters.Set(meter.FairShareKey, meter)
	return unused
}

// addLoad changes what a job's meter is charged for from now on.
func (s *State) addLoad(spec *model.Spec, change load) {
	meter := s.advanceMeter(s.Meters.Get(spec.FairShareKey()), s.now)
	meter.FairShareKey = spec.FairShareKey()
	meter.Cores += change.cores
	meter.Surcharge += change.surcharge
	s.Meters.Set(meter.FairShareKey, meter)
}

// replaceImportedUsage replaces the meters that an earlier import added.
func (s *State) replaceImportedUsage(meters []Meter) {
	for _, meter := range slices.Collect(s.Meters.Values()) {
		if meter.Imported {
			s.Meters.Delete(meter.FairShareKey)
		}
	}
	for _, meter := range meters {
		meter.Imported = true
		meter.Cores = 0
		meter.At = s.now
		s.Meters.Set(meter.FairShareKey, meter)
	}
}

// SetHalfLife sets the half-life of fair share usage from now on, and removes the meters that have decayed to
// almost nothing.
type SetHalfLife struct {
	HalfLife int64 `json:"half_life"`
}

func (c *SetHalfLife) apply(s *State, _ *Result) error {
	for _, meter := range slices.Collect(s.Meters.Values()) {
		meter = s.advanceMeter(meter, s.now)
		inUse := meter.Cores != 0 || meter.Surcharge != 0 || meter.IdleReserved != (IdleReserved{})
		if !inUse && meter.CoreMillis < 1000 {
			s.Meters.Delete(meter.FairShareKey)
		} else {
			s.Meters.Set(meter.FairShareKey, meter)
		}
	}
	s.HalfLife = c.HalfLife
	return nil
}
