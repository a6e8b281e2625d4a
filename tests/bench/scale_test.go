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
	"purser/core/link"
	"purser/core/model"
	"purser/tests/harness"
)

func BenchmarkScale(b *testing.B) {
	b.Run("nodes", func(b *testing.B) {
		s := newSite(b, scaled(10_000))
		b.Log(len(s.nodes), "nodes")
		for _, measure := range []func(){s.measureIdle, s.measureRestart, s.signIn, s.fill, s.measurePass, s.measureSuccession, s.measureRestart, s.audit} {
			measure()
		}
	})
	b.Run("million", measureMillion)
	b.Run("cycles", measureCycles)
	b.Run("listings", measureListings)
	b.Run("history", measureHistory)
	b.Run("depth", measureDepth)
	b.Run("stalls", measureStalls)
	b.Run("agent", measureAgent)
	b.Run("dashboard", measureDashboard)
}

// measureIdle covers a whole number of heartbeats, after the first, which come early.
func (s *site) measureIdle() {
	beat := link.PaceFor(len(s.nodes) + 1).Heartbeat()
	time.Sleep(link.Pace(0).Heartbeat() + 5*time.Second)
	s.profiled("idle", int(beat.Seconds()), func() {
		show("head, with idle nodes", s.head().percentOfCore(func() { time.Sleep(max(beat, 30*time.Second)) }), "% of a core")
	})
	show("its memory", s.head().mebibytes("VmRSS"), "MiB")
}

func (s *site) measureRestart() {
	s.Kill("head")
	await(s.T, "the nodes to notice", 10*time.Millisecond, func() bool { return s.connected.Load() == 0 })
	show("all the nodes back after kill -9 of the head", timed(func() {
		s.Revive("head")
		s.awaitNodes()
	})/1000, "s")
}

// fill goes on until the cluster is full, and ten jobs for each node wait.
func (s *site) fill() {
	for wanted := 10 * len(s.nodes); ; {
		s.profiled("fill", 5, func() { s.submit(wanted, true) })
		for last := int64(-1); last != s.begun.Load(); time.Sleep(time.Second) {
			last = s.begun.Load()
		}
		if counts := s.counts(); counts[model.Queued] >= 10*len(s.nodes) {
			show("running jobs", float64(counts[model.Running]), "")
			show("queued jobs", float64(counts[model.Queued]), "")
			show("the head's memory", s.head().mebibytes("VmRSS"), "MiB")
			return
		} else if counts[model.Queued] > len(s.nodes) {
			wanted = 11*len(s.nodes) - counts[model.Queued]
		}
	}
}

// withoutCollection keeps the simulated nodes' one large heap from adding pauses that real nodes would not have.
func withoutCollection() (restore func()) {
	percent := debug.SetGCPercent(-1)
	return func() { debug.SetGCPercent(percent) }
}

// vacate ends a job, and gives its node.
func (s *site) vacate(random *rand.Rand) *node {
	for {
		n := s.nodes[random.IntN(len(s.nodes))]
		if runs := n.runs(); len(runs) > 0 {
			if run := runs[random.IntN(len(runs))]; run.Port == 0 && run.Outcome == nil {
				select {
				case <-n.launched:
				default:
				}
				n.end(run.Run)
				return n
			}
		}
	}
}

// successor is false if what a job left is kept for a larger one, or fits none.
func (n *node) successor(since time.Time, patience time.Duration) (milliseconds float64, came bool) {
	select {
	case at := <-n.launched:
		return at.Sub(since).Seconds() * 1000, true
	case <-time.After(patience):
		return 0, false
	}
}

// measurePass reloads the policy, after which the scheduler remembers nothing. The time includes two commits and the way to the node.
func (s *site) measurePass() {
	defer withoutCollection()()
	random, times := rand.New(rand.NewPCG(2, 0)), []float64{}
	schedule := func(on string) {
		must(s.root.Change(model.Change{Verb: model.Set, Kind: model.ServerKind, Edits: []model.Edit{{Attribute: "scheduling", Op: model.Assign, Value: on}}}))
	}
	s.profiled("pass", 10, func() {
		for reloads := 1; len(times) < 9; reloads++ {
			schedule("false")
			n := s.vacate(random)
			s.Run(fmt.Sprintf(`sed -i 's/^fair_share = .*/fair_share = %d/' "$PURSER_SANDBOX/etc/purser.toml"; kill -HUP %d`, 1000+reloads, s.Daemon("head")))
			s.Until(`curl -s --unix-socket "$PURSER_SOCKET" http://purser/v1/scheduler`, fmt.Sprint("fair_share = ", 1000+reloads))
			settle() // Every node gets fresh orders.
			began := time.Now()
			schedule("true")
			if took, came := n.successor(began, 3*time.Second); came {
				times = append(times, took)
			}
		}
	})
	show("a full pass from nothing, median", percentile(times, 50), "ms")
	show("at worst", percentile(times, 100), "ms")
}

