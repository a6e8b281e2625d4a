// Package handshake limits the connections that have not yet shown who they are, so that strangers cannot keep the
// cluster's own hosts from connecting.
package handshake

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"purser/core/platform/syncx"
)

const (
	// maxPending bounds the handshakes that are under way.
	maxPending = 256
	// When there is no room for a new handshake, one is cut off that has taken longer than slow, or whose address has
	// more than maxPerAddress of them.
	slow          = 2 * time.Second
	maxPerAddress = 16
)

// Limiter keeps track of the handshakes on one listener. It is safe for concurrent use.
type Limiter struct {
	// ended is notified when a handshake ends.
	ended syncx.Notifier

	mu      sync.Mutex
	pending []*pendingConn
	// lastAgent has the time at which an agent last got through from each address.
	lastAgent map[string]time.Time
}

// pendingConn is a connection whose handshake is under way.
type pendingConn struct {
	conn    net.Conn
	address string
	since   time.Time
}

// NewLimiter returns a Limiter with no handshake under way.
func NewLimiter() *Limiter {
	return &Limiter{ended: syncx.NewNotifier(), lastAgent: map[string]time.Time{}}
}

// Begin waits until there is room for the handshake of a TCP connection, or until ctx ends. The Limiter may close the
// connection until the caller calls end, which takes whether the peer has proved to be an agent.
func (l *Limiter) Begin(ctx context.Context, conn net.Conn) (end func(isAgent bool)) {
	p := &pendingConn{conn: conn, address: conn.RemoteAddr().(*net.TCPAddr).IP.String()}
	for !l.tryAdd(p) && ctx.Err() == nil {
		select {
		case <-l.ended:
		case <-time.After(slow / 10):
		}
	}
	return func(isAgent bool) { l.end(p, isAgent) }
}

func (l *Limiter) end(p *pendingConn, isAgent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lastAgent) == maxPending {
		clear(l.lastAgent)
	}
	if isAgent {
		l.lastAgent[p.address] = time.Now()
	}
	l.pending = slices.DeleteFunc(l.pending, func(other *pendingConn) bool { return other == p })
	l.ended.Notify()
}

// tryAdd adds a handshake if there is room, or if another can be cut off.
func (l *Limiter) tryAdd(p *pendingConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.since = time.Now()
	if len(l.pending) == maxPending {
		i := l.chooseVictim(p.since)
		if i < 0 {
			return false
		}
		_ = l.pending[i].conn.Close()
		l.pending = slices.Delete(l.pending, i, i+1)
	}
	l.pending = append(l.pending, p)
	return true
}

// chooseVictim returns the index of the oldest handshake that may be cut off, or -1. Many from one address may be nodes
// behind NAT. They therefore get a moment too, and as long as any other while agents get through from that address.
func (l *Limiter) chooseVictim(now time.Time) int {
	counts := map[string]int{}
	for _, p := range l.pending {
		counts[p.address]++
	}
	return slices.IndexFunc(l.pending, func(p *pendingConn) bool {
		waited := now.Sub(p.since)
		isFlood := counts[p.address] > maxPerAddress && now.Sub(l.lastAgent[p.address]) > slow
		return waited > slow || isFlood && waited > slow/10
	})
}
