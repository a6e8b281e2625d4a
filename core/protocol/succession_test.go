package protocol

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func successorOf(t *testing.T, authority *Authority) *Authority {
	t.Helper()
	next, err := authority.Successor()
	check(t, err)
	return next
}

func TestAReplacedAuthoritysCertificateIsTakenOnlyForARenewal(t *testing.T) {
	old := newAuthority(t)
	present := successorOf(t, successorOf(t, old))
	leader := startLeader(t, present)
	// offer shows a certificate whatever authorities the head asks for, and returns what the head makes of it.
	offer := func(id *Identity, protocols ...string) (Protocol, error) {
		conn, err := tls.Dial("tcp", leader.address, &tls.Config{
			RootCAs:    certPool(present.certificate),
			ServerName: headName,
			NextProtos: protocols,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				chain := append([][]byte{id.Certificate}, present.chain()...)
				return &tls.Certificate{Certificate: chain, PrivateKey: id.key}, nil
			},
		})
		check(t, err)
		defer conn.Close()
		result := <-leader.results
		return result.Protocol, result.err
	}
	host := enrolledHost(t, old, "node01", time.Hour)
	for _, protocol := range append([]string{string(AgentProtocol), string(TransferProtocol)}, headProtocols...) {
		if _, err := offer(host, protocol, string(RenewProtocol)); !isUnverified(err) {
			t.Errorf("%s gives %v", protocol, err)
		}
		if got, err := offer(host, string(RenewProtocol), protocol); got != RenewProtocol || err != nil {
			t.Errorf("a renewal before %s gives %q and %v", protocol, got, err)
		}
	}
	expired := enrolledHost(t, old, "node01", -time.Hour)
	foreign := enrolledHost(t, newAuthority(t), "node01", time.Hour)
	for _, id := range []*Identity{expired, foreign} {
		if _, err := offer(id, string(RenewProtocol)); !isUnverified(err) {
			t.Errorf("the renewal of a bad certificate gives %v", err)
		}
	}
}

func isUnverified(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

func TestAHostFollowsOnlyTheSuccessorsOfItsOwnAuthority(t *testing.T) {
	first := newAuthority(t)
	second := successorOf(t, first)
	rival := successorOf(t, first)
	last := second
	for range maxLineage - 1 {
		last = successorOf(t, last)
	}
	for name, c := range map[string]struct {
		trusted, head *Authority
		follows       bool
	}{
		"the next":                       {first, second, true},
		"the last that it can":           {first, last, true},
		"one too late":                   {first, successorOf(t, last), false},
		"the one before":                 {second, first, false},
		"another successor of that":      {second, rival, false},
		"the successor of that other":    {second, successorOf(t, rival), false},
		"a successor in another cluster": {first, successorOf(t, newAuthority(t)), false},
	} {
		host := enrolledHost(t, c.trusted, "node01", time.Hour)
		_, err := host.Locate(t.Context(), []string{startLeader(t, c.head).address})
		replaced, follows := errors.AsType[*ReplacedError](err)
		if follows != c.follows || follows && replaced.Fingerprint() != c.head.Fingerprint() ||
			!follows && !isUnverified(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAKeyringTrustsAStagedAuthorityOnlyOnceItIsAdopted(t *testing.T) {
	dir := t.TempDir()
	keyring, err := OpenKeyring(dir, true)
	check(t, err)
	first := keyring.Current()
	committed := successorOf(t, first)
	abandoned := successorOf(t, first)
	check(t, keyring.Stage(committed.File()))
	check(t, keyring.Stage(abandoned.File()))
	checkError(t, keyring.Stage(successorOf(t, newAuthority(t)).File()), "not the successor")
	checkError(t, keyring.Stage(successorOf(t, committed).File()), "not the successor")
	checkError(t, keyring.Stage([]byte("nonsense")), "cannot be read")
	check(t, os.WriteFile(filepath.Join(dir, stagedPrefix+"half.new"), committed.File()[:100], 0o600))

	keyring, err = OpenKeyring(dir, false)
	check(t, err)
	if keyring.Current().Fingerprint() != first.Fingerprint() {
		t.Fatal("a staged authority is in force")
	}
	replaced := make(chan struct{})
	keyring.OnReplaced(keyring.Current(), func() { close(replaced) })
	for _, c := range []struct {
		authority *Authority
		want      bool
	}{{first, false}, {committed, true}, {committed, false}, {abandoned, false}} {
		if adopted, err := keyring.Adopt(c.authority.Fingerprint()); adopted != c.want || err != nil {
			t.Fatalf("generation %d: got %t and %v", c.authority.Generation(), adopted, err)
		}
	}
	<-replaced
	stored, err := OpenAuthority(dir, false)
	check(t, err)
	files, err := os.ReadDir(dir)
	check(t, err)
	if stored.Fingerprint() != committed.Fingerprint() || len(files) != 1 {
		t.Errorf("the directory has generation %d in %v", stored.Generation(), files)
	}
}
