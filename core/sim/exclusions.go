package sim

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// Exclusion counts the jobs that are left out of the figures for one cause.
type Exclusion struct {
	Jobs int `json:"jobs"`
	// Cause is worded as it was for the job First.
	Cause string `json:"cause"`
	// First is the id of the first job that had this cause.
	First string `json:"first"`
}

// Exclusions counts jobs by cause. Causes that differ only in their numbers count as one. The zero value is ready
// to use.
type Exclusions struct {
	indexByKey map[string]int
	all        []Exclusion
}

// Add counts one job under a cause.
func (e *Exclusions) Add(id, cause string) {
	if e.indexByKey == nil {
		e.indexByKey = map[string]int{}
	}
	key := strings.Join(strings.FieldsFunc(cause, unicode.IsDigit), "0")
	if _, known := e.indexByKey[key]; !known {
		e.indexByKey[key] = len(e.all)
		e.all = append(e.all, Exclusion{Cause: cause, First: id})
	}
	e.all[e.indexByKey[key]].Jobs++
}

// List returns the causes, the most common first.
func (e *Exclusions) List() []Exclusion {
	list := append([]Exclusion{}, e.all...)
	slices.SortFunc(list, func(a, b Exclusion) int { return cmp.Or(b.Jobs-a.Jobs, cmp.Compare(a.Cause, b.Cause)) })
	return list
}
