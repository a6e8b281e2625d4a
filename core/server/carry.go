package server

import (
	"net"

	"purser/core/carry"
	"purser/core/ledger"
	"purser/core/link"
	"purser/core/model"
)

// serveCarry moves one file for the first node of a run. Whose it is and where it goes come from the job.
func (s *server) serveCarry(peer link.Peer, node *carry.Conn) {
	item, err := carry.Hear[carry.Item](node)
	if err != nil {
		return
	}
	// In every case, the node hears how it went and puts that in the job's comment.
	order, host, err := s.carryOrder(peer, item)
	heads := s.store.View().Heads
	// A cluster goes on under the name of its first head, when that is gone.
	switch head := heads.Named(host); {
	case err != nil:
		_ = node.Verdict(err)
	case head != nil && head.ID == s.store.ID, head == nil && host == order.Server:
		_ = carry.Serve(node, order, &s.users)
	default:
		var raw net.Conn
		if head == nil {
			raw, err = s.agents.open(host)
		} else if raw, err = s.dialHead(s.reigning, head.ID, link.DeliverProtocol); err != nil {
			err = model.Errorf(model.Unavailable, "%s cannot be reached: %v", host, err)
		}
		if err != nil {
			_ = node.Verdict(err)
			return
		}
		other := carry.NewConn(raw)
		defer other.Close()
		if carry.Tell(other, order) == nil {
			carry.Splice(node, other)
		}
	}
}

func (s *server) carryOrder(peer link.Peer, item carry.Item) (order carry.Order, host string, err error) {
	view := s.store.View()
	if _, err := enrolled(view, peer); err != nil {
		return order, "", err
	}
	if holding, held := view.Ledger.Node(peer.Host).Find(item.Run); !held || holding.Index > 0 || holding.Status == ledger.Fenced {
		return order, "", model.Errorf(model.Forbidden, "%s does not run the script of %s", peer.Host, item.Run)
	}
	job := view.Jobs.Get(item.Run.Job)
	stage, err := item.Stage(job.Spec)
	order = carry.Order{Item: item, Server: view.Server.Name, Spec: job.Spec, Append: job.Losses > 0 || job.Wrote}
	return order, stage.Host, err
}
