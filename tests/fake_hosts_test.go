package tests

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"purser/core/model"
	"purser/core/protocol"
	"purser/core/state"
	"purser/tests/harness"
)

// fakeHost is an enrolled host whose agent is the test. It runs nothing, and can name any user without needing root.
type fakeHost struct {
	*protocol.Identity
	c *harness.Sandbox

	mu       sync.Mutex
	session  *protocol.Session
	received []protocol.DesiredState
}

// joinFakeHost enrols a host. The options are for purser token.
func joinFakeHost(c *harness.Sandbox, name, options string) *fakeHost {
	c.T.Helper()
	id, err := protocol.OpenIdentity(harness.TempDir(c.T))
	harness.Check(c.T, err)
	id.Membership, err = id.Join(configureHost(c, name, name, ""), c.Run("purser token "+options), name)
	harness.Check(c.T, err)
	return &fakeHost{Identity: id, c: c}
}

// connect returns the host's session with the head, and dials if there is none.
func (p *fakeHost) connect() (*protocol.Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != nil && !p.session.IsClosed() {
		return p.session, nil
	}
	session, err := p.Dial(context.Background(), []string{p.Head})
	if err != nil {
		return nil, err
	}
	p.session = session
	p.c.T.Cleanup(func() { _ = session.Close() })
	go func() {
		for {
			desired, err := protocol.Receive[protocol.DesiredState](session)
			if err != nil {
				return
			}
			p.mu.Lock()
			p.received = append(p.received, desired)
			p.mu.Unlock()
		}
	}()
	return session, nil
}

// as returns a caller whose requests the host forwards in the name of a user.
func (p *fakeHost) as(user string) caller {
	return caller{user: user, dial: func() (net.Conn, error) {
		session, err := p.connect()
		if err != nil {
			return nil, err
		}
		return session.Open()
	}}
}

// report sends a node report with the runs, and waits until the head has handled it.
func (p *fakeHost) report(runs ...protocol.RunReport) {
	p.c.T.Helper()
	mark := rand.Text()
	session, err := p.connect()
	harness.Check(p.c.T, err)
	harness.Check(p.c.T, protocol.Send(session, protocol.NodeReport{
		Boot:      "first",
		Hardware:  model.Hardware{Cores: 256, Mem: 1 << 40},
		Runs:      runs,
		Telemetry: &model.Telemetry{Uname: mark},
	}))
	head := onSocket(p.c, "head")
	if !harness.Poll(func() bool { return head.request("GET /v1/nodes", nil).is(http.StatusOK, mark) }) {
		p.c.T.Fatalf("the head ignores the report of %s", p.Name)
	}
}

// awaitDesiredState waits for a desired state that satisfies wanted, and returns all that the host has received.
func (p *fakeHost) awaitDesiredState(wanted func(protocol.DesiredState) bool) (all []protocol.DesiredState) {
	p.c.T.Helper()
	if !harness.Poll(func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		all = slices.Clone(p.received)
		return slices.ContainsFunc(all, wanted)
	}) {
		p.c.T.Fatalf("%s was told only %+v", p.Name, all)
	}
	return all
}

// rawCaller returns a caller on a raw TLS connection to the head's port, to send what core/protocol never would. It
// presents the host's certificate, if there is one.
func (p *fakeHost) rawCaller(protocol protocol.Protocol, user string) caller {
	return caller{user: user, dial: func() (net.Conn, error) {
		authority, err := x509.ParseCertificate(p.Authority)
		key, keyErr := x509.ParseECPrivateKey(p.Key)
		if err := errors.Join(err, keyErr); err != nil {
			return nil, err
		}
		settings := &tls.Config{
			ServerName: "head.purser.invalid",
			RootCAs:    x509.NewCertPool(),
			NextProtos: []string{string(protocol)},
		}
		settings.RootCAs.AddCert(authority)
		if p.Joined() {
			settings.Certificates = []tls.Certificate{{Certificate: [][]byte{p.Certificate}, PrivateKey: key}}
		}
		return tls.Dial("tcp", p.Head, settings)
	}}
}

// openReportStream opens a new connection, and returns its first stream, which carries node reports.
func (p *fakeHost) openReportStream() net.Conn {
	p.c.T.Helper()
	settings := yamux.DefaultConfig()
	settings.LogOutput = io.Discard
	session, err := yamux.Client(p.rawCaller(protocol.AgentProtocol, "").open(p.c.T, ""), settings)
	harness.Check(p.c.T, err)
	stream, err := session.Open()
	harness.Check(p.c.T, err)
	return stream
}

// withBadCertificates returns two hosts with this one's name and key. bare has no certificate, and foreign has another
// cluster's.
func (p *fakeHost) withBadCertificates() (bare, foreign *fakeHost) {
	p.c.T.Helper()
	without := *p.Identity
	with := *p.Identity
	authority, err := protocol.OpenAuthority(harness.TempDir(p.c.T), true)
	enrolment, keyErr := p.Enrolment(p.Name)
	harness.Check(p.c.T, errors.Join(err, keyErr))
	without.Certificate = nil
	with.Certificate, err = authority.Issue(p.Name, enrolment.PublicKey, time.Hour)
	harness.Check(p.c.T, err)
	return &fakeHost{Identity: &without, c: p.c}, &fakeHost{Identity: &with, c: p.c}
}

// requestJoinAsHead asks to join as a head. The address that it gives is of a listener which closes every connection.
func requestJoinAsHead(c *harness.Sandbox, name, token string) (protocol.JoinResponse, error) {
	c.T.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(c.T, err)
	c.T.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return protocol.RequestJoin(configureHost(c, name, name, ""), token, func(net.IP) protocol.JoinRequest {
		return protocol.JoinRequest{
			Head:   &model.Head{ID: strings.ToLower(rand.Text()), Name: name, Address: listener.Addr().String()},
			Format: state.LatestFormat,
		}
	})
}

// joinFakeHead joins as a head, and returns a caller that talks to the leader as one.
func joinFakeHead(c *harness.Sandbox, name string) caller {
	c.T.Helper()
	joined, err := requestJoinAsHead(c, name, c.Run("purser token --head"))
	harness.Check(c.T, err)
	dir := harness.TempDir(c.T)
	harness.Check(c.T, os.WriteFile(filepath.Join(dir, protocol.AuthorityFile), joined.Key, 0o600))
	authority, err := protocol.OpenAuthority(dir, false)
	harness.Check(c.T, err)
	head, err := authority.Head(joined.Member.ID, joined.Member.Epoch)
	harness.Check(c.T, err)
	return caller{user: "root", dial: func() (net.Conn, error) {
		return head.Dial(context.Background(), joined.Member.Heads[0], protocol.HeadProtocol)
	}}
}
