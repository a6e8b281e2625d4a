// Package pbs is the commands of TORQUE and OpenPBS.
package pbs

import (
	"errors"
	"fmt"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

// Commands lists them.
func Commands() []console.Command {
	return []console.Command{qsubCommand(), qstatCommand(), qdelCommand(), qholdCommand(), qrlsCommand(), qsigCommand(), pbsnodesCommand(), qmgrCommand(),
		qalterCommand(), qmoveCommand(), tracejobCommand(), qrunCommand(), qorderCommand(), rsubCommand(), rstatCommand(), rdelCommand(), pingdCommand(), pbsdshCommand(), tmrshCommand(), rshCommand()}
}

// torqueError is the exit status and the words that programs know a refusal by.
func torqueError(code model.Code) (status int, words string) {
	known, found := map[model.Code]struct {
		status int
		words  string
	}{
		model.BadJobID:           {1, "illegally formed job identifier"},
		model.BadSyntax:          {27, "Command syntax invalid"},
		model.NotHeld:            {70, "The requested state can't be set from the job's current state"},
		model.Unavailable:        {111, ""},
		model.UnknownJob:         {153, "Unknown Job Id Error"},
		model.UnknownAttribute:   {154, "Undefined attribute "},
		model.Forbidden:          {159, "Unauthorized Request "},
		model.BadSignal:          {167, "Unknown/illegal signal name"},
		model.BadValue:           {168, "Illegal attribute or resource value"},
		model.Unsupported:        {168, "Illegal attribute or resource value"},
		model.WhileRunning:       {169, "Cannot modify attribute while job running "},
		model.WrongState:         {170, "Request invalid for state of job"},
		model.UnknownQueue:       {172, "Unknown queue"},
		model.QueueDisabled:      {175, "Queue is not enabled"},
		model.BadUser:            {177, "Bad UID for job execution"},
		model.UnknownResource:    {189, "Unknown resource type "},
		model.OverLimit:          {190, "Job exceeds queue resource limits"},
		model.TooLarge:           {190, "Job exceeds queue resource limits"},
		model.NoDefaultQueue:     {191, "No default queue specified"},
		model.BadGroup:           {199, "Bad GID for job execution"},
		model.BadDependency:      {208, "Invalid Job Dependency"},
		model.BadArray:           {235, "Bad Job Array Request"},
		model.UnknownNode:        {1, "Unknown node "},
		model.RouteOnly:          {174, "Access to queue is denied"},
		model.NoRoute:            {193, "Job rejected by all possible destinations (check syntax, queue resources, ...)"},
		model.QueueFull:          {200, "Maximum number of jobs already in queue"},
		model.UserQueueFull:      {228, "Maximum number of jobs already in queue for user"},
		model.CannotRun:          {198, "Resource temporarily unavailable"},
		model.BadRule:            {30, "Undefined iCalendar syntax"},
		model.UnknownReservation: {236, "Unknown Reservation Id"},
		model.BadTime:            {238, "Bad time specification(s)"},
	}[code]
	if !found {
		return 1, ""
	}
	return known.status, known.words
}

func status(err error) int {
	if _, is := errors.AsType[pbstext.UsageError](err); is {
		return 2
	} else if _, is := errors.AsType[pbstext.VariableError](err); is {
		return 3
	}
	status, _ := torqueError(model.AsError(err).Code)
	return status
}

// worded puts TORQUE's words before Purser's own.
func worded(err error) error {
	if err == nil {
		return nil
	}
	if _, words := torqueError(model.AsError(err).Code); words != "" {
		return fmt.Errorf("%s MSG=%w", words, err)
	}
	return err
}

// failures lets a command go on after a bad operand, and still exit by it.
type failures struct {
	*console.Console
	last console.Exit
}

func (f *failures) add(err error, format string, args ...any) {
	f.Warnf(f.Name+": "+format, args...)
	f.last = console.Exit(status(err))
}

// eachOption calls take for every option, and returns the operands.
func eachOption(args []string, spec string, take func(pbstext.Option) error) ([]string, error) {
	options, operands, err := pbstext.Getopt(args, spec)
	for _, option := range options {
		if err := take(option); err != nil {
			return nil, err
		}
	}
	return operands, err
}

// checkServer refuses the name of another server. It needs an earlier answer from this one.
func checkServer(c *console.Console, name string) error {
	if name != "" && !model.SameHost(name, c.Client.Server) {
		return fmt.Errorf("this server is %s, not %q", c.Client.Server, name)
	}
	return nil
}
