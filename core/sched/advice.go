package sched

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"

	"purser/core/model"
	"purser/core/sorted"
)

// Counsel is what a site's hooks have said of one job.
type Counsel struct {
	// Job is as they saw it.
	Job *model.Job
	// Bonus is added to its priority or, if Absolute is set, takes its place.
	Bonus    float64
	Absolute bool
	// Nodes may be nil.
	Nodes *NodeAdvice
	// Refusal is the error of a hook that must not be skipped.
	Refusal string

	key laneKey
}

// lane parts the jobs of a shape by their advice about nodes, and by whether their priorities change with the time.
func (c *Counsel) lane() (key string) {
	if c.Nodes != nil {
		key = c.Nodes.Key
	}
	if c.Absolute {
		return key + "="
	}
	return key
}

// NodeAdvice is shared by the jobs that the hooks treat alike.
type NodeAdvice struct {
	// Key is equal for equal advice.
	Key      string
	Refusals map[string]string
	Scores   map[string]float64
	// Judged, if it is set, has the nodes as the filters saw them. One that differs takes no job until they have seen it.
	Judged map[string]*model.Node
}

func (a *NodeAdvice) refusal(node *model.Node) string {
	if a.Judged != nil && a.Judged[node.Name] != node {
		return cmp.Or(a.Refusals[node.Name], "not yet judged")
	}
	return a.Refusals[node.Name]
}

// laneKey orders the jobs of a lane: those of one shape that have the same advice about nodes.
type laneKey struct {
	shape, nodes string
	// rank is the part of the priority in which they differ, in a form that does not change with the time.
	rank  float64
	place model.Place
	id    model.JobID
}

// slot is a counsel in the order. It has the start of the shape at hand, which settles most comparisons.
type slot struct {
	prefix uint64
	*Counsel
}

func slotOf(c *Counsel) slot {
	var start [8]byte
	copy(start[:], c.key.shape)
	return slot{binary.BigEndian.Uint64(start[:]), c}
}

func (s slot) compare(other slot) int {
	if s.prefix != other.prefix {
		return cmp.Compare(s.prefix, other.prefix)
	}
	a, b := &s.key, &other.key
	if a.shape != b.shape || a.nodes != b.nodes {
		return cmp.Or(cmp.Compare(a.shape, b.shape), cmp.Compare(a.nodes, b.nodes))
	}
	return cmp.Or(cmp.Compare(b.rank, a.rank), a.place.Compare(b.place), a.id.Compare(b.id))
}

// Advice has a counsel for each job that may start. It has one writer, and its clones any number of readers.
type Advice struct {
	byJob sorted.Map[model.JobID, *Counsel]
	order sorted.Map[slot, struct{}]
}

// NewAdvice has no counsel, and so lets no job start.
func NewAdvice() *Advice {
	return &Advice{sorted.NewMap[model.JobID, *Counsel](model.JobID.Compare), sorted.NewMap[slot, struct{}](slot.compare)}
}

// Clone takes constant time.
func (a *Advice) Clone() *Advice { return &Advice{a.byJob.Clone(), a.order.Clone()} }

func (c *Counsel) holdsFor(job *model.Job) bool {
	return c != nil && job != nil && c.Job.Revision == job.Revision && c.Job.Place == job.Place
}

// Has tells whether a job has counsel for how it is now.
func (a *Advice) Has(job *model.Job) bool { return a.byJob.Get(job.ID).holdsFor(job) }

// Drop forgets a job.
func (a *Advice) Drop(id model.JobID) {
	if old := a.byJob.Get(id); old != nil {
		a.byJob.Delete(id)
		a.order.Delete(slotOf(old))
	}
}

// Set replaces the counsel for a job.
func (a *Advice) Set(in *Inputs, c Counsel) {
	job, w := c.Job, &in.Policy.Weights
	slope := w.Wait / 60
	if walltime := job.Spec.Walltime(); walltime > 0 {
		slope += w.Expansion / float64(walltime)
	}
	if c.Absolute {
		slope = 0
	}
	c.key = laneKey{job.Spec.Shape, c.lane(), c.Bonus - slope*float64(job.Place.Since)/1000, job.Place, job.ID}
	if at := in.starvesAt(job); at != 0 && at <= in.Now {
		c.key.rank = math.MaxFloat64
	}
	if old := a.byJob.Get(job.ID); old != nil {
		if old.key == c.key && old.Nodes == c.Nodes && old.Refusal == c.Refusal && old.Bonus == c.Bonus && old.holdsFor(job) {
			return
		}
		a.order.Delete(slotOf(old))
	}
	if a.byJob.Set(job.ID, &c); c.Refusal == "" {
		a.order.Set(slotOf(&c), struct{}{})
	}
}

// Priorities gives jobs' priorities as they are before any hook.
func Priorities(in Inputs) func(*model.Job) float64 {
	in.Advice = nil
	p := newPass(in)
	return func(job *model.Job) float64 { return p.rank(job).Total }
}

// counsel is nil for a job that has none, or has changed since.
func (in *Inputs) counsel(id model.JobID) *Counsel {
	if trial := in.trialCounsel; trial != nil && (trial.Job.ID == id || trial.Job.ID == model.ArrayID(id.Seq) && in.State.Jobs.Get(id) == nil) {
		return trial
	} else if in.Advice == nil {
		return nil
	}
	job := in.State.Jobs.Get(id)
	if job == nil {
		job = in.State.Jobs.Get(model.ArrayID(id.Seq))
	}
	if job != nil {
		if counsel := in.Advice.byJob.Get(job.ID); counsel.holdsFor(job) {
			return counsel
		}
	}
	return nil
}

// lane is equal for the jobs that the scheduler cannot tell apart.
func (in *Inputs) lane(job *model.Job) string {
	if counsel := in.counsel(job.ID); counsel != nil {
		return job.Spec.Shape + counsel.lane()
	}
	return job.Spec.Shape
}

// from finds the first job from a key on that may start, within the key's shape.
func (in *Inputs) from(key laneKey) (*model.Job, laneKey) {
	for counsel := range in.Advice.order.From(slotOf(&Counsel{key: key})) {
		if counsel.key.shape != key.shape {
			break
		} else if job := in.State.Jobs.Get(counsel.Job.ID); counsel.holdsFor(job) && job.Startable() > 0 {
			return job, counsel.key
		}
	}
	return nil, key
}

// lanes iterates over the first job of each lane of a shape, given the first of the shape.
func (in *Inputs) lanes(first *model.Job) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		if in.Advice == nil {
			yield(first)
			return
		}
		for job, key := in.from(laneKey{shape: first.Spec.Shape, rank: math.Inf(1)}); job != nil && yield(job); {
			job, key = in.from(laneKey{shape: key.shape, nodes: key.nodes + "\x00", rank: math.Inf(1)})
		}
	}
}

// nextInLane is nil after the last.
func (in *Inputs) nextInLane(job *model.Job) *model.Job {
	if in.Advice == nil {
		return in.State.NextOfShape(job)
	}
	after := in.Advice.byJob.Get(job.ID).key
	after.id.Index++
	if next, key := in.from(after); key.nodes == after.nodes {
		return next
	}
	return nil
}
