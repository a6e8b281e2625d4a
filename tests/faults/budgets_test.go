//go:build system

package faults

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"purser/core/api"
	"purser/tests/harness"
)

// Each user of the campaign charges an account of the same name. A core costs a credit a second.
const budgetPolicy = `
[scheduler.price]
ncpus = 3600
[scheduler.users.ann]
account = "ann"
[scheduler.users.ben]
account = "ben"
`

var accountNames = []string{"ann", "ben"}

// useBudgets puts budgets in force, with more credits than the campaign can spend.
func useBudgets(head *harness.Host) {
	head.Write("budget-policy", budgetPolicy)
	head.Run("cat budget-policy >>/etc/purser/purser.toml")
	head.Run("qmgr -c 'set server resources_default.walltime = 1:00:00'")
	head.As("ann").Until("purser why -l ncpus=1", "3600 credits an hour")
	for _, account := range accountNames {
		head.Run("purser budget grant " + account + " 1e9")
	}
}

var recordedPrice = regexp.MustCompile(`;[ER];.* account=(\S+).* price=(\S+)`)

// checkBudgets checks that each account has spent the prices of its runs in the accounting files, has an entry for each
// of them, and holds nothing.
func checkBudgets(t *testing.T, head *harness.Host) {
	prices := map[string]float64{}
	runs := map[string]int{}
	for line := range strings.Lines(head.Run("cat " + head.StateDir() + "/accounting/*")) {
		if found := recordedPrice.FindStringSubmatch(line); found != nil && found[2] != "0" {
			price, err := strconv.ParseFloat(found[2], 64)
			harness.Check(t, err)
			prices[found[1]] += price
			runs[found[1]]++
		}
	}
	for _, account := range accountNames {
		var statement api.Statement
		text := head.Run(fmt.Sprintf("purser budget statement --jobs --json %s", account))
		harness.Check(t, json.Unmarshal([]byte(text), &statement))
		// The first entry is the grant.
		charges := statement.Entries[1:]
		charged := 0.0
		for _, entry := range charges {
			charged += entry.Amount
		}
		balance := statement.Balances[0]
		differs := func(amount float64) bool { return math.Abs(amount-prices[account]) > 1e-4 }
		if runs[account] == 0 || len(charges) != runs[account] || differs(charged) || differs(balance.Spent) ||
			balance.Held != 0 {
			t.Errorf("the %d runs of %s cost %f, its %d entries add up to %f, and its balance is %+v",
				runs[account], account, prices[account], len(charges), charged, balance)
		}
		t.Logf("account %s has spent %f credits on %d runs", account, balance.Spent, len(charges))
	}
}
