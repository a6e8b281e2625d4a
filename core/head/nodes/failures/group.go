package failures

import (
	"slices"

	"purser/core/model"
)

// group is the evidence from one set of like jobs.
type group struct {
	jobs model.LikeJobs
	// streaks is indexed by node.
	streaks map[string]*streak
	// successes has the latest runs that went well, oldest first.
	successes []*run
	// recovered is the longest streak that ended with a success on its own node, and recoveredAt is when. It shows how
	// often these jobs fail by chance, or for some of their inputs.
	recovered   int
	recoveredAt model.Time
	// lastFailure is the latest run on one node that failed. failedElsewhereAt is when one last did on another node.
	lastFailure       *run
	failedElsewhereAt model.Time
	// blamed caches isBlamed for the time judgedAt.
	blamed   bool
	judgedAt model.Time
}

// chance returns how many failures in a row would be no surprise on a healthy node.
func (g *group) chance(c Cluster) int {
	if c.Now >= g.recoveredAt.Plus(blameMemory) {
		return 0
	}
	return 2 * g.recovered
}

// noteFailure remembers when and where a run has failed.
func (g *group) noteFailure(r *run) {
	if len(r.nodes) > 1 {
		return
	}
	if g.lastFailure != nil && g.lastFailure.nodes[0] != r.nodes[0] {
		g.failedElsewhereAt = g.lastFailure.ended
	}
	g.lastFailure = r
}

// keepsFailingOn reports whether the jobs have failed on a node often enough to avoid it.
func (g *group) keepsFailingOn(c Cluster, node string) bool {
	s := g.streaks[node]
	return s != nil && s.keepsFailing(c)
}

// isBlamed reports whether the jobs keep failing on too many nodes, or on all that they could use. They are then at
// fault themselves, or something that all nodes share is.
func (g *group) isBlamed(c Cluster) bool {
	// A bad array can fail thousands of times in a second, and more failures cannot lift the blame.
	if g.judgedAt == c.Now || g.blamed && g.judgedAt < c.Now && c.Now < g.judgedAt.Plus(1) {
		return g.blamed
	}
	var latest *run
	nodes := 0
	for _, s := range g.streaks {
		if !s.keepsFailing(c) {
			continue
		}
		nodes++
		if latest == nil || s.last().job.Compare(latest.job) > 0 {
			latest = s.last()
		}
	}
	g.judgedAt = c.Now
	g.blamed = nodes > c.mostBrokenNodes() ||
		latest != nil && !c.fitsElsewhere(latest, func(node string) bool { return g.keepsFailingOn(c, node) })
	return g.blamed
}

// nodesWhere returns the nodes on which the jobs have failed, and whose stored suspicion passes a test. g may be nil.
func (g *group) nodesWhere(c Cluster, test func(*model.Suspicion) bool) []string {
	if g == nil || len(g.streaks) == 0 {
		return nil
	}
	var nodes []string
	for node, suspicion := range c.Suspicions.All() {
		if test(suspicion) && g.streaks[node] != nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (g *group) addSuccess(r *run) {
	g.successes = slices.DeleteFunc(g.successes, func(old *run) bool { return old.job == r.job })
	g.successes = append(g.successes[max(len(g.successes)+1-maxSuccessesKept, 0):], r)
}
