package doctor

import (
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/state"
)

// FormatLevelFinding names the heads that keep the cluster's format level below the newest format that a head knows.
// The level rises by itself once every head is up and knows that format, so it returns false if there are no such
// heads.
func FormatLevelFinding(heads []api.HeadStatus) (Finding, bool) {
	// A head of the first release reports neither number. The level never falls, so the highest report is the latest.
	level := state.OldestFormat
	newest := state.OldestFormat
	for _, h := range heads {
		level = max(level, h.FormatLevel)
		newest = max(newest, h.Format)
	}
	if level >= newest {
		return Finding{}, false
	}
	var toUpgrade, toStart []string
	for _, h := range heads {
		// Nothing is known of the release of a head that has not been heard from.
		isKnown := h.Up || h.LastReport != 0
		if isKnown && h.Format < newest {
			toUpgrade = append(toUpgrade, h.Name)
		}
		if !h.Up {
			toStart = append(toStart, h.Name)
		}
	}
	var steps []string
	if len(toUpgrade) > 0 {
		steps = append(steps, "upgrade "+strings.Join(toUpgrade, ", "))
	}
	if len(toStart) > 0 {
		steps = append(steps, "start "+strings.Join(toStart, ", "))
	}
	if len(steps) == 0 {
		return Finding{}, false
	}
	const problem = "the log format stays at %d, and cannot rise to %d until you %s"
	return Finding{
		Problem: fmt.Sprintf(problem, level, newest, strings.Join(steps, " and ")),
		Remedy: "The format rises by itself once every head is up and upgraded. " +
			"If a head is gone for good, run: purser heads remove NAME",
	}, true
}
