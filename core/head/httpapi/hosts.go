package httpapi

import (
	"cmp"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// maxJoinTokenSeconds is ten years.
const maxJoinTokenSeconds = 10 * 365 * 86400

// makeJoinToken makes a token with which hosts join. The state keeps only its hash.
func (s *Server) makeJoinToken(who caller, req *api.TokenRequest) (api.Token, error) {
	knownRole := req.Role == model.ComputeRole || req.Role == model.SubmitRole || req.Role == model.HeadRole
	switch {
	case !who.manager:
		return api.Token{}, who.forbid("make tokens")
	case req.Role == model.HeadRole && !who.headOwner:
		return api.Token{}, who.forbid("make a token for a head, which gets the cluster's key; only root on a head may")
	case !knownRole || req.Seconds < 1 || req.Seconds > maxJoinTokenSeconds:
		return api.Token{}, model.Errorf(model.BadValue,
			"a token's role must be compute, submit or head, and its life from a second to ten years")
	}
	text, hash := s.Authority.Current().NewToken()
	now := model.At(time.Now())
	token := &model.Token{Hash: hash, Role: req.Role, Expires: now.Plus(req.Seconds), Created: now, By: who.String()}
	var op state.Operation = (*state.AddToken)(token)
	what := "make the " + string(token.Role) + " token " + token.ID()
	if req.Replace != "" {
		op = &state.ReplaceToken{Token: *token, Old: req.Replace}
		what += " in place of " + req.Replace
	}
	_, err := s.Commit.One(nil, state.Command{Op: op, Attribution: who.attribution(what)})
	return api.Token{Token: text, ID: token.ID(), Role: token.Role, Expires: token.Expires}, err
}

// joinTokenStatus describes a token, with the hosts that have joined with it.
func joinTokenStatus(view *raftlog.View, token *model.Token) api.TokenStatus {
	status := api.TokenStatus{
		ID:      token.ID(),
		Role:    token.Role,
		By:      token.By,
		Created: token.Created,
		Expires: token.Expires,
		Hosts:   []string{},
	}
	for host := range view.Hosts.Values() {
		if host.Token == token.Hash {
			status.Hosts = append(status.Hosts, host.Name)
		}
	}
	return status
}

func (s *Server) listJoinTokens(who caller) ([]api.TokenStatus, error) {
	if !who.manager {
		return nil, who.forbid("list tokens")
	}
	view := s.Store.View()
	list := []api.TokenStatus{}
	for token := range view.Tokens.Values() {
		if token.Expires > model.At(time.Now()) {
			list = append(list, joinTokenStatus(view, token))
		}
	}
	slices.SortFunc(list, func(a, b api.TokenStatus) int { return cmp.Compare(a.Created, b.Created) })
	return list, nil
}

// revokeJoinToken revokes a token that is named by its id or by its whole text.
func (s *Server) revokeJoinToken(who caller, req *api.RevokeRequest) (api.TokenStatus, error) {
	if !who.manager {
		return api.TokenStatus{}, who.forbid("revoke tokens")
	}
	view := s.Store.View()
	for token := range view.Tokens.Values() {
		if token.ID() != req.Token && token.Hash != protocol.TokenHash(req.Token) {
			continue
		}
		_, err := s.Commit.One(nil, state.Command{
			Op:          &state.RevokeToken{Hash: token.Hash},
			Attribution: who.attribution("revoke the token " + token.ID()),
		})
		return joinTokenStatus(view, token), err
	}
	return api.TokenStatus{}, model.Errorf(model.BadValue, "there is no such token; purser token --list shows them")
}

// enrolOnHead enrols the agent on the host of the head that the request came through.
func (s *Server) enrolOnHead(who caller, req *api.Enrolment) (api.Membership, error) {
	if !who.manager || who.head == nil {
		return api.Membership{}, who.forbid("enrol a host without a token")
	}
	membership, err := s.Nodes.EnrolOnHead(who.host, req.PublicKey)
	if err != nil {
		return api.Membership{}, err
	}
	if who.head.ID != s.Store.ID {
		// The leader's local address is of no use on a follower's host.
		membership.Head = who.head.Address
	}
	return membership, nil
}

func (s *Server) listHeads(caller) ([]api.HeadStatus, error) { return s.Peers.Describe(), nil }

func (s *Server) removeHead(who caller, req *api.RemoveHeadRequest) (empty, error) {
	if !who.manager {
		return empty{}, who.forbid("remove a head")
	}
	return empty{}, s.Members.Remove(who.key, req.Name, who.String())
}
