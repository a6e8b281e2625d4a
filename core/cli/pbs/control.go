package pbs

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

func qdelCommand() console.Command {
	return console.Command{
		Name:    "qdel",
		Summary: "Delete jobs",
		Run:     qdel,
		Status:  exitStatus,
		Usage: "qdel [-p|-W force|-W SECONDS] [-m MESSAGE] [-t RANGE] JOB...|all\n" +
			"qdel [-p|-W force|-W SECONDS] [-m MESSAGE] -u USER[,USER...]",
		Options: `
A running job gets TERM, and then KILL. It keeps its resources until its nodes
confirm that it is gone. qdel does not wait for that.

"qdel all" deletes all of your jobs. For an operator, it deletes everyone's
jobs.

Options:
  -t RANGE    delete only these subjobs of an array, such as 3-7
  -u USER     delete all the jobs of USER, or of several users with commas
              between them. Only an operator may name another user
  -m MESSAGE  add MESSAGE to the job's comment
  -W SECONDS  the time from TERM to KILL (default: the job's kill_delay)
  -W force    kill the job and end it at once, even if its node cannot be
              reached
  -p          TORQUE's form of -W force (operators only)
  -W suppress_email=N
              send mail only about the first N jobs, or about none if N is -1
  -b SECONDS  how long to keep trying to reach the head (default: 30)
  -a          accepted for compatibility, and has no effect

Examples:
  qdel 12 13
      Delete jobs 12 and 13.
  qdel '14[3-7]'
      Delete subjobs 3 to 7 of the array 14[].
  qdel -u "$(whoami)"
      Delete all of your jobs, whether they wait or run.
`,
	}
}

// qdelOptions is what the options of qdel ask for.
type qdelOptions struct {
	request api.ControlRequest
	// mailLimit is the number of jobs about which mail is sent. If it is 0 there is no limit, and below 0 no mail.
	mailLimit int
}

func (q *qdelOptions) parseOption(c *console.Console, o pbstext.Option) error {
	if o.Letter == 'c' || o.Letter == 'x' {
		return pbstext.Usagef(
			"-%c is not supported: finished jobs stay in the history for job_history_duration", o.Letter)
	}
	if o.Letter == 'u' {
		return q.addUsers(o)
	}
	if o.Letter != 'W' {
		return controlOption(c, &q.request, o)
	}
	var err error
	count, limitsMail := strings.CutPrefix(o.Value, "suppress_email=")
	switch {
	case o.Value == "force":
		c.Client.SetDialect(model.OpenPBS)
		q.request.Kill = true
	case limitsMail:
		c.Client.SetDialect(model.OpenPBS)
		q.mailLimit, err = strconv.Atoi(count)
	default:
		var seconds int64
		seconds, err = strconv.ParseInt(o.Value, 10, 32)
		q.request.Grace = &seconds
	}
	if err != nil {
		return o.Illegal("write force, suppress_email=N or a number of seconds")
	}
	return nil
}

// addUsers reads -u. An empty name, as from a variable that is not set, must not come to mean everyone.
func (q *qdelOptions) addUsers(o pbstext.Option) error {
	for user := range strings.SplitSeq(o.Value, ",") {
		user = strings.TrimSpace(user)
		if user == "" {
			return o.Illegal("write a user's name, or several with commas between them")
		}
		q.request.Users = append(q.request.Users, user)
	}
	return nil
}

func qdel(c *console.Console, args []string) error {
	var options qdelOptions
	operands, err := eachOption(args, "ab:cpm:t:u:W:x", func(o pbstext.Option) error {
		return options.parseOption(c, o)
	})
	if err != nil {
		return pbstext.WithOptionAdvice(err, args, "for one user's jobs, write qdel -u USER", "--user", "--me")
	}
	request := options.request
	mailLimit := options.mailLimit
	isAll := func(operand string) bool { return operand == "all" || operand == "ALL" }
	request.All = slices.ContainsFunc(operands, isAll) || request.Users != nil
	if request.All && request.Indices != nil {
		return pbstext.Usagef("-t needs an array's id, and cannot be used with all or -u")
	}
	operands = slices.DeleteFunc(operands, isAll)
	if request.Users != nil && len(operands) > 0 {
		return pbstext.Usagef("-u deletes all of a user's jobs, so it cannot be used with a job's id")
	}
	failed := failures{Console: c}
	// The jobs with mail and those without go in two requests. The second is sent even if the first fails.
	var firstErr error
	if mailLimit > 0 && mailLimit < len(operands) {
		first := request
		first.All = false
		firstErr = failed.control("delete", first, operands[:mailLimit])
		operands = operands[mailLimit:]
		request.Quiet = true
	}
	if mailLimit < 0 || mailLimit > 0 && request.All {
		request.Quiet = true
	}
	err = failed.control("delete", request, operands)
	if firstErr != nil {
		return firstErr
	}
	if err != nil {
		return err
	}
	return failed.last
}

