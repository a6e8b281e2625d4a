package state

import (
	"slices"

	"purser/core/model"
)

// RotateAuthority records that a new certificate authority, which every head has on its disk, is in force. It ends the
// join tokens, which name the old one, and unenrols each host whose own key is on the disk of a removed head.
type RotateAuthority struct {
	Generation  int    `json:"generation"`
	Fingerprint string `json:"fingerprint"`
	// Late is set if a restore or a recovery has lost the rotation, and the heads have the authority already. The heads
	// that have been removed meanwhile may then have its key, so another rotation stays due. Their agents stay enrolled
	// until that one, because they may have jobs.
	Late bool `json:"late,omitempty"`
}

func (c *RotateAuthority) apply(s *State, _ *Result) error {
	next := model.Authority{Generation: c.Generation, Fingerprint: c.Fingerprint, Rotated: s.now}
	if c.Late {
		next.RemovedHeads = s.Authority.RemovedHeads
	}
	for _, token := range slices.Collect(s.Tokens.Values()) {
		s.Tokens.Delete(token.Hash)
		if token.Expires > s.now {
			next.EndedTokens = append(next.EndedTokens, token.ID())
		}
	}
	for _, host := range slices.Collect(s.Hosts.Values()) {
		if !c.Late && s.IsOnRemovedHead(host) {
			s.Hosts.Delete(host.Name)
			next.Unenrolled = append(next.Unenrolled, host.Name)
			continue
		}
		behind := *host
		behind.TrustsOldAuthority = true
		s.Hosts.Set(host.Name, &behind)
	}
	s.Authority = next
	return nil
}

// IsOnRemovedHead tells whether a host enrolled as the agent of a head that has since left the cluster.
func (s *State) IsOnRemovedHead(host *model.Host) bool {
	// Format 2 does not mark such a host. There it is one that needed no token, and has no head of its name.
	return host.OnRemovedHead || host.Token == "" && s.Heads.Named(host.Name) == nil
}

// recordRemovedHead notes that a head has left with the cluster's key, and with the key of the agent on its host.
func (s *State) recordRemovedHead(name string) {
	if s.followsFormat2() {
		return
	}
	if !slices.Contains(s.Authority.RemovedHeads, name) {
		s.Authority.RemovedHeads = append(slices.Clip(s.Authority.RemovedHeads), name)
	}
	if host := s.Hosts.Get(name); host != nil && host.Token == "" {
		marked := *host
		marked.OnRemovedHead = true
		s.Hosts.Set(name, &marked)
	}
}

// ConfirmAuthority records that a host has connected with a certificate from an authority, and so trusts only that.
type ConfirmAuthority struct {
	Host        string `json:"host"`
	Fingerprint string `json:"fingerprint"`
}

func (c *ConfirmAuthority) apply(s *State, _ *Result) error {
	if host := s.Hosts.Get(c.Host); host != nil && c.Fingerprint == s.Authority.Fingerprint {
		confirmed := *host
		confirmed.TrustsOldAuthority = false
		s.Hosts.Set(c.Host, &confirmed)
	}
	return nil
}
