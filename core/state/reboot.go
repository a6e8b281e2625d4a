package state

import (
	"cmp"

	"purser/core/model"
)

// Reboot drains some nodes, to be rebooted once they are empty. With Over it returns them instead.
type Reboot struct {
	Nodes []string `json:"nodes"`
	By    string   `json:"by,omitempty"`
	Over  bool     `json:"over,omitempty"`
}

func (s *State) reboot(c *Reboot) error {
	for _, name := range c.Nodes {
		if node := s.Nodes.Get(name); node == nil || node.Boot == "" && !c.Over {
			return model.Errorf(model.UnknownNode, "no agent has ever connected from %s", name)
		}
	}
	for _, name := range c.Nodes {
		node := *s.Nodes.Get(name)
		switch pending := node.Reboot; {
		case c.Over && pending != nil:
			node.Offline, node.Reboot = pending.StayOffline, nil
		case c.Over:
		case pending != nil:
			node.Reboot = &model.Reboot{By: c.By, From: node.Boot, StayOffline: pending.StayOffline}
		default:
			node.Reboot = &model.Reboot{By: c.By, From: node.Boot, StayOffline: node.Offline && !node.SelfDrained}
			if node.SelfDrained {
				node.Note = without(node.Note, cmp.Or(node.Ailment, node.Note))
			}
			node.Offline, node.SelfDrained = true, false
		}
		s.putNode(node)
	}
	return nil
}
