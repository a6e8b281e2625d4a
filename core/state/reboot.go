package state

import (
	"cmp"

	"purser/core/model"
)

// Reboot drains some nodes, to be rebooted once they are empty. With Done set, it ends their reboots and puts them
// back in service.
type Reboot struct {
	Nodes []string `json:"nodes"`
	By    string   `json:"by,omitempty"`
	Done  bool     `json:"over,omitempty"`
}

func (c *Reboot) apply(s *State, _ *Result) error { return s.reboot(c) }

func (s *State) reboot(c *Reboot) error {
	for _, name := range c.Nodes {
		if node := s.Nodes.Get(name); node == nil || node.Boot == "" && !c.Done {
			return model.Errorf(model.UnknownNode, "no agent has ever connected from %s", name)
		}
	}
	for _, name := range c.Nodes {
		node := *s.Nodes.Get(name)
		pending := node.Reboot
		switch {
		case c.Done && pending != nil:
			node.Offline = pending.StayOffline
			node.Reboot = nil
		case c.Done:
		case pending != nil:
			node.Reboot = &model.Reboot{By: c.By, From: node.Boot, StayOffline: pending.StayOffline}
		default:
			node.Reboot = &model.Reboot{By: c.By, From: node.Boot, StayOffline: node.Offline && !node.SelfDrained}
			if node.SelfDrained {
				node.Note = removeFromNote(node.Note, cmp.Or(node.HealthError, node.Note))
			}
			node.Offline = true
			node.SelfDrained = false
		}
		s.putNode(node)
	}
	return nil
}
