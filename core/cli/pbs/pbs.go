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
		pingdCommand(), pbsdshCommand(), tmrshCommand(), rshCommand()}
}

// torqueError is the exit status and the words that programs know a refusal by.
func torqueError(code model.Code) (status int, words string) {
	switch code {
	case model.BadJobID:
		return 1, "illegally formed job identifier"
	case model.BadSyntax:
		return 27, "Command syntax invalid"
	case model.NotHeld:
		return 70, "The requested state can't be set from the job's current state"
	case model.Unavailable:
		return 111, ""
	case model.UnknownJob:
		return 153, "Unknown Job Id Error"
	case model.UnknownAttribute:
		return 154, "Undefined attribute "
	case model.Forbidden:
		return 159, "Unauthorized Request "
	case model.BadSignal:
		return 167, "Unknown/illegal signal name"
	case model.BadValue, model.Unsupported:
		return 168, "Illegal attribute or resource value"
	case model.WrongState:
		return 170, "Request invalid for state of job"
	case model.UnknownQueue:
		return 172, "Unknown queue"
	case model.QueueDisabled:
		return 175, "Queue is not enabled"
	case model.BadUser:
		return 177, "Bad UID for job execution"
	case model.UnknownResource:
		return 189, "Unknown resource type "
	case model.OverLimit, model.TooLarge:
		return 190, "Job exceeds queue resource limits"
	case model.NoDefaultQueue:
		return 191, "No default queue specified"
	case model.BadGroup:
		return 199, "Bad GID for job execution"
	case model.BadDependency:
		return 208, "Invalid Job Dependency"
	case model.BadArray:
		return 235, "Bad Job Array Request"
	case model.UnknownNode:
		return 1, "Unknown node "
	}
	return 1, ""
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
