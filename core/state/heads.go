package state

import (
	"cmp"
	"slices"

	"purser/core/model"
)

// maxHeads leaves room to add a head to five before one is removed.
const maxHeads = 7

// BecomeLeader is each leader's first command, so that what it sends to nodes is newer than all that the last
// leader sent. In a new cluster it also records the first head.
type BecomeLeader struct {
	ID string `json:"id"`
}

func (c *BecomeLeader) apply(s *State, _ *Result) error {
	if len(s.Heads) == 0 {
		s.Heads = model.Heads{{ID: c.ID, Name: s.Server.Name}}
	}
	return nil
}

// AddHead adds a head. It may be repeated until that head has reported.
type AddHead struct {
	Head model.Head `json:"head"`
	// Via is the address at which the new head reached the leader, which may not have known its own.
	Via string `json:"via"`
}

// CheckAddHead returns the error that an AddHead would give. It lets the leader refuse an unknown host without
// writing to the log.
func (s *State) CheckAddHead(head model.Head, now model.Time) error {
	token := s.Tokens.Get(head.Token)
	if token == nil || token.Expires <= now || token.Role != model.HeadRole {
		return model.Errorf(model.Forbidden,
			"the token is not for a head, or is used, revoked or expired; get a new one with purser token --head")
	}
	isRepeat := func(old model.Head) bool { return old.ID == head.ID && old.Token == head.Token }
	others := slices.DeleteFunc(slices.Clone(s.Heads), isRepeat)
	for _, old := range others {
		switch {
		case old.Token == head.Token:
			return model.Errorf(model.Forbidden,
				"%s has already used the token; get another with purser token --head", old.Name)
		case model.SameHost(old.Name, head.Name), old.Address == head.Address, old.ID == head.ID:
			return model.Errorf(model.InUse,
				"%s is already a head, at %s; to replace it, first run: purser heads remove %[1]s",
				old.Name, cmp.Or(old.Address, "this name"))
		}
	}
	for host := range s.Hosts.Values() {
		if host.Token != "" && model.SameHost(host.Name, head.Name) {
			return model.Errorf(model.InUse,
				"%s is enrolled as a %s host; first run: qmgr -c 'delete node %[1]s'", host.Name, host.Role)
		}
	}
	if len(others) >= maxHeads {
		return model.Errorf(model.TooLarge, "the limit is %d heads", maxHeads)
	}
	return nil
}

func (c *AddHead) apply(s *State, _ *Result) error {
	if err := s.CheckAddHead(c.Head, s.now); err != nil {
		return err
	}
	s.Heads = append(s.headsWithout(c.Head.ID), c.Head)
	s.Heads[0].Address = cmp.Or(s.Heads[0].Address, c.Via)
	return nil
}

func (s *State) headsWithout(id string) model.Heads {
	return slices.DeleteFunc(slices.Clone(s.Heads), func(head model.Head) bool { return head.ID == id })
}

// UpdateHead records a head's address, and revokes the token with which it joined.
type UpdateHead struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

func (c *UpdateHead) apply(s *State, _ *Result) error {
	s.Heads = slices.Clone(s.Heads)
	if head := s.Heads.ByID(c.ID); head != nil {
		s.Tokens.Delete(head.Token)
		head.Address = c.Address
		head.Token = ""
	}
	return nil
}

// RemoveHead removes a head. An agent on its host stays enrolled.
type RemoveHead struct {
	ID string `json:"id"`
}

func (c *RemoveHead) apply(s *State, _ *Result) error {
	head := s.Heads.ByID(c.ID)
	if head == nil || len(s.Heads) == 1 {
		return stale("the heads")
	}
	s.Tokens.Delete(head.Token)
	s.recordRemovedHead(head.Name)
	s.Heads = s.headsWithout(c.ID)
	return nil
}
