package state

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"purser/core/model"
	"purser/core/model/resource"
)

// Scope is the set of jobs that a limit counts: those of one user, group or other entity, in one queue or, if Queue
// is empty, in all.
type Scope struct {
	Queue  string
	Entity model.Entity
}

// Covers reports whether a job is in the scope. A scope with no entity has all the jobs of its queue.
func (s Scope) Covers(spec *model.Spec) bool {
	return (s.Queue == "" || s.Queue == spec.Queue) &&
		(s.Entity.Kind == "" || slices.Contains(slices.Collect(spec.Entities()), s.Entity))
}

// DisplayName names the queue or the server, for a message.
func (s Scope) DisplayName() string {
	if s.Queue == "" {
		return "the server"
	}
	return "queue " + s.Queue
}

// Quota is a limit as it applies to one job.
type Quota struct {
	model.Limit
	Scope Scope
}

// Subject names whose jobs the limit counts, such as "user alice". For a limit on all jobs, that is the queue or the
// server.
func (q Quota) Subject() string {
	if q.Entity.Kind == model.Overall {
		return q.Scope.DisplayName()
	}
	return q.Entity.String()
}

// Setting gives the limit and where it is set, such as "2 (max_run of queue batch)".
func (q Quota) Setting() string {
	return fmt.Sprintf("%s (%s of %s)", q.Max.Text, q.Name(), q.Scope.DisplayName())
}

// DescribeExcess says that one job exceeds the limit by itself.
func (q Quota) DescribeExcess(amount int64) string {
	return fmt.Sprintf("the job counts as %s, but the limit for %s is %s", q.Format(amount), q.Subject(), q.Setting())
}

// Quotas iterates over the limits of a job's queue, and then of the server.
func (s *State) Quotas(spec *model.Spec) iter.Seq[Quota] {
	return func(yield func(Quota) bool) {
		for _, queue := range [...]string{spec.Queue, ""} {
			for limit := range s.Policy(queue).LimitsOn(spec) {
				if !yield(Quota{limit, Scope{queue, limit.Entity}}) {
					return
				}
			}
		}
	}
}

// Policy returns the policy of a queue, which must exist, or the server's if the name is empty.
func (s *State) Policy(queue string) *model.Policy {
	if queue == "" {
		return &s.Server.Policy
	}
	return &s.Queues.Get(queue).Policy
}

// Taken returns what a queue's jobs, or all jobs if the name is empty, keep from others. A job in a reservation
// counts for what it was granted, because the reservation keeps the rest.
func (s *State) Taken(queue string) resource.Bundle {
	surplus := func(queue string) resource.Bundle {
		return s.usageIn(Scope{Queue: queue, Entity: model.Entity{Kind: model.Overall}}).surplus
	}
	if s.ReservationOf(queue) != nil {
		return s.Ledger.Queue(queue).Taken()
	}
	if queue != "" {
		return s.Ledger.Queue(queue).Taken().Plus(surplus(queue), 1)
	}
	taken := s.Ledger.Total().Taken().Plus(surplus(""), 1)
	for r := range s.Reservations.Values() {
		if r.ACL == nil {
			taken = taken.Plus(surplus(r.ID), -1)
		}
	}
	return taken
}

// Used returns what counts against a quota now.
func (s *State) Used(q Quota) model.JobTotals { return s.usageIn(q.Scope).totalsOf(q.AppliesTo) }

// CheckQueuedLimits checks the limits on queued jobs for a number of new jobs. If old is set, the jobs exist and change
// from that spec.
func (s *State) CheckQueuedLimits(spec *model.Spec, jobs int, old *model.Spec) error {
	for q := range s.Quotas(spec) {
		each := q.AmountIn(spec.PendingTotals())
		used := q.AmountIn(s.Used(q))
		if old != nil && q.Scope.Covers(old) {
			each -= q.AmountIn(old.PendingTotals())
		}
		if q.AppliesTo == model.RunningJobs || each <= 0 || int64(jobs) <= (q.Max.Amount-used)/each {
			continue
		}
		code := model.UserQueueFull
		if q.Entity.Kind == model.Overall {
			code = model.QueueFull
		}
		if q.Max.Name != "" {
			code = model.ResourceQuota
		}
		orRunning := ""
		if q.AppliesTo == model.LiveJobs {
			orRunning = " or running"
		}
		asked := min(each, math.MaxInt64/int64(jobs)) * int64(jobs)
		return model.Errorf(code, "%s already has %s queued%s, this would add %s, and the limit is %s",
			q.Subject(), q.Format(used), orRunning, q.Format(asked), q.Setting())
	}
	return nil
}
