package pbs

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func qselectCommand() console.Command {
	return console.Command{
		Name:    "qselect",
		Summary: "List the ids of the jobs that meet some conditions",
		Run:     qselect,
		Status:  exitStatus,
		Usage:   "qselect [OPTION...]",
		Options: `
A job is listed if it meets every condition. OP is .eq., .ne., .lt., .le., .gt.
or .ge., and the default is .eq. TIME is written [[[[CC]YY]MM]DD]hhmm[.SS].

Options:
  -u USERS      jobs of these users, such as alice,bob
  -q QUEUE      jobs in this queue
  -N NAME       jobs with this name
  -A ACCOUNT    jobs with this account
  -P PROJECT    jobs with this project
  -s STATES     jobs in one of these states, such as QH
  -h HOLDS      jobs with exactly these holds, or with none if HOLDS is n
  -r y|n        jobs that may, or may not, be run again
  -l LIST       jobs with these resources, such as
                ncpus.gt.4,walltime.le.2:00:00
  -p [OP]N      jobs with this priority
  -a [OP]TIME   jobs with this earliest start time, as set by qsub -a
  -t X[OP]TIME  jobs with this time. X says which time: c (created), q (queued),
                e (eligible), s (started), m (modified), a (as for -a) or t
                (estimated start)
  -e            jobs in execution queues
  -J            arrays only
  -T            list subjobs in place of their arrays. The torque dialect always
                does this
  -x            include finished jobs
  -H            finished jobs only

Examples:
  qselect -u alice -s QH
      List the queued and held jobs of alice.
  qselect -l ncpus.gt.4
      List the jobs that request more than four cores.
`,
	}
}

// condition tells whether a job is selected.
type condition func(*api.JobStatus) bool

func qselect(c *console.Console, args []string) error {
	var given letters
	var query api.JobQuery
	var conditions []condition
	operands, err := eachOption(args, "a:A:eh:HJl:N:p:P:q:r:s:t:Tu:x", func(o pbstext.Option) error {
		given += letters(o.Letter)
		switch o.Letter {
		case 'u':
			query.Users = userNames(o.Value)
		case 'q':
			query.Targets = []string{o.Value}
		case 'T', 'x':
		default:
			condition, err := parseCondition(c, o)
			if err != nil {
				return err
			}
			conditions = append(conditions, condition)
		}
		return nil
	})
	// The options so far choose the dialect even after an error, because it decides the exit status.
	conflictErr := given.chooseDialect(c, "e", "HJPtTx")
	switch {
	case err != nil:
		return err
	case conflictErr != nil:
		return conflictErr
	case len(operands) > 0:
		return pbstext.Usagef("%q is not expected; -q names a queue", operands[0])
	case given.has("q") && !strings.HasPrefix(query.Targets[0], "@") && !isQueueName(query.Targets[0]):
		return pbstext.Option{Letter: 'q', Value: query.Targets[0]}.Illegal("a queue's name begins with a letter")
	}
	query.Detail = given.has("aAehlpPrt")
	styleOf(c).adjustQselectQuery(given, &query)
	return printSelected(c, query, conditions)
}

// printSelected prints the id of each job that the query finds and that meets every condition.
func printSelected(c *console.Console, query api.JobQuery, conditions []condition) error {
	lines, err := listJobs(c, query)
	if err != nil {
		return err
	}
	failed := failures{Console: c}
	for _, line := range lines {
		excludes := func(meets condition) bool { return !meets(line.Job) }
		if line.Error != nil {
			failed.addTarget(line)
		} else if line.Job != nil && !slices.ContainsFunc(conditions, excludes) {
			c.Printf("%s\n", line.Job.ID.On(c.Client.Server))
		}
	}
	return failed.last
}

// parseCondition returns the condition that an option sets.
func parseCondition(c *console.Console, o pbstext.Option) (condition, error) {
	type J = api.JobStatus
	switch o.Letter {
	case 'N':
		return func(j *J) bool { return j.Name == o.Value }, nil
	case 'A':
		return func(j *J) bool { return j.Detail.Account == o.Value }, nil
	case 'P':
		return func(j *J) bool { return cmp.Or(j.Detail.Project, dialect.DefaultProject) == o.Value }, nil
	case 'e':
		return func(j *J) bool { return !j.Detail.Routing }, nil
	case 'H':
		return func(j *J) bool { return j.State == model.Finished }, nil
	case 'J':
		return func(j *J) bool { return j.ID.IsArray() || j.ID.IsMember() }, nil
	case 'h':
		holds, err := model.ParseHolds(o.Value)
		if err != nil {
			return nil, o.Illegal("write n, or letters from u, o and s")
		}
		return func(j *J) bool { return j.Detail.Holds == holds }, nil
	case 'r':
		if o.Value != "y" && o.Value != "n" {
			return nil, o.Illegal("write y or n")
		}
		return func(j *J) bool { return j.Detail.NoRerun == (o.Value == "n") }, nil
	case 's':
		if o.Value == "" || strings.Trim(o.Value, "BCEFHMQRSTUWX") != "" {
			return nil, o.Illegal("write letters such as QH")
		}
		return func(j *J) bool { return strings.Contains(o.Value, tableOf(c).JobState(j)) }, nil
	case 'p':
		meets, text := cutRelation(o.Value)
		priority, err := strconv.Atoi(text)
		if err != nil {
			return nil, o.Illegal("write a number, such as .gt.0")
		}
		return func(j *J) bool { return meets(cmp.Compare(j.Detail.Priority, priority)) }, nil
	case 'a':
		return timeCondition(o, "a"+o.Value)
	case 't':
		return timeCondition(o, o.Value)
	}
	return resourceCondition(c, o) // Only -l is left.
}

