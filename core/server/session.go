package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"purser/core/api"
	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/core/store"
	"purser/core/system"
)

const (
	maxHandshakes = 256
	// launchBytes bounds the blobs in one message, which can then exceed it by one job's.
	launchBytes = 16 << 20
	maxDetail   = 2048
	maxSlots    = 1 << 20
)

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
			session, err := link.Accept(conn, settings, s.enrolByToken)
			if <-handshakes; err != nil {
				s.log.Warn("connection refused", "from", conn.RemoteAddr(), "error", err)
			} else if session != nil {
				s.log.Info("agent left", "host", session.Host, "cause", s.serveAgent(ctx, &agent{session: session, wake: system.NewWake()}))
			}
		})
	}
}

func (s *server) serveAgent(ctx context.Context, a *agent) error {
	defer a.hangUp()
	if _, err := enrolled(s.store.View(), a.session); err != nil {
		return errors.Join(err, link.Send(a.session, link.Orders{Refusal: err.Error()}))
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
		if err == nil {
			err = s.absorb(a, report)
		}
		if err != nil {
			return err
		}
		// Orders wait for the first report, so that a reboot is known before anything is launched again.
		sending.Do(func() { go s.sendOrders(a, report) })
	}
}

// absorb commits what a report adds to the state. A node speaks only for its own shares.
func (s *server) absorb(a *agent, report link.Report) error {
	view, name := s.store.View(), a.session.Host
	if _, err := enrolled(view, a.session); err != nil {
		return err
	}
	use, seen := view.Ledger.Node(name), sighting{connected: true, runs: report.Runs, telemetry: report.Telemetry}
	var commands []state.Command
	var reported []model.RunID
	needsOrders := report.Telemetry != nil
	for _, run := range report.Runs {
		reported = append(reported, run.Run)
		switch holding, held := use.Find(run.Run); {
		case held && run.Outcome != nil:
			commands = append(commands, state.Command{End: &state.End{Node: name, Run: run.Run, Outcome: believable(*run.Outcome)}})
		case run.Outcome != nil:
		case !held || holding.Status == ledger.Fenced:
			seen.strays, needsOrders = append(seen.strays, run.Run), true
		}
	}
	hardware := report.Hardware
	if report.Boot == "" || len(report.Boot) > maxDetail || min(hardware.Cores, hardware.Mem, hardware.GPUs) < 0 ||
		max(hardware.Cores, hardware.GPUs) > maxSlots || hardware.Mem > resource.MaxAmount {
		return errors.New("the report's hardware or boot id is out of range")
	}
	if node := view.Nodes.Get(name); node != nil && (node.Boot != report.Boot || node.Hardware != hardware) {
		commands = append(commands, state.Command{Boot: &state.Boot{Node: name, Boot: report.Boot, Hardware: hardware, Reported: reported}})
	}
	if len(commands) > 0 {
		if _, err := s.store.Commit(nil, commands...); err != nil {
			return err
		}
	}
	if seen.up = len(seen.strays) == 0; s.agents.record(a, seen) {
		s.wakeScheduler.Raise()
	}
	if needsOrders {
		a.wake.Raise()
	}
	return s.confirmBegun(name)
}

// confirmBegun logs the starts on some nodes that other jobs wait for.
func (s *server) confirmBegun(nodes ...string) (err error) {
	view := s.store.View()
	var commands []state.Command
	for _, node := range nodes {
		for _, run := range s.agents.seen(node).runs {
			if _, held := view.Ledger.Node(node).Find(run.Run); held && run.Session != 0 && view.AwaitsBegin(run.Run) {
				commands = append(commands, state.Command{Begin: &state.Begin{Run: run.Run}})
			}
		}
	}
	if len(commands) > 0 {
		_, err = s.store.Commit(nil, commands...)
	}
	return err
}

// believable keeps a node from putting into the state what only the head may say.
func believable(outcome model.Outcome) model.Outcome {
	switch outcome.Cause {
	case model.Exited, model.Stopped, model.OverWalltime, model.BadShell, model.BadLaunch, model.Postponed, model.NodeFault:
	default:
		outcome.Cause = model.Lost
	}
	outcome.Detail = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, outcome.Detail[:min(len(outcome.Detail), maxDetail)])
	return outcome
}

// sendOrders tells the node what it should hold, each time that may have changed.
func (s *server) sendOrders(a *agent, first link.Report) {
	defer a.hangUp()
	known := map[model.RunID]bool{}
	for _, run := range first.Runs {
		known[run.Run] = true
	}
	for {
		orders, err := s.orders(s.store.View(), a, known)
		if err != nil {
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
		case <-a.session.CloseChan():
			return
		}
	}
}

// orders attaches a launch to each run that the node does not know of.
func (s *server) orders(view *store.View, a *agent, known map[model.RunID]bool) (link.Orders, error) {
	orders := link.Orders{Stamp: link.Stamp{Cluster: view.Cluster, Epoch: view.Epoch, Term: view.Term, Index: view.Index}, Blobs: model.Blobs{}}
	_, err := enrolled(view, a.session)
	size := 0
	for _, holding := range view.Ledger.Node(a.session.Host).Holdings {
		order := link.Order{Run: holding.Run, Stop: holding.Status != ledger.Active}
		switch {
		case order.Stop || known[order.Run]:
		case size > launchBytes:
			// Leaving out a run that the node has never heard of does no harm.
			a.wake.Raise()
			continue
		case holding.Index > 0:
			order.Launch = &link.Launch{Share: *holding.Share}
		default:
			order.Launch = &link.Launch{Share: *holding.Share, Job: scriptJob(view, view.Jobs.Get(order.Run.Job))}
			for _, hash := range []model.Hash{order.Launch.Job.Spec.Script, order.Launch.Job.Spec.Environment} {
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

func scriptJob(view *store.View, job *model.Job) *link.Job {
	delay := model.Or(model.DefaultKillDelay, job.Spec.KillDelay, view.Queues.Get(job.Spec.Queue).KillDelay, view.Server.KillDelay)
	return &link.Job{Server: view.Server.Name, Name: job.Name(), Spec: job.Spec, Shares: job.Shares, KillDelay: delay, Resumed: job.Losses > 0}
}
