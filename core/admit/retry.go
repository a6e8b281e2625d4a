package admit

import (
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// Retry is a finished job that is to run again under a new id.
type Retry struct {
	// Job is the finished job, or the first of the subjobs.
	Job *model.Job
	// Subjobs has the indices of the subjobs to run, and SlotLimit is their array's. Both are nil for a plain job.
	Subjobs   resource.Set
	SlotLimit *int

	Script      []byte
	Environment model.Environment
	// By is the user who asks for the retry.
	By string
}

// CheckFailed refuses the retry of a job that has not ended in failure. A job is listed as soon as one node reports a
// failure, so it may still be exiting, or have been requeued at that moment.
func CheckFailed(job *model.Job) error {
	switch {
	case job.Phase != model.PhaseDone:
		return model.Errorf(model.WrongState, "job %s has not finished", job.ID)
	case job.Outcome != nil && job.Outcome.Succeeded():
		return model.Errorf(model.WrongState, "job %s has run again, and succeeded", job.ID)
	}
	return nil
}

// AdmitRetry admits a finished job as if its owner had submitted it again. Today's defaults, hooks, limits and access
// lists apply. The new job has no holds, dependencies or start time.
func (a Admitter) AdmitRetry(owner model.Identity, retry Retry) (state.Command, model.Blobs, error) {
	if retry.Job.Spec.NoRerun {
		return state.Command{}, nil, model.Errorf(model.NotRerunnable,
			"job %s was submitted with -r n, so it never runs twice", retry.Job.ID)
	}
	submission := resubmission(retry.Job)
	submission.Script = retry.Script
	submission.Environment = retry.Environment
	original := retry.Job.ID
	if retry.Subjobs != nil {
		original = model.ArrayID(original.Seq)
		submission.Array = retry.Subjobs.String()
		if retry.SlotLimit != nil {
			submission.Array += "%" + strconv.Itoa(*retry.SlotLimit)
		}
	}
	command, blobs, err := a.Admit(Requester{Identity: owner}, submission)
	if err != nil {
		return state.Command{}, nil, err
	}
	submit := state.OpOf[state.Submit](command)
	submit.Trace = append(submit.Trace, model.TraceEntry{By: retry.By, Text: "retry of job " + original.String()})
	return command, blobs, nil
}

// resubmission returns what a job's owner asked for, with any later qalter. It leaves out what hooks changed, because
// they are called again.
func resubmission(job *model.Job) *api.Submission {
	spec := job.Spec.Unaltered()
	s := &api.Submission{Options: api.NewOptions(&spec.Options)}
	s.NotBefore = 0
	if !spec.GroupChosen {
		s.Group = ""
	}
	for _, value := range spec.Explicit {
		s.Resources = append(s.Resources, model.ResourceText{Name: value.Name, Value: value.Text})
	}
	for _, entry := range job.Trace {
		// A periodic hook's move is recorded like a person's, under the hook's file and line.
		if entry.Hook || strings.HasPrefix(entry.By, "hooks/") {
			continue
		}
		for _, change := range entry.Changes {
			applyAlteration(s, job.Spec, change)
		}
	}
	return s
}

// applyAlteration repeats one change that qalter or qmove made to a job whose final spec is given. The options that
// Spec.Unaltered does not reset have their final values already.
func applyAlteration(s *api.Submission, final *model.Spec, change model.Difference) {
	switch change.Field {
	case "name":
		s.Name = change.To
	case "queue":
		s.Queue = change.To
	case "account":
		s.Account = change.To
	case "project":
		s.Project = change.To
	case "priority":
		s.Priority, _ = strconv.Atoi(change.To) // The trace was written with Itoa.
	case "rerunnable":
		s.NoRerun = change.To == "false"
	case "exclusive":
		s.Exclusive = change.To == "true"
	default:
		isChanged := func(r model.ResourceText) bool { return r.Name == change.Field }
		s.Resources = slices.DeleteFunc(s.Resources, isChanged)
		if change.To != "" && final.Explicit.Has(change.Field) {
			s.Resources = append(s.Resources, model.ResourceText{Name: change.Field, Value: change.To})
		}
	}
}
