package nodes

import (
	"errors"
	"net"
	"time"

	"purser/core/head/nodes/reconcile"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/protocol"
	"purser/core/state"
)

// Serve handles an agent's session until it ends, and returns why it did. number must rise with each connection that
// the head accepts, so that a host's older connection cannot replace its newer one.
func (s *Server) Serve(session *protocol.Session, number uint64) error {
	a := &agent{
		session:    session,
		number:     number,
		wake:       syncx.NewDelayedNotifier(protocol.DesiredStateDelay),
		disconnect: func() { _ = session.Close() },
	}
	defer a.disconnect()
	// A deposed head must not tell a node that it is not enrolled, or to start what has long since run.
	if err := s.Store.VerifyLeader(); err != nil {
		return err
	}
	host, err := Enrolled(s.Store.View(), session.Peer)
	if err != nil {
		refusal := protocol.DesiredState{Refusal: err.Error(), Rejoin: s.Store.View().Unreconciled(session.Host)}
		return errors.Join(err, protocol.Send(session, refusal))
	}
	if err := s.Agents.add(a); err != nil {
		return err
	}
	s.Log.Info("agent connected", "host", session.Host)
	defer s.Agents.remove(a)
	go s.ServeAPI(session, host)
	return s.receiveReports(a)
}

// receiveReports handles reports until the session fails. It starts to send the desired state once one is committed.
func (s *Server) receiveReports(a *agent) error {
	sending := false
	for {
		report, err := protocol.Receive[protocol.NodeReport](a.session)
		if err != nil {
			return err
		}
		a.cannotRenew.Store(!report.CanRenew)
		var ready bool
		err = s.Agents.inOrder(a, func() (err error) {
			ready, err = s.adoptRunsAfterRestore(a, report)
			if !ready {
				return err
			}
			return s.handleReport(a, report)
		})
		if err != nil {
			return err
		}
		if ready && !sending {
			sending = true
			go s.sendDesiredState(a, report)
		}
	}
}

// handleReport commits what a report adds to the state, and then records the node's status.
func (s *Server) handleReport(a *agent, report protocol.NodeReport) error {
	view := s.Store.View()
	node := a.session.Host
	host, err := Enrolled(view, a.session.Peer)
	if err != nil {
		return err
	}
	if err := s.confirmAuthority(view, host, a.session.Peer); err != nil {
		return err
	}
	if err := reconcile.CheckReport(report); err != nil {
		return err
	}
	// An agent that has just started has no hooks yet. Its node is not healthy until node_health says so.
	if report.Hooks.Version == "" && s.Hooks.Current().ForNodes.Has(model.OnNodeHealth) {
		report.HealthCheckPending = true
	}
	if head := view.Heads.Named(node); head != nil && report.Host == "" {
		report.Host, _, _ = net.SplitHostPort(head.Address)
	}

	result := s.Agents.Status.HandleReport(view.State, node, report, model.At(time.Now()))
	if result.Suspect {
		s.Agents.markSuspect(node)
	}
	for _, job := range result.Begun {
		s.Log.Info("job started", "job", job.ID, "user", job.Spec.Owner, "node", job.NodeResources[0].Node)
		s.OnScriptStart(job)
	}
	if len(result.Commands) > 0 {
		// An avoidance is committed with the end that causes it, so the scheduler never sees the free cores without it.
		avoidances := s.observeEnds(view, result.Commands)
		if _, err := s.Store.CommitReport(append(result.Commands, avoidances...)...); err != nil {
			return err
		}
	}
	s.Agents.record(a, result.Status)
	if report.Telemetry != nil && len(s.Config.Get().Scheduler.Availability.Measured()) > 0 {
		s.OnMeasurement()
	}
	s.Agents.Wake(result.Wake)
	s.OnReport()
	return s.ConfirmStarts(node)
}

// ConfirmStarts commits the start of each script that runs on some nodes, if another job waits for that start.
func (s *Server) ConfirmStarts(nodes ...string) error {
	commands := s.Agents.Status.ScriptStartedCommands(s.Store.View().State, nodes...)
	if len(commands) == 0 {
		return nil
	}
	_, err := s.Store.Commit(nil, commands...)
	return err
}

// adoptRunsAfterRestore takes on the runs that a node holds and a restored state does not know of. It tells whether
// the node is ready for its desired state. Before that, the node would kill some runs and start others again.
func (s *Server) adoptRunsAfterRestore(a *agent, report protocol.NodeReport) (ready bool, err error) {
	view := s.Store.View()
	node := a.session.Host
	if !view.Unreconciled(node) {
		return true, nil
	}
	if !report.IncludesLaunches && len(report.Runs) > 0 {
		// The node's next report then has the launch of each run.
		return false, protocol.Send(a.session, protocol.DesiredState{RequestLaunches: true})
	}
	op := &state.Reconcile{Node: node}
	for _, run := range report.Runs {
		reported := state.ReportedRun{Run: run.Run, Frozen: run.Frozen, Walltime: run.Walltime}
		launch := run.Launch
		isSigned := launch != nil && s.Authority.Current().VerifyLaunch(run.Run, launch, view.Epoch)
		if isSigned && launch.OwnResources().Node == node {
			reported.Spec = launch.Spec.Model()
			reported.NodeResources = launch.NodeResources
			reported.Started = launch.Started
		}
		op.Runs = append(op.Runs, reported)
	}
	// The empty blob stands in for the script and the environment of a job that the backup lacks.
	blobs := model.Blobs{}
	blobs.Add([]byte{})
	if _, err := s.Commit.One(blobs, state.Command{Op: op}); err != nil {
		return false, err
	}
	if len(report.Runs) > 0 {
		s.Log.Info("node reconciled after a restore", "node", node, "runs", len(report.Runs))
	}
	return true, nil
}
