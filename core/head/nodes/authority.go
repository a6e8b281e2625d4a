package nodes

import (
	"net"
	"slices"

	"purser/core/model"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/state/ledger"
	"purser/core/store/raftlog"
)

// ServeRenewal gives a certificate from the present authority to a host that has shown one from a replaced authority.
// Anyone may have the key of that authority, so what counts is that the host has the key with which it is enrolled.
func (s *Server) ServeRenewal(conn net.Conn, peer protocol.Peer) error {
	// A deposed head must not tell a host that it is not enrolled.
	if err := s.Store.VerifyLeader(); err != nil {
		return err
	}
	if _, err := Enrolled(s.Store.View(), peer); err != nil {
		return protocol.AnswerRenewal(conn, nil, err)
	}
	life := s.Config.Get().Server.CertificateLife.Duration()
	certificate, err := s.Authority.Current().Issue(peer.Host, peer.PublicKey, life)
	return protocol.AnswerRenewal(conn, certificate, err)
}

// confirmAuthority records that a host has moved to the present authority, if its session shows that.
func (s *Server) confirmAuthority(view *raftlog.View, host *model.Host, peer protocol.Peer) error {
	if !host.TrustsOldAuthority || peer.Authority.Fingerprint() != view.Authority.Fingerprint {
		return nil
	}
	return s.Commit.Op(&state.ConfirmAuthority{Host: host.Name, Fingerprint: view.Authority.Fingerprint})
}

// CheckRotation refuses a new authority if that would cut off a host which is connected, or lose a job.
func (s *Server) CheckRotation(view *raftlog.View) error {
	var old, unreported []string
	for host := range view.Hosts.Values() {
		// Only the present key can check the launches of the runs that started after the backup.
		if view.Unreconciled(host.Name) {
			unreported = append(unreported, host.Name)
		}
		if view.IsOnRemovedHead(host) {
			if hasLiveRuns(view, host.Name) {
				return model.Errorf(model.InUse,
					"%s was a head, so its agent would be shut out, and it still has jobs; "+
						"drain it and let them end, or purge them with qdel -p", host.Name)
			}
			continue
		}
		if a := s.Agents.current(host.Name); a != nil && a.cannotRenew.Load() {
			old = append(old, host.Name)
		}
	}
	if len(unreported) > 0 {
		return model.Errorf(model.InUse,
			"a new key would lose the jobs on %s, where the agent has not reported since the restore; "+
				"start it, or run: qmgr -c 'delete node NAME'", model.NameRanges(unreported))
	}
	if len(old) > 0 {
		return model.Errorf(model.Unsupported,
			"the release on %s cannot follow a new authority; upgrade it first", model.NameRanges(old))
	}
	return nil
}

func hasLiveRuns(view *raftlog.View, node string) bool {
	return slices.ContainsFunc(view.Ledger.Node(node).Allocations, func(a ledger.NodeAllocation) bool {
		return a.Status != ledger.Fenced
	})
}
