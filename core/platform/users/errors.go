package users

import (
	"errors"
	"fmt"

	"purser/core/platform/sssd"
)

// Problem classifies an Error.
type Problem int

const (
	// BadUser means that this host does not know the user.
	BadUser Problem = iota
	// BadGroup means that this host does not know the group, or that the user is not a member of it.
	BadGroup
	// NoAnswer means that NSS failed, was slow, or could not reach the directory. A later look-up may succeed.
	NoAnswer
	// OtherUser means that a daemon without root was called by a user other than its own.
	OtherUser
)

// Error is a failure that callers may need to tell from others.
type Error struct {
	Problem Problem
	Message string
	// subject is what could not be looked up, if Message says only why.
	subject string
	// missingDuring has the states of SSSD during a look-up that found nothing, if that is why there is no answer.
	missingDuring []sssd.Status
}

func (e *Error) Error() string {
	if e.subject != "" {
		return e.subject + " cannot be looked up now: " + e.Message
	}
	return e.Message
}

// HasProblem tells whether err is an Error with that problem.
func HasProblem(err error, problem Problem) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Problem == problem
}

func errorf(problem Problem, format string, args ...any) error {
	return &Error{Problem: problem, Message: fmt.Sprintf(format, args...)}
}

// explain adds to a failed look-up what was looked for. It leaves any other error as it is.
func explain(err error, subject string) error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Problem == NoAnswer {
		return &Error{Problem: NoAnswer, Message: failure.Message, subject: subject}
	}
	return err
}
