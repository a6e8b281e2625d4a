package server

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/core/store"
)

// addresses has this head's first.
func (s *server) addresses(view *store.View) []string {
	heads := slices.Clone(view.Heads)
	if i := slices.IndexFunc(heads, func(head model.Head) bool { return head.ID == s.store.ID }); i > 0 {
		heads[0], heads[i] = heads[i], heads[0]
	}
	return heads.Addresses()
}

func (s *server) seatHead(a link.Application) (link.Welcome, error) {
	head := model.Head{ID: a.Head.ID, Name: strings.ToLower(a.Head.Name), Address: a.Head.Address, Token: model.HashOf([]byte(a.Secret))}
	if _, _, err := net.SplitHostPort(head.Address); err != nil || !resource.ValidLabel(head.Name) || !resource.ValidLabel("id"+head.ID) || head.ID == "" {
		return link.Welcome{}, model.Errorf(model.BadValue, "a head needs a host name, an address and an id")
	} else if err := s.store.View().CheckSeat(head, model.At(time.Now())); err != nil {
		return link.Welcome{}, err
	}
	s.seating.Lock()
	defer s.seating.Unlock()
	_, err := s.commit(nil, state.Command{Seat: &state.Seat{Head: head, Via: a.Via},
		Attribution: &state.Attribution{By: "root@" + head.Name, What: "join as a head, at " + model.OneLine(head.Address)}})
	if err != nil {
		return link.Welcome{}, err
	}
	s.publishRoster()
	s.wakeMembers.Raise()
	view := s.store.View()
	return link.Welcome{Membership: api.Membership{Cluster: view.Cluster, Name: head.Name, Role: model.HeadRole}, Key: s.authority.File(),
		Seat: &link.Seat{ID: head.ID, Epoch: view.Epoch, Roster: s.roster.get()}, Policy: s.policyDigest()}, nil
}

// publishRoster keeps a removed head listed for as long as Raft may need its vote.
func (s *server) publishRoster() {
	view, old := s.store.View(), s.roster.get().Heads
	next := link.Roster{Revision: 2*view.Index + 1, Heads: slices.Clone(view.Heads)}
	for _, member := range s.store.Members() {
		if leaving := old.ByID(member.ID); leaving != nil && view.Heads.ByID(member.ID) == nil {
			next.Revision, next.Heads = 2*view.Index, append(next.Heads, *leaving)
		}
	}
	if !slices.Equal(next.Heads, old) {
		s.agents.wakeAll()
	}
	if err := s.roster.adopt(next); err != nil && !slices.Equal(next.Heads, old) {
		s.log.Error("cannot save the list of heads", "error", err)
	}
}

