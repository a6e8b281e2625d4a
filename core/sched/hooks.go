package sched

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"strconv"

	"purser/core/model"
	"purser/core/platform/sorted"
)

// The scheduler never runs Lua. The site's scheduling hooks run elsewhere, and their results are one of its inputs.
//
// Hooks may treat the jobs of one shape differently. A class is the jobs of one shape that have the same results about
// nodes, and whose order among themselves does not change with time. Without hooks, each shape is one class.

// HookResult is what the site's hooks have said about one job.
type HookResult struct {
	// Job is the version of the job that the hooks saw.
	Job *model.Job
	// Bonus is added to the job's priority or, if Absolute is set, replaces it.
	Bonus    float64
	Absolute bool
	// Nodes may be nil.
	Nodes *NodeHookResult
	// Refusal is the error of a hook that must not be skipped. If it is set, the job does not start.
	Refusal string

	key orderKey
	// growsUnevenly is true if a cap or a limit may stop the job's priority from growing. A later job with a higher
	// bonus could then pass it, so each bonus has its own class.
	growsUnevenly bool
}

// class names the job's class within its shape. Jobs with an absolute priority are apart, because it does not grow.
func (r *HookResult) class() (name string) {
	if r.Nodes != nil {
		name = r.Nodes.Key
	}
	if r.Absolute {
		return name + "="
	}
	if r.growsUnevenly {
		return name + "+" + strconv.FormatFloat(r.Bonus, 'g', -1, 64)
	}
	return name
}

// isCurrentFor reports whether the result is about this version of a job. Either may be nil.
func (r *HookResult) isCurrentFor(job *model.Job) bool {
	return r != nil && job != nil && r.Job.Revision == job.Revision && r.Job.Position == job.Position
}

// NodeHookResult is what the hooks have said about the nodes for a job. Jobs that the hooks treat alike share one.
type NodeHookResult struct {
	// Key is equal for equal results.
	Key string
	// Refusals says, by node, why the job may not use it.
	Refusals map[string]string
	// Scores ranks the nodes. Those with higher scores are used first.
	Scores map[string]float64
	// Judged, if set, has the version of each node that the filters saw. A node that has changed since takes no job
	// until they have seen it again.
	Judged map[string]*model.Node
}

// refusal says why the job may not use a node. It is empty if it may.
func (r *NodeHookResult) refusal(node *model.Node) string {
	if r.Judged != nil && r.Judged[node.Name] != node {
		return cmp.Or(r.Refusals[node.Name], "not yet checked by the hooks")
	}
	return r.Refusals[node.Name]
}

// orderKey sorts jobs by shape, then by class, and then by priority.
type orderKey struct {
	shape, class string
	// priority is the part in which the jobs of a class differ, in a form that does not change with time.
	priority float64
	position model.QueuePosition
	id       model.JobID
}

// orderEntry is a result in HookResults.order.
type orderEntry struct {
	// shapePrefix is the first bytes of the shape, which decide most comparisons without following the pointer.
	shapePrefix uint64
	*HookResult
}

func newOrderEntry(r *HookResult) orderEntry {
	var prefix [8]byte
	copy(prefix[:], r.key.shape)
	return orderEntry{binary.BigEndian.Uint64(prefix[:]), r}
}

func (e orderEntry) compare(other orderEntry) int {
	if e.shapePrefix != other.shapePrefix {
		return cmp.Compare(e.shapePrefix, other.shapePrefix)
	}
	a := &e.key
	b := &other.key
	if a.shape != b.shape || a.class != b.class {
		return cmp.Or(cmp.Compare(a.shape, b.shape), cmp.Compare(a.class, b.class))
	}
	return cmp.Or(cmp.Compare(b.priority, a.priority), a.position.Compare(b.position), a.id.Compare(b.id))
}

// HookResults holds a result for each waiting job. A job without a current result does not start. It must have only
// one writer, but its clones may have any number of readers.
type HookResults struct {
	byJob sorted.Map[model.JobID, *HookResult]
	// order has the results that are not refusals, sorted by orderKey.
	order sorted.Map[orderEntry, struct{}]
}

// NewHookResults returns an empty set of results, which lets no job start.
func NewHookResults() *HookResults {
	return &HookResults{
		byJob: sorted.NewMap[model.JobID, *HookResult](model.JobID.Compare),
		order: sorted.NewMap[orderEntry, struct{}](orderEntry.compare),
	}
}

// Clone returns an independent copy, in constant time.
func (h *HookResults) Clone() *HookResults { return &HookResults{h.byJob.Clone(), h.order.Clone()} }

