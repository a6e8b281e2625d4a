package state

import (
	"errors"
	"fmt"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state/ledger"
)

// Start is the scheduler's proposal to run a job. The scheduler may have seen an older state, so everything is
// checked again. The job gets all that it asked for, or the command is refused as stale.
type Start struct {
	Job        model.JobID `json:"job"`
	Placements []Placement `json:"placements"`
	// SingleJob is set where the nodes take only one job at a time.
	SingleJob bool `json:"alone,omitempty"`
	// Forced starts come from qrun. They ignore holds and limits, but never capacity or budgets.
	Forced bool `json:"forced,omitempty"`
}

// Placement puts some pieces of one chunk on one node.
type Placement struct {
	Chunk int    `json:"chunk,omitempty"`
	Node  string `json:"node"`
	Count int64  `json:"count"`
	// SingleJob is set if this node takes only one job at a time.
	SingleJob bool `json:"alone,omitempty" since:"3,optional"`
}

func (c *Start) apply(s *State, _ *Result) error {
	found := s.Find(c.Job)
	if found != nil && c.Forced {
		found = found.WithoutHolds()
	}
	if found == nil || found.Array != nil || found.Startable() == 0 || s.Bans.Of(found.Spec.Owner) != nil {
		return model.Errorf(model.Stale, "job %s cannot start now", c.Job)
	}
	job := *found
	job.Runs++
	parts, err := s.allocate(c, &job)
	if err != nil {
		return model.Errorf(model.Stale, "job %s cannot start: %v", c.Job, err)
	}
	if c.Forced {
		job.AddTrace(s.now, model.TraceEntry{Text: "started ahead of its turn by qrun"})
	}
	job.Phase = model.PhaseRunning
	job.Started = s.now
	job.NodeResources = parts
	job.Comment = model.Comment{}
	s.putJob(job)
	if job.ID.IsMember() {
		s.resetArrayAfterStart(model.ArrayID(job.ID.Seq))
	}
	return nil
}

// allocate checks a start, has the ledger grant the job's next run its parts, and holds the run's price. It changes
// nothing if it fails.
func (s *State) allocate(c *Start, job *model.Job) ([]model.NodeResources, error) {
	parts, err := s.buildNodeResources(job, c.Placements)
	if err != nil {
		return nil, err
	}
	if !s.followsFormat2() {
		s.setWholeNodeCharges(parts, c, job.Spec)
	}
	if err := s.checkLimits(job.Spec, parts, c.Forced); err != nil {
		return nil, err
	}
	bill, toHold, err := s.newBill(job.Spec, parts)
	if err != nil {
		return nil, err
	}
	allocation := newAllocation(job.Run(), job.Spec, parts)
	allocation.Exclusive = allocation.Exclusive || c.SingleJob
	capacity := func(node string) resource.Bundle { return s.Nodes.Get(node).Capacity() }
	if err := s.Ledger.Grant(allocation, capacity); err != nil {
		return nil, err
	}
	s.openBill(job, bill, toHold)
	return parts, nil
}

func newAllocation(run model.RunID, spec *model.Spec, parts []model.NodeResources) ledger.Allocation {
	return ledger.Allocation{
		Run:             run,
		Queue:           spec.Queue,
		Nodes:           parts,
		ServerResources: spec.Request.ServerResources,
		Exclusive:       spec.Request.Exclusive,
		SingleUser:      spec.Request.SingleUser,
		Interactive:     spec.Interactive,
	}
}

// buildNodeResources checks placements against the request, and turns them into one part for each node, with its slots
// and GPUs.
func (s *State) buildNodeResources(job *model.Job, placements []Placement) ([]model.NodeResources, error) {
	request := &job.Spec.Request
	var parts []model.NodeResources
	indexOfNode := map[string]int{}
	placed := make([]int64, len(request.Chunks))
	for _, p := range placements {
		node := s.Nodes.Get(p.Node)
		if node == nil || node.Offline {
			return nil, fmt.Errorf("%s is offline or unknown", p.Node)
		}
		if p.Chunk < 0 || p.Chunk >= len(placed) || p.Count < 1 ||
			p.Count > request.Chunks[p.Chunk].Count-placed[p.Chunk] {
			return nil, errors.New("the placement has a piece that was not asked for")
		}
		chunk := &request.Chunks[p.Chunk]
		if what, lacks := node.MissingRequirement(chunk); lacks {
			return nil, fmt.Errorf("%s lacks %s", p.Node, what)
		}
		placed[p.Chunk] += p.Count
		if _, seen := indexOfNode[p.Node]; !seen {
			indexOfNode[p.Node] = len(parts)
			parts = append(parts, model.NodeResources{Node: p.Node})
		}
		part := &parts[indexOfNode[p.Node]]
		part.Amounts = part.Amounts.Plus(chunk.Each, p.Count)
		part.Chunks = append(part.Chunks, model.ChunkCount{Chunk: p.Chunk, Count: p.Count})
		if chunk.Ranks == 0 {
			part.Ranks += chunk.Each.Cores * p.Count
		}
		part.Ranks += chunk.Ranks * p.Count
	}
	for i, chunk := range request.Chunks {
		if placed[i] != chunk.Count {
			return nil, errors.New("the placement is only part of the request")
		}
	}
	if n := int64(len(parts)); n < request.MinNodes() || n > request.MaxNodes() {
		return nil, fmt.Errorf("%d nodes do not give place=%s", n, request.Arrangement)
	}
	for i := range parts {
		s.completeNodeResources(job, &parts[i])
	}
	return parts, nil
}

