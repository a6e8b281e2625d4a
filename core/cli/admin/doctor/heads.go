package doctor

import (
	"slices"
	"strings"
	"time"

	"purser/core/api"
)

func (v *visit) heads() {
	heads, err := v.client.Heads()
	if err != nil {
		v.Skipped = "it needs the head"
		return
	}
	leader := slices.IndexFunc(heads, func(h api.HeadStatus) bool { return h.Role == api.Leader })
	if leader < 0 {
		v.find(`Start the heads that are down. If they are gone for good, see "purser heads --help".`, "no head leads")
	}
	if len(heads) == 2 {
		v.find("Add a third.", "two heads cannot take over from each other")
	}
	for _, h := range heads {
		if !h.Up {
			v.find(`Run "systemctl start purser-server" there. If it is gone for good: purser heads remove `+h.Name, "%s does not answer at %s", h.Name, h.Address)
			continue
		}
		if h.Trouble != "" {
			v.find("Mend that on the head, which then catches up by itself.", "%s: %s", h.Name, h.Trouble)
		}
		if leader >= 0 {
			v.compare(h, heads[leader])
		}
	}
}

func (v *visit) compare(h, leader api.HeadStatus) {
	if parts := h.Policy.Differences(leader.Policy); len(parts) > 0 {
		v.find("Give every head the same policy, or it changes with the leader.", "%s differs from %s, which leads, in its %s", h.Name, leader.Name, strings.Join(parts, " and "))
	}
	if h.Version != leader.Version {
		v.find("Finish the upgrade, one head at a time, the leader last.", "%s runs %s, and %s, which leads, %s", h.Name, h.Version, leader.Name, leader.Version)
	}
	if skew := max(h.Ahead, -h.Ahead); skew >= mostSkew {
		v.find(clockRemedy, "the clocks of %s and %s differ by %v", h.Name, leader.Name, time.Duration(skew/1000)*time.Second)
	}
}
