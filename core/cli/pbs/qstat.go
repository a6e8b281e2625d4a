package pbs

import (
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func qstatCommand() console.Command {
	return console.Command{Name: "qstat", Summary: "Show jobs, queues or the server", Run: qstat, Status: status,
		Usage: "qstat [-a|-i|-r] [-n] [-s] [-1] [-c] [-t] [-u USERS] [JOB|QUEUE...]\nqstat -f [-1] [-c] [-t] [-u USERS] [JOB|QUEUE...]\nqstat -q [QUEUE...]\nqstat -Q [-f [-1]] [QUEUE...]\nqstat -B [-f [-1]]", Options: `
  -a        more columns; -r only running jobs; -i only those that wait
  -n        add each job's nodes
  -s        add each job's comment, which says why it waits
  -f        every attribute
  -1        keep each item on one line
  -c        leave out finished jobs
  -t        list an array's members in its place
  -u USERS  only these users' jobs
  -q, -Q    the queues, by limits or by job counts
  -B        the server
`}
}

// letters is the options that were given.
type letters string

func (l letters) has(anyOf string) bool { return strings.ContainsAny(string(l), anyOf) }

func (l letters) conflict(pairs ...[2]string) error {
	for _, pair := range pairs {
		for _, a := range pair[0] {
			if at := strings.IndexAny(string(l), pair[1]); at >= 0 && l.has(string(a)) {
				return pbstext.Usagef("conflicting options: -%c and -%c", a, l[at])
			}
		}
	}
	return nil
}

func qstat(c *console.Console, args []string) error {
	var given letters
	var query api.JobQuery
	operands, err := eachOption(args, "aBcfinqQrstu:1", func(o pbstext.Option) error {
		given += letters(o.Letter)
		for user := range strings.SplitSeq(o.Value, ",") {
			if name, _, _ := strings.Cut(strings.TrimSpace(user), "@"); o.Letter == 'u' {
				query.Users = append(query.Users, name)
			}
		}
		return nil
	})
	if err == nil {
		err = given.conflict([2]string{"fqQB", "airns"}, [2]string{"qQB", "ctu"}, [2]string{"q", "fQB"}, [2]string{"Q", "B"}, [2]string{"i", "r"})
	}
	switch {
	case err != nil:
		return err
	case given.has("1") && !given.has("fns"):
		return pbstext.Usagef("-1 goes with -f, -n or -s")
	case given.has("B"):
		return statServer(c, given, operands)
	case given.has("qQ"):
		return statQueues(c, given, operands)
	}
	query.Members, query.Detail = given.has("t"), given.has("fns")
	return statJobs(c, given, query, operands)
}

func statJobs(c *console.Console, given letters, query api.JobQuery, operands []string) error {
	var servers []string
	for _, operand := range operands {
		if queue, server, _ := strings.Cut(operand, "@"); queue == "" || queue[0] > '9' {
			operand, servers = queue, append(servers, server)
		}
		query.Targets = append(query.Targets, operand)
	}
	lines, err := c.Client.Jobs(query)
	if err != nil {
		return worded(err)
	}
	for _, server := range servers {
		if err := checkServer(c, server); err != nil {
			return err
		}
	}
	failed, printed, isCplant := failures{Console: c}, false, c.Client.Dialect == model.Cplant && given.has("airnsu") && !given.has("f")
	for _, line := range lines {
		switch {
		case line.End && isCplant:
			c.Printf("\nTotal compute nodes allocated: %d\n", line.BatchNodes)
		case line.End:
		case line.Error != nil:
			failed.addTarget(line)
		case !given.wants(line.Job.State):
		case given.has("f"):
			printFull(c, "Job Id: "+line.Job.ID.On(c.Client.Server), model.JobTable().Fields(line.Job, model.Torque), given)
		case given.has("airnsu"):
			printWideRow(c, line.Job, given, !printed)
			printed = true
		default:
			printRow(c, line.Job, !printed)
			printed = true
		}
	}
	return failed.last
}

func (l letters) wants(state model.State) bool {
	switch {
	case l.has("r"):
		return state == model.Running || state == model.Exiting || state == model.Suspended
	case l.has("i"):
		return slices.Contains([]model.State{model.Queued, model.Held, model.Waiting}, state)
	}
	return state != model.Finished || !l.has("c")
}

func (f *failures) addTarget(line api.JobLine) {
	switch line.Error.Code {
	case model.UnknownJob:
		f.add(line.Error, "Unknown Job Id Error %s", fullID(f.Console, line.Target))
	case model.UnknownQueue:
		f.add(line.Error, "Unknown queue destination %s", line.Target)
	case model.BadJobID:
		f.add(line.Error, "illegally formed job identifier: %s", line.Target)
	default:
		f.add(line.Error, "%v %s", worded(line.Error), fullID(f.Console, line.Target))
	}
}
