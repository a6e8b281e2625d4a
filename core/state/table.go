package state

import (
	"iter"
	"reflect"
	"strings"

	"purser/core/model"
	"purser/core/sorted"
)

// JobTable holds the jobs. Those that merely wait, of which there can be millions, are packed, and each reader gets a copy of its own.
type JobTable struct {
	rows sorted.Map[model.JobID, row]
}

// row has one of the two.
type row struct {
	whole  *model.Job
	packed *Packed
}

// Packed is what sets a job that has only waited apart from others like it.
type Packed struct {
	// like is the job's Spec without its Origin and its ownTexts.
	like *model.Spec
	// Text is the ownTexts, each ended by a NUL.
	Text     string      `json:"text"`
	Created  model.Time  `json:"created"`
	Modified model.Time  `json:"modified"`
	Eligible model.Time  `json:"eligible,omitempty"`
	Place    model.Place `json:"place"`
	*Unusual
}

// Unusual is what most waiting jobs have none of.
type Unusual struct {
	Holds     model.Holds        `json:"holds,omitempty"`
	WaitUntil model.Time         `json:"wait_until,omitempty"`
	Depends   []model.Dependency `json:"depends,omitempty"`
	Trace     []model.Step       `json:"trace,omitempty"`
	Origin    *model.Origin      `json:"origin,omitempty"`
}

const ownCount = 10

// ownTexts differ from job to job. Snapshots have them in this order, so new ones go last.
func ownTexts(s *model.Spec) [ownCount]*string {
	return [...]*string{(*string)(&s.Script), (*string)(&s.Environment), &s.Name, &s.WorkDir, &s.InitDir, &s.Stdout, &s.Stderr, &s.Stem, &s.SubmitArgs, &s.SubmitHost}
}

// likenesses has the last Packed.like of each shape. It only saves memory, and so may differ between heads.
type likenesses map[string]*model.Spec

func (l likenesses) share(like *model.Spec) *model.Spec {
	const most = 1 << 16
	if known := l[like.Shape]; known != nil && reflect.DeepEqual(known, like) {
		return known
	} else if len(l) == most {
		clear(l)
	}
	l[like.Shape] = new(*like)
	return l[like.Shape]
}

// pack is nil for a job that has anything which a Packed has no place for.
func (l likenesses) pack(job *model.Job) *Packed {
	if job.Phase != model.Pending || job.Array != nil {
		return nil
	}
	rest, like := *job, *job.Spec
	rest.ID, rest.Spec, rest.Phase, rest.Created, rest.Modified, rest.Eligible, rest.Place = model.JobID{}, nil, "", 0, 0, 0, model.Place{}
	if rest.Holds, rest.WaitUntil, rest.Depends, rest.Trace = 0, 0, nil, nil; !reflect.ValueOf(&rest).Elem().IsZero() {
		return nil
	}
	var texts [ownCount + 1]string
	for i, field := range ownTexts(&like) {
		if texts[i], *field = *field, ""; strings.Contains(texts[i], "\x00") {
			return nil
		}
	}
	like.Origin = nil
	p := &Packed{like: l.share(&like), Text: strings.Join(texts[:], "\x00"), Created: job.Created, Modified: job.Modified, Eligible: job.Eligible, Place: job.Place}
	if job.Holds != 0 || job.WaitUntil != 0 || job.Depends != nil || job.Trace != nil || job.Spec.Origin != nil {
		p.Unusual = &Unusual{job.Holds, job.WaitUntil, job.Depends, job.Trace, job.Spec.Origin}
	}
	return p
}

// unpacked takes one allocation.
type unpacked struct {
	job  model.Job
	spec model.Spec
}

func (u *unpacked) fill(id model.JobID, p *Packed) *model.Job {
	u.spec, u.job = *p.like, model.Job{ID: id, Spec: &u.spec, Phase: model.Pending, Created: p.Created, Modified: p.Modified, Eligible: p.Eligible, Place: p.Place}
	if p.Unusual != nil {
		u.job.Holds, u.job.WaitUntil, u.job.Depends, u.job.Trace, u.spec.Origin = p.Holds, p.WaitUntil, p.Depends, p.Trace, p.Origin
	}
	text := p.Text
	for _, field := range ownTexts(&u.spec) {
		*field, text, _ = strings.Cut(text, "\x00")
	}
	return &u.job
}

func (r row) job(id model.JobID) *model.Job {
	if r.packed == nil {
		return r.whole
	}
	return new(unpacked).fill(id, r.packed)
}

func (s *State) keep(job *model.Job) {
	if s.likenesses == nil {
		s.likenesses = likenesses{}
	}
	if packed := s.likenesses.pack(job); packed != nil {
		s.Jobs.rows.Set(job.ID, row{packed: packed})
	} else {
		s.Jobs.rows.Set(job.ID, row{whole: job})
	}
}

// Get is nil for a job that has no record.
func (t JobTable) Get(id model.JobID) *model.Job { return t.rows.Get(id).job(id) }

// Len is the number of records.
func (t JobTable) Len() int { return t.rows.Len() }

// Keys iterates in order.
func (t JobTable) Keys() iter.Seq[model.JobID] { return t.rows.Keys() }

// Values iterates in order.
func (t JobTable) Values() iter.Seq[*model.Job] {
	return t.Where(func(*model.Spec) bool { return true })
}

// Where is Values for some jobs, and is quick to pass over the rest. What it asks about may lack the job's name, paths, host and hashes.
func (t JobTable) Where(wanted func(*model.Spec) bool) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for id, r := range t.rows.All() {
			if (r.packed != nil && wanted(r.packed.like) || r.packed == nil && wanted(r.whole.Spec)) && !yield(r.job(id)) {
				return
			}
		}
	}
}

// Glance iterates in order, and makes no copies: what it yields is overwritten by the next.
func (t JobTable) Glance() iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		scratch := new(unpacked)
		for id, r := range t.rows.All() {
			job := r.whole
			if job == nil {
				job = scratch.fill(id, r.packed)
			}
			if !yield(job) {
				return
			}
		}
	}
}

// From iterates from the first id that is not below start.
func (t JobTable) From(start model.JobID) iter.Seq2[model.JobID, *model.Job] {
	return func(yield func(model.JobID, *model.Job) bool) {
		for id, r := range t.rows.From(start) {
			if !yield(id, r.job(id)) {
				return
			}
		}
	}
}

// Hashes iterates over every job's script and environment, and the earlier ones of arrays, which job_end may read.
func (t JobTable) Hashes() iter.Seq[model.Hash] {
	return func(yield func(model.Hash) bool) {
		for r := range t.rows.Values() {
			var hashes []model.Hash
			if r.packed == nil {
				hashes = r.whole.Hashes()
			} else {
				script, rest, _ := strings.Cut(r.packed.Text, "\x00")
				environment, _, _ := strings.Cut(rest, "\x00")
				hashes = []model.Hash{model.Hash(script), model.Hash(environment)}
			}
			for _, hash := range hashes {
				if !yield(hash) {
					return
				}
			}
		}
	}
}
