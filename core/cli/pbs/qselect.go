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
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

func qselectCommand() console.Command {
	return console.Command{Name: "qselect", Summary: "List the ids of the jobs that meet some conditions", Run: qselect, Status: status, Usage: "qselect [OPTION...]", Options: `
OP is one of .eq. .ne. .lt. .le. .gt. and .ge., and TIME is [[[[CC]YY]MM]DD]hhmm[.SS].
  -u USERS     -q QUEUE      -N NAME      -A ACCOUNT      -P PROJECT
  -s STATES    letters such as QH
  -h HOLDS     exactly these holds, or n
  -r y|n       whether the job may run again
  -l LIST      resources, such as ncpus.gt.4,walltime.le.2:00:00
  -p [OP]N     the priority
  -a [OP]TIME  the time of qsub -a
  -t X[OP]TIME a time by its letter: created, queued, eligible, started,
               modified, a as above, or t for the estimated start
  -e           only jobs in execution queues
  -J           only arrays; -T their members in their place, as torque always has it
  -x           finished jobs too; -H only those
`}
}

type condition func(*model.JobStatus) bool

func qselect(c *console.Console, args []string) error {
	var given letters
	var query api.JobQuery
	var conditions []condition
	operands, err := eachOption(args, "a:A:eh:HJl:N:p:P:q:r:s:t:Tu:x", func(o pbstext.Option) (err error) {
		switch given += letters(o.Letter); o.Letter {
		case 'u':
			query.Users = userNames(o.Value)
		case 'q':
			query.Targets = []string{o.Value}
		case 'T', 'x':
		default:
			conditions = append(conditions, nil)
			conditions[len(conditions)-1], err = conditionOf(c, o)
		}
		return err
	})
	if err = cmp.Or(err, given.decide(c, "e", "HJPtTx")); err != nil || len(operands) > 0 {
		return cmp.Or(err, pbstext.Usagef("%q is not expected; -q names a queue", append(operands, "")[0]))
	}
	if query.Members, query.Detail = given.has("T") || !isOpenPBS(c), given.has("aAehlpPrt"); isOpenPBS(c) {
		query.Finished = pick(given.has("Hx"), api.AllFinished, api.NoFinished)
	}
	if given.has("q") && !strings.HasPrefix(query.Targets[0], "@") && !isQueueName(query.Targets[0]) {
		return pbstext.Option{Letter: 'q', Value: query.Targets[0]}.Illegal("a queue's name begins with a letter")
	}
	lines, err := listJobs(c, query)
	failed := failures{Console: c}
	for _, line := range lines {
		if line.Error != nil {
			failed.addTarget(line)
		} else if line.Job != nil && !slices.ContainsFunc(conditions, func(holds condition) bool { return !holds(line.Job) }) {
			c.Printf("%s\n", line.Job.ID.On(c.Client.Server))
		}
	}
	return cmp.Or(err, error(failed.last))
}

func conditionOf(c *console.Console, o pbstext.Option) (condition, error) {
	type J = model.JobStatus
	unless := func(bad bool, wanted string) error { return pick(bad, o.Illegal(wanted), nil) }
	switch v := o.Value; o.Letter {
	case 'h':
		holds, err := model.ParseHolds(v)
		return func(j *J) bool { return j.Detail.Holds == holds }, unless(err != nil, "write n, or letters from u, o and s")
	case 'r':
		return func(j *J) bool { return j.Detail.NoRerun == (v == "n") }, unless(v != "y" && v != "n", "write y or n")
	case 's':
		return func(j *J) bool { return strings.Contains(v, j.Letter(c.Client.Dialect())) }, unless(v == "" || strings.Trim(v, "BCEFHMQRSTUWX") != "", "write letters such as QH")
	case 'p':
		meets, text := cutRelation(v)
		priority, err := strconv.Atoi(text)
		return func(j *J) bool { return meets(cmp.Compare(j.Detail.Priority, priority)) }, unless(err != nil, "write a number, such as .gt.0")
	case 'a':
		return timeCondition(o, "a"+v)
	case 't':
		return timeCondition(o, v)
	case 'l':
		return resourceCondition(c, o)
	}
	return map[byte]condition{
		'N': func(j *J) bool { return j.Name == o.Value },
		'A': func(j *J) bool { return j.Detail.Account == o.Value },
		'P': func(j *J) bool { return cmp.Or(j.Detail.Project, model.DefaultProject) == o.Value },
		'e': func(j *J) bool { return !j.Detail.Routing },
		'H': func(j *J) bool { return j.State == model.Finished },
		'J': func(j *J) bool { return j.ID.IsArray() || j.ID.IsMember() },
	}[o.Letter], nil
}

