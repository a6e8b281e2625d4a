package agent

import (
	"context"
	"slices"
	"time"

	"purser/core/platform/syncx"
	"purser/core/protocol"
)

// With several heads, the agent pings the leader a few times in each heartbeat. Once a ping is late, it asks the other
// heads who leads.
const (
	pingsPerHeartbeat = 5
	pingLateAfter     = 500 * time.Millisecond
)

// leaderAddress returns the address at which the leading head was last found.
func (a *agent) leaderAddress() string { return *a.leader.Load() }

// identitySnapshot returns a copy of the identity, which the connection may change at any time.
func (a *agent) identitySnapshot() protocol.Identity {
	a.identityMu.Lock()
	defer a.identityMu.Unlock()
	return *a.identity
}

// headAddresses returns the addresses to dial, with the last leader's first.
func (a *agent) headAddresses() []string {
	identity := a.identitySnapshot()
	return append([]string{a.leaderAddress()}, identity.Addresses()...)
}

// updateIdentity saves a renewed certificate or a new list of heads, if a desired state has one.
func (a *agent) updateIdentity(desired protocol.DesiredState) {
	hasNewHeads := desired.Heads != nil && !slices.Equal(desired.Heads, a.identity.Heads)
	if desired.Certificate == nil && !hasNewHeads && !a.identity.IsUnsaved() {
		return
	}
	a.identityMu.Lock()
	if desired.Certificate != nil {
		a.identity.Certificate = desired.Certificate
	}
	if hasNewHeads {
		a.identity.Heads = desired.Heads
	}
	a.identityMu.Unlock()
	a.saveIdentity()
}

// watchLeader closes the session if its head hangs and another has taken the lead. The connection would not show that,
// because a hung head's kernel keeps it alive. A leader that is only slow is not left.
func (a *agent) watchLeader(ctx context.Context, session *protocol.Session) {
	for ctx.Err() == nil && !session.IsClosed() {
		if identity := a.identitySnapshot(); len(identity.Heads) > 1 {
			a.pingLeader(ctx, session, &identity)
		}
		syncx.Sleep(ctx, session.Timing().Heartbeat()/pingsPerHeartbeat)
	}
}

// pingLeader pings the session's head, and keeps asking the other heads who leads for as long as the answer is late.
func (a *agent) pingLeader(ctx context.Context, session *protocol.Session, identity *protocol.Identity) {
	pending, done := context.WithCancel(ctx)
	go func() {
		defer done()
		_, _ = session.Ping() // The session has its own timeout.
	}()
	// A large cluster has a longer heartbeat, and its head gets more time in proportion.
	late := pingLateAfter * (session.Timing().Heartbeat() / protocol.Timing(0).Heartbeat())
	// The leader puts itself first in the list that it sends.
	leader, others := identity.Heads[0], identity.Heads[1:]
	for {
		syncx.Sleep(pending, late)
		if pending.Err() != nil {
			return
		}
		locateCtx, cancel := context.WithTimeout(pending, 2*pingLateAfter)
		address, err := identity.Locate(locateCtx, others)
		cancel()
		if err == nil && address != leader {
			a.leader.Store(&address)
			_ = session.Close()
		}
	}
}
