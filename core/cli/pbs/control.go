package pbs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

const rangeHelp = "  -t RANGE    only these members of an array; 12[3-7] says the same\n"

func qdelCommand() console.Command {
	return console.Command{Name: "qdel", Summary: "Delete jobs", Run: qdel, Status: status, Usage: "qdel [-p|-W force|-W SECONDS] [-m MESSAGE] [-t RANGE] JOB...|all", Options: `
A running job gets TERM, then KILL, and keeps its resources until its nodes
confirm that it is gone. all means all of yours or, for an operator, everyone's.
  -W SECONDS  the time between TERM and KILL
  -W force    kill the job and end it at once, even if its node is unreachable
  -p          the same, as TORQUE has it (operators)
  -W suppress_email=N
              send mail about the first N jobs only; about none if N is -1
  -m MESSAGE  add this to the job's comment
  -a          do not wait for the job to end; qdel never does
  -b SECONDS  keep trying for this long to reach the server
` + rangeHelp}
}

func qdel(c *console.Console, args []string) error {
	var request api.Control
	mailed := 0
	operands, err := eachOption(args, "ab:cpm:t:W:x", func(o pbstext.Option) (err error) {
		count, limitsMail := strings.CutPrefix(o.Value, "suppress_email=")
		switch {
		case o.Letter == 'c' || o.Letter == 'x':
			return pbstext.Usagef("-%c is not supported: finished jobs stay in the history for job_history_duration", o.Letter)
		case o.Letter != 'W':
			return controlOption(c, &request, o)
		case o.Value == "force":
			c.Client.Speak(model.OpenPBS)
			request.Kill = true
		case limitsMail:
			c.Client.Speak(model.OpenPBS)
			mailed, err = strconv.Atoi(count)
		default:
			var seconds int64
			seconds, err = strconv.ParseInt(o.Value, 10, 32)
			request.Grace = &seconds
		}
		return pick(err != nil, o.Illegal("write force, suppress_email=N or a number of seconds"), nil)
	})
	if err != nil {
		return err
	}
	isAll := func(operand string) bool { return operand == "all" || operand == "ALL" }
	if request.All = slices.ContainsFunc(operands, isAll); request.All && request.Indices != nil {
		return pbstext.Usagef("-t goes with an array, not with all")
	}
	operands, failed := slices.DeleteFunc(operands, isAll), failures{Console: c}
	if mailed > 0 && mailed < len(operands) {
		first := request
		first.All = false
		err, operands, request.Quiet = failed.control("delete", first, operands[:mailed]), operands[mailed:], true
	}
	request.Quiet = request.Quiet || mailed < 0 || mailed > 0 && request.All
	return cmp.Or(err, failed.control("delete", request, operands), error(failed.last))
}

const holdsHelp = "\n  -h HOLDS    letters from u (user, the default), and for operators o and s\n" + rangeHelp

func qholdCommand() console.Command {
	return controlCommand("hold", "h:t:", console.Command{Name: "qhold", Summary: "Keep jobs from starting", Usage: "qhold [-h HOLDS] [-t RANGE] JOB...", Options: holdsHelp})
}

func qrlsCommand() console.Command {
	return controlCommand("release", "h:t:", console.Command{Name: "qrls", Summary: "Release held jobs", Usage: "qrls [-h HOLDS] [-t RANGE] JOB...", Options: `
Each hold has an owner, and purser why lists them. qrls fails if it releases none.
  -h HOLDS    u (the user's, the default) or, for operators: o and s (an
              operator's), h (a hook's), r (a restore's), f (after failed starts).
              qstat shows the last three as s. s also releases h or f, if the job
              has no other hold that shows as s
` + rangeHelp})
}

func qrerunCommand() console.Command {
	return controlCommand("rerun", "fW:", console.Command{Name: "qrerun", Summary: "End running jobs and queue them again (operators)", Usage: "qrerun [-f|-W force] JOB...", Options: `
A job keeps its place in the line, and its next run adds to its output. One that
was submitted with -r n is refused.
  -f, -W force  do not wait for its nodes, on which the old run may linger
`})
}

func qmsgCommand() console.Command {
	return console.Command{Name: "qmsg", Summary: "Add a line to the output of running jobs", Usage: "qmsg [-E] [-O] MESSAGE JOB...", Status: status, Options: `
  -E  to standard error, which is the default
  -O  to standard output
`, Run: func(c *console.Console, args []string) error {
		var given letters
		operands, err := eachOption(args, "EO", func(o pbstext.Option) error { given += letters(o.Letter); return nil })
		if err != nil || len(operands) == 0 {
			return cmp.Or(err, pbstext.Usagef("give a message and a job"))
		}
		request := api.Control{Message: operands[0]}
		if given.has("O") {
			request.Streams = []model.Stream{model.Stdout}
		}
		if given.has("E") || given == "" {
			request.Streams = append(request.Streams, model.Stderr)
		}
		return control(c, "message", request, operands[1:])
	}}
}

