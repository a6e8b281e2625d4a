package maui

import (
	"cmp"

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
			if refusal := control(c, action, cmp.Or(holds, model.OtherHold), id); refusal != nil {
				err = fail(c, "%v", refusal)
			} else {
				c.Printf("\njob holds adjusted\n")
			}
		}
		return err
	}
	return command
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
	} else if model.HasCode(err, model.NotHeld) {
		return nil
	}
	return err
}