// cutRelation takes off a leading OP, and gives a test of a comparison's sign. Without one, that is for equality.
func cutRelation(text string) (meets func(sign int) bool, rest string) {
	for op, signs := range map[string][]int{".eq.": {0}, ".ne.": {-1, 1}, ".lt.": {-1}, ".le.": {-1, 0}, ".gt.": {1}, ".ge.": {0, 1}} {
		if rest, found := strings.CutPrefix(text, op); found {
			return func(sign int) bool { return slices.Contains(signs, sign) }, rest
		}
	}
	return func(sign int) bool { return sign == 0 }, text
}

func timeCondition(o pbstext.Option, text string) (condition, error) {
	which, text := text[:min(len(text), 1)], text[min(len(text), 1):]
	meets, text := cutRelation(text)
	// What is left out is today's, where for qsub it would be the next such time.
	if digits, _, _ := strings.Cut(text, "."); len(digits) >= len("hhmm") && len(digits) <= len("MMDDhhmm") {
		text = time.Now().Format("20060102")[:len("CCYYMMDDhhmm")-len(digits)] + text
	}
	at, ok := pbstext.ParseDateTime(text, time.Now())
	if !ok || !strings.ContainsAny(which, "acemqst") {
		return nil, o.Illegal(pick(o.Letter == 't', "write one of a, c, e, m, q, s and t, and then ", "write ") + "such as .gt.12241500")
	}
	return func(j *model.JobStatus) bool {
		d := j.Detail
		own := map[string]model.Time{"a": d.NotBefore, "c": d.Created, "q": d.Created, "e": d.Eligible, "m": d.Modified, "s": d.Started, "t": estimatedStart(j)}[which]
		return own != 0 && meets(cmp.Compare(int64(own/1000), at.Unix()))
	}, nil
}

// resourceCondition counts a number that a job has not asked for as zero, as OpenPBS does.
func resourceCondition(c *console.Console, o pbstext.Option) (condition, error) {
	catalog, err := c.Client.Resources()
	if err != nil {
		return nil, err
	}
	var wanted resource.List
	var tests []func(int) bool
	for item := range strings.SplitSeq(o.Value, ",") {
		parts := regexp.MustCompile(`^ *([^.]+)(\.(?:eq|ne|lt|le|gt|ge)\..+)$`).FindStringSubmatch(item)
		if parts == nil {
			return nil, o.Illegal("write such as ncpus.gt.4")
		}
		meets, text := cutRelation(parts[2])
		value, err := catalog.Parse(parts[1], text)
		if wanted, tests = append(wanted, value), append(tests, meets); err != nil {
			return nil, worded(c, err)
		}
	}
	return func(j *model.JobStatus) bool {
		has := slices.Concat(j.Detail.Resources, j.Detail.ResourceList(model.OpenPBS))
		for i, value := range wanted {
			if own := has.Get(value.Name); !tests[i](pick(value.Type.Numeric(), cmp.Compare(own.Amount, value.Amount), cmp.Compare(own.Text, value.Text))) {
				return false
			}
		}
		return true
	}, nil
}
