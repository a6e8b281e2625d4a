package protocol

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"purser/core/model"
	"purser/core/model/resource"
)

func TestAnAuthorityIsMadeOnlyOnRequestAndThenKept(t *testing.T) {
	dir := t.TempDir()
	if _, err := OpenAuthority(dir, false); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("an empty directory gave %v", err)
	}
	first, err := OpenAuthority(dir, true)
	check(t, err)
	second, err := OpenAuthority(dir, true)
	check(t, err)
	if !bytes.Equal(first.File(), second.File()) {
		t.Error("the authority was made again")
	}
	info, err := os.Stat(filepath.Join(dir, AuthorityFile))
	check(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the key's file has the mode %v", info.Mode())
	}
}

func TestADamagedAuthorityIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, AuthorityFile), []byte("not PEM"), 0o600))
	_, err := OpenAuthority(dir, true)
	checkError(t, err, AuthorityFile)
}

// isHeadCertificate tells whether a host that trusts an authority would take a certificate for a head's.
func isHeadCertificate(authority *Authority, certificate *x509.Certificate) bool {
	_, err := certificate.Verify(x509.VerifyOptions{DNSName: headName, Roots: certPool(authority.certificate)})
	return err == nil
}

func TestAHostsCertificateIsNotAHeads(t *testing.T) {
	authority := newAuthority(t)
	certificate, err := x509.ParseCertificate(enrolledHost(t, authority, headName, time.Hour).Certificate)
	check(t, err)
	if !authority.Signed(certificate) || newAuthority(t).Signed(certificate) {
		t.Error("Signed does not tell the two authorities apart")
	}
	if isHeadCertificate(authority, certificate) {
		t.Error("a host with the heads' name passes for a head")
	}
	_, err = authority.Issue("node01", []byte("not a key"), time.Hour)
	if !model.HasCode(err, model.BadValue) {
		t.Errorf("a malformed key gave %v", err)
	}
}

func TestTheWebCertificateIsNeitherAHeadsNorAHosts(t *testing.T) {
	authority := newAuthority(t)
	text, err := authority.IssueForWeb([]string{"portal.example", "127.0.0.1", strings.ToUpper(headName)}, time.Hour)
	check(t, err)
	pair, err := tls.X509KeyPair(text, text)
	check(t, err)
	roots := certPool(authority.certificate)
	for _, host := range []string{"portal.example", "127.0.0.1"} {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
		check(t, err)
	}
	if isHeadCertificate(authority, pair.Leaf) {
		t.Error("it passes for a head's")
	}
	asClient := x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := pair.Leaf.Verify(asClient); err == nil {
		t.Error("it passes for a host's")
	}
}

func TestARunsSecretDependsOnTheKeyTheEpochAndTheRun(t *testing.T) {
	dir := t.TempDir()
	authority, err := OpenAuthority(dir, true)
	check(t, err)
	reopened, err := OpenAuthority(dir, false)
	check(t, err)
	run := model.RunID{Job: model.PlainID(7)}
	secret := authority.RunSecret(1, run)
	if reopened.RunSecret(1, run) != secret {
		t.Error("the secret changes with a restart")
	}
	others := []string{
		authority.RunSecret(2, run),
		authority.RunSecret(1, model.RunID{Job: model.PlainID(8)}),
		newAuthority(t).RunSecret(1, run),
	}
	if slices.Contains(others, secret) {
		t.Errorf("%s is among %v", secret, others)
	}
}

func TestOnlyAnUnchangedLaunchVerifies(t *testing.T) {
	authority := newAuthority(t)
	run := model.RunID{Job: model.PlainID(7)}
	signed := func() *Launch {
		spec := &Job{Owner: "ann", Request: resource.Request{Chunks: []resource.Chunk{{}}}}
		parts := []model.NodeResources{{Node: "node01", Slots: resource.Range(0, 1)}}
		launch := &Launch{Epoch: 1, Spec: spec, NodeResources: parts}
		launch.Signature = authority.SignLaunch(run, launch)
		return launch
	}
	if !authority.VerifyLaunch(run, signed(), math.MaxUint64) {
		t.Fatal("an unchanged launch is refused")
	}
	if authority.VerifyLaunch(run, signed(), signed().Epoch) {
		t.Error("a launch of the present epoch is taken")
	}
	next := successorOf(t, authority)
	again := signed()
	if next.VerifyLaunch(run, again, math.MaxUint64) {
		t.Error("the signature of a replaced authority is taken")
	}
	again.LaterSignatures = []LaunchSignature{{Epoch: again.Epoch, Value: next.SignLaunch(run, again)}}
	if !next.VerifyLaunch(run, again, math.MaxUint64) || !authority.VerifyLaunch(run, again, math.MaxUint64) {
		t.Error("a launch that two authorities have signed is refused by one")
	}
	if authority.VerifyLaunch(model.RunID{Job: model.PlainID(8)}, signed(), math.MaxUint64) {
		t.Error("the launch verifies for another job")
	}
	for name, change := range map[string]func(*Launch){
		"owner":   func(l *Launch) { l.Spec.Owner = "ben" },
		"queue":   func(l *Launch) { l.Spec.Queue = "express" },
		"epoch":   func(l *Launch) { l.Epoch = 2 },
		"node":    func(l *Launch) { l.NodeResources[0].Node = "node02" },
		"index":   func(l *Launch) { l.Index = 1 },
		"no spec": func(l *Launch) { l.Spec = nil },
	} {
		launch := signed()
		change(launch)
		if authority.VerifyLaunch(run, launch, math.MaxUint64) {
			t.Errorf("the launch verifies after the change %q", name)
		}
	}
}
