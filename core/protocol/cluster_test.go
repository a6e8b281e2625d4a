package protocol

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"purser/core/model"
)

// This file has a head on loopback for the other tests.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkError fails the test unless err has some text in it.
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func newAuthority(t *testing.T) *Authority {
	t.Helper()
	authority, err := OpenAuthority(t.TempDir(), true)
	check(t, err)
	return authority
}

func newIdentity(t *testing.T) *Identity {
	t.Helper()
	id, err := OpenIdentity(t.TempDir())
	check(t, err)
	return id
}

// enrolledHost returns an identity with a certificate from an authority.
func enrolledHost(t *testing.T, authority *Authority, name string, life time.Duration) *Identity {
	t.Helper()
	id := newIdentity(t)
	enrolment, err := id.Enrolment(name)
	check(t, err)
	id.Authority = authority.Certificate()
	id.Certificate, err = authority.Issue(name, enrolment.PublicKey, life)
	check(t, err)
	return id
}

// acceptResult is what Head.Accept returned for one connection.
type acceptResult struct {
	Accepted
	err error
}

// testHead accepts connections on a port of its own.
type testHead struct {
	address string
	results chan acceptResult
}

// startHead starts a head of epoch 1 with the id "one". It leads if enrol is set, and otherwise redirects to leader.
func startHead(
	t *testing.T, authority *Authority, enrol func(JoinRequest) (JoinResponse, error), leader string,
) testHead {
	t.Helper()
	head, err := authority.Head("one", 1)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx := t.Context()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	h := testHead{address: listener.Addr().String(), results: make(chan acceptResult, 100)}
	redirect := func() Redirect { return Redirect{Leader: leader, Why: "this head does not lead"} }
	go func() {
		for {
			raw, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = raw.Close() })
			go func() {
				accepted, err := head.Accept(raw, enrol, redirect)
				if err != nil || accepted.Protocol == "" {
					_ = raw.Close()
				}
				h.results <- acceptResult{accepted, err}
			}()
		}
	}()
	return h
}

// startLeader starts a leader that lets no host join.
func startLeader(t *testing.T, authority *Authority) testHead {
	t.Helper()
	refuse := func(JoinRequest) (JoinResponse, error) {
		return JoinResponse{}, model.Errorf(model.BadToken, "the token has been used")
	}
	return startHead(t, authority, refuse, "")
}

// newSessions returns the two ends of an agent's connection.
func newSessions(t *testing.T) (agent, head *Session) {
	t.Helper()
	authority := newAuthority(t)
	leader := startLeader(t, authority)
	agent, err := enrolledHost(t, authority, "node01", time.Hour).Dial(t.Context(), []string{leader.address})
	check(t, err)
	result := <-leader.results
	check(t, result.err)
	t.Cleanup(func() {
		_ = agent.Close()
		_ = result.Session.Close()
	})
	return agent, result.Session
}
