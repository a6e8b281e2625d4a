package raftlog

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"purser/core/platform/syncx"
	"purser/core/platform/system"
)

// Dialer connects to the head that has an id. Raft uses a head's id as its address, so a head can move.
type Dialer func(ctx context.Context, id string) (net.Conn, error)

// Connect gives the store its way to reach the other heads. Until then every dial fails.
func (s *Store) Connect(dial Dialer) { s.transport.dial.Store(&dial) }

// Serve hands Raft a connection that another head has made.
func (s *Store) Serve(conn net.Conn) { s.transport.listener.Deliver(conn) }

// contact is what the leader last heard from a follower.
type contact struct {
	// sentAt is when the leader sent the last request that the follower accepted, and term is that request's.
	sentAt time.Time
	term   uint64
	// matchIndex is how far the follower's log is known to agree with the leader's.
	matchIndex uint64
}

// transport is Raft's network transport over the heads' own connections. It records the contact with each follower.
type transport struct {
	*raft.NetworkTransport
	store    *Store
	listener *system.ConnListener
	dial     atomic.Pointer[Dialer]

	mu       sync.Mutex
	contacts map[raft.ServerID]contact
}

func newTransport(s *Store, logger hclog.Logger) *transport {
	t := &transport{store: s, listener: system.NewConnListener(s.ID), contacts: map[raft.ServerID]contact{}}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  streamLayer{Listener: t.listener, transport: t},
		Logger:  logger,
		MaxPool: 3,
		// The store commits one entry at a time, so a pipeline would gain nothing.
		MaxRPCsInFlight:         1,
		Timeout:                 30 * time.Second,
		MsgpackUseNewTimeFormat: true,
	})
	return t
}

// streamLayer implements raft.StreamLayer.
type streamLayer struct {
	net.Listener
	transport *transport
}

// Dial returns a connection that closes when the store does, because Raft stops only once its requests have returned.
func (s streamLayer) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	dial := s.transport.dial.Load()
	if dial == nil {
		return nil, errors.New("this head is starting")
	}
	ctx := s.transport.store.ctx
	conn, err := (*dial)(ctx, string(id))
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return system.OnClose(conn, func() { stop() }), nil
}

// AppendEntries keeps trying a follower that is away. Raft itself would back off for up to ten seconds, and could not
// commit in that time if it then lost another follower.
func (t *transport) AppendEntries(
	id raft.ServerID,
	target raft.ServerAddress,
	req *raft.AppendEntriesRequest,
	resp *raft.AppendEntriesResponse,
) error {
	isHeartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0
	for {
		sentAt := time.Now()
		err := t.NetworkTransport.AppendEntries(id, target, req, resp)
		if err == nil && resp.Term <= req.Term {
			t.recordContact(id, sentAt, req, resp.Success && !isHeartbeat)
		}
		if err == nil || isHeartbeat || !t.store.replicatesTo(id, req.Term) {
			return err
		}
		syncx.Sleep(t.store.ctx, heartbeatTimeout/3)
	}
}

// recordContact notes that a follower has accepted a request's term. If matched is set, it has taken the entries too.
func (t *transport) recordContact(id raft.ServerID, sentAt time.Time, req *raft.AppendEntriesRequest, matched bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.contacts[id]
	if sentAt.After(c.sentAt) {
		c.sentAt = sentAt
		c.term = req.Term
	}
	if matched {
		c.matchIndex = req.PrevLogEntry + uint64(len(req.Entries))
	}
	t.contacts[id] = c
}

func (t *transport) lastContact(id raft.ServerID) contact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.contacts[id]
}
