package pbs

import (
	"cmp"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

// operatorFailed is how the operators' commands exit when the server refuses.
const operatorFailed = 2

func operatorStatus(_ *console.Console, err error) int { return pick(isMisuse(err), 1, operatorFailed) }

func queueCommands() []console.Command {
	return []console.Command{
		queueCommand("qenable", "Let queues take new jobs", "enabled", "True"), queueCommand("qdisable", "Make queues refuse new jobs", "enabled", "False"),
		queueCommand("qstart", "Let the jobs in queues start", "started", "True"), queueCommand("qstop", "Keep the jobs in queues from starting", "started", "False"),
	}
}

func queueCommand(name, summary, attribute, value string) console.Command {
	return console.Command{Name: name, Summary: summary + " (operators)", Usage: name + " QUEUE...", Status: operatorStatus, Options: "\n@ or @SERVER means every queue.\n",
		Run: func(c *console.Console, args []string) error {
			operands, err := eachOption(args, ":", nil)
			if err != nil || len(operands) == 0 {
				return cmp.Or(err, pbstext.Usagef("name a queue"))
			} else if _, err := c.Client.Cluster(); err != nil {
				return err
			}
			var last console.Exit
			for _, operand := range operands {
				queue, server, _ := strings.Cut(operand, "@")
				if err = checkServer(c, server); err == nil {
					_, err = c.Client.Change(model.Change{Verb: model.Set, Kind: model.QueueKind, Names: []string{pick(operand == "@"+server, "@default", queue)},
						Edits: []model.Edit{{Attribute: attribute, Op: model.Assign, Value: value}}})
				}
				if last = pick(err == nil, last, operatorFailed); model.HasCode(err, model.UnknownQueue) {
					c.Warnf("%s: Unknown queue %s", name, operand)
				} else if err != nil {
					c.Warnf("%s: %v %s", name, worded(c, err), operand)
				}
			}
			return last
		}}
}

func qtermCommand() console.Command {
	return console.Command{Name: "qterm", Summary: "Stop the head (operators)", Usage: "qterm [-t quick] [-s] [SERVER]", Status: operatorStatus, Options: `
Running jobs go on. systemctl start purser-server starts the head again.
  -t quick  the only kind; to stop the jobs too, first use qstop, then qrerun or qdel
  -s        stop the scheduler too, which is part of the head
`, Run: func(c *console.Console, args []string) error {
		servers, err := eachOption(args, "st:", func(o pbstext.Option) error {
			return pick(o.Letter == 't' && o.Value != "quick", o.Illegal("jobs outlive the head; to stop them, first use qstop, then qrerun or qdel"), nil)
		})
		if err == nil {
			_, err = c.Client.Cluster()
		}
		for _, server := range servers {
			err = cmp.Or(err, checkServer(c, server))
		}
		if err != nil {
			return err
		}
		return worded(c, c.Client.Stop())
	}}
}
