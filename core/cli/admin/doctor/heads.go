package doctor

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
)

// checkHeads checks that a head leads, that every head is up and agrees with the leader, and that none holds back the
// format level. It also checks that no key which has left the cluster has power over it.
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
	k.checkPolicyFiles(heads, leader >= 0)
	if finding, found := FormatLevelFinding(heads); found {
		k.report(finding.Problem, finding.Remedy)
	}
	k.checkRotation()
}

const pullRemedy = `To rewrite the files, run "purser config pull" on that head. To make them the cluster's policy, ` +
	`run "purser config publish" there.`

// checkPolicyFiles reports each head whose files are not the cluster's policy. Only operators are told the details.
func (k *checker) checkPolicyFiles(heads []api.HeadStatus, hasLeader bool) {
	differing := slices.DeleteFunc(slices.Clone(heads), func(h api.HeadStatus) bool { return !h.Up || !h.FilesDiffer })
	var status api.PolicyStatus
	if len(differing) > 0 && hasLeader {
		status, _ = k.client.PolicyStatus() // Without the details, the head is named all the same.
	}
	for _, h := range differing {
		i := slices.IndexFunc(status.Heads, func(files api.PolicyFiles) bool { return files.Head == h.Name })
		if i < 0 {
			k.report("the files on "+h.Name+" differ from the cluster's policy", pullRemedy)
		} else {
			k.reportPolicyFiles(status.Heads[i])
		}
	}
}

// reportPolicyFiles reports a head's refused edits or, if it has none, how its files differ.
func (k *checker) reportPolicyFiles(files api.PolicyFiles) {
	remedy := pullRemedy
	if files.SettingsError != "" || files.HooksError != "" {
		remedy = `Correct the file on that head, or run "purser config pull" there. The policy in force stays as it is.`
		files.Differences = ""
	}
	// The checks of this host's own files may have found the same mistakes.
	if slices.Contains(k.reported, files.SettingsError) {
		files.SettingsError = ""
	}
	if slices.Contains(k.reported, files.HooksError) {
		files.HooksError = ""
	}
	for _, problem := range files.Problems() {
		k.report(problem, remedy)
	}
}

// compareWithLeader reports where a head's policy, release or clock differs from the leader's.
func (k *checker) compareWithLeader(h, leader api.HeadStatus) {
	if parts := h.Policy.Differences(leader.Policy); len(parts) > 0 {
		differing := strings.Join(parts, " and ")
		k.report(fmt.Sprintf("%s differs from the leader, %s, in its %s", h.Name, leader.Name, differing),
			"Make that the same on every head. Otherwise it changes whenever the leader does.")
	}
	if h.Version != leader.Version {
		k.report(fmt.Sprintf("%s runs %s, but the leader, %s, runs %s", h.Name, h.Version, leader.Name, leader.Version),
			"Finish the upgrade, one head at a time, the leader last.")
	}
	if skew := skewOf(h.ClockSkewMillis); skew >= skewLimit {
		k.report(fmt.Sprintf("the clocks of %s and %s differ by %v", h.Name, leader.Name, skew), clockRemedy)
	}
}
