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

// Only an Active allocation may have processes; the nodes kill the others'.
const (
	Active    Status = "active"
	Releasing Status = "releasing"
	// Fenced allocations have lost their job, and are neither used nor free.
	Fenced Status = "fenced"
)

// Allocation is what one run was granted. A change makes a new one.
type Allocation struct {
	Run       model.RunID     `json:"run"`
	Queue     string          `json:"queue"`
	Shares    []model.Share   `json:"shares"`
	Tokens    resource.Bundle `json:"tokens,omitzero"`
	Exclusive bool            `json:"exclusive,omitempty"`
	Status    Status          `json:"status"`
	// Clean is the shares whose nodes have confirmed that nothing is left.
	Clean resource.Set `json:"clean,omitempty"`
}

// held iterates over the shares that are not clean.
func (a *Allocation) held() iter.Seq[int] {
	return resource.Range(0, len(a.Shares)-1).Minus(a.Clean).All()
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

// Holding is one allocation's share of one node.
type Holding struct {
	Run model.RunID
	// Index is the share's place in the allocation.
	Index     int
	Share     *model.Share
	Status    Status
	Exclusive bool
}

// NodeUse is summed afresh from a node's holdings whenever they change.
type NodeUse struct {
	Holdings []Holding
	Totals
	Slots, GPUs resource.Set
	Exclusive   bool
}

func sum(holdings []Holding) NodeUse {
	use := NodeUse{Holdings: holdings}
	var slots, gpus []resource.Span
	for _, holding := range holdings {
		use.Totals = use.plus(holding.Status, holding.Share.Amounts, 1)
		slots, gpus = append(slots, holding.Share.Slots...), append(gpus, holding.Share.GPUs...)
		use.Exclusive = use.Exclusive || holding.Exclusive
	}
	use.Slots, use.GPUs = resource.NewSet(slots), resource.NewSet(gpus)
	return use
}

// Find returns a run's holding on the node.
func (u NodeUse) Find(run model.RunID) (Holding, bool) {
	i, found := u.search(run)
	if !found {
		return Holding{}, false
	}
	return u.Holdings[i], true
}

func (u NodeUse) search(run model.RunID) (int, bool) {
	return slices.BinarySearchFunc(u.Holdings, run, func(h Holding, run model.RunID) int { return h.Run.Compare(run) })
}

// Ledger has one writer. Its clones may have any number of readers.
type Ledger struct {
	allocations sorted.Map[model.RunID, *Allocation]
	nodes       sorted.Map[string, *NodeUse]
	queues      sorted.Map[string, Totals]
	total       Totals
	busyNodes   int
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
	return &Ledger{l.allocations.Clone(), l.nodes.Clone(), l.queues.Clone(), l.total, l.busyNodes, nil}
}

// Allocation is nil once every node has given the run's share back.
func (l *Ledger) Allocation(run model.RunID) *Allocation { return l.allocations.Get(run) }

// Allocations iterates in the order of runs.
func (l *Ledger) Allocations() iter.Seq[*Allocation] { return l.allocations.Values() }

// Node is what a node holds.
func (l *Ledger) Node(name string) NodeUse { return model.Or(NodeUse{}, l.nodes.Get(name)) }

// Queue is what a queue's jobs hold.
func (l *Ledger) Queue(name string) Totals { return l.queues.Get(name) }

// Total is what all jobs hold.
func (l *Ledger) Total() Totals { return l.total }

// BusyNodes is the number of nodes with a holding that is not fenced.
func (l *Ledger) BusyNodes() int { return l.busyNodes }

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
		switch times, scarcest := share.Amounts.FitsIn(room.Plus(use.Taken(), -1)); {
		case seen[share.Node]:
			return fmt.Errorf("%s is named twice", share.Node)
		case times < 1:
			return fmt.Errorf("%s has too little %s", share.Node, scarcest)
		case use.Exclusive || a.Exclusive && len(use.Holdings) > 0:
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

// FreeSlots is the core slots that a node of some capacity has left.
func (u NodeUse) FreeSlots(capacity resource.Bundle) resource.Set {
	return resource.Range(0, int(capacity.Cores)-1).Minus(u.Slots)
}

// FreeGPUs is the same for GPUs.
func (u NodeUse) FreeGPUs(capacity resource.Bundle) resource.Set {
	return resource.Range(0, int(capacity.GPUs)-1).Minus(u.GPUs)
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
	share := &a.Shares[index]
	l.post(a, share.Amounts.With(resource.NodeCount, 1), sign)

	before := l.Node(share.Node)
	i, _ := before.search(a.Run)
	var after NodeUse
	if sign > 0 {
		after = sum(slices.Concat(before.Holdings[:i], []Holding{{a.Run, index, share, a.Status, a.Exclusive}}, before.Holdings[i:]))
	} else {
		after = sum(slices.Concat(before.Holdings[:i], before.Holdings[i+1:]))
	}
	l.busyNodes += int(min(after.Assigned.Cores, 1) - min(before.Assigned.Cores, 1))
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
