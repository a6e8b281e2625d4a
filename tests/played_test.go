package tests

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

	"purser/core/api"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
	"purser/tests/harness"
)

// caller is a user, and their way to the head.
type caller struct {
	user string
	dial func() (net.Conn, error)
	// token is for the web listener.
	token string
}

// reply has no status if the connection was refused or cut.
type reply struct {
	status int
	body   string
	// kind is its media type.
	kind string
}

func onSocket(c *harness.Sandbox, daemon string) caller {
	return caller{dial: func() (net.Conn, error) { return system.Dial(c.Root + "/" + daemon + ".sock") }}
}

// onWeb goes to a head's web listener, and trusts only the cluster's authority.
func onWeb(c *harness.Sandbox, head, token string) caller {
	c.T.Helper()
	address, roots := webAddress(c, head), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.Run("purser web certificate")))
	return caller{user: "root", token: token, dial: func() (net.Conn, error) { return tls.Dial("tcp", address, &tls.Config{RootCAs: roots}) }}
}

func webAddress(c *harness.Sandbox, head string) string {
	c.T.Helper()
	return c.Run(`sed -n '/^.web/,$s/.*listen = "\(.*\)"/\1/p' "$PURSER_SANDBOX/hosts/` + head + `.toml"`)
}

// with is the same way in, with another token.
func (who caller) with(token string) caller {
	who.token = token
	return who
}

func (who caller) newToken(t testing.TB) string {
	t.Helper()
	return decoded[api.UserToken](t, who.ask("POST /v1/user-tokens", api.UserTokenRequest{})).Token
}

// header claims to be the head's own user, which only another head may.
func (who caller) header(route string, length int) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: purser\r\n%s: %s\r\nPurser-Owner: true\r\n%s: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n",
		route, api.UserHeader, who.user, api.KeyHeader, rand.Text(), who.token, length)
}

// ask tries once. A body that is not a string goes as JSON.
func (who caller) ask(route string, body any) reply {
	text, isText := body.(string)
	if !isText && body != nil {
		text = encoded(body)
	}
	return who.send(who.header(route, len(text)), text)
}

func encoded(value any) string {
	text, _ := json.Marshal(value) // The wire types cannot fail.
	return string(text)
}

// send listens while it writes, because a refusal does not wait for the whole request.
func (who caller) send(parts ...string) reply {
	conn, err := who.dial()
	if err != nil {
		return reply{body: err.Error()}
	}
	defer conn.Close()
	go func() {
		for _, part := range parts {
			_, _ = io.WriteString(conn, part)
		}
	}()
	return hear(conn)
}

// begin leaves a connection open until the test ends.
func (who caller) begin(t testing.TB, text string) net.Conn {
	t.Helper()
	conn, err := who.dial()
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, text) // It may have been refused already.
	return conn
}

func hear(conn net.Conn) reply {
	_ = conn.SetReadDeadline(time.Now().Add(harness.Patience))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	got := reply{status: response.StatusCode, kind: response.Header.Get("Content-Type")}
	if got.kind != "text/event-stream" {
		body, _ := io.ReadAll(response.Body) // What is missing fails the caller's pattern.
		got.body = string(body)
		return got
	}
	// A stream has no end, so only its first event is taken.
	for lines := bufio.NewScanner(response.Body); lines.Scan() && lines.Text() != ""; {
		got.body += lines.Text() + "\n"
	}
	_ = conn.Close()
	return got
}

func (r reply) is(status int, pattern string) bool {
	return r.status == status && regexp.MustCompile(pattern).MatchString(r.body)
}

func (r reply) expect(t testing.TB, status int, pattern string) {
	t.Helper()
	if !r.is(status, pattern) {
		t.Fatalf("got %d %.500s\nwant %d and %q", r.status, r.body, status, pattern)
	}
}

func decoded[T any](t testing.TB, r reply) (value T) {
	t.Helper()
	r.expect(t, http.StatusOK, "")
	harness.Check(t, json.Unmarshal([]byte(r.body), &value))
	return value
}

// untilHangUp gives all that the head says before it closes a connection.
func untilHangUp(t testing.TB, conn net.Conn) string {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(harness.Patience))
	said, err := io.ReadAll(conn)
	if os.IsTimeout(err) {
		t.Fatalf("the head does not hang up; it said %.200q", said)
	}
	return string(said)
}

func submission(script string) api.Submission {
	return api.Submission{Options: model.Options{WorkDir: "/"}, Script: []byte(script)}
}

// played is a host whose agent is the test. It can vouch for anyone, without root, and runs nothing.
type played struct {
	*link.Identity
	c *harness.Sandbox

	mu      sync.Mutex
	session *link.Session
	orders  []link.Orders
}

// play enrols a host with a token that has some options.
func play(c *harness.Sandbox, name, options string) *played {
	c.T.Helper()
	id, err := link.OpenIdentity(harness.TempDir(c.T))
	harness.Check(c.T, err)
	id.Membership, err = id.Join(outsider(c, name, name, ""), c.Run("purser token "+options), name)
	harness.Check(c.T, err)
	return &played{Identity: id, c: c}
}

