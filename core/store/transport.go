package store

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"purser/core/system"
)

// Dialer connects to the head with an id, which is all that Raft knows as an address.
type Dialer func(ctx context.Context, id string) (net.Conn, error)

// Connect lets the store reach the other heads.
func (s *Store) Connect(dial Dialer) { s.transport.dial.Store(&dial) }

// Serve takes over another head's connection.
func (s *Store) Serve(conn net.Conn) { s.transport.arrivals.Hand(conn) }

// contact is what a leader knows of a follower.
type contact struct {
	// asked is when the last request was sent to which it answered as a follower in term.
	asked time.Time
	term  uint64
	// matched is how far its log is known to agree.
	matched uint64
}

type transport struct {
	*raft.NetworkTransport
	store    *Store
	arrivals *system.Handoff
	dial     atomic.Pointer[Dialer]

	mu       sync.Mutex
	contacts map[raft.ServerID]contact
}

func newTransport(s *Store, logger hclog.Logger) *transport {
	t := &transport{store: s, arrivals: system.NewHandoff(s.ID), contacts: map[raft.ServerID]contact{}}
	// The store commits one entry at a time, so a pipeline would gain nothing.
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{Stream: streams{t.arrivals, t}, Logger: logger,
		MaxPool: 3, MaxRPCsInFlight: 1, Timeout: 30 * time.Second, MsgpackUseNewTimeFormat: true})
	return t
}

type streams struct {
	net.Listener
	transport *transport
}

// Dial ties a connection to the store, because Raft stops only when its requests have returned.
func (s streams) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	dial, open := s.transport.dial.Load(), s.transport.store.open
	if dial == nil {
		return nil, errors.New("this head is starting")
	}
	conn, err := (*dial)(open, string(id))
	if err != nil {
		return nil, err
	}
	untie := context.AfterFunc(open, func() { _ = conn.Close() })
	return system.OnClose(conn, func() { untie() }), nil
}

// AppendEntries keeps trying a follower that is away. Raft would back off for up to ten seconds, and could not commit meanwhile if it then lost another.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0; ; system.Pause(t.store.open, silence/3) {
		asked := time.Now()
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if err == nil && response.Term <= request.Term {
			t.note(id, asked, request, response.Success && !isHeartbeat)
		}
		if err == nil || isHeartbeat || !t.store.replicatesTo(id, request.Term) {
			return err
		}
	}
}

func (t *transport) note(id raft.ServerID, asked time.Time, request *raft.AppendEntriesRequest, matches bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.contacts[id]
	if asked.After(c.asked) {
		c.asked, c.term = asked, request.Term
	}
	if matches {
		c.matched = request.PrevLogEntry + uint64(len(request.Entries))
	}
	t.contacts[id] = c
}

func (t *transport) contact(id raft.ServerID) contact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.contacts[id]
}
