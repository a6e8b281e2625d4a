package dialect

import (
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

// namedMembers returns such as "member 3" or "members 3-5".
func namedMembers(indices string) string {
	if strings.ContainsAny(indices, ",-") {
		return "subjobs " + indices
	}
	return "subjob " + indices
}

func describeExit(o *api.Outcome, status int) string {
	switch {
	case o.Signal != 0:
		return fmt.Sprintf("died of signal %d (status %d)", o.Signal, status)
	case o.Code != 0:
		return fmt.Sprintf("failed with status %d", status)
	}
	return "succeeded"
}

// DescribeJobEnd says how a finished job or array ended, as in "failed with status 3".
func (t *Table) DescribeJobEnd(j *model.Job) string {
	return t.DescribeEnd(api.NewDetailedStatus(j, "", j.Ended))
}

// DescribeEnd says how a finished job or array ended. It needs the Detail.
func (t *Table) DescribeEnd(j *api.JobStatus) string {
	outcome := j.Detail.Outcome
	if j.Array != nil && outcome.Cause == model.Exited && !outcome.Succeeded() {
		return "failed: " + t.DescribeFailures(j.Array)
	}
	parent, on, found := model.ParseFailedDependency(j.Detail.Comment)
	if found && outcome.Cause == model.DependencyFailed {
		return describeFailedDependency(parent, on)
	}
	text := t.DescribeOutcome(outcome, j.Detail.Started != 0)
	if j.Detail.Comment != "" && !outcome.Succeeded() {
		text += ": " + j.Detail.Comment
	}
	return text
}

// describeFailedDependency says why a job never ran.
func describeFailedDependency(parent string, on model.Condition) string {
	result := "and that job did not"
	if on == model.AfterAny {
		// Any other end of the parent would have met the condition.
		result = "but that job was removed for its own dependency"
	}
	return fmt.Sprintf("never ran: it needed job %s %s, %s", parent, on.Describe(), result)
}

// DescribeFailures names the members that have not succeeded, and says how they ended.
func (t *Table) DescribeFailures(a *api.ArrayStatus) string {
	total := model.Plural(a.Waiting+a.Running+a.Ended, "subjob")
	parts := []string{fmt.Sprintf("%d of %s did not succeed", a.Failed, total)}
	for _, failure := range a.Failures {
		members := namedMembers(failure.Indices.String())
		if unnamed := failure.Count - failure.Indices.Len(); unnamed > 0 {
			members += fmt.Sprintf(" and %d more", unnamed)
		}
		ending := t.DescribeOutcome(&failure.Outcome, true)
		if rest, found := strings.CutPrefix(ending, "was "); found && failure.Count > 1 {
			ending = "were " + rest
		}
		parts = append(parts, members+" "+ending)
	}
	if a.Deleted != "" {
		parts = append(parts, fmt.Sprintf("%.200s never started", namedMembers(a.Deleted)))
	}
	return strings.Join(parts, "; ")
}

// DescribeOutcome words an outcome as what a job did, with the exit status that qstat shows.
func (t *Table) DescribeOutcome(o *api.Outcome, started bool) string {
	status, _ := t.ExitStatus(o.Model(), started)
	var text string
	switch o.Cause {
	case model.DependencyFailed:
		return "never ran, because a dependency could not be met"
	case model.Stopped:
		if !started {
			return "was deleted"
		}
		text = "was deleted while running"
	case model.OverWalltime:
		text = "ran out of walltime"
	case model.OverMemory:
		text = "ran out of memory"
	case model.OverCPUTime:
		text = "ran out of CPU time"
	case model.BadShell, model.BadLaunch, model.Postponed, model.NodeFault:
		text = "could not be started"
	case model.Lost:
		text = "ended because of a problem on a node"
	case model.Preempted:
		text = "was preempted"
	default:
		return describeExit(o, status)
	}
	return fmt.Sprintf("%s (status %d)", text, status)
}
