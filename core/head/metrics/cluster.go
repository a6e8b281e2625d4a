package metrics

import (
	"maps"
	"slices"

	"purser/core/api"
	"purser/core/head/httpapi/query"
	"purser/core/model"
	"purser/core/model/resource"
)

// maxQueueLabels bounds the values of the label "queue".
const maxQueueLabels = 100

// queueFigures is what is reported for one value of the label "queue".
type queueFigures struct {
	jobs        model.Counts
	longestWait int64
}

// queueLabels returns the label of each queue. Reservations' queues, which come and go, share one that no queue can
// have as its name, and so do the queues past the limit.
func queueLabels(c query.Cluster) map[string]string {
	labels := map[string]string{}
	named := 0
	for name, queue := range c.Queues.All() {
		switch {
		case queue.Reserved:
			labels[name] = "(reserved)"
		case named == maxQueueLabels:
			labels[name] = "(other)"
		default:
			labels[name] = name
			named++
		}
	}
	return labels
}

// Cluster adds the metrics of the jobs, nodes and resources.
func (e *Exposition) Cluster(c query.Cluster) {
	e.queues(c)
	o := c.Overview()
	nodes := e.Gauge("nodes", "Nodes in each condition.")
	for _, condition := range api.Conditions() {
		nodes(float64(o.Nodes[condition]), Label{"condition", string(condition)})
	}
	kept := c.Kept()
	amounts := func(add Family, name string, labels ...Label) {
		inState := func(state string, bundle resource.Bundle) {
			add(float64(bundle.Get(name)), append(labels, Label{"state", state})...)
		}
		inState("capacity", o.Capacity)
		inState("usable", o.Usable)
		inState("assigned", o.Assigned)
		inState("kept", kept)
		inState("fenced", o.Fenced)
	}
	const states = ": of all nodes, of those that are up and not offline, " +
		"requested by running jobs, allocated to them (with whole nodes), and fenced."
	amounts(e.Gauge("cores", "Cores"+states), resource.Cores)
	amounts(e.Gauge("memory_bytes", "Memory"+states), resource.Mem)
	amounts(e.Gauge("gpus", "GPUs"+states), resource.GPUs)
	own := e.Gauge("resources", "The site's own counted resources, in the same states. A float is in thousandths.")
	for _, definition := range c.Catalog {
		name := definition.Name
		if !definition.Counted() {
			continue
		}
		// A pool belongs to the server, and not to any node.
		if pool := c.Server.Available; pool.Has(name) {
			o.Capacity = o.Capacity.With(name, pool.Get(name).Amount)
			o.Usable = o.Usable.With(name, pool.Get(name).Amount)
		}
		amounts(own, name, Label{"resource", name})
	}
	e.Gauge("reservations", "Reservations that have not ended.")(float64(c.Reservations.Len()))
	e.Gauge("scheduling", "Whether jobs may start.")(Bit(o.Scheduling))
}

func (e *Exposition) queues(c query.Cluster) {
	labels := queueLabels(c)
	figures := map[string]queueFigures{}
	for name, label := range labels {
		figures[label] = queueFigures{jobs: figures[label].jobs.Plus(c.Counts(name), 1)}
	}
	for first := range c.Shapes() {
		f := figures[labels[first.Spec.Queue]]
		f.longestWait = max(f.longestWait, c.Now.SecondsSince(first.Position.Since))
		figures[labels[first.Spec.Queue]] = f
	}
	names := slices.Sorted(maps.Keys(figures))
	jobs := e.Gauge("jobs", "Unfinished jobs. Each subjob of an array counts as one.")
	for _, name := range names {
		for state := range model.Finished {
			jobs(float64(figures[name].jobs[state]), Label{"queue", name}, Label{"state", state.String()})
		}
	}
	longest := e.Gauge("longest_wait_seconds", "How long ago the oldest queued job was first free to start.")
	for _, name := range names {
		longest(float64(figures[name].longestWait), Label{"queue", name})
	}
}

// Recorded adds what has been counted since the head started.
func (e *Exposition) Recorded(r *Recorder) {
	e.Histogram("job_wait_seconds", "From when a job was first free to start until its first run began.", r.waits)
	e.Histogram("scheduler_pass_seconds", "How long the scheduler takes to make a plan.", r.Passes)
	e.Counter("scheduler_refusals",
		"Starts that the scheduler proposed, and that were refused because the state had "+
			"changed.")(float64(r.Refusals.Load()))
	r.mu.Lock()
	defer r.mu.Unlock()
	events := e.Counter("job_events", "Events of each type. A whole array is queued as one.")
	for _, kind := range model.JobEventTypes() {
		events(float64(r.events[kind]), Label{"type", string(kind)})
	}
	// Every ending is listed from the start, because a series that first appears at 1 shows no rise.
	ends := e.Counter("runs_ended", "Runs, by how they ended.")
	for _, ending := range []Ending{
		"succeeded", "failed", Ending(model.Stopped),
		Ending(model.OverWalltime), Ending(model.OverMemory), Ending(model.OverCPUTime),
		Ending(model.BadShell), Ending(model.BadLaunch), Ending(model.Postponed),
		Ending(model.NodeFault), Ending(model.Lost), Ending(model.Preempted),
	} {
		ends(float64(r.ends[ending]), Label{"ending", string(ending)})
	}
}
