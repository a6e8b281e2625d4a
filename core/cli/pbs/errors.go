package pbs

import (
	"errors"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/platform/hint"
)

// These exit statuses are the same in every dialect.
const (
	usageStatus       = 2
	badVariableStatus = 3
)

func isUsageError(err error) bool {
	_, ok := errors.AsType[pbstext.UsageError](err)
	return ok
}

// exitStatus returns the status with which most commands exit after an error.
func exitStatus(c *console.Console, err error) int {
	if isUsageError(err) {
		return usageStatus
	}
	if _, ok := errors.AsType[pbstext.VariableError](err); ok {
		return badVariableStatus
	}
	return tableOf(c).Refusal(err).Status
}

// wrapError puts the dialect's message before Purser's own. It returns nil for nil.
func wrapError(c *console.Console, err error) error { return tableOf(c).WrapError(err) }

// wrapSubmitError is wrapError for qsub.
func wrapSubmitError(c *console.Console, err error) error { return tableOf(c).WrapSubmitError(err) }

// failures reports the operands that a command could not act on, so that it can go on with the others.
type failures struct {
	*console.Console
	// last is the exit status for the latest failure, and 0 if there was none. The command returns it as its error.
	last console.Exit
}

// add prints a message, and takes the exit status from err.
func (f *failures) add(err error, format string, args ...any) {
	f.Warnf(f.Name+": "+format, args...)
	f.last = console.Exit(exitStatus(f.Console, err))
}

// addOperand reports a failure to act on one job or reservation.
func (f *failures) addOperand(id string, err error) {
	failure := dialect.OperandFailure{Command: f.Name, Operand: id, FullID: fullID(f.Console, id), Err: err}
	f.add(err, "%s", tableOf(f.Console).OperandMessage(failure))
	// The advice has a line of its own, because programs may know the whole of the first.
	if advice := pbstext.SubjobAdvice(id); advice != "" {
		f.Warnf("%s: %s", f.Name, advice)
	}
}

// addTarget reports a job or a queue for which a listing has an error.
func (f *failures) addTarget(line api.JobLine) {
	if line.Error.Code == model.UnknownQueue {
		f.add(line.Error, "Unknown queue destination %s", line.Target)
		suggestQueues(f.Console, line.Target)
	} else {
		f.addOperand(line.Target, line.Error)
	}
}

// suggestQueues follows the message about an unknown queue with the queues that exist. It uses a line of its own,
// because programs may know the whole of the first.
func suggestQueues(c *console.Console, typed string) {
	queues, _ := c.Client.Queues() // Without them, there is nothing to suggest.
	var names []string
	for _, queue := range queues {
		names = append(names, queue.Name)
	}
	name, _, _ := strings.Cut(typed, "@")
	if choices := hint.Choices(name, "queues", names); choices != "" {
		choices = strings.Replace(choices, "the only one", "the only queue", 1)
		c.Warnf("%s: %s", c.Name, strings.TrimPrefix(choices, "; "))
	}
}

// fullID adds the server's name to an id that has none.
func fullID(c *console.Console, id string) string {
	if strings.ContainsAny(id, ".@") {
		return id
	}
	return id + "." + c.Client.Server
}
