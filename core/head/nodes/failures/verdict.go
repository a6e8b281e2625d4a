package failures

import (
	"cmp"
	"slices"

	"purser/core/model"
)

// triedLastSeconds is for how long after its last failure all jobs try a node last.
const triedLastSeconds = 600

// nodeRecord is the evidence against one node.
type nodeRecord struct {
	// streaks has the oldest first.
	streaks []*streak
	// healthyAt is the latest start of a run that went well on the node. Earlier failures still count for their own
	// like jobs, but not for everyone's.
	healthyAt model.Time
	// ranWellAt is when the node last had such a run.
	ranWellAt model.Time
	// drainDueAt is since when the evidence has been enough for a drain, or zero.
	drainDueAt model.Time
}

// tally adds up the failures of several streaks on one node.
type tally struct {
	streaks []*streak
	// failures has each streak's failures that count.
	failures [][]*run
	byOwner  map[string]int
	total    int
	last     *run
}

// add counts a streak's failures since the node was last healthy. It leaves out those of jobs on several nodes, any of
// which may be the cause.
func (t *tally) add(s *streak, healthyAt model.Time) {
	var counted []*run
	for _, r := range s.failures {
		if r.started > healthyAt && len(r.nodes) == 1 {
			counted = append(counted, r)
		}
	}
	if counted == nil {
		return
	}
	if t.byOwner == nil {
		t.byOwner = map[string]int{}
	}
	t.streaks = append(t.streaks, s)
	t.failures = append(t.failures, counted)
	t.byOwner[s.jobs.Owner] += len(counted)
	t.total += len(counted)
	if last := counted[len(counted)-1]; t.last == nil || last.ended > t.last.ended {
		t.last = last
	}
}

// isShared reports whether enough failures remain without those of any one user.
func (t *tally) isShared(c Cluster) bool {
	most := 0
	for _, count := range t.byOwner {
		most = max(most, count)
	}
	return t.total-most >= c.limit()
}

// failedDuringProof reports whether jobs have gone on failing since like jobs began to run well elsewhere. Otherwise
// the cause may have been an outage of the whole cluster, or a range of bad subjobs, which was over when the jobs got
// to other nodes.
func (t *tally) failedDuringProof(c Cluster) bool {
	if !slices.ContainsFunc(t.streaks, func(s *streak) bool { return !s.failsOnlyHere(c) }) {
		all := slices.Concat(t.failures...)
		return slices.ContainsFunc(t.streaks, func(s *streak) bool { return s.countSinceProof(all) > 0 })
	}
	// These jobs fail on other nodes too, so one failure may be chance, and one user's proof says nothing of another's.
	count := 0
	for i, s := range t.streaks {
		count += s.countSinceProof(t.failures[i])
	}
	return count > 1
}

// evidence names a few jobs of each streak.
func (t *tally) evidence() *model.FailureEvidence {
	var proofs [][]*run
	for _, s := range t.streaks {
		proofs = append(proofs, s.proof)
	}
	return &model.FailureEvidence{
		Failures:  t.total,
		Users:     len(t.byOwner),
		Failed:    jobIDs(takeInTurn(t.failures)),
		Succeeded: jobIDs(takeInTurn(proofs)),
	}
}

// takeInTurn returns the first run of each list, then the second of each, and so on.
func takeInTurn(lists [][]*run) []*run {
	var runs []*run
	for i := range maxJobsNamed {
		for _, list := range lists {
			if i < len(list) {
				runs = append(runs, list[i])
			}
		}
	}
	return runs
}

// verdict is what the evidence against a node calls for.
type verdict struct {
	avoided   []model.Avoidance
	shared    *model.FailureEvidence
	triedLast bool
	// drain is the evidence for a drain, or nil.
	drain *model.FailureEvidence
	// victims has the streaks whose jobs may be retried, and dismissed those that are no evidence.
	victims, dismissed []*streak
}

// mayCallForAction is a cheap test that rules out most nodes.
func (n *nodeRecord) mayCallForAction(c Cluster) bool {
	total := 0
	for _, s := range n.streaks {
		total += s.count
	}
	return total >= c.limit()
}

// judge weighs the evidence against a node.
func (n *nodeRecord) judge(c Cluster) verdict {
	var v verdict
	if !n.mayCallForAction(c) {
		return v
	}
	var all, proven tally
	for _, s := range n.streaks {
		if !s.isEvidence(c) {
			v.dismissed = append(v.dismissed, s)
			continue
		}
		s.findWitnesses(c, n)
		if s.keepsFailing(c) {
			v.victims = append(v.victims, s)
			if c.Now < s.avoidedUntil() {
				v.avoided = append(v.avoided, s.avoidance())
			}
		}
		all.add(s, n.healthyAt)
		if len(s.proof) > 0 {
			proven.add(s, n.healthyAt)
		}
	}
	if !all.isShared(c) {
		return v
	}
	v.victims = append(v.victims, all.streaks...)
	v.shared = all.evidence()
	v.triedLast = c.Now < all.last.ended.Plus(triedLastSeconds)
	switch {
	case !proven.isShared(c):
	case proven.failedDuringProof(c):
		v.drain = proven.evidence()
	default:
		// The node must get another job, to show whether it is still broken.
		v.triedLast = false
		v.avoided = slices.DeleteFunc(v.avoided, func(a model.Avoidance) bool {
			return slices.ContainsFunc(proven.streaks, func(s *streak) bool { return s.jobs == a.LikeJobs })
		})
	}
	return v
}

func compareAvoidances(a, b model.Avoidance) int {
	return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.RequestShape, b.RequestShape))
}