// cutRelation takes an operator such as .gt. off the front of text, and returns it as a test of the result of
// cmp.Compare. Without an operator, the test is for equality.
func cutRelation(text string) (meets func(sign int) bool, rest string) {
	relations := map[string][]int{
		".eq.": {0}, ".ne.": {-1, 1}, ".lt.": {-1}, ".le.": {-1, 0}, ".gt.": {1}, ".ge.": {0, 1},
	}
	for op, signs := range relations {
		if rest, found := strings.CutPrefix(text, op); found {
			return func(sign int) bool { return slices.Contains(signs, sign) }, rest
		}
	}
	return func(sign int) bool { return sign == 0 }, text
}

// timeCondition reads X[OP]TIME, in which the letter X says which of a job's times is meant.
func timeCondition(o pbstext.Option, text string) (condition, error) {
	which := text[:min(len(text), 1)]
	text = text[min(len(text), 1):]
	meets, text := cutRelation(text)
	// What is left out is today's, where for qsub it would be the next such time.
	if digits, _, _ := strings.Cut(text, "."); len(digits) >= len("hhmm") && len(digits) <= len("MMDDhhmm") {
		text = time.Now().Format("20060102")[:len("CCYYMMDDhhmm")-len(digits)] + text
	}
	at, ok := pbstext.ParseDateTime(text, time.Now())
	if !ok || !strings.ContainsAny(which, "acemqst") {
		if o.Letter == 't' {
			return nil, o.Illegal("write one of the letters a, c, e, m, q, s and t, then a time, as in c.gt.12241500")
		}
		return nil, o.Illegal("write a condition such as .gt.12241500")
	}
	return func(j *api.JobStatus) bool {
		own := jobTime(j, which)
		return own != 0 && meets(cmp.Compare(int64(own/1000), at.Unix()))
	}, nil
}

// jobTime returns the time of a job that a letter of -t stands for.
func jobTime(j *api.JobStatus, letter string) model.Time {
	switch letter {
	case "a":
		return j.Detail.NotBefore
	case "c", "q":
		return j.Detail.Created
	case "e":
		return j.Detail.Eligible
	case "m":
		return j.Detail.Modified
	case "s":
		return j.Detail.Started
	}
	return estimatedStart(j)
}

// resourceCondition reads the list of -l. A number that a job has not asked for counts as zero, as in OpenPBS.
func resourceCondition(c *console.Console, o pbstext.Option) (condition, error) {
	catalog, err := c.Client.Resources()
	if err != nil {
		return nil, err
	}
	var wanted resource.List
	var tests []func(int) bool
	itemPattern := regexp.MustCompile(`^ *([^.]+)(\.(?:eq|ne|lt|le|gt|ge)\..+)$`)
	for item := range strings.SplitSeq(o.Value, ",") {
		parts := itemPattern.FindStringSubmatch(item)
		if parts == nil {
			return nil, o.Illegal("write a condition such as ncpus.gt.4")
		}
		meets, text := cutRelation(parts[2])
		value, err := catalog.Parse(parts[1], text)
		if err != nil {
			return nil, wrapError(c, err)
		}
		wanted = append(wanted, value)
		tests = append(tests, meets)
	}
	return func(j *api.JobStatus) bool {
		// OpenPBS's Resource_List has the totals, which can be selected by in every dialect.
		has := slices.Concat(j.Detail.Resources, dialect.Of(model.OpenPBS).ResourceList(j.Detail))
		for i, value := range wanted {
			own := has.Get(value.Name)
			sign := cmp.Compare(own.Text, value.Text)
			if value.Type.Numeric() {
				sign = cmp.Compare(own.Amount, value.Amount)
			}
			if !tests[i](sign) {
				return false
			}
		}
		return true
	}, nil
}
