package dispatch

import (
	"cmp"
	"slices"

	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
	"purser/core/state"
)

// Feed is the orders of one connection. It begins once the first report has been
// committed, so that a reboot is known before anything is launched again.
type Feed struct {
	node string
	// known is the runs that need no launch.
	known map[model.RunID]bool
}

// NewFeed starts from a connection's first report.
func NewFeed(node string, first link.Report) *Feed {
	f := &Feed{node, map[model.RunID]bool{}}
	for _, run := range first.Runs {
		f.known[run.Run] = true
	}
	return f
}

// Orders is for the state after a log entry. It attaches a launch to each run that the node does not know of. equip completes
// that, or refuses it for want of room: leaving out a run that the node has never heard of does no harm.
func (f *Feed) Orders(view *state.State, term, index uint64, seen Sightings, equip func(model.RunID, *link.Launch) bool) link.Orders {
	orders := link.Orders{Stamp: link.Stamp{Cluster: view.Cluster, Epoch: view.Epoch, Term: term, Index: index}, Reboot: rebootOrder(view, f.node)}
	if node := view.Nodes.Get(f.node); node != nil {
		orders.Memory = node.Capacity().Mem
	}
	holdings := view.Ledger.Node(f.node).Holdings
	orders.Runs = slices.Grow(orders.Runs, len(holdings))
	for _, holding := range holdings {
		job := view.Jobs.Get(holding.Run.Job)
		order := link.Order{Run: holding.Run, Wish: seen.wish(view, job, holding)}
		if !order.Stop && !f.known[order.Run] {
			if order.Launch = launch(view, job, holding.Index); !equip(order.Run, order.Launch) {
				continue
			}
		}
		orders.Runs = append(orders.Runs, order)
	}
	return orders
}

// Sent takes note of orders that have gone out.
func (f *Feed) Sent(orders link.Orders) {
	clear(f.known)
	for _, order := range orders.Runs {
		f.known[order.Run] = true
	}
}

func launch(view *state.State, job *model.Job, index int) *link.Launch {
	return &link.Launch{
		Index: index, Shares: job.Shares, Server: view.Server.Name, Name: job.Name(), Spec: job.Spec, Started: job.Started, Resumed: job.Losses > 0 || job.Wrote,
		KillDelay: model.Or(model.DefaultKillDelay, job.Spec.KillDelay, view.Queues.Get(job.Spec.Queue).KillDelay, view.Server.KillDelay), Epoch: view.Epoch,
	}
}

func (seen Sightings) wish(view *state.State, job *model.Job, holding ledger.Holding) (wish link.Wish) {
	switch holding.Status {
	case ledger.Fenced:
		return link.Wish{Stop: true, Kill: true}
	case ledger.Releasing:
		if holding.Index == 0 && job.Outcome != nil && job.Outcome.Cause != model.Postponed && job.Outcome.Cause != model.NodeFault {
			wish.Why = job.Outcome.Detail
		}
		if holding.Index == 0 {
			wish.Messages = job.Messages
		}
		if holding.Index == 0 && len(job.Shares) > 1 && view.Ledger.Allocation(holding.Run).Clean.Len() == len(job.Shares)-1 {
			wish.Others = cmp.Or(job.Spent, &model.Usage{})
		}
		if ending := cmp.Or(job.Outcome, job.Ending); ending != nil {
			wish.Ending = ending.Verdict()
		}
		// A run that has lent its cores has none on which to say goodbye.
		wish.Stop, wish.Kill, wish.Grace = true, holding.Lent, job.Grace
		return wish
	case ledger.Suspended, ledger.Resuming:
		wish.Freeze = job.Pause.Count
	}
	if job.Revision > 0 {
		wish.Walltime = job.Spec.Walltime()
	}
	if holding.Index == 0 {
		if wish.Signals, wish.Messages = job.Signals, job.Messages; len(job.Shares) > 1 && seen.Run(holding.Share.Node, holding.Run).Session == 0 {
			wish.Peers = seen.Peers(job)
		}
	}
	return wish
}

// rebootOrder names the boot that is to end, so that a repeat of the order does no harm.
func rebootOrder(view *state.State, name string) string {
	if node := view.Nodes.Get(name); node != nil && node.Reboot != nil && len(view.Ledger.Node(name).Holdings) == 0 {
		return node.Reboot.From
	}
	return ""
}