func qsigCommand() console.Command {
	return console.Command{Name: "qsig", Summary: "Signal, suspend or resume running jobs", Usage: "qsig [-a] [-s SIGNAL] JOB...", Status: status, Options: `
  -s SIGNAL  a name or a number (TERM), for the job's processes on its first node;
             or, for operators, suspend or resume
  -a         do not wait for the signal to arrive; qsig never does

A suspended job lends out its cores, keeps its memory and GPUs, and uses no
walltime. It resumes when the same cores are free again.
`, Run: func(c *console.Console, args []string) error {
		name := "TERM"
		operands, err := eachOption(args, "as:", func(o pbstext.Option) error { name = pick(o.Letter == 's', o.Value, name); return nil })
		if err != nil {
			return err
		} else if name == "suspend" || name == "resume" {
			return control(c, name, api.Control{}, operands)
		}
		number, notNumber := strconv.Atoi(name)
		if word := strings.TrimPrefix(strings.ToUpper(name), "SIG"); notNumber != nil && word != "NULL" {
			if number = int(unix.SignalNum("SIG" + word)); number == 0 {
				return worded(c, model.Errorf(model.BadSignal, "%q", name))
			}
		}
		return control(c, "signal", api.Control{Signal: number}, operands)
	}}
}

func controlCommand(action, spec string, command console.Command) console.Command {
	command.Status = status
	command.Run = func(c *console.Console, args []string) error {
		var request api.Control
		operands, err := eachOption(args, spec, func(o pbstext.Option) error { return controlOption(c, &request, o) })
		if err != nil {
			return err
		}
		return control(c, action, request, operands)
	}
	return command
}

func controlOption(c *console.Console, request *api.Control, o pbstext.Option) (err error) {
	if err := letters(o.Letter).decide(c, "fpt", "W"); err != nil {
		return err
	}
	switch o.Letter {
	case 'p', 'f', 'W':
		if request.Force = true; o.Letter == 'W' && o.Value != "force" {
			return o.Illegal("write force")
		}
	case 'b':
		return setPatience(c, o)
	case 'm':
		request.Message = o.Value
	case 'h':
		allowed, advice := model.ManualHolds, "write letters from u, o and s"
		if c.Name == "qrls" {
			allowed, advice = allowed|model.AutomaticHolds, "write letters from u, o, s, h, r and f"
		}
		err := request.Holds.UnmarshalText([]byte(o.Value))
		if err != nil || request.Holds == 0 || request.Holds&^allowed != 0 {
			return o.Illegal(advice)
		}
	case 't':
		if request.Indices, err = resource.ParseSet(o.Value); err != nil {
			return worded(c, model.Errorf(model.BadArray, "-t: %v", err))
		}
	}
	return nil
}

func setPatience(c *console.Console, o pbstext.Option) error {
	seconds, err := strconv.ParseUint(o.Value, 10, 31)
	c.Client.Patience = time.Duration(seconds) * time.Second
	return pick(err != nil, o.Illegal("write a number of seconds"), nil)
}

// control acts on the good ids, and exits by the last bad one.
func control(c *console.Console, action string, request api.Control, operands []string) error {
	failed := failures{Console: c}
	return cmp.Or(failed.control(action, request, operands), error(failed.last))
}

// control returns an error only if the command cannot go on.
func (f *failures) control(action string, request api.Control, operands []string) error {
	if len(operands) == 0 && !request.All {
		return pbstext.Usagef("name a job")
	}
	var whole []string
	for _, operand := range operands {
		ref, members, err := model.ParseMembers(strings.TrimSpace(operand))
		if err == nil && members == nil {
			request.Jobs, whole = append(request.Jobs, ref), append(whole, operand)
			continue
		}
		some := request
		if err == nil {
			some.Jobs, some.All = []model.JobRef{ref}, false
			some.Indices, err = members.Indices()
		}
		if err != nil {
			f.addAbout(operand, err)
		} else if err := f.send(action, some, []string{operand}); err != nil {
			return err
		}
	}
	if len(whole) == 0 && !request.All {
		return nil
	}
	return f.send(action, request, whole)
}

func (f *failures) send(action string, request api.Control, operands []string) error {
	answer, err := f.Client.Control(action, request)
	for i, refusal := range answer.Refusals {
		if refusal != nil {
			f.addAbout(operands[i], refusal)
		}
	}
	return worded(f.Console, err)
}
