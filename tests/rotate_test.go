package tests

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"purser/core/model"
	"purser/core/protocol"
	"purser/tests/harness"
)

// authorityOf loads the authority that a sandbox's head has now, as a copy of its disk would give it.
func authorityOf(c *harness.Sandbox, head string) *protocol.Authority {
	c.T.Helper()
	authority, err := protocol.OpenAuthority(c.Root+"/state/"+head+"/head", false)
	harness.Check(c.T, err)
	return authority
}

// withCertificateFrom returns a host with the same name and key, and a certificate that an authority has just made.
func (p *fakeHost) withCertificateFrom(issuer, trusted *protocol.Authority) *fakeHost {
	p.c.T.Helper()
	id := *p.Identity
	enrolment, err := id.Enrolment(id.Name)
	harness.Check(p.c.T, err)
	id.Authority = trusted.Certificate()
	id.Certificate, err = issuer.Issue(id.Name, enrolment.PublicKey, time.Hour)
	harness.Check(p.c.T, err)
	return &fakeHost{Identity: &id, c: p.c}
}

// renew does what an agent does when it finds that the authority has been replaced.
func (p *fakeHost) renew() error {
	p.c.T.Helper()
	_, err := p.connect()
	replaced, ok := errors.AsType[*protocol.ReplacedError](err)
	if !ok {
		p.c.T.Fatalf("%s does not find a new authority: %v", p.Name, err)
	}
	_, err = p.Renew(context.Background(), []string{p.Head}, replaced)
	return err
}

// asHeadWith returns root on a head whose certificate is made with an authority's key. It checks nothing itself, so
// only the sandbox's head can refuse the connection.
func asHeadWith(c *harness.Sandbox, authority *protocol.Authority) caller {
	c.T.Helper()
	member, err := protocol.ReadMember(c.Root + "/state/head/head")
	harness.Check(c.T, err)
	issuer, err := tls.X509KeyPair(authority.File(), authority.File())
	harness.Check(c.T, err)
	public, key, err := ed25519.GenerateKey(nil)
	harness.Check(c.T, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:  pkix.Name{SerialNumber: fmt.Sprintf("%s.%d", member.ID, member.Epoch)},
		DNSNames: []string{"head.purser.invalid"},
		NotAfter: time.Now().Add(time.Hour),
	}, issuer.Leaf, public, issuer.PrivateKey)
	harness.Check(c.T, err)
	settings := &tls.Config{
		InsecureSkipVerify: true,
		NextProtos:         []string{string(protocol.HeadProtocol)},
		// The certificate is sent even if the head asks for one from another authority.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{certificate, issuer.Leaf.Raw}, PrivateKey: key}, nil
		},
	}
	address := configureHost(c, "unused", "unused", "")
	return caller{user: "root", dial: func() (net.Conn, error) { return tls.Dial("tcp", address, settings) }}
}

