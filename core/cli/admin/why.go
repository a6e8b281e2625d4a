package admin

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/cli/pbs"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func whyCommand() console.Command {
	return console.Command{
		Name:    "why",
		Summary: "Explain why a job waits, and what would start it",
		Run:     runWhy,
		Usage:   "purser why [--json] JOB\npurser why [--json] [QSUB OPTION...] [SCRIPT]",
		Options: `
For a waiting job, purser why lists the obstacles, the job's priority and its
estimated start. It also suggests changes to the request. Each suggestion has
been tried on the scheduler, and would start the job now. For a finished job, it
says how the job ended, and which file has the standard error of a failed job.

In place of JOB, you can give the options and the script that you would give to
qsub. purser why then says what would happen to such a job, and submits nothing.
If your site has prices or budgets, it also says what the job would cost.

Options:
  --json  print JSON

Examples:
  purser why 12
      Explain why job 12 is waiting.
  purser why -l nodes=2:ppn=8,walltime=1:00:00
      Check whether a job of this size would start now.
`,
	}
}

func runWhy(c *console.Console, args []string) error {
	// The other arguments may be qsub's, which the flag package cannot parse.
	asJSON := slices.Contains(args, "--json")
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--json" })
	req, directives, err := parseWhyRequest(c, args)
	if err != nil {
		return err
	}
	why, err := c.Client.Why(req)
	if req.Job != nil && model.HasCode(err, model.UnknownJob) {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	if err != nil {
		return directives.Locate(err)
	}
	if asJSON {
		return console.JSON(c, why)
	}
	for i, obstacle := range why.Obstacles {
		if obstacle.Kind == model.Refused {
			why.Obstacles[i].Text = directives.LocateReason(obstacle.Text)
		}
	}
	printWhy(c, &why)
	return nil
}

// parseWhyRequest reads either a job id or the arguments of qsub.
func parseWhyRequest(c *console.Console, args []string) (api.WhyRequest, pbs.Directives, error) {
	if len(args) == 0 {
		return api.WhyRequest{}, pbs.Directives{}, pbstext.Usagef("name a job, or give qsub's options")
	}
	if ref, err := model.ParseJobRef(args[0]); err == nil {
		if len(args) > 1 {
			return api.WhyRequest{}, pbs.Directives{}, pbstext.Usagef("%q is not expected after a job id", args[1])
		}
		return api.WhyRequest{Job: &ref}, pbs.Directives{}, nil
	}
	// A script may have such a name.
	if advice := pbstext.SubjobAdvice(args[0]); advice != "" {
		if _, err := os.Stat(args[0]); err != nil {
			return api.WhyRequest{}, pbs.Directives{}, pbstext.Usagef("%q is not a job id; %s", args[0], advice)
		}
	}
	submission, directives, err := pbs.BuildSubmission(c, args)
	return api.WhyRequest{Submission: &submission}, directives, err
}

func printWhy(c *console.Console, why *api.WhyResponse) {
	job := why.Job
	if job == nil {
		c.Printf("%s\n", console.Printable(summarizeSubmission(why)))
	} else {
		c.Printf("%s\n", console.Printable(summarizeJob(why, c.Client.Dialect())))
		printWhySection(c, "Subjobs", describeSubjobs(job)...)
		printHoldsAndFailures(c, why)
	}
	if len(why.Obstacles) == 0 || job == nil && why.Obstacles[0].Kind == model.AboutToStart {
		printWhySection(c, "Price", describeQuote(why.Quote)...)
		return
	}
	describeRejection := func(r model.Rejection) string { return model.NameRanges(r.Nodes) + ": " + r.Text }
	printWhySection(c, "Obstacles", describeEach(why.Obstacles, func(r model.Reason) string { return r.Text })...)
	printWhySection(c, "Nodes that cannot run it now", describeEach(why.Rejections, describeRejection)...)
	printWhySection(c, "In the way", describeBlockers(why)...)
	printWhySection(c, "Price", describeQuote(why.Quote)...)
	if why.Obstacles[0].Kind != model.Refused {
		printWhySection(c, "Priority "+formatNumber(why.Priority.Total), describePriority(why)...)
		printWhySection(c, "Estimated start", describeEstimate(why))
	}
	printWhySection(c, "To start now", describeSuggestions(why)...)
}

// describeSubjobs counts the subjobs of an unfinished array by state.
func describeSubjobs(job *api.JobStatus) []string {
	array := job.Array
	if array == nil || job.State == model.Finished {
		return nil
	}
	return []string{fmt.Sprintf("%d waiting, %d running, %d finished", array.Waiting, array.Running, array.Ended)}
}

// printHoldsAndFailures prints what the scheduler's obstacles do not tell about a submitted job.
func printHoldsAndFailures(c *console.Console, why *api.WhyResponse) {
	job := why.Job
	// An array's members may all be held after they have started, and the scheduler then names no obstacle.
	if job.State == model.Held && len(why.Obstacles) == 0 {
		printWhySection(c, "Holds", describeEach(job.Detail.HeldBy, model.HoldStatus.String)...)
	}
	if job.Array != nil && job.Array.Failed > 0 && job.State != model.Finished {
		printWhySection(c, "Failures so far", dialect.Of(c.Client.Dialect()).DescribeFailures(job.Array))
	}
	printRetryAdvice(c, job)
	if line := describeErrorFile(job); line != "" {
		c.Printf("%s\n", console.Printable(line))
	}
}

// describeErrorFile says where a failed job's standard error is. For an array, it takes the first subjob that failed.
// It returns "" if there is no such file. The head describes a job only to those who may see it.
func describeErrorFile(job *api.JobStatus) string {
	options := job.Detail.Model()
	paths := model.Paths{Options: &options, ID: job.ID, Server: job.Detail.Server, Owner: job.Owner, Home: "$HOME"}
	subject := "Its standard error"
	switch {
	case job.State != model.Finished || options.Interactive:
		return ""
	case job.Array != nil:
		failures := job.Array.Failures
		i := slices.IndexFunc(failures, func(f api.MemberFailure) bool {
			return ranAndFailed(&f.Outcome) && len(f.Indices) > 0
		})
		if i < 0 {
			return ""
		}
		paths.ID.Index = failures[i].Indices[0].Low
		subject = fmt.Sprintf("The standard error of subjob %d", paths.ID.Index)
	case job.Detail.Started == 0 || !ranAndFailed(job.Detail.Outcome):
		return ""
	}
	stream := model.Stderr
	if options.Join == "oe" {
		stream = model.Stdout
	}
	file := paths.Output(stream, func(string) bool { return false })
	if file == os.DevNull {
		return subject + " went to " + file
	}
	return subject + " is in " + file
}

// ranAndFailed tells whether a job's script began, and then ended badly without being deleted.
func ranAndFailed(outcome *api.Outcome) bool {
	switch outcome.Cause {
	case model.DependencyFailed, model.Stopped, model.BadShell, model.BadLaunch, model.Postponed, model.NodeFault:
		return false
	}
	return !outcome.Succeeded()
}

// printWhySection prints some lines under a title, unless there are none.
func printWhySection(c *console.Console, title string, lines ...string) {
	if len(lines) > 0 {
		c.Printf("\n%s\n", title)
	}
	for _, line := range lines {
		c.Printf("  %s\n", console.Printable(line))
	}
}

// describeEach returns one line for each item.
func describeEach[T any](items []T, describe func(T) string) []string {
	var lines []string
	for _, item := range items {
		lines = append(lines, describe(item))
	}
	return lines
}

// onNodes returns a phrase such as ", on node[01-04]", or nothing if there are no nodes.
func onNodes(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	return ", on " + model.NameRanges(slices.Sorted(slices.Values(nodes)))
}

// estimatedNodes returns the nodes on which the job is expected to start.
func estimatedNodes(why *api.WhyResponse) []string {
	return model.ReservedNodeNames(api.ModelNodeReservations(why.Estimate.Nodes))
}

// formatNumber formats a number with up to three decimals.
func formatNumber(n float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(n, 'f', 3, 64), "0"), ".")
}

