// Package simulation runs a whole cluster from one seed, with faults, and checks its invariants after every step.
//
//	make test-simulation SEEDS=10000
//	go test ./tests/simulation -run TestSeeds -seed 42
//
// The state machine, admission, the scheduler, the head's reconciliation and the agent's run manager are the real ones.
// Raft, the network, clocks, disks, supervisors and the loops that join the real parts are models.
//
// Start at simulate in cluster_test.go. world_test.go has the event loop, faults_test.go the faults, and
// workload_test.go the users. The checks are in invariants_test.go, oracle_test.go and waiting_test.go, and
// planted_test.go shows that they catch bugs.
package simulation

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// enoughSeeds is how many seeds it takes for every kind of fault and of outcome to occur.
const enoughSeeds = 300

var (
	seeds  = flag.Int("seeds", enoughSeeds, "how many seeds to try")
	replay = flag.Int("seed", -1, "replay one seed, and print its trace")
)

func TestMain(m *testing.M) {
	// A world is small and short-lived, so the collector would otherwise run all the time.
	debug.SetGCPercent(1600)
	m.Run()
}

// seedRunner tries seeds in order, on several goroutines, until one fails.
type seedRunner struct {
	mu          sync.Mutex
	next, steps int
	simulated   millis
	counts      map[counter]int
	// broken is what went wrong with the lowest seed that failed, and seed is that seed.
	broken *violation
	seed   int
}

func (r *seedRunner) nextSeed() (seed int, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seed = r.next
	r.next++
	return seed, seed < *seeds && r.broken == nil
}

func (r *seedRunner) work() {
	for {
		seed, ok := r.nextSeed()
		if !ok {
			return
		}
		w, broken := simulate(uint64(seed), nil)
		r.addResult(seed, w, broken)
	}
}

func (r *seedRunner) addResult(seed int, w *world, broken *violation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if broken != nil && (r.broken == nil || seed < r.seed) {
		r.broken = broken
		r.seed = seed
	}
	r.steps += w.steps
	r.simulated += w.now
	for what, n := range w.counts {
		r.counts[what] += n
	}
}

func failSeed(t *testing.T, seed int, broken *violation) {
	t.Helper()
	t.Fatalf("seed %d fails the check %q: %s\nreplay it with: go test ./tests/simulation -run TestSeeds -seed %[1]d",
		seed, broken.check, broken.detail)
}

func TestSeeds(t *testing.T) {
	if *replay >= 0 {
		if _, broken := simulate(uint64(*replay), os.Stdout); broken != nil {
			failSeed(t, *replay, broken)
		}
		return
	}
	runner := seedRunner{counts: map[counter]int{}}
	began := time.Now()
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(runner.work)
	}
	workers.Wait()
	if runner.broken != nil {
		failSeed(t, runner.seed, runner.broken)
	}
	var table strings.Builder
	for _, what := range slices.Concat(allFaults, allOutcomes) {
		fmt.Fprintf(&table, "\n%9d %s", runner.counts[what], what)
		if runner.counts[what] == 0 && *seeds >= enoughSeeds {
			t.Errorf("no seed has this: %s", what)
		}
	}
	injected := 0
	for _, fault := range allFaults {
		injected += runner.counts[fault]
	}
	hours := runner.simulated / (60 * minute)
	elapsed := time.Since(began).Round(time.Second / 10)
	t.Logf("%d seeds, %d steps, %d faults, %d jobs and %d simulated hours in %s%s",
		*seeds, runner.steps, injected, runner.counts[jobSubmitted], hours, elapsed, &table)
}

func TestSeedGivesOneTrace(t *testing.T) {
	var last bytes.Buffer
	for seed := range uint64(10) {
		var first, again bytes.Buffer
		traced, _ := simulate(seed, &first)
		simulate(seed, &again)
		silent, _ := simulate(seed, nil)
		switch {
		case !bytes.Equal(first.Bytes(), again.Bytes()):
			t.Errorf("seed %d gives two traces", seed)
		case silent.steps != traced.steps || silent.Uint64() != traced.Uint64():
			t.Errorf("seed %d goes another way when it is traced", seed)
		case bytes.Equal(first.Bytes(), last.Bytes()):
			t.Errorf("seed %d gives the trace of the one before", seed)
		}
		last = first
	}
}
