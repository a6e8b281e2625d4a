package state

import (
	"reflect"
	"strings"

	"purser/core/model"
)

// Packed is a simple pending job in a compact form: a spec that it shares with similar jobs, and the fields that
// differ.
type Packed struct {
	// sharedSpec is the job's Spec without its Original and its perJobTexts.
	sharedSpec *model.Spec
	// Text is the perJobTexts, each ended by a NUL.
	Text     string              `json:"text"`
	Created  model.Time          `json:"created"`
	Modified model.Time          `json:"modified"`
	Eligible model.Time          `json:"eligible,omitempty"`
	Position model.QueuePosition `json:"place"`
	*RareFields
}

// RareFields are the fields of a packed job that most jobs leave empty.
type RareFields struct {
	Holds     model.Holds        `json:"holds,omitempty"`
	WaitUntil model.Time         `json:"wait_until,omitempty"`
	Depends   []model.Dependency `json:"depends,omitempty"`
	Trace     []model.TraceEntry `json:"trace,omitempty"`
	Origin    *model.Submitted   `json:"origin,omitempty"`
	// HoldReasons is what a ban adds to each of a user's jobs, of which there can be millions.
	HoldReasons []model.HoldReason `json:"hold_reasons,omitempty" since:"3"`
}

const perJobTextCount = 10

// perJobTexts returns the fields of a spec that differ from job to job. Snapshots have them in this order, so new
// ones go last.
func perJobTexts(s *model.Spec) [perJobTextCount]*string {
	return [...]*string{
		(*string)(&s.Script),
		(*string)(&s.Environment),
		&s.Name,
		&s.WorkDir,
		&s.InitDir,
		&s.Stdout,
		&s.Stderr,
		&s.OutputBaseName,
		&s.SubmitArgs,
		&s.SubmitHost,
	}
}

// specInterner has the latest shared spec of each shape. It only saves memory, and so may differ between heads.
type specInterner map[string]*model.Spec

// intern returns a spec that is equal to shared, and that other jobs may already point to.
func (specs specInterner) intern(shared *model.Spec) *model.Spec {
	const maxEntries = 1 << 16
	if known := specs[shared.Shape]; known != nil && reflect.DeepEqual(known, shared) {
		return known
	}
	if len(specs) == maxEntries {
		clear(specs)
	}
	specs[shared.Shape] = new(*shared)
	return specs[shared.Shape]
}

// pack returns a job's packed form, or nil if the job has anything that a Packed cannot hold.
func (specs specInterner) pack(job *model.Job) *Packed {
	if job.Phase != model.PhasePending || job.Array != nil {
		return nil
	}
	// Clear the fields that a Packed can hold, and see whether anything is left.
	rest := *job
	rest.ID = model.JobID{}
	rest.Spec = nil
	rest.Phase = ""
	rest.Created = 0
	rest.Modified = 0
	rest.Eligible = 0
	rest.Position = model.QueuePosition{}
	rest.Holds = 0
	rest.HoldReasons = nil
	rest.WaitUntil = 0
	rest.Depends = nil
	rest.Trace = nil
	if !reflect.ValueOf(&rest).Elem().IsZero() {
		return nil
	}
	shared := *job.Spec
	var texts [perJobTextCount + 1]string
	for i, field := range perJobTexts(&shared) {
		texts[i] = *field
		*field = ""
		if strings.Contains(texts[i], "\x00") {
			return nil
		}
	}
	shared.Original = nil
	p := &Packed{
		sharedSpec: specs.intern(&shared),
		Text:       strings.Join(texts[:], "\x00"),
		Created:    job.Created,
		Modified:   job.Modified,
		Eligible:   job.Eligible,
		Position:   job.Position,
	}
	isHeld := job.Holds != 0 || job.HoldReasons != nil
	if isHeld || job.WaitUntil != 0 || job.Depends != nil || job.Trace != nil || job.Spec.Original != nil {
		p.RareFields = &RareFields{job.Holds, job.WaitUntil, job.Depends, job.Trace, job.Spec.Original, job.HoldReasons}
	}
	return p
}

// unpacked holds a job together with its spec, so that unpacking takes one allocation.
type unpacked struct {
	job  model.Job
	spec model.Spec
}

// fill overwrites u with a packed job, and returns that job.
func (u *unpacked) fill(id model.JobID, p *Packed) *model.Job {
	u.spec = *p.sharedSpec
	u.job = model.Job{
		ID:   id,
		Spec: &u.spec,
		JobState: model.JobState{
			Phase:    model.PhasePending,
			Created:  p.Created,
			Modified: p.Modified,
			Eligible: p.Eligible,
			Position: p.Position,
		},
	}
	if p.RareFields != nil {
		u.job.Holds = p.Holds
		u.job.HoldReasons = p.HoldReasons
		u.job.WaitUntil = p.WaitUntil
		u.job.Depends = p.Depends
		u.job.Trace = p.Trace
		u.spec.Original = p.Origin
	}
	text := p.Text
	for _, field := range perJobTexts(&u.spec) {
		*field, text, _ = strings.Cut(text, "\x00")
	}
	return &u.job
}
