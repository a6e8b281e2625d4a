package tests

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

// restartWith restarts the head with one line of its [web] table replaced.
func restartWith(c *harness.Sandbox, setting string) {
	c.T.Helper()
	key, _, _ := strings.Cut(setting, " ")
	c.Kill("head")
	c.Run(`sed -i '/^.web/,/^.agent/s|^ *` + key + ` = .*|` + setting + `|' "$PURSER_SANDBOX/hosts/head.toml"`)
	c.Restart("head")
}

func TestTheWebListenerIsOnLoopbackInASandboxAndOtherwiseOff(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "[web]\nlisten = ':15443'\nurl = 'https://cluster.example.org'\n")
	c.Expect("purser web", 0, `^https://127\.0\.0\.1:\d+/#/sign-in/\w+$`)
	restartWith(c, `url = "https://cluster.example.org/"`)
	c.Expect("purser web url", 0, `^https://cluster\.example\.org$`)

	c.Kill("head")
	c.Run(`sed -i '/^.web/,/^.agent/{/^.agent/!d}' "$PURSER_SANDBOX/hosts/head.toml"; ` +
		`echo >"$PURSER_SANDBOX/etc/purser.toml"`)
	c.Restart("head")
	c.Expect("purser web", 1, `the web listener is off; an administrator can set listen under \[web\]`)
	// The one port on which it listens is that for the agents.
	const countListeners = `for inode in $(awk '$4 == "0A" {print $10}' /proc/net/tcp*); do ` +
		`ls -l /proc/%d/fd | grep -F "[$inode]"; done | sort -u | wc -l`
	c.Expect(fmt.Sprintf(countListeners, c.Daemon("head")), 0, "^1$")

	for toml, complaint := range map[string]string{
		"listen = '15443'":            "web.listen must be an address",
		"url = 'http://head'":         "web.url must be",
		"url = 'https://head/purser'": "with no path",
		"key = '/key'":                "be set together with web.certificate",
	} {
		c.Write("bad/purser.toml", "[web]\n"+toml)
		c.Expect("purser sandbox --etc bad -- true", 1, "line 2: .*"+complaint)
	}
}

func TestTheSitesCertificateIsServedAndRenewed(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	served := func() string {
		conn, err := tls.Dial("tcp", webAddress(c, "head"), &tls.Config{InsecureSkipVerify: true})
		harness.Check(t, err)
		defer conn.Close()
		return string(conn.ConnectionState().PeerCertificates[0].Raw)
	}
	own := served()
	restartWith(c, `key = ""`)
	if served() != own {
		t.Error("a restart changed the certificate, which every browser must then be told to accept again")
	}

	other := httptest.NewUnstartedServer(nil)
	other.StartTLS()
	other.Close()
	key, err := x509.MarshalPKCS8PrivateKey(other.TLS.Certificates[0].PrivateKey)
	harness.Check(t, err)
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	c.Write("site.pem", string(certificatePEM)+string(keyPEM))
	restartWith(c, `certificate = "`+c.Dir+`/site.pem"`)
	c.Expect("purser web certificate", 1, "uses the site's own certificate")
	c.Write("site.pem", "half written")
	if !harness.Poll(func() bool {
		if served() != string(other.Certificate().Raw) {
			t.Fatal("the site's certificate is not served")
		}
		return strings.Contains(c.Run(`cat "$PURSER_SANDBOX/head.log"`), "certificate cannot be loaded")
	}) {
		t.Error("a bad certificate is not logged")
	}
	c.Run(`cp "$PURSER_SANDBOX/state/head/head/web.pem" site.pem`)
	if !harness.Poll(func() bool { return served() == own }) {
		t.Error("a renewed certificate is not served")
	}
}

