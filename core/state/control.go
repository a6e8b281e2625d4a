package state

import (
	"slices"
	"strconv"
	"strings"
	"syscall"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// Action is what a Control does.
type Action string

// Purge and Kill end a job without waiting for its nodes, and Evict requeues one so.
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
	Say     Action = "say"
)

// Control acts on each of some jobs, or says why not.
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
	PendingOnly bool `json:"pending_only,omitempty"`
	// All adds every unfinished job that User may act on. Only entries of format 2 have it.
	All  bool   `json:"all,omitempty"`
	User string `json:"user"`
	Host string `json:"host,omitempty"`
	// Operator lets User act on anyone's jobs.
	Operator bool `json:"operator,omitempty"`
}

func (s *State) control(c *Control) []*model.Error {
	refusals := make([]*model.Error, len(c.Jobs))
	for i, id := range c.Jobs {
		refusals[i] = model.AsError(s.controlOne(c, id))
	}
	if c.All {
		// From the last, so that no job ends for want of a parent before its own turn.
		for _, id := range slices.Backward(slices.Collect(s.Jobs.Keys())) {
			if !id.IsMember() {
				_ = s.controlOne(c, id) // Others' jobs, and finished ones, are not meant.
			}
		}
	}
	return refusals
}

func (a Action) needsOperator() bool {
	return slices.Contains([]Action{Purge, Suspend, Resume, Rerun, Evict}, a)
}

func (a Action) needsRun() bool {
	return slices.Contains([]Action{Signal, Suspend, Resume, Rerun, Evict, Say}, a)
}

func (s *State) enterDeletion(c *Control, job model.Job, members string) {
	if !job.Deleted {
		s.enter(model.Entry{Kind: model.JobDeleted, Job: &job, By: strings.TrimSuffix(c.User+"@"+c.Host, "@"), Members: members})
	}
}

// ErrFinished refuses an action on a job that is over.
var ErrFinished = model.Errorf(model.JobFinished, "invalid state for job - COMPLETE")

// ErrNotOwner refuses an action on someone else's job.
var ErrNotOwner = model.Errorf(model.Forbidden, "the job belongs to another user")

func (s *State) controlOne(c *Control, id model.JobID) error {
	job := s.Find(id)
	switch {
	case job == nil:
		return model.Errorf(model.UnknownJob, "no such job")
	case !c.Operator && job.Spec.Owner != c.User:
		return ErrNotOwner
	case job.Phase == model.Done:
		return ErrFinished
	case !c.Operator && (c.Action.needsOperator() || c.Holds&^model.UserHold != 0):
		return model.Errorf(model.Forbidden, "only an operator may purge, suspend, resume, rerun, or change a hold other than u")
	case c.Indices != nil && job.Array == nil:
		return model.Errorf(model.BadArray, "a range needs a whole array, such as %d[]", id.Seq)
	case c.Action.needsRun():
		return s.controlRuns(c, job)
	}
	var changed bool
	switch {
	case job.Array != nil && c.Indices != nil:
		positions := job.Array.Positions(c.Indices).Intersect(job.Array.Members)
		if len(positions) == 0 {
			return model.Errorf(model.BadArray, "the array has no member in %s", c.Indices)
		}
		if err := s.checkRanges(job.Array.RangesAfter(positions)); err != nil {
			return err
		}
		changed = s.controlMembers(c, id.Seq, positions)
	case job.Array != nil:
		changed = s.controlMembers(c, id.Seq, job.Array.Members)
	case s.Jobs.Get(id) == nil:
		array := s.Jobs.Get(model.ArrayID(id.Seq)).Array
		position, _ := array.Position(id.Index)
		if err := s.checkRanges(array.RangesAfter(resource.One(position))); err != nil {
			return err
		}
		changed = s.controlMembers(c, id.Seq, resource.One(position))
	default:
		changed = s.controlRecord(c, *job)
	}
	switch {
	case changed:
		return nil
	case c.Action == Release:
		return refuseRelease(job, c.Holds)
	case c.Action == Hold:
		return model.Errorf(model.NoChange, "the job is already held with type %s, or none of it is left to hold", c.Holds)
	}
	return model.Errorf(model.NoChange, "those members have already finished")
}

