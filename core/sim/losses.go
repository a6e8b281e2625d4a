package sim

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// Loss is the jobs that one cause kept out of the figures.
type Loss struct {
	Jobs int `json:"jobs"`
	// Cause is worded as it was for First.
	Cause string `json:"cause"`
	First string `json:"first"`
}

// Losses takes causes that differ only in their numbers for one. Its zero value is empty.
type Losses struct {
	places map[string]int
	all    []Loss
}

// Add counts one job.
func (l *Losses) Add(id, cause string) {
	key := strings.Join(strings.FieldsFunc(cause, unicode.IsDigit), "0")
	if _, known := l.places[key]; !known {
		if l.places == nil {
			l.places = map[string]int{}
		}
		l.places[key], l.all = len(l.all), append(l.all, Loss{Cause: cause, First: id})
	}
	l.all[l.places[key]].Jobs++
}

// List has the commonest cause first.
func (l *Losses) List() []Loss {
	list := append([]Loss{}, l.all...)
	slices.SortFunc(list, func(a, b Loss) int { return cmp.Or(b.Jobs-a.Jobs, cmp.Compare(a.Cause, b.Cause)) })
	return list
}
