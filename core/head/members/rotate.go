package members

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// StagePath is the path on which the leader gives another head the next authority. There is no path on which to ask
// for a key, so a key goes only to the addresses that the leader dials.
const StagePath = "/heads/authority"

// stageTimeout is how long the leader waits for one head to save the next authority.
const stageTimeout = 15 * time.Second

// stageRequest has the contents of the next authority's file, with its key.
type stageRequest struct {
	File []byte `json:"file"`
}

// stageResponse says why the next authority has not been saved, if it has not.
type stageResponse struct {
	Error string `json:"error,omitempty"`
}

// Rotate replaces the cluster's certificate authority. by is who asks, as user@host. checkHosts may refuse.
//
// Every head first saves the new authority, and one command then puts it in force. So a crash before that command
// changes nothing, and after it any head can finish the rotation from its own disk.
func (m *Manager) Rotate(key state.RequestKey, by string, checkHosts func(*raftlog.View) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.Peers.followAuthority()
	_, err := m.Commit.Attempt(key, func(view *raftlog.View) (state.Command, model.Blobs, error) {
		if err := m.checkRotation(view); err != nil {
			return state.Command{}, nil, err
		}
		if err := checkHosts(view); err != nil {
			return state.Command{}, nil, err
		}
		next, err := m.stageSuccessor(view)
		if err != nil {
			return state.Command{}, nil, err
		}
		op := &state.RotateAuthority{Generation: next.Generation(), Fingerprint: next.Fingerprint()}
		what := fmt.Sprintf("replace the certificate authority with number %d, %s", op.Generation, op.Fingerprint)
		return state.Command{Op: op, Attribution: &state.Attribution{By: by, What: what}}, nil, nil
	})
	return err
}

// checkRotation refuses a rotation that a head would miss, or that would give the key to one that is being removed.
func (m *Manager) checkRotation(view *raftlog.View) error {
	if view.FormatLevel() < 3 {
		return model.Errorf(model.Unsupported,
			"the authority can be replaced once every head is upgraded; purser heads shows their versions")
	}
	for _, member := range m.Store.Members() {
		if view.Heads.ByID(member.ID) == nil {
			return model.Errorf(model.InUse, "a head is still leaving; try again once purser heads no longer lists it")
		}
	}
	for _, head := range view.Heads {
		if !m.Peers.statusOf(head.ID).IsUp() && m.Peers.exchangeStatus(context.Background(), head.ID) != nil {
			return model.Errorf(model.InUse,
				"%s is down, and every head must get the new key; start it, or run: purser heads remove %[1]s",
				head.Name)
		}
	}
	return nil
}

// stageSuccessor makes the next authority, and has every head save it.
func (m *Manager) stageSuccessor(view *raftlog.View) (*protocol.Authority, error) {
	next, err := m.Authority.Current().Successor()
	if err != nil {
		return nil, err
	}
	for _, head := range view.Heads {
		if err := m.Peers.stageOn(head.ID, next); err != nil {
			return nil, model.Errorf(model.InUse,
				"%s did not take the new key, so the authority is unchanged: %v", head.Name, err)
		}
	}
	return next, nil
}

// stageOn has a head, which may be this one, save the next authority.
func (p *Peers) stageOn(id string, next *protocol.Authority) error {
	if id == p.Store.ID {
		return p.Authority.Stage(next.File())
	}
	ctx, cancel := context.WithTimeout(context.Background(), stageTimeout)
	defer cancel()
	body, err := p.Post(ctx, id, StagePath, stageRequest{File: next.File()})
	if err != nil {
		return err
	}
	defer body.Close()
	var resp stageResponse
	if err := json.NewDecoder(body).Decode(&resp); err != nil {
		return err
	}
	if resp.Error != "" {
		return errors.New(resp.Error)
	}
	return nil
}

// ServeStage saves the next authority, which the leader sends.
func (p *Peers) ServeStage(w http.ResponseWriter, r *http.Request) {
	var resp stageResponse
	if err := p.receiveStaged(r); err != nil {
		resp.Error = err.Error()
	}
	// If this fails, the leader gives up the rotation.
	_ = json.NewEncoder(w).Encode(resp)
}

func (p *Peers) receiveStaged(r *http.Request) error {
	if p.List().Heads.ByID(SenderID(r)) == nil {
		return errors.New("the sender is not a head of the cluster")
	}
	var req stageRequest
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
		return err
	}
	return p.Authority.Stage(req.File)
}

// followAuthority puts in force the authority that the state names, if that is still only staged.
func (p *Peers) followAuthority() { p.adopt(p.Store.View().Authority.Fingerprint) }

// adopt puts the authority with a fingerprint in force, if it is staged.
func (p *Peers) adopt(fingerprint string) {
	adopted, err := p.Authority.Adopt(fingerprint)
	if adopted {
		p.Log.Info("certificate authority replaced", "fingerprint", fingerprint)
		p.statusDue.Notify()
	}
	if err != nil {
		p.Log.Error("the old authority's key cannot be removed from the disk", "error", err)
	}
}

// recordLostRotation commits a rotation that the heads have made, and that the state has lost in a restore or a
// recovery. It tells whether there was one.
func (m *Manager) recordLostRotation(view *raftlog.View) (found bool, err error) {
	current := m.Authority.Current()
	if current.Generation() <= max(view.Authority.Generation, 1) || view.FormatLevel() < 3 {
		return false, nil
	}
	op := &state.RotateAuthority{Generation: current.Generation(), Fingerprint: current.Fingerprint(), Late: true}
	return true, m.Commit.Op(op)
}
