package model

import (
	"net/url"
	"slices"
	"strings"
)

// providedVariable records which variables Purser or a hook provided to a job, so that they can be told from the
// user's own. It is a query string of NAME=DIGEST. If the user's own value was replaced, that follows as a second
// NAME=VALUE.
const providedVariable = "PURSER_PROVIDED"

func digest(value string) string { return string(HashOf([]byte(value))[:8]) }

// provisions is the decoded providedVariable.
type provisions url.Values

func (e Environment) provisions() provisions {
	text, _ := e.Lookup(providedVariable)
	values, _ := url.ParseQuery(text) // What cannot be read counts as the user's own.
	return provisions(values)
}

// has is true if the variable still has the value that was provided.
func (p provisions) has(name, value string) bool {
	return len(p[name]) > 0 && p[name][0] == digest(value)
}

// Provide returns the environment with NAME=VALUE entries set, and marked as provided for this job alone.
func (e Environment) Provide(entries ...string) Environment {
	provided := e.provisions()
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		old, isSet := e.Lookup(name)
		switch {
		case !isSet:
			provided[name] = []string{digest(value)}
		case provided.has(name, old):
			provided[name][0] = digest(value)
		case old != value:
			provided[name] = []string{digest(value), old}
		}
	}
	note := providedVariable + "=" + url.Values(provided).Encode()
	if len(provided) == 0 || len(note) > MaxVariable {
		return NewEnvironment(e.Entries(), entries)
	}
	return NewEnvironment(e.Entries(), entries, []string{note})
}

// Impose is Provide for variables that are never the user's own. It forgets whatever values they had.
func (e Environment) Impose(entries ...string) Environment {
	imposed := make(map[string]bool, len(entries))
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		imposed[name] = true
	}
	isImposed := func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return imposed[name]
	}
	return NewEnvironment(slices.DeleteFunc(e.Entries(), isImposed)).Provide(entries...)
}

// WithoutProvided returns the entries without those that were provided for a job and have not been changed since. Where
// one replaced a value of the user's, that value is restored.
func (e Environment) WithoutProvided() []string {
	provided := e.provisions()
	var own []string
	for _, entry := range e.Without(providedVariable).Entries() {
		name, value, _ := strings.Cut(entry, "=")
		if !provided.has(name, value) {
			own = append(own, entry)
		} else if len(provided[name]) > 1 {
			own = append(own, name+"="+provided[name][1])
		}
	}
	return own
}

// WithProvidedFrom returns a task's environment with the values that were provided on the task's own node. What the
// task's caller has changed or unset stays that way.
func (e Environment) WithProvidedFrom(node Environment) Environment {
	callers := e.provisions()
	nodes := node.provisions()
	entries := slices.DeleteFunc(node.Entries(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		old, isSet := e.Lookup(name)
		untouched := callers.has(name, old)
		if !isSet {
			untouched = len(callers[name]) == 0
		}
		return !untouched || !nodes.has(name, value)
	})
	return e.Provide(entries...)
}
