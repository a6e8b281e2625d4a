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
				c.Run("qmgr -c 'set queue stopped started = true'; qrls -h s 1")
				c.Finish("1", "5")
			}
			wipeAndRestore(c, "cluster/backup")
			c.Expect("qstat -f -1 0 1", 0, `(?s)exit_status = 3.*Job_Name = snapshot.*COLOUR=red`)
		})
	}
}
