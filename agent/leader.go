package agent

import (
	"context"
	"slices"
	"time"

	"purser/core/link"
	"purser/core/system"
)

// With several heads the agent pings the leader a few times in each heartbeat, and asks the others who leads once a ping is late.
const pingsPerBeat, pingLate = 5, 500 * time.Millisecond

// head is the address at which the leader was last found.
func (a *agent) head() string { return *a.leader.Load() }

// credentials is a copy, because the connection changes the identity.
func (a *agent) credentials() link.Identity {
	a.identityMu.Lock()
	defer a.identityMu.Unlock()
	return *a.identity
}

func (a *agent) addresses() []string {
	identity := a.credentials()
	return append([]string{a.head()}, identity.Addresses()...)
}

// remember keeps what orders say of the heads and of the certificate.
func (a *agent) remember(orders link.Orders) {
	if orders.Certificate == nil && (orders.Heads == nil || slices.Equal(orders.Heads, a.identity.Heads)) {
		return
	}
	a.identityMu.Lock()
	if orders.Certificate != nil {
		a.identity.Certificate = orders.Certificate
	}
	if orders.Heads != nil {
		a.identity.Heads = orders.Heads
	}
	a.identityMu.Unlock()
	if err := a.identity.Save(); err != nil {
		a.log.Error("cannot save the host's certificate and the heads' addresses", "error", err)
	}
}

// watchLeader leaves a head that hangs, whose kernel keeps the connection alive, once another leads. One that is only slow is not left.
func (a *agent) watchLeader(ctx context.Context, session *link.Session) {
	for ; ctx.Err() == nil && !session.IsClosed(); system.Pause(ctx, session.Pace().Heartbeat()/pingsPerBeat) {
		identity := a.credentials()
		if len(identity.Heads) < 2 {
			continue
		}
		unanswered, answered := context.WithCancel(ctx)
		go func() {
			defer answered()
			_, _ = session.Ping() // The session has its own limit.
		}()
		late := pingLate * (session.Pace().Heartbeat() / link.Pace(0).Heartbeat())
		for system.Pause(unanswered, late); unanswered.Err() == nil; system.Pause(unanswered, late) {
			// The first is the one that gave the list.
			asking, cancel := context.WithTimeout(unanswered, 2*pingLate)
			address, err := identity.Locate(asking, identity.Heads[1:])
			if cancel(); err == nil && address != identity.Heads[0] {
				a.leader.Store(&address)
				_ = session.Close()
			}
		}
	}
}