// tendMembers makes Raft's members those of the state, one change at a time.
func (s *server) tendMembers(ctx context.Context) {
	for ctx.Err() == nil {
		pause := greetingPace
		if changed, err := s.changeMembers(); err != nil && ctx.Err() == nil {
			s.log.Warn("the heads cannot be changed now", "error", err)
		} else if changed {
			continue
		} else if len(s.store.View().Heads) > 1 {
			pause /= 5
		}
		select {
		case <-s.wakeMembers:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (s *server) changeMembers() (changed bool, err error) {
	s.seating.Lock()
	defer s.seating.Unlock()
	s.publishRoster()
	view, members := s.store.View(), s.store.Members()
	for _, head := range view.Heads {
		said := s.word(head.ID)
		if said.isUp() && said.Address != "" && (said.Address != head.Address || head.Token != "") {
			_, err := s.commit(nil, state.Command{Settle: &state.Settle{ID: head.ID, Address: said.Address}})
			return true, err
		} else if !slices.ContainsFunc(members, func(m store.Member) bool { return m.ID == head.ID }) {
			return true, s.store.Add(head.ID)
		}
	}
	isLeaving := view.Heads.ByID(s.store.ID) == nil
	ready := slices.DeleteFunc(slices.Clone(members), func(m store.Member) bool { return m.Voter || !s.isFit(m) })
	// Two voters fail twice as often as one.
	if len(ready) > 1 || len(ready) == 1 && (!s.store.Alone() || isLeaving) {
		s.log.Info("head votes", "head", view.Heads.ByID(ready[0].ID).Name)
		return true, s.store.Promote(ready[0].ID)
	}
	for _, member := range members {
		if member.ID != s.store.ID && view.Heads.ByID(member.ID) == nil {
			return true, s.store.Remove(member.ID)
		}
	}
	if isLeaving {
		s.handOver("it is being removed")
	} else if len(members) > 1 && s.store.CheckSpace() != nil {
		s.handOver("its disk is full")
	}
	return false, nil
}

// word is what a head, perhaps this one, last said.
func (h *head) word(id string) heard {
	if id == h.store.ID {
		return heard{h.greeting(), time.Now()}
	}
	return h.roster.latest(id)
}

// isFit is true of a head that could lead at once, and is to stay.
func (h *head) isFit(member store.Member) bool {
	said, view := h.word(member.ID), h.store.View()
	return member.Current && said.isUp() && said.Health.Trouble == "" && view.Heads.ByID(member.ID) != nil &&
		said.Marks.Jobs >= view.Archived && said.Marks.Entries >= view.Accounted()
}

func (h *head) handOver(why string) {
	for _, member := range h.store.Members() {
		if member.Voter && member.ID != h.store.ID && h.isFit(member) && h.store.HandOver(member.ID) == nil {
			successor, _ := h.roster.find(member.ID)
			h.log.Info("handed over", "to", successor.Name, "because", why)
			return
		}
	}
}

func (h *head) listHeads() []api.HeadStatus {
	leader, _ := h.store.Leader()
	members, list := h.store.Members(), []api.HeadStatus{}
	for _, head := range h.roster.get().Heads {
		said := h.word(head.ID)
		status := api.HeadStatus{Name: head.Name, Address: head.Address, Role: api.Joining, Up: said.isUp(), HeadHealth: said.Health}
		if !said.at.IsZero() {
			status.Heard = model.At(said.at)
		}
		var member store.Member
		if i := slices.IndexFunc(members, func(m store.Member) bool { return m.ID == head.ID }); i >= 0 {
			member = members[i]
		}
		switch {
		case leader == h.store.ID && h.store.View().Heads.ByID(head.ID) == nil:
			status.Role = api.Leaving
		case head.ID == leader:
			status.Role = api.Leader
		case member.Voter:
			status.Role = api.Follower
		case h.store.Alone() && h.isFit(member):
			status.Role = api.Standby
		}
		list = append(list, status)
	}
	return list
}

func (s *server) heads(caller) ([]api.HeadStatus, error) { return s.listHeads(), nil }

func (s *server) removeHead(who caller, request *api.Removal) (done, error) {
	if !who.manager {
		return done{}, who.refuse("remove a head")
	}
	s.seating.Lock()
	defer s.seating.Unlock()
	defer s.wakeMembers.Raise()
	_, err := s.commitFresh(who.key, func(view *store.View) (command state.Command, _ model.Blobs, err error) {
		head := view.Heads.Named(request.Name)
		if head == nil {
			return command, nil, model.Errorf(model.UnknownNode, "no head is called %q", request.Name)
		}
		return state.Command{Unseat: &state.Unseat{ID: head.ID}, Attribution: who.attribution("remove the head " + head.Name)}, nil, s.checkRemoval(view, head)
	})
	return done{}, err
}

// checkRemoval leaves a quorum, and a head that can lead it.
func (s *server) checkRemoval(view *store.View, head *model.Head) error {
	voters, up, hasSuccessor := 0, 0, head.ID != s.store.ID
	for _, member := range s.store.Members() {
		if member.ID == head.ID || view.Heads.ByID(member.ID) == nil {
			continue
		}
		if hasSuccessor = hasSuccessor || s.isFit(member); member.Voter {
			if voters++; member.Current {
				up++
			}
		}
	}
	switch {
	case len(view.Heads) == 1:
		return model.Errorf(model.InUse, "%s is the only head", head.Name)
	case !hasSuccessor:
		return model.Errorf(model.InUse, "no other head is ready to lead; purser heads shows why")
	case voters > 0 && 2*up <= voters:
		return model.Errorf(model.InUse, "without %s only %d of %d heads would be up, which is no quorum; first start or remove those that are down", head.Name, up, voters)
	}
	return nil
}
