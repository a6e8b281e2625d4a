package head

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"purser/core/api/serving"
	"purser/core/head/archive"
	"purser/core/head/handshake"
	"purser/core/head/members"
	"purser/core/head/sitepolicy"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/protocol/transfer"
)

const (
	// maxHostTransfers bounds the files that one node moves at once.
	maxHostTransfers = 256
	// refusalsPerMinute bounds the refused connections that are logged, so that a stranger cannot fill the disk.
	refusalsPerMinute = 60
)

// portServer hands each connection to the cluster port to the part of the head that speaks its protocol.
type portServer struct {
	*head
	// fromHeads gets the connections on which other heads send HTTP requests.
	fromHeads *system.ConnListener
	transfers syncx.Quota
	refusals  syncx.Quota
}

// servePort accepts connections from agents, other heads and joining hosts, until ctx ends.
func (h *head) servePort(ctx context.Context, port net.Listener) {
	var workers sync.WaitGroup
	defer workers.Wait()
	defer context.AfterFunc(ctx, func() { _ = port.Close() })()
	p := &portServer{head: h, fromHeads: system.NewConnListener("heads")}
	// A ConnListener does not fail.
	workers.Go(func() { _ = serving.Serve(ctx, p.fromHeads, h.peerRoutes(), h.log) })
	handshakes := handshake.NewLimiter()
	for number := uint64(0); ctx.Err() == nil; number++ {
		conn, err := port.Accept()
		if err != nil {
			// The cause may pass, as when no file descriptor is left.
			syncx.Sleep(ctx, 100*time.Millisecond)
			continue
		}
		endHandshake := handshakes.Begin(ctx, conn)
		workers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			p.serveConn(conn, number, endHandshake)
		})
	}
}

// peerRoutes returns the handler of the HTTP requests that other heads send.
func (h *head) peerRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+members.StatusPath, h.peers.ServeStatus)
	mux.HandleFunc("POST "+members.StagePath, h.peers.ServeStage)
	mux.HandleFunc("POST "+archive.CatchUpPath, h.archiver.ServeCatchUp)
	mux.HandleFunc("POST "+sitepolicy.EditPath, h.policy.ServeEdits)
	h.frontend.HandleForwarded(mux)
	return mux
}

// serveConn does a connection's handshake, and then serves it until it ends.
func (p *portServer) serveConn(conn net.Conn, number uint64, endHandshake func(isAgent bool)) {
	// A follower has no join function. Accept then lets only other heads through, so l is not nil for the rest.
	var join func(protocol.JoinRequest) (protocol.JoinResponse, error)
	l := p.currentLeader()
	if l != nil {
		join = l.join
	}
	accepted, err := p.peers.Accept(conn, join)
	endHandshake(err == nil && accepted.Protocol == protocol.AgentProtocol)
	if err != nil {
		p.handleRefusal(conn, err)
		return
	}
	host := accepted.Peer.Host
	if host != "" {
		// A host's connection ends with the leadership, so that the host looks for the next leader.
		defer context.AfterFunc(l.ctx, func() { _ = conn.Close() })()
	}
	// A connection ends with the authority that vouched for it. A node's transfer may go on, because the node is known
	// by its own key, and has nothing to learn from a new handshake.
	if accepted.Protocol != "" && accepted.Protocol != protocol.TransferProtocol {
		defer p.authority.OnReplaced(accepted.Authority, func() { _ = conn.Close() })()
	}
	switch accepted.Protocol {
	case protocol.RenewProtocol:
		if err := l.nodes.ServeRenewal(accepted.Conn, accepted.Peer); err != nil {
			p.handleRefusal(conn, err)
		}
	case protocol.AgentProtocol:
		cause := l.nodes.Serve(accepted.Session, number)
		p.log.Info("agent left", "host", host, "cause", cause)
	case protocol.TransferProtocol:
		if release, granted := p.transfers.Take(host, 1, maxHostTransfers); granted {
			defer release()
			l.nodes.ServeTransfer(l.ctx, accepted.Peer, transfer.NewConn(accepted.Conn))
		}
	case protocol.RaftProtocol:
		p.store.Serve(accepted.Conn)
	case protocol.HeadProtocol:
		p.fromHeads.Deliver(&accepted)
	case protocol.DeliverProtocol:
		// The leader passes on a job's file whose other end is on this host.
		fromLeader := transfer.NewConn(accepted.Conn)
		if req, err := transfer.Receive[transfer.Request](fromLeader); err == nil {
			// Serve tells the job's node of any error.
			_ = transfer.Serve(fromLeader, req, &p.users)
		}
	}
}

// handleRefusal deals with a handshake that has failed.
func (p *portServer) handleRefusal(conn net.Conn, err error) {
	if errors.Is(err, protocol.ErrSuperseded) {
		p.peers.Retire(err.Error())
		return
	}
	if errors.Is(err, io.EOF) {
		// A host that looks for the leader dials every head, and hangs up on the rest.
		return
	}
	if release, granted := p.refusals.Take("", 1, refusalsPerMinute); granted {
		time.AfterFunc(time.Minute, release)
		p.log.Warn("connection refused", "from", conn.RemoteAddr(), "error", err)
	}
}
