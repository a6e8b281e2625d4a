package protocol

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/platform/json"
)

const (
	connectTimeout   = 2 * time.Second
	handshakeTimeout = 15 * time.Second
)

// These are how long a connection may go without an acknowledgement before the kernel closes it. TCP itself backs off
// for minutes across a broken link. By giving up early and dialling afresh, a node hears of a deletion within seconds
// of the link's return.
const (
	agentLinkTimeout = 5 * time.Second
	headLinkTimeout  = 10 * time.Second
	raftLinkTimeout  = 3 * time.Second
	// The kernel also gives up on a reader that is only slow, so the heads' other connections get longer.
	peerLinkTimeout = time.Minute
	// defaultLinkTimeout leaves it to TCP.
	defaultLinkTimeout = 0
)

// setLinkTimeout has the kernel close a connection whose other host has gone silent. A process that is only busy is not
// affected, because its kernel answers for it.
func setLinkTimeout(conn net.Conn, timeout time.Duration) error {
	tcp := conn.(*net.TCPConn)
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	var optionErr error
	err = raw.Control(func(fd uintptr) {
		optionErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
	})
	if err := errors.Join(err, optionErr); err != nil {
		return err
	}
	return tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: timeout * 3 / 5, Interval: time.Second})
}

// explainHandshake rewords the error for two ends that have no protocol in common. TLS gives that error no type.
func explainHandshake(err error) error {
	if !strings.Contains(err.Error(), "application protocol") {
		return err
	}
	return fmt.Errorf("the head and the host run releases with different protocols; upgrade the head first (%w)", err)
}

// dialTLS connects to one head. If that head does not lead and cfg asks for the leader, the error is a *Redirect.
func dialTLS(ctx context.Context, address string, cfg *tls.Config, linkTimeout time.Duration) (*tls.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := dialTCP(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, cfg)
	if err := clientHandshake(ctx, conn, linkTimeout); err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	return conn, nil
}

// dialTCP tries each address of a host. It resolves the name first, so that slow DNS does not use up connectTimeout.
func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address) // A malformed address fails in the look-up.
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: connectTimeout}
	var conn net.Conn
	for _, ip := range ips {
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
		if err == nil {
			break
		}
	}
	return conn, err
}

// clientHandshake sets up a new connection. If the head answers with a *Redirect, it returns that as its error.
func clientHandshake(ctx context.Context, conn *tls.Conn, linkTimeout time.Duration) error {
	if linkTimeout != defaultLinkTimeout {
		if err := setLinkTimeout(conn.NetConn(), linkTimeout); err != nil {
			return err
		}
	}
	if err := conn.HandshakeContext(ctx); err != nil {
		return explainHandshake(err)
	}
	if conn.ConnectionState().NegotiatedProtocol != redirectProtocol {
		return nil
	}
	if err := conn.SetDeadline(time.Now().Add(connectTimeout)); err != nil {
		return err
	}
	redirect := new(Redirect)
	if err := json.NewDecoder(io.LimitReader(conn, maxJoinBytes)).Decode(redirect); err != nil {
		return err
	}
	return redirect
}

// Addresses returns the addresses at which the host looks for the leader, the likeliest first.
func (id *Identity) Addresses() []string {
	addresses := slices.Clone(id.Heads)
	for address := range strings.SplitSeq(id.Head, ",") {
		if id.OnHead {
			// The agent on a head's host joined over loopback, and prefers that.
			addresses = slices.Insert(addresses, 0, address)
		} else if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// dialLeader connects to the leader as this host, and returns the leader's address too.
func (id *Identity) dialLeader(
	ctx context.Context, protocol Protocol, addresses []string, linkTimeout time.Duration,
) (*tls.Conn, string, error) {
	authority, err := x509.ParseCertificate(id.Authority)
	if err != nil {
		return nil, "", err
	}
	cfg := &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   headName,
		RootCAs:      certPool(authority),
		Certificates: []tls.Certificate{{Certificate: [][]byte{id.Certificate}, PrivateKey: id.key}},
		NextProtos:   []string{string(protocol), redirectProtocol},
	}
	return findLeader(ctx, addresses, func(ctx context.Context, address string) (*tls.Conn, error) {
		conn, err := dialTLS(ctx, address, cfg, linkTimeout)
		return conn, explainUntrusted(err, authority)
	})
}

// Dial connects an agent to the leader. If the error is a *ReplacedError, the agent must first call Renew.
func (id *Identity) Dial(ctx context.Context, addresses []string) (*Session, error) {
	conn, address, err := id.dialLeader(ctx, AgentProtocol, addresses, agentLinkTimeout)
	if err != nil {
		return nil, err
	}
	session, err := newAgentSession(conn)
	if err != nil {
		return nil, err
	}
	session.Address = address
	return session, nil
}

// DialTransfer connects to the leader in order to move a file. It works while the host's agent is down.
func (id *Identity) DialTransfer(ctx context.Context) (net.Conn, error) {
	conn, _, err := id.dialLeader(ctx, TransferProtocol, id.Addresses(), defaultLinkTimeout)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Locate returns the leader's address.
func (id *Identity) Locate(ctx context.Context, addresses []string) (string, error) {
	conn, address, err := id.dialLeader(ctx, TransferProtocol, addresses, defaultLinkTimeout)
	if err != nil {
		return "", err
	}
	_ = conn.Close() // Only the address was wanted.
	return address, nil
}
