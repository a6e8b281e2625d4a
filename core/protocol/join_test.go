package protocol

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
)

// admitWithToken returns an enrol function that gives a certificate to any host that has a token's secret.
func admitWithToken(authority *Authority, hash model.Hash) func(JoinRequest) (JoinResponse, error) {
	return func(req JoinRequest) (JoinResponse, error) {
		if model.HashOf([]byte(req.Secret)) != hash {
			return JoinResponse{}, model.Errorf(model.BadToken, "no such token")
		}
		certificate, err := authority.Issue(req.Name, req.PublicKey, time.Hour)
		membership := api.Membership{Name: req.Name, Authority: authority.Certificate(), Certificate: certificate}
		return JoinResponse{Membership: membership}, err
	}
}

func TestAHostJoinsThroughAFollowerAndIsThenKnownByName(t *testing.T) {
	authority := newAuthority(t)
	token, hash := authority.NewToken()
	if TokenHash(token) != hash {
		t.Error("TokenHash differs from the hash that NewToken returned")
	}
	leader := startHead(t, authority, admitWithToken(authority, hash), "")
	follower := startHead(t, authority, nil, leader.address)

	id := newIdentity(t)
	membership, err := id.Join(follower.address, token+"\n", "node01")
	check(t, err)
	check(t, (<-leader.results).err)
	id.Membership = membership

	session, err := id.Dial(t.Context(), id.Addresses())
	check(t, err)
	defer session.Close()
	result := <-leader.results
	check(t, result.err)
	defer result.Session.Close()
	if session.Address != leader.address || result.Protocol != AgentProtocol || result.Session.Host != "node01" {
		t.Errorf("the agent reached %s, which accepted %+v", session.Address, result.Accepted)
	}
}

func TestARefusalReachesTheHostWithItsCode(t *testing.T) {
	authority := newAuthority(t)
	token, _ := authority.NewToken()
	_, err := newIdentity(t).Join(startLeader(t, authority).address, token, "node01")
	if !model.HasCode(err, model.BadToken) {
		t.Errorf("got %v", err)
	}
}

func TestATokensSecretGoesToNoOtherCluster(t *testing.T) {
	token, _ := newAuthority(t).NewToken()
	other := startHead(t, newAuthority(t), func(JoinRequest) (JoinResponse, error) {
		t.Error("the request was sent")
		return JoinResponse{}, nil
	}, "")
	_, err := newIdentity(t).Join(other.address, token, "node01")
	checkError(t, err, "the token is for another cluster")
	if (<-other.results).err == nil {
		t.Error("the handshake succeeded")
	}
}

func TestAMalformedTokenIsRefused(t *testing.T) {
	for _, token := range []string{"", "secret", "purser1.secret", "purser2.pin.secret", "purser1.pin.secret.more"} {
		_, _, err := parseToken(token)
		checkError(t, err, "that is not a token")
	}
}

func TestAJoinRequestIsBounded(t *testing.T) {
	authority := newAuthority(t)
	token, hash := authority.NewToken()
	leader := startHead(t, authority, admitWithToken(authority, hash), "")
	_, err := newIdentity(t).Join(leader.address, token, strings.Repeat("n", maxJoinBytes))
	checkError(t, err, "cannot join")
	if err := (<-leader.results).err; !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the head got %v", err)
	}
}

func TestWithPort(t *testing.T) {
	for address, want := range map[string]string{
		"head": "head:1", "head:2": "head:2", "::1": "[::1]:1", "[::1]": "[::1]:1", "[::1]:2": "[::1]:2",
	} {
		if got := WithPort(address, "1"); got != want {
			t.Errorf("%s gave %s, want %s", address, got, want)
		}
	}
}