// Has reports whether there is a result for this version of a job.
func (h *HookResults) Has(job *model.Job) bool { return h.byJob.Get(job.ID).isCurrentFor(job) }

// Drop removes a job's result.
func (h *HookResults) Drop(id model.JobID) {
	if old := h.byJob.Get(id); old != nil {
		h.byJob.Delete(id)
		h.order.Delete(newOrderEntry(old))
	}
}

// Set stores a job's result, in place of any earlier one.
func (h *HookResults) Set(in *Inputs, r HookResult) {
	job := r.Job
	r.growsUnevenly = capsWaits(in.Policy.Caps) || in.usesEligibleTime() || len(in.idleLimits(job.Spec)) > 0
	r.key = orderKey{job.Spec.Shape, r.class(), in.priorityAtTimeZero(&r), job.Position, job.ID}
	if old := h.byJob.Get(job.ID); old != nil {
		same := old.key == r.key && old.Nodes == r.Nodes && old.Refusal == r.Refusal && old.Bonus == r.Bonus
		if same && old.isCurrentFor(job) {
			return
		}
		h.order.Delete(newOrderEntry(old))
	}
	h.byJob.Set(job.ID, &r)
	if r.Refusal == "" {
		h.order.Set(newOrderEntry(&r), struct{}{})
	}
}

// priorityAtTimeZero returns the value for orderKey.priority. The priorities of a class all grow at the same rate, so
// their values at time zero order the jobs for good.
func (in *Inputs) priorityAtTimeZero(r *HookResult) float64 {
	if in.isStarving(r.Job, in.waitCountsFrom(r.Job, nextToStart(r.Job))) {
		return math.MaxFloat64
	}
	if r.Absolute {
		return r.Bonus
	}
	w := &in.Policy.Weights
	perSecond := w.Wait / 60
	if walltime := r.Job.Spec.Walltime(); walltime > 0 {
		perSecond += w.Expansion / float64(walltime)
	}
	return r.Bonus - perSecond*float64(r.Job.Position.Since)/1000
}

// hookResult returns a job's result, or nil if it has none that is current. An array member that has no record of its
// own has the result of its array.
func (in *Inputs) hookResult(id model.JobID) *HookResult {
	if trial := in.trialHookResult; trial != nil {
		if trial.Job.ID == id || trial.Job.ID == model.ArrayID(id.Seq) && in.State.Jobs.Get(id) == nil {
			return trial
		}
	}
	if in.HookResults == nil {
		return nil
	}
	job := in.State.Jobs.Get(id)
	if job == nil {
		job = in.State.Jobs.Get(model.ArrayID(id.Seq))
	}
	if job == nil {
		return nil
	}
	if result := in.HookResults.byJob.Get(job.ID); result.isCurrentFor(job) {
		return result
	}
	return nil
}

// classOf returns a name that is equal for the jobs of one class.
func (in *Inputs) classOf(job *model.Job) string {
	if result := in.hookResult(job.ID); result != nil {
		return job.Spec.Shape + result.class()
	}
	return job.Spec.Shape
}

// firstStartableFrom returns the first job at or after a key that may start, and its key. It returns nil if there is
// none in the key's shape.
func (in *Inputs) firstStartableFrom(key orderKey) (*model.Job, orderKey) {
	for entry := range in.HookResults.order.From(newOrderEntry(&HookResult{key: key})) {
		if entry.key.shape != key.shape {
			break
		}
		if job := in.State.Jobs.Get(entry.Job.ID); entry.isCurrentFor(job) && job.Startable() > 0 {
			return job, entry.key
		}
	}
	return nil, key
}

// classHeads iterates over the first job of each class of a shape, given the first job of the shape.
func (in *Inputs) classHeads(head *model.Job) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		if in.HookResults == nil {
			yield(head)
			return
		}
		from := orderKey{shape: head.Spec.Shape, priority: math.Inf(1)}
		for {
			job, key := in.firstStartableFrom(from)
			if job == nil || !yield(job) {
				return
			}
			// This is the least name that sorts after the class's own.
			from.class = key.class + "\x00"
		}
	}
}

// nextInClass returns the job that follows one in its class, or nil.
func (in *Inputs) nextInClass(job *model.Job) *model.Job {
	if in.HookResults == nil {
		return in.State.NextOfShape(job)
	}
	after := in.HookResults.byJob.Get(job.ID).key
	after.id.Index++
	if next, key := in.firstStartableFrom(after); key.class == after.class {
		return next
	}
	return nil
}
