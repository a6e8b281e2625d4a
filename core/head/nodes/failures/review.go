package failures

import (
	"maps"
	"reflect"
	"slices"

	"purser/core/model"
)

// streakMemory is for how many seconds a streak is remembered after its last failure or avoidance.
const streakMemory = 3600

// Decisions is what the head should commit after a review.
type Decisions struct {
	// Suspicions has those that differ from the state's. At most one has a DrainNote.
	Suspicions []model.Suspicion
	// Victims should be listed for a retry. Cleared jobs should be taken off that list, because they were at fault.
	Victims []model.FailedJob
	Cleared []model.JobID
}

// Review weighs all the evidence. It should be called about once a second, and its decisions must be committed before
// the next call. Only it drains nodes, one at a time, so that their number cannot pass its bound.
func (d *Detector) Review(c Cluster) Decisions {
	d.forgetOld(c)
	undecided, isScanned := d.scanRunning(c)
	var decisions Decisions
	mayDrain := isScanned
	names := slices.AppendSeq(slices.Collect(c.Suspicions.Keys()), maps.Keys(d.nodes))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		stored := c.suspicion(name)
		if stored.DrainNote != "" {
			continue
		}
		var v verdict
		record := d.nodes[name]
		if record != nil {
			v = record.judge(c)
			decisions.updateVictims(c, v)
		}
		wanted := d.suspicionFor(c, name, v)
		if record != nil && record.isDrainDue(c, v, undecided[name]) && mayDrain && c.mayDrain(name) {
			wanted = model.Suspicion{Node: name, DrainNote: v.drain.String(), Cleared: stored.Cleared}
			mayDrain = false
		}
		if !reflect.DeepEqual(wanted, stored) {
			decisions.Suspicions = append(decisions.Suspicions, wanted)
		}
	}
	decisions.Victims = append(decisions.Victims, d.lateVictims...)
	decisions.Cleared = append(decisions.Cleared, d.cleared...)
	d.lateVictims = nil
	d.cleared = nil
	return decisions
}

// updateVictims adds the changes to the list of failed jobs that a verdict calls for.
func (decisions *Decisions) updateVictims(c Cluster, v verdict) {
	for _, s := range v.victims {
		decisions.Victims = append(decisions.Victims, s.takeUnlisted()...)
	}
	for _, s := range v.dismissed {
		// Jobs that have run well elsewhere stay listed, even if those nodes have since gone down.
		if len(s.witnesses) == 0 && s.isBlamed(c) {
			decisions.Cleared = append(decisions.Cleared, s.takeListed()...)
		}
	}
}

// isDrainDue reports whether a node should be drained now. If it has jobs that may yet run well, they get the time to
// show that.
func (n *nodeRecord) isDrainDue(c Cluster, v verdict, hasUndecidedJobs bool) bool {
	if v.drain == nil {
		n.drainDueAt = 0
		return false
	}
	if n.drainDueAt == 0 {
		n.drainDueAt = c.Now
	}
	return !hasUndecidedJobs || c.Now > n.drainDueAt.Plus(c.quickSeconds())
}

// forgetOld drops the evidence that no longer counts.
func (d *Detector) forgetOld(c Cluster) {
	if c.limit() == 0 {
		clear(d.groups)
		clear(d.nodes)
		clear(d.inherited)
	}
	if len(d.ranWellAt) > c.Nodes.Len() {
		maps.DeleteFunc(d.ranWellAt, func(name string, _ model.Time) bool { return c.Nodes.Get(name) == nil })
	}
	for name := range d.nodes {
		d.record(c, name)
	}
	for jobs, g := range d.groups {
		isBlamed := g.isBlamed(c)
		for _, s := range g.streaks {
			expires := max(s.last().ended, s.avoidedUntil()).Plus(streakMemory)
			if isBlamed {
				expires = s.last().ended.Plus(blameMemory)
			}
			if c.Now >= expires {
				d.remove(s)
			}
		}
		if len(g.streaks) == 0 && g.chance(c) == 0 {
			delete(d.groups, jobs)
		}
	}
}

// scanRunning counts the jobs that run on as successes. It returns the nodes that have younger jobs. It does nothing
// unless some node has had enough failures, and it scans a large cluster less often.
func (d *Detector) scanRunning(c Cluster) (undecided map[string]bool, isScanned bool) {
	isNeeded := false
	for _, record := range d.nodes {
		isNeeded = isNeeded || record.mayCallForAction(c)
	}
	interval := int64(c.Nodes.Len() / 500)
	clockWentBack := d.nextScan > c.Now.Plus(interval)
	if !isNeeded || c.Now < d.nextScan && !clockWentBack {
		return nil, false
	}
	d.nextScan = c.Now.Plus(interval)
	undecided = map[string]bool{}
	for allocation := range c.Ledger.Allocations() {
		if !allocation.Status.Live() || allocation.Interactive {
			continue
		}
		job := c.Jobs.Get(allocation.Run.Job)
		if job.Elapsed(c.Now) < c.quickSeconds() {
			for _, part := range allocation.Nodes {
				undecided[part.Node] = true
			}
		} else if c.Up(allocation.Nodes[0].Node) {
			d.addSuccess(c, job)
		}
	}
	return undecided, true
}
