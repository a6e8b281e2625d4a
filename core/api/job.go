package api

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// JobStatus is a job as the API reports it.
type JobStatus struct {
	ID    model.JobID `json:"id"`
	Name  string      `json:"name"`
	Owner string      `json:"owner"`
	Queue string      `json:"queue"`
	State model.State `json:"state"`
	Nodes int64       `json:"nodes"`
	Cores int64       `json:"cores"`
	Mem   int64       `json:"mem,omitempty"`
	// Walltime is the limit and Elapsed the time run, in seconds.
	Walltime int64  `json:"walltime,omitempty"`
	Elapsed  *int64 `json:"elapsed,omitempty"`
	// SuspendedSeconds is the seconds for which the current run has been suspended.
	SuspendedSeconds int64 `json:"paused,omitempty"`
	// Waited is the seconds from submission to the start, or until now.
	Waited  int64  `json:"waited"`
	Session int    `json:"session,omitempty"`
	Usage   *Usage `json:"usage,omitempty"`
	// Chunks is the number of chunks that were asked for, however many nodes they lie on.
	Chunks int64 `json:"chunks"`
	// Array is set for a whole array.
	Array *ArrayStatus `json:"array,omitempty"`
	// InLiveArray is true for a member of an array that has not finished.
	InLiveArray bool `json:"in_live_array,omitempty"`
	// OverSlotLimit is true for a member that is held only by its array's slot limit.
	OverSlotLimit bool `json:"over_slot_limit,omitempty"`
	// Detail is present only if it was asked for.
	Detail *JobDetail `json:"detail,omitempty"`
}

// ArrayStatus counts an array's members.
type ArrayStatus struct {
	Waiting int `json:"waiting"`
	Running int `json:"running"`
	Ended   int `json:"ended"`
	// Began is when the first member started. Held is true if no waiting member may start.
	Began model.Time `json:"began,omitempty"`
	Held  bool       `json:"held,omitempty"`
	// Remaining is the indices that have yet to start.
	Remaining string `json:"remaining,omitempty"`
	SlotLimit *int   `json:"slot_limit,omitempty"`
	// Failed counts the members that ended without success. Failures names those that had started.
	Failed   int             `json:"failed,omitempty"`
	Failures []MemberFailure `json:"failures,omitempty"`
	// Deleted is the indices of the members that were removed before they started.
	Deleted string `json:"deleted,omitempty"`
}

// JobDetail is the part of a job's status that is sent only on request.
type JobDetail struct {
	Options
	Server     string        `json:"server"`
	SubmitHost string        `json:"submit_host"`
	Resources  resource.List `json:"resources,omitempty"`
	Holds      model.Holds   `json:"holds"`
	// Depends lists the dependencies that have yet to be met.
	Depends []Dependency `json:"depends,omitempty"`
	// ExpectedParents is how many jobs have yet to name this one in a "before" dependency.
	ExpectedParents int             `json:"awaits,omitempty"`
	Array           string          `json:"array,omitempty"`
	Created         model.Time      `json:"created"`
	Modified        model.Time      `json:"modified"`
	Eligible        model.Time      `json:"eligible,omitempty"`
	Started         model.Time      `json:"started,omitempty"`
	Ended           model.Time      `json:"ended,omitempty"`
	Runs            int             `json:"runs,omitempty"`
	NodeResources   []NodeResources `json:"shares,omitempty"`
	Outcome         *Outcome        `json:"outcome,omitempty"`
	// Price is that of the job's last run, in credits, once that has ended.
	Price float64 `json:"price,omitempty"`
	// PaidBy is the account whose budget pays for the run, if any does.
	PaidBy  string `json:"paid_by,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Reason says why a waiting job has not started.
	Reason *model.Reason `json:"reason,omitempty"`
	// Rank is a waiting job's priority, position and estimated start.
	Rank    *QueueRank       `json:"standing,omitempty"`
	Request resource.Request `json:"request"`
	Tags    resource.List    `json:"tags,omitempty"`
	Trace   []TraceEntry     `json:"trace,omitempty"`
	// CommentKind says what the comment is about. It is empty if an earlier release wrote the comment.
	CommentKind model.CommentKind `json:"comment_kind,omitempty"`
	// HeldBy lists each hold with its owner and its reason.
	HeldBy []model.HoldStatus `json:"held_by,omitempty"`
	// Deleted is true if the job's deletion was requested.
	Deleted bool `json:"deleted,omitempty"`
	// Routing is true if the job is in a routing queue.
	Routing bool `json:"routing,omitempty"`
	// Environment is given only to the owner and to managers.
	Environment model.Environment `json:"environment,omitempty"`
}

// FullComment joins the reason for waiting and the comment, as qstat -f shows them.
func (d *JobDetail) FullComment() string {
	if d.Reason == nil {
		return d.Comment
	}
	prefix := "Not Running: "
	if d.Reason.Kind == model.NeverFits {
		prefix = "Can Never Run: "
	}
	// A job with several holds has only one of them in its reason. The comment is left out if it is about that one.
	isRepeated := func(hold model.HoldStatus) bool {
		return hold.Text != "" && strings.HasSuffix(d.Comment, hold.Text) && strings.Contains(d.Reason.Text, hold.Text)
	}
	if d.CommentKind == model.CommentHeld && slices.ContainsFunc(d.HeldBy, isRepeated) {
		return prefix + d.Reason.Text
	}
	return strings.TrimSuffix(prefix+d.Reason.Text+"; "+d.Comment, "; ")
}
