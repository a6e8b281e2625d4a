package pbs

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func qstatCommand() console.Command {
	return console.Command{Name: "qstat", Summary: "Show jobs, queues or the server", Run: qstat, Usage: `qstat [-a|-i|-r|-H|-T|-R] [-n] [-s] [-1] [-G|-M] [OPTION...] [JOB|QUEUE...]
qstat -f [-1|-w|-F FORMAT [-D TEXT]] [OPTION...] [JOB|QUEUE...]
qstat -q [-G|-M] [QUEUE...]
qstat -Q|-B [-f [-1|-w|-F FORMAT [-D TEXT]]] [QUEUE...]`, Options: `
  -a         more columns; -r only running jobs; -i only those that wait
  -n         add each job's nodes
  -s         add each job's comment, which says why it waits
  -f         every attribute
  -1         keep each item on one line
  -t         list an array's members
  -u USERS   only these users' jobs
  -x         in torque, XML; in openpbs, finished jobs too
  -G, -M     sizes in gigabytes, or in megawords of eight bytes
  -q, -Q     the queues, by limits or by job counts
  -B         the server

These give TORQUE's output at any site, as does -f -1:
  -c         leave out finished jobs
  -e         only jobs in execution queues
  -l         whole names
  -R         the columns for disk reservations

These give OpenPBS's:
  -F FORMAT  json or dsv; -D TEXT is the latter's delimiter
  -w         wider columns, and no wrapping
  -H         only finished jobs
  -T         estimated start times
  -J         only arrays or, with -t, their members
  -p         how much of each job is done
  -E         put the named jobs in order
`, Status: func(c *console.Console, err error) int {
		return pick(isOpenPBS(c) && model.HasCode(err, model.Unavailable), 255, status(c, err))
	}}
}

// stat is one call of qstat.
type stat struct {
	*console.Console
	letters
	formChoice
	// rows counts those of a table that have been printed.
	rows int
}

// wideLetters each choose the table of -a.
const wideLetters = "ainrsuGHMRT"

func qstat(c *console.Console, args []string) error {
	s := stat{Console: c}
	var query api.JobQuery
	operands, err := eachOption(args, "aBcD:eEfF:GHiJlMnpqQrRstTu:wx1", func(o pbstext.Option) error {
		if s.letters += letters(o.Letter); o.Letter == 'u' {
			query.Users = append(query.Users, userNames(o.Value)...)
		}
		return s.take(o)
	})
	err = cmp.Or(err, s.check(), s.decide(c, "celR"+pick(s.has("f") && !s.has("ns"), "1", ""), "DEFHJpTw"),
		s.conflict([2]string{"qQB", "airnsctuelRHTJpE"}, [2]string{"q", "fQBx"}, [2]string{"Q", "B"}, [2]string{"i", "r"}, [2]string{"H", "irT"}, [2]string{"G", "M"}, [2]string{"QB", "GM"}))
	if isOpenPBS(c) {
		err = cmp.Or(err, s.conflict([2]string{"F", "ainrsGMT"}, [2]string{"x", "QB"}, [2]string{"p", "f" + wideLetters}))
	} else {
		err = cmp.Or(err, s.conflict([2]string{"fx", "airnsGMRl"}))
	}
	switch {
	case err != nil:
		return err
	case s.has("1") && !s.has("fns"):
		return pbstext.Usagef("-1 goes with -f, -n or -s")
	case s.has("F") && !s.has("f"):
		return pbstext.Usagef("-F goes with -f")
	case s.has("B"):
		return s.server(operands)
	case s.has("qQ"):
		return s.queues(operands)
	}
	query.Targets = operands
	return s.jobs(query)
}

// form is nil for a table. group is the key in JSON, and kind the element in XML.
func (s *stat) form(group, kind, key string) form {
	switch {
	case s.has("F"):
		return s.open(s.Console, group)
	case s.has("x") && !isOpenPBS(s.Console):
		return &xmlForm{Console: s.Console, kind: kind, key: key, declared: true}
	case s.has("f") && (!isOpenPBS(s.Console) || !s.has("ainrsuGMT")):
		return textForm{s.Console, s.has("1w")}
	}
	return nil
}

