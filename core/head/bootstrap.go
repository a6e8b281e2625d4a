package head

import (
	"crypto/rand"
	"fmt"
	"os"

	"purser/core/config"
	"purser/core/dialect"
	"purser/core/head/members"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// openMembership opens the cluster's certificate authority, and sets up this head's links to the others. self is what
// the head's directory says about it. A lone head takes its id and epoch from the state instead.
func (h *head) openMembership(dir string, self protocol.Member) (err error) {
	if h.store.IsSingleVoter() {
		h.authority, err = h.openOrCreateCluster(dir)
		if err != nil {
			return err
		}
		h.accounting.AcceptGap()
		self.ID = h.store.ID
		self.Epoch = h.store.View().Epoch
	} else {
		if self.ID != h.store.ID {
			return fmt.Errorf(
				"%s does not belong to a head that has joined; run purser join --head again, or move it away",
				dir)
		}
		h.authority, err = protocol.OpenKeyring(dir, false)
		if err != nil {
			return err
		}
	}
	h.peers, err = members.NewPeers(members.PeersDeps{
		Config:        h.config,
		Store:         h.store,
		Authority:     h.authority,
		Log:           h.log,
		HooksVersion:  func() string { return h.hooks.Current().Version },
		PolicyStatus:  h.policyStatus,
		HistoryStatus: func() members.HistoryStatus { return h.archiver.Status() },
		OnRetire:      func(why string) { h.stop(h.retiredError(why)) },
	}, self)
	return err
}

// policyStatus is for the other heads. It is empty while the head starts.
func (h *head) policyStatus() members.PolicyStatus {
	if h.policy == nil {
		return members.PolicyStatus{}
	}
	return h.policy.Status()
}

// openOrCreateCluster checks a lone head's files, and makes a new cluster if the store is empty.
func (h *head) openOrCreateCluster(dir string) (*protocol.Keyring, error) {
	view := h.store.View()
	newest, err := h.history.Newest()
	if err != nil {
		return nil, err
	}
	if newest > view.Ended {
		// Job ids would repeat, and new records would replace old ones.
		return nil, fmt.Errorf("%s has a history that is newer than its log; %s", dir, raftlog.Remedy)
	}
	isNew := view.Cluster == ""
	if isNew && raftlog.IsBootstrapped(dir) {
		return nil, fmt.Errorf("%s held a cluster, and its log is now empty or missing; %s", dir, raftlog.Remedy)
	}
	authority, err := protocol.OpenKeyring(dir, isNew)
	if err != nil {
		return nil, err
	}
	if isNew {
		if _, err := h.store.Commit(nil, state.Command{Op: newCluster(h.config.Get())}); err != nil {
			return nil, err
		}
	}
	return authority, raftlog.MarkBootstrapped(dir)
}

// newCluster returns the first operation of a cluster's log.
func newCluster(cfg *config.Config) *state.Init {
	op := &state.Init{Cluster: rand.Text(), Name: cfg.Name, Open: dialect.Of(cfg.Dialect).QueryOtherJobs}
	if cfg.IsSandbox() && os.Geteuid() == 0 {
		op.Roots = []string{"root"}
	}
	return op
}

// retiredError returns the error of a head that has been removed, or left behind by a restore.
func (h *head) retiredError(why string) error {
	return fmt.Errorf("%w for good: %s; to make it a head again, move %s away and run purser join --head",
		ErrHalted, why, h.config.Get().HeadDir())
}
