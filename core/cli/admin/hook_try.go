package admin

import (
	"cmp"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/cli/pbs"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func testHooks(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON, etc, history := flags.Bool("json", false, ""), flags.String("etc", "", ""), flags.String("history", "", "")
	if err := console.ParseFlags(flags, args); err != nil {
		return err
	}
	var test api.HookTest
	if *etc != "" {
		set, err := readHooks(*etc)
		if test.Set = &set; err != nil {
			return err
		}
	}
	if *history != "" {
		seconds, err := resource.ParseDuration(*history)
		if test.Since = model.At(time.Now()).Plus(-seconds); err != nil || flags.NArg() > 0 {
			return pbstext.Usagef("--history takes a time such as 30d, and no job")
		}
		return replay(c, test, *asJSON)
	}
	draft, err := pbs.Draft(c, flags.Args())
	if test.Submission = &draft; err != nil {
		return err
	}
	r, err := c.Client.TestHooks(test)
	if err != nil {
		return err
	}
	verdict := failIf(r.Verdict == api.Rejected || r.Verdict == api.Refused)
	if *asJSON {
		return cmp.Or(console.JSON(c, r), verdict)
	}
	c.Printf("%s\n", console.Printable(describeVerdict(r)))
	printSteps(c, "", r.Steps)
	for _, write := range r.Writes {
		c.Printf("  store: %s %s %s\n", console.Printable(write.Key), map[bool]string{true: "+=", false: "="}[write.Add], console.Printable(cmp.Or(write.Value.String(), "nil")))
	}
	for _, line := range r.Log {
		c.Printf("  log: %s\n", console.Printable(line))
	}
	return verdict
}

func describeVerdict(r api.Rehearsal) string {
	if r.Verdict == api.Accepted || r.Verdict == api.Held {
		r.Verdict += " in queue " + r.Queue
	}
	return strings.TrimSuffix(r.Verdict+": "+r.Reason, ": ")
}

func printSteps(c *console.Console, label string, steps []model.Step) {
	for _, step := range steps {
		c.Printf("  %s%s\n", label, console.Printable(step.String()))
	}
}

func replay(c *console.Console, test api.HookTest, asJSON bool) error {
	all := api.Replay{Different: []api.Replayed{}}
	for more := true; more; more = test.From != 0 {
		page, err := c.Client.ReplayHooks(test)
		if err != nil {
			return err
		}
		all.Jobs, all.Unjudged, all.Different, test.From = all.Jobs+page.Jobs, all.Unjudged+page.Unjudged, append(all.Different, page.Different...), page.Next
	}
	if asJSON {
		return console.JSON(c, all)
	}
	for _, job := range all.Different {
		c.Printf("%s of %s, %s: would be %s\n", job.ID, job.Owner, job.Submitted, console.Printable(describeVerdict(job.Rehearsal)))
		printSteps(c, "then: ", job.Then)
		printSteps(c, "now:  ", job.Steps)
	}
	if c.Printf("%d of %s would fare differently.\n", len(all.Different), model.Plural(all.Jobs, "submission")); all.Unjudged > 0 {
		c.Printf("%d cannot be judged, because today's queues or nodes refuse them with no hook at all.\n", all.Unjudged)
	}
	return nil
}