func TestTokensExpireAndCanBeRevoked(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "[web]\nmax_token_life = '2d'\n")
	web := onWeb(c, "head", c.Run("purser web token --name 'my\033script'"))
	brief := web.withToken(c.Run("purser web token --expires 1"))
	reader := web.withToken(c.Run("purser web token --read-only"))
	c.Expect("purser web token --expires 3d", 1, `a second to 48:00:00 \(web.max_token_life\)`)
	c.Expect("purser web token --expires 0", 2, "at least a second")
	c.Expect("purser web --read-only", 2, "are only for purser web token")
	c.Expect("purser web tokens", 0, `api .*@head +my\\\S+script$`)
	if !harness.Poll(func() bool { return brief.request("GET /v1/me", nil).is(http.StatusUnauthorized, "expired") }) {
		t.Error("a token outlasts its time")
	}

	job := decodeReply[api.SubmitResponse](t, web.request("POST /v1/jobs", submission("true"))).ID
	reader.request("GET /v1/jobs/search", nil).expect(t, http.StatusOK, `"id":"0"`)
	reader.request("POST /v1/jobs/delete", api.ControlRequest{Jobs: []model.JobRef{job}}).
		expect(t, http.StatusForbidden, "read-only")
	reader.request("POST /v1/profile", "{}").expect(t, http.StatusForbidden, "read-only")
	scraper := web.withToken(c.Run("purser web token --metrics"))
	scraper.request("GET /metrics", nil).expect(t, http.StatusOK, "purser_build_info")
	scraper.request("GET /v1/jobs?detail=true", nil).expect(t, http.StatusForbidden, "only for /metrics")

	c.Kill("head")
	c.Restart("head")
	c.Expect(`grep -rlF `+web.token+` "$PURSER_SANDBOX"`, 1, `\A\z`)
	c.Run("purser web revoke " + decodeReply[api.Identity](t, web.request("GET /v1/me", nil)).Token.ID)
	web.request("GET /v1/me", nil).expect(t, http.StatusUnauthorized, "revoked")
	reader.request("GET /v1/me", nil).expect(t, http.StatusOK, `"read_only":true`)
	c.Run("purser web revoke " + reader.token)
	reader.request("GET /v1/me", nil).expect(t, http.StatusUnauthorized, "revoked")

	root := onSocket(c, "head")
	for range 50 {
		root.newToken(t)
	}
	c.Expect("purser web token", 1, "the limit of 50 tokens")
}

func TestATokenHasOnlyTheRightsThatItsUserStillHas(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := onWeb(s.Sandbox, "head", s.office.as("nobody").newToken(t))
	web.request("GET /v1/me", nil).expect(t, http.StatusOK, `"user":"nobody","host":"office","manager":true`)
	stream := openEvents(t, web, "")
	s.Run("qmgr -c 'unset server managers'")
	web.request("GET /v1/me", nil).expect(t, http.StatusOK, `"manager":false,"operator":false,"sees_all":false`)
	s.queuedJob()
	if id, event := stream.next(); id != "" {
		t.Errorf("a former manager still receives %+v", event)
	}

	s.Run("qmgr -c 'set server submit_hosts = worker'")
	fromNode := web.withToken(s.worker.as("bin").newToken(t))
	fromNode.request("GET /v1/me", nil).expect(t, http.StatusOK, `"host":"worker"`)
	s.Run("qmgr -c 'unset server submit_hosts; delete node office'")
	fromNode.request("GET /v1/me", nil).expect(t, http.StatusUnauthorized, "no longer trusted to authenticate")
	joinFakeHost(s.Sandbox, "office", "--submit")
	web.request("GET /v1/me", nil).expect(t, http.StatusUnauthorized, "revoked")
}

