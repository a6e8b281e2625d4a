package link

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"purser/core/api"
	"purser/core/model"
)

const (
	// maxReport and maxOrders bound one message in each direction.
	maxReport = 16 << 20
	maxOrders = 1 << 30
)

// Session is an agent's connection to the head. Its first stream carries
// Reports one way and Orders the other; each later one is a relayed request.
type Session struct {
	*yamux.Session
	// Host and Key identify the agent, on the head's side.
	Host string
	Key  model.Hash

	control net.Conn
	lines   *bufio.Scanner
}

func newSession(conn net.Conn, dialled bool) (*Session, error) {
	// A peer that answers no ping is given up after at most the sum of these two.
	settings := yamux.DefaultConfig()
	settings.KeepAliveInterval, settings.ConnectionWriteTimeout, settings.LogOutput = 10*time.Second, 20*time.Second, io.Discard
	multiplex, firstStream, limit := yamux.Server, (*yamux.Session).Accept, maxReport
	if dialled {
		multiplex, firstStream, limit = yamux.Client, (*yamux.Session).Open, maxOrders
	}
	mux, err := multiplex(conn, settings)
	if err != nil {
		return nil, err
	}
	control, err := firstStream(mux)
	if err != nil {
		return nil, errors.Join(err, mux.Close())
	}
	s := &Session{Session: mux, control: control, lines: bufio.NewScanner(control)}
	s.lines.Buffer(nil, limit)
	return s, nil
}

// Dial connects an agent to its head.
func (id *Identity) Dial(ctx context.Context) (*Session, error) {
	authority, err := x509.ParseCertificate(id.Authority)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTimeout}, Config: &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   headName,
		RootCAs:      pool(authority),
		Certificates: []tls.Certificate{{Certificate: [][]byte{id.Certificate}, PrivateKey: id.key}},
		NextProtos:   []string{agentProtocol},
	}}
	conn, err := dialer.DialContext(ctx, "tcp", id.Head)
	if err != nil {
		return nil, err
	}
	return newSession(conn, true)
}

// Accept takes a new connection on the head's port. It returns an agent's
// session, or answers a join and returns none.
func Accept(raw net.Conn, settings *tls.Config, enrol func(api.Enrolment) (api.Membership, error)) (*Session, error) {
	conn := tls.Server(raw, settings)
	if err := errors.Join(conn.SetDeadline(time.Now().Add(handshakeTimeout)), conn.Handshake()); err != nil {
		return nil, err
	}
	state := conn.ConnectionState()
	if state.NegotiatedProtocol == joinProtocol {
		return nil, answerJoin(conn, enrol)
	}
	if state.NegotiatedProtocol != agentProtocol || len(state.VerifiedChains) == 0 {
		return nil, errors.New("the peer is not an enrolled host")
	}
	session, err := newSession(conn, false)
	if err != nil {
		return nil, err
	}
	certificate := state.VerifiedChains[0][0]
	session.Host, session.Key = certificate.Subject.CommonName, model.HashOf(certificate.RawSubjectPublicKeyInfo)
	return session, conn.SetDeadline(time.Time{})
}

// Send writes one message. Only one goroutine may send.
func Send[M Report | Orders](s *Session, message M) error {
	return json.NewEncoder(s.control).Encode(message)
}

// Receive reads one message. Only one goroutine may receive.
func Receive[M Report | Orders](s *Session) (message M, err error) {
	if !s.lines.Scan() {
		return message, cmp.Or(s.lines.Err(), io.EOF)
	}
	err = json.Unmarshal(s.lines.Bytes(), &message)
	return message, err
}
