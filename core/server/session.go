package server

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"purser/core/api"
	"purser/core/link"
)

func (s *server) serveAgent(a *agent) error {
	defer a.hangUp()
	// A deposed head must not tell a node that it is a stranger, or to start what has long since run.
	if err := s.store.Confirm(); err != nil {
		return err
	}
	host, err := enrolled(s.store.View(), a.session.Peer)
	if err != nil {
		return errors.Join(err, link.Send(a.session, link.Orders{Refusal: err.Error(), Rejoin: s.store.View().Unreconciled(a.session.Host)}))
	}
	if err := s.agents.add(a); err != nil {
		return err
	}
	s.log.Info("agent connected", "host", a.session.Host)
	defer s.agents.remove(a)
	go func() {
		requests := s.guard.Relay(a.session, host.Name, host.Role)
		_ = api.Serve(s.reigning, requests, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.relayed.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), relayKey{}, a)))
		}), s.log)
	}()
	var sending sync.Once
	for {
		report, err := link.Receive[link.Report](a.session)
		if err != nil {
			return err
		}
		var reconciled bool
		if err := s.agents.inTurn(a, func() (err error) {
			if reconciled, err = s.reconcile(a, report); reconciled {
				err = s.absorb(a, report)
			}
			return err
		}); err != nil {
			return err
		} else if reconciled {
			sending.Do(func() { go s.sendOrders(a, report) })
		}
	}
}
