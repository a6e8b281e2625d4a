package model

import "cmp"

// Status is all that the job's own record says, but for its Detail.
func (j *Job) Status(now Time) JobStatus {
	spec, total := j.Spec, j.Spec.Request.Total()
	status := JobStatus{
		ID: j.ID, Name: j.Name(), Owner: spec.Owner, Queue: spec.Queue, State: j.State(), OverSlotLimit: j.Holds == LimitHold && !j.Dependent(),
		Nodes: spec.Request.MostNodes(), Chunks: spec.Request.Pieces(), Cores: total.Cores, Mem: spec.Mem(), Walltime: spec.Walltime(),
		Waited: cmp.Or(j.Started, j.Ended, now).SecondsSince(j.Created),
	}
	if j.Array != nil {
		status.Array = j.Summary()
	}
	if len(j.Shares) == 0 {
		return status
	}
	status.Nodes, status.Cores, status.Elapsed = int64(len(j.Shares)), spec.Granted(j.Shares).Amounts.Cores, new(j.Elapsed(cmp.Or(j.Ended, now)))
	switch {
	case j.Phase == Done && j.Outcome.Usage != nil:
		status.Session, status.Usage, status.Elapsed = j.Outcome.Session, j.Outcome.Usage, new(j.Outcome.Usage.WallMillis/1000)
	case j.Phase == Done:
		status.Elapsed = new(j.Ended.SecondsSince(j.Started + j.Outcome.Paused))
	default:
		status.Paused = now.SecondsSince(j.Started) - j.Elapsed(now)
	}
	return status
}

// ShownHolds gives the job's holds as PBS shows them. An array shows its members' only if none of them may start.
func (j *Job) ShownHolds() Holds {
	if j.Array != nil && (j.IsHeld() || j.State() == Held) {
		return j.HoldsWithMembers().Shown()
	}
	return j.Holds.Shown()
}

// Detail is the rest of what the record says.
func (j *Job) Detail(server string) *JobDetail {
	d := &JobDetail{
		Options: j.Spec.Options, Server: server, SubmitHost: j.Spec.SubmitHost, Resources: j.Spec.Resources, Request: j.Spec.Request,
		Holds: j.ShownHolds(), HeldBy: j.HoldStatuses(), Depends: j.Unmet(), Awaits: j.Awaits, Deleted: j.Deleted,
		Created: j.Created, Modified: j.Modified, Eligible: j.Eligible, Started: j.Started, Ended: j.Ended,
		Runs: j.Runs, Shares: j.Shares, Outcome: j.Outcome, Comment: j.Comment, Tags: j.Spec.Tags, Trace: j.Trace,
	}
	if j.Dependent() {
		d.Holds = d.Holds&^LimitHold | SystemHold
	}
	if j.Array != nil {
		d.Array = j.Array.Text
	}
	return d
}
