package model

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/resource"
)

// An array names the members that failed, up to these limits. It counts all of them.
const (
	maxFailureKinds  = 16
	maxFailureRanges = 100
)

// MemberFailure is the members of an array that failed in the same way.
type MemberFailure struct {
	Outcome Outcome `json:"outcome"`
	Count   int     `json:"count"`
	// Indices may name fewer than Count.
	Indices resource.Set `json:"indices"`
}

// RecordFailure adds a member that has failed.
func (a *Array) RecordFailure(member *Job) {
	outcome := *member.Outcome.Verdict()
	i := slices.IndexFunc(a.Failures, func(f MemberFailure) bool { return f.Outcome == outcome })
	if i < 0 && len(a.Failures) == maxFailureKinds {
		return
	}
	a.Failures = slices.Clone(a.Failures)
	if i < 0 {
		i = len(a.Failures)
		a.Failures = append(a.Failures, MemberFailure{Outcome: outcome})
	}
	failure := &a.Failures[i]
	failure.Count++
	if indices := failure.Indices.Union(resource.One(member.ID.Index)); len(indices) <= maxFailureRanges {
		failure.Indices = indices
	}
}

// DescribeEnd says how a finished job or array ended, as in "failed with status 3".
func (j *Job) DescribeEnd(dialect Dialect) string {
	status := j.Status(j.Ended)
	status.Detail = j.Detail("")
	return status.DescribeEnd(dialect)
}

// DescribeEnd says how a finished job or array ended. It needs the Detail.
func (j *JobStatus) DescribeEnd(dialect Dialect) string {
	outcome := j.Detail.Outcome
	if j.Array != nil && outcome.Cause == Exited && !outcome.Succeeded() {
		return "failed: " + j.Array.DescribeFailures(dialect)
	}
	text := outcome.Describe(dialect, j.Detail.Started != 0)
	if j.Detail.Comment != "" && !outcome.Succeeded() {
		text += ": " + j.Detail.Comment
	}
	return text
}

// DescribeFailures names the members that have not succeeded, and says how they ended.
func (a *ArrayStatus) DescribeFailures(dialect Dialect) string {
	parts := []string{fmt.Sprintf("%d of %s did not succeed", a.Failed, Plural(a.Waiting+a.Running+a.Ended, "member"))}
	for _, failure := range a.Failures {
		members := namedMembers(failure.Indices.String())
		if unnamed := failure.Count - failure.Indices.Len(); unnamed > 0 {
			members += fmt.Sprintf(" and %d more", unnamed)
		}
		parts = append(parts, members+" "+failure.Outcome.Describe(dialect, true))
	}
	if a.Deleted != "" {
		parts = append(parts, fmt.Sprintf("%.200s never started", namedMembers(a.Deleted)))
	}
	return strings.Join(parts, "; ")
}

func namedMembers(indices string) string {
	if strings.ContainsAny(indices, ",-") {
		return "members " + indices
	}
	return "member " + indices
}

// Describe words an outcome as what a job did, with the exit status that qstat shows.
func (o *Outcome) Describe(dialect Dialect, started bool) string {
	status, _ := o.Status(dialect, started)
	var text string
	switch o.Cause {
	case DependencyFailed:
		return "never ran, because a dependency could not be met"
	case Stopped:
		if !started {
			return "was deleted"
		}
		text = "got deleted while running"
	case OverWalltime:
		text = "ran out of walltime"
	case OverMemory:
		text = "ran out of memory"
	case OverCPUTime:
		text = "ran out of CPU time"
	case BadShell, BadLaunch, Postponed, NodeFault:
		text = "could not be started"
	case Lost:
		text = "got lost"
	case Preempted:
		text = "got preempted"
	default:
		return o.describeExit(status)
	}
	return fmt.Sprintf("%s (status %d)", text, status)
}

func (o *Outcome) describeExit(status int) string {
	switch {
	case o.Signal != 0:
		return fmt.Sprintf("died of signal %d (status %d)", o.Signal, status)
	case o.Code != 0:
		return fmt.Sprintf("failed with status %d", status)
	}
	return "succeeded"
}
