//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/protocol"
	"purser/tests/harness"
)

// BenchmarkScale measures a head at the size of a large site.
func BenchmarkScale(b *testing.B) {
	b.Run("nodes", func(b *testing.B) {
		s := newSite(b, scaled(10_000))
		b.Log(len(s.nodes), "nodes")
		s.measureIdle()
		s.measureRestart()
		s.connectLoginNode()
		s.fill()
		s.measurePass()
		s.measureTurnaround()
		s.measureRestart()
		s.audit()
	})
	b.Run("million", measureMillion)
	b.Run("cycles", measureCycles)
	b.Run("accounts", measureAccounts)
	b.Run("listings", measureListings)
	b.Run("history", measureHistory)
	b.Run("depth", measureDepth)
	b.Run("stalls", measureStalls)
	b.Run("agent", measureAgent)
	b.Run("dashboard", measureDashboard)
}

// measureIdle measures the head over a whole number of heartbeats. It skips the first ones, which come early.
func (s *site) measureIdle() {
	beat := protocol.TimingFor(len(s.nodes) + 1).Heartbeat()
	time.Sleep(protocol.Timing(0).Heartbeat() + 5*time.Second)
	s.profiled("idle", int(beat.Seconds()), func() {
		used := s.head().percentOfCore(func() { time.Sleep(max(beat, 30*time.Second)) })
		show("head, with idle nodes", used, "% of a core")
	})
	show("its memory", s.head().mebibytes("VmRSS"), "MiB")
}

func (s *site) measureRestart() {
	s.Kill("head")
	await(s.T, "the nodes to notice", 10*time.Millisecond, func() bool { return s.connected.Load() == 0 })
	show("all the nodes back after kill -9 of the head", timed(func() {
		s.Restart("head")
		s.awaitNodes()
	})/1000, "s")
}

// fill submits jobs until the cluster is full, and ten jobs for each node wait.
func (s *site) fill() {
	wanted := 10 * len(s.nodes)
	for {
		s.profiled("fill", 5, func() { s.submit(wanted, true) })
		for last := int64(-1); last != s.begun.Load(); time.Sleep(time.Second) {
			last = s.begun.Load()
		}
		counts := s.counts()
		if counts[model.Queued] >= 10*len(s.nodes) {
			show("running jobs", float64(counts[model.Running]), "")
			show("queued jobs", float64(counts[model.Queued]), "")
			show("the head's memory", s.head().mebibytes("VmRSS"), "MiB")
			return
		}
		if counts[model.Queued] > len(s.nodes) {
			wanted = 11*len(s.nodes) - counts[model.Queued]
		}
	}
}

// withoutGC turns this process's garbage collector off. The simulated nodes share one large heap, whose
// collection would add pauses that real nodes do not have.
func withoutGC() (restore func()) {
	percent := debug.SetGCPercent(-1)
	return func() { debug.SetGCPercent(percent) }
}

// endRandomJob ends a random job that has only one node, and returns that node.
func (s *site) endRandomJob(random *rand.Rand) *node {
	for {
		n := s.nodes[random.IntN(len(s.nodes))]
		runs := n.runs()
		if len(runs) == 0 {
			continue
		}
		run := runs[random.IntN(len(runs))]
		if run.Port != 0 || run.Outcome != nil {
			continue
		}
		select {
		case <-n.launched:
		default:
		}
		n.end(run.Run)
		return n
	}
}

// awaitLaunch waits for the node's next launch, and returns its delay. None comes if the free cores are reserved for a
// larger job, or if no job fits them.
func (n *node) awaitLaunch(since time.Time, patience time.Duration) (milliseconds float64, came bool) {
	select {
	case at := <-n.launched:
		return at.Sub(since).Seconds() * 1000, true
	case <-time.After(patience):
		return 0, false
	}
}

