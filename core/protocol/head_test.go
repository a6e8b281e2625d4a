package protocol

import (
	"crypto/tls"
	"testing"
	"time"

	"purser/core/model"
)

func TestHeadsOfOneEpochKnowEachOthersIDs(t *testing.T) {
	authority := newAuthority(t)
	follower := startHead(t, authority, nil, "")
	self, err := authority.Head("two", 1)
	check(t, err)
	conn, err := self.Dial(t.Context(), model.Head{ID: "one", Address: follower.address}, RaftProtocol)
	check(t, err)
	defer conn.Close()
	if result := <-follower.results; result.err != nil || result.HeadID != "two" || result.Protocol != RaftProtocol {
		t.Errorf("the other head accepted %+v", result)
	}

	_, err = self.Dial(t.Context(), model.Head{ID: "three", Name: "gone", Address: follower.address}, RaftProtocol)
	checkError(t, err, "expected the head gone at")
}

func TestHeadsOfDifferentEpochsRefuseEachOther(t *testing.T) {
	const stale = "a head from before a restore"
	superseded := ErrSuperseded.Error()
	authority := newAuthority(t)
	other := startLeader(t, authority)
	for _, c := range []struct {
		epoch              uint64
		dialErr, acceptErr string
	}{{0, superseded, stale}, {2, stale, superseded}} {
		self, err := authority.Head("two", c.epoch)
		check(t, err)
		_, err = self.Dial(t.Context(), model.Head{ID: "one", Address: other.address}, HeadProtocol)
		checkError(t, err, c.dialErr)
		checkError(t, (<-other.results).err, c.acceptErr)
	}
}

// dialAndAccept has a host ask a leader for a protocol, and returns the leader's error. In TLS 1.3 a client may finish
// its handshake before the server has checked it, so only that error counts.
func dialAndAccept(t *testing.T, id *Identity, leader testHead, protocol Protocol) error {
	t.Helper()
	conn, _, err := id.dialLeader(t.Context(), protocol, []string{leader.address}, defaultLinkTimeout)
	if err == nil {
		defer conn.Close()
	}
	return (<-leader.results).err
}

func TestOnlyAValidCertificateLetsAHostIn(t *testing.T) {
	authority := newAuthority(t)
	leader := startLeader(t, authority)
	valid := enrolledHost(t, authority, "node01", time.Hour)
	check(t, dialAndAccept(t, valid, leader, TransferProtocol))

	expired := enrolledHost(t, authority, "node01", -time.Hour)
	checkError(t, dialAndAccept(t, expired, leader, TransferProtocol), "expired")

	foreign := enrolledHost(t, newAuthority(t), "node01", time.Hour)
	foreign.Authority = authority.Certificate()
	checkError(t, dialAndAccept(t, foreign, leader, TransferProtocol), "unknown authority")

	for _, protocol := range headProtocols {
		checkError(t, dialAndAccept(t, valid, leader, Protocol(protocol)), "the peer is not a head")
	}
}

func TestAHostWithoutACertificateMayOnlyJoin(t *testing.T) {
	authority := newAuthority(t)
	leader := startLeader(t, authority)
	cfg := &tls.Config{
		ServerName: headName,
		RootCAs:    certPool(authority.certificate),
		NextProtos: []string{string(AgentProtocol)},
	}
	conn, err := dialTLS(t.Context(), leader.address, cfg, defaultLinkTimeout)
	check(t, err)
	defer conn.Close()
	checkError(t, (<-leader.results).err, "the peer is not an enrolled host")
}

func TestAHostTrustsOnlyItsOwnClustersHeads(t *testing.T) {
	id := enrolledHost(t, newAuthority(t), "node01", time.Hour)
	_, err := id.Locate(t.Context(), []string{startLeader(t, newAuthority(t)).address})
	checkError(t, err, "unknown authority")
}

func TestAnUnknownProtocolIsExplained(t *testing.T) {
	authority := newAuthority(t)
	leader := startLeader(t, authority)
	id := enrolledHost(t, authority, "node01", time.Hour)
	_, _, err := id.dialLeader(t.Context(), "purser-agent/99", []string{leader.address}, defaultLinkTimeout)
	checkError(t, err, "upgrade the head first")
	checkError(t, (<-leader.results).err, "upgrade the head first")
}