func (s *State) controlMembers(c *Control, seq int64, positions resource.Set) (changed bool) {
	job := *s.Jobs.Get(model.ArrayID(seq))
	pending := job.Array.Pending
	switch {
	case len(positions.Intersect(job.Array.Pending)) == 0:
	case c.Action == Hold || c.Action == Release:
		changed = s.controlHolds(c, job, positions)
	default:
		if positions.Len() == job.Array.Progress.Total {
			job.Outcome, job.Comment = &model.Outcome{Cause: model.Stopped}, c.epitaph()
		}
		s.noteControl(c, &job)
		s.enterDeletion(c, job, job.Array.Describe(positions.Intersect(job.Array.Pending)))
		job.Quiet = c.Quiet
		s.drop(job, positions)
		changed = true
	}
	if c.PendingOnly || len(positions.Minus(pending)) == 0 {
		return changed
	}
	for _, member := range slices.Collect(s.Members(seq)) {
		if position, _ := job.Array.Position(member.ID.Index); positions.Has(position) && member.Phase != model.Done {
			changed = s.controlRecord(c, *member) || changed
		}
	}
	return changed
}

// controlHolds holds or releases a job, or some of an array's pending members.
func (s *State) controlHolds(c *Control, job model.Job, positions resource.Set) (changed bool) {
	done := *c
	if c.Action == Hold {
		changed = addHold(&job, positions, model.HoldReason{Holds: c.Holds, By: c.User, Text: c.Message})
	} else {
		done.Holds = removeHolds(&job, positions, c.Holds)
		changed = done.Holds != 0
	}
	if changed {
		s.noteControl(&done, &job)
		s.put(job)
	}
	return changed
}

func (c *Control) epitaph() string {
	return strings.TrimSuffix("Job deleted at request of "+c.User+": "+c.Message, ": ")
}

// noteControl adds the action to the job's trace.
func (s *State) noteControl(c *Control, job *model.Job) {
	text := map[Action]string{Delete: "deleted", Purge: "deleted by force", Kill: "deleted by force", Rerun: "rerun", Evict: "rerun by force", Say: "sent a message",
		Hold: "held (" + c.Holds.String() + ")", Release: "released (" + c.Holds.String() + ")",
		Signal: "sent signal " + strconv.Itoa(c.Signal), Suspend: "suspended", Resume: "resumed"}[c.Action]
	job.Note(s.now, model.Step{By: c.User, Text: strings.TrimSuffix(text+": "+c.Message, ": ")})
}

func (s *State) controlRecord(c *Control, job model.Job) (changed bool) {
	if c.Action == Hold || c.Action == Release {
		return s.controlHolds(c, job, nil)
	}
	s.noteControl(c, &job)
	s.enterDeletion(c, job, "")
	job.Quiet, job.Grace = c.Quiet, c.Grace
	switch {
	case job.Phase == model.Pending:
		job.Phase, job.Outcome, job.Comment = model.Done, &model.Outcome{Cause: model.Stopped}, c.epitaph()
	case c.Action == Purge || c.Action == Kill:
		outcome := &model.Outcome{Cause: model.Stopped}
		if job.Deleted, job.Comment = true, c.epitaph(); c.Action == Kill {
			outcome.Signal = int(syscall.SIGKILL)
		}
		s.fence(job, outcome)
		return true
	default:
		job.Phase, job.Deleted, job.Comment = model.Closing, true, c.epitaph()
		s.Ledger.SetStatus(job.Run(), ledger.Releasing)
	}
	s.put(job)
	return true
}