func qholdCommand() console.Command {
	return controlCommand("hold", "h:t:", console.Command{
		Name:    "qhold",
		Summary: "Keep jobs from starting",
		Usage:   "qhold [-h HOLDS] [-t RANGE] JOB...",
		Options: `
A held job stays in its queue, but does not start until qrls releases it.

Options:
  -h HOLDS  the holds to set (default: u). u is a user hold. Operators may also
            set o (other) and s (system)
  -t RANGE  hold only these subjobs of an array, such as 3-7

Examples:
  qhold 12
      Hold job 12.
  qhold '14[3-7]'
      Hold subjobs 3 to 7 of the array 14[].
`,
	})
}

func qrlsCommand() console.Command {
	return controlCommand("release", "h:t:", console.Command{
		Name:    "qrls",
		Summary: "Release held jobs",
		Usage:   "qrls [-h HOLDS] [-t RANGE] JOB...",
		Options: `
A job can have several holds, and starts only when all are released. "purser why
JOB" lists them. qrls fails if it releases no hold.

Options:
  -h HOLDS  the holds to release, as letters from the list below (default: u)
  -t RANGE  release only these subjobs of an array, such as 3-7

Holds:
  u         set by the user
  o, s      set by an operator
  h         set by a hook
  r         set by a restore from a backup
  f         set by the head, after the job failed to start too often

Only operators can release holds other than u. qstat shows h, r and f as s.
"qrls -h s" also releases h or f, if the job has no other hold that shows as s.

Examples:
  qrls 12
      Release your own hold on job 12.
  qrls -h h 12
      Release the hold that a hook has set.
`,
	})
}

func qrerunCommand() console.Command {
	return controlCommand("rerun", "fW:", console.Command{
		Name:    "qrerun",
		Summary: "Stop running jobs and requeue them (operators)",
		Usage:   "qrerun [-f|-W force] JOB...",
		Options: `
A requeued job keeps its position in the queue order. Its next run appends to
its output files. A job that was submitted with -r n cannot be requeued.

Options:
  -f, -W force  requeue at once, without waiting for the job's nodes. The old
                run may continue on a node that cannot be reached

Examples:
  qrerun 12
      Stop job 12, and run it again from the start.
`,
	})
}

func qmsgCommand() console.Command {
	return console.Command{
		Name:    "qmsg",
		Summary: "Add a line to the output of running jobs",
		Usage:   "qmsg [-E] [-O] MESSAGE JOB...",
		Status:  exitStatus,
		Options: `
Options:
  -E  write to the job's standard error (the default)
  -O  write to the job's standard output

Examples:
  qmsg 'The file system is slow today' 12
      Add this line to the standard error of job 12.
`,
		Run: qmsg,
	}
}

func qmsg(c *console.Console, args []string) error {
	given, operands, err := parseFlags(args, "EO")
	if err != nil {
		return err
	}
	if len(operands) == 0 {
		return pbstext.Usagef("give a message and a job")
	}
	request := api.ControlRequest{Message: operands[0]}
	if given.has("O") {
		request.Streams = []model.Stream{model.Stdout}
	}
	if given.has("E") || given == "" {
		request.Streams = append(request.Streams, model.Stderr)
	}
	return control(c, "message", request, operands[1:])
}

func qsigCommand() console.Command {
	return console.Command{
		Name:    "qsig",
		Summary: "Signal, suspend or resume running jobs",
		Usage:   "qsig [-a] [-s SIGNAL] JOB...",
		Status:  exitStatus,
		Options: `
qsig sends a signal to a job's processes on its first node. It does not wait for
the signal to arrive.

Operators can also suspend and resume jobs. A suspended job keeps its memory and
GPUs, and uses no walltime. Other jobs may use its cores. After "qsig -s
resume", it continues as soon as the same cores are free.

Options:
  -s SIGNAL  a signal's name or number, or suspend or resume (default: TERM)
  -a         accepted for compatibility, and has no effect

Examples:
  qsig -s USR1 12
      Send SIGUSR1 to job 12.
`,
		Run: qsig,
	}
}

