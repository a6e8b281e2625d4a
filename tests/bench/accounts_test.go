//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
)

// accountsPerUser gives the site 10,000 accounts.
const accountsPerUser = 10

func accountName(user, index int) string { return fmt.Sprintf("project%d-%d", user, index) }

// accountsPolicy lists every account with its one member, and gives GPUs and memory a price.
func accountsPolicy() string {
	var policy strings.Builder
	policy.WriteString("[scheduler.price]\nngpus = 20\nmem = 0.25\n[scheduler.accounts]\n")
	for i := range users * accountsPerUser {
		user := i / accountsPerUser
		fmt.Fprintf(&policy, "%s.users = ['user%d']\n", accountName(user, i%accountsPerUser), user)
	}
	return policy.String()
}

// measureAccounts compares a site whose jobs are charged to 10,000 budgets with one that has no budgets. The jobs of
// both name the same accounts. The two take turns, because a machine's speed drifts.
func measureAccounts(b *testing.B) {
	const rounds = 9
	plain := newSiteWithPolicy(b, scaled(200), fairShare)
	charged := newSiteWithPolicy(b, scaled(200), fairShare+accountsPolicy())
	inParallel(8, users*accountsPerUser, func(i int) {
		account := accountName(i/accountsPerUser, i%accountsPerUser)
		must(charged.root.Grant(api.GrantRequest{Account: account, Amount: 1e9}))
	})
	sites := []*site{plain, charged}
	jobs := scaled(20_000)
	submissions := make([][]float64, len(sites))
	starts := make([][]float64, len(sites))
	// The first round warms the caches.
	for round := range rounds + 1 {
		for i, s := range sites {
			submitted, ran := s.submitThenRun(jobs)
			if round > 0 {
				submissions[i] = append(submissions[i], float64(jobs)*1000/submitted)
				starts[i] = append(starts[i], float64(jobs)*1000/ran)
			}
		}
	}
	for i, name := range []string{"without budgets", "with 10,000 budgets"} {
		show("submissions "+name, percentile(submissions[i], 50), "a second")
		show("starts and ends "+name, percentile(starts[i], 50), "a second")
		sites[i].audit()
	}
}

// submitThenRun submits jobs while scheduling is off, and then runs them all. It returns the milliseconds of each.
func (s *site) submitThenRun(jobs int) (submitted, ran float64) {
	s.brief.Store(true)
	s.namesAccounts = true
	s.Run("qmgr -c 'set server scheduling = false'")
	submitted = timed(func() { s.submit(jobs, false) })
	ran = timed(func() {
		s.Run("qmgr -c 'set server scheduling = true'")
		await(s.T, "the queue to empty", 20*time.Millisecond, func() bool {
			counts := s.counts()
			return counts.Total() == counts[model.Finished]
		})
	})
	waitForQuiet()
	return submitted, ran
}
