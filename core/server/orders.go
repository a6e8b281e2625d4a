package server

import (
	"cmp"
	"time"

	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
	"purser/core/store"
)

// launchBytes bounds the blobs in one message, which can then exceed it by one job's.
const launchBytes = 16 << 20

// sendOrders tells the node what it should hold, each time that may have changed.
func (s *server) sendOrders(a *agent, first link.Report) {
	defer a.hangUp()
	known := map[model.RunID]bool{}
	for _, run := range first.Runs {
		known[run.Run] = true
	}
	expires := a.session.Expires
	for sent := (*model.NodeHooks)(nil); ; {
		view, hooks := s.store.View(), s.policy.Load().forNodes
		orders, err := s.orders(view, a, known)
		if hooks != sent && view.Nodes.Get(a.session.Host) != nil {
			orders.Hooks, sent = hooks, hooks
		}
		var renewal <-chan time.Time
		if orders.Certificate, renewal = s.renew(a.session.Peer, &expires); err != nil {
			s.log.Warn("hanging up", "host", a.session.Host, "error", err)
			orders = link.Orders{Refusal: err.Error()}
		}
		if link.Send(a.session, orders) != nil || err != nil {
			return
		}
		clear(known)
		for _, order := range orders.Runs {
			known[order.Run] = true
		}
		select {
		case <-a.wake:
		case <-renewal:
		case <-a.session.CloseChan():
			return
		}
	}
}

// orders attaches a launch to each run that the node does not know of.
func (s *server) orders(view *store.View, a *agent, known map[model.RunID]bool) (link.Orders, error) {
	orders := link.Orders{Stamp: link.Stamp{Cluster: view.Cluster, Epoch: view.Epoch, Term: view.Term, Index: view.Index}, Blobs: model.Blobs{},
		Reboot: rebootOrder(view, a.session.Host), Dialect: s.config.Get().Dialect}
	_, err := enrolled(view, a.session.Peer)
	size := 0
	for _, holding := range view.Ledger.Node(a.session.Host).Holdings {
		job := view.Jobs.Get(holding.Run.Job)
		order := link.Order{Run: holding.Run, Wish: s.wish(view, job, holding)}
		switch {
		case order.Stop || known[order.Run]:
		case size > launchBytes:
			// Leaving out a run that the node has never heard of does no harm.
			a.wake.Raise()
			continue
		default:
			order.Launch = s.launch(view, job, holding.Index)
			// The other nodes need the environment too, for a task that brings none.
			for _, hash := range []model.Hash{job.Spec.Environment, job.Spec.Script}[:2-min(holding.Index, 1)] {
				if _, has := orders.Blobs[hash]; !has && err == nil {
					orders.Blobs[hash], err = s.store.Blob(hash)
					size += len(orders.Blobs[hash])
				}
			}
		}
		orders.Runs = append(orders.Runs, order)
	}
	if err != nil && view != s.store.View() {
		// The job may have ended, and its blobs been swept, since this view.
		return s.orders(s.store.View(), a, known)
	}
	return orders, err
}

func (s *server) wish(view *store.View, job *model.Job, holding ledger.Holding) (wish link.Wish) {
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
		if wish.Signals, wish.Messages = job.Signals, job.Messages; len(job.Shares) > 1 && s.agents.run(holding.Share.Node, holding.Run).Session == 0 {
			wish.Peers = s.agents.peers(job)
		}
	}
	return wish
}

func (s *server) launch(view *store.View, job *model.Job, index int) *link.Launch {
	launch := &link.Launch{
		Index: index, Shares: job.Shares, Server: view.Server.Name, Name: job.Name(), Spec: job.Spec, Started: job.Started, Resumed: job.Losses > 0 || job.Wrote,
		KillDelay: model.Or(model.DefaultKillDelay, job.Spec.KillDelay, view.Queues.Get(job.Spec.Queue).KillDelay, view.Server.KillDelay),
		Secret:    s.authority.RunSecret(view.Epoch, job.Run()), Epoch: view.Epoch,
	}
	launch.Seal = s.authority.Seal(job.Run(), launch)
	return launch
}
