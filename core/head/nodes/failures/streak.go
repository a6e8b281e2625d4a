package failures

import (
	"slices"

	"purser/core/model"
)

// Times are in seconds.
const (
	// Jobs first avoid a node for firstAvoidance. That doubles each time that they come back and fail, up to
	// longestAvoidance. It is multiplied by confirmedFactor if like jobs have run well elsewhere.
	firstAvoidance   = 60
	longestAvoidance = 600
	confirmedFactor  = 6
	// fixTime is less than a person needs to read a failed job's output and correct its input. A job that was submitted
	// later than that after the last failure may succeed for that reason, so it says nothing about the node.
	fixTime = 10
	// blameMemory is for how long it is remembered that some like jobs fail on healthy nodes.
	blameMemory = 600
)

// These bound the memory that a user's jobs can take.
const (
	maxFailuresKept  = 1000
	maxSuccessesKept = 32
	// maxJobsNamed is how many jobs a piece of evidence names.
	maxJobsNamed = 6
)

// streak is the quick failures in a row of some like jobs on one node.
type streak struct {
	*group
	node  string
	count int
	// first is the first failure, and failures has the latest ones, oldest first.
	first    *run
	failures []*run
	// unlisted is how many of the last failures have yet to be listed for a retry.
	unlisted int
	// avoidedAt is when the jobs last began to avoid the node, or zero. repeats counts their failed returns.
	avoidedAt model.Time
	repeats   int
	// witnesses are like jobs that ran well on other nodes meanwhile. proof is those that are close enough to the
	// failed jobs to count towards a drain.
	witnesses, proof []*run
}

func (s *streak) last() *run { return s.failures[len(s.failures)-1] }

// keepsFailing reports whether the streak is long enough for its jobs to avoid the node.
func (s *streak) keepsFailing(c Cluster) bool { return s.count-s.chance(c) >= c.limit() }

// addFailure extends the streak. If that calls for an avoidance and none is in force, one begins.
func (s *streak) addFailure(c Cluster, r *run) {
	// A person who tries again and again must not wait for longer each time, unless the node is the likely cause.
	isRepeat := s.avoidedAt != 0 && (len(s.witnesses) > 0 || r.submitted <= s.last().ended.Plus(fixTime))
	s.count++
	s.failures = append(s.failures[max(len(s.failures)+1-maxFailuresKept, 0):], r)
	s.unlisted = min(s.unlisted+1, len(s.failures))
	if !s.blamed {
		s.judgedAt = 0
	}
	if !s.keepsFailing(c) || c.Now < s.avoidedUntil() {
		return
	}
	s.avoidedAt = c.Now
	if isRepeat {
		s.repeats++
	}
}

// avoidedUntil returns when the latest avoidance ends, or zero if there has been none.
func (s *streak) avoidedUntil() model.Time {
	if s.avoidedAt == 0 {
		return 0
	}
	seconds := min(int64(firstAvoidance)<<min(s.repeats, 10), longestAvoidance)
	if len(s.witnesses) > 0 {
		seconds *= confirmedFactor
	}
	return s.avoidedAt.Plus(seconds)
}

// isEvidence reports whether the failures may be the node's fault. They are not if the jobs have nowhere else to run,
// because nothing could then show that.
func (s *streak) isEvidence(c Cluster) bool {
	if s.count <= s.chance(c) || s.isBlamed(c) {
		return false
	}
	isUnusable := func(node string) bool { return node == s.node || s.keepsFailingOn(c, node) }
	return c.fitsElsewhere(s.last(), isUnusable)
}

// isDuring reports whether a run began at about the time of the first failure, or later. An earlier one may have been
// past the step that fails before the node broke, or before its user changed something.
func (s *streak) isDuring(c Cluster, r *run) bool {
	return r.started.Plus(c.quickSeconds()) >= s.first.started && r.ended >= s.first.started
}

