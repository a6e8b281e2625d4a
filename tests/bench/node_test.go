//go:build bench

package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"purser/agent/books"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

const nodeCores, nodeMem, nodeGPUs = 32, 128 << 30, 4

// fleet is the simulated nodes. Each has a real certificate, connection and books, and starts no process.
type fleet struct {
	nodes []*node
	// brief jobs end as soon as they have begun. The others run until they are told to.
	brief                      atomic.Bool
	connected, begun, finished atomic.Int64
}

type node struct {
	*fleet
	identity *link.Identity
	hardware model.Hardware
	changed  *system.PatientWake
	// launched has the time of a launch, if there is room.
	launched chan time.Time

	mu    sync.Mutex
	books *books.Books
}

func (f *fleet) newNode(identity *link.Identity, gpus int64) *node {
	return &node{fleet: f, identity: identity, hardware: model.Hardware{Cores: nodeCores, Mem: nodeMem, GPUs: gpus}, changed: system.NewPatientWake(link.ReportPatience),
		launched: make(chan time.Time, 1), books: books.New(link.Stamp{Cluster: identity.Cluster})}
}

func (n *node) stayConnected(ctx context.Context) {
	var pace link.Pace
	for failures := 0; ctx.Err() == nil; failures++ {
		system.Pause(ctx, pace.Redial(failures))
		if session, err := n.identity.Dial(ctx, n.identity.Addresses()); err == nil && n.converse(ctx, session) {
			failures, pace = 0, session.Pace()
		}
	}
}

func (n *node) converse(ctx context.Context, session *link.Session) (heard bool) {
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	go n.report(session)
	for {
		orders, err := link.Receive[link.Orders](session)
		if err != nil || n.obey(orders) != nil {
			return heard
		} else if !heard {
			heard = true
			n.connected.Add(1)
			defer n.connected.Add(-1)
		}
	}
}

func (n *node) report(session *link.Session) {
	ticker := time.NewTicker(session.Pace().Heartbeat())
	defer ticker.Stop()
	for beat := true; ; {
		n.changed.Lower()
		n.mu.Lock()
		report := link.Report{Boot: "first", Hardware: n.hardware, Runs: n.books.Runs()}
		n.mu.Unlock()
		if beat {
			report.Telemetry = &model.Telemetry{At: model.At(time.Now()), Uname: "Linux " + n.identity.Name + " 6.1.0 #1 SMP x86_64", Version: "bench",
				Load: new(0.5), Memory: &model.Memory{Available: nodeMem / 2}}
		}
		if link.Send(session, report) != nil {
			n.changed.Raise()
			return
		}
		select {
		case <-n.changed.Wake:
			beat = false
		case <-ticker.C:
			beat = true
			ticker.Reset(session.Pace().Heartbeat())
		case <-session.CloseChan():
			return
		}
	}
}

func (n *node) obey(orders link.Orders) error {
	const session = 1234
	n.mu.Lock()
	defer n.mu.Unlock()
	steps, err := n.books.Obey(orders)
	for _, order := range steps.Launch {
		report := link.RunReport{Run: order.Run, Session: session}
		if len(order.Launch.Shares) > 1 {
			report.Port = 15101
		}
		steps.Report = n.books.Observe(report) == books.AtOnce || steps.Report
		if order.Launch.Index == 0 {
			n.begun.Add(1)
		}
		if order.Launch.Index == 0 && n.brief.Load() {
			time.AfterFunc(time.Millisecond, func() { n.end(order.Run) })
		}
		select {
		case n.launched <- time.Now():
		default:
		}
	}
	for _, order := range steps.Tell {
		if order.Stop {
			n.books.Observe(link.RunReport{Run: order.Run, Outcome: &model.Outcome{Cause: model.Stopped}})
			steps.Report = true
		}
	}
	if steps.Report {
		n.changed.Raise()
	} else if len(steps.Launch) > 0 {
		n.changed.RaiseSoon()
	}
	return err
}

func (n *node) end(run model.RunID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.books.Observe(link.RunReport{Run: run, Outcome: &model.Outcome{Cause: model.Exited, Usage: &model.Usage{WallMillis: 1, CPUMillis: 1, Mem: 1 << 20}}})
	n.finished.Add(1)
	n.changed.Raise()
}

func (n *node) runs() []link.RunReport {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.books.Runs()
}
