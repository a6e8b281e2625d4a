package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// Each fixture was written by a release, and never changes.
func TestEveryEarlierStateOpens(t *testing.T) {
	t.Parallel()
	dir, err := filepath.Abs("fixtures")
	harness.Check(t, err)
	archives, _ := filepath.Glob(dir + "/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			shell := harness.Outside(t)
			shell.Run("mkdir cluster; tar -xzf " + archive + " --no-same-owner -C cluster")
			c := shell.Sandbox("--dir cluster")
			wanted, err := os.ReadFile(strings.TrimSuffix(archive, ".tar.gz") + ".txt")
			harness.Check(t, err)
			shown := strings.Split(c.Run("sh "+dir+"/show-state"), "\n")
			for line := range strings.SplitSeq(strings.TrimSpace(string(wanted)), "\n") {
				i := slices.Index(shown, line)
				if i < 0 {
					t.Fatalf("%q is missing from:\n%s", line, strings.Join(shown, "\n"))
				}
				shown = shown[i+1:]
			}
			// Root's job can run only under root. It shows that the script and the variables have lasted.
			if os.Geteuid() == 0 {
				c.Run("qmgr -c 'set queue stopped started = true'; qrls -h r 1")
				c.Finish("1", "5")
			}
			wipeAndRestore(c, "cluster/backup")
			c.Expect("qstat -f -1 0 1", 0, `(?s)exit_status = 3.*Job_Name = snapshot.*COLOUR=red`)
		})
	}
}

func TestALogOfFormat2GivesTheJobsThatItGaveThen(t *testing.T) {
	t.Parallel()
	archive, err := filepath.Abs("fixtures/replay/format-2.tar.gz")
	harness.Check(t, err)
	shell := harness.Outside(t)
	shell.Run("mkdir cluster; tar -xzf " + archive + " --no-same-owner -C cluster")
	c := shell.Sandbox("--dir cluster")
	check := func() {
		// Today's rules would have removed the first, and kept the second from starting.
		c.Expect("qstat -f 14 15", 0, `(?s)Job_Name = try3.*exit_status = 0.*Job_Name = whole.*exit_status = 0`)
		c.Expect("qstat -c | awk 'NR > 2 {print $2, $5}'", 0, `\Arestored H\narray H\nhooked H\noperator H\n\z`)
		for job, owner := range map[string]string{"0": "a restore", "1[]": "a restore", "10": "a hook", "11": "an operator"} {
			c.Expect("purser why '"+job+"'", 0, "held by "+owner)
		}
		c.Run("purser audit")
	}
	check()
	c.Kill("head")
	c.Revive("head")
	check()
}
