package state

import (
	"errors"
	"fmt"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
)

// Start is the scheduler's proposal to run a job. The job gets all that it
// asked for, or the command is refused.
type Start struct {
	Job        model.JobID `json:"job"`
	Placements []Placement `json:"placements"`
	// Alone is set where the nodes take only one job at a time.
	Alone bool `json:"alone,omitempty"`
	// Forced starts come from qrun. They pass holds and limits, but never capacity.
	Forced bool `json:"forced,omitempty"`
}

// Placement puts some pieces of one chunk on one node.
type Placement struct {
	Chunk int    `json:"chunk,omitempty"`
	Node  string `json:"node"`
	Count int64  `json:"count"`
	// Alone is set if this node takes only one job at a time.
	Alone bool `json:"alone,omitempty"`
}

func (s *State) start(c *Start) error {
	found := s.Find(c.Job)
	if found != nil && c.Forced {
		found = found.Unheld()
	}
	if found == nil || found.Array != nil || found.Startable() == 0 {
		return model.Errorf(model.Stale, "job %s cannot start now", c.Job)
	}
	job := *found
	job.Runs++
	shares, err := s.shares(&job, c.Placements)
	if !s.followsFormat2() {
		s.markKeptNodes(shares, c, job.Spec)
	}
	if err == nil {
		err = s.checkLimits(job.Spec, shares, c.Forced)
	}
	if err == nil {
		request := job.Spec.Request
		err = s.Ledger.Grant(
			ledger.Allocation{Run: job.Run(), Queue: job.Spec.Queue, Shares: shares, Tokens: request.Tokens, Exclusive: request.Exclusive || c.Alone,
				SingleUser: request.SingleUser, Interactive: job.Spec.Interactive},
			func(node string) resource.Bundle { return s.Nodes.Get(node).Capacity() })
	}
	if err != nil {
		return model.Errorf(model.Stale, "job %s cannot start: %v", c.Job, err)
	}
	if c.Forced {
		job.Note(s.now, model.Step{Text: "started ahead of its turn by qrun"})
	}
	job.Phase, job.Started, job.Shares, job.Comment = model.Active, s.now, shares, ""
	s.put(job)
	if job.ID.IsMember() {
		s.noteMemberStart(model.ArrayID(job.ID.Seq))
	}
	return nil
}

// shares checks placements against the request, and picks slots and GPUs.
func (s *State) shares(job *model.Job, placements []Placement) ([]model.Share, error) {
	request := &job.Spec.Request
	var shares []model.Share
	shareOf, placed := map[string]int{}, make([]int64, len(request.Chunks))
	for _, p := range placements {
		node := s.Nodes.Get(p.Node)
		if node == nil || node.Offline {
			return nil, fmt.Errorf("%s is offline or unknown", p.Node)
		}
		if p.Chunk < 0 || p.Chunk >= len(placed) || p.Count < 1 || p.Count > request.Chunks[p.Chunk].Count-placed[p.Chunk] {
			return nil, errors.New("the placement has a piece that was not asked for")
		}
		chunk := &request.Chunks[p.Chunk]
		if what, lacks := node.Lacks(chunk); lacks {
			return nil, fmt.Errorf("%s lacks %s", p.Node, what)
		}
		placed[p.Chunk] += p.Count
		if _, seen := shareOf[p.Node]; !seen {
			shareOf[p.Node], shares = len(shares), append(shares, model.Share{Node: p.Node})
		}
		share := &shares[shareOf[p.Node]]
		share.Amounts, share.Pieces = share.Amounts.Plus(chunk.Each, p.Count), append(share.Pieces, model.Pieces{Chunk: p.Chunk, Count: p.Count})
		if chunk.Ranks == 0 {
			share.Ranks += chunk.Each.Cores * p.Count
		}
		share.Ranks += chunk.Ranks * p.Count
	}
	for i, chunk := range request.Chunks {
		if placed[i] != chunk.Count {
			return nil, errors.New("the placement is only part of the request")
		}
	}
	if n := int64(len(shares)); n < request.FewestNodes() || n > request.MostNodes() {
		return nil, fmt.Errorf("%d nodes do not give place=%s", n, request.Arrangement)
	}
	for i := range shares {
		share := &shares[i]
		capacity, use := s.Nodes.Get(share.Node).Capacity(), s.Ledger.Node(share.Node)
		if len(share.Pieces) == 1 && share.Pieces[0].Count == 1 {
			share.Pieces = nil
		}
		if request.AllCores {
			share.Amounts.Cores = max(share.Amounts.Cores, capacity.Cores)
			if request.Chunks[0].Ranks == 0 || s.followsFormat2() {
				share.Ranks = share.Amounts.Cores
			}
		}
		share.Slots = s.pickSlots(job.ID, share.Node, int(share.Amounts.Cores))
		share.GPUs = use.FreeGPUs(capacity).Lowest(int(share.Amounts.GPUs))
	}
	return shares, nil
}

// pickSlots takes first those of the jobs that were suspended for this one. On any
// others it would let them resume, into room that may be kept for something else.
func (s *State) pickSlots(job model.JobID, name string, n int) resource.Set {
	node, use := s.Nodes.Get(name), s.Ledger.Node(name)
	var lent resource.Set
	free := use.FreeSlots(node.Capacity())
	for _, h := range use.Holdings {
		if victim := s.yielding.Get(h.Run.Job); h.Lent && victim != nil && victim.Pause.For.Seq == job.Seq {
			lent = lent.Union(h.Share.Slots.Intersect(free))
		}
	}
	picked := node.Hardware.PickSlots(lent, min(n, lent.Len()))
	return picked.Union(node.Hardware.PickSlots(free.Minus(picked), n-picked.Len()))
}

func (s *State) checkPools(queue string, need resource.Bundle) error {
	for _, scope := range [...]Scope{{}, {Queue: queue}} {
		if len(s.Policy(scope.Queue).Available) == 0 {
			continue
		}
		if value, short := s.Policy(scope.Queue).Short(s.Taken(scope.Queue), need); short {
			return fmt.Errorf("%s has too little %s", scope.Owner(), value.Name)
		}
	}
	return nil
}

// checkLimits holds what a run keeps against the limits and the pools.
func (s *State) checkLimits(spec *model.Spec, shares []model.Share, forced bool) error {
	need := spec.Kept(shares)
	if queue := s.Queues.Get(spec.Queue); queue.Route || queue.Reserved && !queue.Started {
		return fmt.Errorf("queue %s runs no jobs now", queue.Name)
	}
	for q := range s.Quotas(spec) {
		if !forced && q.Census == model.RunningJobs && !q.Soft && q.Exceeded(s.Used(q), need) {
			return fmt.Errorf("%s is at the %s of %s", q.Party, q.Name(), q.Scope.Owner())
		}
	}
	if s.ReservationOf(spec.Queue) != nil {
		need = spec.Granted(shares)
	}
	return s.checkPools(spec.Queue, need.Amounts)
}
