package state

import (
	"slices"
	"strconv"
	"strings"
	"syscall"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// Action is what a Control does.
type Action string

// Delete and Rerun wait for the job's nodes to confirm that its processes are gone. Purge and Kill delete a job without
// waiting, and Evict reruns one without waiting.
const (
	Delete  Action = "delete"
	Purge   Action = "purge"
	Hold    Action = "hold"
	Release Action = "release"
	Signal  Action = "signal"
	Suspend Action = "suspend"
	Resume  Action = "resume"
	Kill    Action = "kill"
	Rerun   Action = "rerun"
	Evict   Action = "evict"
	Message Action = "say"
)

// Control applies an action, such as qdel or qhold, to some jobs. Each job succeeds or is refused by itself.
type Control struct {
	Action Action        `json:"action"`
	Jobs   []model.JobID `json:"jobs"`
	// Indices, if set, chooses among the members of each array.
	Indices resource.Set   `json:"indices,omitempty"`
	Holds   model.Holds    `json:"holds,omitempty"`
	Signal  int            `json:"signal,omitempty"`
	Message string         `json:"message,omitempty"`
	Streams []model.Stream `json:"streams,omitempty"`
	Grace   *int64         `json:"grace,omitempty"`
	Quiet   bool           `json:"quiet,omitempty"`
	// PendingOnly leaves out the members of an array that have their own record. Later commands name those.
	PendingOnly bool `json:"pending_only,omitempty" since:"3"`
	// DownNodes is the sorted list of those of the jobs' nodes that are down. Only Purge, Kill and Evict have it.
	DownNodes []string `json:"down_nodes,omitempty" since:"3,optional"`
	// All adds every unfinished job that User may act on. Only entries of format 2 have it.
	All  bool   `json:"all,omitempty"`
	User string `json:"user"`
	Host string `json:"host,omitempty"`
	// Operator lets User act on anyone's jobs.
	Operator bool `json:"operator,omitempty"`
}

func (c *Control) apply(s *State, result *Result) error {
	result.Refusals = make([]*model.Error, len(c.Jobs))
	for i, id := range c.Jobs {
		result.Refusals[i] = model.AsError(s.controlJob(c, id))
	}
	if !c.All {
		return nil
	}
	// Go from the last job to the first, so that each child is deleted before its parent's end can remove it.
	for _, id := range slices.Backward(slices.Collect(s.Jobs.Keys())) {
		if !id.IsMember() {
			_ = s.controlJob(c, id) // Other users' jobs and finished jobs are skipped.
		}
	}
	return nil
}

func (a Action) needsOperator() bool {
	return slices.Contains([]Action{Purge, Suspend, Resume, Rerun, Evict}, a)
}

// needsRun reports whether the action applies only to running jobs.
func (a Action) needsRun() bool {
	return slices.Contains([]Action{Signal, Suspend, Resume, Rerun, Evict, Message}, a)
}

// addDeletionEntry adds the accounting entry for a qdel, unless the job has been deleted before. members names the
// pending members that are deleted, if the job is an array.
func (s *State) addDeletionEntry(c *Control, job model.Job, members string) {
	if job.Deleted {
		return
	}
	by := strings.TrimSuffix(c.User+"@"+c.Host, "@")
	s.addEntry(model.AccountingEntry{Kind: model.JobDeleted, Job: &job, By: by, Members: members})
}

// ErrFinished refuses an action on a job that is over.
var ErrFinished = model.Errorf(model.JobFinished, "invalid state for job - COMPLETE")

// ErrNotOwner refuses an action on someone else's job.
var ErrNotOwner = model.Errorf(model.Forbidden, "the job belongs to another user")

// controlJob checks the user's rights, and applies the action to one job, array or member.
func (s *State) controlJob(c *Control, id model.JobID) error {
	job := s.Find(id)
	switch {
	case job == nil:
		return model.Errorf(model.UnknownJob, "no such job")
	case !c.Operator && job.Spec.Owner != c.User:
		return ErrNotOwner
	case job.Phase == model.PhaseDone:
		return ErrFinished
	case !c.Operator && (c.Action.needsOperator() || c.Holds&^model.UserHold != 0):
		return model.Errorf(model.Forbidden,
			"only an operator may purge, suspend, resume, rerun, or change a hold other than u")
	case c.Indices != nil && job.Array == nil:
		return model.Errorf(model.BadArray, "a range needs a whole array, such as %d[]", id.Seq)
	case c.Action.needsRun():
		return s.controlRuns(c, job)
	}
	changed, err := s.controlTarget(c, job)
	switch {
	case err != nil:
		return err
	case changed:
		return nil
	case c.Action == Release:
		return s.notHeldError(job, c.Holds)
	case c.Action == Hold:
		return model.Errorf(model.NoChange,
			"the job already has a hold of type %s, or has no subjob left to hold", c.Holds)
	}
	return model.Errorf(model.NoChange, "those subjobs have already finished")
}

// controlTarget holds, releases or deletes what a job id stands for: a job with its own record, a pending member of an
// array, or some or all of an array's members.
func (s *State) controlTarget(c *Control, job *model.Job) (changed bool, err error) {
	var positions resource.Set
	array := job.Array
	switch {
	case array != nil && c.Indices == nil:
		return s.controlMembers(c, job.ID.Seq, array.Members), nil
	case array != nil:
		positions = array.Positions(c.Indices).Intersect(array.Members)
		if len(positions) == 0 {
			return false, model.Errorf(model.BadArray, "the array has no member in %s", c.Indices)
		}
	case s.Jobs.Get(job.ID) == nil:
		array = s.Jobs.Get(model.ArrayID(job.ID.Seq)).Array
		position, _ := array.Position(job.ID.Index)
		positions = resource.One(position)
	default:
		return s.controlRecord(c, *job), nil
	}
	if err := s.checkRanges(array.RangesAfter(positions)); err != nil {
		return false, err
	}
	return s.controlMembers(c, job.ID.Seq, positions), nil
}

// controlMembers holds, releases or deletes the members of an array at some positions.
func (s *State) controlMembers(c *Control, seq int64, positions resource.Set) (changed bool) {
	job := *s.Jobs.Get(model.ArrayID(seq))
	pending := job.Array.Pending
	switch {
	case len(positions.Intersect(job.Array.Pending)) == 0:
	case c.Action == Hold || c.Action == Release:
		changed = s.controlHolds(c, job, positions)
	default:
		if positions.Len() == job.Array.Progress.Total {
			job.Outcome = &model.Outcome{Cause: model.Stopped}
			job.Comment = c.deletionComment()
		}
		s.traceControl(c, &job)
		s.addDeletionEntry(c, job, job.Array.FormatIndices(positions.Intersect(job.Array.Pending)))
		job.Quiet = c.Quiet
		s.deletePendingMembers(job, positions)
		changed = true
	}
	if c.PendingOnly || len(positions.Minus(pending)) == 0 {
		return changed
	}
	for _, member := range slices.Collect(s.Members(seq)) {
		position, _ := job.Array.Position(member.ID.Index)
		if positions.Has(position) && member.Phase != model.PhaseDone {
			changed = s.controlRecord(c, *member) || changed
		}
	}
	return changed
}

// controlHolds holds or releases a job, or some of an array's pending members.
func (s *State) controlHolds(c *Control, job model.Job, positions resource.Set) (changed bool) {
	applied := *c
	if c.Action == Hold {
		changed = addHold(&job, positions, model.HoldReason{Holds: c.Holds, By: c.User, Text: c.Message})
	} else {
		applied.Holds = removeHolds(&job, positions, c.Holds)
		changed = applied.Holds != 0
	}
	if changed {
		s.traceControl(&applied, &job)
		s.putJob(job)
	}
	return changed
}

func (c *Control) deletionComment() model.Comment {
	return model.Comment{Kind: model.CommentDeleted, Subject: c.User, Text: c.Message}
}

// traceControl adds the action to the job's trace.
func (s *State) traceControl(c *Control, job *model.Job) {
	text := strings.TrimSuffix(c.traceText()+": "+c.Message, ": ")
	job.AddTrace(s.now, model.TraceEntry{By: c.User, Text: text})
}

// traceText describes the action for a job's trace.
func (c *Control) traceText() string {
	switch c.Action {
	case Delete:
		return "deleted"
	case Purge, Kill:
		return "deleted by force"
	case Rerun:
		return "rerun"
	case Evict:
		return "rerun by force"
	case Message:
		return "sent a message"
	case Hold:
		return "held (" + c.Holds.String() + ")"
	case Release:
		return "released (" + c.Holds.String() + ")"
	case Signal:
		return "sent signal " + strconv.Itoa(c.Signal)
	case Suspend:
		return "suspended"
	case Resume:
		return "resumed"
	}
	return ""
}

// controlRecord holds, releases or deletes a plain job, or a member that has its own record.
func (s *State) controlRecord(c *Control, job model.Job) (changed bool) {
	if c.Action == Hold || c.Action == Release {
		return s.controlHolds(c, job, nil)
	}
	s.traceControl(c, &job)
	s.addDeletionEntry(c, job, "")
	job.Quiet = c.Quiet
	job.Grace = c.Grace
	switch {
	case job.Phase == model.PhasePending:
		job.Phase = model.PhaseDone
		job.Outcome = &model.Outcome{Cause: model.Stopped}
		job.Comment = c.deletionComment()
	case c.Action == Purge || c.Action == Kill:
		outcome := &model.Outcome{Cause: model.Stopped}
		job.Deleted = true
		job.Comment = c.deletionComment()
		if c.Action == Kill {
			outcome.Signal = int(syscall.SIGKILL)
		}
		waiveIfNodeIsDown(&job, c.DownNodes)
		s.fence(job, outcome)
		return true
	default:
		job.Phase = model.PhaseExiting
		job.Deleted = true
		job.Comment = c.deletionComment()
		s.Ledger.SetStatus(job.Run(), ledger.Releasing)
	}
	s.putJob(job)
	return true
}
