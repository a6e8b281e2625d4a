package failures

import (
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// maxStreaks is the most sets of like jobs whose failures are remembered for one node.
const maxStreaks = 32

// Detector collects the evidence for as long as one head leads. It is not safe for concurrent use.
type Detector struct {
	groups map[model.LikeJobs]*group
	nodes  map[string]*nodeRecord
	// ranWellAt is when each node last had a job that ran well.
	ranWellAt map[string]model.Time
	// inherited has the decisions of earlier leaders, which were found at inheritedAt.
	inherited   map[string]*model.Suspicion
	inheritedAt model.Time
	// lateVictims failed on a node that had been drained, and have yet to be listed.
	lateVictims []model.FailedJob
	// cleared has the jobs that were listed, and have since turned out to be at fault themselves.
	cleared []model.JobID
	// nextScan is when Review next looks at the running jobs.
	nextScan model.Time
}

// New returns a Detector that has no evidence, and takes over the decisions that are in the state.
func New(c Cluster) *Detector {
	d := &Detector{
		groups:      map[model.LikeJobs]*group{},
		nodes:       map[string]*nodeRecord{},
		ranWellAt:   map[string]model.Time{},
		inherited:   map[string]*model.Suspicion{},
		inheritedAt: c.Now,
	}
	for node, suspicion := range c.Suspicions.All() {
		d.inherited[node] = suspicion
	}
	return d
}

// Observe takes in the ends that a node has reported, before they are applied. It returns the new suspicion of each
// node that jobs must begin or cease to avoid at once. All else waits for Review.
func (d *Detector) Observe(c Cluster, ends ...*state.End) []model.Suspicion {
	if c.limit() == 0 {
		return nil
	}
	var affected []string
	for _, end := range ends {
		// This is the usual case on a healthy cluster, and it must cost next to nothing.
		if len(d.groups) == 0 && end.Outcome.Succeeded() {
			d.ranWellAt[end.Node] = c.Now
			continue
		}
		affected = append(affected, d.addEnd(c, end)...)
	}
	slices.Sort(affected)
	var urgent []model.Suspicion
	for _, node := range slices.Compact(affected) {
		record := d.record(c, node)
		if record == nil {
			continue
		}
		if wanted := d.suspicionFor(c, node, record.judge(c)); !placesAlike(wanted, c.suspicion(node)) {
			urgent = append(urgent, wanted)
		}
	}
	return urgent
}

// placesAlike reports whether two suspicions keep the same jobs off a node.
func placesAlike(a, b model.Suspicion) bool {
	sameJobs := func(a, b model.Avoidance) bool { return a.LikeJobs == b.LikeJobs }
	return a.TriedLast == b.TriedLast && slices.EqualFunc(a.Avoided, b.Avoided, sameJobs)
}

// addEnd takes in one end, and returns the nodes on which it may change where jobs go.
func (d *Detector) addEnd(c Cluster, end *state.End) []string {
	job := c.Jobs.Get(end.Run.Job)
	if job == nil || job.Run() != end.Run || len(job.NodeResources) == 0 || job.NodeResources[0].Node != end.Node {
		return nil
	}
	jobs := job.Spec.LikeJobs()
	switch classify(c, job, end.Outcome) {
	case ranWell:
		d.addSuccess(c, job)
		return d.groups[jobs].nodesWhere(c, func(s *model.Suspicion) bool { return s.TriedLast })
	case failedQuickly:
		r := newRun(job, c.Now)
		for _, node := range r.nodes {
			d.addFailure(c, node, r)
		}
		if g := d.groups[jobs]; g != nil && g.keepsFailingOn(c, end.Node) && g.isBlamed(c) {
			holdsJobsOff := func(s *model.Suspicion) bool { return s.TriedLast || s.AvoidanceOf(jobs) != nil }
			return g.nodesWhere(c, holdsJobsOff)
		}
		return r.nodes
	default:
		return nil
	}
}

// record returns the evidence against a node, or nil. It first forgets the evidence if the node has gone offline or has
// been returned since.
func (d *Detector) record(c Cluster, name string) *nodeRecord {
	record := d.nodes[name]
	if record == nil {
		return nil
	}
	node := c.Nodes.Get(name)
	suspicion := c.suspicion(name)
	for _, s := range slices.Clone(record.streaks) {
		if suspicion.DrainNote != "" && s.avoidedAt != 0 && !s.isBlamed(c) {
			d.lateVictims = append(d.lateVictims, s.takeUnlisted()...)
		}
		if node == nil || node.Offline || s.first.started < suspicion.Cleared {
			d.remove(s)
		}
	}
	return d.nodes[name]
}

func (d *Detector) addFailure(c Cluster, name string, r *run) {
	node := c.Nodes.Get(name)
	suspicion := c.suspicion(name)
	if suspicion.DrainNote != "" {
		d.lateVictims = append(d.lateVictims, r.failedJob())
	}
	if node == nil || node.Offline || r.started < suspicion.Cleared {
		return
	}
	if record := d.record(c, name); record != nil && len(record.streaks) == maxStreaks {
		d.makeRoom(record, r.spec.LikeJobs())
	}
	jobs := r.spec.LikeJobs()
	if d.groups[jobs] == nil {
		d.groups[jobs] = &group{jobs: jobs, streaks: map[string]*streak{}}
	}
	if d.nodes[name] == nil {
		d.nodes[name] = &nodeRecord{ranWellAt: d.ranWellAt[name]}
	}
	g := d.groups[jobs]
	s := g.streaks[name]
	if s == nil {
		s = &streak{group: g, node: name, first: r}
		g.streaks[name] = s
		d.nodes[name].streaks = append(d.nodes[name].streaks, s)
	}
	// A node repeats its report if the commit has failed.
	if !slices.ContainsFunc(s.failures, func(old *run) bool { return old.job == r.job }) {
		g.noteFailure(r)
		s.addFailure(c, r)
	}
}

// makeRoom drops the oldest streak of the user who has the most on a node, unless some like jobs have one already. So
// one user cannot push out the evidence of others.
func (d *Detector) makeRoom(record *nodeRecord, jobs model.LikeJobs) {
	counts := map[string]int{}
	for _, s := range record.streaks {
		if s.jobs == jobs {
			return
		}
		counts[s.jobs.Owner]++
	}
	d.remove(slices.MaxFunc(record.streaks, func(a, b *streak) int {
		return counts[a.jobs.Owner] - counts[b.jobs.Owner]
	}))
}

// addSuccess takes in a job that has succeeded, or has run for longer than a quick failure would.
func (d *Detector) addSuccess(c Cluster, job *model.Job) {
	for _, part := range job.NodeResources {
		d.ranWellAt[part.Node] = c.Now
		if record := d.nodes[part.Node]; record != nil {
			record.ranWellAt = c.Now
			record.healthyAt = max(record.healthyAt, job.Started)
		}
	}
	g := d.groups[job.Spec.LikeJobs()]
	if g == nil || len(g.streaks) == 0 {
		return
	}
	r := newRun(job, c.Now)
	g.addSuccess(r)
	for _, node := range r.nodes {
		s := g.streaks[node]
		if s == nil || !s.isDuring(c, r) {
			continue
		}
		// The node may have broken after this job began, and the jobs that it already had can still succeed.
		if r.started.Plus(1) < s.first.started && s.failsOnlyHere(c) {
			continue
		}
		if 2*s.count >= g.chance(c) {
			g.recovered = s.count
			g.recoveredAt = c.Now
		}
		// The node cannot have been repaired in between if the job was already running there.
		if r.started <= s.last().ended {
			d.cleared = append(d.cleared, s.takeListed()...)
		}
		d.remove(s)
	}
}

// remove forgets a streak. Review drops its group later, because that remembers how often its jobs fail.
func (d *Detector) remove(s *streak) {
	delete(s.streaks, s.node)
	s.judgedAt = 0
	record := d.nodes[s.node]
	record.streaks = slices.DeleteFunc(record.streaks, func(other *streak) bool { return other == s })
	if len(record.streaks) == 0 {
		delete(d.nodes, s.node)
	}
}

// suspicionFor returns what the state should hold against a node: a verdict, and the earlier leaders' decisions that
// have not expired.
func (d *Detector) suspicionFor(c Cluster, node string, v verdict) model.Suspicion {
	wanted := model.Suspicion{
		Node:      node,
		Avoided:   v.avoided,
		Shared:    v.shared,
		TriedLast: v.triedLast,
		Cleared:   c.suspicion(node).Cleared,
	}
	if old := d.inherited[node]; old != nil && old.Cleared == wanted.Cleared && c.limit() > 0 {
		for _, avoidance := range old.Avoided {
			if c.Now < avoidance.Until && wanted.AvoidanceOf(avoidance.LikeJobs) == nil {
				wanted.Avoided = append(wanted.Avoided, avoidance)
			}
		}
		if wanted.Shared == nil && c.Now < d.inheritedAt.Plus(triedLastSeconds) {
			wanted.Shared = old.Shared
			wanted.TriedLast = old.TriedLast
		}
	}
	// An empty list is stored as nil, and Review compares the two.
	if len(wanted.Avoided) == 0 {
		wanted.Avoided = nil
	}
	slices.SortFunc(wanted.Avoided, compareAvoidances)
	return wanted
}
