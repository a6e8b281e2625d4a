package server

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/core/store"
)

const maxTokenSeconds = 10 * 365 * 86400

func (s *server) token(who caller, request *api.TokenRequest) (api.Token, error) {
	switch {
	case !who.manager:
		return api.Token{}, who.refuse("make tokens")
	case request.Role == model.HeadRole && !who.headOwner:
		return api.Token{}, who.refuse("make a token for a head, which gets the cluster's key; only root on a head may")
	case request.Role != model.ComputeRole && request.Role != model.SubmitRole && request.Role != model.HeadRole, request.Seconds < 1, request.Seconds > maxTokenSeconds:
		return api.Token{}, model.Errorf(model.BadValue, "a token has the role compute, submit or head, and lasts from a second to ten years")
	}
	text, hash := s.authority.NewToken()
	now := model.At(time.Now())
	token := &model.Token{Hash: hash, Role: request.Role, Expires: now.Plus(request.Seconds), Created: now, By: who.String()}
	_, err := s.commit(nil, state.Command{AddToken: token, Attribution: who.attribution("make the " + string(token.Role) + " token " + token.ID())})
	return api.Token{Token: text, ID: token.ID(), Role: token.Role, Expires: token.Expires}, err
}

func tokenStatus(view *store.View, token *model.Token) api.TokenStatus {
	status := api.TokenStatus{ID: token.ID(), Role: token.Role, By: token.By, Created: token.Created, Expires: token.Expires, Hosts: []string{}}
	for host := range view.Hosts.Values() {
		if host.Token == token.Hash {
			status.Hosts = append(status.Hosts, host.Name)
		}
	}
	return status
}

func (s *server) tokens(who caller) ([]api.TokenStatus, error) {
	if !who.manager {
		return nil, who.refuse("list tokens")
	}
	view, list := s.store.View(), []api.TokenStatus{}
	for token := range view.Tokens.Values() {
		if token.Expires > model.At(time.Now()) {
			list = append(list, tokenStatus(view, token))
		}
	}
	slices.SortFunc(list, func(a, b api.TokenStatus) int { return cmp.Compare(a.Created, b.Created) })
	return list, nil
}

func (s *server) revoke(who caller, request *api.Revocation) (api.TokenStatus, error) {
	if !who.manager {
		return api.TokenStatus{}, who.refuse("revoke tokens")
	}
	view := s.store.View()
	for token := range view.Tokens.Values() {
		if token.ID() == request.Token || token.Hash == link.TokenHash(request.Token) {
			_, err := s.commit(nil, state.Command{RevokeToken: &state.RevokeToken{Hash: token.Hash}, Attribution: who.attribution("revoke the token " + token.ID())})
			return tokenStatus(view, token), err
		}
	}
	return api.TokenStatus{}, model.Errorf(model.BadValue, "there is no such token; purser token --list shows them")
}

func (s *server) answerApplication(a link.Application) (welcome link.Welcome, err error) {
	if a.Head != nil {
		return s.seatHead(a)
	}
	welcome.Membership, err = s.enrolByToken(a.Enrolment)
	return welcome, err
}

func (s *server) enrolByToken(e api.Enrolment) (api.Membership, error) {
	enrol := &state.Enrol{Name: strings.ToLower(e.Name), Token: model.HashOf([]byte(e.Secret))}
	if name := s.store.View().NameToJoin(enrol.Name); name != enrol.Name && resource.ValidLabel(enrol.Name) {
		enrol.Name, enrol.Alias = name, enrol.Name
	}
	return s.enrol(e.PublicKey, enrol)
}

func (s *server) enrolOnHead(who caller, e *api.Enrolment) (api.Membership, error) {
	if !who.manager || who.head == nil {
		return api.Membership{}, who.refuse("enrol a host without a token")
	}
	membership, err := s.enrol(e.PublicKey, &state.Enrol{Name: who.host, OnHead: true})
	if who.head.ID != s.store.ID {
		membership.Head = who.head.Address
	}
	return membership, err
}

func (s *server) enrol(publicKey []byte, enrol *state.Enrol) (api.Membership, error) {
	view := s.store.View()
	enrol.Key = model.HashOf(publicKey)
	if !resource.ValidLabel(enrol.Name) {
		return api.Membership{}, model.Errorf(model.BadValue, "%q is not a host name", enrol.Name)
	}
	role, err := view.CheckEnrol(enrol, model.At(time.Now()))
	if err != nil {
		return api.Membership{}, err
	}
	certificate, err := s.authority.Issue(enrol.Name, publicKey, s.config.Get().Server.CertificateLife.Duration())
	command := state.Command{Enrol: enrol}
	if token := view.Tokens.Get(enrol.Token); token != nil && view.Hosts.Get(enrol.Name) == nil {
		command.Attribution = &state.Attribution{By: "root@" + enrol.Name, What: "join with the token " + token.ID()}
	}
	if err == nil {
		_, err = s.commit(nil, command)
	}
	if err != nil {
		return api.Membership{}, err
	}
	s.agents.wake([]string{enrol.Name}) // One that is connected under an earlier key is told so.
	s.log.Info("host enrolled", "host", enrol.Name, "role", role)
	return api.Membership{Cluster: view.Cluster, Name: enrol.Name, Role: role, Authority: s.authority.Certificate(), Certificate: certificate, Head: s.address,
		Heads: s.addresses(view)}, nil
}

// enrolled is checked on every message, so that deleting a node revokes its certificate at once.
func enrolled(view *store.View, peer link.Peer) (*model.Host, error) {
	host := view.Hosts.Get(peer.Host)
	if host == nil || host.Key != peer.Key {
		return nil, model.Errorf(model.Forbidden, "%s is no longer enrolled; run purser join on it again", peer.Host)
	}
	return host, nil
}

// renew gives a new certificate to a host that has used up half of its life. Otherwise it gives none.
func (s *server) renew(peer link.Peer, expires *time.Time) (certificate []byte, due <-chan time.Time) {
	life := s.config.Get().Server.CertificateLife.Duration()
	if time.Until(*expires) <= life/2 {
		certificate, _ = s.authority.Issue(peer.Host, peer.PublicKey, life) // The key has been read before.
		*expires = time.Now().Add(life)
	}
	return certificate, time.After(time.Until(*expires) - life/2)
}