func isQueueName(operand string) bool { return operand != "" && operand[0] > '9' }

// listJobs takes QUEUE@SERVER too.
func listJobs(c *console.Console, query api.JobQuery) ([]api.JobLine, error) {
	var servers []string
	for i, operand := range query.Targets {
		if queue, server, _ := strings.Cut(operand, "@"); queue == "" || isQueueName(queue) {
			query.Targets[i], servers = queue, append(servers, server)
		}
	}
	lines, err := c.Client.Jobs(query)
	for _, server := range servers {
		err = cmp.Or(err, checkServer(c, server))
	}
	if err != nil {
		return nil, worded(c, err)
	}
	return lines, nil
}

func (s *stat) jobs(query api.JobQuery) error {
	dialect, form := s.Client.Dialect(), s.form("Jobs", "Job", "Job_Id")
	namesJobs := slices.ContainsFunc(query.Targets, func(target string) bool { return !isQueueName(target) })
	if xml, is := form.(*xmlForm); is {
		xml.separately = namesJobs
	}
	query.Members, query.Detail = s.has("te"), form != nil || s.has("enspT")
	if dialect == model.OpenPBS {
		query.Arrays, query.Finished = !s.has("J"), pick(s.has("Hx"), api.AllFinished, api.NoFinished)
	}
	lines, err := listJobs(s.Console, query)
	if err != nil {
		return err
	}
	end, table, failed := lines[len(lines)-1], model.JobTable(dialect), failures{Console: s.Console}
	for _, line := range s.sorted(lines[:len(lines)-1]) {
		switch job := line.Job; {
		case line.Error != nil:
			failed.addTarget(line)
		case job.Letter(dialect) == "F" && !s.has("Hx"):
			failed.add(model.Errorf(model.JobFinished, ""), "%s Job has finished, use -x or -H to obtain historical job information", job.ID.On(s.Client.Server))
		case !s.wants(job, namesJobs):
		case form != nil:
			form.print("Job Id: ", job.ID.On(s.Client.Server), table.Fields(job, dialect))
		default:
			s.printRow(job)
		}
	}
	if form != nil {
		err = form.finish()
	} else if dialect == model.Cplant && s.has(wideLetters) {
		s.Printf("\nTotal compute nodes allocated: %d\n", end.BatchNodes)
	}
	return cmp.Or(err, error(failed.last))
}

func estimatedStart(job *model.JobStatus) model.Time {
	return model.Or(model.Standing{}, job.Detail.Standing).Estimate.Start
}

// sorted puts running jobs first for -T, and then the others by when they should start.
func (s *stat) sorted(lines []api.JobLine) []api.JobLine {
	key := func(line api.JobLine) int64 {
		switch {
		case line.Job == nil:
			return math.MaxInt64
		case !s.has("T"):
			return line.Job.ID.Seq
		case line.Job.Elapsed != nil:
			return 0
		case line.Job.Letter(model.OpenPBS) == "B":
			return 1
		}
		return int64(cmp.Or(estimatedStart(line.Job), math.MaxInt64))
	}
	if s.has("ET") {
		slices.SortStableFunc(lines, func(a, b api.JobLine) int { return cmp.Compare(key(a), key(b)) })
	}
	return lines
}

func (s *stat) wants(job *model.JobStatus, named bool) bool {
	switch letter := job.Letter(s.Client.Dialect()); {
	case s.has("J") && !job.ID.IsArray() && !job.ID.IsMember(), s.has("e") && job.Detail.Routing:
		return false
	case s.has("r"):
		return letters(letter).has("RES")
	case s.has("i"):
		return letters(letter).has("QHW")
	case s.has("H") && !named:
		return job.State == model.Finished
	}
	return job.State != model.Finished || !s.has("c")
}

func (f *failures) addTarget(line api.JobLine) {
	if line.Error.Code == model.UnknownQueue {
		f.add(line.Error, "Unknown queue destination %s", line.Target)
	} else {
		f.addAbout(line.Target, line.Error)
	}
}
