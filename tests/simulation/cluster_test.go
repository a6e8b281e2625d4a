package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"

	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

const (
	clusterID = "simulated"
	// patience is how long the work may take once the faults have stopped.
	patience = 20 * minute
	// maxSteps ends a loop in which no time passes.
	maxSteps = 1_000_000
)

// simulate is one seed from beginning to end. The violation is nil if it passes.
func simulate(seed uint64, trace io.Writer) (w *world, broken *violation) {
	w = &world{Rand: rand.New(rand.NewPCG(seed, 0)), trace: trace, counts: map[happening]int{}, history: map[model.JobID]*model.Job{}, witness: newWitness()}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *violation:
			broken = cause
		default:
			broken = &violation{panicked, fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
	}()
	w.brewStorm()
	w.choosePolicy()
	w.build(seed%2 == 1)
	w.planWork()
	finished := false
	w.every(second, nil, func() { finished = !w.isStormy() && w.leftovers() == "" })
	for !finished {
		if w.step(); w.now > w.weather.until+patience || w.steps > maxSteps {
			w.fail(neverFinishes, "%d seconds after the last fault, %s", (w.now-w.weather.until)/second, w.leftovers())
		}
	}
	for _, h := range w.heads {
		if !h.dead {
			h.catchUp(len(w.consensus.log))
			h.checkAgreement()
		}
	}
	return w, nil
}

func (w *world) choosePolicy() {
	w.config = config.Config{Limits: config.DefaultLimits(), Scheduler: config.DefaultScheduler()}
	policy := &w.config.Scheduler
	policy.NodeOrder, policy.BackfillDepth = oneOf(w, config.BestFit, config.FirstFit, config.Spread), w.IntN(3)
	policy.Weights.FairShare = oneOf(w, 0, 0, 100.0)
	policy.PreemptOrder = oneOf[[]model.Preemption](w, nil, nil, []model.Preemption{model.BySuspending, model.ByRequeuing}, []model.Preemption{model.ByRequeuing, model.ByDeleting})
	w.cleanupHook = w.oneIn(3)
}

func (w *world) build(replicated bool) {
	kind, heads := oneHead, 1
	if replicated {
		kind, heads = threeHeads, 3
	}
	w.count(kind, "world")
	for i := range heads {
		h := &head{world: w, actor: &actor{name: fmt.Sprint("head", i+1)}, skew: w.between(-second, second)}
		w.heads = append(w.heads, h)
		h.start()
	}
	for i := range 2 + w.IntN(4) {
		n := &node{world: w, name: fmt.Sprint("node", i+1), key: "key", routes: make([]route, heads), disk: disk{stamp: link.Stamp{Cluster: clusterID}},
			hardware: model.Hardware{Cores: oneOf[int64](w, 1, 2, 2, 4, 4), Mem: oneOf[int64](w, 4, 8) * gigabyte, GPUs: oneOf[int64](w, 0, 1, 2)}}
		w.nodes = append(w.nodes, n)
		w.note(n.name, "has %+v", capacityOf(n.hardware))
		n.startAgent()
	}
	w.found()
	w.every(400, nil, w.keepConsensus)
}

// found writes what an admin has set up before the story begins.
func (w *world) found() {
	w.consensus.truth, w.consensus.term = state.New(), 1
	w.commit(w.heads[0].encode(1, state.Command{Init: &state.Init{Cluster: clusterID, Name: "head"}}))
	server := *w.consensus.truth.Server
	server.Available = resource.List{resource.Number(licence, resource.Long, licences)}
	server.RefuseUnrunnable, server.NodeFailRequeue = new(false), new(oneOf[int64](w, 2, 5, 10))
	commands := []state.Command{{Configure: &state.Configure{Server: &server, Catalog: &resource.Catalog{{Name: licence, Type: resource.Long, Flags: "q"}},
		Queues: []*model.Queue{{Name: "urgent", Enabled: true, Started: true, Priority: new(int64(200))}}}}}
	for _, n := range w.nodes {
		commands = append(commands, state.Command{Enrol: &state.Enrol{Name: n.name, Key: n.key, OnHead: true}})
	}
	w.commit(w.heads[0].encode(1, commands...))
}
