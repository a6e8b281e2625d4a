package pbs

import (
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func qrunCommand() console.Command {
	return console.Command{Name: "qrun", Summary: "Start jobs ahead of their turn (operators)", Run: qrun, Usage: "qrun [-a] [-H NODES] JOB...", Options: `
A job passes the line, holds, limits and a stopped queue. It never gets what
another job or a reservation has, and still waits for the jobs it depends on.

  -H NODES  use only these: node01+node02, or (node01:ncpus=4)+(node02:ncpus=4);
            the job gets what it asked for, whatever amounts are written here
  -a        do not wait for the script to begin; qrun never does
`, Status: operatorStatus}
}

func qrun(c *console.Console, args []string) error {
	var run api.Run
	operands, err := eachOption(args, "aH:", func(o pbstext.Option) error {
		if o.Letter == 'H' {
			run.Nodes = hostNames(o.Value)
		}
		return nil
	})
	if err != nil {
		return err
	} else if len(operands) == 0 {
		return pbstext.Usagef("name a job")
	}
	failed := failures{Console: c}
	for _, operand := range operands {
		if run.Job, err = model.ParseJobRef(operand); err == nil {
			err = c.Client.Run(run)
		}
		if model.HasCode(err, model.Unavailable) {
			return err
		} else if err != nil {
			failed.addAbout(operand, err)
			failed.last = operatorFailed
		}
	}
	return failed.last
}

// hostNames reads either system's list of places.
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
	return console.Command{Name: "qorder", Summary: "Let two waiting jobs of one queue change places", Run: qorder, Status: status, Usage: "qorder JOB JOB", Options: `
Each takes over the other's time in the line, which decides among equal priorities.
`}
}

func qorder(c *console.Console, args []string) (err error) {
	var order api.Order
	if args, err = eachOption(args, ":", nil); err != nil {
		return err
	} else if len(args) != len(order.Jobs) {
		return pbstext.Usagef("name two jobs")
	}
	for i, operand := range args {
		if order.Jobs[i], err = model.ParseJobRef(operand); err != nil {
			return worded(c, err)
		}
	}
	if err = c.Client.Order(order); err == nil || !isOpenPBS(c) || model.HasCode(err, model.Unavailable) {
		return worded(c, err)
	}
	failed := failures{Console: c}
	failed.addAbout(fullID(c, args[0])+" or "+fullID(c, args[1]), err)
	return failed.last
}
