package sched

import (
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// soon is when everything that is already ending is taken to have ended.
func (in *Inputs) soon() model.Time { return in.Now + 1 }

// runEnd is when a run's resources should come back, as seen from inside its queue or from outside.
func (in *Inputs) runEnd(job *model.Job, status ledger.Status, inside bool) model.Time {
	if status == ledger.Fenced {
		return forever
	}
	end := endOf(job.Started+job.Pause.Before, job.Spec.Walltime())
	if status == ledger.Releasing {
		end = in.Now
	} else if status != ledger.Active {
		end = horizon
	}
	if status == ledger.Resuming && job.Spec.Walltime() > 0 {
		end = min(in.resumeAt(job).Plus(job.Spec.Walltime()-job.Elapsed(in.Now)), horizon)
	}
	// What a job gives back early stays with its reservation.
	if r := in.State.ReservationOf(job.Spec.Queue); r != nil && r.Open && (!inside || end > r.Windows[0].End) {
		end = r.Windows[0].End
	}
	return max(end, in.soon())
}

// resumeAt is when the jobs that have a resuming one's cores should have ended.
func (in *Inputs) resumeAt(job *model.Job) model.Time {
	at := in.Now
	for _, share := range job.Shares {
		use := in.State.Ledger.Node(share.Node)
		own, _ := use.Find(job.Run())
		for _, h := range use.Holdings {
			if other := in.State.Jobs.Get(h.Run.Job); h.Run != own.Run && h.Blocks(own) && h.Status == ledger.Active {
				at = max(at, endOf(other.Started+other.Pause.Before, other.Spec.Walltime()))
			} else if h.Run != own.Run && h.Blocks(own) && h.Status != ledger.Releasing {
				return horizon
			}
		}
	}
	return at
}

// runClaims splits what a run has into the cores, which a suspension frees, and the rest.
func (in *Inputs) runClaims(run model.RunID, status ledger.Status, amounts resource.Bundle, inside bool) (cores, rest claim) {
	job := in.State.Jobs.Get(run.Job)
	if job == nil {
		job = &model.Job{Spec: &model.Spec{}}
	}
	cores = claim{Window: model.Window{End: in.runEnd(job, status, inside)}, job: run.Job, spec: job.Spec, amounts: resource.Bundle{Cores: amounts.Cores}}
	rest = cores
	rest.amounts, rest.passive = amounts.With(resource.Cores, 0), true
	if status == ledger.Suspended {
		cores.End = in.soon()
	}
	return cores, rest
}

// nodeClaims appends what runs hold of a node. within is the reservation from which it is seen, if any.
func (in *Inputs) nodeClaims(claims []claim, use ledger.NodeUse, within *model.Reservation) []claim {
	counted, resumedEnd := use.Slots, in.soon()
	for _, h := range use.Holdings {
		if h.Status == ledger.Resuming {
			resumedEnd = max(resumedEnd, in.runEnd(in.State.Jobs.Get(h.Run.Job), h.Status, within != nil))
		}
	}
	for _, h := range use.Holdings {
		cores, rest := in.runClaims(h.Run, h.Status, h.Share.Amounts, within != nil)
		cores.exclusive = h.Exclusive
		// Slots that a resuming job wants back will not be free when their borrower ends.
		contested := claim{Window: model.Window{End: resumedEnd}, passive: true}
		if h.Lent {
			cores.amounts.Cores = int64(h.Share.Slots.Minus(counted).Len())
		} else if len(use.Claimed) > 0 {
			contested.amounts.Cores = int64(h.Share.Slots.Intersect(use.Claimed).Len())
			cores.amounts.Cores -= contested.amounts.Cores
		}
		if claims = append(claims, rest); !h.Lent || h.Status == ledger.Resuming {
			claims = append(claims, cores)
		}
		if h.Lent && h.Status == ledger.Resuming {
			counted = counted.Union(h.Share.Slots)
		}
		if contested.amounts.Cores > 0 {
			claims = append(claims, contested)
		}
	}
	return claims
}

// poolClaims lists what runs hold of a queue, or of the server if the name is empty.
func (in *Inputs) poolClaims(queue string) (claims []claim) {
	for a := range in.State.Ledger.Allocations() {
		if queue != "" && a.Queue != queue {
			continue
		}
		cores, rest := in.runClaims(a.Run, a.Status, a.Out(), queue != "")
		if a.Status != ledger.Fenced && in.State.ReservationOf(a.Queue) == nil {
			// Like its cores, this is freed by a suspension.
			cores.amounts = cores.amounts.Plus(state.Surplus(in.State.Jobs.Get(a.Run.Job)), 1)
		}
		claims = append(claims, cores, rest)
	}
	return claims
}
