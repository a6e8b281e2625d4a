package admit

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	quick "github.com/goccy/go-json"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sched"
	"purser/core/state"
)

var seeds = flag.Uint64("seeds", 16, "how many seeds the property test tries")

// world makes random commands, of which many are stale, repeated or wrong.
type world struct {
	*testing.T
	*rand.Rand
	state     *state.State
	now       model.Time
	log       [][]byte
	scheduler sched.Scheduler
	// plans and runs are kept so that they can be used when they are out of date.
	plans []state.Start
	runs  []model.RunID
	// entries has the starts and endings that accounting has been given of each run.
	entries map[model.RunID]string
	entered int64
}

var (
	nodeNames = []string{"a", "b", "c", "d"}
	settings  = &config.Config{Limits: config.DefaultLimits(), Scheduler: config.DefaultScheduler()}
)

func oneOf[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dumpOf[T any](value T) []byte { return must(json.Marshal(value)) }

func dump(s *state.State) []byte { return dumpOf(slices.Collect(s.Records())) }

func replay(s *state.State, entries ...[]byte) (result state.Result) {
	for _, entry := range entries {
		var command state.Command
		must(0, quick.Unmarshal(entry, &command))
		result = s.Apply(command)
	}
	return result
}

func reload(snapshot []byte) *state.State {
	var records []state.Record
	must(0, quick.Unmarshal(snapshot, &records))
	loader := state.NewLoader()
	for _, record := range records {
		must(0, loader.Load(&record))
	}
	return loader.State()
}

// apply checks every property that must hold after one command.
func (w *world) apply(command state.Command) state.Result {
	w.now += model.Time(w.IntN(2000))
	command.At = w.now
	// The store's own package writes and reads, and the standard one judges.
	entry, before, clone := must(quick.Marshal(command)), dump(w.state), w.state.Clone()
	packed := must(quick.Marshal(slices.Collect(w.state.PackedRecords())))
	w.log = append(w.log, entry)
	result := replay(w.state, entry)
	after, fromSnapshot := dump(w.state), reload(packed)
	replay(fromSnapshot, entry)
	switch findings := w.state.Audit(); {
	case !bytes.Equal(entry, dumpOf(command)):
		w.Fatalf("%s is written as %s", dumpOf(command), entry)
	case len(findings) > 0:
		w.Fatalf("after %s: %q", entry, findings)
	case result.Err != nil && !bytes.Equal(before, after):
		w.Fatalf("%s was refused, and changed the state", entry)
	case !bytes.Equal(before, dump(clone)):
		w.Fatalf("%s changed an earlier view", entry)
	case !bytes.Equal(after, dump(fromSnapshot)):
		w.Fatalf("%s gives another state after a snapshot", entry)
	}
	w.checkEntries()
	w.checkBookings(entry, command.Start != nil && result.Err == nil, command.Start)
	return result
}

// checkBookings counts from the allocations alone. Capacity may shrink under a job, so it is checked at each start.
func (w *world) checkBookings(entry []byte, started bool, start *state.Start) {
	owner, used, tokens := map[string]bool{}, map[string]resource.Bundle{}, int64(0)
	for a := range w.state.Ledger.Allocations() {
		tokens += a.Tokens.Get("licence")
		for i, share := range a.Shares {
			if a.Clean.Has(i) {
				continue
			}
			if a.Lent.Has(i) {
				share.Amounts.Cores = 0
			}
			used[share.Node] = used[share.Node].Plus(share.Amounts, 1)
			for kind, set := range map[string]resource.Set{"slot": share.Slots, "gpu": share.GPUs} {
				for n := range set.All() {
					if kind == "slot" && a.Lent.Has(i) {
						break
					}
					name := fmt.Sprint(share.Node, kind, n)
					if owner[name] {
						w.Fatalf("after %s: %s is granted twice", entry, name)
					}
					owner[name] = true
				}
			}
		}
	}
	if tokens > 3 {
		w.Fatalf("after %s: %d of 3 licences are out", entry, tokens)
	}
	if !started {
		return
	}
	job := w.state.Jobs.Get(start.Job)
	w.runs = append(w.runs, job.Run())
	for _, share := range job.Shares {
		for name := range share.Amounts.All() {
			if used[share.Node].Get(name) > w.state.Nodes.Get(share.Node).Capacity().Get(name) {
				w.Fatalf("after %s: %s is overbooked on %s", entry, name, share.Node)
			}
		}
	}
}

func (w *world) anyJob() model.JobID {
	seq := max(w.state.NextJob-w.Int64N(12), 0)
	if w.state.Jobs.Get(model.ArrayID(seq)) == nil {
		return model.PlainID(seq)
	}
	return oneOf(w, model.ArrayID(seq), model.JobID{Seq: seq, Index: w.IntN(7)})
}

func (w *world) submit() {
	s := api.Submission{Options: model.Options{WorkDir: "/", Priority: w.IntN(3), NoRerun: w.IntN(4) == 0}, Hold: w.IntN(10) == 0,
		Array: oneOf(w, "", "", "", "1-4", "0-6:2%1")}
	for item := range strings.SplitSeq(oneOf(w, "ncpus=1", "ncpus=3", "nodes=2:ppn=2", "nodes=1:gpus=1", "nodes=a+b:ppn=2", "procs=5", "size=1", "mem=3gb",
		"licence=2", "select=2:ncpus=1:mem=1gb+1:ncpus=2", "select=2:ncpus=1,place=scatter:excl", "select=3,place=pack,licence=1"), ",") {
		name, value, _ := strings.Cut(item, "=")
		s.Resources = append(s.Resources, model.ResourceText{Name: name, Value: value})
	}
	switch w.IntN(8) {
	case 0:
		s.NotBefore = w.now.Plus(10)
	case 1, 2:
		on := oneOf(w, model.AfterOK, model.AfterAny, model.AfterNotOK, model.AfterStart)
		s.Depends = []model.DependencyRef{{On: on, Job: model.JobRef{ID: w.anyJob()}, Before: w.IntN(5) == 0}}
	case 3:
		s.Awaits = w.IntN(2)
	}
	gate := Gate{State: w.state, Config: settings, Past: func(model.JobID) (*model.Job, error) { return nil, nil }}
	submit, _, err := gate.Admit(Asker{Person: model.Person{User: oneOf(w, "ann", "ben"), Host: "head"}}, &s)
	if err != nil {
		return
	}
	command := state.Command{Submit: submit.Submit, Key: state.RequestKey{User: "ann", Key: fmt.Sprint(len(w.log))}}
	if first := w.apply(command); first.Err == nil && w.IntN(4) == 0 && *w.apply(command).Job != *first.Job {
		w.Fatal("a repeated submission made a second job")
	}
}

func (w *world) checkEntries() {
	for _, e := range w.state.Entries.From(w.entered + 1) {
		if e.Kind == model.JobStarted || e.Kind == model.JobEnded || e.Kind == model.JobRequeued {
			run := e.Job.Run()
			if w.entries[run] += string(e.Kind); !slices.Contains([]string{"S", "SE", "SR"}, w.entries[run]) {
				w.Fatalf("run %s has the records %s", run, w.entries[run])
			}
		}
	}
	w.entered = w.state.Entered
	for run, kinds := range w.entries {
		if job := w.state.Jobs.Get(run.Job); (kinds == "S") != (job != nil && job.Run() == run && (job.Phase == model.Active || job.Phase == model.Closing)) {
			w.Fatalf("run %s has the records %s, and its job is %+v", run, kinds, job)
		}
	}
}

func (w *world) control() {
	c := &state.Control{Action: oneOf(w, state.Delete, state.Purge, state.Hold, state.Release, state.Release, state.Kill, state.Rerun, state.Evict), Jobs: []model.JobID{w.anyJob()},
		Holds: model.UserHold, User: oneOf(w, "ann", "ben"), Operator: w.IntN(2) == 0, Indices: oneOf(w, nil, nil, resource.Range(2, 3))}
	job, before := w.state.Find(c.Jobs[0]), must(json.Marshal(slices.Collect(w.state.Jobs.Values())))
	w.apply(state.Command{Control: c})
	if job != nil && !c.Operator && job.Spec.Owner != c.User && !bytes.Equal(before, must(json.Marshal(slices.Collect(w.state.Jobs.Values())))) {
		w.Fatalf("%s changed a job of %s", c.User, job.Spec.Owner)
	}
}

func (w *world) suspend(node string) {
	run := oneOf(w, w.runs[max(len(w.runs)-4, 0):]...)
	switch action := oneOf(w, state.Suspend, state.Suspend, state.Resume, state.Signal); {
	case w.IntN(15) == 0:
		w.apply(state.Command{Halt: &state.Halt{Run: run, Outcome: model.Outcome{Cause: model.OverCPUTime}, Fence: w.IntN(2) == 0}})
	case w.IntN(14) == 0:
		w.apply(state.Command{Health: &state.Health{Node: node, Ailment: oneOf(w, "", "", "ERROR")}})
	default:
		w.apply(state.Command{Control: &state.Control{Action: action, Jobs: []model.JobID{run.Job}, Operator: true}})
		for _, node := range nodeNames {
			if confirmed := (&state.Frozen{Node: node, Run: run, Count: oneOf(w, 1, 1, 2)}); w.state.Confirms(confirmed) {
				w.apply(state.Command{Frozen: confirmed})
			}
		}
	}
}

func (w *world) schedule() {
	in := sched.Inputs{State: w.state, Policy: &settings.Scheduler, Presence: sched.Presence{Up: func(string) bool { return true }}, Now: w.now}
	plan := w.scheduler.Plan(in).Commands
	if fresh := new(sched.Scheduler).Plan(in).Commands; !bytes.Equal(must(json.Marshal(plan)), must(json.Marshal(fresh))) {
		w.Fatalf("a scheduler with a memory plans %v, and a new one %v", plan, fresh)
	}
	for _, command := range plan {
		w.plans = append(w.plans, *command.Start)
		if result := w.apply(command); result.Err != nil {
			w.Fatalf("a fresh plan was refused: %v", result.Err)
		}
	}
	explainer := sched.NewExplainer(in)
	for job := range w.state.Jobs.Values() {
		if job.Phase == model.Pending && job.Array == nil {
			if reason := explainer.Explain(job); reason == nil || reason.Text == "" || reason.Kind == model.AboutToStart && len(plan) == 0 {
				w.Fatalf("job %s waits with the reason %v", job.ID, reason)
			}
		}
	}
}

func (w *world) configure(node string) {
	c := &state.Configure{Read: w.state.Revisions}
	if old := w.state.Nodes.Get(node); old == nil {
		w.apply(state.Command{Enrol: &state.Enrol{Name: node, OnHead: true}})
	} else if changed := *old; w.IntN(6) > 0 {
		changed.Offline = w.IntN(5) == 0
		changed.Available = oneOf(w, nil, resource.List{resource.Number(resource.Cores, resource.Long, 1+w.Int64N(4))})
		c.Nodes = []*model.Node{&changed}
	} else {
		c.DeleteNodes = []string{node}
	}
	w.apply(state.Command{Configure: c})
}

func (w *world) boot(node string) {
	w.apply(state.Command{Boot: &state.Boot{Node: node, Boot: oneOf(w, "x", "y"), Hardware: model.Hardware{Cores: 4, Mem: 4 << 30, GPUs: 1}}})
}

func (w *world) step() {
	switch node, dice := oneOf(w, nodeNames...), w.IntN(100); {
	case dice < 22:
		w.submit()
	case dice < 40:
		w.schedule()
	case dice < 46 && len(w.plans) > 0:
		w.apply(state.Command{Start: &state.Start{Job: w.anyJob(), Placements: oneOf(w, w.plans...).Placements}})
	case dice < 60 && len(w.runs) > 0:
		w.suspend(node)
	case dice < 78 && len(w.runs) > 0:
		run := oneOf(w, w.runs...)
		if holdings := w.state.Ledger.Node(node).Holdings; len(holdings) > 0 {
			run = oneOf(w, holdings...).Run
		}
		cause := oneOf(w, model.Exited, model.Exited, model.Exited, model.Exited, model.Stopped, model.Lost, model.Postponed, model.OverWalltime)
		w.apply(state.Command{End: &state.End{Node: node, Run: run, Outcome: model.Outcome{Cause: cause, Code: w.IntN(2)}}})
	case dice < 85:
		w.control()
	case dice < 89:
		w.configure(node)
	case dice < 92:
		w.boot(node)
	case dice < 94:
		w.apply(state.Command{Lose: &state.Lose{Node: node}})
	case dice < 97:
		w.apply(state.Command{Tick: &state.Tick{}})
	default:
		w.apply(state.Command{Archive: &state.Archive{Through: w.state.Ended}})
		w.apply(state.Command{Account: &state.Account{Through: w.state.Entered}})
	}
}

// drain deletes every job and has every node confirm it, after which nothing may be left on the books.
func (w *world) drain() {
	for _, job := range slices.Collect(w.state.Jobs.Values()) {
		w.apply(state.Command{Control: &state.Control{Action: state.Delete, Jobs: []model.JobID{job.ID}, Operator: true}})
	}
	for _, node := range nodeNames {
		for _, holding := range w.state.Ledger.Node(node).Holdings {
			w.apply(state.Command{End: &state.End{Node: node, Run: holding.Run, Outcome: model.Outcome{Cause: model.Stopped}}})
		}
	}
	if total := w.state.Ledger.Total(); !total.Taken().Equal(resource.Bundle{}) || w.state.TotalCounts().Total() > 0 {
		w.Fatalf("%v and the jobs %v are left", total, w.state.TotalCounts())
	}
}

func TestBooksBalanceUnderRandomCommands(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), state: state.New(), now: 1e12, entries: map[model.RunID]string{}}
			w.apply(state.Command{Init: &state.Init{Cluster: "test", Name: "head"}})
			server := *w.state.Server
			server.Available = resource.List{resource.Number("licence", resource.Long, 3)}
			w.apply(state.Command{Configure: &state.Configure{Server: &server, Catalog: &resource.Catalog{{Name: "licence", Type: resource.Long, Flags: "q"}}}})
			for _, node := range nodeNames {
				w.configure(node)
				w.boot(node)
			}
			for range 150 {
				w.step()
			}
			if len(w.runs) == 0 {
				t.Fatal("nothing ran")
			}
			w.drain()
			replayed := state.New()
			if replay(replayed, w.log...); !bytes.Equal(dump(replayed), dump(w.state)) {
				t.Fatal("replay gives another state")
			}
		})
	}
}
