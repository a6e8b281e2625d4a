package tests

import (
	"bufio"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/platform/json"
	"purser/core/platform/system"
	"purser/tests/harness"
)

// caller sends raw HTTP requests to the head as one user, over one kind of connection.
type caller struct {
	user string
	dial func() (net.Conn, error)
	// token is for the web listener.
	token string
}

// withToken returns the same caller with another token.
func (who caller) withToken(token string) caller {
	who.token = token
	return who
}

func (who caller) newToken(t testing.TB) string {
	t.Helper()
	return decodeReply[api.UserToken](t, who.request("POST /v1/user-tokens", api.UserTokenRequest{})).Token
}

// header returns the header of a request. It always claims to come from the user who runs the head, which the head must
// believe only of another head.
func (who caller) header(route string, length int) string {
	lines := []string{
		route + " HTTP/1.1",
		"Host: purser",
		api.UserHeader + ": " + who.user,
		"Purser-Owner: true",
		api.KeyHeader + ": " + rand.Text(),
		"Authorization: Bearer " + who.token,
		"Content-Length: " + strconv.Itoa(length),
	}
	return strings.Join(lines, "\r\n") + "\r\n\r\n"
}

// request sends one request, and never retries. A body that is not a string is sent as JSON.
func (who caller) request(route string, body any) reply {
	text, isText := body.(string)
	if !isText && body != nil {
		text = toJSON(body)
	}
	return who.send(who.header(route, len(text)), text)
}

// send writes raw text on a new connection, and returns the reply. It reads while it writes, because the head may
// refuse a request before it has all of it.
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
	return readReply(conn)
}

// open writes raw text on a new connection, which stays open until the test ends.
func (who caller) open(t testing.TB, text string) net.Conn {
	t.Helper()
	conn, err := who.dial()
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, text) // It may have been refused already.
	return conn
}

// reply is the response to a request. Its status is 0 if the connection was refused or cut.
type reply struct {
	status int
	body   string
	// kind is its media type.
	kind string
}

// is reports whether the reply has the status, and a body that matches the pattern.
func (r reply) is(status int, pattern string) bool {
	return r.status == status && regexp.MustCompile(pattern).MatchString(r.body)
}

func (r reply) expect(t testing.TB, status int, pattern string) {
	t.Helper()
	if !r.is(status, pattern) {
		t.Fatalf("got %d %.500s\nwant %d and %q", r.status, r.body, status, pattern)
	}
}

// onSocket returns a caller on a daemon's Unix socket, where the user is whoever runs the test.
func onSocket(c *harness.Sandbox, daemon string) caller {
	return caller{dial: func() (net.Conn, error) { return system.Dial(c.Root + "/" + daemon + ".sock") }}
}

// onWeb returns a caller on a head's web listener. It trusts only the cluster's certificate authority.
func onWeb(c *harness.Sandbox, head, token string) caller {
	c.T.Helper()
	address := webAddress(c, head)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.Run("purser web certificate")))
	return caller{
		user:  "root",
		token: token,
		dial:  func() (net.Conn, error) { return tls.Dial("tcp", address, &tls.Config{RootCAs: roots}) },
	}
}

func webAddress(c *harness.Sandbox, head string) string {
	c.T.Helper()
	return c.Run(`sed -n '/^.web/,$s/.*listen = "\(.*\)"/\1/p' "$PURSER_SANDBOX/hosts/` + head + `.toml"`)
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // The wire types cannot fail.
	return string(text)
}

// readReply reads one response from a connection.
func readReply(conn net.Conn) reply {
	_ = conn.SetReadDeadline(time.Now().Add(harness.Timeout))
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

// decodeReply checks that a reply is a success, and decodes its body.
func decodeReply[T any](t testing.TB, r reply) (value T) {
	t.Helper()
	r.expect(t, http.StatusOK, "")
	harness.Check(t, json.Unmarshal([]byte(r.body), &value))
	return value
}

// readUntilClosed returns all that the head sends until it closes the connection, which it must.
func readUntilClosed(t testing.TB, conn net.Conn) string {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(harness.Timeout))
	said, err := io.ReadAll(conn)
	if os.IsTimeout(err) {
		t.Fatalf("the head does not hang up; it said %.200q", said)
	}
	return string(said)
}

func submission(script string) api.Submission {
	return api.Submission{Options: api.Options{WorkDir: "/"}, Script: []byte(script)}
}
