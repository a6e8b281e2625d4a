package pbs

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func qstatCommand() console.Command {
	return console.Command{
		Name:    "qstat",
		Summary: "Show jobs, queues or the server",
		Run:     qstat,
		Usage: `qstat [-a|-i|-r|-H|-T|-R] [-n] [-s] [-1] [OPTION...] [JOB|QUEUE...]
qstat -f [-1|-w|-F FORMAT [-D TEXT]] [OPTION...] [JOB|QUEUE...]
qstat -q [-G|-M] [QUEUE...]
qstat -Q|-B [-f [-1|-w|-F FORMAT [-D TEXT]]] [QUEUE...]`,
		Options: `
With no JOB or QUEUE, qstat lists all the jobs that you may see. The usual
states are Q (queued), H (held), W (waiting for its start time), R (running), S
(suspended), E (exiting) and C (completed). The openpbs dialect shows F in place
of C, and B for an array that has begun.

Options:
  -a         show more columns: nodes, cores, memory and walltime
  -r         like -a, but only running jobs
  -i         like -a, but only queued, held and waiting jobs
  -n         like -a, and add each job's nodes
  -s         like -a, and add each job's comment, which says why it waits
  -u USERS   like -a, but only the jobs of these users, such as alice,bob
  -f         show every attribute
  -1         with -f, -n or -s, do not break lines
  -t         list the subjobs of each array
  -x         in the torque dialect, print XML. In the openpbs dialect, include
             finished jobs
  -G         show sizes in gigabytes
  -M         show sizes in megawords (a word is eight bytes)
  -q         list the queues, with their limits
  -Q         list the queues, with their numbers of jobs
  -B         show the server

TORQUE options:
These options select TORQUE's output in any dialect. So does -f -1.

  -c         leave out completed jobs
  -e         show only jobs in execution queues
  -l         do not shorten job names
  -R         like -a, with TORQUE's columns for disk reservations

OpenPBS options:
These options select OpenPBS's output in any dialect.

  -F FORMAT  with -f, print json or dsv (delimiter-separated values)
  -D TEXT    the delimiter for -F dsv (default: |)
  -w         use wider columns, and do not wrap lines
  -H         show only finished jobs
  -T         show estimated start times
  -J         show only arrays or, with -t, only arrays and their subjobs
  -p         show the percentage of each job that is done
  -E         sort the jobs by id

Examples:
  qstat -u alice
      List the jobs of alice.
  qstat -f 12
      Show everything about job 12.
`,
		Status: qstatStatus,
	}
}

func qstatStatus(c *console.Console, err error) int {
	if model.HasCode(err, model.Unavailable) {
		return tableOf(c).ExitCodes.QstatUnavailable
	}
	return exitStatus(c, err)
}

// qstatCall is one run of qstat.
type qstatCall struct {
	*console.Console
	letters
	formatOptions
	// rows is the number of jobs that have been printed in a table.
	rows int
}

// wideLetters has the options that choose the table of -a.
const wideLetters = "ainrsuGHMRT"

func qstat(c *console.Console, args []string) error {
	s := qstatCall{Console: c}
	var query api.JobQuery
	operands, err := eachOption(args, "aBcD:eEfF:GHiJlMnpqQrRstTu:wx1", func(o pbstext.Option) error {
		s.letters += letters(o.Letter)
		if o.Letter == 'u' {
			query.Users = append(query.Users, userNames(o.Value)...)
		}
		return s.parseOption(o)
	})
	if err != nil {
		err = pbstext.WithOptionAdvice(err, args, "for your own jobs, write qstat -u $USER", "--me")
		return pbstext.WithOptionAdvice(err, args, "for one user's jobs, write qstat -u USER", "--user")
	}
	if err := s.checkOptions(); err != nil {
		return err
	}
	switch {
	case s.has("B"):
		return s.showServer(operands)
	case s.has("qQ"):
		return s.showQueues(operands)
	}
	query.Targets = operands
	return s.showJobs(query)
}

// checkOptions lets the options choose the dialect, and refuses those that do not go together.
func (s *qstatCall) checkOptions() error {
	if err := s.checkFormat(); err != nil {
		return err
	}
	torqueOnly := "celR"
	if s.has("f") && !s.has("ns") {
		torqueOnly += "1"
	}
	if err := s.chooseDialect(s.Console, torqueOnly, "DEFHJpTw"); err != nil {
		return err
	}
	conflicts := []conflict{
		{"qQB", "airnsctuelRHTJpE"}, {"q", "fQBx"}, {"Q", "B"}, {"i", "r"}, {"H", "irT"}, {"G", "M"}, {"QB", "GM"},
	}
	conflicts = append(conflicts, styleOf(s.Console).qstatConflicts...)
	if err := s.checkConflicts(conflicts...); err != nil {
		return err
	}
	switch {
	case s.has("1") && !s.has("fns"):
		return pbstext.Usagef("-1 needs -f, -n or -s")
	case s.has("F") && !s.has("f"):
		return pbstext.Usagef("-F needs -f")
	}
	return nil
}

// objectKind has the names that JSON and XML output use for one kind of object.
type objectKind struct {
	// jsonKey is the key of the object that holds them all.
	jsonKey string
	// xmlElement is the element for each one, and xmlKey the element in it that has its name.
	xmlElement, xmlKey string
}

