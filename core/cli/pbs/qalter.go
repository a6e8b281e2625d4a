package pbs

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func qalterCommand() console.Command {
	return console.Command{
		Name:    "qalter",
		Summary: "Change jobs",
		Run:     qalter,
		Status:  exitStatus,
		Usage:   "qalter OPTION... JOB...",
		Options: `
The changed job must pass the site's limits and hooks again. It keeps its
position in the queue order. For an array, qalter changes the subjobs that have
not started.

For a running job, you can change only -N, -p, -r, -m, -M, -h and the walltime.
Only an operator can raise a running job's walltime.

To lift a job's start time, give -a a past date with its year, such as
200001010000. A time of day that has passed means that time tomorrow.

Options:
  -l LIST          set these resources, and leave the others as they are. NAME=
                   with no value removes a resource
  -n y|n           y keeps other jobs off the job's nodes
  -h HOLDS         replace the holds with letters from u, o and s, or with n for
                   none
  -t %N            run at most N subjobs of an array at once. -W
                   max_run_subjobs=N is the same
  -W depend=LIST   replace the dependencies. An empty list removes them
  -W comment=TEXT  set the job's comment (operators only)
  -a, -A, -c, -e, -j, -k, -m, -M, -N, -o, -p, -P, -r, -R, -S, -v
                   the same as for qsub
  -W group_list=, umask=, stagein=, stageout=, x=
                   the same as for qsub

Examples:
  qalter -l walltime=30:00 12
      Set the walltime of job 12 to 30 minutes.
  qalter -W depend= 12
      Let job 12 start without waiting for other jobs.
`,
	}
}

func qalter(c *console.Console, args []string) error {
	var given letters
	var a api.Alteration
	q := pbstext.Qsub{Now: time.Now()}
	jobs, err := eachOption(args, "a:A:c:e:h:j:k:l:m:M:n:N:o:p:P:r:R:S:t:v:W:", func(o pbstext.Option) error {
		given += letters(o.Letter)
		return alterOption(&a, &q, o)
	})
	if err != nil {
		return wrapError(c, err)
	}
	if q.Block || q.PrivateDir || q.Reservation != "" {
		return pbstext.Usagef("block, sandbox and advres cannot be altered; qmove can move a job into a reservation")
	}
	q.WarnOfSlurmValues()
	alterAttributes(c, &a, &q)
	if given.has("oe") {
		if err := resolveOutputPaths(c, &q); err != nil {
			return err
		}
	}
	a.Name = ifGiven(given, "N", q.Name)
	a.Account = ifGiven(given, "A", q.Account)
	a.Project = ifGiven(given, "P", q.Project)
	a.Priority = ifGiven(given, "p", q.Priority)
	a.Stdout = ifGiven(given, "o", q.Stdout)
	a.Stderr = ifGiven(given, "e", q.Stderr)
	a.Join = ifGiven(given, "j", q.Join)
	a.Keep = ifGiven(given, "k", q.Keep)
	a.Shell = ifGiven(given, "S", q.Shell)
	a.MailPoints = ifGiven(given, "m", q.MailPoints)
	a.MailUsers = ifGiven(given, "M", q.MailUsers)
	a.Discard = ifGiven(given, "R", q.Discard)
	a.NoRerun = ifGiven(given, "r", q.NoRerun)
	a.NotBefore = ifGiven(given, "a", q.NotBefore)
	a.Resources = q.ResourceTexts()
	a.Variables = model.NewEnvironment(givenVariables(&q))
	printWarnings(c, q.Warnings)
	return alter(c, a, jobs)
}

// resolveOutputPaths makes the paths of -o and -e relative to where qalter runs, and not to the job's directory.
func resolveOutputPaths(c *console.Console, q *pbstext.Qsub) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	for _, path := range []*string{&q.Stdout, &q.Stderr} {
		*path = outputPath(c, *path, here)
		if *path != "" && !filepath.IsAbs(*path) && !strings.ContainsAny((*path)[:1], "~$") {
			*path = here + "/" + *path
		}
	}
	return checkUTF8("the path", q.Stdout, q.Stderr)
}

