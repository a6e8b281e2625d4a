// Package statetest holds the helpers that the tests of the state machine and of the scheduler share.
package statetest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/json"
	"purser/core/sched"
	"purser/core/state"
)

// Seeds is the -seeds flag.
var Seeds = flag.Uint64("seeds", 16, "how many seeds each property test tries")

// OneOf returns a random one of the choices.
func OneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// Must returns the value, and panics if there is an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// JSON encodes a value, for comparisons and for messages.
func JSON(value any) string { return string(Must(json.Marshal(value))) }

// Dump encodes all of a state. Equal states have equal dumps.
func Dump(s *state.State) string { return JSON(slices.Collect(s.Records())) }

// Load builds a state from an encoded list of records, as a head does from a snapshot.
func Load(t testing.TB, dump string) *state.State {
	t.Helper()
	var records []state.Record
	if err := json.Unmarshal([]byte(dump), &records); err != nil {
		t.Fatal(err)
	}
	loader := state.NewLoader()
	for _, record := range records {
		if err := loader.Load(&record); err != nil {
			t.Fatal(err)
		}
	}
	return loader.State()
}

// Resources splits the argument of qsub -l, such as "nodes=2:ppn=4,walltime=60".
func Resources(list string) (resources []model.ResourceText) {
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(item, "=")
		resources = append(resources, model.ResourceText{Name: name, Value: value})
	}
	return resources
}

// CheckNotOversubscribed fails the test if, after a command was applied, anything is granted twice or beyond its
// capacity. It counts from the allocations alone, and trusts none of the ledger's totals.
func CheckNotOversubscribed(t testing.TB, s *state.State, applied state.Command) {
	t.Helper()
	usedByNode, tokens, grantedTwice := countAllocations(s)
	if grantedTwice != "" {
		t.Fatalf("after %s: %s is granted twice", JSON(applied), grantedTwice)
	}
	for _, pool := range s.Server.Available {
		if out := tokens.Get(pool.Name); out > pool.Amount {
			t.Fatalf("after %s: %d of the server's %d of %s are in use", JSON(applied), out, pool.Amount, pool.Name)
		}
	}
	// A node may shrink under a running job, so its capacity is checked only when a job starts there.
	start := state.OpOf[state.Start](applied)
	if start == nil {
		return
	}
	for _, part := range s.Jobs.Get(start.Job).NodeResources {
		capacity := s.Nodes.Get(part.Node).Capacity()
		for name := range part.Amounts.All() {
			if usedByNode[part.Node].Get(name) > capacity.Get(name) {
				t.Fatalf("after %s: %s is oversubscribed on %s", JSON(applied), name, part.Node)
			}
		}
	}
}

// countAllocations adds up what is in use on each node and of the server's pool. It also names a slot or a GPU that
// two runs hold, if there is one.
func countAllocations(s *state.State) (byNode map[string]resource.Bundle, tokens resource.Bundle, twice string) {
	byNode = map[string]resource.Bundle{}
	granted := map[string]bool{}
	grant := func(node, kind string, set resource.Set) {
		for index := range set.All() {
			name := fmt.Sprintf("%s %d of %s", kind, index, node)
			if granted[name] {
				twice = name
			}
			granted[name] = true
		}
	}
	for a := range s.Ledger.Allocations() {
		tokens = tokens.Plus(a.ServerResources, 1)
		for i, part := range a.Nodes {
			if a.Released.Has(i) {
				continue
			}
			if a.Lent.Has(i) {
				part.Amounts.Cores = 0
			} else {
				grant(part.Node, "slot", part.Slots)
			}
			grant(part.Node, "GPU", part.GPUs)
			byNode[part.Node] = byNode[part.Node].Plus(part.Amounts, 1)
		}
	}
	return byNode, tokens, twice
}

// Plan runs a pass, and fails the test if a new scheduler, with nothing cached, gives other commands.
func Plan(t testing.TB, scheduler *sched.Scheduler, in sched.Inputs) sched.Plan {
	t.Helper()
	plan := scheduler.Plan(in)
	cached := JSON(plan.Commands)
	fresh := JSON(new(sched.Scheduler).Plan(in).Commands)
	if cached != fresh {
		t.Fatalf("a scheduler with caches plans %s, and a new one %s", cached, fresh)
	}
	return plan
}
