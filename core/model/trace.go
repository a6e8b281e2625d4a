package model

import (
	"slices"
	"strconv"

	"purser/core/model/resource"
)

// TraceEntry is something that happened to a job, other than its submission, its last start and its end.
type TraceEntry struct {
	At Time `json:"at"`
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

// AddTrace appends entries to the job's trace. A trace that grows too long loses entries from its middle.
func (j *Job) AddTrace(at Time, steps ...TraceEntry) {
	const first, most = 30, 100
	for _, step := range steps {
		step.At = at
		j.Trace = append(slices.Clip(j.Trace), step)
		if len(j.Trace) > most {
			j.Trace = slices.Concat(
				j.Trace[:first],
				[]TraceEntry{{At: j.Trace[first+1].At, Text: "some steps are left out"}},
				j.Trace[first+2:],
			)
		}
	}
}

// Submitted holds the values that a job was submitted with, for each field that a hook may change.
type Submitted struct {
	Name      string        `json:"name,omitempty"`
	Queue     string        `json:"queue,omitempty"`
	Account   string        `json:"account,omitempty"`
	Project   string        `json:"project,omitempty"`
	Priority  int           `json:"priority,omitempty"`
	NoRerun   bool          `json:"no_rerun,omitempty"`
	Exclusive bool          `json:"exclusive,omitempty"`
	Explicit  resource.List `json:"given,omitempty"`
	SetByUser []string      `json:"chosen,omitempty"`
}

// AsSubmitted returns Original or, if nothing has been changed, the current values.
func (s *Spec) AsSubmitted() Submitted {
	if s.Original != nil {
		return *s.Original
	}
	return Submitted{
		Name:      s.Name,
		Queue:     s.Queue,
		Account:   s.Account,
		Project:   s.Project,
		Priority:  s.Priority,
		NoRerun:   s.NoRerun,
		Exclusive: s.Exclusive,
		Explicit:  s.Explicit,
		SetByUser: s.SetByUser,
	}
}

// Unaltered returns the Spec as it was before any hook or alteration changed it.
func (s Spec) Unaltered() Spec {
	o := s.AsSubmitted()
	s.Name = o.Name
	s.Queue = o.Queue
	s.Account = o.Account
	s.Project = o.Project
	s.Priority = o.Priority
	s.NoRerun = o.NoRerun
	s.Exclusive = o.Exclusive
	s.Explicit = o.Explicit
	s.SetByUser = o.SetByUser
	s.Tags = nil
	s.Warnings = nil
	s.Original = nil
	return s
}

// settable returns the value of each field that can change after submission, under the name that hooks use for it.
func (s *Spec) settable() []Difference {
	fields := make([]Difference, 0, 24)
	add := func(field, value string) { fields = append(fields, Difference{Field: field, To: value}) }
	add("name", s.Name)
	add("queue", s.Queue)
	add("account", s.Account)
	add("project", s.Project)
	add("group", s.Group)
	add("priority", strconv.Itoa(s.Priority))
	add("rerunnable", strconv.FormatBool(!s.NoRerun))
	add("exclusive", strconv.FormatBool(s.Exclusive))
	add("not_before", textIf(s.NotBefore != 0, s.NotBefore))
	add("stdout", s.Stdout)
	add("stderr", s.Stderr)
	add("join", s.Join)
	add("keep", s.Keep)
	add("discard", s.Discard)
	add("umask", textIf(s.Umask != nil, strconv.FormatInt(int64(WithDefault(0, s.Umask)), 8)))
	add("stagein", FormatStages(s.StageIn))
	add("stageout", FormatStages(s.StageOut))
	add("shell", s.Shell)
	add("mail_points", s.MailPoints)
	add("mail_users", s.MailUsers)
	for _, value := range s.Explicit {
		add(value.Name, value.Text)
	}
	for _, tag := range s.Tags {
		add("tags."+tag.Name, tag.Text)
	}
	return fields
}

// Differences lists the fields whose values differ from those of an earlier version.
func (s *Spec) Differences(old *Spec) (changes []Difference) {
	before := old.settable()
	after := s.settable()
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