// summarizeSubmission returns the first line of the answer about a job that has not been submitted.
func summarizeSubmission(why *api.WhyResponse) string {
	kind := why.Obstacles[0].Kind
	switch {
	case kind == model.AboutToStart && why.Estimate.Start > why.Now:
		return "The job would preempt other jobs, and then start" + onNodes(estimatedNodes(why)) + "."
	case kind == model.AboutToStart:
		return "The job would start now" + onNodes(estimatedNodes(why)) + "."
	case kind == model.Refused:
		return "The job would be refused."
	}
	return "The job would wait."
}

// summarizeJob returns the first line of the answer about a submitted job.
func summarizeJob(why *api.WhyResponse, dialectName model.Dialect) string {
	job := why.Job
	id := job.ID.On(job.Detail.Server)
	subject := fmt.Sprintf("Job %s (name %s, owner %s, queue %s)", id, job.Name, job.Owner, job.Queue)
	if len(why.Obstacles) > 0 && job.ID.IsArray() {
		return subject + " has waiting subjobs. This is about the next one to start."
	}
	if len(why.Obstacles) > 0 {
		return subject + " is waiting."
	}
	nodes := model.NodeNamesOf(api.ModelNodeResources(job.Detail.NodeResources))
	state := subject + " is " + job.State.String() + onNodes(nodes) + ". "
	if job.State == model.Finished {
		return state + "It " + dialect.Of(dialectName).DescribeEnd(job) + "."
	}
	return strings.TrimSpace(state + job.Detail.Comment)
}

