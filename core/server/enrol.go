package server

import (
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
	case request.Role != model.ComputeRole && request.Role != model.SubmitRole, request.Seconds < 1, request.Seconds > maxTokenSeconds:
		return api.Token{}, model.Errorf(model.BadValue, "a token has the role compute or submit, and lasts from a second to ten years")
	}
	text, hash := s.authority.NewToken()
	token := &model.Token{Hash: hash, Role: request.Role, Expires: model.At(time.Now()).Plus(request.Seconds)}
	_, err := s.commit(nil, state.Command{AddToken: token})
	return api.Token{Token: text, Role: token.Role, Expires: token.Expires}, err
}

func (s *server) enrolByToken(e api.Enrolment) (api.Membership, error) {
	return s.enrol(e.PublicKey, &state.Enrol{Name: strings.ToLower(e.Name), Token: model.HashOf([]byte(e.Secret))})
}

func (s *server) enrolOnHead(who caller, e *api.Enrolment) (api.Membership, error) {
	name := s.store.View().Server.Name
	if !who.manager || who.host != name {
		return api.Membership{}, who.refuse("enrol a host without a token")
	}
	return s.enrol(e.PublicKey, &state.Enrol{Name: name, OnHead: true})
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
	certificate, err := s.authority.Issue(enrol.Name, publicKey)
	if err == nil {
		_, err = s.commit(nil, state.Command{Enrol: enrol})
	}
	if err != nil {
		return api.Membership{}, err
	}
	s.log.Info("host enrolled", "host", enrol.Name, "role", role)
	return api.Membership{Cluster: view.Cluster, Name: enrol.Name, Role: role, Authority: s.authority.Certificate(), Certificate: certificate, Head: s.address}, nil
}

// enrolled is checked on every message, so that deleting a node revokes its certificate at once.
func enrolled(view *store.View, peer link.Peer) (*model.Host, error) {
	host := view.Hosts.Get(peer.Host)
	if host == nil || host.Key != peer.Key {
		return nil, model.Errorf(model.Forbidden, "%s is no longer enrolled; run purser join on it again", peer.Host)
	}
	return host, nil
}
