package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"purser/agent/status"
	"purser/core/platform/syncx"
	"purser/core/platform/users"
	"purser/core/protocol"
	"purser/core/protocol/transfer"
)

// refusedRedialDelay is how long the agent waits after a head has answered and refused the node.
const refusedRedialDelay = 5 * time.Second

// refusedError ends a connection because one side will not accept the other. Dialling again at once would not help.
type refusedError struct{ error }

// stayConnected dials the head and serves the connection, again and again, until ctx ends.
func (a *agent) stayConnected(ctx context.Context) {
	var lastError string
	var timing protocol.Timing
	for failures := 0; ctx.Err() == nil; failures++ {
		syncx.Sleep(ctx, timing.Redial(failures))
		select {
		case <-a.probe:
		default:
		}
		established, err := a.connect(ctx)
		if established != nil {
			failures = 0
			lastError = ""
			timing = established.Timing()
		}
		if ctx.Err() == nil && err.Error() != lastError {
			lastError = err.Error()
			a.connectionError.Store(new(lastError))
			a.log.Warn("no connection to the head", "head", a.leaderAddress(), "error", err)
		}
		if _, refused := errors.AsType[refusedError](err); refused {
			syncx.Sleep(ctx, refusedRedialDelay)
		}
	}
}

// connect dials the head, and serves the connection until it ends. It always returns the reason as an error. It also
// returns the session, if the head accepted the node.
func (a *agent) connect(ctx context.Context) (*protocol.Session, error) {
	session, err := a.dial(ctx)
	if err != nil {
		_, unreachable := errors.AsType[*net.OpError](err)
		_, redirected := errors.AsType[*protocol.Redirect](err)
		if unreachable || redirected {
			return nil, err
		}
		return nil, a.explainRejection(err)
	}
	accepted, err := a.serveSession(ctx, session)
	if !accepted {
		return nil, a.explainRejection(err)
	}
	return session, err
}

// explainRejection replaces an error if this host's certificate has expired, because the head then just hangs up.
func (a *agent) explainRejection(err error) error {
	expires := a.identity.Expires()
	if !time.Now().After(expires) {
		return err
	}
	date := expires.Format(time.DateTime)
	return refusedError{fmt.Errorf("this host's certificate expired on %s; run purser join again", date)}
}

// serveSession applies the head's desired states until the connection ends. It reports whether it applied any.
func (a *agent) serveSession(ctx context.Context, session *protocol.Session) (accepted bool, err error) {
	defer session.Close()
	cancelClose := context.AfterFunc(ctx, func() { _ = session.Close() })
	defer cancelClose()
	a.session.Store(session)
	defer a.session.Store(nil)
	a.leader.Store(&session.Address)
	go a.watchLeader(ctx, session)
	go a.sendReports(session)
	go a.serveFiles(session)
	for {
		desired, err := protocol.Receive[protocol.DesiredState](session)
		if err != nil {
			return accepted, err
		}
		if desired.Refusal != "" {
			if desired.Rejoin && a.rejoin() {
				return accepted, errors.New("enrolled again after a restore")
			}
			return accepted, refusedError{errors.New(desired.Refusal)}
		}
		a.sendLaunches.Store(desired.RequestLaunches)
		if desired.RequestLaunches {
			a.reportDue.Notify()
			continue
		}
		if err := a.runs.Reconcile(desired); err != nil {
			return accepted, refusedError{err}
		}
		a.reconcileReboot(desired)
		if desired.Dialect != "" && !a.identity.OnHead {
			if err := a.sitePublisher.Publish(desired.Dialect, desired.QsubDefaults); err != nil {
				a.log.Warn("cannot tell the commands on this host the site's dialect and defaults", "error", err)
			}
		}
		a.updateIdentity(desired)
		if !accepted {
			accepted = true
			a.connectionError.Store(new(""))
			a.log.Info("connected", "head", a.leaderAddress(), "name", a.identity.Name)
		}
	}
}

// sendReports sends the node's whole state on connecting, on every change, and as a heartbeat. It returns when the
// session ends.
func (a *agent) sendReports(session *protocol.Session) {
	defer session.Close()
	ticker := time.NewTicker(session.Timing().Heartbeat())
	defer ticker.Stop()
	isHeartbeat := true
	var lastCores int64
	for {
		a.reportDue.Clear()
		node := a.node.Load()
		report := a.newReport(node)
		report.Host = a.streamHost(session)
		// The head drops the report that it answers with RequestLaunches, so the next one needs telemetry again.
		if isHeartbeat || report.IncludesLaunches || lastCores != node.hardware.Cores {
			report.Telemetry = status.Sample(node.hardware)
			report.Telemetry.Confinement = node.parentCgroup.String()
			lastCores = node.hardware.Cores
		}
		if protocol.Send(session, report) != nil {
			a.reportDue.Notify() // The notification may have been meant for the next connection.
			return
		}
		for due := false; !due; {
			select {
			case <-a.probe:
			case <-a.reportDue.Notifier:
				due = true
				isHeartbeat = false
			case <-ticker.C:
				due = true
				isHeartbeat = true
				ticker.Reset(session.Timing().Heartbeat())
			case <-session.CloseChan():
				return
			}
		}
	}
}

// newReport returns the node's state, without its address and its telemetry.
func (a *agent) newReport(node *nodeInfo) protocol.NodeReport {
	report := protocol.NodeReport{
		Hardware:           node.hardware,
		HealthCheckPending: node.healthCheckPending,
		HungHomes:          users.WithHungHomes(),
		IncludesLaunches:   a.sendLaunches.Load(),
		CanRenew:           true,
	}
	// The boot id is read first, so that the runs are never older than it.
	a.mu.Lock()
	report.Boot = a.bootIDLocked()
	rebootError := a.rebootError
	a.mu.Unlock()
	var hookError, prologueError string
	report.Hooks, hookError = a.hooks.status()
	report.Runs, prologueError = a.runs.Status()
	report.HealthError = cmp.Or(rebootError, node.healthError, hookError, prologueError)
	if report.IncludesLaunches {
		for i, run := range report.Runs {
			record, _ := a.dir.ReadRecord(run.Run) // A run without a record never began.
			report.Runs[i].Launch = record.Launch
		}
	}
	return report
}

// streamHost returns the address at which other hosts can reach this node's jobs. It returns "" on the head's own host,
// which every other host knows how to reach.
func (a *agent) streamHost(session *protocol.Session) string {
	if address := a.config.Get().Agent.StreamAddress; address != "" {
		return address
	}
	if local := session.LocalAddr().(*net.TCPAddr); !local.IP.IsLoopback() {
		return local.IP.String()
	}
	return ""
}

// serveFiles reads and writes files on this host for jobs that run on others, as the head requests.
func (a *agent) serveFiles(session *protocol.Session) {
	for {
		raw, err := session.Accept()
		if err != nil {
			return
		}
		go func() {
			conn := transfer.NewConn(raw)
			defer conn.Close()
			if req, err := transfer.Receive[transfer.Request](conn); err == nil {
				_ = transfer.Serve(conn, req, &a.users) // Serve tells the job's node of any error.
			}
		}()
	}
}
