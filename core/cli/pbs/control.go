package pbs

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

const rangeHelp = "  -t RANGE    only these members of an array\n"

func qdelCommand() console.Command {
	return controlCommand("delete", "pm:t:", console.Command{Name: "qdel", Summary: "Delete jobs", Usage: "qdel [-p] [-m MESSAGE] [-t RANGE] JOB...", Options: `
A running job gets TERM, then KILL, and keeps its resources until its nodes
confirm that it is gone.

  -p          end the job at once, even if its node is unreachable (operators)
  -m MESSAGE  add this to the job's comment
` + rangeHelp})
}

func qholdCommand() console.Command {
	return controlCommand("hold", "h:t:", console.Command{Name: "qhold", Summary: "Keep jobs from starting", Usage: "qhold [-h HOLDS] [-t RANGE] JOB...", Options: `
  -h HOLDS    letters from u (user, the default), and for operators o and s
` + rangeHelp})
}

func qrlsCommand() console.Command {
	return controlCommand("release", "h:t:", console.Command{Name: "qrls", Summary: "Release held jobs", Usage: "qrls [-h HOLDS] [-t RANGE] JOB...", Options: `
  -h HOLDS    letters from u (user, the default), and for operators o and s
` + rangeHelp})
}

func qsigCommand() console.Command {
	return console.Command{Name: "qsig", Summary: "Signal, suspend or resume running jobs", Usage: "qsig [-s SIGNAL] JOB...", Status: status, Options: `
  -s SIGNAL  a name or a number (TERM), for the job's processes on its first node;
             or, for operators, suspend or resume

A suspended job lends out its cores, keeps its memory and GPUs, and uses no
walltime. It resumes when the same cores are free again.
`, Run: func(c *console.Console, args []string) error {
		name := "TERM"
		operands, err := eachOption(args, "s:", func(o pbstext.Option) error { name = o.Value; return nil })
		if err != nil {
			return err
		} else if name == "suspend" || name == "resume" {
			return control(c, name, api.Control{}, operands)
		}
		number, notNumber := strconv.Atoi(name)
		if notNumber != nil {
			if number = int(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))); number == 0 {
				return worded(model.Errorf(model.BadSignal, "%q", name))
			}
		}
		return control(c, "signal", api.Control{Signal: number}, operands)
	}}
}

func controlCommand(action, spec string, command console.Command) console.Command {
	command.Status = status
	command.Run = func(c *console.Console, args []string) error {
		var request api.Control
		operands, err := eachOption(args, spec, func(o pbstext.Option) error { return controlOption(&request, o) })
		if err != nil {
			return err
		}
		return control(c, action, request, operands)
	}
	return command
}

func controlOption(request *api.Control, o pbstext.Option) (err error) {
	switch o.Letter {
	case 'p':
		request.Force = true
	case 'm':
		request.Message = o.Value
	case 'h':
		if request.Holds, err = model.ParseHolds(o.Value); err != nil || request.Holds == 0 {
			return o.Illegal("write letters from u, o and s")
		}
	case 't':
		if request.Indices, err = resource.ParseSet(o.Value); err != nil {
			return worded(model.Errorf(model.BadArray, "-t: %v", err))
		}
	}
	return nil
}

// control acts on the good ids, and exits by the last bad one.
func control(c *console.Console, action string, request api.Control, operands []string) error {
	if len(operands) == 0 {
		return pbstext.Usagef("name a job")
	}
	failed := failures{Console: c}
	operands = slices.DeleteFunc(operands, func(operand string) bool {
		ref, err := model.ParseJobRef(strings.TrimSpace(operand))
		if err != nil {
			failed.add(err, "illegally formed job identifier: %s", operand)
		} else {
			request.Jobs = append(request.Jobs, ref)
		}
		return err != nil
	})
	if len(operands) == 0 {
		return failed.last
	}
	answer, err := c.Client.Control(action, request)
	if err != nil {
		return worded(err)
	}
	for i, refusal := range answer.Refusals {
		switch {
		case refusal == nil:
		case refusal.Code != model.UnknownJob:
			failed.add(refusal, "%v %s", worded(refusal), fullID(c, operands[i]))
		case action == "delete":
			failed.add(refusal, "nonexistent job id: %s", operands[i])
		default:
			failed.add(refusal, "Unknown Job Id Error %s", fullID(c, operands[i]))
		}
	}
	return failed.last
}

func fullID(c *console.Console, id string) string {
	if strings.ContainsAny(id, ".@") {
		return id
	}
	return id + "." + c.Client.Server
}
