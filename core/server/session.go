package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/carry"
	"purser/core/link"
	"purser/core/system"
)

const maxHandshakes = 256

func (s *server) acceptAgents(ctx context.Context, port net.Listener, settings *tls.Config) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer context.AfterFunc(ctx, func() { _ = port.Close() })()
	handshakes := make(chan struct{}, maxHandshakes)
	for ctx.Err() == nil {
		conn, err := port.Accept()
		if err != nil {
			system.Pause(ctx, 100*time.Millisecond) // As when no file descriptor is left.
			continue
		}
		handshakes <- struct{}{}
		sessions.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			arrival, err := link.Accept(conn, settings, s.enrolByToken)
			switch <-handshakes; {
			case err != nil:
				s.log.Warn("connection refused", "from", conn.RemoteAddr(), "error", err)
			case arrival.Session != nil:
				s.log.Info("agent left", "host", arrival.Host, "cause", s.serveAgent(ctx, &agent{session: arrival.Session, wake: system.NewWake()}))
			case arrival.Carry != nil:
				s.serveCarry(arrival.Peer, carry.NewConn(arrival.Carry))
			}
		})
	}
}

func (s *server) serveAgent(ctx context.Context, a *agent) error {
	defer a.hangUp()
	if _, err := enrolled(s.store.View(), a.session.Peer); err != nil {
		return errors.Join(err, link.Send(a.session, link.Orders{Refusal: err.Error(), Rejoin: s.store.View().Unreconciled(a.session.Host)}))
	}
	s.log.Info("agent connected", "host", a.session.Host)
	s.agents.add(a)
	defer s.agents.remove(a)
	go func() {
		_ = api.Serve(ctx, a.session, s.routes(func(r *http.Request) (caller, error) { return s.relayedCaller(a, r) }), s.log)
	}()
	var sending sync.Once
	for {
		report, err := link.Receive[link.Report](a.session)
		if err != nil {
			return err
		}
		if done, err := s.reconcile(a, report); err != nil {
			return err
		} else if !done {
			continue
		}
		if err := s.absorb(a, report); err != nil {
			return err
		}
		// Orders wait for the first report, so that a reboot is known before anything is launched again.
		sending.Do(func() { go s.sendOrders(a, report) })
	}
}
