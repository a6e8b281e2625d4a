package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

// The head hides [scheduler.users] from an ordinary user, which must not make purser.toml look stale.
func TestAnOrdinaryUserIsToldThatOnlyAManagerImports(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as another user needs root")
	}
	c := harness.Start(t, "--nodes 1", "[scheduler.users.bin]\npriority = 1\n")
	c.As("daemon").Expect("purser import --next-job 5 --apply 2>&1", 1, "may not import settings")
}
