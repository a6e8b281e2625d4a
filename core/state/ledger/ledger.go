// Package ledger records which cores, memory, GPUs and other resources are allocated to which run.
//
// An [Allocation] is the only record of use. [Ledger.Grant] adds one whole or not at all, and [Ledger.Release] frees it
// node by node, as each node confirms that no process is left. The totals by node, by queue and for the cluster are
// derived from the allocations. They are never stored, and [Ledger.Audit] recomputes them.
package ledger

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/sorted"
)

// Status is the state of an allocation on the nodes that still hold it.
type Status string

// The statuses of an allocation.
const (
	// Active allocations belong to running jobs.
	Active Status = "active"
	// Suspended allocations belong to jobs that are frozen, or are being frozen.
	Suspended Status = "suspended"
	// Resuming allocations are suspended ones that wait for their cores.
	Resuming Status = "resuming"
	// Releasing allocations belong to jobs that are exiting, and wait for their nodes to confirm it.
	Releasing Status = "releasing"
	// Fenced allocations have been given up without their nodes' confirmation. They belong to no job, and are not
	// free.
	Fenced Status = "fenced"
)

// Live reports whether the allocation's processes may stay. The nodes kill those of any other.
func (s Status) Live() bool { return s != Releasing && s != Fenced }

// Allocation is what one run was granted. It is never changed in place: a change makes a new one.
type Allocation struct {
	Run   model.RunID           `json:"run"`
	Queue string                `json:"queue"`
	Nodes []model.NodeResources `json:"shares"`
	// ServerResources are the resources, such as licences, that belong to no node.
	ServerResources resource.Bundle `json:"tokens,omitzero"`
	Exclusive       bool            `json:"exclusive,omitempty"`
	SingleUser      bool            `json:"single_user,omitempty"`
	Interactive     bool            `json:"interactive,omitempty"`
	Status          Status          `json:"status"`
	// Lent has the indexes of the parts whose nodes have confirmed a suspension. Other runs may use their cores.
	Lent resource.Set `json:"lent,omitempty"`
	// Released has the indexes of the parts that have been released, because their nodes have confirmed that no
	// process is left.
	Released resource.Set `json:"clean,omitempty"`
}

// unreleased iterates over the indexes of the parts that have not been released.
func (a *Allocation) unreleased() iter.Seq[int] {
	return resource.Range(0, len(a.Nodes)-1).Minus(a.Released).All()
}

// onNode returns the part at an index, as its node sees it.
func (a *Allocation) onNode(index int) NodeAllocation {
	return NodeAllocation{
		Run:         a.Run,
		Index:       index,
		Resources:   &a.Nodes[index],
		Status:      a.Status,
		Exclusive:   a.Exclusive,
		SingleUser:  a.SingleUser,
		Interactive: a.Interactive,
		Lent:        a.Lent.Has(index),
	}
}

// Outstanding returns what the allocation still takes from the pools of its queue and of the server.
func (a *Allocation) Outstanding() resource.Bundle {
	out := a.ServerResources
	for index := range a.unreleased() {
		out = out.Plus(a.onNode(index).Amounts().With(resource.NodeCount, 1), 1)
	}
	return out
}

// Totals is what is allocated on a node, in a queue or in the whole cluster. For the last two, each part counts as
// one nodect.
type Totals struct {
	Assigned, Fenced resource.Bundle
}

// Taken returns what cannot be granted: all that is assigned or fenced.
func (t Totals) Taken() resource.Bundle { return t.Assigned.Plus(t.Fenced, 1) }

func (t Totals) isZero() bool {
	return t.Assigned.Equal(resource.Bundle{}) && t.Fenced.Equal(resource.Bundle{})
}

func (t Totals) plus(status Status, amounts resource.Bundle, times int64) Totals {
	if status == Fenced {
		t.Fenced = t.Fenced.Plus(amounts, times)
	} else {
		t.Assigned = t.Assigned.Plus(amounts, times)
	}
	return t
}

// Ledger holds the allocations, and caches their totals. It has one writer. Its clones may have any number of
// readers.
type Ledger struct {
	allocations sorted.Map[model.RunID, *Allocation]
	// nodes and queues have entries only for those that have allocations.
	nodes   sorted.Map[string, *NodeUse]
	queues  sorted.Map[string, Totals]
	total   Totals
	counts  NodeCounts
	changed []string
}

