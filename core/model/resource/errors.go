package resource

import "fmt"

// Problem classifies an Error.
type Problem int

// What can be wrong with a resource.
const (
	UnknownName Problem = iota
	BadValue
	BadSyntax
	TwoLayouts
	NotInChunk
)

// Error is a resource that could not be read, and why.
type Error struct {
	Problem  Problem
	Resource string
	Detail   string
}

func (e *Error) Error() string { return e.Resource + ": " + e.Detail }

func errorf(problem Problem, name, format string, args ...any) error {
	return &Error{problem, name, fmt.Sprintf(format, args...)}
}
