package failures

import (
	"fmt"
	"testing"

	"purser/core/model"
	"purser/core/state"
)

func TestABrokenNodeIsAvoidedAndThenDrained(t *testing.T) {
	f := newFixture(t, 2)
	f.run(2, failure, "n1", "ann")
	f.expect()
	f.run(1, failure, "n1", "ann")
	f.expect("n1 avoided by ann")
	f.run(1, success, "n2", "ann")
	f.run(3, failure, "n1", "ben")
	f.review(1)
	f.expect("n1 last", "n1 avoided by ann", "n1 avoided by ben")
	f.run(1, success, "n2", "ben")
	f.review(1)
	f.expect("n1 drained")
	f.expectListed(6)
	const want = "6 jobs of 2 users failed quickly here (0 1 2 4 5 6) while like jobs ran well elsewhere (3 7)"
	if note := f.Nodes.Get("n1").Note; note != want {
		t.Errorf("the note is %q", note)
	}
}

func TestJobsThatRunOnElsewhereAreEvidence(t *testing.T) {
	f := newFixture(t, 2)
	f.start(f.submit("ann"), "n2")
	f.start(f.submit("ben"), "n2")
	f.run(3, failure, "n1", "ann", "ben")
	f.review(50)
	f.expect("n1 last", "n1 avoided by ann", "n1 avoided by ben")
	f.review(11)
	f.expect("n1 drained")
}

func TestOneUserAffectsOnlyTheirOwnJobs(t *testing.T) {
	f := newFixture(t, 2)
	f.run(2, failure, "n1", "ben")
	f.run(1, success, "n2", "ben")
	for range 50 {
		f.run(3, failure, "n1", "ann")
		f.run(3, success, "n2", "ann")
		f.review(5)
		f.expect("n1 avoided by ann")
	}
}

func TestOneUserCannotPushOutTheEvidenceOfOthers(t *testing.T) {
	f := newFixture(t, 2)
	f.run(3, failure, "n1", "ben")
	for i := range 3 * maxStreaks {
		job := f.submit("ann", func(spec *model.Spec) { spec.RequestShape = fmt.Sprint(i) })
		f.end(f.start(job, "n1"), failure)
	}
	f.review(1)
	f.expect("n1 last", "n1 avoided by ben")
	if count := len(f.detector.groups); count != maxStreaks {
		t.Errorf("%d sets of like jobs are remembered", count)
	}
}

func TestScriptsThatFailEverywhereCountForNothing(t *testing.T) {
	f := newFixture(t, 2)
	f.run(3, failure, "n1", "ann", "ben")
	f.review(1)
	f.expectListed(6)
	f.run(3, failure, "n2", "ann", "ben")
	f.expect()
	f.run(10, failure, "n1", "ann", "ben")
	f.review(1)
	f.expect()
	f.expectListed(0)
}

func TestABadScriptIsBlamedAfterAFewNodes(t *testing.T) {
	f := newFixture(t, 20)
	for i := range 5 {
		f.run(3, failure, fmt.Sprint("n", i+1), "ann")
	}
	f.expect()
}

func TestJobsWithNowhereElseToRunAvoidNothing(t *testing.T) {
	f := newFixture(t, 2)
	for range 5 {
		job := f.submit("ann", func(spec *model.Spec) { spec.Request.Chunks[0].Labels = []string{"n1"} })
		f.end(f.start(job, "n1"), failure)
	}
	f.expect()
	f.run(3, failure, "n1", "ben")
	f.expect("n1 avoided by ben")
	f.down["n2"] = true
	f.review(1)
	f.expect()
}

func TestOnlyQuickFailuresInARowCount(t *testing.T) {
	for name, oneRound := range map[string]func(*fixture){
		"successes between": func(f *fixture) {
			f.run(2, failure, "n1", "ann")
			f.run(1, success, "n1", "ann")
		},
		"out of memory": func(f *fixture) { f.run(1, model.Outcome{Cause: model.OverMemory}, "n1", "ann") },
		"slow": func(f *fixture) {
			job := f.start(f.submit("ann"), "n1")
			f.Now = f.Now.Plus(60)
			f.end(job, failure)
		},
		"deleted": func(f *fixture) {
			job := f.start(f.submit("ann"), "n1")
			f.must(&state.Control{Action: state.Delete, Jobs: []model.JobID{job}, User: "ann"})
			f.end(job, failure)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 2)
			for range 10 {
				oneRound(f)
				f.expect()
			}
		})
	}
}

func TestScriptsThatWereCorrectedDrainNothing(t *testing.T) {
	f := newFixture(t, 2)
	f.run(3, failure, "n1", "ann", "ben")
	for _, owner := range []string{"ann", "ben"} {
		job := f.submit(owner, func(spec *model.Spec) { spec.Script = "corrected" })
		f.end(f.start(job, "n2"), success)
	}
	f.run(1, failure, "n1", "cat")
	f.review(fixTime + 1)
	// The same script may succeed later because its input has been corrected.
	f.run(1, success, "n2", "ann", "ben")
	f.review(1)
	f.expect("n1 last", "n1 avoided by ann", "n1 avoided by ben")
}

