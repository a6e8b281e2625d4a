package admin

import (
	"cmp"
	"errors"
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
	if err := console.ParseFlags(flags, args); err != nil {
		return adviseOnQsubOption(err, args)
	}
	var req api.HookTest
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
		req.Since = model.At(time.Now()).Plus(-seconds)
		return replaySubmissions(c, req, *asJSON)
	}
	submission, directives, err := pbs.BuildSubmission(c, flags.Args())
	if err != nil {
		return err
	}
	req.Submission = &submission
	result, err := c.Client.TestHooks(req)
	if err != nil {
		return directives.Locate(err)
	}
	if result.Verdict == api.Refused && !*asJSON {
		result.Reason = directives.LocateReason(result.Reason)
	}
	if err := printResult(c, result, *asJSON, func() { printDryRun(c, &result) }); err != nil {
		return err
	}
	return failIf(result.Verdict == api.Rejected || result.Verdict == api.Refused)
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
	c.Printf("%s\n", describeVerdict(result))
	printTrace(c, "", result.Steps)
	for _, write := range result.Writes {
		operator := "="
		if write.Add {
			operator = "+="
		}
		value := cmp.Or(write.Value.String(), "nil")
		c.Printf("  store: %s %s %s\n", console.Printable(write.Key), operator, console.Printable(value))
	}
	for _, line := range result.Log {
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
}
