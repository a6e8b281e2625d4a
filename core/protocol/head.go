package protocol

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
)

// Protocol names what a connection to a head's port is for. A change that an older peer cannot read needs a new name.
type Protocol string

// Hosts use these protocols, and only the leader answers them.
const (
	JoinProtocol     Protocol = "purser-join/1"
	AgentProtocol    Protocol = "purser-agent/1"
	TransferProtocol Protocol = "purser-carry/1"
	// RenewProtocol is the only one that takes a certificate from an authority that has been replaced.
	RenewProtocol Protocol = "purser-renew/1"
)

// Only heads may use these protocols, and every head answers them.
const (
	RaftProtocol    Protocol = "purser-raft/1"
	HeadProtocol    Protocol = "purser-head/1"
	DeliverProtocol Protocol = "purser-deliver/1"
)

// redirectProtocol is what a head that does not lead chooses, when a host asks for one of the leader's protocols.
const redirectProtocol = "purser-referral/1"

var headProtocols = []string{string(RaftProtocol), string(HeadProtocol), string(DeliverProtocol)}

// ErrSuperseded means that another head is of a later epoch than this one.
var ErrSuperseded = errors.New("the cluster has been restored or recovered without this head")

// Head is a head's end of every connection. Its certificate is made at each start, and states the head's id and epoch.
type Head struct {
	// Authority has issued the certificate, and is the only one that this Head trusts.
	Authority *Authority

	epoch uint64
	// The two configurations for accepting differ only in the protocols that they offer.
	leaderConfig   *tls.Config
	followerConfig *tls.Config
	dialConfig     *tls.Config
}

// Head makes a new key and certificate for the head with an id.
func (a *Authority) Head(id string, epoch uint64) (*Head, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	template := newTemplate(headName)
	template.Subject.SerialNumber = fmt.Sprintf("%s.%d", id, epoch)
	template.DNSNames = []string{headName}
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	chain := tls.Certificate{Certificate: append([][]byte{certificate}, a.chain()...), PrivateKey: key}
	leaderConfig := a.headConfig(chain, string(AgentProtocol), string(TransferProtocol), string(JoinProtocol))
	return &Head{
		Authority:      a,
		epoch:          epoch,
		leaderConfig:   a.allowRenewals(leaderConfig, string(RenewProtocol)),
		followerConfig: a.allowRenewals(a.headConfig(chain, redirectProtocol), redirectProtocol),
		dialConfig:     a.headConfig(chain),
	}, nil
}

// headConfig returns a configuration that offers some protocols, and after them those between heads.
func (a *Authority) headConfig(chain tls.Certificate, protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{chain},
		// A host that is joining has no certificate yet. Accept insists on one for everything else.
		ClientAuth:             tls.VerifyClientCertIfGiven,
		ClientCAs:              certPool(a.certificate),
		RootCAs:                certPool(a.certificate),
		ServerName:             headName,
		NextProtos:             slices.Concat(protocols, headProtocols),
		SessionTicketsDisabled: true,
	}
}

// peerID returns the id in a verified certificate, which must be that of a head of this epoch. No host's certificate
// has a DNS name.
func (h *Head) peerID(certificate *x509.Certificate) (string, error) {
	id, epochText, _ := strings.Cut(certificate.Subject.SerialNumber, ".")
	epoch, err := strconv.ParseUint(epochText, 10, 64)
	switch {
	case err != nil || !slices.Contains(certificate.DNSNames, headName):
		return "", errors.New("the peer is not a head")
	case epoch > h.epoch:
		return "", ErrSuperseded
	case epoch < h.epoch:
		return "", errors.New("the peer is a head from before a restore or a recovery")
	}
	return id, nil
}

// Dial connects to another head. It fails if a different head has taken over that one's address. The error is
// a *ReplacedError if the other head has a later authority.
func (h *Head) Dial(ctx context.Context, peer model.Head, protocol Protocol) (net.Conn, error) {
	cfg := h.dialConfig.Clone()
	cfg.NextProtos = []string{string(protocol)}
	linkTimeout := peerLinkTimeout
	if protocol == RaftProtocol {
		linkTimeout = raftLinkTimeout
	}
	conn, err := dialTLS(ctx, peer.Address, cfg, linkTimeout)
	if err != nil {
		return nil, explainUntrusted(err, h.Authority.certificate)
	}
	id, err := h.peerID(conn.ConnectionState().PeerCertificates[0])
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if id != peer.ID {
		return nil, errors.Join(fmt.Errorf("expected the head %s at %s, but another head answered",
			peer.Name, peer.Address), conn.Close())
	}
	return conn, nil
}

// Peer is a host, as its certificate describes it.
type Peer struct {
	Host string
	// Key is the hash of PublicKey.
	Key       model.Hash
	PublicKey []byte
	Expires   time.Time
	// Authority is the one that was in force when the host connected.
	Authority *Authority
}

func (h *Head) peerOf(certificate *x509.Certificate) Peer {
	return Peer{
		Host:      certificate.Subject.CommonName,
		Key:       model.HashOf(certificate.RawSubjectPublicKeyInfo),
		PublicKey: certificate.RawSubjectPublicKeyInfo,
		Expires:   certificate.NotAfter,
		Authority: h.Authority,
	}
}

// Accepted is an authenticated connection to a head's port.
type Accepted struct {
	net.Conn
	// Protocol is empty if Accept has already answered the connection, which then only needs to be closed.
	Protocol Protocol
	// Authority is the one that was in force during the handshake.
	Authority *Authority
	// Peer is set if the other end is a host, and HeadID if it is a head.
	Peer   Peer
	HeadID string
	// Session is set for AgentProtocol.
	Session *Session
}

// Accept authenticates a new connection. The leader passes enrol, with which Accept answers a host that is joining. A
// head that does not lead passes nil, and Accept answers every host with what redirect returns.
func (h *Head) Accept(
	raw net.Conn, enrol func(JoinRequest) (JoinResponse, error), redirect func() Redirect,
) (Accepted, error) {
	cfg := h.leaderConfig
	if enrol == nil {
		cfg = h.followerConfig
	}
	conn := tls.Server(raw, cfg)
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return Accepted{}, err
	}
	if err := conn.Handshake(); err != nil {
		return Accepted{}, explainHandshake(err)
	}
	state := conn.ConnectionState()
	protocol := Protocol(state.NegotiatedProtocol)
	switch {
	case protocol == redirectProtocol:
		return Accepted{}, json.NewEncoder(conn).Encode(redirect())
	case protocol == JoinProtocol:
		return Accepted{}, answerJoin(conn, enrol)
	case protocol == "" || len(state.VerifiedChains) == 0:
		return Accepted{}, errors.New("the peer is not an enrolled host")
	}

	accepted := Accepted{Conn: conn, Protocol: protocol, Authority: h.Authority}
	certificate := state.VerifiedChains[0][0]
	var err error
	if slices.Contains(headProtocols, state.NegotiatedProtocol) {
		accepted.HeadID, err = h.peerID(certificate)
		if err != nil {
			return accepted, err
		}
	} else {
		accepted.Peer = h.peerOf(certificate)
	}
	if protocol != AgentProtocol {
		return accepted, conn.SetDeadline(time.Time{})
	}

	accepted.Session, err = newHeadSession(conn)
	if err != nil {
		return accepted, err
	}
	accepted.Session.Peer = accepted.Peer
	err = errors.Join(setLinkTimeout(raw, headLinkTimeout), conn.SetDeadline(time.Time{}))
	return accepted, accepted.Session.pings.cause(err)
}
