// Package ledger holds the allocations, which are the only record of use, and
// the totals derived from them.
package ledger

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/sorted"
)

// Status is where an allocation stands on the nodes that still hold it.
type Status string

// The nodes kill the processes of an allocation that is neither active nor suspended.
const (
	Active    Status = "active"
	Suspended Status = "suspended"
	// Resuming allocations are suspended ones that wait for their cores.
	Resuming  Status = "resuming"
	Releasing Status = "releasing"
	// Fenced allocations have lost their job, and are neither used nor free.
	Fenced Status = "fenced"
)

// Live tells whether the allocation may have processes.
func (s Status) Live() bool { return s != Releasing && s != Fenced }

// Allocation is what one run was granted. A change makes a new one.
type Allocation struct {
	Run         model.RunID     `json:"run"`
	Queue       string          `json:"queue"`
	Shares      []model.Share   `json:"shares"`
	Tokens      resource.Bundle `json:"tokens,omitzero"`
	Exclusive   bool            `json:"exclusive,omitempty"`
	SingleUser  bool            `json:"single_user,omitempty"`
	Interactive bool            `json:"interactive,omitempty"`
	Status      Status          `json:"status"`
	// Lent is the shares whose nodes have confirmed a freeze. Others may use their cores.
	Lent resource.Set `json:"lent,omitempty"`
	// Clean is the shares whose nodes have confirmed that nothing is left.
	Clean resource.Set `json:"clean,omitempty"`
}

// held iterates over the shares that are not clean.
func (a *Allocation) held() iter.Seq[int] {
	return resource.Range(0, len(a.Shares)-1).Minus(a.Clean).All()
}

func (a *Allocation) holding(index int) Holding {
	return Holding{a.Run, index, &a.Shares[index], a.Status, a.Exclusive, a.SingleUser, a.Interactive, a.Lent.Has(index)}
}

// Out is what the allocation still keeps from a pool.
func (a *Allocation) Out() resource.Bundle {
	out := a.Tokens
	for index := range a.held() {
		out = out.Plus(a.holding(index).Amounts().With(resource.NodeCount, 1), 1)
	}
	return out
}

// Totals is what a queue or the whole cluster has out. Each share counts as one nodect.
type Totals struct {
	Assigned, Fenced resource.Bundle
}

// Taken is what cannot be granted.
func (t Totals) Taken() resource.Bundle { return t.Assigned.Plus(t.Fenced, 1) }

func (t Totals) plus(status Status, amounts resource.Bundle, times int64) Totals {
	if status == Fenced {
		t.Fenced = t.Fenced.Plus(amounts, times)
	} else {
		t.Assigned = t.Assigned.Plus(amounts, times)
	}
	return t
}

// Ledger has one writer. Its clones may have any number of readers.
type Ledger struct {
	allocations sorted.Map[model.RunID, *Allocation]
	nodes       sorted.Map[string, *NodeUse]
	queues      sorted.Map[string, Totals]
	total       Totals
	counts      NodeCounts
	changed     []string
}

// New returns an empty ledger.
func New() *Ledger {
	return &Ledger{
		allocations: sorted.NewMap[model.RunID, *Allocation](model.RunID.Compare),
		nodes:       sorted.NewMap[string, *NodeUse](strings.Compare),
		queues:      sorted.NewMap[string, Totals](strings.Compare),
	}
}

// Clone takes constant time.
func (l *Ledger) Clone() *Ledger {
	return &Ledger{l.allocations.Clone(), l.nodes.Clone(), l.queues.Clone(), l.total, l.counts, nil}
}

// Allocation is nil once every node has given the run's share back.
func (l *Ledger) Allocation(run model.RunID) *Allocation { return l.allocations.Get(run) }

// Allocations iterates in the order of runs.
func (l *Ledger) Allocations() iter.Seq[*Allocation] { return l.allocations.Values() }

// Node is what a node holds.
func (l *Ledger) Node(name string) NodeUse { return model.Or(NodeUse{}, l.nodes.Get(name)) }

// Uses iterates over the nodes that hold anything, by name. Each pointer lasts until one of the node's runs changes.
func (l *Ledger) Uses() iter.Seq2[string, *NodeUse] { return l.nodes.All() }

// Queue is what a queue's jobs hold.
func (l *Ledger) Queue(name string) Totals { return l.queues.Get(name) }

// Total is what all jobs hold.
func (l *Ledger) Total() Totals { return l.total }

// NodeCounts leaves out what is fenced.
func (l *Ledger) NodeCounts() NodeCounts { return l.counts }

