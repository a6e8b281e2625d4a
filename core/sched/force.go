package sched

import (
	"purser/core/model"
	"purser/core/state"
)

// Force returns the command that starts a job for qrun, on the given hosts or, if they are nil, on any. It ignores
// priority, limits, the calendar, hooks and backfill reservations. It respects running jobs, advance reservations and
// budgets.
func Force(in Inputs, job *model.Job, hosts []string) (*state.Start, error) {
	if job.Array != nil || job.Phase != model.PhasePending {
		return nil, model.Errorf(model.WrongState,
			"job %s is not waiting, or is a whole array; name one waiting job or subjob", job.ID)
	}
	e := NewExplainer(in)
	if job.Startable() == 0 || in.State.Queues.Get(job.Spec.Queue).Route {
		return nil, model.Errorf(model.WrongState, "%s", e.eligibilityObstacles(job)[0].text())
	}
	c := e.cluster(job.Spec.Queue, currentView)
	q := c.newQuery(job.ID, job.Spec, 1)
	q.forced = true
	q.hosts = hosts
	q.nodeHooks = nil
	placements, o := c.fit(q, nil)
	if o != nil {
		return nil, model.Errorf(model.CannotRun, "%s", c.refine(q, *o).text())
	}
	return c.startCommand(q, placements), nil
}
