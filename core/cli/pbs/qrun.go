package pbs

import (
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func qrunCommand() console.Command {
	return console.Command{
		Name:    "qrun",
		Summary: "Start jobs ahead of their turn (operators)",
		Run:     qrun,
		Usage:   "qrun [-a] [-H NODES] JOB...",
		Options: `
qrun ignores the queue order, holds, limits and stopped queues. It never takes
resources from another job or from a reservation. A job must still wait for the
jobs that it depends on.

Options:
  -H NODES  use only these nodes, written node01+node02 or
            (node01:ncpus=4)+(node02:ncpus=4). The amounts are ignored: the job
            gets what it requested
  -a        accepted for compatibility. qrun never waits for the script to begin

Examples:
  qrun -H node02 12
      Start job 12 on node02 now.
`,
		Status: operatorStatus,
	}
}

func qrun(c *console.Console, args []string) error {
	var run api.RunRequest
	operands, err := eachOption(args, "aH:", func(o pbstext.Option) error {
		if o.Letter == 'H' {
			run.Nodes = hostNames(o.Value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return pbstext.Usagef("name a job")
	}
	failed := failures{Console: c}
	for _, operand := range operands {
		err := runJob(c, run, operand)
		if model.HasCode(err, model.Unavailable) {
			return err
		}
		if err != nil {
			failed.addOperand(operand, err)
			failed.last = operatorFailed
		}
	}
	return failed.last
}

func runJob(c *console.Console, run api.RunRequest, id string) (err error) {
	run.Job, err = model.ParseJobRef(id)
	if err != nil {
		return err
	}
	return c.Client.Run(run)
}

// hostNames returns the nodes in a list that has the form of exec_host or of exec_vnode.
func hostNames(list string) (names []string) {
	for part := range strings.SplitSeq(list, "+") {
		name := strings.Trim(part, "() ")
		if end := strings.IndexAny(name, ":/"); end >= 0 {
			name = name[:end]
		}
		names = append(names, strings.Split(name, ",")...)
	}
	return names
}

func qorderCommand() console.Command {
	return console.Command{
		Name:    "qorder",
		Summary: "Swap two waiting jobs in the queue order",
		Run:     qorder,
		Status:  exitStatus,
		Usage:   "qorder JOB JOB",
		Options: `
Both jobs must be in the same queue. Each job gets the time at which the other
was queued. This time decides the order of jobs that have the same priority.

Examples:
  qorder 12 13
      Swap jobs 12 and 13.
`,
	}
}

func qorder(c *console.Console, args []string) (err error) {
	var order api.OrderRequest
	args, err = parseOperands(args)
	if err != nil {
		return err
	}
	if len(args) != len(order.Jobs) {
		return pbstext.Usagef("name two jobs")
	}
	for i, operand := range args {
		order.Jobs[i], err = model.ParseJobRef(operand)
		if err != nil {
			return wrapError(c, model.Errorf(model.BadJobID, "%s", pbstext.WithSubjobAdvice(err.Error(), operand)))
		}
	}
	err = c.Client.Order(order)
	if err == nil || model.HasCode(err, model.Unavailable) {
		return wrapError(c, err)
	}
	return styleOf(c).qorderError(c, args, err)
}
