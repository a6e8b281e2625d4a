package members

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/head/commit"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/syncx"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// ManagerDeps is what a Manager needs.
type ManagerDeps struct {
	Peers     *Peers
	Store     *raftlog.Store
	Commit    commit.Committer
	Authority *protocol.Keyring
	Log       *slog.Logger
	// OnListChange is called when the list of heads is about to change.
	OnListChange func()
}

// Manager adds and removes heads for as long as one head leads. A change is first committed to the state's list of
// heads, and Run then makes Raft's configuration follow that list.
type Manager struct {
	ManagerDeps
	wake syncx.Notifier
	// mu is held while the heads, or the format that they use, change.
	mu sync.Mutex
}

// NewManager returns a Manager. It changes nothing in Raft until Run is called.
func NewManager(deps ManagerDeps) *Manager {
	// The last leader may have committed a rotation just before it failed.
	deps.Peers.followAuthority()
	return &Manager{ManagerDeps: deps, wake: syncx.NewNotifier()}
}

// Add answers a host that asks to join as a head.
func (m *Manager) Add(req protocol.JoinRequest) (protocol.JoinResponse, error) {
	head := model.Head{
		ID:      req.Head.ID,
		Name:    strings.ToLower(req.Head.Name),
		Address: req.Head.Address,
		Token:   model.HashOf([]byte(req.Secret)),
	}
	_, _, badAddress := net.SplitHostPort(head.Address)
	if badAddress != nil || !resource.ValidLabel(head.Name) || head.ID == "" || !resource.ValidLabel("id"+head.ID) {
		return protocol.JoinResponse{}, model.Errorf(model.BadValue, "a head needs a host name, an address and an id")
	}
	if err := m.Store.View().CheckAddHead(head, model.At(time.Now())); err != nil {
		return protocol.JoinResponse{}, err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if err := checkFormat(head.Name, req.Format, m.Store.View().FormatLevel()); err != nil {
		return protocol.JoinResponse{}, err
	}
	_, err := m.Commit.One(nil, state.Command{
		Op: &state.AddHead{Head: head, Via: req.Via},
		Attribution: &state.Attribution{
			By:   "root@" + head.Name,
			What: "join as a head, at " + model.OneLine(head.Address),
		},
	})
	if err != nil {
		return protocol.JoinResponse{}, err
	}
	m.PublishList()
	m.wake.Notify()
	view := m.Store.View()
	return protocol.JoinResponse{
		Membership: api.Membership{Cluster: view.Cluster, Name: head.Name, Role: model.HeadRole},
		Key:        m.Authority.Current().File(),
		Member:     &protocol.Member{ID: head.ID, Epoch: view.Epoch, MemberList: m.Peers.List()},
		Policy:     m.Peers.policyDigest(),
	}, nil
}

// Remove takes the head with a name off the state's list. by is the manager who asks, as user@host.
func (m *Manager) Remove(key state.RequestKey, name, by string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.wake.Notify()
	_, err := m.Commit.CommitWithRetry(key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		head := view.Heads.Named(name)
		if head == nil {
			return state.Command{}, nil, model.Errorf(model.UnknownNode, "no head is called %q", name)
		}
		command := state.Command{
			Op:          &state.RemoveHead{ID: head.ID},
			Attribution: &state.Attribution{By: by, What: model.OneLine("remove the head " + head.Name)},
		}
		return command, nil, m.checkRemoval(view, head)
	})
	return err
}

// checkRemoval refuses a removal that would leave no quorum, or no head that can lead.
func (m *Manager) checkRemoval(view *raftlog.View, head *model.Head) error {
	voters := 0
	up := 0
	hasSuccessor := head.ID != m.Store.ID
	for _, member := range m.Store.Members() {
		if member.ID == head.ID || view.Heads.ByID(member.ID) == nil {
			continue
		}
		hasSuccessor = hasSuccessor || m.Peers.isReady(member)
		if member.Voter {
			voters++
			if member.Current {
				up++
			}
		}
	}
	switch {
	case len(view.Heads) == 1:
		return model.Errorf(model.InUse, "%s is the only head", head.Name)
	case !hasSuccessor:
		return model.Errorf(model.InUse, "no other head is ready to lead; purser heads shows why")
	case voters > 0 && 2*up <= voters:
		return model.Errorf(model.InUse,
			"without %s, only %d of %d heads would be up, which is not a quorum; "+
				"first start or remove those that are down",
			head.Name, up, voters)
	}
	return nil
}

// PublishList makes the state's list of heads the one that this head sends to the others. A removed head stays on it
// for as long as Raft may need its vote.
func (m *Manager) PublishList() {
	view := m.Store.View()
	old := m.Peers.List().Heads
	// One log index has two revisions: an even one while a removed head is still listed, and an odd one after.
	next := protocol.MemberList{Revision: 2*view.Index + 1, Heads: slices.Clone(view.Heads)}
	for _, member := range m.Store.Members() {
		if leaving := old.ByID(member.ID); leaving != nil && view.Heads.ByID(member.ID) == nil {
			next.Revision = 2 * view.Index
			next.Heads = append(next.Heads, *leaving)
		}
	}
	changed := !slices.Equal(next.Heads, old)
	if changed {
		m.OnListChange()
	}
	if err := m.Peers.updateList(next); err != nil && changed {
		m.Log.Error("cannot save the list of heads", "error", err)
	}
}

// Run makes Raft's members those of the state, one change at a time, until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	for ctx.Err() == nil {
		pause := statusInterval
		changed, err := m.step()
		switch {
		case err != nil && ctx.Err() == nil:
			m.Log.Warn("the heads cannot be changed now", "error", err)
		case changed:
			continue
		case len(m.Store.View().Heads) > 1:
			pause /= 5
		}
		select {
		case <-m.wake:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// step makes the next change of the membership, and tells whether there was one to make.
func (m *Manager) step() (changed bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.PublishList()
	view := m.Store.View()
	if found, err := m.recordLostRotation(view); found {
		return true, err
	}
	members := m.Store.Members()
	for _, head := range view.Heads {
		// A head's own address replaces the listed one. The first update also clears the token that it joined with.
		status := m.Peers.statusOf(head.ID)
		if status.IsUp() && status.Address != "" && (status.Address != head.Address || head.Token != "") {
			return true, m.Commit.Op(&state.UpdateHead{ID: head.ID, Address: status.Address})
		}
		if _, isMember := findMember(members, head.ID); !isMember {
			return true, m.Store.Add(head.ID)
		}
	}

	isLeaving := view.Heads.ByID(m.Store.ID) == nil
	ready := slices.DeleteFunc(slices.Clone(members), func(member raftlog.Member) bool {
		return member.Voter || !m.Peers.isReady(member)
	})
	// Two voters fail twice as often as one, so a second head gets no vote until there is a third or the first leaves.
	if len(ready) > 1 || len(ready) == 1 && (!m.Store.IsSingleVoter() || isLeaving) {
		m.Log.Info("promoting head to voter", "head", view.Heads.ByID(ready[0].ID).Name)
		return true, m.Store.Promote(ready[0].ID)
	}
	for _, member := range members {
		if member.ID != m.Store.ID && view.Heads.ByID(member.ID) == nil {
			return true, m.Store.Remove(member.ID)
		}
	}

	if isLeaving {
		m.Peers.HandOver("it is being removed")
	} else if len(members) > 1 && m.Store.CheckSpace() != nil {
		m.Peers.HandOver("its disk is full")
	}
	return false, m.raiseFormat()
}
