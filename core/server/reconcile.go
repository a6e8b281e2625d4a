package server

import (
	"purser/core/link"
	"purser/core/model"
	"purser/core/state"
)

// reconcile takes on the runs that a node holds and a restored head does not know of. Until it
// is done the node must get no orders, by which it would kill some runs and start others again.
func (s *server) reconcile(a *agent, report link.Report) (done bool, err error) {
	view, name := s.store.View(), a.session.Host
	if !view.Unreconciled(name) {
		return true, nil
	} else if !report.Recalled && len(report.Runs) > 0 {
		return false, link.Send(a.session, link.Orders{Recall: true})
	}
	command := &state.Reconcile{Node: name}
	for _, run := range report.Runs {
		found := state.Found{Run: run.Run, Frozen: run.Frozen, Walltime: run.Walltime}
		if l := run.Launch; l != nil && s.authority.Vouches(run.Run, l) && l.Share().Node == name && l.Epoch < view.Epoch {
			found.Spec, found.Shares, found.Started = l.Spec, l.Shares, l.Started
		}
		command.Runs = append(command.Runs, found)
	}
	blobs := model.Blobs{}
	blobs.Add([]byte{})
	if _, err = s.commit(blobs, state.Command{Reconcile: command}); err == nil && len(report.Runs) > 0 {
		s.log.Info("node reconciled after a restore", "node", name, "runs", len(report.Runs))
	}
	return err == nil, err
}