// New returns an empty ledger.
func New() *Ledger {
	return &Ledger{
		allocations: sorted.NewMap[model.RunID, *Allocation](model.RunID.Compare),
		nodes:       sorted.NewMap[string, *NodeUse](strings.Compare),
		queues:      sorted.NewMap[string, Totals](strings.Compare),
	}
}

// Clone returns a view that later changes do not affect. It takes constant time.
func (l *Ledger) Clone() *Ledger {
	return &Ledger{l.allocations.Clone(), l.nodes.Clone(), l.queues.Clone(), l.total, l.counts, nil}
}

// Allocation returns a run's allocation, or nil if all of its parts have been released.
func (l *Ledger) Allocation(run model.RunID) *Allocation { return l.allocations.Get(run) }

// Allocations iterates over the allocations in the order of their runs.
func (l *Ledger) Allocations() iter.Seq[*Allocation] { return l.allocations.Values() }

// Node returns what is allocated on a node.
func (l *Ledger) Node(name string) NodeUse { return model.WithDefault(NodeUse{}, l.nodes.Get(name)) }

// Uses iterates over the nodes that have allocations, by name. A node's pointer stays the same until one of its
// runs changes, so readers can use it to validate a cache.
func (l *Ledger) Uses() iter.Seq2[string, *NodeUse] { return l.nodes.All() }

// Queue returns what is allocated to a queue's jobs.
func (l *Ledger) Queue(name string) Totals { return l.queues.Get(name) }

// Total returns what is allocated to all jobs.
func (l *Ledger) Total() Totals { return l.total }

// NodeCounts returns how many nodes have jobs. Fenced allocations do not count.
func (l *Ledger) NodeCounts() NodeCounts { return l.counts }

// TakeChanged returns the nodes whose allocations have changed since the last call. A node may be listed more than
// once.
func (l *Ledger) TakeChanged() []string {
	changed := l.changed
	l.changed = nil
	return changed
}

// Grant records a whole allocation, or nothing if any part is taken or beyond its node's capacity.
func (l *Ledger) Grant(a Allocation, capacity func(node string) resource.Bundle) error {
	if l.Allocation(a.Run) != nil {
		return fmt.Errorf("run %s already has an allocation", a.Run)
	}
	seen := map[string]bool{}
	for _, part := range a.Nodes {
		use := l.Node(part.Node)
		room := capacity(part.Node)
		times, scarcest := part.Amounts.FitsIn(use.Free(room))
		switch {
		case seen[part.Node]:
			return fmt.Errorf("%s is named twice", part.Node)
		case times < 1:
			return fmt.Errorf("%s has too little %s", part.Node, scarcest)
		case use.Exclusive || a.Exclusive && use.Shared:
			return fmt.Errorf("%s cannot be shared", part.Node)
		case !isFreeSet(part.Slots, part.Amounts.Cores, use.FreeSlots(room)),
			!isFreeSet(part.GPUs, part.Amounts.GPUs, use.FreeGPUs(room)):
			return fmt.Errorf("a slot or GPU of %s is not free", part.Node)
		}
		seen[part.Node] = true
	}
	a.Status = Active
	a.Released = nil
	l.Put(&a)
	return nil
}

// isFreeSet reports whether chosen has exactly count members, all of them free.
func isFreeSet(chosen resource.Set, count int64, free resource.Set) bool {
	return int64(chosen.Len()) == count && len(chosen.Minus(free)) == 0
}

// Put records an allocation that was granted earlier. It checks nothing, because the nodes may have shrunk
// since.
func (l *Ledger) Put(a *Allocation) {
	l.allocations.Set(a.Run, a)
	l.addAllocation(a, 1)
}

// SetStatus changes the status of a run's allocation. It does nothing if the run has none.
func (l *Ledger) SetStatus(run model.RunID, status Status) {
	old := l.Allocation(run)
	if old == nil || old.Status == status {
		return
	}
	l.addAllocation(old, -1)
	changed := *old
	changed.Status = status
	l.Put(&changed)
}