var (
	jobObjects    = objectKind{jsonKey: "Jobs", xmlElement: "Job", xmlKey: "Job_Id"}
	queueObjects  = objectKind{jsonKey: "Queue", xmlElement: "Queue", xmlKey: "name"}
	serverObjects = objectKind{jsonKey: "Server", xmlElement: "Server", xmlKey: "name"}
)

// formatterFor returns the formatter that the options ask for, or nil if they ask for a table.
func (s *qstatCall) formatterFor(kind objectKind) formatter {
	if s.has("F") {
		return s.newFormatter(s.Console, kind.jsonKey)
	}
	return styleOf(s.Console).qstatFormatter(s, kind)
}

// isQueueName tells a queue's name from a job's id, which begins with a digit.
func isQueueName(operand string) bool { return operand != "" && operand[0] > '9' }

// listJobs asks the server for jobs. A target may be QUEUE@SERVER. The last line of the answer has only totals.
func listJobs(c *console.Console, query api.JobQuery) ([]api.JobLine, error) {
	var servers []string
	for i, operand := range query.Targets {
		if queue, server, _ := strings.Cut(operand, "@"); queue == "" || isQueueName(queue) {
			query.Targets[i] = queue
			servers = append(servers, server)
		}
	}
	lines, err := c.Client.Jobs(query)
	if err != nil {
		return nil, wrapError(c, err)
	}
	if err := checkServers(c, servers); err != nil {
		return nil, err
	}
	return lines, nil
}

// showJobs does qstat without -q, -Q or -B.
func (s *qstatCall) showJobs(query api.JobQuery) error {
	table := tableOf(s.Console)
	style := styleOf(s.Console)
	out := s.formatterFor(jobObjects)
	namesJobs := slices.ContainsFunc(query.Targets, func(target string) bool { return !isQueueName(target) })
	if xml, ok := out.(*xmlFormatter); ok {
		xml.separately = namesJobs
	}
	query.Members = s.has("te")
	query.Detail = out != nil || s.has("enspT")
	if style.adjustQstatQuery != nil {
		style.adjustQstatQuery(s.letters, &query)
	}
	lines, err := listJobs(s.Console, query)
	if err != nil {
		return err
	}
	end := lines[len(lines)-1]
	attributes := dialect.JobTable(table.Name)
	failed := failures{Console: s.Console}
	for _, line := range s.sorted(lines[:len(lines)-1]) {
		job := line.Job
		switch {
		case line.Error != nil:
			failed.addTarget(line)
		case table.JobState(job) == "F" && !s.has("Hx"):
			const message = "%s Job has finished, use -x or -H to obtain historical job information"
			failed.add(model.Errorf(model.JobFinished, ""), message, job.ID.On(s.Client.Server))
		case !s.wants(job, namesJobs):
		case out != nil:
			out.print("Job Id: ", job.ID.On(s.Client.Server), attributes.Fields(job, table.Name))
		default:
			s.printRow(job)
		}
	}
	if out != nil {
		if err := out.finish(); err != nil {
			return err
		}
	} else if s.has(wideLetters) && style.printWideFooter != nil {
		style.printWideFooter(s, end)
	}
	return failed.last
}

// printRow prints a job as a row of the table that the options ask for.
func (s *qstatCall) printRow(job *api.JobStatus) {
	if s.has(wideLetters) {
		styleOf(s.Console).printWideJob(s, job)
	} else {
		styleOf(s.Console).printJob(s, job)
	}
	s.rows++
}

// estimatedStart returns when a waiting job should start, or 0 if that is unknown.
func estimatedStart(job *api.JobStatus) model.Time {
	return model.WithDefault(api.QueueRank{}, job.Detail.Rank).Estimate.Start
}

// sorted orders the jobs by id for -E. For -T, it puts running jobs first, and then the others by when they should
// start.
func (s *qstatCall) sorted(lines []api.JobLine) []api.JobLine {
	key := func(line api.JobLine) int64 {
		switch {
		case line.Job == nil:
			return math.MaxInt64
		case !s.has("T"):
			return line.Job.ID.Seq
		case line.Job.Elapsed != nil:
			return 0
		case tableOf(s.Console).JobState(line.Job) == "B":
			return 1
		}
		return int64(cmp.Or(estimatedStart(line.Job), math.MaxInt64))
	}
	if s.has("ET") {
		slices.SortStableFunc(lines, func(a, b api.JobLine) int { return cmp.Compare(key(a), key(b)) })
	}
	return lines
}

// wants tells whether the options let a job be shown. named is true if the operands name jobs, and not only queues.
func (s *qstatCall) wants(job *api.JobStatus, named bool) bool {
	letter := tableOf(s.Console).JobState(job)
	switch {
	case s.has("J") && !job.ID.IsArray() && !job.ID.IsMember(), s.has("e") && job.Detail.Routing:
		return false
	case s.has("r"):
		return strings.ContainsAny(letter, "RES")
	case s.has("i"):
		return strings.ContainsAny(letter, "QHW")
	case s.has("H") && !named:
		return job.State == model.Finished
	}
	return job.State != model.Finished || !s.has("c")
}
