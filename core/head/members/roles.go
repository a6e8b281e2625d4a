package members

import (
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/protocol"
	"purser/core/store/raftlog"
)

// isReady tells whether a head could lead at once, and is not being removed.
func (p *Peers) isReady(member raftlog.Member) bool {
	status := p.statusOf(member.ID)
	view := p.Store.View()
	isHealthy := member.Current && status.IsUp() && status.Health.Problem == ""
	hasHistory := status.Progress.Jobs >= view.Archived && status.Progress.Entries >= view.Accounted()
	return isHealthy && hasHistory && view.Heads.ByID(member.ID) != nil
}

// HandOver makes another head the leader, if one is ready. why is for the log.
func (p *Peers) HandOver(why string) {
	for _, member := range p.Store.Members() {
		if !member.Voter || member.ID == p.Store.ID || !p.isReady(member) {
			continue
		}
		if err := p.Store.TransferLeadership(member.ID); err != nil {
			continue
		}
		successor, _ := p.Find(member.ID)
		p.Log.Info("handed over", "to", successor.Name, "because", why)
		return
	}
}

// Describe returns each head's role and health, as this head sees them.
func (p *Peers) Describe() []api.HeadStatus {
	leader, _ := p.Store.Leader()
	members := p.Store.Members()
	list := []api.HeadStatus{}
	for _, head := range p.List().Heads {
		received := p.statusOf(head.ID)
		status := api.HeadStatus{
			Name:       head.Name,
			Address:    head.Address,
			Role:       api.Joining,
			Up:         received.IsUp(),
			HeadHealth: received.Health,
		}
		if !received.at.IsZero() {
			status.LastReport = model.At(received.at)
		}
		member, _ := findMember(members, head.ID)
		switch {
		case leader == p.Store.ID && p.Store.View().Heads.ByID(head.ID) == nil:
			status.Role = api.Leaving
		case head.ID == leader:
			status.Role = api.Leader
		case member.Voter:
			status.Role = api.Follower
		case p.Store.IsSingleVoter() && p.isReady(member):
			status.Role = api.Standby
		}
		list = append(list, status)
	}
	return list
}

func findMember(members []raftlog.Member, id string) (raftlog.Member, bool) {
	for _, member := range members {
		if member.ID == id {
			return member, true
		}
	}
	return raftlog.Member{}, false
}

// Redirect says who leads, or why no head does. It is for a client that this head cannot serve.
func (p *Peers) Redirect() protocol.Redirect {
	id, _ := p.Store.Leader()
	if id == p.Store.ID {
		return protocol.Redirect{Why: "a head has been chosen, and is getting ready to lead"}
	}
	leader, known := p.Find(id)
	if !known {
		return protocol.Redirect{Why: p.whyNoLeader()}
	}
	return protocol.Redirect{
		Leader: leader.Address,
		Why:    fmt.Sprintf("the leading head is %s, at %s, which does not answer", leader.Name, leader.Address),
	}
}

func (p *Peers) whyNoLeader() string {
	var silent []string
	voters := 0
	for _, member := range p.Store.Members() {
		if !member.Voter {
			continue
		}
		voters++
		if member.ID != p.Store.ID && !p.LastStatus(member.ID).IsUp() {
			peer, _ := p.Find(member.ID)
			silent = append(silent, peer.Name)
		}
	}
	self, _ := p.Find(p.Store.ID)
	if voters == 0 {
		return self.Name + " has not yet heard from a leading head"
	}
	if 2*(voters-len(silent)) > voters {
		return "the heads are choosing a leader"
	}
	return fmt.Sprintf(
		"the heads have no quorum: %d of %d are needed, and %s cannot reach %s. Running jobs continue. "+
			"Start the missing heads or, if they are gone for good, see purser heads --help",
		voters/2+1, voters, self.Name, strings.Join(silent, " or "))
}
