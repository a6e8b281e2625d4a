package sched

import (
	"sort"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/core/state/ledger"
)

// This file turns the ledger's allocations into claims.

// expectedEnd returns when the scheduler expects a job to end, if it starts at start and is not suspended again.
//
// That is the end of its walltime, unless it has a soft_walltime. A job that outlasts its soft_walltime is expected
// to take as long again, up to its walltime. Such a guess may delay other jobs, but never an advance reservation, so
// the walltime counts if one of those begins before the walltime ends.
func (in *Inputs) expectedEnd(spec *model.Spec, start model.Time) model.Time {
	latest := endOf(start, spec.Walltime())
	soft := spec.Resources.Get(resource.SoftWalltime).Amount
	// A site may have defined a resource of this name before it was built in. If users can set that, it is only a
	// label.
	if soft == 0 || in.ignoreSoftWalltime || !in.State.Catalog.Definition(resource.SoftWalltime).Restricted() {
		return latest
	}
	periods := in.Now.SecondsSince(start)/soft + 1
	expected := min(start.Plus(periods*soft), latest)
	overrun := model.Window{Start: expected, End: latest}
	if spec.Walltime() == 0 {
		overrun.End = max(start, in.Now).Plus(lookaheadSeconds)
	}
	if in.reservationBeginsIn(overrun, spec) {
		return latest
	}
	return expected
}

// reservationBeginsIn reports whether an advance reservation that a job may not use begins within a window.
func (in *Inputs) reservationBeginsIn(w model.Window, spec *model.Spec) bool {
	for r := range in.State.Reservations.Values() {
		if r.ID == spec.Queue || r.ACL != nil && r.ACL.Admits(spec) {
			continue
		}
		next := sort.Search(len(r.Windows), func(i int) bool { return r.Windows[i].Start >= w.Start })
		if next < len(r.Windows) && r.Windows[next].Start < w.End {
			return true
		}
	}
	return false
}

// runEnd is expectedEnd for a job that runs.
func (in *Inputs) runEnd(job *model.Job) model.Time {
	return in.expectedEnd(job.Spec, job.Started+job.Suspension.SuspendedMillis)
}

// releaseTime returns when a run's resources should be free again. If the job is in an advance reservation, inside
// tells whether they need only be free for that reservation's other jobs.
func (in *Inputs) releaseTime(job *model.Job, status ledger.Status, inside bool) model.Time {
	var end model.Time
	switch {
	case status == ledger.Fenced:
		return forever
	case status == ledger.Active:
		end = in.runEnd(job)
	case status == ledger.Releasing:
		end = in.Now
	case status == ledger.Resuming && job.Spec.Walltime() > 0:
		remaining := job.Spec.Walltime() - job.Elapsed(in.Now)
		end = min(in.resumeTime(job).Plus(remaining), horizon)
	default:
		end = horizon
	}
	// A job ends with its advance reservation at the latest, and what it frees earlier stays with the reservation.
	if r := in.State.ReservationOf(job.Spec.Queue); r != nil && r.Open && (!inside || end > r.Windows[0].End) {
		end = r.Windows[0].End
	}
	return max(end, in.soon())
}

// resumeTime returns when the jobs that have a resuming job's cores should have ended.
func (in *Inputs) resumeTime(job *model.Job) model.Time {
	at := in.Now
	for _, part := range job.NodeResources {
		use := in.State.Ledger.Node(part.Node)
		own, _ := use.Find(job.Run())
		for _, other := range use.Allocations {
			if other.Run == own.Run || !other.Blocks(own) || other.Status == ledger.Releasing {
				continue
			}
			if other.Status != ledger.Active {
				return horizon
			}
			at = max(at, in.runEnd(in.State.Jobs.Get(other.Run.Job)))
		}
	}
	return at
}

// runClaims splits what a run has into two claims: its cores, which suspending it frees, and the rest.
func (in *Inputs) runClaims(
	run model.RunID, status ledger.Status, amounts resource.Bundle, inside bool,
) (cores, rest claim) {
	job := in.State.Jobs.Get(run.Job)
	if job == nil {
		// A fenced allocation can outlive its job.
		job = &model.Job{Spec: &model.Spec{}}
	}
	cores = claim{
		Window:  model.Window{End: in.releaseTime(job, status, inside)},
		job:     run.Job,
		spec:    job.Spec,
		amounts: resource.Bundle{Cores: amounts.Cores},
	}
	rest = cores
	rest.amounts = amounts.With(resource.Cores, 0)
	rest.neverConflicts = true
	if status == ledger.Suspended {
		cores.End = in.soon()
	}
	return cores, rest
}

// appendNodeClaims appends the claims of the runs on one node, as seen from inside an advance reservation if that is
// not nil. A core that a suspended job has lent to another is counted only once.
func (in *Inputs) appendNodeClaims(claims []claim, use ledger.NodeUse, reservation *model.Reservation) []claim {
	inside := reservation != nil
	resumedEnd := in.soon()
	for _, a := range use.Allocations {
		if a.Status == ledger.Resuming {
			resumedEnd = max(resumedEnd, in.releaseTime(in.State.Jobs.Get(a.Run.Job), a.Status, inside))
		}
	}
	counted := use.Slots
	for _, a := range use.Allocations {
		cores, rest := in.runClaims(a.Run, a.Status, a.Resources.Amounts, inside)
		cores.exclusive = a.Exclusive
		// Slots that a resuming job wants back will not be free when their borrower ends.
		wantedBack := claim{Window: model.Window{End: resumedEnd}, neverConflicts: true}
		if a.Lent {
			cores.amounts.Cores = int64(a.Resources.Slots.Minus(counted).Len())
		} else if len(use.Claimed) > 0 {
			wantedBack.amounts.Cores = int64(a.Resources.Slots.Intersect(use.Claimed).Len())
			cores.amounts.Cores -= wantedBack.amounts.Cores
		}
		claims = append(claims, rest)
		if !a.Lent || a.Status == ledger.Resuming {
			claims = append(claims, cores)
		}
		if a.Lent && a.Status == ledger.Resuming {
			counted = counted.Union(a.Resources.Slots)
		}
		if wantedBack.amounts.Cores > 0 {
			claims = append(claims, wantedBack)
		}
	}
	return claims
}

// poolClaims returns the claims of the runs in a queue, or of all runs if the name is empty.
func (in *Inputs) poolClaims(queue string) (claims []claim) {
	for a := range in.State.Ledger.Allocations() {
		if queue != "" && a.Queue != queue {
			continue
		}
		cores, rest := in.runClaims(a.Run, a.Status, a.Outstanding(), queue != "")
		if a.Status != ledger.Fenced && in.State.ReservationOf(a.Queue) == nil {
			// What an exclusive job keeps from others is freed by suspending it, as its cores are.
			cores.amounts = cores.amounts.Plus(state.Surplus(in.State.Jobs.Get(a.Run.Job)), 1)
		}
		claims = append(claims, cores, rest)
	}
	return claims
}

// limitClaims returns the claims of the runs that a limit counts.
func (in *Inputs) limitClaims(scope state.Scope) (claims []claim) {
	for a := range in.State.Ledger.Allocations() {
		job := in.State.Jobs.Get(a.Run.Job)
		if a.Status == ledger.Fenced || !scope.Covers(job.Spec) {
			continue
		}
		claims = append(claims, claim{
			Window:         model.Window{End: in.releaseTime(job, a.Status, true)},
			amounts:        totalsToBundle(job.Spec.OccupiedTotals(job.NodeResources)),
			job:            job.ID,
			spec:           job.Spec,
			neverConflicts: true,
		})
	}
	return claims
}