func TestANodeGetsAnotherJobAfterWhatMayHaveBeenAnOutage(t *testing.T) {
	for _, isBroken := range []bool{false, true} {
		f := newFixture(t, 2)
		f.run(3, failure, "n1", "ann", "ben")
		f.run(1, success, "n2", "ann", "ben")
		f.expect()
		f.review(1)
		f.expect()
		if isBroken {
			f.run(1, failure, "n1", "ann")
			f.review(1)
			f.expect("n1 drained")
		} else {
			f.run(1, success, "n1", "ann")
			f.review(1)
			f.expect("n1 avoided by ben")
		}
	}
}

func TestAnOldFailureDoesNotMakeAnOutageLookLikeABrokenNode(t *testing.T) {
	f := newFixture(t, 2)
	f.run(1, failure, "n1", "ann", "ben")
	good := f.start(f.submit("cat"), "n1")
	f.run(1, success, "n2", "ann", "ben")
	f.end(good, success)
	f.run(3, failure, "n1", "ann", "ben")
	f.review(1)
	f.expect("n1 last", "n1 avoided by ann", "n1 avoided by ben")
}

func TestANodeOnWhichAJobRunsWellIsNotDrained(t *testing.T) {
	f := newFixture(t, 2)
	f.breakNode("n1", "n2")
	f.start(f.submit("cat"), "n1")
	f.review(1)
	f.review(60)
	f.expect("n1 avoided by ann of n1", "n1 avoided by ben of n1")
}

func TestDrainsAreBounded(t *testing.T) {
	for _, test := range []struct {
		nodes int
		bound *int64
		want  int
	}{{4, nil, 1}, {20, nil, 2}, {20, new(int64(0)), 0}, {20, new(int64(3)), 3}, {4, new(int64(9)), 2}} {
		f := newFixture(t, test.nodes)
		f.configure(func(s *model.Server) { s.QuickFailureDrains = test.bound })
		for _, node := range []string{"n1", "n2", "n3"} {
			f.breakNode(node, "n4")
		}
		f.review(1)
		drained := 0
		for node := range f.Nodes.Values() {
			if node.Offline {
				drained++
			}
		}
		if drained != test.want {
			t.Errorf("%d of %d nodes are drained, want %d", drained, test.nodes, test.want)
		}
	}
}

func TestAnAvoidanceEndsAndGrowsIfTheJobsFailAgain(t *testing.T) {
	f := newFixture(t, 2)
	waiting := f.submit("ann")
	f.run(3, failure, "n1", "ann")
	f.review(firstAvoidance)
	f.expect()
	f.end(f.start(waiting, "n1"), failure)
	f.review(firstAvoidance)
	f.expect("n1 avoided by ann")
	f.review(firstAvoidance)
	f.expect()
	f.review(streakMemory)
	if left := len(f.detector.groups) + len(f.detector.nodes) + f.Suspicions.Len(); left != 0 {
		t.Errorf("%d records are left", left)
	}
}

func TestANewLeaderKeepsAnAvoidanceUntilItEnds(t *testing.T) {
	f := newFixture(t, 2)
	f.run(3, failure, "n1", "ann")
	f.detector = New(f.Cluster)
	f.review(1)
	f.expect("n1 avoided by ann")
	f.review(firstAvoidance)
	f.expect()
}

func TestAReturnedNodeStartsAfresh(t *testing.T) {
	f := newFixture(t, 2)
	f.breakNode("n1", "n2")
	f.review(1)
	node := *f.Nodes.Get("n1")
	node.Offline = false
	f.must(&state.Configure{Read: f.Revisions, Nodes: []*model.Node{&node}})
	f.run(2, failure, "n1", "ann of n1")
	f.review(1)
	f.expect()
	f.expectListed(6)
}

func TestTurningItOffEndsEveryAvoidance(t *testing.T) {
	f := newFixture(t, 2)
	f.breakNode("n1", "n2")
	f.configure(func(s *model.Server) { s.QuickFailureLimit = new(int64(0)) })
	f.review(1)
	f.expect()
	f.breakNode("n1", "n2")
	f.review(1)
	f.expect()
}

func TestASuccessOnAHealthyClusterAllocatesNothing(t *testing.T) {
	f := newFixture(t, 2)
	f.run(1, failure, "n1", "ben")
	job := f.Jobs.Get(f.start(f.submit("ann"), "n1"))
	end := &state.End{Node: "n1", Run: job.Run(), Outcome: success}
	if count := testing.AllocsPerRun(10, func() { f.detector.Observe(f.Cluster, end) }); count != 0 {
		t.Errorf("an end takes %v allocations", count)
	}
}