// TakeChanged returns the nodes whose holdings have changed since the last call.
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
	for _, share := range a.Shares {
		use, room := l.Node(share.Node), capacity(share.Node)
		switch times, scarcest := share.Amounts.FitsIn(use.Free(room)); {
		case seen[share.Node]:
			return fmt.Errorf("%s is named twice", share.Node)
		case times < 1:
			return fmt.Errorf("%s has too little %s", share.Node, scarcest)
		case use.Exclusive || a.Exclusive && use.Shared:
			return fmt.Errorf("%s cannot be shared", share.Node)
		case !within(share.Slots, share.Amounts.Cores, use.FreeSlots(room)), !within(share.GPUs, share.Amounts.GPUs, use.FreeGPUs(room)):
			return fmt.Errorf("a slot or GPU of %s is not free", share.Node)
		}
		seen[share.Node] = true
	}
	a.Status, a.Clean = Active, nil
	l.Restore(&a)
	return nil
}

func within(chosen resource.Set, count int64, free resource.Set) bool {
	return int64(chosen.Len()) == count && len(chosen.Minus(free)) == 0
}

// Restore records an allocation that was granted earlier, perhaps against a larger capacity.
func (l *Ledger) Restore(a *Allocation) {
	l.allocations.Set(a.Run, a)
	l.postAll(a, 1)
}

// SetStatus does nothing for a run that holds nothing.
func (l *Ledger) SetStatus(run model.RunID, status Status) {
	if old := l.Allocation(run); old != nil && old.Status != status {
		l.postAll(old, -1)
		changed := *old
		changed.Status = status
		l.Restore(&changed)
	}
}

// Lend lets others use the cores of a suspended run on one node.
func (l *Ledger) Lend(run model.RunID, node string) {
	if h, found := l.Node(node).Find(run); found && !h.Lent && h.Status == Suspended {
		a := *l.Allocation(run)
		l.postShare(&a, h.Index, -1)
		a.Lent = a.Lent.Union(resource.One(h.Index))
		l.allocations.Set(run, &a)
		l.postShare(&a, h.Index, 1)
	}
}

// Resume makes a run active again on the same slots, unless another still has one of them.
func (l *Ledger) Resume(run model.RunID) bool {
	a := *l.Allocation(run)
	for index := range a.Lent.All() {
		if slices.ContainsFunc(l.Node(a.Shares[index].Node).Holdings, func(h Holding) bool { return h.Blocks(a.holding(index)) }) {
			return false
		}
	}
	l.postAll(&a, -1)
	a.Status, a.Lent = Active, nil
	l.Restore(&a)
	return true
}

// Notify counts a run's first node as changed.
func (l *Ledger) Notify(run model.RunID) {
	l.changed = append(l.changed, l.Allocation(run).Shares[0].Node)
}

// NotifyAll does so for all of its nodes.
func (l *Ledger) NotifyAll(run model.RunID) {
	for _, share := range l.Allocation(run).Shares {
		if l.changed = append(l.changed, share.Node); l.nodes.Get(share.Node) != nil {
			l.nodes.Set(share.Node, new(l.Node(share.Node)))
		}
	}
}

// Release gives back a run's share of one node, and its tokens with the last share. It may be repeated.
func (l *Ledger) Release(run model.RunID, node string) {
	holding, found := l.Node(node).Find(run)
	if !found {
		return
	}
	a := *l.Allocation(run)
	l.postShare(&a, holding.Index, -1)
	if a.Clean = a.Clean.Union(resource.One(holding.Index)); a.Clean.Len() < len(a.Shares) {
		l.allocations.Set(run, &a)
		return
	}
	l.post(&a, a.Tokens, -1)
	l.allocations.Delete(run)
}

func (l *Ledger) postAll(a *Allocation, sign int64) {
	l.post(a, a.Tokens, sign)
	for index := range a.held() {
		l.postShare(a, index, sign)
	}
}

func (l *Ledger) postShare(a *Allocation, index int, sign int64) {
	holding, share := a.holding(index), &a.Shares[index]
	l.post(a, holding.Amounts().With(resource.NodeCount, 1), sign)

	before := l.Node(share.Node)
	i, _ := before.search(a.Run)
	var after NodeUse
	if sign > 0 {
		after = sum(slices.Concat(before.Holdings[:i], []Holding{holding}, before.Holdings[i:]))
	} else {
		after = sum(slices.Concat(before.Holdings[:i], before.Holdings[i+1:]))
	}
	l.counts = l.counts.plus(before, -1).plus(after, 1)
	if l.changed = append(l.changed, share.Node); len(after.Holdings) == 0 {
		l.nodes.Delete(share.Node)
	} else {
		l.nodes.Set(share.Node, &after)
	}
}

// post is the one place where the cached totals change.
func (l *Ledger) post(a *Allocation, amounts resource.Bundle, sign int64) {
	l.total = l.total.plus(a.Status, amounts, sign)
	l.queues.Set(a.Queue, l.Queue(a.Queue).plus(a.Status, amounts, sign))
}
