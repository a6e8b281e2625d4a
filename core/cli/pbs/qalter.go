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
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func qalterCommand() console.Command {
	return console.Command{Name: "qalter", Summary: "Change jobs", Run: qalter, Status: status, Usage: "qalter OPTION... JOB...", Options: `
A job is admitted afresh with the changes, and keeps its place in the line. For
an array, they are to the members that have not started. Of a running job, only
-N, -p, -r, -m, -M, -h and the walltime can change, and only an operator can
raise that.

  -a -A -c -e -j -k -m -M -N -o -p -P -r -R -S -v
                   as for qsub
  -n y|n           whether other jobs are kept off its nodes
  -l LIST          these resources; NAME= unsets one
  -h HOLDS         replace the holds with letters from u, o and s, or n
  -t %N            an array's slot limit, as is -W max_run_subjobs=N
  -W depend=...    replace the dependencies; an empty list removes them
  -W group_list=, umask=, stagein=, stageout=, x=
                   as for qsub
  -W comment=TEXT  the comment (operators)
`}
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
		return worded(c, err)
	} else if q.Block || q.PrivateDir || q.Reservation != "" {
		return pbstext.Usagef("block, sandbox and advres cannot be altered; qmove moves a job to a reservation's queue")
	}
	alterAttributes(c, &a, &q)
	here, err := os.Getwd()
	for _, path := range []*string{&q.Stdout, &q.Stderr} {
		if *path = outputPath(c, *path, here); *path != "" && !filepath.IsAbs(*path) && !strings.ContainsAny((*path)[:1], "~$") {
			*path = here + "/" + *path
		}
	}
	if err = cmp.Or(err, checkUTF8("the path", q.Stdout, q.Stderr)); err != nil && given.has("oe") {
		return err
	}
	a.Name, a.Account, a.Project, a.Priority = ifGiven(given, "N", q.Name), ifGiven(given, "A", q.Account), ifGiven(given, "P", q.Project), ifGiven(given, "p", q.Priority)
	a.Stdout, a.Stderr, a.Join, a.Keep = ifGiven(given, "o", q.Stdout), ifGiven(given, "e", q.Stderr), ifGiven(given, "j", q.Join), ifGiven(given, "k", q.Keep)
	a.Shell, a.MailPoints, a.MailUsers = ifGiven(given, "S", q.Shell), ifGiven(given, "m", q.MailPoints), ifGiven(given, "M", q.MailUsers)
	a.Discard, a.NoRerun, a.NotBefore = ifGiven(given, "R", q.Discard), ifGiven(given, "r", q.NoRerun), ifGiven(given, "a", q.NotBefore)
	a.Resources, a.Variables = q.ResourceTexts(), model.NewEnvironment(givenVariables(&q))
	warn(c, q.Warnings)
	return alter(c, a, jobs)
}

// alterAttributes takes what -W has set.
func alterAttributes(c *console.Console, a *api.Alteration, q *pbstext.Qsub) {
	dropThisHost(c, q.StageIn, q.StageOut)
	a.Umask, a.SlotLimit = q.Umask, cmp.Or(q.SlotLimit, a.SlotLimit)
	a.Group, a.Extension = pick(q.Group != "", &q.Group, nil), pick(q.Extension != "", &q.Extension, nil)
	a.StageIn, a.StageOut = pick(q.StageIn != nil, &q.StageIn, nil), pick(q.StageOut != nil, &q.StageOut, nil)
	if len(q.Depends)+q.Awaits > 0 {
		a.Parents = &api.Parents{Depends: q.Depends, Awaits: q.Awaits}
	}
}

func ifGiven[T any](given letters, letter string, value T) *T {
	if !given.has(letter) {
		return nil
	}
	return &value
}

func alterOption(a *api.Alteration, q *pbstext.Qsub, o pbstext.Option) error {
	switch o.Letter {
	case 'h':
		holds, err := model.ParseHolds(o.Value)
		if a.Holds = &holds; err != nil {
			return o.Illegal("write n, or letters from u, o and s")
		}
	case 't':
		limit, err := strconv.ParseUint(strings.TrimPrefix(o.Value, "%"), 10, 31)
		if a.SlotLimit = new(int(limit)); err != nil || o.Value[0] != '%' {
			return o.Illegal("write a slot limit such as %4")
		}
	case 'n':
		exclusive, err := resource.ParseBool(o.Value)
		if a.Exclusive = &exclusive; err != nil {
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
	return console.Command{Name: "qmove", Summary: "Move waiting jobs to another queue", Status: status, Usage: "qmove QUEUE JOB...", Options: `
A job is admitted afresh, with the defaults of the new queue.
`, Run: func(c *console.Console, args []string) error {
		operands, err := eachOption(args, ":", nil)
		if err != nil || len(operands) == 0 {
			return cmp.Or(err, pbstext.Usagef("name a queue and a job"))
		}
		queue, server, _ := strings.Cut(operands[0], "@")
		if server != "" || queue == "" {
			status, err := c.Client.Status()
			if err = cmp.Or(err, checkServer(c, server)); err != nil {
				return err
			}
			queue = cmp.Or(queue, status.DefaultQueue)
		}
		return alter(c, api.Alteration{Queue: &queue}, operands[1:])
	}}
}

func alter(c *console.Console, a api.Alteration, jobs []string) error {
	if len(jobs) == 0 {
		return pbstext.Usagef("name a job")
	}
	failed := failures{Console: c}
	for _, id := range jobs {
		var altered api.Submitted
		var err error
		if a.Job, err = model.ParseJobRef(id); err == nil {
			altered, err = c.Client.Alter(a)
		}
		if warn(c, altered.Warnings); model.HasCode(err, model.Unavailable) {
			return err
		} else if err != nil {
			failed.addAbout(id, err)
		}
	}
	return failed.last
}