// alterAttributes copies what -W has set into the alteration.
func alterAttributes(c *console.Console, a *api.Alteration, q *pbstext.Qsub) {
	stageIn := api.NewStages(q.StageIn)
	stageOut := api.NewStages(q.StageOut)
	dropThisHost(c, stageIn, stageOut)
	a.Umask = q.Umask
	a.SlotLimit = cmp.Or(q.SlotLimit, a.SlotLimit)
	a.Group = pick(q.Group != "", &q.Group, nil)
	a.Extension = pick(q.Extension != "", &q.Extension, nil)
	a.StageIn = pick(q.StageIn != nil, &stageIn, nil)
	a.StageOut = pick(q.StageOut != nil, &stageOut, nil)
	if len(q.Depends)+q.ExpectedParents > 0 {
		a.Parents = &api.Parents{Depends: q.Depends, ExpectedParents: q.ExpectedParents}
	}
}

// ifGiven returns a pointer to the value if its option was given, and otherwise nil, which leaves the job's as it is.
func ifGiven[T any](given letters, letter string, value T) *T {
	if !given.has(letter) {
		return nil
	}
	return &value
}

// alterOption reads one option of qalter. Those that mean the same as in qsub go into q, and the others into a.
func alterOption(a *api.Alteration, q *pbstext.Qsub, o pbstext.Option) error {
	switch o.Letter {
	case 'h':
		holds, err := model.ParseHolds(o.Value)
		a.Holds = &holds
		if err != nil {
			return o.Illegal("write n, or letters from u, o and s")
		}
	case 't':
		limit, err := strconv.ParseUint(strings.TrimPrefix(o.Value, "%"), 10, 31)
		a.SlotLimit = new(int(limit))
		if err != nil || o.Value[0] != '%' {
			return o.Illegal("write a slot limit such as %4")
		}
	case 'n':
		exclusive, err := resource.ParseBool(o.Value)
		a.Exclusive = &exclusive
		if err != nil {
			return o.Illegal("write y or n")
		}
	case 'W':
		if comment, isComment := strings.CutPrefix(o.Value, "comment="); isComment {
			a.Comment = &comment
		} else if o.Value == "depend=" || o.Value == "depend" {
			a.Parents = &api.Parents{}
		} else {
			return q.Apply([]pbstext.Option{o})
		}
	default:
		return q.Apply([]pbstext.Option{o})
	}
	return nil
}

func qmoveCommand() console.Command {
	return console.Command{
		Name:    "qmove",
		Summary: "Move waiting jobs to another queue",
		Status:  exitStatus,
		Usage:   "qmove QUEUE JOB...",
		Options: `
A moved job gets the defaults of the new queue. It must pass that queue's
limits, and the site's hooks.

Examples:
  qmove long 12 13
      Move jobs 12 and 13 to the queue long.
`,
		Run: qmove,
	}
}

func qmove(c *console.Console, args []string) error {
	operands, err := parseOperands(args)
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return pbstext.Usagef("name a queue and a job")
	}
	queue, server, _ := strings.Cut(operands[0], "@")
	if server != "" || queue == "" {
		status, err := c.Client.Status()
		if err != nil {
			return err
		}
		if err := checkServer(c, server); err != nil {
			return err
		}
		queue = cmp.Or(queue, status.DefaultQueue)
	}
	return alter(c, api.Alteration{Queue: &queue}, operands[1:])
}

// alter applies an alteration to each job, and goes on after one that is refused.
func alter(c *console.Console, a api.Alteration, jobs []string) error {
	if len(jobs) == 0 {
		return pbstext.Usagef("name a job")
	}
	failed := failures{Console: c}
	for _, id := range jobs {
		ref, err := model.ParseJobRef(id)
		if err != nil {
			failed.addOperand(id, err)
			continue
		}
		a.Job = ref
		altered, err := c.Client.Alter(a)
		printWarnings(c, altered.Warnings)
		if model.HasCode(err, model.Unavailable) {
			return err
		}
		if err != nil {
			failed.addOperand(id, err)
		}
	}
	return failed.last
}
