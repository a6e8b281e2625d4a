package link

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/model"
)

// Protocol is what a connection to a head's port is for. A change that an older peer cannot read needs a new name.
type Protocol string

// Only the leader speaks the first three, and only heads the rest.
const (
	JoinProtocol  Protocol = "purser-join/1"
	AgentProtocol Protocol = "purser-agent/1"
	CarryProtocol Protocol = "purser-carry/1"

	RaftProtocol    Protocol = "purser-raft/1"
	HeadProtocol    Protocol = "purser-head/1"
	DeliverProtocol Protocol = "purser-deliver/1"
)

// referralProtocol is what another head answers with to those who want the leader.
const referralProtocol = "purser-referral/1"

var headProtocols = []string{string(RaftProtocol), string(HeadProtocol), string(DeliverProtocol)}

// ErrSuperseded is what a head learns from one of a later epoch.
var ErrSuperseded = errors.New("the cluster has been restored or recovered without this head")

// Head is a head's side of every connection. Its certificate is made at each start, and gives its id and epoch.
type Head struct {
	epoch                       uint64
	leading, following, dialing *tls.Config
}

// Head makes a new key and certificate.
func (a *Authority) Head(id string, epoch uint64) (*Head, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	self := template(headName)
	self.Subject.SerialNumber = fmt.Sprintf("%s.%d", id, epoch)
	self.DNSNames, self.ExtKeyUsage = []string{headName}, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	certificate, err := x509.CreateCertificate(rand.Reader, self, a.certificate, key.Public(), a.key)
	settings := func(protocols ...string) *tls.Config {
		return &tls.Config{
			MinVersion:   tls.VersionTLS13,
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate, a.certificate.Raw}, PrivateKey: key}},
			// A host that is joining has none yet. Accept insists on one for all else.
			ClientAuth: tls.VerifyClientCertIfGiven,
			ClientCAs:  pool(a.certificate), RootCAs: pool(a.certificate), ServerName: headName,
			NextProtos:             slices.Concat(protocols, headProtocols),
			SessionTicketsDisabled: true,
		}
	}
	return &Head{epoch, settings(string(AgentProtocol), string(CarryProtocol), string(JoinProtocol)), settings(referralProtocol), settings()}, err
}

// identify gives the id of a head of this epoch. No certificate that Issue makes has a DNS name.
func (h *Head) identify(certificate *x509.Certificate) (string, error) {
	id, text, _ := strings.Cut(certificate.Subject.SerialNumber, ".")
	switch epoch, err := strconv.ParseUint(text, 10, 64); {
	case err != nil || !slices.Contains(certificate.DNSNames, headName):
		return "", errors.New("the peer is not a head")
	case epoch > h.epoch:
		return "", ErrSuperseded
	case epoch < h.epoch:
		return "", errors.New("the peer is a head from before a restore or a recovery")
	}
	return id, nil
}

// Dial connects to another head, and to no successor that has taken over its address.
func (h *Head) Dial(ctx context.Context, peer model.Head, protocol Protocol) (net.Conn, error) {
	settings, silence := h.dialing.Clone(), peerSilence
	// The kernel would also give up on a reader that is only slow.
	if settings.NextProtos = []string{string(protocol)}; protocol != RaftProtocol {
		silence = time.Minute
	}
	conn, err := connect(ctx, peer.Address, settings, silence)
	if err != nil {
		return nil, err
	}
	id, err := h.identify(conn.ConnectionState().PeerCertificates[0])
	if err == nil && id != peer.ID {
		err = fmt.Errorf("another head than %s answers at %s", peer.Name, peer.Address)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Peer is a host, as its certificate names it.
type Peer struct {
	Host      string
	Key       model.Hash
	PublicKey []byte
	Expires   time.Time
}

// Arrival is a connection to a head's port. Its Protocol is empty if it has been answered already.
type Arrival struct {
	net.Conn
	Protocol Protocol
	// Peer is set for a host, and HeadID for a head.
	Peer    Peer
	HeadID  string
	Session *Session
}

// Accept takes a new connection. It answers a join with enrol or, if that is nil, refers to the leader.
func (h *Head) Accept(raw net.Conn, enrol func(Application) (Welcome, error), refer func() Referral) (Arrival, error) {
	conn := tls.Server(raw, h.leading)
	if enrol == nil {
		conn = tls.Server(raw, h.following)
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(handshakeTimeout)), conn.Handshake()); err != nil {
		return Arrival{}, explain(err)
	}
	state := conn.ConnectionState()
	arrival := Arrival{Conn: conn, Protocol: Protocol(state.NegotiatedProtocol)}
	switch {
	case arrival.Protocol == referralProtocol:
		return Arrival{}, json.NewEncoder(conn).Encode(refer())
	case arrival.Protocol == JoinProtocol:
		return Arrival{}, answerJoin(conn, enrol)
	case arrival.Protocol == "" || len(state.VerifiedChains) == 0:
		return Arrival{}, errors.New("the peer is not an enrolled host")
	}
	var err error
	if certificate := state.VerifiedChains[0][0]; slices.Contains(headProtocols, state.NegotiatedProtocol) {
		arrival.HeadID, err = h.identify(certificate)
	} else {
		arrival.Peer = Peer{certificate.Subject.CommonName, model.HashOf(certificate.RawSubjectPublicKeyInfo), certificate.RawSubjectPublicKeyInfo, certificate.NotAfter}
	}
	if arrival.Protocol != AgentProtocol {
		return arrival, errors.Join(err, conn.SetDeadline(time.Time{}))
	} else if arrival.Session, err = newSession(conn, false); err != nil {
		return arrival, err
	}
	arrival.Session.Peer = arrival.Peer
	return arrival, arrival.Session.meter.blame(errors.Join(giveUpAfter(raw, headSilence), conn.SetDeadline(time.Time{})))
}
