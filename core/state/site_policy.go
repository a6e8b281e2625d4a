package state

import (
	"math"

	"purser/core/model"
)

// PolicyFormat is the first format in which the state has the cluster's policy.
const PolicyFormat = 3

// The state keeps the latest versions of the policy, up to these limits. The version before the one in force is kept
// whatever its size, so that a rollback is always possible.
const (
	maxPolicyVersions = 100
	maxPolicyBytes    = 32 << 20
)

// PublishPolicy adds a version of the policy, which comes into force. The leader has checked it.
type PublishPolicy struct {
	// Version has its number, which must be the next one. The state fills in At and EndedWithoutHook.
	Version model.PolicyVersion `json:"version" since:"3"`
}

func (c *PublishPolicy) apply(s *State, _ *Result) error {
	previous := model.WithDefault(model.PolicyVersion{}, s.SitePolicy())
	if c.Version.Number != previous.Number+1 {
		return stale("the policy")
	}
	version := c.Version
	version.At = s.now
	version.EndedWithoutHook = previous.EndedWithoutHook
	if previous.Number > 0 && !previous.HasJobEnd {
		version.EndedWithoutHook = s.Ended
	}
	s.Policies.Set(version.Number, &version)
	s.dropOldPolicies()
	return nil
}

func (s *State) dropOldPolicies() {
	size := 0
	for version := range s.Policies.Values() {
		size += version.Policy.Size()
	}
	for s.Policies.Len() > maxPolicyVersions || size > maxPolicyBytes && s.Policies.Len() > 2 {
		number, oldest, _ := s.Policies.First()
		size -= oldest.Policy.Size()
		s.Policies.Delete(number)
	}
}

// SitePolicy returns the version of the policy that is in force. It is nil until the first has been published, and
// each head then follows its own files.
func (s *State) SitePolicy() *model.PolicyVersion {
	newest, _ := s.Policies.Floor(math.MaxInt64)
	return s.Policies.Get(newest)
}