func TestTheOldKeyIsRefusedAfterARotation(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 0", harness.NoLoginShell)
	old := authorityOf(c, "head")
	desk := joinFakeHost(c, "desk", "--submit")
	token := c.Run("purser token")
	oldWeb := onWeb(c, "head", onSocket(c, "head").newToken(t))
	oldWeb.request("GET /v1/me", nil).expect(t, http.StatusOK, "")
	desk.withCertificateFrom(old, old).as("daemon").request("GET /v1/me", nil).expect(t, http.StatusOK, "daemon")
	asHeadWith(c, old).request("GET /v1/me", nil).expect(t, http.StatusOK, "root")
	held := asHeadWith(c, old).open(t, "")

	c.Run("purser backup backup")
	onSocket(c, "head").request("POST /v1/heads/rotate", "{}").expect(t, http.StatusOK, `"hosts_behind":\["desk"\]`)
	present := authorityOf(c, "head")
	c.Expect("purser changes", 0, `@head +replace the certificate authority with number 2, `+present.Fingerprint())
	c.Expect("purser doctor --only heads", 1, "still trust the old authority: desk")

	// The present key shows that the refusals below have no other cause.
	desk.withCertificateFrom(present, present).as("daemon").request("GET /v1/me", nil).expect(t, http.StatusOK, "")
	asHeadWith(c, present).request("GET /v1/me", nil).expect(t, http.StatusOK, "root")
	desk.withCertificateFrom(old, present).as("daemon").request("GET /v1/me", nil).expect(t, 0, "")
	asHeadWith(c, old).request("GET /v1/me", nil).expect(t, 0, "unknown certificate authority")
	harness.Check(t, held.SetDeadline(time.Now().Add(harness.Timeout)))
	if _, err := io.ReadAll(held); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a connection from before the rotation is still open")
	}

	// A certificate from the old key is exchanged only for a host that has the key with which it is enrolled.
	stranger, err := protocol.OpenIdentity(harness.TempDir(t))
	harness.Check(t, err)
	stranger.Membership = desk.Membership
	minted := (&fakeHost{Identity: stranger, c: c}).withCertificateFrom(old, old)
	if err := minted.renew(); !model.HasCode(err, model.Forbidden) {
		t.Errorf("the renewal of a certificate for another key gave %v", err)
	}
	harness.Check(t, desk.renew())

	// A join token ends, even if it is given the new fingerprint.
	join := "purser join --etc late " + configureHost(c, "late", "late", "") + " "
	c.Expect(join+token, 1, "made before purser heads rotate")
	c.Expect(join+strings.Replace(token, old.Fingerprint(), present.Fingerprint(), 1), 1, "unknown, revoked or expired")
	c.Run(join + "$(purser token)")

	// The web listener has a new certificate, and users keep their tokens.
	web := onWeb(c, "head", oldWeb.token)
	if !harness.Poll(func() bool { return web.request("GET /v1/me", nil).status == http.StatusOK }) {
		t.Error("the web listener has no certificate from the new authority")
	}
	oldWeb.request("GET /v1/me", nil).expect(t, 0, "unknown authority")

	// The new key is in one file, and the old one is in none.
	for authority, want := range map[*protocol.Authority]string{present: `\Aauthority.pem\n\z`, old: `\A\z`} {
		_, key, _ := strings.Cut(string(authority.File()), "PRIVATE KEY-----\n")
		c.Expect(`cd "$PURSER_SANDBOX/state/head/head"; grep -rlF -e '`+key[:64]+`' . | cut -c3-`, 0, want)
	}
}

func TestHostsThatAreDownFollowLaterAndThenRefuseTheOldKey(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	job := c.Submit(quiet+"-l nodes=2 -N long", loggedScript)
	c.PID("long.pid")
	c.Run("purser backup first.tar.gz")
	c.Kill("node02")
	c.Until("pbsnodes -l", "node02")
	for range 2 {
		c.Expect("purser heads rotate", 0, `\AReplaced .*\nNot finished: .* old authority: node02\. `)
	}
	c.Restart("node02")
	c.Until("purser doctor --only head,heads", `\Aok +head\nok +heads\n\z`)
	c.Run("purser backup second.tar.gz")

	// A restore of an earlier backup keeps the key that the head has.
	present := authorityOf(c, "head").Fingerprint()
	c.Kill("head")
	c.Run("purser restore first.tar.gz")
	c.Restart("head")
	c.Until("purser doctor --only head,heads", `\Aok +head\nok +heads\n\z`)
	c.Expect("purser token", 0, present)

	// With only that backup, a head has only the old key.
	wipeAndRestore(c, "first.tar.gz")
	for _, node := range []string{"node01", "node02"} {
		c.Until(`tail -n 1 "$PURSER_SANDBOX/`+node+`.log"`, "no connection to the head.*unknown authority")
	}
	c.Expect("pbsnodes -l | wc -l", 0, "^2$")

	wipeAndRestore(c, "second.tar.gz")
	c.Until("purser doctor --only head,heads", `\Aok +head\nok +heads\n\z`)
	c.Run("touch long.go")
	c.Finish(job, "7")
	c.Expect("cat runs", 0, `\Along\n\z`)
}

func TestADisklessNodeKeepsItsNameWithAReplacedToken(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 0", harness.NoLoginShell)
	join := func(dir, token string) string {
		return "purser join --etc " + dir + " " + configureHost(c, dir, "diskless", "") + " " + token
	}
	c.Run(join("first", "$(purser token)"))
	id := c.Run("purser token --list | awk '/diskless/ {print $1}'")
	c.Expect("purser heads rotate", 0, "join tokens have ended: .*"+id+".*\n.*--expires 365d --replace ID")
	c.Expect(join("second", "$(purser token)"), 1, "already enrolled")
	c.Expect("purser token --replace nosuch", 1, "no host has joined with the token")
	c.Expect("purser token --submit --replace "+id, 1, "is for compute hosts")
	c.Run(join("second", "$(purser token --replace "+id+")"))
	c.Expect("purser doctor --only heads", 0, "ok")
}