// measurePass times a scheduling pass with empty caches, which a reload of the policy brings about. The time includes
// two commits and the message to the node.
func (s *site) measurePass() {
	defer withoutGC()()
	random := rand.New(rand.NewPCG(2, 0))
	times := []float64{}
	schedule := func(on string) {
		edit := model.Edit{Attribute: "scheduling", Op: model.Assign, Value: on}
		must(s.root.Change(model.Change{Verb: model.Set, Kind: model.ServerKind, Edits: []model.Edit{edit}}))
	}
	s.profiled("pass", 10, func() {
		for reloads := 1; len(times) < 9; reloads++ {
			schedule("false")
			n := s.endRandomJob(random)
			setting := fmt.Sprint("fair_share = ", 1000+reloads)
			const reload = `sed -i 's/^fair_share = .*/%s/' "$PURSER_SANDBOX/etc/purser.toml"; kill -HUP %d`
			s.Run(fmt.Sprintf(reload, setting, s.Daemon("head")))
			s.Until(`curl -s --unix-socket "$PURSER_SOCKET" http://purser/v1/scheduler`, setting)
			waitForQuiet() // The reload sends every node its desired state again.
			began := time.Now()
			schedule("true")
			if took, came := n.awaitLaunch(began, 3*time.Second); came {
				times = append(times, took)
			}
		}
	})
	show("a full pass from nothing, median", percentile(times, 50), "ms")
	show("at worst", percentile(times, 100), "ms")
}

// measureTurnaround times the gap from a job's end to the next launch on its node. Twenty jobs end a second, each at a
// random moment.
func (s *site) measureTurnaround() {
	defer withoutGC()()
	const ends = 1000
	var mu sync.Mutex
	var group sync.WaitGroup
	random := rand.New(rand.NewPCG(3, 0))
	times := []float64{}
	s.profiled("succession", 20, func() {
		for range ends {
			time.Sleep(time.Duration(random.ExpFloat64() * float64(50*time.Millisecond)))
			began := time.Now()
			n := s.endRandomJob(random)
			group.Go(func() {
				if took, came := n.awaitLaunch(began, time.Second); came {
					mu.Lock()
					defer mu.Unlock()
					times = append(times, took)
				}
			})
		}
		group.Wait()
	})
	show("a job's end to its successor's dispatch, median", percentile(times, 50), "ms")
	show("at the 99th percentile", percentile(times, 99), "ms")
	show("ends with a successor on their node within a second", float64(len(times))*100/ends, "%")
}

// measureMillion measures submissions, memory and a restart with a million waiting jobs.
func measureMillion(b *testing.B) {
	s := newSite(b, 10)
	jobs := scaled(1_000_000)
	// This warms the head's cache of accounts. Each look-up takes two processes.
	s.submit(10*users, false)
	s.profiled("submissions", 10, func() {
		show("durable submissions", float64(jobs)*1000/timed(func() { s.submit(jobs, false) }), "a second")
	})
	before := s.counts()
	show("jobs that wait", float64(before[model.Queued]+before[model.Held]), "")
	show("the head's memory at its peak", s.head().mebibytes("VmHWM"), "MiB")
	s.Kill("head")
	show("serving again after kill -9", timed(func() {
		s.Restart("head")
		s.Run("echo true | qsub -h")
	})/1000, "s")
	if after := s.counts(); after.Total() != before.Total()+1 {
		b.Fatalf("the head had %v, and has %v", before, after)
	}
	show("its memory since", s.head().mebibytes("VmHWM"), "MiB")

	u := newUser(s.Shell, pbs, 0)
	var deletions []float64
	show(fmt.Sprintf("qsub of an array of %d", jobs), median(5, func() float64 {
		defer func() { deletions = append(deletions, timed(func() { u.exec("qdel", u.jobs[len(u.jobs)-1]) })) }()
		return timed(func() { u.enqueue("mark", fmt.Sprintf(u.array, jobs), 1) })
	}), "ms")
	show("its qdel", percentile(deletions, 50), "ms")
}

// measureCycles measures the throughput of jobs that end at once, until the last is in the history.
func measureCycles(b *testing.B) {
	const parts = 10
	s := newSite(b, scaled(1000))
	each := scaled(1_000_000) / parts
	s.brief.Store(true)
	drain := func() {
		await(b, "the queue to empty", 100*time.Millisecond, func() bool {
			counts := s.counts()
			return counts.Total() == counts[model.Finished]
		})
	}
	supply := func() {
		s.submit(min(each, 10_000), true)
		await(b, "the jobs", 20*time.Millisecond, func() bool { return s.sent.Load()-s.finished.Load() < 10_000 })
	}
	s.submit(10*users, false)
	for began := time.Now(); time.Since(began) < *warm; {
		supply()
	}
	drain()
	before := s.finished.Load()
	cpu := s.head().cpuSeconds()
	memory := []string{}
	rates := []string{}
	s.profiled("cycles", 20, func() {
		took := timed(func() {
			for range parts {
				// One reading would depend on when the last collection was.
				var readings []float64
				began := time.Now()
				earlier := s.finished.Load()
				for range max(each/10_000, 1) {
					supply()
					readings = append(readings, s.head().mebibytes("VmRSS"))
				}
				memory = append(memory, fmt.Sprintf("%.0f", percentile(readings, 50)))
				rate := float64(s.finished.Load()-earlier) / time.Since(began).Seconds()
				rates = append(rates, fmt.Sprintf("%.0f", rate))
			}
			drain()
			s.Run("purser report --user user0")
		})
		finished := float64(s.finished.Load() - before)
		show("whole life cycles, into the history and the accounting files", finished*1000/took, "a second")
		show("the head's processor time for each", (s.head().cpuSeconds()-cpu)*1e6/finished, "microseconds")
	})
	fmt.Println("the head's median memory in each tenth of", s.finished.Load()-before, "jobs, in MiB:", memory)
	fmt.Println("the jobs a second in each:", rates)
	s.audit()
}

