package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol"
	"purser/core/state"
)

const (
	clusterID = "simulated"
	// recoveryTimeout is how long the work may take once the faults have stopped.
	recoveryTimeout = 20 * minute
	// maxSteps ends a loop in which no time passes.
	maxSteps = 1_000_000
)

// simulate runs one seed from beginning to end, and writes a trace if that is not nil. The violation is nil if the
// seed passes.
func simulate(seed uint64, trace io.Writer) (w *world, broken *violation) {
	w = &world{
		Rand:    rand.New(rand.NewPCG(seed, 0)),
		trace:   trace,
		counts:  map[counter]int{},
		history: map[model.JobID]*model.Job{},
		oracle:  newOracle(),
	}
	defer w.stopCoroutines()
	defer func() {
		if cause := recover(); cause != nil {
			broken = asViolation(cause)
		}
	}()
	w.planFaults()
	w.choosePolicy()
	if seed%3 == 2 {
		w.chooseBudgetPolicy()
	}
	w.build(seed%2 == 1)
	w.planWork()
	finished := false
	w.every(second, nil, func() { finished = !w.faultsActive() && w.unfinishedWork() == "" })
	for !finished {
		w.step()
		if w.now > w.faults.until+recoveryTimeout || w.steps > maxSteps {
			seconds := (w.now - w.faults.until) / second
			w.fail(neverFinishes, "%d seconds after the last fault, %s", seconds, w.unfinishedWork())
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
	policy.NodeOrder = oneOf(w, config.BestFit, config.FirstFit, config.Spread)
	policy.BackfillDepth = w.IntN(3)
	policy.Weights.FairShare = oneOf(w, 0, 0, 100.0)
	gentle := []model.Preemption{model.BySuspending, model.ByRequeuing}
	harsh := []model.Preemption{model.ByRequeuing, model.ByDeleting}
	policy.PreemptOrder = oneOf(w, nil, nil, gentle, harsh)
	w.cleanupHook = w.oneIn(3)
}

// build starts one or three heads, and some nodes.
func (w *world) build(replicated bool) {
	kind := oneHead
	heads := 1
	if replicated {
		kind = threeHeads
		heads = 3
	}
	w.count(kind, "world")
	for i := range heads {
		h := &head{world: w, actor: &actor{name: fmt.Sprint("head", i+1)}, skew: w.between(-second, second)}
		w.heads = append(w.heads, h)
		h.start()
	}
	for i := range 2 + w.IntN(4) {
		n := &node{
			world:  w,
			name:   fmt.Sprint("node", i+1),
			key:    "key",
			routes: make([]route, heads),
			disk:   disk{position: protocol.LogPosition{Cluster: clusterID}},
			hardware: model.Hardware{
				Cores: oneOf[int64](w, 1, 2, 2, 4, 4),
				Mem:   oneOf[int64](w, 4, 8) * gigabyte,
				GPUs:  oneOf[int64](w, 0, 1, 2),
			},
		}
		w.nodes = append(w.nodes, n)
		w.tracef(n.name, "has %+v", capacityOf(n.hardware))
		n.startAgent()
	}
	w.bootstrap()
	w.every(400, nil, w.tickRaft)
}

// bootstrap commits what an admin has set up before the simulation begins.
func (w *world) bootstrap() {
	w.consensus.committed = state.New()
	w.consensus.term = 1
	w.commit(w.heads[0].encode(1, state.Command{Op: &state.Init{Cluster: clusterID, Name: "head"}}))
	server := *w.consensus.committed.Server
	server.Available = resource.List{resource.Number(licence, resource.Long, licences)}
	server.RefuseUnrunnable = new(false)
	server.NodeFailRequeue = new(oneOf[int64](w, 2, 5, 10))
	commands := []state.Command{
		{
			Op: &state.Configure{
				Server:  &server,
				Catalog: &resource.Catalog{{Name: licence, Type: resource.Long, Flags: "q"}},
				Queues:  []*model.Queue{{Name: "urgent", Enabled: true, Started: true, Priority: new(int64(200))}},
			},
		},
	}
	for _, n := range w.nodes {
		commands = append(commands, state.Command{Op: &state.Enrol{Name: n.name, Key: n.key, OnHead: true}})
	}
	if w.hasBudgets() {
		commands = append(commands, w.budgetSetUp()...)
	}
	w.commit(w.heads[0].encode(1, commands...))
}
