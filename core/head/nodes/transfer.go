package nodes

import (
	"context"
	"net"

	"purser/core/model"
	"purser/core/protocol"
	"purser/core/protocol/transfer"
	"purser/core/state/ledger"
)

// ServeTransfer moves one file between the first node of a run and another host. The node names only the run and the
// item; the user, the host and the path come from the job. The node is always told the result, which it puts in the
// job's comment.
func (s *Server) ServeTransfer(ctx context.Context, peer protocol.Peer, node *transfer.Conn) {
	item, err := transfer.Receive[transfer.Item](node)
	if err != nil {
		return
	}
	req, host, err := s.transferRequest(peer, item)
	if err != nil {
		_ = node.SendResult(err)
		return
	}
	head := s.Store.View().Heads.Named(host)
	// A cluster keeps the name of its first head when that head is gone. The leader then stands in for it.
	if head != nil && head.ID == s.Store.ID || head == nil && host == req.Server {
		_ = transfer.Serve(node, req, s.Users)
		return
	}
	conn, err := s.dialForTransfer(ctx, host, head)
	if err != nil {
		_ = node.SendResult(err)
		return
	}
	other := transfer.NewConn(conn)
	defer other.Close()
	if err := transfer.Send(other, req); err != nil {
		return
	}
	transfer.Splice(node, other)
}

// dialForTransfer connects to a host's head daemon if it has one, and otherwise to its agent.
func (s *Server) dialForTransfer(ctx context.Context, host string, head *model.Head) (net.Conn, error) {
	if head == nil {
		return s.Agents.openStream(host)
	}
	conn, err := s.Heads.Dial(ctx, head.ID, protocol.DeliverProtocol)
	if err != nil {
		return nil, model.Errorf(model.Unavailable, "%s cannot be reached: %v", host, err)
	}
	return conn, nil
}

// transferRequest checks that a node may move an item, and returns the request for the host at the other end.
func (s *Server) transferRequest(peer protocol.Peer, item transfer.Item) (_ transfer.Request, host string, _ error) {
	view := s.Store.View()
	if _, err := Enrolled(view, peer); err != nil {
		return transfer.Request{}, "", err
	}
	allocation, held := view.Ledger.Node(peer.Host).Find(item.Run)
	if !held || allocation.Index > 0 || allocation.Status == ledger.Fenced {
		err := model.Errorf(model.Forbidden, "%s does not run the script of %s", peer.Host, item.Run)
		return transfer.Request{}, "", err
	}
	job := view.Jobs.Get(item.Run.Job)
	spec := protocol.NewJob(job.Spec)
	stage, err := item.Stage(spec)
	if err != nil {
		return transfer.Request{}, "", err
	}
	req := transfer.Request{Item: item, Server: view.Server.Name, Spec: spec, Append: job.LostRuns > 0 || job.HasOutput}
	return req, stage.Host, nil
}