// connection dials afresh if the last has ended.
func (p *played) connection() (*link.Session, error) {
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
		for orders, err := link.Receive[link.Orders](session); err == nil; orders, err = link.Receive[link.Orders](session) {
			p.mu.Lock()
			p.orders = append(p.orders, orders)
			p.mu.Unlock()
		}
	}()
	return session, nil
}

func (p *played) as(user string) caller {
	return caller{user: user, dial: func() (net.Conn, error) {
		session, err := p.connection()
		if err != nil {
			return nil, err
		}
		return session.Open()
	}}
}

// report returns when the head has taken it in.
func (p *played) report(runs ...link.RunReport) {
	p.c.T.Helper()
	mark := rand.Text()
	session, err := p.connection()
	harness.Check(p.c.T, err)
	harness.Check(p.c.T, link.Send(session, link.Report{Boot: "first", Hardware: model.Hardware{Cores: 256, Mem: 1 << 40}, Runs: runs, Telemetry: &model.Telemetry{Uname: mark}}))
	if !harness.Poll(func() bool { return onSocket(p.c, "head").ask("GET /v1/nodes", nil).is(http.StatusOK, mark) }) {
		p.c.T.Fatalf("the head ignores the report of %s", p.Name)
	}
}

// told gives all the orders so far, once one of them is as wanted.
func (p *played) told(wanted func(link.Orders) bool) (all []link.Orders) {
	p.c.T.Helper()
	if !harness.Poll(func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		all = slices.Clone(p.orders)
		return slices.ContainsFunc(all, wanted)
	}) {
		p.c.T.Fatalf("%s was told only %+v", p.Name, all)
	}
	return all
}

// speaking skips core/link, in order to say what that never would. Without a Certificate it shows none.
func (p *played) speaking(protocol link.Protocol, user string) caller {
	return caller{user: user, dial: func() (net.Conn, error) {
		authority, err := x509.ParseCertificate(p.Authority)
		key, keyErr := x509.ParseECPrivateKey(p.Key)
		if err := errors.Join(err, keyErr); err != nil {
			return nil, err
		}
		settings := &tls.Config{ServerName: "head.purser.invalid", RootCAs: x509.NewCertPool(), NextProtos: []string{string(protocol)}}
		if settings.RootCAs.AddCert(authority); p.Joined() {
			settings.Certificates = []tls.Certificate{{Certificate: [][]byte{p.Certificate}, PrivateKey: key}}
		}
		return tls.Dial("tcp", p.Head, settings)
	}}
}

// control is the stream that carries reports, on a connection of its own.
func (p *played) control() net.Conn {
	p.c.T.Helper()
	settings := yamux.DefaultConfig()
	settings.LogOutput = io.Discard
	session, err := yamux.Client(p.speaking(link.AgentProtocol, "").begin(p.c.T, ""), settings)
	harness.Check(p.c.T, err)
	stream, err := session.Open()
	harness.Check(p.c.T, err)
	return stream
}

// doubles have the host's name and even its key: one with no certificate, and one with another cluster's.
func (p *played) doubles() (bare, foreign *played) {
	p.c.T.Helper()
	without, with := *p.Identity, *p.Identity
	authority, err := link.OpenAuthority(harness.TempDir(p.c.T), true)
	enrolment, keyErr := p.Enrolment(p.Name)
	harness.Check(p.c.T, errors.Join(err, keyErr))
	without.Certificate = nil
	with.Certificate, err = authority.Issue(p.Name, enrolment.PublicKey, time.Hour)
	harness.Check(p.c.T, err)
	return &played{Identity: &without, c: p.c}, &played{Identity: &with, c: p.c}
}

// applyAsHead gives the address of a listener of the test's, which hangs up on the leader.
func applyAsHead(c *harness.Sandbox, name, token string) (link.Welcome, error) {
	c.T.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(c.T, err)
	c.T.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return link.Apply(outsider(c, name, name, ""), token, func(net.IP) link.Application {
		return link.Application{Head: &model.Head{ID: strings.ToLower(rand.Text()), Name: name, Address: listener.Addr().String()}}
	})
}

// playHead joins as a head, and speaks to the leader as one.
func playHead(c *harness.Sandbox, name string) caller {
	c.T.Helper()
	welcome, err := applyAsHead(c, name, c.Run("purser token --head"))
	dir := harness.TempDir(c.T)
	harness.Check(c.T, errors.Join(err, os.WriteFile(filepath.Join(dir, link.AuthorityFile), welcome.Key, 0o600)))
	authority, err := link.OpenAuthority(dir, false)
	harness.Check(c.T, err)
	head, err := authority.Head(welcome.Seat.ID, welcome.Seat.Epoch)
	harness.Check(c.T, err)
	return caller{user: "root", dial: func() (net.Conn, error) {
		return head.Dial(context.Background(), welcome.Seat.Heads[0], link.HeadProtocol)
	}}
}
