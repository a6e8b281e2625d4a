package maui

import (
	"cmp"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

func canceljobCommand() console.Command {
	return console.Command{
		Name:    "canceljob",
		Summary: "Delete jobs",
		Usage:   "canceljob JOB...",
		Run:     canceljob,
		Options: `
canceljob is Maui's form of qdel.

Examples:
  canceljob 12 13
      Delete jobs 12 and 13.
`,
	}
}

func canceljob(c *console.Console, args []string) error {
	_, ids, err := parseArgs(args, ":", 1, anyNumber)
	if err != nil {
		return err
	}
	var failure error
	for _, id := range ids {
		if err := controlJob(c, "delete", 0, id); err != nil {
			c.Printf("\n\nERROR:  %s\n\n", console.Printable(err.Error()))
			failure = console.Exit(1)
			continue
		}
		c.Printf("\n\njob '%s' cancelled\n\n", id)
	}
	return failure
}

const holdsHelp = `
A job starts only when it has no hold. Any user may set and release a user hold
on their own jobs. The other holds are for operators.

Options:
  -b  the batch hold, which qstat shows as o (the default)
  -s  the system hold
  -u  the user hold
  -a  all three holds

Examples:
  sethold 12
      Set a batch hold on job 12.
  releasehold -a 12
      Release its batch, system and user holds.
`

func setholdCommand() console.Command {
	return holdCommand("hold", console.Command{Name: "sethold", Summary: "Keep jobs from starting (operators)"})
}

func releaseholdCommand() console.Command {
	return holdCommand("release", console.Command{Name: "releasehold", Summary: "Release held jobs (operators)"})
}

// holdCommand completes sethold or releasehold, which differ only in the action that they ask of the head.
func holdCommand(action string, command console.Command) console.Command {
	command.Usage = command.Name + " [-a|-b|-s|-u] JOB..."
	command.Options = holdsHelp
	command.Run = func(c *console.Console, args []string) error { return changeHolds(c, action, args) }
	return command
}

func changeHolds(c *console.Console, action string, args []string) error {
	given, ids, err := parseArgs(args, "absu", 1, anyNumber)
	if err != nil {
		return err
	}
	var failure error
	for _, id := range ids {
		holds := given.holds()
		// If a job has no system hold from an operator, the head takes a release of the system hold to mean the hold
		// of a hook, of a restore or of the head itself. -a must not release those.
		if action == "release" && given.has('a') && !hasSystemHold(c, id) {
			holds &^= model.SystemHold
		}
		if err := controlJob(c, action, holds, id); err != nil {
			failure = fail(c, "%v", err)
			continue
		}
		c.Printf("\njob holds adjusted\n")
	}
	return failure
}

// holds returns the holds that the options name. The default is Maui's batch hold, which PBS calls "other".
func (o options) holds() model.Holds {
	if o.has('a') {
		return model.OtherHold | model.SystemHold | model.UserHold
	}
	var holds model.Holds
	if o.has('b') {
		holds |= model.OtherHold
	}
	if o.has('s') {
		holds |= model.SystemHold
	}
	if o.has('u') {
		holds |= model.UserHold
	}
	return cmp.Or(holds, model.OtherHold)
}

// hasSystemHold tells whether an operator has set a system hold on a job, or on any member of an array.
func hasSystemHold(c *console.Console, id string) bool {
	// If this fails, the release that follows says why.
	lines, _ := c.Client.Jobs(api.JobQuery{Targets: []string{id}, Members: true, Detail: true, Lean: true})
	isSystem := func(hold model.HoldStatus) bool { return hold.Release == model.SystemHold }
	return slices.ContainsFunc(lines, func(line api.JobLine) bool {
		return line.Job != nil && slices.ContainsFunc(line.Job.Detail.HeldBy, isSystem)
	})
}

// controlJob asks the head to delete, hold or release one job. It words the error for an unknown job as Maui does.
func controlJob(c *console.Console, action string, holds model.Holds, id string) error {
	unknown := model.Errorf(model.UnknownJob, "%s", noSuchJob(id))
	ref, err := model.ParseJobRef(id)
	if err != nil {
		return unknown
	}
	resp, err := c.Client.Control(action, api.ControlRequest{Jobs: []model.JobRef{ref}, Holds: holds})
	if err == nil && resp.Refusals[0] != nil {
		err = resp.Refusals[0]
	}
	if isNoSuchJob(err) {
		return unknown
	}
	return err
}
