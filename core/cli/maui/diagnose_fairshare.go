package maui

import (
	"fmt"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
)

// roundingMargin is how far a percentage must exceed its target for that to show in two decimals.
const roundingMargin = 0.005

// diagnoseFairShare prints the tables of diagnose -f. They have one interval, because usage decays smoothly. A star
// marks whoever has had more than their share.
func diagnoseFairShare(c *console.Console) error {
	tree, err := c.Client.FairShare()
	if err != nil {
		return err
	}
	c.Printf("FairShare Information\n\n")
	c.Printf("Depth: 1 intervals   Interval Length: %s   Decay Rate: 0.50\n\n", formatDuration(tree.HalfLife))
	c.Printf("FS Policy: DEDICATEDPS\nSystem FS Settings:  Weight: %g\n\n", tree.Weight)
	c.Printf("FSInterval        %%     Target       0\n")
	c.Printf("FSWeight       ------- -------  1.0000\n")
	c.Printf("TotalUsage      100.00 ------- %7.1f\n", tree.CoreHours)

	titles := map[string]string{"user": "USER", "group": "GROUP", "account": "ACCT", "qos": "QOS", "queue": "CLASS"}
	for i, t := range tree.Targets {
		if i == 0 || t.Kind != tree.Targets[i-1].Kind {
			c.Printf("\n%s\n-------------\n", titles[t.Kind])
		}
		name := console.Printable(t.Name)
		target := "------"
		if t.Target > 0 {
			name += starIf(t.Used > t.Target+roundingMargin)
			target = fmt.Sprintf("%.2f", t.Target)
		}
		c.Printf("%-14s %7.2f %6s  %7.2f\n", name, t.Used, target, t.Used)
	}

	// The tree is left out if the policy goes by targets alone.
	if tree.Targets == nil || tree.Weight != 0 {
		var users, others []model.ShareBranch
		for _, branch := range tree.Branches {
			if branch.User {
				users = append(users, branch)
			} else {
				others = append(others, branch)
			}
		}
		printBranches(c, "USER", users, tree.CoreHours)
		printBranches(c, ifElse(tree.By == "user", "DEPARTMENT", titles[tree.By]), others, tree.CoreHours)
	}
	c.Printf("\n")
	return nil
}

// printBranches prints the usage and the targets of some branches of the fair share tree, if there are any.
func printBranches(c *console.Console, title string, branches []model.ShareBranch, totalCoreHours float64) {
	if len(branches) > 0 {
		c.Printf("\n%s\n-------------\n", title)
	}
	for _, branch := range branches {
		used := percent(branch.CoreHours, totalCoreHours)
		target := 100 * branch.Target
		name := console.Printable(strings.Join(branch.Path, "/")) + starIf(used > target+roundingMargin)
		c.Printf("%-14s %7.2f %6.2f  %7.2f\n", name, used, target, used)
	}
}
