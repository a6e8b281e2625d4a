package model

import (
	"slices"
	"strconv"
	"strings"

	"purser/core/resource"
)

// Step is something that happened to a job, other than its submission, its last start and its end.
type Step struct {
	At Time `json:"at"`
	// By is a user, or the place of a hook.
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

func (d Difference) String() string {
	switch {
	case d.To == "":
		return "unset " + d.Field + " (was " + d.From + ")"
	case d.From == "":
		return "set " + d.Field + " = " + d.To
	}
	return "set " + d.Field + " = " + d.To + " (was " + d.From + ")"
}

func (s Step) String() string {
	var parts []string
	if s.Text != "" {
		parts = append(parts, s.Text)
	}
	for _, change := range s.Changes {
		parts = append(parts, change.String())
	}
	return textIf(s.By != "", s.By+": ") + strings.Join(parts, "; ")
}

// Note adds steps to a job's trace. A long trace loses its middle.
func (j *Job) Note(at Time, steps ...Step) {
	const first, most = 30, 100
	for _, step := range steps {
		step.At = at
		if j.Trace = append(slices.Clip(j.Trace), step); len(j.Trace) > most {
			j.Trace = slices.Concat(j.Trace[:first], []Step{{At: j.Trace[first+1].At, Text: "some steps are left out"}}, j.Trace[first+2:])
		}
	}
}

// Origin is what a job was submitted with, of all that a hook may change.
type Origin struct {
	Name      string        `json:"name,omitempty"`
	Queue     string        `json:"queue,omitempty"`
	Account   string        `json:"account,omitempty"`
	Project   string        `json:"project,omitempty"`
	Priority  int           `json:"priority,omitempty"`
	NoRerun   bool          `json:"no_rerun,omitempty"`
	Exclusive bool          `json:"exclusive,omitempty"`
	Given     resource.List `json:"given,omitempty"`
	Chosen    []string      `json:"chosen,omitempty"`
}

// AsSubmitted is Origin or, if nothing has changed, the job as it is.
func (s *Spec) AsSubmitted() Origin {
	return Or(Origin{s.Name, s.Queue, s.Account, s.Project, s.Priority, s.NoRerun, s.Exclusive, s.Given, s.Chosen}, s.Origin)
}

// Restored is the job before any change.
func (s Spec) Restored() Spec {
	o := s.AsSubmitted()
	s.Name, s.Queue, s.Account, s.Project, s.Priority, s.NoRerun, s.Exclusive, s.Given, s.Chosen = o.Name, o.Queue, o.Account, o.Project, o.Priority, o.NoRerun, o.Exclusive, o.Given, o.Chosen
	s.Tags, s.Warnings, s.Origin = nil, nil, nil
	return s
}

// settable lists what can change after submission, by the names that hooks use.
func (s *Spec) settable() []Difference {
	fields := make([]Difference, 0, 24)
	add := func(field, value string) { fields = append(fields, Difference{Field: field, To: value}) }
	for _, pair := range [][2]string{{"name", s.Name}, {"queue", s.Queue}, {"account", s.Account}, {"project", s.Project}, {"group", s.Group},
		{"priority", strconv.Itoa(s.Priority)}, {"rerunnable", strconv.FormatBool(!s.NoRerun)}, {"exclusive", strconv.FormatBool(s.Exclusive)},
		{"not_before", textIf(s.NotBefore != 0, s.NotBefore)}, {"stdout", s.Stdout}, {"stderr", s.Stderr}, {"join", s.Join}, {"keep", s.Keep}, {"discard", s.Discard},
		{"umask", textIf(s.Umask != nil, strconv.FormatInt(int64(Or(0, s.Umask)), 8))}, {"stagein", formatStages(s.StageIn)}, {"stageout", formatStages(s.StageOut)}, {"shell", s.Shell},
		{"mail_points", s.MailPoints}, {"mail_users", s.MailUsers}} {
		add(pair[0], pair[1])
	}
	for _, value := range s.Given {
		add(value.Name, value.Text)
	}
	for _, tag := range s.Tags {
		add("tags."+tag.Name, tag.Text)
	}
	return fields
}

// Differences lists what has been set anew since an earlier version.
func (s *Spec) Differences(old *Spec) (changes []Difference) {
	before, after := old.settable(), s.settable()
	for _, field := range after {
		if i := slices.IndexFunc(before, func(d Difference) bool { return d.Field == field.Field }); i >= 0 {
			field.From = before[i].To
			before = slices.Delete(before, i, i+1)
		}
		if field.From != field.To {
			changes = append(changes, field)
		}
	}
	for _, gone := range before {
		changes = append(changes, Difference{Field: gone.Field, From: gone.To})
	}
	return changes
}

// SinceBackup is in the comment of each job that a restore has held.
const SinceBackup = "between the backup and the restore"

// DeletedBy tells whether a user's qdel is in the trace.
func (j *Job) DeletedBy(user string) bool {
	return slices.ContainsFunc(j.Trace, func(step Step) bool { return step.By == user && strings.HasPrefix(step.Text, "deleted") })
}
