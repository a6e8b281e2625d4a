package state

import (
	"slices"
	"strings"

	"purser/core/ledger"
	"purser/core/model"
)

// FindNode ignores case, and lets a short name stand for a full one and the other way round. It is nil for an unknown node.
func (s *State) FindNode(name string) *model.Node {
	name = strings.ToLower(name)
	if node := s.Nodes.Get(name); node != nil {
		return node
	}
	short, _, _ := strings.Cut(name, ".")
	for known, node := range s.Nodes.From(short) {
		if !strings.HasPrefix(known, short) {
			break
		} else if model.SameHost(known, name) {
			return node
		}
	}
	return nil
}

func (s *State) putNode(node model.Node) {
	s.Nodes.Set(node.Name, &node)
	s.Revisions.Nodes++
}

func (s *State) drain(name, why string) {
	if node := *s.Nodes.Get(name); !node.Offline {
		node.Offline, node.SelfDrained, node.Note = true, true, strings.TrimSuffix(why+", "+without(node.Note, why), ", ")
		s.putNode(node)
	}
}

// without leaves what an operator has written in a note.
func without(note, ailment string) string {
	before, after, found := strings.Cut(note, ailment)
	if !found || ailment == "" {
		return note
	}
	return strings.TrimSuffix(before+strings.TrimPrefix(after, ", "), ", ")
}

// Health is what a node finds wrong with itself. An empty Ailment means nothing.
type Health struct {
	Node    string `json:"node"`
	Ailment string `json:"ailment,omitempty"`
}

// health lifts only a drain that it made itself.
func (s *State) health(c *Health) {
	old := s.Nodes.Get(c.Node)
	if old == nil {
		return
	}
	node := *old
	if rest := without(node.Note, node.Ailment); rest != node.Note && (node.SelfDrained || !node.Offline) {
		node.Offline, node.SelfDrained, node.Note = false, false, rest
	}
	node.Ailment = c.Ailment
	if s.putNode(node); c.Ailment != "" {
		s.drain(c.Node, c.Ailment)
	}
}

// Boot records an agent whose hardware or boot id is new.
type Boot struct {
	Node     string         `json:"node"`
	Boot     string         `json:"boot"`
	Hardware model.Hardware `json:"hardware"`
	// Reported is the runs that the agent still has a record of.
	Reported []model.RunID `json:"reported,omitempty"`
}

func (s *State) boot(c *Boot) error {
	old := s.Nodes.Get(c.Node)
	if old == nil {
		return model.Errorf(model.UnknownNode, "%s has been deleted", c.Node)
	}
	node := *old
	node.Boot, node.Hardware = c.Boot, c.Hardware
	s.putNode(node)
	for _, holding := range s.Ledger.Node(c.Node).Holdings {
		if c.Boot != old.Boot && !slices.Contains(c.Reported, holding.Run) {
			s.end(&End{c.Node, holding.Run, model.Outcome{Cause: model.Lost, Detail: "the node restarted"}})
		}
	}
	return nil
}

// Lose gives up waiting for an unreachable node. Its allocations are fenced.
type Lose struct {
	Node string `json:"node"`
}

func (s *State) lose(c *Lose) {
	for _, holding := range s.Ledger.Node(c.Node).Holdings {
		if holding.Status != ledger.Fenced {
			s.fence(*s.Jobs.Get(holding.Run.Job), &model.Outcome{Cause: model.Lost, Detail: c.Node + ": the node was lost"})
		}
	}
}

// ChooseNodes reads names, ranges and :PROPERTY.
func (s *State) ChooseNodes(lists ...string) (names []string, err error) {
	nodes, err := model.ChooseNodes(slices.Collect(s.Nodes.Values()), func(node **model.Node) *model.Node { return *node }, lists...)
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names, err
}
