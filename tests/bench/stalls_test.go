//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
)

// heavyRequest is something that one user may ask for, and that takes the head a long time.
type heavyRequest struct {
	name string
	// fullSize is the request's size when -size is 1.
	fullSize int
	// prepare sets up a request of some size, and returns a function that makes it and waits for all its effects.
	prepare func(s *site, heavy *user, size int) (request func())
}

var heavyRequests = []heavyRequest{
	{"qdel of the parents of 21 afterok jobs", 10_000, deleteParents(model.AfterOK)},
	{"qdel of the parents of 21 afterany jobs", 10_000, deleteParents(model.AfterAny)},
	{"the parents of 21 afterok jobs run", 10_000, runParents},
	{"qdel of a parent of that many jobs", 150_000, deleteOneParent},
	{"qdel all", 150_000, deleteAll},
	{"qdel of an array with that many running", 20_000, deleteRunningArray},
	{"a batch through a slow hook that writes the store", 10, slowBatch},
	{"purser why and checkjob with that many queues", 1000, explainAmongQueues},
	{"showq with an array", 100_000, showArray},
}

// measureStalls times each heavy request at a tenth of its size and at its full size, and another user's qsub
// meanwhile.
func measureStalls(b *testing.B) {
	for _, heavy := range heavyRequests {
		b.Run(strings.ReplaceAll(heavy.name, " ", "-"), func(b *testing.B) {
			for _, size := range []int{scaled(heavy.fullSize / 10), scaled(heavy.fullSize)} {
				b.Run(fmt.Sprint(size), func(b *testing.B) { measureStall(b, heavy, size) })
			}
		})
	}
}

func measureStall(b *testing.B, heavy heavyRequest, size int) {
	const nodes = 700
	s := newSite(b, nodes)
	other := newUser(s.Shell, pbs, 1)
	submit := func() { other.enqueue("mark", "-h", 1) }
	request := heavy.prepare(s, newUser(s.Shell, pbs, 0), size)
	submit()
	waitForQuiet()

	var took float64
	over := make(chan struct{})
	go func() {
		defer close(over)
		took = timed(request)
		waitForQuiet() // Finished jobs move to the history afterwards.
	}()
	var waits []float64
	for running := true; running; {
		waits = append(waits, timed(submit))
		select {
		case <-over:
			running = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	show(fmt.Sprintf("%s: %d", heavy.name, size), took, "ms")
	show(fmt.Sprintf("  the slowest of another user's %d qsubs", len(waits)), slices.Max(waits), "ms")
	s.audit()
}

// submitMany submits jobs of user0, and returns their ids. change edits each one first.
func (s *site) submitMany(count int, change func(*api.Submission)) (ids []model.JobRef) {
	for len(ids) < count {
		batch := api.BatchRequest{Jobs: make([]api.Submission, min(count-len(ids), api.MaxBatch))}
		for i := range batch.Jobs {
			batch.Jobs[i] = job(0, len(ids)+i)
			batch.Jobs[i].Resources = nil
			change(&batch.Jobs[i])
		}
		for _, submitted := range post[api.BatchResponse](s, 0, "jobs/batch", batch).Jobs {
			ids = append(ids, submitted.ID)
		}
	}
	return ids
}

func held(s *api.Submission) { s.Hold = true }

// submitParentsAndChildren submits held parents, and 21 jobs that each depend on all of them.
func (s *site) submitParentsAndChildren(count int, on model.Condition) (parents []string) {
	var depends []api.DependencyRef
	for _, parent := range s.submitMany(count, held) {
		depends = append(depends, api.DependencyRef{On: on, Job: parent})
		parents = append(parents, parent.ID.String())
	}
	for range 21 {
		s.submitMany(1, func(child *api.Submission) { child.Depends = depends })
	}
	return parents
}

// awaitNoJobs waits until user0 has no unfinished job.
func (s *site) awaitNoJobs() {
	const count = `curl -sSf --unix-socket "$PURSER_SOCKET" 'http://purser/v1/jobs/search?user=user0&limit=1' | ` +
		`grep -c '"id"' || true`
	await(s.T, "the jobs to end", 50*time.Millisecond, func() bool { return s.Run(count) == "0" })
}

func deleteParents(on model.Condition) func(*site, *user, int) func() {
	return func(s *site, heavy *user, size int) func() {
		s.brief.Store(true)
		parents := s.submitParentsAndChildren(size, on)
		return func() {
			heavy.exec(append([]string{"qdel"}, parents...)...)
			s.awaitNoJobs()
		}
	}
}

func runParents(s *site, heavy *user, size int) func() {
	s.brief.Store(true)
	parents := s.submitParentsAndChildren(size, model.AfterOK)
	return func() {
		heavy.exec(append([]string{"qrls"}, parents...)...)
		s.awaitNoJobs()
	}
}

func deleteOneParent(s *site, heavy *user, size int) func() {
	parent := s.submitMany(1, held)[0]
	s.submitMany(size, func(child *api.Submission) {
		child.Depends = []api.DependencyRef{{On: model.AfterOK, Job: parent}}
	})
	return func() {
		heavy.exec("qdel", parent.String())
		s.awaitNoJobs()
	}
}

func deleteAll(s *site, heavy *user, size int) func() {
	s.submitMany(size, held)
	return func() {
		heavy.exec("qdel", "all")
		s.awaitNoJobs()
	}
}

func deleteRunningArray(s *site, heavy *user, size int) func() {
	array := s.submitMany(1, func(array *api.Submission) { array.Array = fmt.Sprint("1-", size) })[0]
	await(s.T, "the members to start", 50*time.Millisecond, func() bool { return s.begun.Load() == int64(size) })
	return func() {
		heavy.exec("qdel", array.String())
		s.awaitNoJobs()
	}
}

// slowBatch has a hook that counts every job under one key, and is slow only for the batch.
func slowBatch(s *site, _ *user, size int) func() {
	s.Write("count.lua", `purser.on("admit", function(job)
  for _ = 1, job.owner == "user0" and 7e6 or 0 do end
  purser.store.add("jobs", 1)
end)`)
	s.Run(`cd "$PURSER_SANDBOX/etc"; printf '[limits]\nhook_time = 10\n' >>purser.toml; ` +
		`install -m 644 "$OLDPWD/count.lua" hooks`)
	s.Until("purser hook list", "count.lua")
	return func() { s.submitMany(size, held) }
}

func explainAmongQueues(s *site, heavy *user, size int) func() {
	s.Run(fmt.Sprintf(`seq -f 'create queue q%%g enabled = t, started = t' %d | qmgr`, size))
	s.submitMany(1, func(all *api.Submission) {
		all.Resources = []model.ResourceText{
			{Name: "size", Value: fmt.Sprint(len(s.nodes))},
			{Name: "walltime", Value: "36000"},
		}
	})
	await(s.T, "the cluster to fill", 50*time.Millisecond, func() bool { return s.counts()[model.Running] == 1 })
	waiting := s.submitMany(1, func(*api.Submission) {})[0].String()
	return func() {
		heavy.exec("purser", "why", waiting)
		heavy.exec("checkjob", waiting)
	}
}

func showArray(s *site, heavy *user, size int) func() {
	s.submitMany(1, func(array *api.Submission) {
		array.Array = fmt.Sprint("1-", size)
		array.Resources = []model.ResourceText{{Name: "size", Value: "7"}, {Name: "walltime", Value: "36000"}}
	})
	return func() { heavy.exec("showq") }
}
