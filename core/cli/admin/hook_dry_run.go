package admin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/cli/pbs"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

// runHookTest implements purser hook test, a dry run of the hooks on one job or on past submissions.
func runHookTest(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	etc := flags.String("etc", "", "")
	history := flags.String("history", "", "")
	var req api.HookTest
	flags.StringVar(&req.User, "user", "", "")
	flags.StringVar(&req.Node, "node", "", "")
	flags.StringVar((*string)(&req.Event), "event", "", "")
	if err := console.ParseFlags(flags, args); err != nil {
		return adviseOnQsubOption(err, args)
	}
	if *etc != "" {
		set, err := readHooks(*etc)
		if err != nil {
			return err
		}
		req.Set = &set
	} else if list, err := c.Client.Hooks(); err == nil && list.Error != "" {
		// The head shows the list only to those who may see it. The test itself reports any other failure.
		c.Warnf("%s%s", notInForce, list.Error)
	}
	if *history != "" {
		seconds, err := resource.ParseDuration(*history)
		if err != nil || flags.NArg() > 0 {
			return pbstext.Usagef("--history takes a time such as 30d, and no qsub arguments")
		}
		if req.User != "" || req.Node != "" || cmp.Or(req.Event, model.OnAdmit) != model.OnAdmit {
			return pbstext.Usagef("--history replays admit as each owner, so it takes no --user, --event or --node")
		}
		req.Since = model.At(time.Now()).Plus(-seconds)
		return replaySubmissions(c, req, *asJSON)
	}
	if req.Event.HasJob() {
		return testJob(c, req, flags.Args(), *asJSON)
	}
	if flags.NArg() > 0 {
		return pbstext.Usagef("%s is not called for a job, so it takes no qsub arguments", req.Event)
	}
	result, err := c.Client.TestHooks(req)
	if err != nil {
		return err
	}
	return reportDryRun(c, req.Event, &result, *asJSON)
}

// testJob tries the hooks on the job that some arguments of qsub describe.
func testJob(c *console.Console, req api.HookTest, qsubArgs []string, asJSON bool) error {
	submission, directives, err := pbs.BuildSubmission(c, qsubArgs)
	if err != nil {
		return err
	}
	req.Submission = &submission
	result, err := c.Client.TestHooks(req)
	if err != nil {
		return directives.Locate(err)
	}
	if result.Verdict == api.Refused && !asJSON {
		result.Reason = directives.LocateReason(result.Reason)
	}
	return reportDryRun(c, req.Event, &result, asJSON)
}

// reportDryRun prints the result of a test. It fails if the job would be refused, or if a handler has failed and its
// event was asked for by name.
func reportDryRun(c *console.Console, event model.Event, result *api.DryRunResult, asJSON bool) error {
	if err := printResult(c, result, asJSON, func() { printDryRun(c, result) }); err != nil {
		return err
	}
	if result.Verdict == api.Rejected || result.Verdict == api.Refused {
		return failIf(true)
	}
	if event == "" || event == model.OnAdmit {
		return nil
	}
	if len(result.Handlers) == 0 {
		return fmt.Errorf("there is no handler for %s", event)
	}
	return failIf(slices.ContainsFunc(result.Handlers, func(h api.HandlerTrial) bool { return h.Error != "" }))
}

// adviseOnQsubOption adds advice to the refusal of an unknown option that is one of qsub's.
func adviseOnQsubOption(err error, args []string) error {
	for _, word := range args {
		typed, _, _ := strings.Cut(word, "=")
		isQsubs := len(typed) > 1 && typed[0] == '-' && strings.IndexByte(pbstext.QsubOptions, typed[1]) >= 0
		if isQsubs && errors.Is(err, console.UnknownFlag(typed)) {
			return pbstext.Usagef("%v; put qsub's options after --", err)
		}
	}
	return err
}

func printDryRun(c *console.Console, result *api.DryRunResult) {
	if result.Verdict != "" {
		c.Printf("%s\n", describeVerdict(result))
	}
	printTrace(c, "", result.Steps)
	printWritesAndLog(c, result.Writes, result.Log)
	for _, handler := range result.Handlers {
		printHandlerTrial(c, &handler)
	}
}

// printHandlerTrial prints a line that names a handler, and below it what the handler would do.
func printHandlerTrial(c *console.Console, h *api.HandlerTrial) {
	heading := fmt.Sprintf("%s %s", h.Event, h.Source)
	if h.Node != "" {
		heading += " on " + h.Node
	}
	if h.Error == "" && len(h.Effects)+len(h.Writes) == 0 {
		heading += ": no effect"
	}
	c.Printf("%s\n", console.Printable(heading))
	for _, command := range h.Commands {
		c.Printf("  not run: %s\n", console.Printable(command))
	}
	for _, effect := range h.Effects {
		c.Printf("  %s\n", console.Printable(effect))
	}
	printWritesAndLog(c, h.Writes, h.Log)
	if h.Error != "" {
		c.Printf("  failed: %s\n", console.Printable(h.Error))
	}
}

func printWritesAndLog(c *console.Console, writes []api.StoreWrite, log []string) {
	for _, write := range writes {
		operator := "="
		if write.Add {
			operator = "+="
		}
		value := cmp.Or(write.Value.String(), `""`)
		if write.Value.Kind == "" {
			value = "nil"
		}
		c.Printf("  store: %s %s %s\n", console.Printable(write.Key), operator, console.Printable(value))
	}
	for _, line := range log {
		c.Printf("  log: %s\n", console.Printable(line))
	}
}

// describeVerdict returns a printable phrase such as "accepted in queue batch", with the reason if there is one.
func describeVerdict(result *api.DryRunResult) string {
	text := result.Verdict
	if result.Verdict == api.Accepted || result.Verdict == api.Held {
		text += " in queue " + result.Queue
	}
	return console.Printable(strings.TrimSuffix(text+": "+result.Reason, ": "))
}

func printTrace(c *console.Console, label string, trace []api.TraceEntry) {
	for _, entry := range trace {
		c.Printf("  %s%s\n", label, console.Printable(entry.String()))
	}
}

// replaySubmissions has the head run past submissions through the hooks, page by page, and prints those whose
// results would differ.
func replaySubmissions(c *console.Console, req api.HookTest, asJSON bool) error {
	all := api.Replay{Different: []api.ReplayedJob{}}
	for {
		page, err := c.Client.ReplayHooks(req)
		if err != nil {
			return err
		}
		all.Jobs += page.Jobs
		all.Unjudged += page.Unjudged
		all.WithoutScript += page.WithoutScript
		all.Different = append(all.Different, page.Different...)
		if page.Next == 0 {
			return printResult(c, all, asJSON, func() { printReplay(c, &all) })
		}
		req.From = page.Next
	}
}

func printReplay(c *console.Console, replay *api.Replay) {
	for _, job := range replay.Different {
		c.Printf("%s (owner %s, submitted %s): would be %s\n",
			job.ID, job.Owner, job.Submitted, describeVerdict(&job.DryRunResult))
		printTrace(c, "then: ", job.Then)
		printTrace(c, "now:  ", job.Steps)
	}
	c.Printf("%d of %s would have a different result.\n",
		len(replay.Different), model.Plural(replay.Jobs, "submission"))
	if n := replay.Unjudged; n > 0 {
		c.Printf("%d could not be compared, because today's queues or nodes refuse them even without hooks.\n", n)
	}
	if n := replay.WithoutScript; n > 0 {
		c.Printf("%d could not be compared, because a hook reads job.script and the history keeps no scripts.\n", n)
	}
}