func describeBlockers(why *api.WhyResponse) []string {
	const maxLines = 10
	lines := describeEach(why.Blockers, func(b model.Blocker) string { return b.Text + onNodes(b.Nodes) })
	if len(lines) > maxLines {
		return append(lines[:maxLines], "and more; --json lists up to 100")
	}
	return lines
}

func describePriority(why *api.WhyResponse) []string {
	var lines []string
	for _, f := range why.Priority.Factors {
		if f.Value != 0 {
			product := formatNumber(f.Value) + " x weight " + formatNumber(f.Weight) + " = " + formatNumber(f.Points())
			if slices.Contains(why.Capped, f.Name) {
				product += " (at its cap)"
			}
			lines = append(lines, f.Name+": "+product)
		}
	}
	if why.EligibleSeconds != nil {
		lines = append(lines, "its eligible time is "+resource.FormatDuration(*why.EligibleSeconds))
	}
	if why.Priority.Level > 0 {
		lines = append(lines, "it can preempt other jobs, so it is ahead of the jobs that cannot")
	} else if why.Priority.Level < 0 {
		lines = append(lines, "it can be preempted, so it is behind the jobs that cannot")
	}
	if why.Priority.Starving {
		lines = append(lines, "it is starving (it has waited too long), so it is ahead of the jobs that are not")
	}
	if slices.ContainsFunc(why.Obstacles, makesIneligible) {
		return lines
	}
	if why.Ahead == 0 {
		return append(lines, "it is first in the queue order")
	}
	return append(lines, "it is behind "+model.Plural(why.Ahead, "waiting job"))
}

// makesIneligible tells whether a reason to wait keeps a job out of the queue order.
func makesIneligible(reason model.Reason) bool {
	switch reason.Kind {
	case model.OnHold, model.OnDependency, model.OnTime, model.Routing:
		return true
	}
	return false
}

func describeEstimate(why *api.WhyResponse) string {
	estimate := why.Estimate
	if estimate.Start == 0 {
		return "unknown: " + estimate.Unknown
	}
	wait := resource.FormatDuration(estimate.Start.SecondsSince(why.Now))
	text := estimate.Start.String() + " (in " + wait + ")" + onNodes(estimatedNodes(why))
	if estimate.Reserved {
		return text + "; the nodes are reserved for it"
	}
	return text
}

func describeSuggestions(why *api.WhyResponse) []string {
	if len(why.Suggestions) == 0 && !slices.ContainsFunc(why.Obstacles, isUnrelatedToRequest) {
		return []string{"no smaller request, shorter walltime or other queue would start it now"}
	}
	lines := describeEach(why.Suggestions, func(s model.Suggestion) string { return s.Text })
	for i := 1; i < len(lines); i++ {
		lines[i] = "or " + lines[i]
	}
	return lines
}

// isUnrelatedToRequest tells whether a reason to wait has nothing to do with what the job asks for.
func isUnrelatedToRequest(reason model.Reason) bool {
	switch reason.Kind {
	case model.AboutToStart, model.OnDependency, model.OnTime, model.Paused, model.Routing:
		return true
	}
	return false
}
