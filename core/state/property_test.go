package state_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/json"
	"purser/core/sched"
	"purser/core/state"
	"purser/tests/statetest"
)

// TestInvariantsHoldUnderRandomCommands applies random commands, of which many are stale, repeated or wrong. After each
// one it checks the ledger, the accounting records, snapshots and earlier views. At the end it checks that nothing
// has leaked, and that replaying the log gives the same state.
func TestInvariantsHoldUnderRandomCommands(t *testing.T) {
	for seed := range *statetest.Seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			f := newFuzzer(t, seed)
			if seed%3 == 2 {
				f.useBudgets()
			}
			for range 150 {
				f.step()
			}
			if len(f.runs) == 0 {
				t.Fatal("nothing ran")
			}
			f.checkNothingLeaks()
			replayed := state.New()
			for _, entry := range f.log {
				replayed.Apply(f.decode(entry))
			}
			if statetest.Dump(replayed) != statetest.Dump(f.state) {
				t.Fatal("replaying the log gives another state")
			}
		})
	}
}

// fuzzer applies random commands to a state, and checks it after each.
type fuzzer struct {
	*testing.T
	rng       *rand.Rand
	state     *state.State
	config    *config.Config
	now       model.Time
	scheduler sched.Scheduler
	// log has every command so far, encoded.
	log []string
	// starts and runs are kept so that they can be used again when they are out of date.
	starts []*state.Start
	runs   []model.RunID
	// accounting has, for each run, the letters of its start, end and requeue records, up to the entry lastEntry.
	accounting map[model.RunID]string
	lastEntry  int64
	// charges has the entries of the runs that were charged to a budget.
	charges []*model.AccountingEntry
}

var nodeNames = []string{"a", "b", "c", "d"}

// newFuzzer begins with four nodes, and a server that has three licences.
func newFuzzer(t *testing.T, seed uint64) *fuzzer {
	f := &fuzzer{
		T:          t,
		rng:        rand.New(rand.NewPCG(seed, 0)),
		state:      state.New(),
		config:     &config.Config{Limits: config.DefaultLimits(), Scheduler: config.DefaultScheduler()},
		now:        1e12,
		accounting: map[model.RunID]string{},
	}
	f.apply(&state.Init{Cluster: "test", Name: "head"})
	server := *f.state.Server
	server.Available = resource.List{resource.Number("licence", resource.Long, 3)}
	catalog := resource.Catalog{{Name: "licence", Type: resource.Long, Flags: "q"}}
	f.apply(&state.Configure{Server: &server, Catalog: &catalog})
	for _, node := range nodeNames {
		f.changeNode(node)
		f.bootNode(node)
	}
	return f
}

func (f *fuzzer) decode(entry string) (command state.Command) {
	if err := json.Unmarshal([]byte(entry), &command); err != nil {
		f.Fatalf("%s: %v", entry, err)
	}
	return command
}

func (f *fuzzer) apply(op state.Operation) { f.applyCommand(state.Command{Op: op}) }

// applyCommand applies a command by way of its encoding, as the log does, and checks all that must hold afterwards.
func (f *fuzzer) applyCommand(command state.Command) state.Result {
	f.now += model.Time(f.rng.IntN(2000))
	command.At = f.now
	entry := statetest.JSON(command)
	if again := statetest.JSON(f.decode(entry)); again != entry {
		f.Fatalf("%s is read back as %s", entry, again)
	}
	f.log = append(f.log, entry)

	before := statetest.Dump(f.state)
	earlierView := f.state.Clone()
	fromSnapshot := statetest.Load(f.T, statetest.JSON(slices.Collect(f.state.PackedRecords())))
	result := f.state.Apply(f.decode(entry))
	fromSnapshot.Apply(f.decode(entry))
	after := statetest.Dump(f.state)

	findings := f.state.Audit()
	switch {
	case len(findings) > 0:
		f.Fatalf("after %s: %q", entry, findings)
	case result.Err != nil && after != before:
		f.Fatalf("%s was refused, and changed the state", entry)
	case statetest.Dump(earlierView) != before:
		f.Fatalf("%s changed an earlier view", entry)
	case statetest.Dump(fromSnapshot) != after:
		f.Fatalf("%s gives another state after a snapshot", entry)
	}
	f.checkAccounting()
	f.checkBudgets()
	if result.Err != nil {
		return result
	}
	statetest.CheckNotOversubscribed(f.T, f.state, command)
	if start := state.OpOf[state.Start](command); start != nil {
		f.runs = append(f.runs, f.state.Jobs.Get(start.Job).Run())
	}
	return result
}

// checkAccounting checks that each run has one start record, and one end or requeue record once it is over.
func (f *fuzzer) checkAccounting() {
	for _, entry := range f.state.Entries.From(f.lastEntry + 1) {
		if entry.Kind != model.JobStarted && entry.Kind != model.JobEnded && entry.Kind != model.JobRequeued {
			continue
		}
		if _, charged := entry.Spending(); charged {
			f.charges = append(f.charges, entry)
		}
		run := entry.Job.Run()
		f.accounting[run] += string(entry.Kind)
		if !slices.Contains([]string{"S", "SE", "SR"}, f.accounting[run]) {
			f.Fatalf("run %s has the records %s", run, f.accounting[run])
		}
	}
	f.lastEntry = f.state.LastEntry
	for run, records := range f.accounting {
		job := f.state.Jobs.Get(run.Job)
		isRunning := job != nil && job.Run() == run &&
			(job.Phase == model.PhaseRunning || job.Phase == model.PhaseExiting)
		if isRunning != (records == "S") {
			f.Fatalf("run %s has the records %s, and its job is %+v", run, records, job)
		}
	}
}

// checkNothingLeaks deletes every job and has every node confirm it. No resource and no job may then be left.
func (f *fuzzer) checkNothingLeaks() {
	for _, job := range slices.Collect(f.state.Jobs.Values()) {
		f.apply(&state.Control{Action: state.Delete, Jobs: []model.JobID{job.ID}, Operator: true})
	}
	for _, node := range nodeNames {
		for _, allocation := range f.state.Ledger.Node(node).Allocations {
			f.apply(&state.End{Node: node, Run: allocation.Run, Outcome: model.Outcome{Cause: model.Stopped}})
		}
	}
	total := f.state.Ledger.Total()
	if !total.Taken().Equal(resource.Bundle{}) || f.state.TotalCounts().Total() > 0 {
		f.Fatalf("%v and the jobs %v are left", total, f.state.TotalCounts())
	}
	for hold := range f.state.Budgets.Holds() {
		f.Fatalf("%+v is left", hold)
	}
}
