package doctor

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
)

// checkHeads checks that a head leads, that every head is up and agrees with the leader, and that none holds back the
// format level.
func (k *checker) checkHeads() {
	heads, err := k.client.Heads()
	if err != nil {
		k.skip(needsHead)
		return
	}
	leader := slices.IndexFunc(heads, func(h api.HeadStatus) bool { return h.Role == api.Leader })
	if leader < 0 {
		k.report("no head is the leader",
			`Start the heads that are down. If they are gone for good, see "purser heads --help".`)
	}
	if len(heads) == 2 {
		k.report("two heads cannot take over from each other",
			"Add a third head. A quorum then survives the loss of one.")
	}
	for _, h := range heads {
		if !h.Up {
			k.report(h.Name+" does not answer at "+h.Address,
				`Run "systemctl start purser-server" on that head. If it is gone for good, run: purser heads remove `+
					h.Name)
			continue
		}
		if h.Problem != "" {
			k.report(h.Name+": "+h.Problem, "Fix the fault on that head. It then catches up by itself.")
		}
		if leader >= 0 {
			k.compareWithLeader(h, heads[leader])
		}
	}
	if finding, found := FormatLevelFinding(heads); found {
		k.report(finding.Problem, finding.Remedy)
	}
}

// compareWithLeader reports where a head's policy, release or clock differs from the leader's.
func (k *checker) compareWithLeader(h, leader api.HeadStatus) {
	if parts := h.Policy.Differences(leader.Policy); len(parts) > 0 {
		differing := strings.Join(parts, " and ")
		k.report(fmt.Sprintf("%s differs from the leader, %s, in its %s", h.Name, leader.Name, differing),
			"Give every head the same purser.toml and hooks. Otherwise the policy changes whenever the leader does.")
	}
	if h.Version != leader.Version {
		k.report(fmt.Sprintf("%s runs %s, but the leader, %s, runs %s", h.Name, h.Version, leader.Name, leader.Version),
			"Finish the upgrade, one head at a time, the leader last.")
	}
	if skew := skewOf(h.ClockSkewMillis); skew >= skewLimit {
		k.report(fmt.Sprintf("the clocks of %s and %s differ by %v", h.Name, leader.Name, skew), clockRemedy)
	}
}
