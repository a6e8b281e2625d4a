package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"purser/tests/harness"
)

// openFixture starts a sandbox on the state in an archive.
func openFixture(t *testing.T, archive string) *harness.Sandbox {
	t.Helper()
	shell := harness.NewShell(t)
	shell.Run("mkdir cluster; tar -xzf " + fixturePath(t, archive) + " --no-same-owner -C cluster")
	return shell.Sandbox("--dir cluster")
}

func fixturePath(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("fixtures", name))
	harness.Check(t, err)
	return path
}

// expectListing checks that show-state prints every line of a release's own listing, in the same order.
func expectListing(c *harness.Sandbox, options, listing string) {
	c.T.Helper()
	text, err := os.ReadFile(fixturePath(c.T, listing))
	harness.Check(c.T, err)
	// A job's lines are looked for only among that job's, or a later job's could stand in for one that is missing.
	want := strings.Split(strings.TrimSpace(string(text)), "\n\n")
	got := strings.Split(c.Run("sh "+fixturePath(c.T, "show-state")+" "+options), "\n\n")
	if len(got) != len(want) {
		c.T.Fatalf("%s has %d paragraphs, and today's listing %d:\n%s", listing, len(want), len(got), got)
	}
	for i := range want {
		if line, missing := firstMissingLine(want[i], got[i]); missing {
			c.T.Errorf("%s has %q, which is missing from:\n%s", listing, line, got[i])
		}
	}
}

// firstMissingLine returns the first line of want that does not follow the ones before it in got.
func firstMissingLine(want, got string) (line string, missing bool) {
	rest := strings.Split(got, "\n")
	for line := range strings.SplitSeq(want, "\n") {
		i := slices.IndexFunc(rest, func(today string) bool { return saysTheSame(line, today) })
		if i < 0 {
			return line, true
		}
		rest = rest[i+1:]
	}
	return "", false
}

const waitingFor = "    comment = Not Running: waiting for "

// rewordedDependencies has today's words for the release's comments about dependencies.
var rewordedDependencies = map[string]string{
	waitingFor + "afterok:7.head":             waitingFor + "job 7.head to succeed (afterok)",
	waitingFor + "afterany:9.head and 1 more": waitingFor + "job 9.head to end (afterany), and for 1 more job",
}

// saysTheSame compares a release's line with today's. It allows for the changes that have been made on purpose.
func saysTheSame(released, today string) bool {
	// A report has gained columns at its end.
	if today == released || strings.HasPrefix(today, released+",") {
		return true
	}
	// An audit gives the same figures in other words.
	var jobs, allocations, nodes int
	const balance = "The books balance: jobs %d, allocations %d, nodes %d."
	if _, err := fmt.Sscanf(released, balance, &jobs, &allocations, &nodes); err == nil {
		const consistent = "No inconsistency found in %d jobs, %d allocations and %d nodes."
		return today == fmt.Sprintf(consistent, jobs, allocations, nodes)
	}
	// A dependency is given in words.
	if reworded, found := rewordedDependencies[released]; found {
		return today == reworded
	}
	// A held job's comment names who holds it, and no longer the letters of Hold_Types. It must keep any reason.
	const held = "    comment = Not Running: held "
	_, reason, _ := strings.Cut(released, "; Held: ")
	return strings.HasPrefix(released, held) && strings.HasPrefix(today, held) && strings.Contains(today, reason)
}

// The release at commit f22667c wrote this fixture, by way of fixtures/make-state. It never changes.
func TestTheFirstReleasesStateOpensWhole(t *testing.T) {
	t.Parallel()
	c := openFixture(t, "f22667c.tar.gz")

	expectListing(c, "", "f22667c.txt")
	// A join token lasts for ten years at most.
	if time.Now().Year() < 2036 {
		c.Expect("purser token --list", 0, `compute .* 2036 .*\n.* submit .* 2036 `)
	}
	// Every script and environment is read for a backup, and checked against its hash.
	c.Run("purser backup today")

	// The second start reads the log in both formats.
	c.Kill("head")
	c.Restart("head")
	expectListing(c, "", "f22667c.txt")

	// The jobs are root's, and so run only under root. One has its script in a pack, and the other in the log.
	if os.Geteuid() == 0 {
		c.Run("qmgr -c 'set queue stopped started = true'; qrls 28")
		c.Finish("7", "5")
		c.Finish("28", "6")
		c.Expect("qstat -f -1 9", 0, "job_state = C(.*\n)*.*dependency on job 7.head")
	}
}

func TestTheFirstReleasesBackupOpensWhole(t *testing.T) {
	t.Parallel()
	c := openFixture(t, "f22667c.tar.gz")
	// The node would otherwise bring back the job that ran after the backup.
	c.Await("31", "C")
	c.Until(`ls "$PURSER_SANDBOX/state/node01/node/runs" | wc -l`, `\A0$`)
	wipeAndRestore(c, "cluster/backup")
	expectListing(c, "--shares", "f22667c-backup.txt")
	if os.Geteuid() == 0 {
		c.Run("qmgr -c 'set queue stopped started = true'; purser restore --release")
		c.Finish("7", "5")
	}
}

func TestALogOfFormat2GivesTheJobsThatItGaveThen(t *testing.T) {
	t.Parallel()
	c := openFixture(t, "replay/format-2.tar.gz")
	holders := map[string]string{"0": "a restore", "1[]": "a restore", "10": "a hook", "11": "an operator"}
	check := func() {
		// Today's rules would have removed the first, and kept the second from starting.
		c.Expect("qstat -f 14 15", 0, `(?s)Job_Name = try3.*exit_status = 0.*Job_Name = whole.*exit_status = 0`)
		c.Expect("qstat -c | awk 'NR > 2 {print $2, $5}'", 0, `\Arestored H\narray H\nhooked H\noperator H\n\z`)
		for job, holder := range holders {
			c.Expect("purser why '"+job+"'", 0, "held by "+holder)
		}
		c.Run("purser audit")
	}
	check()
	c.Kill("head")
	c.Restart("head")
	check()
}
