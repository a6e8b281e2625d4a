//go:build bench

package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"purser/agent/runs"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/protocol"
)

// The hardware of a simulated node. Only one node in ten has GPUs.
const (
	nodeCores = 32
	nodeMem   = 128 << 30
	nodeGPUs  = 4
)

// fleet is the set of simulated nodes.
type fleet struct {
	nodes []*node
	// brief makes jobs end as soon as they have begun. Otherwise they run until they are ended.
	brief atomic.Bool
	// connected counts nodes, and begun and finished count runs.
	connected, begun, finished atomic.Int64
}

// node is a simulated node. It has a real certificate, connection and run tracker, but starts no process.
type node struct {
	*fleet
	identity *protocol.Identity
	hardware model.Hardware
	changed  *syncx.DelayedNotifier
	// launched receives the time of a launch, unless it already holds one.
	launched chan time.Time

	mu      sync.Mutex
	tracker *runs.Tracker
}

func (f *fleet) newNode(identity *protocol.Identity, gpus int64) *node {
	return &node{
		fleet:    f,
		identity: identity,
		hardware: model.Hardware{Cores: nodeCores, Mem: nodeMem, GPUs: gpus},
		changed:  syncx.NewDelayedNotifier(protocol.ReportDelay),
		launched: make(chan time.Time, 1),
		tracker:  runs.NewTracker(protocol.LogPosition{Cluster: identity.Cluster}),
	}
}

func (n *node) stayConnected(ctx context.Context) {
	var pace protocol.Timing
	for failures := 0; ctx.Err() == nil; failures++ {
		syncx.Sleep(ctx, pace.Redial(failures))
		session, err := n.identity.Dial(ctx, n.identity.Addresses())
		if err == nil && n.serve(ctx, session) {
			failures = 0
			pace = session.Timing()
		}
	}
}

// serve serves one session until it ends, and reports whether the head sent anything on it.
func (n *node) serve(ctx context.Context, session *protocol.Session) (heard bool) {
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	go n.report(session)
	for {
		orders, err := protocol.Receive[protocol.DesiredState](session)
		if err != nil || n.reconcile(orders) != nil {
			return heard
		}
		if !heard {
			heard = true
			n.connected.Add(1)
			defer n.connected.Add(-1)
		}
	}
}

// report sends a node report at each change and each heartbeat, until the session ends.
func (n *node) report(session *protocol.Session) {
	ticker := time.NewTicker(session.Timing().Heartbeat())
	defer ticker.Stop()
	for beat := true; ; {
		n.changed.Clear()
		n.mu.Lock()
		report := protocol.NodeReport{Boot: "first", Hardware: n.hardware, Runs: n.tracker.Runs()}
		n.mu.Unlock()
		if beat {
			report.Telemetry = &model.Telemetry{
				At:      model.At(time.Now()),
				Uname:   "Linux " + n.identity.Name + " 6.1.0 #1 SMP x86_64",
				Version: "bench",
				Load:    new(0.5),
				Memory:  &model.Memory{Available: nodeMem / 2},
			}
		}
		if protocol.Send(session, report) != nil {
			n.changed.Notify()
			return
		}
		select {
		case <-n.changed.Notifier:
			beat = false
		case <-ticker.C:
			beat = true
			ticker.Reset(session.Timing().Heartbeat())
		case <-session.CloseChan():
			return
		}
	}
}

// reconcile applies a desired state from the head. Runs start and stop at once.
func (n *node) reconcile(orders protocol.DesiredState) error {
	const session = 1234
	n.mu.Lock()
	defer n.mu.Unlock()
	steps, err := n.tracker.Reconcile(orders)
	for _, order := range steps.Launch {
		report := protocol.RunReport{Run: order.Run, Session: session}
		if len(order.Launch.NodeResources) > 1 {
			report.Port = 15101
		}
		steps.Report = n.tracker.Update(report) == runs.AtOnce || steps.Report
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
	for _, order := range steps.Update {
		if order.Stop {
			n.tracker.Update(protocol.RunReport{Run: order.Run, Outcome: &model.Outcome{Cause: model.Stopped}})
			steps.Report = true
		}
	}
	if steps.Report {
		n.changed.Notify()
	} else if len(steps.Launch) > 0 {
		n.changed.NotifySoon()
	}
	return err
}

// end ends a run with the status 0.
func (n *node) end(run model.RunID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	usage := &model.Usage{WallMillis: 1, CPUMillis: 1, Mem: 1 << 20}
	n.tracker.Update(protocol.RunReport{Run: run, Outcome: &model.Outcome{Cause: model.Exited, Usage: usage}})
	n.finished.Add(1)
	n.changed.Notify()
}

func (n *node) runs() []protocol.RunReport {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tracker.Runs()
}
