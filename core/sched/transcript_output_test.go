package sched_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/tests/statetest"
)

// formatTime leaves out the date on a transcript's first day.
func formatTime(t model.Time) string {
	return strings.TrimPrefix(t.Local().Format("Jan 2 15:04"), "Jan 1 ")
}

// formatNodes returns text such as "n1*4 n2*2", which gives the cores on each node.
func formatNodes(parts []model.NodeReservation) string {
	var words []string
	for _, part := range parts {
		words = append(words, fmt.Sprintf("%s*%d", part.Node, part.Amounts.Cores))
	}
	return strings.Join(words, " ")
}

// nodesOf returns what a running job has of each node.
func nodesOf(job *model.Job) (parts []model.NodeReservation) {
	for _, resources := range job.NodeResources {
		parts = append(parts, model.NodeReservation{Node: resources.Node, Amounts: resources.Amounts})
	}
	return parts
}

// printOperation prints an operation that has been applied.
func (tr *transcript) printOperation(op state.Operation) {
	switch op := op.(type) {
	case *state.Start:
		tr.printf("start %s on %s", op.Job, formatNodes(nodesOf(tr.state.Jobs.Get(op.Job))))
	case *state.Preempt:
		for _, victim := range op.Victims {
			tr.printf("%s %s for %s", victim.Method, victim.Run.Job, op.For)
		}
	case *state.ResumePreempted:
		tr.printf("let %s resume when its cores are free", op.Run.Job)
	case *state.MoveReservation:
		tr.printf("move %s to %s", op.ID, formatNodes(op.Nodes))
	default:
		tr.printf("%T %s", op, statetest.JSON(op))
	}
}

func (tr *transcript) printJobs([]string) {
	for _, job := range tr.jobs(model.PhaseRunning) {
		tr.printf("%s %s %s on %s", job.ID, job.Spec.Owner, job.State(), formatNodes(nodesOf(job)))
	}
	for _, job := range tr.jobs(model.PhasePending) {
		tr.printf("%s %s %s", job.ID, job.Spec.Owner, job.State())
	}
}

func (tr *transcript) printOrder([]string) {
	explainer := tr.explainer()
	ranks := map[*model.Job]*model.QueueRank{}
	var jobs []*model.Job
	for _, job := range tr.jobs(model.PhasePending) {
		if rank := explainer.Rank(job); rank != nil {
			ranks[job] = rank
			jobs = append(jobs, job)
		}
	}
	slices.SortStableFunc(jobs, func(a, b *model.Job) int { return ranks[a].Compare(ranks[b]) })
	for _, job := range jobs {
		rank := ranks[job]
		tr.printf("%s %s: %s; %s", job.ID, job.Spec.Owner, formatPriority(rank.Priority), formatEstimate(rank.Estimate))
	}
}

// formatPriority gives the total, and the points of each factor that adds any.
func formatPriority(p model.Priority) string {
	var details []string
	for _, factor := range p.Factors {
		if factor.Points() != 0 {
			details = append(details, fmt.Sprintf("%s %.0f", factor.Name, factor.Points()))
		}
	}
	if p.Level != 0 {
		details = append(details, fmt.Sprint("preemption level ", p.Level))
	}
	if p.Starving {
		details = append(details, "starving")
	}
	if p.OverSoft {
		details = append(details, "over a soft limit")
	}
	text := fmt.Sprintf("priority %.0f", p.Total)
	if len(details) == 0 {
		return text
	}
	return text + " (" + strings.Join(details, ", ") + ")"
}

func formatEstimate(e model.Estimate) string {
	switch {
	case e.Start == 0:
		return "start unknown: " + e.Unknown
	case e.Reserved:
		return fmt.Sprintf("planned for %s on %s", formatTime(e.Start), formatNodes(e.Nodes))
	}
	return fmt.Sprintf("expected at %s on %s", formatTime(e.Start), formatNodes(e.Nodes))
}

// printWhy prints the one-line reason that qstat shows, and then what "purser why" adds to it.
func (tr *transcript) printWhy(ids []string) {
	explainer := tr.explainer()
	for _, id := range ids {
		job := tr.job(id)
		first := explainer.Explain(job)
		if first == nil {
			tr.printf("%s does not wait", id)
			continue
		}
		tr.printf("%s [%s] %s", id, first.Kind, first.Text)
		why := explainer.Why(job)
		for _, reason := range why.Obstacles {
			if reason != *first {
				tr.printf("  also [%s] %s", reason.Kind, reason.Text)
			}
		}
		for _, rejection := range why.Rejections {
			tr.printf("  %s: %s", strings.Join(rejection.Nodes, " "), rejection.Text)
		}
		for _, blocker := range why.Blockers {
			tr.printf("  in the way: %s", blocker.Text)
		}
	}
}

func (tr *transcript) printShares([]string) {
	shares := sched.FairShare(tr.inputs())
	for _, b := range shares.Branches {
		text := fmt.Sprintf("%s: shares %.0f, used %.1f core-hours", strings.Join(b.Path, "/"), b.Shares, b.CoreHours)
		if b.User {
			text += fmt.Sprintf(", factor %.2f", b.Factor)
		}
		tr.printf("%s", text)
	}
	for _, target := range shares.Targets {
		tr.printf("%s %s: used %.0f%%, target %.0f%%", target.Kind, target.Name, target.Used, target.Target)
	}
}

func (tr *transcript) printReservations([]string) {
	for r := range tr.state.Reservations.Values() {
		tr.printReservation(r)
	}
}

func (tr *transcript) printReservation(r *model.Reservation) {
	next := r.Next()
	tr.printf("%s from %s to %s on %s", r.ID, formatTime(next.Start), formatTime(next.End), formatNodes(r.Nodes))
	if problem := sched.Degradation(tr.inputs(), r); problem != "" {
		tr.printf("  degraded: %s", problem)
	}
	if jobs := sched.Overlapping(tr.inputs(), r); len(jobs) > 0 {
		tr.printf("  jobs that may run into it: %v", jobs)
	}
}

func (tr *transcript) printAvailability([]string) {
	spec := &model.Spec{Owner: "ann", Options: model.Options{Queue: "batch"}}
	for _, a := range tr.explainer().Availability(spec) {
		if a.Seconds == 0 {
			tr.printf("%s*%d with no time limit", a.Node, a.Cores)
		} else {
			tr.printf("%s*%d for %s", a.Node, a.Cores, time.Duration(a.Seconds)*time.Second)
		}
	}
}
