// Package simulation runs the real state machine, scheduler, admission, dispatch and agent's books
// against a seeded network, clock and disk, and checks the design's promises after every step.
//
//	make test-simulation SEEDS=10000
//	go test ./tests/simulation -run TestSeeds -seed 42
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

// enoughSeeds is how many it takes for every kind of fault and of outcome to occur.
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

// campaign is many seeds, which it tries in order until one fails.
type campaign struct {
	sync.Mutex
	next, steps int
	simulated   millis
	counts      map[happening]int
	// broken is what went wrong with the lowest seed that failed.
	broken *violation
	seed   int
}

func (c *campaign) take() (seed int, more bool) {
	c.Lock()
	defer c.Unlock()
	c.next++
	return c.next - 1, c.next <= *seeds && c.broken == nil
}

func (c *campaign) work() {
	for seed, more := c.take(); more; seed, more = c.take() {
		w, broken := simulate(uint64(seed), nil)
		c.Lock()
		if broken != nil && (c.broken == nil || seed < c.seed) {
			c.broken, c.seed = broken, seed
		}
		c.steps, c.simulated = c.steps+w.steps, c.simulated+w.now
		for what, n := range w.counts {
			c.counts[what] += n
		}
		c.Unlock()
	}
}

func failSeed(t *testing.T, seed int, broken *violation) {
	t.Helper()
	t.Fatalf("seed %d fails the check %q: %s\nreplay it with: go test ./tests/simulation -run TestSeeds -seed %[1]d", seed, broken.check, broken.detail)
}

func TestSeeds(t *testing.T) {
	if *replay >= 0 {
		if _, broken := simulate(uint64(*replay), os.Stdout); broken != nil {
			failSeed(t, *replay, broken)
		}
		return
	}
	c, began := campaign{counts: map[happening]int{}}, time.Now()
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(c.work)
	}
	if workers.Wait(); c.broken != nil {
		failSeed(t, c.seed, c.broken)
	}
	var table strings.Builder
	for _, what := range slices.Concat(faults, outcomes) {
		if fmt.Fprintf(&table, "\n%9d %s", c.counts[what], what); c.counts[what] == 0 && *seeds >= enoughSeeds {
			t.Errorf("no seed has this: %s", what)
		}
	}
	injected := 0
	for _, fault := range faults {
		injected += c.counts[fault]
	}
	t.Logf("%d seeds, %d steps, %d faults, %d jobs and %d simulated hours in %s%s", *seeds, c.steps, injected, c.counts[jobSubmitted],
		c.simulated/(60*minute), time.Since(began).Round(time.Second/10), &table)
}

func TestSeedGivesOneTrace(t *testing.T) {
	var last bytes.Buffer
	for seed := range uint64(10) {
		var first, again bytes.Buffer
		traced, _ := simulate(seed, &first)
		simulate(seed, &again)
		switch silent, _ := simulate(seed, nil); {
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
