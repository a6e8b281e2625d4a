package pbs

import (
	"fmt"
	"strings"

	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// operatorFailed is the exit status of the operators' commands when the server refuses.
const operatorFailed = 2

func operatorStatus(_ *console.Console, err error) int {
	if isUsageError(err) {
		return 1
	}
	return operatorFailed
}

// queueCommand returns a command that sets one attribute of queues to a fixed value.
func queueCommand(name, summary, attribute, value string) console.Command {
	const help = `
This is the same as: qmgr -c 'set queue QUEUE %s = %s'

Running jobs are not affected. In place of QUEUE, @ or @SERVER means every
queue.

Examples:
  %s batch
      Do this for the queue batch.
`
	return console.Command{
		Name:    name,
		Summary: summary + " (operators)",
		Usage:   name + " QUEUE...",
		Status:  operatorStatus,
		Options: fmt.Sprintf(help, attribute, value, name),
		Run: func(c *console.Console, args []string) error {
			return editQueues(c, args, model.Edit{Attribute: attribute, Op: model.Assign, Value: value})
		},
	}
}

// editQueues makes an edit to each queue that args names, and goes on after a failure.
func editQueues(c *console.Console, args []string, edit model.Edit) error {
	operands, err := parseOperands(args)
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return pbstext.Usagef("name a queue")
	}
	// Any answer tells the client the server's name.
	if _, err := c.Client.Cluster(); err != nil {
		return err
	}
	var status console.Exit
	for _, operand := range operands {
		err := editQueue(c, operand, edit)
		if err == nil {
			continue
		}
		status = operatorFailed
		if model.HasCode(err, model.UnknownQueue) {
			c.Warnf("%s: Unknown queue %s", c.Name, operand)
			suggestQueues(c, operand)
		} else {
			c.Warnf("%s: %v %s", c.Name, wrapError(c, err), operand)
		}
	}
	return status
}

// editQueue makes an edit to QUEUE or QUEUE@SERVER, or to every queue for @SERVER.
func editQueue(c *console.Console, operand string, edit model.Edit) error {
	queue, server, _ := strings.Cut(operand, "@")
	if err := checkServer(c, server); err != nil {
		return err
	}
	if strings.HasPrefix(operand, "@") {
		queue = allObjects
	}
	change := model.Change{Verb: model.Set, Kind: model.QueueKind, Names: []string{queue}, Edits: []model.Edit{edit}}
	_, err := c.Client.Change(change)
	return err
}

func qtermCommand() console.Command {
	return console.Command{
		Name:    "qterm",
		Summary: "Stop the head (operators)",
		Usage:   "qterm [-t quick] [-s] [SERVER]",
		Status:  operatorStatus,
		Options: `
qterm stops the head's daemon. Running jobs continue. To start the head again,
run "systemctl start purser-server".

To stop the jobs too, first stop the queues with qstop. Then use qrerun or qdel.

Options:
  -t quick  leave the jobs running. This is the default, and the only type
  -s        accepted for compatibility. The scheduler is part of the head, and
            always stops with it
`,
		Run: qterm,
	}
}

func qterm(c *console.Console, args []string) error {
	servers, err := eachOption(args, "st:", func(o pbstext.Option) error {
		if o.Letter == 't' && o.Value != "quick" {
			return o.Illegal("write quick; to stop the jobs too, first use qstop, then qrerun or qdel")
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Any answer tells the client the server's name.
	if _, err := c.Client.Cluster(); err != nil {
		return err
	}
	if err := checkServers(c, servers); err != nil {
		return err
	}
	return wrapError(c, c.Client.Stop())
}
