package admin

import (
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/cli/pbs"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func whyCommand() console.Command {
	return console.Command{Name: "why", Summary: "Say why a job waits, or would wait, and what would start it", Run: why,
		Usage: "purser why [--json] JOB\npurser why [--json] [QSUB OPTION...] [SCRIPT]", Options: `
The second form asks about a job that is not submitted, such as
purser why -l nodes=2:ppn=8,walltime=1:00:00. Each change that is suggested has
been tried on the scheduler, and would start the job now.
`}
}

func why(c *console.Console, args []string) error {
	rest := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--json" })
	if len(rest) == 0 {
		return pbstext.Usagef("name a job, or give qsub's options")
	}
	var question api.Question
	if ref, err := model.ParseJobRef(rest[0]); err == nil && len(rest) > 1 {
		return pbstext.Usagef("%q is not expected after a job", rest[1])
	} else if err == nil {
		question.Job = &ref
	} else if draft, err := pbs.Draft(c, rest); err != nil {
		return err
	} else {
		question.Submission = &draft
	}
	answer, err := c.Client.Why(question)
	if err != nil {
		return err
	} else if len(rest) < len(args) {
		return console.JSON(c, answer)
	}
	printWhy(c, &answer)
	return nil
}

func printWhy(c *console.Console, why *api.Why) {
	section := func(title string, lines ...string) {
		if len(lines) > 0 {
			c.Printf("\n%s\n", title)
		}
		for _, line := range lines {
			c.Printf("  %s\n", console.Printable(line))
		}
	}
	c.Printf("%s\n", console.Printable(verdict(why, c.Client.Dialect())))
	// An array's members may all be held after they have started, and the scheduler then names no obstacle.
	if job := why.Job; job != nil && job.State == model.Held && len(why.Obstacles) == 0 {
		section("Holds", lines(job.Detail.HeldBy, model.HoldStatus.String)...)
	}
	if job := why.Job; job != nil && job.Array != nil && job.Array.Failed > 0 && job.State != model.Finished {
		section("So far", job.Array.DescribeFailures(c.Client.Dialect()))
	}
	if len(why.Obstacles) == 0 || why.Obstacles[0].Kind == model.AboutToStart && why.Job == nil {
		return
	}
	section("Obstacles", lines(why.Obstacles, func(r model.Reason) string { return r.Text })...)
	section("Nodes that cannot take it", lines(why.Rejections, func(r model.Rejection) string { return model.NameRanges(r.Nodes) + ": " + r.Text })...)
	const maxInTheWay = 10
	inTheWay := lines(why.InTheWay, func(o model.Occupant) string { return o.Text + on(o.Nodes) })
	if len(inTheWay) > maxInTheWay {
		inTheWay = append(inTheWay[:maxInTheWay], "and others; --json lists up to 100")
	}
	section("In the way", inTheWay...)
	if why.Obstacles[0].Kind != model.Refused {
		section("Priority "+number(why.Priority.Total), describePriority(why)...)
		section("Estimated start", describeEstimate(why))
	}
	suggestions := lines(why.Suggestions, func(s model.Suggestion) string { return s.Text })
	for i := 1; i < len(suggestions); i++ {
		suggestions[i] = "or " + suggestions[i]
	}
	if len(suggestions) == 0 && !slices.ContainsFunc(why.Obstacles, func(r model.Reason) bool {
		return slices.Contains([]model.ReasonKind{model.AboutToStart, model.OnDependency, model.OnTime, model.Paused, model.Routing}, r.Kind)
	}) {
		suggestions = []string{"no smaller request, shorter walltime or other queue would do"}
	}
	section("To start now", suggestions...)
}

func lines[T any](items []T, text func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, text(item))
	}
	return lines
}

func on(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	return ", on " + model.NameRanges(slices.Sorted(slices.Values(nodes)))
}

func number(n float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(n, 'f', 3, 64), "0"), ".")
}

func verdict(why *api.Why, dialect model.Dialect) string {
	job := why.Job
	switch {
	case job == nil && why.Obstacles[0].Kind == model.AboutToStart && why.Estimate.Start > why.Now:
		return "The job would preempt others, and start" + on(model.PlotNodes(why.Estimate.Plots)) + "."
	case job == nil && why.Obstacles[0].Kind == model.AboutToStart:
		return "The job would start now" + on(model.PlotNodes(why.Estimate.Plots)) + "."
	case job == nil && why.Obstacles[0].Kind == model.Refused:
		return "The job would be refused."
	case job == nil:
		return "The job would wait."
	}
	subject := "Job " + job.ID.On(job.Detail.Server) + " (" + job.Name + ", of " + job.Owner + ", in queue " + job.Queue + ")"
	if len(why.Obstacles) > 0 && job.ID.IsArray() {
		return subject + " has members that wait. This is about the next."
	} else if len(why.Obstacles) > 0 {
		return subject + " waits."
	}
	subject += " is " + job.State.String() + on(model.ShareNodes(job.Detail.Shares)) + ". "
	if job.State == model.Finished {
		return subject + "It " + job.DescribeEnd(dialect) + "."
	}
	return strings.TrimSpace(subject + job.Detail.Comment)
}

func describePriority(why *api.Why) (lines []string) {
	for _, f := range why.Priority.Factors {
		if f.Value != 0 {
			lines = append(lines, f.Name+": "+number(f.Value)+" x "+number(f.Weight)+" = "+number(f.Points()))
		}
	}
	if why.Priority.Level > 0 {
		lines = append(lines, "it may preempt, and comes before the jobs that may not")
	} else if why.Priority.Level < 0 {
		lines = append(lines, "it may be preempted, and comes after the jobs that may not")
	}
	if why.Priority.Starving {
		lines = append(lines, "it is starving, and comes before the jobs that are not")
	}
	if why.Ahead == 0 {
		return append(lines, "no waiting job comes first")
	}
	return append(lines, "behind "+model.Plural(why.Ahead, "waiting job"))
}

func describeEstimate(why *api.Why) string {
	e := why.Estimate
	if e.Start == 0 {
		return "unknown: " + e.Unknown
	}
	text := e.Start.String() + " (in " + resource.FormatDuration(e.Start.SecondsSince(why.Now)) + ")" + on(model.PlotNodes(e.Plots))
	if e.Reserved {
		return text + "; no job behind it may delay that"
	}
	return text
}