// completeNodeResources picks a part's slots and GPUs. If the job takes all cores, it first widens the part to those.
func (s *State) completeNodeResources(job *model.Job, part *model.NodeResources) {
	request := &job.Spec.Request
	capacity := s.Nodes.Get(part.Node).Capacity()
	if len(part.Chunks) == 1 && part.Chunks[0].Count == 1 {
		part.Chunks = nil
	}
	if request.AllCores {
		part.Amounts.Cores = max(part.Amounts.Cores, capacity.Cores)
		if request.Chunks[0].Ranks == 0 || s.followsFormat2() {
			part.Ranks = part.Amounts.Cores
		}
	}
	part.Slots = s.pickSlots(job.ID, part.Node, int(part.Amounts.Cores))
	part.GPUs = s.Ledger.Node(part.Node).FreeGPUs(capacity).Lowest(int(part.Amounts.GPUs))
}

// pickSlots picks n core slots on a node for a job. It prefers the slots of jobs that were suspended for this one.
// Taking others would let those jobs resume, into room that may be reserved for something else.
func (s *State) pickSlots(job model.JobID, name string, n int) resource.Set {
	node := s.Nodes.Get(name)
	use := s.Ledger.Node(name)
	var lent resource.Set
	free := use.FreeSlots(node.Capacity())
	for _, onNode := range use.Allocations {
		victim := s.preempted.Get(onNode.Run.Job)
		if onNode.Lent && victim != nil && victim.Suspension.PreemptedBy.Seq == job.Seq {
			lent = lent.Union(onNode.Resources.Slots.Intersect(free))
		}
	}
	picked := node.Hardware.PickSlots(lent, min(n, lent.Len()))
	return picked.Union(node.Hardware.PickSlots(free.Minus(picked), n-picked.Len()))
}

// checkPools checks that the resources_available of the server and of a queue have room for need.
func (s *State) checkPools(queue string, need resource.Bundle) error {
	for _, scope := range [...]Scope{{}, {Queue: queue}} {
		if len(s.Policy(scope.Queue).Available) == 0 {
			continue
		}
		if value, short := s.Policy(scope.Queue).ExhaustedPool(s.Taken(scope.Queue), need); short {
			return fmt.Errorf("%s has too little %s", scope.DisplayName(), value.Name)
		}
	}
	return nil
}

// checkLimits checks that the queue runs jobs, and that a run with these parts stays within the limits and the
// pools.
func (s *State) checkLimits(spec *model.Spec, parts []model.NodeResources, forced bool) error {
	need := spec.OccupiedTotals(parts)
	if queue := s.Queues.Get(spec.Queue); queue.Route || queue.Reserved && !queue.Started {
		return fmt.Errorf("queue %s runs no jobs now", queue.Name)
	}
	for q := range s.Quotas(spec) {
		if !forced && q.AppliesTo == model.RunningJobs && !q.Soft && q.Exceeded(s.Used(q), need) {
			return fmt.Errorf("%s is at the %s of %s", q.Entity, q.Name(), q.Scope.DisplayName())
		}
	}
	if s.ReservationOf(spec.Queue) != nil {
		need = spec.AllocatedTotals(parts)
	}
	return s.checkPools(spec.Queue, need.Amounts)
}

// resetArrayAfterStart clears what an array's record said about its next start: a postponement, or a preemption for
// it.
func (s *State) resetArrayAfterStart(id model.JobID) {
	array := *s.Jobs.Get(id)
	postponed := array.Comment.Kind == model.CommentPostponed
	if !postponed && !array.HasPreempted {
		return
	}
	if postponed {
		array.Comment = model.Comment{}
	}
	array.HasPreempted = false
	s.putJob(array)
}
