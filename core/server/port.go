package server

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/carry"
	"purser/core/link"
	"purser/core/system"
)

const (
	maxHandshakes = 256
	// When there is no room for a handshake, one gives way that has taken slowHandshake, or whose host has more than hostHandshakes.
	slowHandshake  = 2 * time.Second
	hostHandshakes = 16
	// hostTransfers bounds the files that one node moves at once.
	hostTransfers = 256
)

// lobby is the connections that have yet to show who they are. Strangers cannot fill it.
type lobby struct {
	mu      sync.Mutex
	waiting []*guest
	left    system.Wake
	// proven is when a host last showed a certificate.
	proven map[string]time.Time
}

type guest struct {
	net.Conn
	host  string
	since time.Time
}

func (l *lobby) enter(ctx context.Context, conn net.Conn) (leave func(proven bool)) {
	g := &guest{Conn: conn, host: conn.RemoteAddr().(*net.TCPAddr).IP.String()}
	for !l.seat(g) && ctx.Err() == nil {
		select {
		case <-l.left:
		case <-time.After(slowHandshake / 10):
		}
	}
	return func(proven bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.proven) == maxHandshakes {
			clear(l.proven)
		}
		if proven {
			l.proven[g.host] = time.Now()
		}
		l.waiting = slices.DeleteFunc(l.waiting, func(other *guest) bool { return other == g })
		l.left.Raise()
	}
}

func (l *lobby) seat(g *guest) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g.since = time.Now(); len(l.waiting) == maxHandshakes {
		counts := map[string]int{}
		for _, other := range l.waiting {
			counts[other.host]++
		}
		// A crowd from one address may be many nodes behind it, so they too get a moment, and no less than others while some get through.
		i := slices.IndexFunc(l.waiting, func(other *guest) bool {
			waited := g.since.Sub(other.since)
			return waited > slowHandshake || counts[other.host] > hostHandshakes && waited > slowHandshake/10 && g.since.Sub(l.proven[other.host]) > slowHandshake
		})
		if i < 0 {
			return false
		}
		_ = l.waiting[i].Close()
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	l.waiting = append(l.waiting, g)
	return true
}

// accept serves the port.
func (h *head) accept(ctx context.Context, port net.Listener) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer context.AfterFunc(ctx, func() { _ = port.Close() })()
	d := &doorman{head: h, lobby: lobby{left: system.NewWake(), proven: map[string]time.Time{}}, fromHeads: system.NewHandoff("heads")}
	sessions.Go(func() { _ = api.Serve(ctx, d.fromHeads, h.peerRoutes(), h.log) }) // A Handoff does not fail.
	for number := uint64(0); ctx.Err() == nil; number++ {
		conn, err := port.Accept()
		if err != nil {
			system.Pause(ctx, 100*time.Millisecond) // As when no file descriptor is left.
			continue
		}
		leave := d.enter(ctx, conn)
		sessions.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			d.receive(conn, number, leave)
		})
	}
}

type doorman struct {
	*head
	lobby
	fromHeads *system.Handoff
	transfers system.Quota
	// refusals are logged only so often, lest a stranger fill the disk.
	refusals system.Quota
}

func (d *doorman) receive(conn net.Conn, number uint64, leave func(proven bool)) {
	var enrol func(link.Application) (link.Welcome, error)
	s := d.leading()
	if s != nil {
		enrol = s.answerApplication
	}
	arrival, err := d.link.Accept(conn, enrol, d.refer)
	if leave(err == nil && arrival.Protocol == link.AgentProtocol); err != nil {
		d.refuse(conn, err)
		return
	}
	if arrival.Peer.Host != "" {
		defer context.AfterFunc(s.reigning, func() { _ = conn.Close() })()
	}
	switch arrival.Protocol {
	case link.AgentProtocol:
		d.log.Info("agent left", "host", arrival.Peer.Host, "cause", s.serveAgent(&agent{session: arrival.Session, number: number, wake: system.NewPatientWake(link.OrdersPatience)}))
	case link.CarryProtocol:
		if release, granted := d.transfers.Take(arrival.Peer.Host, 1, hostTransfers); granted {
			defer release()
			s.serveCarry(arrival.Peer, carry.NewConn(arrival.Conn))
		}
	case link.RaftProtocol:
		d.store.Serve(arrival.Conn)
	case link.HeadProtocol:
		d.fromHeads.Hand(&arrival)
	case link.DeliverProtocol:
		leader := carry.NewConn(arrival.Conn)
		if order, err := carry.Hear[carry.Order](leader); err == nil {
			_ = carry.Serve(leader, order, &d.users) // The job's node has been told.
		}
	}
}

func (d *doorman) refuse(conn net.Conn, err error) {
	const perMinute = 60
	if errors.Is(err, link.ErrSuperseded) {
		d.retire(err.Error())
	} else if errors.Is(err, io.EOF) {
		return // A host that looks for the leader hangs up on the rest.
	} else if release, granted := d.refusals.Take("", 1, perMinute); granted {
		time.AfterFunc(time.Minute, release)
		d.log.Warn("connection refused", "from", conn.RemoteAddr(), "error", err)
	}
}
