package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/api"
	"purser/core/model"
)

// TCP backs off for minutes across a broken link. Giving up early and dialling
// afresh is what lets a node hear of a deletion within seconds of its return.
const (
	connectTimeout = 2 * time.Second
	agentSilence   = 5 * time.Second
	headSilence    = 10 * time.Second
)

// giveUpAfter has the kernel, which answers even for a busy process, close a connection that has gone silent.
func giveUpAfter(conn net.Conn, silence time.Duration) error {
	tcp := conn.(*net.TCPConn)
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silence.Milliseconds()))
	})
	return errors.Join(controlErr, err, tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: silence * 3 / 5, Interval: time.Second}))
}

func (id *Identity) dial(ctx context.Context, protocol string) (*tls.Conn, error) {
	authority, err := x509.ParseCertificate(id.Authority)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	// The name is resolved apart, so that slow DNS does not use up the short time for connecting.
	host, port, _ := net.SplitHostPort(id.Head)
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	var raw net.Conn
	for _, address := range addresses {
		if raw, err = (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(address, port)); err == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   headName,
		RootCAs:      pool(authority),
		Certificates: []tls.Certificate{{Certificate: [][]byte{id.Certificate}, PrivateKey: id.key}},
		NextProtos:   []string{protocol},
	})
	if protocol == agentProtocol {
		err = giveUpAfter(raw, agentSilence)
	}
	if err := errors.Join(err, conn.HandshakeContext(ctx)); err != nil {
		return nil, errors.Join(explain(err), raw.Close())
	}
	return conn, nil
}

// explain says what is behind the complaints of TLS about protocols, which have no type.
func explain(err error) error {
	if err != nil && strings.Contains(err.Error(), "application protocol") {
		return fmt.Errorf("the head and the host run releases with different protocols; upgrade the head first (%w)", err)
	}
	return err
}

// Dial connects an agent to its head.
func (id *Identity) Dial(ctx context.Context) (*Session, error) {
	conn, err := id.dial(ctx, agentProtocol)
	if err != nil {
		return nil, err
	}
	return newSession(conn, true)
}

// DialCarry connects to the head in order to move a file. It needs no agent.
func (id *Identity) DialCarry(ctx context.Context) (net.Conn, error) {
	return id.dial(ctx, carryProtocol)
}

// Peer is a host, as its certificate names it.
type Peer struct {
	Host      string
	Key       model.Hash
	PublicKey []byte
	Expires   time.Time
}

// Arrival is a connection to the head's port. At most one of Session and Carry is set.
type Arrival struct {
	Peer
	Session *Session
	Carry   net.Conn
}

// Accept takes a new connection on the head's port. It answers a join by itself.
func Accept(raw net.Conn, settings *tls.Config, enrol func(api.Enrolment) (api.Membership, error)) (arrival Arrival, err error) {
	conn := tls.Server(raw, settings)
	if err := errors.Join(conn.SetDeadline(time.Now().Add(handshakeTimeout)), conn.Handshake()); err != nil {
		return arrival, explain(err)
	}
	state := conn.ConnectionState()
	if state.NegotiatedProtocol == joinProtocol {
		return arrival, answerJoin(conn, enrol)
	}
	if state.NegotiatedProtocol == "" || len(state.VerifiedChains) == 0 {
		return arrival, errors.New("the peer is not an enrolled host")
	}
	certificate := state.VerifiedChains[0][0]
	arrival.Peer = Peer{certificate.Subject.CommonName, model.HashOf(certificate.RawSubjectPublicKeyInfo), certificate.RawSubjectPublicKeyInfo, certificate.NotAfter}
	if state.NegotiatedProtocol == carryProtocol {
		arrival.Carry = conn
		return arrival, nil
	}
	if arrival.Session, err = newSession(conn, false); err != nil {
		return arrival, err
	}
	arrival.Session.Peer = arrival.Peer
	return arrival, errors.Join(conn.SetDeadline(time.Time{}), giveUpAfter(raw, headSilence))
}