func qsig(c *console.Console, args []string) error {
	name := "TERM"
	operands, err := eachOption(args, "as:", func(o pbstext.Option) error {
		if o.Letter == 's' {
			name = o.Value
		}
		return nil
	})
	if err != nil {
		return err
	}
	if name == "suspend" || name == "resume" {
		return control(c, name, api.ControlRequest{}, operands)
	}
	number, ok := parseSignal(name)
	if !ok {
		return wrapError(c, model.Errorf(model.BadSignal, "%q", name))
	}
	return control(c, "signal", api.ControlRequest{Signal: number}, operands)
}

// parseSignal reads a signal's number, or its name in any case with or without SIG.
func parseSignal(name string) (number int, ok bool) {
	if number, err := strconv.Atoi(name); err == nil {
		return number, true
	}
	word := strings.TrimPrefix(strings.ToUpper(name), "SIG")
	if word == "NULL" {
		return 0, true
	}
	number = int(unix.SignalNum("SIG" + word))
	return number, number != 0
}

// controlCommand completes a command that applies one action to jobs. spec has its options, as for getopt.
func controlCommand(action, spec string, command console.Command) console.Command {
	command.Status = exitStatus
	command.Run = func(c *console.Console, args []string) error {
		var request api.ControlRequest
		operands, err := eachOption(args, spec, func(o pbstext.Option) error { return controlOption(c, &request, o) })
		if err != nil {
			return err
		}
		return control(c, action, request, operands)
	}
	return command
}

// controlOption reads one of the options that qdel, qhold, qrls and qrerun have in common.
func controlOption(c *console.Console, request *api.ControlRequest, o pbstext.Option) (err error) {
	if err := letters(o.Letter).chooseDialect(c, "fpt", "W"); err != nil {
		return err
	}
	switch o.Letter {
	case 'p', 'f', 'W':
		request.Force = true
		if o.Letter == 'W' && o.Value != "force" {
			return o.Illegal("write force")
		}
	case 'b':
		return setRetryTime(c, o)
	case 'm':
		request.Message = o.Value
	case 'h':
		allowed := model.ManualHolds
		advice := "write letters from u, o and s"
		if c.Name == "qrls" {
			allowed |= model.AutomaticHolds
			advice = "write letters from u, o, s, h, r and f"
		}
		err := request.Holds.UnmarshalText([]byte(o.Value))
		if err != nil || request.Holds == 0 || request.Holds&^allowed != 0 {
			return o.Illegal(advice)
		}
	case 't':
		request.Indices, err = resource.ParseSet(o.Value)
		if err != nil {
			return wrapError(c, model.Errorf(model.BadArray, "-t: %v", err))
		}
	}
	return nil
}

// setRetryTime reads -b, which says for how many seconds to keep trying to reach the server.
func setRetryTime(c *console.Console, o pbstext.Option) error {
	seconds, err := strconv.ParseUint(o.Value, 10, 31)
	if err != nil {
		return o.Illegal("write a number of seconds")
	}
	c.Client.RetryFor = time.Duration(seconds) * time.Second
	return nil
}

// control applies an action to jobs. It goes on after a job that is refused, and returns the status of the last one.
func control(c *console.Console, action string, request api.ControlRequest, operands []string) error {
	failed := failures{Console: c}
	if err := failed.control(action, request, operands); err != nil {
		return err
	}
	return failed.last
}

// control applies an action to jobs, and reports those that are refused. An operand such as 12[3-7] takes a request
// of its own, and all others share one. It returns an error only if the command cannot go on.
func (f *failures) control(action string, request api.ControlRequest, operands []string) error {
	if len(operands) == 0 && !request.All {
		return pbstext.Usagef("name a job")
	}
	var whole []string
	for _, operand := range operands {
		ref, members, err := model.ParseMembers(strings.TrimSpace(operand))
		if err != nil {
			f.addOperand(operand, err)
			continue
		}
		if members == nil {
			request.Jobs = append(request.Jobs, ref)
			whole = append(whole, operand)
			continue
		}
		some := request
		some.Jobs = []model.JobRef{ref}
		some.All = false
		some.Indices, err = members.Indices()
		if err != nil {
			f.addOperand(operand, err)
			continue
		}
		if err := f.send(action, some, []string{operand}); err != nil {
			return err
		}
	}
	if len(whole) == 0 && !request.All {
		return nil
	}
	return f.send(action, request, whole)
}

// send makes one request, and reports the jobs that are refused. operands has the user's name for each of its jobs.
func (f *failures) send(action string, request api.ControlRequest, operands []string) error {
	answer, err := f.Client.Control(action, request)
	for i, refusal := range answer.Refusals {
		if refusal != nil {
			f.addOperand(operands[i], refusal)
		}
	}
	return wrapError(f.Console, err)
}
