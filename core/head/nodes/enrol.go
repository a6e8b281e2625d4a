package nodes

import (
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// Enrolled returns the host that a certificate belongs to, or an error if that is no longer enrolled with that key.
// It is called for every message, so that deleting a node revokes its certificate at once.
func Enrolled(view *raftlog.View, peer protocol.Peer) (*model.Host, error) {
	host := view.Hosts.Get(peer.Host)
	if host == nil || host.Key != peer.Key {
		return nil, model.Errorf(model.Forbidden, "%s is no longer enrolled; run purser join on it again", peer.Host)
	}
	return host, nil
}

// EnrolWithToken enrols a host that shows a join token.
func (s *Server) EnrolWithToken(req api.Enrolment) (api.Membership, error) {
	op := &state.Enrol{Name: strings.ToLower(req.Name), Token: model.HashOf([]byte(req.Secret))}
	if name := s.Store.View().NameToJoin(op.Name); name != op.Name && resource.ValidLabel(op.Name) {
		op.Alias = op.Name
		op.Name = name
	}
	return s.enrol(req.PublicKey, op)
}

// EnrolOnHead enrols the agent on a head's own host, which needs no token.
func (s *Server) EnrolOnHead(host string, publicKey []byte) (api.Membership, error) {
	return s.enrol(publicKey, &state.Enrol{Name: host, OnHead: true})
}

// enrol commits a host's key, and issues its certificate.
func (s *Server) enrol(publicKey []byte, op *state.Enrol) (api.Membership, error) {
	view := s.Store.View()
	op.Key = model.HashOf(publicKey)
	if !resource.ValidLabel(op.Name) {
		return api.Membership{}, model.Errorf(model.BadValue, "%q is not a host name", op.Name)
	}
	role, err := view.CheckEnrol(op, model.At(time.Now()))
	if err != nil {
		return api.Membership{}, err
	}
	authority := s.Authority.Current()
	certificate, err := authority.Issue(op.Name, publicKey, s.Config.Get().Server.CertificateLife.Duration())
	if err != nil {
		return api.Membership{}, err
	}
	command := state.Command{Op: op}
	if token := view.Tokens.Get(op.Token); token != nil && view.Hosts.Get(op.Name) == nil {
		command.Attribution = &state.Attribution{By: "root@" + op.Name, What: "join with the token " + token.ID()}
	}
	if _, err := s.Commit.One(nil, command); err != nil {
		return api.Membership{}, err
	}
	// If the host is connected under an earlier key, this ends that session.
	s.Agents.Wake([]string{op.Name})
	s.Log.Info("host enrolled", "host", op.Name, "role", role)
	return api.Membership{
		Cluster:     view.Cluster,
		Name:        op.Name,
		Role:        role,
		Authority:   authority.Certificate(),
		Certificate: certificate,
		Head:        s.LocalAddress,
		Heads:       s.Heads.Addresses(view),
	}, nil
}

// renewCertificate issues a new certificate, and updates expires, if half of the old one's life is over. Otherwise it
// returns nil. due fires when the next renewal is due.
func (s *Server) renewCertificate(peer protocol.Peer, expires *time.Time) (certificate []byte, due <-chan time.Time) {
	life := s.Config.Get().Server.CertificateLife.Duration()
	if time.Until(*expires) <= life/2 {
		// Issue fails only for a key that it cannot parse, and this one has been parsed before.
		// The authority is the one that the host trusts, even if a rotation is about to end the session.
		certificate, _ = peer.Authority.Issue(peer.Host, peer.PublicKey, life)
		*expires = time.Now().Add(life)
	}
	return certificate, time.After(time.Until(*expires) - life/2)
}
