package model

import "cmp"

// QueueRank is a waiting job's priority, position and estimated start, as the scheduler computed them.
type QueueRank struct {
	Priority Priority      `json:"priority"`
	Estimate Estimate      `json:"estimate"`
	Position QueuePosition `json:"place"`
	// EffectivePosition is the position that the scheduler goes by. It is later than Position if the owner's other jobs
	// have gone first.
	EffectivePosition QueuePosition `json:"turn,omitzero"`
	// OwnerPriority is the priority from qsub -p, at a site where that only orders the owner's own jobs.
	OwnerPriority int `json:"own_order,omitempty"`
	// EligibleSeconds is the job's eligible time. It is set only if the server has eligible_time_enable.
	EligibleSeconds *int64 `json:"eligible_time,omitempty"`
	// Capped names the factors of the priority that have reached their caps.
	Capped []string `json:"capped,omitempty"`
}

// Compare puts first the job that the scheduler considers first.
func (s *QueueRank) Compare(other *QueueRank) int {
	return cmp.Or(s.Priority.Compare(&other.Priority), s.EffectivePosition.Compare(other.EffectivePosition),
		cmp.Compare(other.OwnerPriority, s.OwnerPriority), s.Position.Compare(other.Position))
}

// QueuePosition orders jobs of equal priority. qorder exchanges the positions of two jobs.
type QueuePosition struct {
	// Since is when the job first could have started, and is zero until then.
	Since Time  `json:"since,omitempty"`
	Seq   int64 `json:"seq"`
}

// Compare sorts the earlier position first.
func (p QueuePosition) Compare(other QueuePosition) int {
	return cmp.Or(cmp.Compare(p.Since, other.Since), cmp.Compare(p.Seq, other.Seq))
}

// Priority is a job's priority. Total is the sum of its factors' points. OverSoft, Level and Starving take
// precedence over Total, in that order.
type Priority struct {
	Total    float64  `json:"total"`
	Factors  []Factor `json:"factors,omitempty"`
	Starving bool     `json:"starving,omitempty"`
	// Level is the preemption level. A job can only preempt jobs of a lower level.
	Level int64 `json:"level,omitempty"`
	// OverSoft is true if starting the job would exceed a soft limit, or its budget where such jobs run last.
	OverSoft bool `json:"over_soft_limit,omitempty"`
}

// Compare puts the more urgent first. Among starving jobs only the wait counts.
func (p *Priority) Compare(other *Priority) int {
	order := cmp.Or(
		TrueFirst(other.OverSoft, p.OverSoft),
		cmp.Compare(other.Level, p.Level),
		TrueFirst(p.Starving, other.Starving),
	)
	if order == 0 && !p.Starving {
		return cmp.Compare(other.Total, p.Total)
	}
	return order
}

// TrueFirst compares two booleans, sorting true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Factor is one term of a priority. Name is its key in [scheduler.weights].
type Factor struct {
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	Weight float64 `json:"weight"`
}

// Points returns what the factor adds to the priority.
func (f Factor) Points() float64 { return f.Value * f.Weight }

// Estimate is when and where a job should start if every job runs for its whole walltime.
type Estimate struct {
	// Start is zero if it is unknown, and Unknown then says why.
	Start   Time              `json:"start,omitempty"`
	Unknown string            `json:"unknown,omitempty"`
	Nodes   []NodeReservation `json:"nodes,omitempty"`
	// Reserved means that no job behind this one may delay it.
	Reserved bool `json:"reserved,omitempty"`
}
