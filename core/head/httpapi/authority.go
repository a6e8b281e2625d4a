package httpapi

import (
	"purser/core/api"
	"purser/core/model"
)

// rotateAuthority replaces the cluster's certificate authority.
func (s *Server) rotateAuthority(who caller, _ *struct{}) (api.Authority, error) {
	if !who.headOwner {
		return api.Authority{}, who.forbid("replace the cluster's authority; only root on a head may")
	}
	// A backup must have the state and the key of the same moment.
	if !s.backupMu.TryLock() {
		return api.Authority{}, model.Errorf(model.Busy, "a backup or another rotation is under way")
	}
	defer s.backupMu.Unlock()
	if err := s.Members.Rotate(who.key, who.String(), s.Nodes.CheckRotation); err != nil {
		return api.Authority{}, err
	}
	return s.describeAuthority(who)
}

// describeAuthority says whether a rotation is due, and who has yet to follow the last one.
func (s *Server) describeAuthority(who caller) (api.Authority, error) {
	if !who.operator {
		return api.Authority{}, who.forbid("see the state of the cluster's authority")
	}
	view := s.Store.View()
	current := s.Authority.Current()
	status := api.Authority{
		Generation:   current.Generation(),
		Fingerprint:  current.Fingerprint(),
		Rotated:      view.Authority.Rotated,
		RemovedHeads: view.Authority.RemovedHeads,
		EndedTokens:  view.Authority.EndedTokens,
		Unenrolled:   view.Authority.Unenrolled,
	}
	for _, head := range view.Heads {
		if head.ID != s.Store.ID && max(s.Peers.LastStatus(head.ID).Generation, 1) < current.Generation() {
			status.HeadsBehind = append(status.HeadsBehind, head.Name)
		}
	}
	for host := range view.Hosts.Values() {
		if host.TrustsOldAuthority {
			status.HostsBehind = append(status.HostsBehind, host.Name)
		}
		if !s.Agents.Status(host.Name).Connected {
			status.HostsAway = append(status.HostsAway, host.Name)
		}
	}
	for _, run := range s.Nodes.RunsWithOldSecret(view) {
		status.JobsBehind = append(status.JobsBehind, run.Job.String())
		if s.Nodes.CanReplaceSecret(view, run) {
			status.JobsInProgress++
		}
	}
	return status, nil
}
