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

// RevokeToken ends a host's or a user's token. Hosts that have joined with it stay.
type RevokeToken struct {
	Hash model.Hash `json:"hash"`
}

// Enrol records a host's key.
type Enrol struct {
	Name  string     `json:"name"`
	Key   model.Hash `json:"key"`
	Token model.Hash `json:"token,omitempty"`
	// Alias is the name that the host gave, if that is not Name.
	Alias string `json:"alias,omitempty"`
	// OnHead is set for the agent on the head's own host, which needs no token.
	OnHead bool `json:"on_head,omitempty"`
}

// NameToJoin lets a host become the node that was made for it under its short or its full name.
func (s *State) NameToJoin(name string) string {
	if node := s.FindNode(name); node != nil && s.Hosts.Get(name) == nil {
		if host := s.Hosts.Get(node.Name); host == nil || host.Alias == name {
			return node.Name
		}
	}
	return name
}

// CheckEnrol lets the server refuse a stranger without writing to the log.
func (s *State) CheckEnrol(c *Enrol, now model.Time) (model.Role, error) {
	if c.OnHead {
		return model.ComputeRole, nil
	}
	token := s.Tokens.Get(c.Token)
	if token == nil || token.Expires <= now {
		return "", model.Errorf(model.Forbidden, "the token is unknown, revoked or expired; get a new one with purser token")
	}
	if token.Role == model.HeadRole {
		return "", model.Errorf(model.Forbidden, "the token is for a head; use it with purser join --head")
	}
	if model.SameHost(c.Name, s.Server.Name) || s.Heads.Named(c.Name) != nil {
		return "", model.Errorf(model.Forbidden, "%s is the head's name", c.Name)
	}
	// Access lists let a short name stand for a full one, so the two count as one host.
	short, _, _ := strings.Cut(c.Name, ".")
	for name, host := range s.Hosts.From(short) {
		if !strings.HasPrefix(name, short) {
			break
		}
		switch {
		case !model.SameHost(name, c.Name), name == c.Name && host.Key == c.Key && host.Role == token.Role:
		case name != c.Name || host.Token != c.Token:
			return "", model.Errorf(model.InUse, "%s is already enrolled; to replace it, first run: qmgr -c 'delete node %s'", name, name)
		// What a backup says that it holds may have ended long ago.
		case !s.Unreconciled(name) && slices.ContainsFunc(s.Ledger.Node(name).Holdings, func(h ledger.Holding) bool { return h.Status != ledger.Fenced }):
			return "", model.Errorf(model.InUse, "%s is already enrolled, and holds jobs; it can enrol afresh once they have ended or been given up", name)
		}
	}
	return token.Role, nil
}

func (s *State) enrol(c *Enrol) error {
	role, err := s.CheckEnrol(c, s.now)
	if err != nil {
		return err
	}
	host := &model.Host{Name: c.Name, Role: role, Key: c.Key, Token: c.Token, Alias: c.Alias}
	// The token in its image must still do at the next boot.
	if old := s.Hosts.Get(c.Name); old != nil && old.Key == c.Key && s.Tokens.Get(old.Token) != nil {
		host.Token = old.Token
	}
	s.Hosts.Set(c.Name, host)
	if role == model.ComputeRole && s.Nodes.Get(c.Name) == nil {
		s.putNode(model.Node{Name: c.Name})
	}
	return nil
}
