package users

import (
	"errors"
	"fmt"
)

// Problem classifies an Error.
type Problem int

const (
	// BadUser means that this host does not know the user.
	BadUser Problem = iota
	// BadGroup means that this host does not know the group, or that the user is not a member of it.
	BadGroup
	// NoAnswer means that NSS did not answer in time. A later look-up may succeed.
	NoAnswer
	// OtherUser means that a daemon without root was called by a user other than its own.
	OtherUser
)

// Error is a failure that callers may need to tell from others.
type Error struct {
	Problem Problem
	Message string
}

func (e *Error) Error() string { return e.Message }

// HasProblem tells whether err is an Error with that problem.
func HasProblem(err error, problem Problem) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Problem == problem
}

func errorf(problem Problem, format string, args ...any) error {
	return &Error{problem, fmt.Sprintf(format, args...)}
}
