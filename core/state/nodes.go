package state

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/state/ledger"
)

// FindNode returns the node with a name, or nil. It ignores case, and lets a short name stand for a full one and
// the other way round.
func (s *State) FindNode(name string) *model.Node {
	name = strings.ToLower(name)
	if node := s.Nodes.Get(name); node != nil {
		return node
	}
	short, _, _ := strings.Cut(name, ".")
	for known, node := range s.Nodes.From(short) {
		if !strings.HasPrefix(known, short) {
			break
		}
		if model.SameHost(known, name) {
			return node
		}
	}
	return nil
}

func (s *State) putNode(node model.Node) {
	if old := s.Nodes.Get(node.Name); old != nil && old.Offline {
		s.clearSuspicion(&node)
	}
	s.Nodes.Set(node.Name, &node)
	s.Revisions.Nodes++
}

// drain takes a node offline for a fault that it has reported, unless it is offline already.
func (s *State) drain(name, why string) {
	node := *s.Nodes.Get(name)
	if node.Offline {
		return
	}
	node.Offline = true
	node.SelfDrained = true
	node.Note = strings.TrimSuffix(why+", "+removeFromNote(node.Note, why), ", ")
	s.putNode(node)
}

// removeFromNote removes a fault's text from a node's note, and leaves what an operator has written there.
func removeFromNote(note, reason string) string {
	before, after, found := strings.Cut(note, reason)
	if !found || reason == "" {
		return note
	}
	return strings.TrimSuffix(before+strings.TrimPrefix(after, ", "), ", ")
}

// SetHealth is the result of a node's health check. An error takes the node offline. An empty HealthError brings it
// back, but only if a health check took it offline.
type SetHealth struct {
	Node        string `json:"node"`
	HealthError string `json:"ailment,omitempty"`
}

func (c *SetHealth) apply(s *State, _ *Result) error {
	old := s.Nodes.Get(c.Node)
	if old == nil {
		return nil
	}
	node := *old
	rest := removeFromNote(node.Note, node.HealthError)
	if rest != node.Note && (node.SelfDrained || !node.Offline) {
		node.Offline = false
		node.SelfDrained = false
		node.Note = rest
	}
	node.HealthError = c.HealthError
	s.putNode(node)
	if c.HealthError != "" {
		s.drain(c.Node, c.HealthError)
	}
	return nil
}

// RegisterNode records an agent whose hardware or boot id is new. After a reboot, the runs that it does not report
// are lost.
type RegisterNode struct {
	Node     string         `json:"node"`
	Boot     string         `json:"boot"`
	Hardware model.Hardware `json:"hardware"`
	// Reported is the runs that the agent still has a record of.
	Reported []model.RunID `json:"reported,omitempty"`
}

func (c *RegisterNode) apply(s *State, _ *Result) error {
	old := s.Nodes.Get(c.Node)
	if old == nil {
		return model.Errorf(model.UnknownNode, "%s has been deleted", c.Node)
	}
	node := *old
	node.Boot = c.Boot
	node.Hardware = c.Hardware
	s.putNode(node)
	for _, onNode := range s.Ledger.Node(c.Node).Allocations {
		if c.Boot != old.Boot && !slices.Contains(c.Reported, onNode.Run) {
			s.endOnNode(&End{c.Node, onNode.Run, model.Outcome{Cause: model.Lost, Detail: "the node restarted"}})
		}
	}
	return nil
}

// NodeLost gives up waiting for an unreachable node. Its allocations are fenced, and their jobs requeued or ended.
type NodeLost struct {
	Node string `json:"node"`
}

func (c *NodeLost) apply(s *State, _ *Result) error {
	for _, onNode := range s.Ledger.Node(c.Node).Allocations {
		if onNode.Status != ledger.Fenced {
			lost := &model.Outcome{Cause: model.Lost, Detail: c.Node + ": the node was lost"}
			s.fence(*s.Jobs.Get(onNode.Run.Job), lost)
		}
	}
	return nil
}

// ChooseNodes returns the names of the nodes that some lists of names, ranges and :PROPERTY select.
func (s *State) ChooseNodes(lists ...string) (names []string, err error) {
	all := slices.Collect(s.Nodes.Values())
	nodes, err := model.ChooseNodes(all, func(node **model.Node) *model.Node { return *node }, lists...)
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names, err
}