func TestASignInLinkWorksOnceAndForNothingElse(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	link := onWeb(c, "head", path.Base(c.Run("purser web")))
	link.request("GET /v1/jobs", nil).expect(t, http.StatusForbidden, "sign-in link")
	link.request("GET /metrics", nil).expect(t, http.StatusForbidden, "sign-in link")
	answers := make(chan reply)
	for range 8 {
		go func() { answers <- link.request("POST /v1/web/session", "{}") }()
	}
	var sessions []string
	for range 8 {
		if got := <-answers; got.status != http.StatusUnauthorized {
			sessions = append(sessions, decodeReply[api.UserToken](t, got).Token)
		}
	}
	if len(sessions) != 1 {
		t.Fatalf("one link gave %d sessions", len(sessions))
	}
	link.withToken(sessions[0]).request("GET /v1/me", nil).expect(t, http.StatusOK, `"use":"session"`)
	link.withToken(sessions[0]).request("POST /v1/web/session", "{}").expect(t, http.StatusForbidden, "sign-in link")
	for _, route := range []string{
		"GET /metrics", "GET /v1/nothing", "OPTIONS /v1/jobs", "POST /", "GET /heads/past", "GET /web/v1/jobs",
	} {
		link.withToken("").request(route, nil).expect(t, http.StatusUnauthorized, "bad_token")
	}
}

func TestEveryHeadServesTheWebAndItsOwnMetrics(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--heads 3 --nodes 1", harness.NoLoginShell)
	leader := c.Leader()
	token := c.Run("purser web token")
	followers := otherHeads(leader)
	web := onWeb(c, followers[0], token)
	web.withToken("purser_made_up").request("GET /v1/me", nil).expect(t, http.StatusUnauthorized, "bad_token")
	web.withToken("purser_made_up").request("POST /heads/past", "{}").expect(t, http.StatusNotFound, "")

	stream := openEvents(t, web, "")
	job := c.Submit("-h", "true")
	last := stream.expect("queued")
	onWeb(c, leader, token).request("GET /metrics", nil).
		expect(t, http.StatusOK, `(?s)purser_raft_leading 1\n.*purser_jobs\{queue="batch",state="held"\} 1\n`)
	got := web.request("GET /metrics", nil)
	if !got.is(http.StatusOK, `purser_raft_leading 0\n`) || strings.Contains(got.body, "purser_jobs") {
		t.Errorf("a follower's metrics are\n%s", got.body)
	}

	c.Kill(leader)
	c.Run("qrls " + job)
	c.Finish(job, "0")
	if !harness.Poll(func() bool { return web.request("GET /v1/me", nil).status == http.StatusOK }) {
		t.Fatal("the web does not follow the new leader")
	}
	openEvents(t, web, "after="+last).expect("released", "started", "ended")

	c.Kill(followers[1])
	isLeaderless := func() bool {
		return web.request("GET /metrics", nil).is(http.StatusOK, `purser_raft_has_leader 0\n`)
	}
	if !harness.Poll(isLeaderless) {
		t.Error("a head without a quorum does not say so in its metrics")
	}
}

func TestUnauthenticatedWebConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	web := onWeb(c, "head", c.Run("purser web token"))
	address := webAddress(c, "head")
	// These come from another address than the user's request.
	anonymous := caller{dial: func() (net.Conn, error) {
		return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}).Dial("tcp", address)
	}}
	for range 512 {
		anonymous.open(t, "")
	}
	// If the head accepted this connection, it would answer that HTTPS is needed.
	if got := anonymous.request("GET /", nil); got.status != 0 {
		t.Errorf("a connection beyond the limit is answered: %+v", got)
	}
	web.request("GET /v1/me", nil).expect(t, http.StatusOK, "")
	c.Expect(`grep -c handshake "$PURSER_SANDBOX/head.log"`, 1, "^0$")
}

func TestUnknownTokensShareOneRateLimit(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "[limits]\nrequests_per_second = 2\n")
	web := onWeb(c, "head", c.Run("purser web token"))
	tries := 0
	if !harness.Poll(func() bool {
		tries++
		return web.withToken(fmt.Sprint("purser_", tries)).
			request("GET /v1/me", nil).
			is(http.StatusTooManyRequests, "no valid token")
	}) {
		t.Error("made-up tokens are not rate-limited")
	}
	web.request("GET /v1/me", nil).expect(t, http.StatusOK, "")
}
