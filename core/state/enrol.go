package state

import (
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/state/ledger"
)

// AddToken adds a token with which hosts can join, and removes those that have expired.
type AddToken model.Token

func (c *AddToken) apply(s *State, _ *Result) error {
	for _, old := range slices.Collect(s.Tokens.Values()) {
		if old.Expires <= s.now {
			s.Tokens.Delete(old.Hash)
		}
	}
	s.Tokens.Set(c.Hash, (*model.Token)(c))
	return nil
}

// ReplaceToken adds a token in the place of an earlier one, which may have ended. The hosts that joined with that one
// can then join again with the new one.
type ReplaceToken struct {
	Token model.Token `json:"token"`
	// Old is the id of the earlier token.
	Old string `json:"old"`
}

func (c *ReplaceToken) apply(s *State, result *Result) error {
	var hosts []model.Host
	for host := range s.Hosts.Values() {
		if host.Token != "" && (&model.Token{Hash: host.Token}).ID() == c.Old {
			hosts = append(hosts, *host)
		}
	}
	if len(hosts) == 0 {
		return model.Errorf(model.BadValue,
			"no host has joined with the token %q; make a new one without --replace", c.Old)
	}
	if hosts[0].Role != c.Token.Role {
		return model.Errorf(model.BadValue,
			"the token %s is for %s hosts, and so must the new one be", c.Old, hosts[0].Role)
	}
	for _, host := range hosts {
		s.Tokens.Delete(host.Token)
		host.Token = c.Token.Hash
		s.Hosts.Set(host.Name, &host)
	}
	return new(AddToken(c.Token)).apply(s, result)
}

// RevokeToken removes a host's or a user's token. Hosts that have joined with it stay enrolled.
type RevokeToken struct {
	Hash model.Hash `json:"hash"`
}

func (c *RevokeToken) apply(s *State, _ *Result) error {
	s.Tokens.Delete(c.Hash)
	s.UserTokens.Delete(c.Hash)
	return nil
}

// Enrol records a host's key, and adds a node for a compute host that has none.
type Enrol struct {
	Name  string     `json:"name"`
	Key   model.Hash `json:"key"`
	Token model.Hash `json:"token,omitempty"`
	// Alias is the name that the host gave, if that is not Name.
	Alias string `json:"alias,omitempty"`
	// OnHead is set for the agent on the head's own host, which needs no token.
	OnHead bool `json:"on_head,omitempty"`
}

// NameToJoin returns the name under which a host enrols. If a node was made for it under its short or its full
// name, it is that node's name.
func (s *State) NameToJoin(name string) string {
	node := s.FindNode(name)
	if node == nil || s.Hosts.Get(name) != nil {
		return name
	}
	if host := s.Hosts.Get(node.Name); host == nil || host.Alias == name {
		return node.Name
	}
	return name
}

// CheckEnrol returns the role that an Enrol would give, or its error. It lets the head refuse an unknown host
// without writing to the log.
func (s *State) CheckEnrol(c *Enrol, now model.Time) (model.Role, error) {
	if c.OnHead {
		return model.ComputeRole, nil
	}
	token := s.Tokens.Get(c.Token)
	if token == nil || token.Expires <= now {
		return "", model.Errorf(model.Forbidden,
			"the token is unknown, revoked or expired; get a new one with purser token")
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
		if !model.SameHost(name, c.Name) {
			continue
		}
		if err := s.checkReplaceHost(host, c, token.Role); err != nil {
			return "", err
		}
	}
	return token.Role, nil
}

// checkReplaceHost decides whether an Enrol may replace a host of the same name. It may repeat the host's enrolment.
// It may also bring a new key, if it has the token that the host joined with and the host has no jobs.
func (s *State) checkReplaceHost(host *model.Host, c *Enrol, role model.Role) error {
	if host.Name == c.Name && host.Key == c.Key && host.Role == role {
		return nil
	}
	if host.Name != c.Name || host.Token != c.Token {
		return model.Errorf(model.InUse,
			"%s is already enrolled; to replace it, first run: qmgr -c 'delete node %[1]s'", host.Name)
	}
	// The jobs that a backup has on the node may have ended long ago.
	if s.Unreconciled(host.Name) {
		return nil
	}
	for _, onNode := range s.Ledger.Node(host.Name).Allocations {
		if onNode.Status != ledger.Fenced {
			return model.Errorf(model.InUse,
				"%s is already enrolled, and still has jobs; "+
					"it can enrol again once they have ended or been purged with qdel -p",
				host.Name)
		}
	}
	return nil
}

func (c *Enrol) apply(s *State, _ *Result) error {
	role, err := s.CheckEnrol(c, s.now)
	if err != nil {
		return err
	}
	host := &model.Host{Name: c.Name, Role: role, Key: c.Key, Token: c.Token, Alias: c.Alias}
	// A diskless host enrols at every boot with the token in its image, so that token must stay on record.
	if old := s.Hosts.Get(c.Name); old != nil && old.Key == c.Key && s.Tokens.Get(old.Token) != nil {
		host.Token = old.Token
	}
	s.Hosts.Set(c.Name, host)
	if role == model.ComputeRole && s.Nodes.Get(c.Name) == nil {
		s.putNode(model.Node{Name: c.Name})
	}
	return nil
}
