package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// TCP backs off for minutes across a broken link. Giving up early and dialling
// afresh is what lets a node hear of a deletion within seconds of its return.
const (
	connectTimeout = 2 * time.Second
	agentSilence   = 5 * time.Second
	headSilence    = 10 * time.Second
	peerSilence    = 3 * time.Second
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

// explain says what is behind the complaints of TLS about protocols, which have no type.
func explain(err error) error {
	if err != nil && strings.Contains(err.Error(), "application protocol") {
		return fmt.Errorf("the head and the host run releases with different protocols; upgrade the head first (%w)", err)
	}
	return err
}

// connect gives a *Referral as its error if the head there does not lead. A silence of zero is TCP's own.
func connect(ctx context.Context, address string, settings *tls.Config, silence time.Duration) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	// The name is resolved apart, so that slow DNS does not use up the short time for connecting.
	host, port, _ := net.SplitHostPort(address)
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
	conn := tls.Client(raw, settings)
	if silence > 0 {
		err = giveUpAfter(raw, silence)
	}
	if err = errors.Join(err, conn.HandshakeContext(ctx)); err == nil && conn.ConnectionState().NegotiatedProtocol == referralProtocol {
		referral := new(Referral)
		err = cmp.Or(conn.SetDeadline(time.Now().Add(connectTimeout)), json.NewDecoder(io.LimitReader(conn, maxEnrolment)).Decode(referral), error(referral))
	}
	if err != nil {
		return nil, errors.Join(explain(err), raw.Close())
	}
	return conn, nil
}

// Addresses is where the host looks for the leader, the likeliest first.
func (id *Identity) Addresses() []string {
	addresses := slices.Clone(id.Heads)
	for address := range strings.SplitSeq(id.Head, ",") {
		// The agent on a head's host prefers loopback.
		if id.OnHead {
			addresses = slices.Insert(addresses, 0, address)
		} else if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (id *Identity) dial(ctx context.Context, protocol Protocol, addresses []string, silence time.Duration) (*tls.Conn, string, error) {
	authority, err := x509.ParseCertificate(id.Authority)
	if err != nil {
		return nil, "", err
	}
	settings := &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   headName,
		RootCAs:      pool(authority),
		Certificates: []tls.Certificate{{Certificate: [][]byte{id.Certificate}, PrivateKey: id.key}},
		NextProtos:   []string{string(protocol), referralProtocol},
	}
	return findLeader(ctx, addresses, func(ctx context.Context, address string) (*tls.Conn, error) {
		return connect(ctx, address, settings, silence)
	})
}

// Dial connects an agent to the leading head.
func (id *Identity) Dial(ctx context.Context, addresses []string) (*Session, error) {
	conn, address, err := id.dial(ctx, AgentProtocol, addresses, agentSilence)
	if err != nil {
		return nil, err
	}
	session, err := newSession(conn, true)
	if err == nil {
		session.Address = address
	}
	return session, err
}

// DialCarry connects to the leading head in order to move a file. It needs no agent.
func (id *Identity) DialCarry(ctx context.Context) (net.Conn, error) {
	conn, _, err := id.dial(ctx, CarryProtocol, id.Addresses(), 0)
	return conn, err
}

// Locate gives the address of the leading head.
func (id *Identity) Locate(ctx context.Context, addresses []string) (string, error) {
	conn, address, err := id.dial(ctx, CarryProtocol, addresses, 0)
	if err == nil {
		_ = conn.Close()
	}
	return address, err
}
