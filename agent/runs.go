package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"

	"purser/agent/books"
	"purser/agent/supervisor"
	"purser/core/link"
	"purser/core/model"
)

// launch sees a new run through to its end.
func (a *agent) launch(order link.Order, orders link.Orders, wish *wish) {
	if isDamaged(order.Launch, orders.Blobs) {
		a.end(order.Run, model.Outcome{Cause: model.BadLaunch, Detail: "its script or environment has been damaged on the head's disk; submit it again"})
		return
	}
	assignment, err := a.assignment(order, orders)
	if err != nil {
		a.end(order.Run, model.Outcome{Cause: model.Postponed, Detail: err.Error()})
		return
	}
	handle, err := a.pool.take()
	if err != nil {
		a.end(order.Run, model.Outcome{Cause: model.Postponed, Detail: "cannot start a supervisor: " + err.Error()})
		return
	}
	record := supervisor.Record{Run: order.Run, Share: order.Launch.Share(), Stamp: orders.Stamp, Boot: a.kernelBoot, Supervisor: handle.Name, Cookie: assignment.Cookie,
		Account: &assignment.Account, Launch: new(*order.Launch)}
	record.Launch.Secret, record.SupervisorPID = "", handle.PID
	a.bookings.add(record)
	if err := a.enforceBookings(); err != nil && record.Share.Amounts.Mem > 0 {
		a.pool.give(handle)
		a.end(order.Run, model.Outcome{Cause: model.Postponed, Detail: err.Error()})
		return
	}
	if err := a.dir.Create(record); err != nil {
		a.pool.give(handle)
		a.end(order.Run, model.Outcome{Cause: model.NodeFault, Detail: "cannot record a start: " + err.Error()})
		return
	}
	if handle.Send(supervisor.Request{Assign: assignment}) != nil || !a.follow(handle, order.Run, wish, a.pool.give) {
		_ = handle.Close()
		a.settle(record)
	}
}

func isDamaged(launch *link.Launch, blobs model.Blobs) bool {
	return slices.ContainsFunc([]model.Hash{launch.Spec.Script, launch.Spec.Environment}, func(hash model.Hash) bool {
		data, sent := blobs[hash]
		return sent && model.HashOf(data) != hash
	})
}

func (a *agent) assignment(order link.Order, orders link.Orders) (_ *supervisor.Assignment, err error) {
	m, spec := a.examined(context.Background()), order.Launch.Spec
	assignment := &supervisor.Assignment{Site: a.site(m), Launch: *order.Launch, Run: order.Run, Cookie: rand.Text(),
		Script: orders.Blobs[spec.Script], Environment: orders.Blobs[spec.Environment], Dialect: orders.Dialect}
	if hooks := a.hooks.latest(); hooks.Has(model.OnJobSetup) || hooks.Has(model.OnJobCleanup) {
		assignment.Hooks = hooks
	}
	if !assignment.Sandbox && m.hardware.Cores <= int64(len(m.topology.Slots)) {
		assignment.CPUs = m.topology.CPUs(order.Launch.Share().Slots)
	}
	account, err := a.users.ByName(spec.Owner)
	if err != nil {
		return nil, err
	}
	if self := os.Getuid(); self != 0 && int(account.UID) != self {
		return nil, fmt.Errorf("the agent runs without root, and cannot start the jobs of %s", spec.Owner)
	}
	group, err := a.users.GroupOf(account, spec.Group)
	account.GID = group.GID
	assignment.Account = account
	return assignment, err
}

// resume sees through a run that an earlier agent launched. Its supervisor may
// be of another release, so it gets no further job.
func (a *agent) resume(record supervisor.Record, wish *wish) {
	if record.MayRun(a.kernelBoot) {
		if handle, err := a.dir.Attach(record.Supervisor); err == nil {
			defer handle.Close()
			if a.follow(handle, record.Run, wish, func(*supervisor.Handle) {}) {
				return
			}
		}
	}
	a.settle(record)
}

// follow tells whether the supervisor lived to report the run's end. It releases
// the supervisor first, so that the job which takes this one's place can have it.
func (a *agent) follow(handle *supervisor.Handle, run model.RunID, wish *wish, release func(*supervisor.Handle)) bool {
	over, evictions := make(chan struct{}), a.bookings.evictions(run)
	go func() {
		for {
			select {
			case <-wish.Changed:
				_ = handle.Send(supervisor.Request{Tell: &link.Order{Run: run, Wish: wish.Get()}}) // Receive fails too.
			case eviction := <-evictions:
				_ = handle.Send(supervisor.Request{Evict: &eviction}) // Receive fails too.
			case <-over:
				return
			}
		}
	}()
	for {
		report, err := handle.Receive()
		if err != nil || report.Outcome != nil {
			over <- struct{}{}
		}
		if err != nil {
			return false
		} else if report.Outcome != nil {
			release(handle)
			a.observe(report)
			return true
		}
		a.observe(report)
	}
}

// settle finds out from the record what became of a run whose supervisor has gone.
func (a *agent) settle(record supervisor.Record) {
	if latest, err := a.dir.Read(record.Run); err == nil {
		record = latest
	} else {
		record.Begun = true
	}
	if record.Outcome != nil {
		a.end(record.Run, *record.Outcome)
		return
	}
	outcome := books.Orphan(record.Boot != a.kernelBoot, record.Begun)
	remarks, err := a.site(a.machine.Load()).Bury(record, record.Boot == a.kernelBoot)
	if err != nil {
		a.log.Warn("cannot clear up after a run", "run", record.Run, "error", err)
	}
	outcome.Detail = strings.Join(append([]string{outcome.Detail}, remarks...), "; ")
	_ = a.dir.Add(record.Run, supervisor.Record{Outcome: &outcome}) // Without it, the next agent reaches the same verdict.
	a.end(record.Run, outcome)
}

func (a *agent) observe(report link.RunReport) {
	if len(report.Hooks) > 0 {
		a.hooks.count(report.Hooks)
		report.Hooks = nil
	}
	// The booking must be gone before the head can grant the same memory again.
	if report.Outcome != nil {
		a.bookings.remove(report.Run)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if report.Session != 0 || report.Port != 0 {
		clear(a.failures)
	} else if report.Outcome != nil && report.Outcome.Cause == supervisor.Retry {
		report.Outcome.Cause = model.Postponed
		a.countFailure(report.Run)
	}
	if urgency := a.books.Observe(report); urgency == books.AtOnce {
		a.changed.Raise()
	} else if urgency == books.Soon {
		a.changed.RaiseSoon()
	}
}

func (a *agent) end(run model.RunID, outcome model.Outcome) {
	if outcome.Usage == nil && outcome.Detail != "" {
		a.log.Warn("run ended", "run", run, "cause", outcome.Cause, "detail", outcome.Detail)
	}
	a.observe(link.RunReport{Run: run, Session: outcome.Session, Outcome: &outcome})
}