// measureListings measures how much long listings slow other users down. It uses real commands and real nodes.
func measureListings(b *testing.B) {
	const clients = 50
	const period = 30 * time.Second
	c := harness.Start(b, "--nodes 4 --cores 8", "")
	c.Run("qmgr -c 'set server query_other_jobs = true'")
	u := newUser(c.Shell, pbs, clients)
	fillWithBlockedJobs(c, u, scaled(10_000))
	measure := func(when string, length time.Duration) {
		var submissions, starts []float64
		submit := func() { submissions = append(submissions, timed(func() { u.enqueue("mark", "", 1) })) }
		for began := time.Now(); time.Since(began) < length; time.Sleep(200 * time.Millisecond) {
			starts = append(starts, u.untilMarked(1, submit))
		}
		show("qsub "+when, percentile(submissions, 50), "ms")
		show("a job's start "+when, percentile(starts, 50), "ms")
	}
	measure("with no listings", period)
	var listers sync.WaitGroup
	var slowest atomic.Int64
	listAll := fmt.Sprintf("test $(qstat -f | grep -c '^Job Id') -ge %d", scaled(10_000))
	for i := range clients {
		command := newUser(c.Shell, pbs, uint32(i)).command("nice", "-n", "19", "sh", "-c", listAll)
		listers.Go(func() {
			time.Sleep(period * time.Duration(i) / clients)
			for range 2 {
				next := time.After(period)
				again := *command
				if took := timed(func() { must(0, again.Run()) }); int64(took) > slowest.Load() {
					slowest.Store(int64(took))
				}
				<-next
			}
		})
	}
	measure("beside 50 clients' qstat -f", 2*period)
	listers.Wait()
	show("the slowest qstat -f", float64(slowest.Load()), "ms")
}

// fillWithBlockedJobs takes one core of the cluster, and fills the queue with jobs that want them all.
func fillWithBlockedJobs(c *harness.Sandbox, u *user, jobs int) {
	u.untilMarked(1, func() { u.enqueue("nap", "", 600) })
	for part := range slices.Chunk(mixedBatch(0, 0, jobs, nil, false).Jobs, 500) {
		for i := range part {
			part[i].Resources = []model.ResourceText{
				{Name: "nodes", Value: "4:ppn=8"},
				{Name: "walltime", Value: fmt.Sprint(3600 + 60*i)},
			}
		}
		c.Write("batch.json", string(must(json.Marshal(api.BatchRequest{Jobs: part}))))
		c.Run(`curl -sSf --unix-socket "$PURSER_SOCKET" --data-binary @batch.json http://purser/v1/jobs/batch`)
	}
	waitForQuiet()
}

func measureDepth(b *testing.B) {
	for _, depth := range []int{3000, scaled(100_000)} {
		c := harness.Start(b, "--nodes 4 --cores 8", "")
		u := newUser(c.Shell, pbs, 0)
		fillWithBlockedJobs(c, u, depth)
		show(fmt.Sprintf("deep_start_ms behind %d jobs", depth), u.startTime(9), "ms")
		c.Close()
	}
}

func measureAgent(b *testing.B) {
	c := harness.Start(b, "--nodes 1", "")
	c.Finish(c.Submit("", "true"), "0")
	agent := process{b, c.Daemon("node01")}
	show("an idle agent", 10*agent.percentOfCore(func() { time.Sleep(time.Minute) }), "thousandths of a core")
	show("its memory", agent.mebibytes("VmRSS"), "MiB")
}
