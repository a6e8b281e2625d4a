package state

import (
	"cmp"
	"slices"

	"purser/core/model"
)

// maxHeads leaves room to add a head to five before one is removed.
const maxHeads = 7

// Lead is each leader's first command, so that the orders of one term are newer than all those of the last.
type Lead struct {
	ID string `json:"id"`
}

func (s *State) lead(c *Lead) {
	if len(s.Heads) == 0 {
		s.Heads = model.Heads{{ID: c.ID, Name: s.Server.Name}}
	}
}

// Seat adds a head. It may be repeated until that head has reported.
type Seat struct {
	Head model.Head `json:"head"`
	// Via is where it reached the leader, which may not have known its own address.
	Via string `json:"via"`
}

// CheckSeat lets the server refuse a stranger without writing to the log.
func (s *State) CheckSeat(head model.Head, now model.Time) error {
	if token := s.Tokens.Get(head.Token); token == nil || token.Expires <= now || token.Role != model.HeadRole {
		return model.Errorf(model.Forbidden, "the token cannot make a head, or is used, revoked or expired; get one with purser token --head")
	}
	others := slices.DeleteFunc(slices.Clone(s.Heads), func(old model.Head) bool { return old.ID == head.ID && old.Token == head.Token })
	for _, old := range others {
		switch {
		case old.Token == head.Token:
			return model.Errorf(model.Forbidden, "%s has used the token; get another with purser token --head", old.Name)
		case model.SameHost(old.Name, head.Name), old.Address == head.Address, old.ID == head.ID:
			return model.Errorf(model.InUse, "%s is already a head, at %s; to replace it, first run: purser heads remove %[1]s", old.Name, cmp.Or(old.Address, "this name"))
		}
	}
	for host := range s.Hosts.Values() {
		if host.Token != "" && model.SameHost(host.Name, head.Name) {
			return model.Errorf(model.InUse, "%s is enrolled as a %s host; first run: qmgr -c 'delete node %[1]s'", host.Name, host.Role)
		}
	}
	if len(others) >= maxHeads {
		return model.Errorf(model.TooLarge, "the limit is %d heads", maxHeads)
	}
	return nil
}

func (s *State) seat(c *Seat) error {
	if err := s.CheckSeat(c.Head, s.now); err != nil {
		return err
	}
	s.Heads = append(s.without(c.Head.ID), c.Head)
	s.Heads[0].Address = cmp.Or(s.Heads[0].Address, c.Via)
	return nil
}

func (s *State) without(id string) model.Heads {
	return slices.DeleteFunc(slices.Clone(s.Heads), func(head model.Head) bool { return head.ID == id })
}

// Settle records where a head is, and ends the token with which it joined.
type Settle struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

func (s *State) settleHead(c *Settle) {
	s.Heads = slices.Clone(s.Heads)
	if head := s.Heads.ByID(c.ID); head != nil {
		s.Tokens.Delete(head.Token)
		head.Address, head.Token = c.Address, ""
	}
}

// Unseat removes a head. An agent on its host stays enrolled.
type Unseat struct {
	ID string `json:"id"`
}

func (s *State) unseat(c *Unseat) error {
	head := s.Heads.ByID(c.ID)
	if head == nil || len(s.Heads) == 1 {
		return stale("the heads")
	}
	s.Tokens.Delete(head.Token)
	s.Heads = s.without(c.ID)
	return nil
}
