package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/json"
)

// submitRandomJobs adds one or two jobs of a random shape.
func submitRandomJobs(c *testCluster, rng *rand.Rand) {
	// About a fifth of the jobs have several pieces, and a tenth want a GPU.
	chunk := resource.Chunk{
		Count: 1 + rng.Int64N(4)/3*rng.Int64N(5),
		Each:  resource.Bundle{Cores: 1 + rng.Int64N(8), Mem: rng.Int64N(8) << 30, GPUs: rng.Int64N(10) / 9},
	}
	job := testJob{
		priority: rng.IntN(5),
		request: resource.Request{
			Chunks:      []resource.Chunk{chunk},
			Arrangement: []resource.Arrangement{resource.Free, resource.Scatter}[rng.IntN(2)],
			Exclusive:   rng.IntN(30) == 0,
		},
		walltime: 60 * rng.Int64N(40),
	}
	if rng.IntN(4) == 0 {
		job.softWalltime = 60 * rng.Int64N(10)
	}
	for range 1 + rng.IntN(2) {
		c.submit(job)
	}
}

// describePlan returns a plan's commands and backfill reservations as text.
func describePlan(t *testing.T, plan Plan) string {
	commands, err := json.Marshal(plan.Commands)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%s and %v", commands, plan.Planned)
}

func TestTheOrderCacheGivesThePlansOfFullPasses(t *testing.T) {
	for seed := range uint64(4) {
		rng := rand.New(rand.NewPCG(seed, 0))
		c := newTestCluster(t, 0)
		c.policy.BackfillDepth = int(seed)
		// With these weights the order does not change with time.
		c.policy.Weights = config.Weights{Job: 1}
		for i := range 24 {
			c.addNode(fmt.Sprint("n", i), model.Hardware{Cores: 8, Mem: 16 << 30, GPUs: int64(i % 4 / 3)})
		}
		for range 2 * minCachedOrder {
			submitRandomJobs(c, rng)
		}
		cachedPasses := 0
		cachedStarts := 0
		for range 300 {
			in := c.inputs()
			cache := c.scheduler.orderCache
			c.plan = c.scheduler.Plan(in)
			got := describePlan(t, c.plan)
			want := describePlan(t, new(Scheduler).Plan(in))
			if got != want {
				t.Fatalf("seed %d: a scheduler with caches plans %s, and a new one %s", seed, got, want)
			}
			if cache != nil && cache == c.scheduler.orderCache {
				cachedPasses++
				cachedStarts += len(c.plan.Commands)
			}
			c.applyPlan(c.plan)
			c.now += model.Time(rng.IntN(20_000))
			if running := slices.Collect(c.state.Ledger.Allocations()); len(running) > 0 {
				c.end(running[rng.IntN(len(running))].Run.Job)
			}
			submitRandomJobs(c, rng)
		}
		if cachedPasses < 200 || cachedStarts < 100 {
			t.Errorf("seed %d: only %d passes used the cache, and started %d jobs", seed, cachedPasses, cachedStarts)
		}
	}
}

// newLongQueue returns a node that runs one of ann's jobs. She has enough shapes waiting for their order to be cached,
// and they have waited for a month.
func newLongQueue(t *testing.T) (c *testCluster, running model.JobID) {
	c = newTestCluster(t, 1)
	running = c.submit(testJob{request: wholeNodes(1), walltime: 1000 * hour})
	for i := range int64(2 * minCachedOrder) {
		c.submit(testJob{request: wholeNodes(1), walltime: hour + i})
	}
	c.runAfter(0)
	c.runAfter(30 * 24 * hour)
	if c.scheduler.orderCache == nil {
		t.Fatal("the order is not cached")
	}
	return c, running
}

func TestANewcomerPassesCachedJobs(t *testing.T) {
	c, running := newLongQueue(t)
	cache := c.scheduler.orderCache
	job := testJob{owner: "bob", request: wholeNodes(1), walltime: hour}
	first := c.submit(job)
	second := c.submit(job)
	c.runAfter(1)
	c.endAndRun(running)
	c.expect(first, model.Running)
	if c.scheduler.orderCache != cache {
		t.Fatal("the cache was rebuilt")
	}
	// Bob has stopped being a newcomer, but ann's backlog has just had its turn.
	c.runAfter(60)
	c.endAndRun(first)
	c.expect(model.PlainID(running.Seq+1), model.Queued)
	c.expect(second, model.Running)
}

func TestAnOwnersUrgentJobPassesTheirCachedJobs(t *testing.T) {
	c, running := newLongQueue(t)
	urgent := testJob{request: wholeNodes(1), walltime: hour, priority: 5}
	c.runAfter(1)
	first := c.submit(urgent)
	c.runAfter(1)
	second := c.submit(urgent)
	c.endAndRun(running)
	c.expect(first, model.Running)
	c.endAndRun(first)
	c.expect(second, model.Running)
}
