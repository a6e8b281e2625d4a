package state

import (
	"slices"
	"testing"

	"purser/core/model"
)

func TestOnlyAnAdministratorEndsADrainForQuickFailures(t *testing.T) {
	f := newFixture(t, LatestFormat)
	change := func(edit func(*model.Node)) {
		node := *f.Nodes.Get("node")
		edit(&node)
		f.must(&Configure{Read: f.Revisions, Nodes: []*model.Node{&node}})
	}
	change(func(node *model.Node) { node.Note = "rack 3" })
	drain := &SetSuspicion{Suspicion: model.Suspicion{Node: "node", DrainNote: "jobs failed"}}
	f.must(drain)
	f.must(&SetHealth{Node: "node", HealthError: "ERROR disk"})
	f.must(&SetHealth{Node: "node"})
	f.must(&RegisterNode{Node: "node", Boot: "y", Hardware: model.Hardware{Cores: 8}})
	f.reload()
	if node := f.Nodes.Get("node"); !node.Offline || node.Note != "jobs failed, rack 3" {
		t.Fatalf("the node is %+v", node)
	}
	change(func(node *model.Node) { node.Offline = false })
	if f.try(drain).Err == nil {
		t.Error("a drain from before the node's return is accepted")
	}
	if node := f.Nodes.Get("node"); node.Offline || node.Note != "rack 3" {
		t.Errorf("the node is %+v", node)
	}
}

func TestAFailedJobKeepsItsScriptUntilItsOneRetry(t *testing.T) {
	f := newFixture(t, LatestFormat)
	job := model.FailedJob{ID: model.PlainID(70), Owner: "ann", Ended: f.clock, Script: "script", Environment: "env"}
	list := &ListFailedJobs{Add: []model.FailedJob{job}}
	f.must(list)
	f.reload()
	if hashes := slices.Collect(f.Hashes()); !slices.Equal(hashes, []model.Hash{"script", "env"}) {
		t.Fatalf("the state keeps %q", hashes)
	}
	retry := f.newSubmit("ann", 1)
	retry.Retries = []model.JobID{job.ID}
	f.must(retry)
	f.must(&ListFailedJobs{Remove: retry.Retries})
	f.must(list)
	if f.try(retry).Err == nil || slices.Contains(slices.Collect(f.Hashes()), "script") {
		t.Errorf("after its retry, the job is %+v", f.FailedJobs.Get(job.ID))
	}
}

func TestAFloodOfFailedJobsTakesOnlyItsOwnersRoom(t *testing.T) {
	f := newFixture(t, LatestFormat)
	jobs := []model.FailedJob{{ID: model.PlainID(0), Owner: "ben"}}
	for i := range int64(maxFailedJobs + 1) {
		jobs = append(jobs, model.FailedJob{ID: model.PlainID(i + 1), Owner: "ann"})
	}
	f.must(&ListFailedJobs{Add: jobs})
	ids := slices.Collect(f.FailedJobs.Keys())
	if len(ids) != maxFailedJobs || ids[0].Seq != 0 || ids[1].Seq != 3 {
		t.Errorf("%d jobs are listed, beginning with %v", len(ids), ids[:2])
	}
}
