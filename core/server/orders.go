package server

import (
	"slices"
	"time"

	"purser/core/dispatch"
	"purser/core/link"
	"purser/core/model"
	"purser/core/store"
)

// launchBytes bounds the blobs in one message, which can then exceed it by one job's.
const launchBytes = 16 << 20

// sendOrders tells the node what it should hold, each time that may have changed.
func (s *server) sendOrders(a *agent, first link.Report) {
	defer a.hangUp()
	feed := dispatch.NewFeed(a.session.Host, first)
	expires, told := a.session.Expires, []string(nil)
	for sent := (*model.NodeHooks)(nil); ; {
		a.wake.Lower()
		view, hooks := s.store.View(), s.policy.Load().forNodes
		orders, err := s.orders(view, a, feed)
		if hooks != sent && view.Nodes.Get(a.session.Host) != nil {
			orders.Hooks, sent = hooks, hooks
		}
		if heads := s.addresses(view); !slices.Equal(heads, told) {
			orders.Heads, told = heads, heads
		}
		var renewal <-chan time.Time
		if orders.Certificate, renewal = s.renew(a.session.Peer, &expires); err != nil {
			s.log.Warn("hanging up", "host", a.session.Host, "error", err)
			orders = link.Orders{Refusal: err.Error()}
		}
		if link.Send(a.session, orders) != nil || err != nil {
			return
		}
		feed.Sent(orders)
		select {
		case <-a.wake.Wake:
		case <-renewal:
		case <-a.session.CloseChan():
			return
		}
	}
}

func (s *server) orders(view *store.View, a *agent, feed *dispatch.Feed) (link.Orders, error) {
	_, err := enrolled(view, a.session.Peer)
	blobs, size := model.Blobs{}, 0
	orders := feed.Orders(view.State, view.Term, view.Index, s.agents.seen, func(run model.RunID, launch *link.Launch) bool {
		if size > launchBytes {
			a.wake.Raise()
			return false
		}
		launch.Secret, launch.Seal = s.authority.RunSecret(view.Epoch, run), s.authority.Seal(run, launch)
		// The other nodes need the environment too, for a task that brings none.
		for _, hash := range []model.Hash{launch.Spec.Environment, launch.Spec.Script}[:2-min(launch.Index, 1)] {
			if _, has := blobs[hash]; !has && err == nil {
				blobs[hash], err = s.store.Blob(hash)
				size += len(blobs[hash])
			}
		}
		return true
	})
	if err != nil && view != s.store.View() {
		// The job may have ended, and its blobs been swept, since this view.
		return s.orders(s.store.View(), a, feed)
	}
	orders.Blobs, orders.Dialect, orders.Pace = blobs, s.config.Get().Dialect, link.PaceFor(view.Hosts.Len())
	a.session.SetPace(orders.Pace)
	return orders, err
}
