package api

import (
	"strings"

	"purser/core/model"
)

// TraceEntry is something that happened to a job, other than its submission, its last start and its end.
type TraceEntry struct {
	At model.Time `json:"at"`
	// By is a user, or the file and line of a hook.
	By      string       `json:"by,omitempty"`
	Text    string       `json:"text,omitempty"`
	Changes []Difference `json:"changes,omitempty"`
	Hook    bool         `json:"hook,omitempty"`
	// Admitting is true of what hooks did when the job was submitted.
	Admitting bool `json:"admitting,omitempty"`
}

// Difference is a change to one field. An empty value is unset.
type Difference struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

// NewTrace converts a job's trace.
func NewTrace(trace []model.TraceEntry) []TraceEntry {
	return convertAll(trace, func(e model.TraceEntry) TraceEntry {
		changes := convertAll(e.Changes, func(d model.Difference) Difference { return Difference(d) })
		return TraceEntry{At: e.At, By: e.By, Text: e.Text, Changes: changes, Hook: e.Hook, Admitting: e.Admitting}
	})
}

func (d Difference) String() string {
	switch {
	case d.To == "":
		return "unset " + d.Field + " (was " + d.From + ")"
	case d.From == "":
		return "set " + d.Field + " = " + d.To
	}
	return "set " + d.Field + " = " + d.To + " (was " + d.From + ")"
}

func (e TraceEntry) String() string {
	var parts []string
	if e.Text != "" {
		parts = append(parts, e.Text)
	}
	for _, change := range e.Changes {
		parts = append(parts, change.String())
	}
	if e.By == "" {
		return strings.Join(parts, "; ")
	}
	return e.By + ": " + strings.Join(parts, "; ")
}
