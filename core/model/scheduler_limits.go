package model

import (
	"iter"
	"slices"
	"strings"
)

// Measure is what a limit in Policy.SchedulerLimits bounds. Its value is the name of the hard limit's attribute.
type Measure string

// These are Maui's MAXIJOB, MAXPS and MAXPE.
const (
	// IdleJobs is the number of waiting jobs that the scheduler considers.
	IdleJobs Measure = "max_idle"
	// ProcessorSeconds is the sum, over the running jobs, of their cores times the walltime that they have left.
	ProcessorSeconds Measure = "max_run_ps"
	// ProcessorEquivalents is the sum, over the running jobs, of the larger of their shares of the cluster's cores and
	// memory, expressed in cores.
	ProcessorEquivalents Measure = "max_run_pe"
)

// MaxIdleJobs is the highest limit on idle jobs. Every pass visits each job that such a limit lets through.
const MaxIdleJobs = 10_000

// MaxBackfillDepth is the highest backfill_depth. Each backfill reservation makes the next one costlier to find.
const MaxBackfillDepth = 1000

// Measure returns what a limit of Policy.SchedulerLimits bounds.
func (l Limit) Measure() Measure { return Measure(strings.TrimSuffix(l.Attribute, "_soft")) }

// SchedulerLimitsOn is LimitsOn for Policy.SchedulerLimits. A limit of zero only exempts its entity from the generic
// limit, and is left out.
func (p *Policy) SchedulerLimitsOn(spec *Spec) iter.Seq[Limit] {
	return func(yield func(Limit) bool) {
		for _, limit := range p.SchedulerLimits {
			entity, has := spec.entityOfKind(limit.Entity.Kind)
			if !has || limit.Max.Amount == 0 || limit.Entity.Name != "" && limit.Entity != entity {
				continue
			}
			overrides := func(l Limit) bool { return l.Entity == entity && l.Attribute == limit.Attribute }
			if limit.Entity != entity && slices.ContainsFunc(p.SchedulerLimits, overrides) {
				continue
			}
			limit.Entity = entity
			if !yield(limit) {
				return
			}
		}
	}
}

// entityOfKind returns a job's user, its group or another of its entities, if it has one of that kind.
func (s *Spec) entityOfKind(kind EntityKind) (Entity, bool) {
	for entity := range s.Entities() {
		if entity.Kind == kind {
			return entity, true
		}
	}
	return Entity{}, false
}