// Lend lets others use the cores of a suspended run on one node.
func (l *Ledger) Lend(run model.RunID, node string) {
	onNode, found := l.Node(node).Find(run)
	if !found || onNode.Lent || onNode.Status != Suspended {
		return
	}
	a := *l.Allocation(run)
	l.addOnNode(&a, onNode.Index, -1)
	a.Lent = a.Lent.Union(resource.One(onNode.Index))
	l.allocations.Set(run, &a)
	l.addOnNode(&a, onNode.Index, 1)
}

// Resume makes a run active again on the same slots, unless another still has one of them.
func (l *Ledger) Resume(run model.RunID) bool {
	a := *l.Allocation(run)
	for index := range a.Lent.All() {
		lent := a.onNode(index)
		for _, other := range l.Node(lent.Resources.Node).Allocations {
			if other.Blocks(lent) {
				return false
			}
		}
	}
	l.addAllocation(&a, -1)
	a.Status = Active
	a.Lent = nil
	l.Put(&a)
	return true
}

// MarkFirstNodeChanged makes TakeChanged list a run's first node, which has a signal or a message to deliver.
func (l *Ledger) MarkFirstNodeChanged(run model.RunID) {
	l.changed = append(l.changed, l.Allocation(run).Nodes[0].Node)
}

// MarkNodesChanged makes TakeChanged list all of a run's nodes, and gives each a new pointer in Uses.
func (l *Ledger) MarkNodesChanged(run model.RunID) {
	for _, part := range l.Allocation(run).Nodes {
		l.changed = append(l.changed, part.Node)
		if l.nodes.Get(part.Node) != nil {
			l.nodes.Set(part.Node, new(l.Node(part.Node)))
		}
	}
}

// Release frees a run's part of one node, and its server resources with the last part. It may be repeated.
func (l *Ledger) Release(run model.RunID, node string) {
	onNode, found := l.Node(node).Find(run)
	if !found {
		return
	}
	a := *l.Allocation(run)
	l.addOnNode(&a, onNode.Index, -1)
	a.Released = a.Released.Union(resource.One(onNode.Index))
	if a.Released.Len() < len(a.Nodes) {
		l.allocations.Set(run, &a)
		return
	}
	l.addToTotals(&a, a.ServerResources, -1)
	l.allocations.Delete(run)
	// Every part counts as one nodect, so a queue's totals are zero only once its last allocation has gone.
	if l.Queue(a.Queue).isZero() {
		l.queues.Delete(a.Queue)
	}
}

// addAllocation adds an allocation's server resources and unreleased parts to the totals or, with a sign of -1,
// subtracts them.
func (l *Ledger) addAllocation(a *Allocation, sign int64) {
	l.addToTotals(a, a.ServerResources, sign)
	for index := range a.unreleased() {
		l.addOnNode(a, index, sign)
	}
}

// addOnNode adds one part to its node and to the totals or, with a sign of -1, removes it.
func (l *Ledger) addOnNode(a *Allocation, index int, sign int64) {
	onNode := a.onNode(index)
	part := &a.Nodes[index]
	l.addToTotals(a, onNode.Amounts().With(resource.NodeCount, 1), sign)

	before := l.Node(part.Node)
	i, _ := before.search(a.Run)
	var after NodeUse
	if sign > 0 {
		after = sumNodeUse(slices.Concat(before.Allocations[:i], []NodeAllocation{onNode}, before.Allocations[i:]))
	} else {
		after = sumNodeUse(slices.Concat(before.Allocations[:i], before.Allocations[i+1:]))
	}
	l.counts = l.counts.plus(before, -1).plus(after, 1)
	l.changed = append(l.changed, part.Node)
	if len(after.Allocations) == 0 {
		l.nodes.Delete(part.Node)
	} else {
		l.nodes.Set(part.Node, &after)
	}
}

// addToTotals is the one place where the totals of the cluster and of a queue change.
func (l *Ledger) addToTotals(a *Allocation, amounts resource.Bundle, sign int64) {
	l.total = l.total.plus(a.Status, amounts, sign)
	l.queues.Set(a.Queue, l.Queue(a.Queue).plus(a.Status, amounts, sign))
}