// failsOnlyHere reports whether no like job has failed on another node since shortly before the streak began.
func (s *streak) failsOnlyHere(c Cluster) bool {
	at := s.failedElsewhereAt
	if s.lastFailure != nil && s.lastFailure.nodes[0] != s.node {
		at = s.lastFailure.ended
	}
	return at.Plus(c.quickSeconds()) < s.first.started
}

// findWitnesses looks among the group's latest successes for those that speak against the streak's node.
func (s *streak) findWitnesses(c Cluster, node *nodeRecord) {
	// Only the failures since the node was last healthy count towards a drain.
	first := s.first
	isCounted := func(r *run) bool { return r.started > node.healthyAt }
	if i := slices.IndexFunc(s.failures, isCounted); i >= 0 && !isCounted(first) {
		first = s.failures[i]
	}
	// A run that began before those failures may have been just ahead of an outage of the whole cluster. That is likely
	// if the node had a good job at the time too, or if other nodes have had failures.
	isTooEarly := func(r *run) bool {
		return r.started < first.started && (r.started <= node.ranWellAt || !s.failsOnlyHere(c))
	}
	s.proof = slices.DeleteFunc(s.proof, isTooEarly)
	var between []*run
	for _, r := range s.successes {
		if slices.Contains(r.nodes, s.node) || !s.isDuring(c, r) || r.submitted > s.last().ended.Plus(fixTime) {
			continue
		}
		s.witnesses = withRun(s.witnesses, r)
		if !isTooEarly(r) && slices.ContainsFunc(s.failures, r.hasScriptOf) {
			s.proof = withRun(s.proof, r)
		}
		if r.started > s.first.ended && r.ended < s.last().started {
			between = append(between, r)
		}
	}
	// Workflow tools write a script for each job. Such jobs count if they come back to the node and fail again, after
	// several have run well elsewhere.
	if s.repeats > 0 && len(between) >= c.limit() {
		for _, r := range between {
			s.proof = withRun(s.proof, r)
		}
	}
}

// countSinceProof returns how many of some failed runs began no earlier than a run of the proof. Runs that begin within
// a second count as beginning together, unless the failure was over by then.
func (s *streak) countSinceProof(failures []*run) (count int) {
	for _, failed := range failures {
		latest := min(failed.started.Plus(1), failed.ended)
		if slices.ContainsFunc(s.proof, func(r *run) bool { return r.started <= latest }) {
			count++
		}
	}
	return count
}

// withRun adds a run to a short list, unless that is full or has the job already.
func withRun(runs []*run, r *run) []*run {
	if len(runs) == maxJobsNamed || slices.ContainsFunc(runs, func(old *run) bool { return old.job == r.job }) {
		return runs
	}
	return append(runs, r)
}

// avoidance returns the entry that keeps the jobs off the node.
func (s *streak) avoidance() model.Avoidance {
	return model.Avoidance{
		LikeJobs: s.jobs,
		Until:    s.avoidedUntil(),
		Repeated: s.repeats > 0,
		Evidence: model.FailureEvidence{
			Failures:  s.count,
			Users:     1,
			Failed:    jobIDs(s.failures),
			Succeeded: jobIDs(s.witnesses),
		},
	}
}

// jobIDs returns the ids of the first few runs, in order.
func jobIDs(runs []*run) []model.JobID {
	var ids []model.JobID
	for _, r := range runs[:min(len(runs), maxJobsNamed)] {
		ids = append(ids, r.job)
	}
	slices.SortFunc(ids, model.JobID.Compare)
	return ids
}

// takeUnlisted returns the failures that have yet to be listed for a retry, and counts them as listed.
func (s *streak) takeUnlisted() []model.FailedJob {
	var jobs []model.FailedJob
	for _, r := range s.failures[len(s.failures)-s.unlisted:] {
		jobs = append(jobs, r.failedJob())
	}
	s.unlisted = 0
	return jobs
}

// takeListed is the reverse of takeUnlisted.
func (s *streak) takeListed() []model.JobID {
	var ids []model.JobID
	for _, r := range s.failures[:len(s.failures)-s.unlisted] {
		ids = append(ids, r.job)
	}
	s.unlisted = len(s.failures)
	return ids
}
