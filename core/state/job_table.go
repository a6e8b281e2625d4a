package state

import (
	"iter"
	"strings"

	"purser/core/model"
	"purser/core/platform/sorted"
)

// JobTable holds the jobs, ordered by id. Simple pending jobs, of which there can be millions, are stored packed,
// and each reader gets an unpacked copy of its own.
type JobTable struct {
	rows sorted.Map[model.JobID, row]
}

// row is one job of the table. Exactly one field is set.
type row struct {
	whole  *model.Job
	packed *Packed
}

func (r row) job(id model.JobID) *model.Job {
	if r.packed == nil {
		return r.whole
	}
	return new(unpacked).fill(id, r.packed)
}

// spec returns the job's spec or, for a packed job, the part of it that is shared.
func (r row) spec() *model.Spec {
	if r.packed == nil {
		return r.whole.Spec
	}
	return r.packed.sharedSpec
}

// storeJob writes a job to the table, packed if possible. It updates nothing else: see putJob.
func (s *State) storeJob(job *model.Job) {
	if s.specs == nil {
		s.specs = specInterner{}
	}
	if packed := s.specs.pack(job); packed != nil {
		s.Jobs.rows.Set(job.ID, row{packed: packed})
	} else {
		s.Jobs.rows.Set(job.ID, row{whole: job})
	}
}

// Get returns a job, or nil if it has no record.
func (t JobTable) Get(id model.JobID) *model.Job { return t.rows.Get(id).job(id) }

// Len returns the number of records.
func (t JobTable) Len() int { return t.rows.Len() }

// Keys iterates over the ids in order.
func (t JobTable) Keys() iter.Seq[model.JobID] { return t.rows.Keys() }

// Values iterates over the jobs in the order of their ids.
func (t JobTable) Values() iter.Seq[*model.Job] {
	return t.Where(func(*model.Spec) bool { return true })
}

// Where iterates over the jobs whose spec is wanted, and skips the others without unpacking them. The spec that
// wanted sees may lack the job's name, paths, host and hashes.
func (t JobTable) Where(wanted func(*model.Spec) bool) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for id, r := range t.rows.All() {
			if wanted(r.spec()) && !yield(r.job(id)) {
				return
			}
		}
	}
}

// ValuesNoCopy is like Values, but allocates no copies: each job that it yields may be overwritten by the next.
func (t JobTable) ValuesNoCopy() iter.Seq[*model.Job] {
	return t.WhereNoCopy(func(*model.Spec) bool { return true })
}

// WhereNoCopy is like Where, but allocates no copies: each job that it yields may be overwritten by the next.
func (t JobTable) WhereNoCopy(wanted func(*model.Spec) bool) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		scratch := new(unpacked)
		for id, r := range t.rows.All() {
			if !wanted(r.spec()) {
				continue
			}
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

// Hashes iterates over the hashes of every job's script and environment. It includes the earlier environments of
// arrays, which job_end hooks may read.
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
