package nodes

import (
	"maps"
	"slices"

	"purser/core/model"
	"purser/core/protocol"
	"purser/core/store/raftlog"
)

// A run's secret is derived from the authority's key, so after a rotation each run needs a new one. All of a run's
// nodes get it at the same time, because its tasks go from any node to any other. A node reports the authority by
// its fingerprint, because a restore of an old backup can give the same generation to two of them.

// RunsWithOldSecret returns, in order, the runs whose secret may come from an earlier authority on some node.
func (s *Server) RunsWithOldSecret(view *raftlog.View) []model.RunID {
	authority := s.Authority.Current()
	if authority.Generation() == 1 {
		return nil
	}
	runs := map[model.RunID]bool{}
	for node, use := range view.Ledger.Uses() {
		status := s.Agents.Status(node)
		if status.Connected {
			for _, report := range status.Runs {
				isOld := report.Authority != authority.Fingerprint()
				if isOld && report.Outcome == nil && isLiveOn(view, node, report.Run) {
					runs[report.Run] = true
				}
			}
			continue
		}
		if host := view.Hosts.Get(node); host == nil || !host.TrustsOldAuthority {
			continue
		}
		for _, allocation := range use.Allocations {
			if allocation.Status.Live() {
				runs[allocation.Run] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(runs), model.RunID.Compare)
}

func isLiveOn(view *raftlog.View, node string, run model.RunID) bool {
	allocation, held := view.Ledger.Node(node).Find(run)
	return held && allocation.Status.Live()
}

// CanReplaceSecret tells whether every node of a live run can take a new secret now.
func (s *Server) CanReplaceSecret(view *raftlog.View, run model.RunID) bool {
	for _, part := range view.Jobs.Get(run.Job).NodeResources {
		host := view.Hosts.Get(part.Node)
		if host == nil || host.TrustsOldAuthority || !s.Agents.Status(part.Node).Connected {
			return false
		}
		// A node that does not have the run yet is sent the new secret with the launch.
		report := s.Agents.Status.Run(part.Node, run)
		if report.Run == run && report.Authority == "" && report.Outcome == nil {
			return false
		}
	}
	return true
}

// addNewSecrets puts a new secret in a node's desired state for each run that is ready for one.
func (s *Server) addNewSecrets(view *raftlog.View, node string, desired *protocol.DesiredState) {
	authority := s.Authority.Current()
	for _, report := range s.Agents.Status(node).Runs {
		if report.Authority == "" || report.Authority == authority.Fingerprint() {
			continue
		}
		i := slices.IndexFunc(desired.Runs, func(run protocol.DesiredRun) bool { return run.Run == report.Run })
		if i < 0 || desired.Runs[i].Stop || !s.CanReplaceSecret(view, report.Run) {
			continue
		}
		job := view.Jobs.Get(report.Run.Job)
		launch := &protocol.Launch{Epoch: view.Epoch, Spec: protocol.NewJob(job.Spec), NodeResources: job.NodeResources}
		desired.Runs[i].NewSecret = &protocol.NewSecret{
			Signature: protocol.LaunchSignature{Epoch: view.Epoch, Value: authority.SignLaunch(report.Run, launch)},
			Secret:    authority.RunSecret(view.Epoch, report.Run),
			Authority: authority.Fingerprint(),
		}
	}
}

// sendNewSecrets has the desired state sent to the nodes of each run that is ready for a new secret.
func (s *Server) sendNewSecrets() {
	view := s.Store.View()
	for _, run := range s.RunsWithOldSecret(view) {
		if !s.CanReplaceSecret(view, run) {
			continue
		}
		for _, part := range view.Jobs.Get(run.Job).NodeResources {
			s.Agents.Wake([]string{part.Node})
		}
	}
}
