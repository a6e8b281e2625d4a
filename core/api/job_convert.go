package api

import (
	"cmp"

	"purser/core/model"
)

// NewJobStatus converts a job to its status, without the Detail.
func NewJobStatus(j *model.Job, now model.Time) JobStatus {
	spec := j.Spec
	status := JobStatus{
		ID:            j.ID,
		Name:          j.Name(),
		Owner:         spec.Owner,
		Queue:         spec.Queue,
		State:         j.State(),
		OverSlotLimit: j.Holds == model.LimitHold && !j.Dependent(),
		Nodes:         spec.Request.MaxNodes(),
		Chunks:        spec.Request.Pieces(),
		Cores:         spec.Request.Total().Cores,
		Mem:           spec.Mem(),
		Walltime:      spec.Walltime(),
		Waited:        cmp.Or(j.Started, j.Ended, now).SecondsSince(j.Created),
	}
	if j.Array != nil {
		status.Array = NewArrayStatus(j)
	}
	if len(j.NodeResources) == 0 {
		return status
	}
	status.Nodes = int64(len(j.NodeResources))
	status.Cores = spec.AllocatedTotals(j.NodeResources).Amounts.Cores
	status.Elapsed = new(j.Elapsed(cmp.Or(j.Ended, now)))
	switch {
	case j.Phase == model.PhaseDone && j.Outcome.Usage != nil:
		status.Session = j.Outcome.Session
		status.Usage = NewUsage(j.Outcome.Usage)
		status.Elapsed = new(j.Outcome.Usage.WallMillis / 1000)
	case j.Phase == model.PhaseDone:
		status.Elapsed = new(j.Ended.SecondsSince(j.Started + j.Outcome.SuspendedMillis))
	default:
		status.SuspendedSeconds = now.SecondsSince(j.Started) - j.Elapsed(now)
	}
	return status
}

// NewArrayStatus counts the members of an array.
func NewArrayStatus(j *model.Job) *ArrayStatus {
	a := j.Array
	ended := a.Progress.Succeeded + a.Progress.Failed
	return &ArrayStatus{
		Waiting:   a.Progress.Total - a.Running - ended,
		Running:   a.Running,
		Ended:     ended,
		Remaining: a.FormatIndices(a.Pending),
		SlotLimit: a.Limit,
		Began:     a.Began,
		Held:      j.IsHeld() || j.State() == model.Held,
		Failed:    a.Progress.Failed,
		Failures:  convertAll(a.Failures, newMemberFailure),
		Deleted:   a.FormatIndices(a.Dropped),
	}
}

// NewJobDetail converts a job to the Detail of its status. The caller adds what is not in the job's own record,
// such as the reason for waiting.
func NewJobDetail(j *model.Job, server string) *JobDetail {
	d := &JobDetail{
		Options:         NewOptions(&j.Spec.Options),
		Server:          server,
		SubmitHost:      j.Spec.SubmitHost,
		Resources:       j.Spec.Resources,
		Request:         j.Spec.Request,
		Holds:           j.ShownHolds(),
		HeldBy:          j.HoldStatuses(),
		Depends:         convertAll(j.Unmet(), func(d model.Dependency) Dependency { return Dependency(d) }),
		ExpectedParents: j.ExpectedParents,
		Deleted:         j.Deleted,
		Created:         j.Created,
		Modified:        j.Modified,
		Eligible:        j.Eligible,
		Started:         j.Started,
		Ended:           j.Ended,
		Runs:            j.Runs,
		NodeResources:   convertAll(j.NodeResources, newNodeResources),
		Outcome:         NewOutcome(j.Outcome),
		Price:           j.Price().Float(),
		Comment:         j.Comment.String(),
		CommentKind:     j.Comment.Kind,
		Tags:            j.Spec.Tags,
		Trace:           NewTrace(j.Trace),
	}
	if j.Bill != nil {
		d.PaidBy = j.Bill.Payer
	}
	if j.Dependent() {
		d.Holds = d.Holds&^model.LimitHold | model.SystemHold
	}
	if j.Array != nil {
		d.Array = j.Array.Text
	}
	return d
}

// NewDetailedStatus converts a job to its status, with the Detail.
func NewDetailedStatus(j *model.Job, server string, now model.Time) *JobStatus {
	status := NewJobStatus(j, now)
	status.Detail = NewJobDetail(j, server)
	return &status
}

// Dependency makes a job wait for a parent.
type Dependency struct {
	On     model.Condition `json:"on"`
	Parent model.JobID     `json:"parent"`
	// Count is how many members of an array must meet the condition. Zero means the array as a whole.
	Count int `json:"count,omitempty"`
}

// ModelDependencies converts dependencies to the model's.
func ModelDependencies(dependencies []Dependency) []model.Dependency {
	return convertAll(dependencies, func(d Dependency) model.Dependency { return model.Dependency(d) })
}

// Format gives the text of a depend attribute.
func (d Dependency) Format(server string) string { return model.Dependency(d).Format(server) }
