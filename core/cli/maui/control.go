package maui

import (
	"cmp"
	"slices"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
)

func canceljobCommand() console.Command {
	return console.Command{Name: "canceljob", Summary: "Delete jobs", Usage: "canceljob JOB...", Run: func(c *console.Console, args []string) error {
		_, ids, err := parse(args, ":", 1, anyNumber)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if refusal := control(c, "delete", 0, id); refusal != nil {
				c.Printf("\n\nERROR:  %s\n\n", console.Printable(refusal.Error()))
				err = console.Exit(1)
			} else {
				c.Printf("\n\njob '%s' cancelled\n\n", id)
			}
		}
		return err
	}}
}

const holdsHelp = `
  -b  a batch hold, which qstat shows as o; this is the default
  -s  a system hold
  -u  a user hold, which owners may change too
  -a  all three
`

func setholdCommand() console.Command {
	return holdCommand("hold", console.Command{Name: "sethold", Summary: "Keep jobs from starting (operators)"})
}

func releaseholdCommand() console.Command {
	return holdCommand("release", console.Command{Name: "releasehold", Summary: "Release held jobs (operators)"})
}

func holdCommand(action string, command console.Command) console.Command {
	command.Usage, command.Options = command.Name+" [-a|-b|-s|-u] JOB...", holdsHelp
	command.Run = func(c *console.Console, args []string) error {
		given, ids, err := parse(args, "absu", 1, anyNumber)
		if err != nil {
			return err
		}
		var holds model.Holds
		for letter, hold := range map[byte]model.Holds{'b': model.OtherHold, 's': model.SystemHold, 'u': model.UserHold} {
			holds |= pick(given.has(letter) || given.has('a'), hold, 0)
		}
		for _, id := range ids {
			named := cmp.Or(holds, model.OtherHold)
			// The head would take s for a hook's, a restore's or its own hold if the job had no operator's.
			if action == "release" && given.has('a') && !hasSystemHold(c, id) {
				named &^= model.SystemHold
			}
			if refusal := control(c, action, named, id); refusal != nil {
				err = fail(c, "%v", refusal)
			} else {
				c.Printf("\njob holds adjusted\n")
			}
		}
		return err
	}
	return command
}

// hasSystemHold tells whether an operator has set one on a job, or on any member of an array.
func hasSystemHold(c *console.Console, id string) bool {
	// If this fails, the release that follows says why.
	lines, _ := c.Client.Jobs(api.JobQuery{Targets: []string{id}, Members: true, Detail: true, Lean: true})
	isSystem := func(hold model.HoldStatus) bool { return hold.Release == model.SystemHold }
	return slices.ContainsFunc(lines, func(line api.JobLine) bool {
		return line.Job != nil && slices.ContainsFunc(line.Job.Detail.HeldBy, isSystem)
	})
}

func control(c *console.Console, action string, holds model.Holds, id string) error {
	ref, err := model.ParseJobRef(id)
	if err == nil {
		var answer api.Controlled
		if answer, err = c.Client.Control(action, api.Control{Jobs: []model.JobRef{ref}, Holds: holds}); err == nil && answer.Refusals[0] != nil {
			err = answer.Refusals[0]
		}
	}
	if model.HasCode(err, model.UnknownJob) || model.HasCode(err, model.BadJobID) {
		return model.Errorf(model.UnknownJob, "cannot locate job '%s'", id)
	}
	return err
}
