package state

import (
	"cmp"
	"math"
	"slices"

	"purser/core/model"
)

// Meter is a consumer's use of cores, which decays. It is brought up to date only when Cores changes.
type Meter struct {
	model.Consumer
	At model.Time `json:"at"`
	// CoreMillis is the use up to At, and Cores what has been running since.
	CoreMillis int64 `json:"core_ms"`
	Cores      int64 `json:"cores,omitempty"`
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
	// The conversions keep the compiler from fusing operations, which would make heads differ.
	return float64(float64(m.CoreMillis)*(1-decayed)) + float64(float64(m.Cores)*meanLife*decayed)
}

func (s *State) settled(m Meter) Meter {
	m.CoreMillis, m.At = int64(math.Round(s.Reading(m, s.now))), max(m.At, s.now)
	return m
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
}

func (s *State) addCores(spec *model.Spec, cores int64) {
	meter := s.settled(s.Meters.Get(spec.Consumer()))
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
		if meter = s.settled(meter); meter.Cores == 0 && meter.CoreMillis < 1000 {
			s.Meters.Delete(meter.Consumer)
		} else {
			s.Meters.Set(meter.Consumer, meter)
		}
	}
	s.HalfLife = c.HalfLife
}
