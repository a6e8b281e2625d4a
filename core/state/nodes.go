package state

import (
	"slices"
	"strings"

	"purser/core/ledger"
	"purser/core/model"
)

func (s *State) addToken(token *model.Token) {
	for _, old := range slices.Collect(s.Tokens.Values()) {
		if old.Expires <= s.now {
			s.Tokens.Delete(old.Hash)
		}
	}
	s.Tokens.Set(token.Hash, token)
}

// Enrol records a host's key.
type Enrol struct {
	Name  string     `json:"name"`
	Key   model.Hash `json:"key"`
	Token model.Hash `json:"token,omitempty"`
	// OnHead is set for the agent on the head's own host, which needs no token.
	OnHead bool `json:"on_head,omitempty"`
}

// CheckEnrol lets the server refuse a stranger without writing to the log.
func (s *State) CheckEnrol(c *Enrol, now model.Time) (model.Role, error) {
	if c.OnHead {
		return model.ComputeRole, nil
	}
	token := s.Tokens.Get(c.Token)
	if token == nil || token.Expires <= now {
		return "", model.Errorf(model.Forbidden, "the token is unknown or has expired; get a new one with purser token")
	}
	if model.SameHost(c.Name, s.Server.Name) {
		return "", model.Errorf(model.Forbidden, "%s is the head's name", c.Name)
	}
	// Access lists let a short name stand for a full one, so the two count as one host.
	short, _, _ := strings.Cut(c.Name, ".")
	for name, host := range s.Hosts.From(short) {
		if !strings.HasPrefix(name, short) {
			break
		}
		if model.SameHost(name, c.Name) && (name != c.Name || host.Key != c.Key || host.Role != token.Role) {
			return "", model.Errorf(model.InUse, "%s is already enrolled; to replace it, first run: qmgr -c 'delete node %s'", name, name)
		}
	}
	return token.Role, nil
}

func (s *State) enrol(c *Enrol) error {
	role, err := s.CheckEnrol(c, s.now)
	if err != nil {
		return err
	}
	s.Hosts.Set(c.Name, &model.Host{Name: c.Name, Role: role, Key: c.Key})
	if role == model.ComputeRole && s.Nodes.Get(c.Name) == nil {
		s.putNode(model.Node{Name: c.Name})
	}
	return nil
}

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
		node.Offline, node.SelfDrained, node.Note = true, true, why
		s.putNode(node)
	}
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
	if node.SelfDrained && node.Ailment != "" && node.Note == node.Ailment {
		node.Offline, node.SelfDrained, node.Note = false, false, ""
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
