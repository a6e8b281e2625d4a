package protocol

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on the fake clock of synctest, and open no socket.

var errRefused = errors.New("connection refused")

// fakeDial answers by the address: "leader" accepts, "slow" does after five seconds, "hung" never answers, "to-X"
// redirects to X, and any other refuses.
func fakeDial(ctx context.Context, address string) (*tls.Conn, error) {
	if leader, isFollower := strings.CutPrefix(address, "to-"); isFollower {
		return nil, &Redirect{Leader: leader, Why: "ask " + cmp.Or(leader, "later")}
	}
	switch address {
	case "leader":
		return new(tls.Conn), nil
	case "slow":
		time.Sleep(5 * time.Second)
		return new(tls.Conn), nil
	case "hung":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return nil, errRefused
}

func TestFindLeader(t *testing.T) {
	for _, c := range []struct {
		addresses string
		// want is the leader's address, or the error.
		want string
		took time.Duration
	}{
		{"leader hung", "leader", 0},
		{"down leader", "leader", 0},
		{"to-leader hung", "leader", 0},
		{"to-down leader", "leader", 0},
		{"hung leader", "leader", redialInterval},
		{"to-slow", "slow", 5 * time.Second},
		{"down", errRefused.Error(), 0},
		{"down to-", "ask later", 0},
		{"hung to-", "ask later", noLeaderTimeout + redialInterval},
		{"hung", context.DeadlineExceeded.Error(), 39 * redialInterval},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, got, err := findLeader(t.Context(), strings.Fields(c.addresses), fakeDial)
			if err != nil {
				got = err.Error()
			}
			if took := time.Since(start); got != c.want || took != c.took {
				t.Errorf("%s gave %q after %v, want %q after %v", c.addresses, got, took, c.want, c.took)
			}
		})
	}
}
