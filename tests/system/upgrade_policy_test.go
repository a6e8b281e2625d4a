//go:build system

package system

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
)

func TestAClusterOfTheFirstReleaseUpgradesWithItsLeadersPolicy(t *testing.T) {
	t.Parallel()
	m := startReleasedCluster(t)
	// The heads of a sandbox share purser.toml, so each gets a policy of its own through its overlay.
	for i, name := range headNames {
		m.Run(fmt.Sprintf(`printf '[scheduler]\nmax_starve = %d\n' >>"$PURSER_SANDBOX/hosts/%s.toml"`, 100+i, name))
	}
	m.upgrade("login")
	m.upgrade("head")
	m.awaitHealthy()
	m.upgrade("head2")
	m.awaitHealthy()
	if m.Leader() == "head3" {
		m.stop("head3", syscall.SIGTERM)
		m.Until("purser heads | grep -v '^head3 '", ` leader +up `)
		m.start("head3")
		m.awaitHealthy()
	}
	m.Expect("purser config history", 0, "no versions yet")

	m.upgrade("head3")
	m.Until("purser config history", `take the leader's files`)
	publisher := m.Run(`purser config history | sed -n 's/.*@\([a-z0-9]*\) .*/\1/p'`)
	setting := fmt.Sprintf("max_starve = %d$", 100+slices.Index(headNames, publisher))
	m.Expect("qmgr -c 'list sched'", 0, setting)
	m.Until("purser doctor --only heads | grep -c 'differ from version 1 .* scheduler.max_starve'", `\A2$`)

	m.stop(publisher, syscall.SIGKILL)
	m.Until("purser heads | grep -v '^"+publisher+" '", ` leader +up `)
	m.Expect("qmgr -c 'list sched'", 0, setting)
	m.Expect("qstat -f -1 $(qsub -N hooked -- /bin/true)", 0, "needs approval")
}
