package nodes

import (
	"slices"
	"time"

	"purser/core/head/nodes/reconcile"
	"purser/core/model"
	"purser/core/protocol"
	"purser/core/store/raftlog"
)

// maxBlobBytes bounds the scripts and environments in one message, which can exceed it by those of one job.
const maxBlobBytes = 16 << 20

// sendDesiredState tells a node what it should hold, each time that may have changed, until the session ends.
// The hooks and the heads' addresses are sent only when they have changed.
func (s *Server) sendDesiredState(a *agent, first protocol.NodeReport) {
	defer a.disconnect()
	sender := reconcile.NewSender(a.session.Host, first)
	expires := a.session.Expires
	var sentHeads []string
	var sentHooks *model.NodeHooks
	for {
		a.wake.Clear()
		view := s.Store.View()
		nodeHooks := s.Hooks.Current().ForNodes
		desired, err := s.desiredState(view, a, sender)
		if err != nil {
			s.Log.Warn("closing agent session", "host", a.session.Host, "error", err)
			_ = protocol.Send(a.session, protocol.DesiredState{Refusal: err.Error()})
			return
		}
		if nodeHooks != sentHooks && view.Nodes.Get(a.session.Host) != nil {
			desired.Hooks = nodeHooks
			sentHooks = nodeHooks
		}
		if heads := s.Heads.Addresses(view); !slices.Equal(heads, sentHeads) {
			desired.Heads = heads
			sentHeads = heads
		}
		var renewalDue <-chan time.Time
		desired.Certificate, renewalDue = s.renewCertificate(a.session.Peer, &expires)
		if err := protocol.Send(a.session, desired); err != nil {
			return
		}
		sender.Sent(desired)
		select {
		case <-a.wake.Notifier:
		case <-renewalDue:
		case <-a.session.CloseChan():
			return
		}
	}
}

// desiredState returns the runs that a node should hold, with all that it needs to launch the new ones.
func (s *Server) desiredState(view *raftlog.View, a *agent, sender *reconcile.Sender) (protocol.DesiredState, error) {
	_, err := Enrolled(view, a.session.Peer)
	authority := s.Authority.Current()
	blobs := model.Blobs{}
	size := 0
	addBlob := func(hash model.Hash) {
		if _, has := blobs[hash]; !has && err == nil {
			blobs[hash], err = s.Store.Blob(hash)
			size += len(blobs[hash])
		}
	}
	completeLaunch := func(run model.RunID, launch *protocol.Launch) bool {
		if size > maxBlobBytes {
			// The launch goes in the next message.
			a.wake.Notify()
			return false
		}
		launch.Secret = authority.RunSecret(view.Epoch, run)
		launch.Authority = authority.Fingerprint()
		launch.Signature = authority.SignLaunch(run, launch)
		// Only the first node runs the script. The others need the environment for a task that brings none.
		addBlob(launch.Spec.Environment)
		if launch.Index == 0 {
			addBlob(launch.Spec.Script)
		}
		return true
	}
	desired := sender.DesiredState(view.State, view.Term, view.Index, s.Agents.Status, completeLaunch)
	if err != nil && view != s.Store.View() {
		// A job may have ended since this view, and its blobs been deleted.
		return s.desiredState(s.Store.View(), a, sender)
	}
	s.addNewSecrets(view, a.session.Host, &desired)
	desired.Blobs = blobs
	desired.Dialect = s.Config.Get().Dialect
	desired.QsubDefaults = view.Server.QsubArguments
	desired.Timing = protocol.TimingFor(view.Hosts.Len())
	a.session.SetTiming(desired.Timing)
	return desired, err
}
