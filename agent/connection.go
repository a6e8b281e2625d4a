package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"time"

	"purser/agent/status"
	"purser/core/api"
	"purser/core/carry"
	"purser/core/link"
	"purser/core/system"
)

// refusedRedial is for a head that answers and will not have the node.
const refusedRedial = 5 * time.Second

type refusal struct{ error }

func (a *agent) stayConnected(ctx context.Context) {
	var complaint string
	var pace link.Pace
	for failures := 0; ctx.Err() == nil; failures++ {
		system.Pause(ctx, pace.Redial(failures))
		select {
		case <-a.probe:
		default:
		}
		var heard bool
		session, err := a.identity.Dial(ctx, a.addresses())
		_, unreached := errors.AsType[*net.OpError](err)
		if _, referred := errors.AsType[*link.Referral](err); referred {
			unreached = true
		}
		if err == nil {
			heard, err = a.converse(ctx, session)
		}
		// A head that refuses a certificate just hangs up.
		if expires := a.identity.Expires(); heard {
			failures, complaint, pace = 0, "", session.Pace()
		} else if !unreached && time.Now().After(expires) {
			err = refusal{fmt.Errorf("this host's certificate expired on %s; run purser join again", expires.Format(time.DateTime))}
		}
		if ctx.Err() == nil && err.Error() != complaint {
			complaint = err.Error()
			a.complaint.Store(new(complaint))
			a.log.Warn("no connection to the head", "head", a.head(), "error", err)
		}
		if _, refused := errors.AsType[refusal](err); refused {
			system.Pause(ctx, refusedRedial)
		}
	}
}

// converse follows orders until the connection ends, and tells whether there were any.
func (a *agent) converse(ctx context.Context, session *link.Session) (heard bool, err error) {
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	a.session.Store(session)
	defer a.session.Store(nil)
	a.leader.Store(&session.Address)
	go a.watchLeader(ctx, session)
	go a.report(session)
	go a.serveFiles(session)
	for {
		orders, err := link.Receive[link.Orders](session)
		if err != nil {
			return heard, err
		} else if orders.Refusal != "" {
			if orders.Rejoin && a.rejoin() {
				return heard, errors.New("enrolled afresh after a restore")
			}
			return heard, refusal{errors.New(orders.Refusal)}
		} else if a.recall.Store(orders.Recall); orders.Recall {
			a.changed.Raise()
			continue
		} else if err := a.obey(orders); err != nil {
			return heard, refusal{err}
		}
		if orders.Dialect != "" && !a.identity.OnHead {
			if err := api.PublishDialect(orders.Dialect); err != nil && !heard {
				a.log.Warn("cannot tell the commands on this host the dialect", "error", err)
			}
		}
		a.remember(orders)
		if !heard {
			heard = true
			a.complaint.Store(new(""))
			a.log.Info("connected", "head", a.head(), "name", a.identity.Name)
		}
	}
}

// report sends the node's whole state on connecting, on every change and as a heartbeat.
func (a *agent) report(session *link.Session) {
	defer session.Close()
	ticker := time.NewTicker(session.Pace().Heartbeat())
	defer ticker.Stop()
	var report link.Report
	var cores int64
	for beat := true; ; {
		a.changed.Lower()
		m := a.machine.Load()
		report.Hardware, report.Checking, report.Host, report.Telemetry = m.hardware, m.checking, a.streamHost(session), nil
		// The head drops the report to which it answers with Recall.
		report.Recalled = a.recall.Load()
		if beat || report.Recalled || cores != m.hardware.Cores {
			report.Telemetry, cores = status.Sample(m.hardware), m.hardware.Cores
			report.Telemetry.Confinement = m.parent.String()
		}
		hooks, ailment := a.hooks.state()
		a.mu.Lock()
		report.Boot, report.Runs, report.Ailment, report.Hooks = a.boot(), a.books.Runs(), cmp.Or(a.rebootFailure, m.ailment, ailment, a.exhaustion()), hooks
		a.mu.Unlock()
		if report.Recalled {
			for i, run := range report.Runs {
				record, _ := a.dir.Read(run.Run) // A run without one never began.
				report.Runs[i].Launch = record.Launch
			}
		}
		if link.Send(session, report) != nil {
			a.changed.Raise() // It may have been meant for the next connection.
			return
		}
		for due := false; !due; {
			select {
			case <-a.probe:
			case <-a.changed.Wake:
				due, beat = true, false
			case <-ticker.C:
				due, beat = true, true
				ticker.Reset(session.Pace().Heartbeat())
			case <-session.CloseChan():
				return
			}
		}
	}
}

// streamHost is empty on the head's own host, which every other host knows how to reach.
func (a *agent) streamHost(session *link.Session) string {
	if address := a.config.Get().Agent.StreamAddress; address != "" {
		return address
	}
	if local := session.LocalAddr().(*net.TCPAddr); !local.IP.IsLoopback() {
		return local.IP.String()
	}
	return ""
}

// serveFiles reads and writes, at the head's order, the files of jobs on other hosts.
func (a *agent) serveFiles(session *link.Session) {
	for {
		raw, err := session.Accept()
		if err != nil {
			return
		}
		go func() {
			conn := carry.NewConn(raw)
			defer conn.Close()
			if order, err := carry.Hear[carry.Order](conn); err == nil {
				_ = carry.Serve(conn, order, &a.users) // The job's node has been told.
			}
		}()
	}
}

func (a *agent) obey(orders link.Orders) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.books.Stamp()
	steps, err := a.books.Obey(orders)
	if err != nil {
		return err
	}
	a.bookings.capacity.Store(new(orders.Memory))
	if orders.Hooks != nil {
		a.hooks.receive(orders.Hooks)
	}
	if now := orders.Stamp; now.Epoch != before.Epoch || now.Term != before.Term {
		if err := a.keep(now); err != nil {
			a.log.Error("cannot record the head's term", "error", err)
		}
	}
	for _, order := range steps.Launch {
		wish := system.NewLatest[link.Wish]()
		if a.wishes[order.Run] = wish; !reflect.ValueOf(order.Wish).IsZero() {
			wish.Set(order.Wish)
		}
		go a.launch(order, orders, wish)
	}
	for _, order := range steps.Tell {
		a.wishes[order.Run].Set(order.Wish)
	}
	for _, run := range steps.Forget {
		delete(a.wishes, run)
		if err := a.dir.Forget(run); err != nil {
			a.log.Error("cannot remove the files of a run", "run", run, "error", err)
		}
	}
	if a.reboot(orders.Reboot); steps.Report {
		a.changed.Raise()
	}
	return nil
}