// measureSuccession ends twenty jobs a second, each at a random moment.
func (s *site) measureSuccession() {
	defer withoutCollection()()
	const ends = 1000
	var mu sync.Mutex
	var group sync.WaitGroup
	random, times := rand.New(rand.NewPCG(3, 0)), []float64{}
	s.profiled("succession", 20, func() {
		for range ends {
			time.Sleep(time.Duration(random.ExpFloat64() * float64(50*time.Millisecond)))
			began, n := time.Now(), s.vacate(random)
			group.Go(func() {
				if took, came := n.successor(began, time.Second); came {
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

func measureMillion(b *testing.B) {
	s, jobs := newSite(b, 10), scaled(1_000_000)
	// The head meets each user, which takes it two processes.
	s.submit(10*users, false)
	s.profiled("submissions", 10, func() {
		show("durable submissions", float64(jobs)*1000/timed(func() { s.submit(jobs, false) }), "a second")
	})
	before := s.counts()
	show("jobs that wait", float64(before[model.Queued]+before[model.Held]), "")
	show("the head's memory at its peak", s.head().mebibytes("VmHWM"), "MiB")
	s.Kill("head")
	show("serving again after kill -9", timed(func() {
		s.Revive("head")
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

// measureCycles keeps the head supplied with jobs that end at once. The time runs until the last is known to have ended.
func measureCycles(b *testing.B) {
	const parts = 10
	s, each := newSite(b, scaled(1000)), scaled(1_000_000)/parts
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
	before, cpu, memory, rates := s.finished.Load(), s.head().cpuSeconds(), []string{}, []string{}
	s.profiled("cycles", 20, func() {
		took := timed(func() {
			for range parts {
				// One reading would depend on when the last collection was.
				var readings []float64
				began, earlier := time.Now(), s.finished.Load()
				for range max(each/10_000, 1) {
					supply()
					readings = append(readings, s.head().mebibytes("VmRSS"))
				}
				memory = append(memory, fmt.Sprintf("%.0f", percentile(readings, 50)))
				rates = append(rates, fmt.Sprintf("%.0f", float64(s.finished.Load()-earlier)/time.Since(began).Seconds()))
			}
			drain()
			s.Run("purser report --user user0")
		})
		show("whole life cycles, into the history and the accounting files", float64(s.finished.Load()-before)*1000/took, "a second")
		show("the head's processor time for each", (s.head().cpuSeconds()-cpu)*1e6/float64(s.finished.Load()-before), "microseconds")
	})
	fmt.Println("the head's median memory in each tenth of", s.finished.Load()-before, "jobs, in MiB:", memory)
	fmt.Println("the jobs a second in each:", rates)
	s.audit()
}

// measureListings has real commands and real nodes, because it is users who must not notice.
func measureListings(b *testing.B) {
	const clients, period = 50, 30 * time.Second
	c := harness.Start(b, "--nodes 4 --cores 8", "")
	c.Run("qmgr -c 'set server query_other_jobs = true'")
	u := newUser(c.Shell, pbs, clients)
	block(c, u, scaled(10_000))
	measure := func(when string, length time.Duration) {
		var submissions, starts []float64
		for began := time.Now(); time.Since(began) < length; time.Sleep(200 * time.Millisecond) {
			starts = append(starts, u.untilMarked(1, func() { submissions = append(submissions, timed(func() { u.enqueue("mark", "", 1) })) }))
		}
		show("qsub "+when, percentile(submissions, 50), "ms")
		show("a job's start "+when, percentile(starts, 50), "ms")
	}
	measure("with no listings", period)
	var listers sync.WaitGroup
	var slowest atomic.Int64
	for i := range clients {
		command := newUser(c.Shell, pbs, uint32(i)).command("nice", "-n", "19", "sh", "-c", fmt.Sprintf("test $(qstat -f | grep -c '^Job Id') -ge %d", scaled(10_000)))
		listers.Go(func() {
			time.Sleep(period * time.Duration(i) / clients)
			for range 2 {
				next, again := time.After(period), *command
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

// block takes one core of the cluster, and fills the queue with jobs that want them all.
func block(c *harness.Sandbox, u *user, jobs int) {
	u.untilMarked(1, func() { u.enqueue("nap", "", 600) })
	for part := range slices.Chunk(mix(0, 0, jobs, nil, false).Jobs, 500) {
		for i := range part {
			part[i].Resources = []model.ResourceText{{Name: "nodes", Value: "4:ppn=8"}, {Name: "walltime", Value: fmt.Sprint(3600 + 60*i)}}
		}
		c.Write("batch.json", string(must(json.Marshal(api.Batch{Jobs: part}))))
		c.Run(`curl -sSf --unix-socket "$PURSER_SOCKET" --data-binary @batch.json http://purser/v1/jobs/batch`)
	}
	settle()
}

func measureDepth(b *testing.B) {
	for _, depth := range []int{3000, scaled(100_000)} {
		c := harness.Start(b, "--nodes 4 --cores 8", "")
		u := newUser(c.Shell, pbs, 0)
		block(c, u, depth)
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
