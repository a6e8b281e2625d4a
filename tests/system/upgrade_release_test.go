//go:build system

package system

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"purser/tests/harness"
)

// firstRelease is the commit from which every later release must be able to upgrade.
const firstRelease = "f22667cc4c32eb244eb383bf4ec0e93fb1c8d224"

// buildRelease returns the path of the purser of a commit. It builds that from the repository's history, and keeps it
// among the test beds. A shallow clone may lack the commit, and the test then fails.
func buildRelease(t *testing.T, commit string) string {
	t.Helper()
	dir := filepath.Join(harness.Beds(), "release-"+commit)
	binary := filepath.Join(dir, "purser")
	if _, err := os.Stat(binary); err == nil {
		return binary
	}
	source := t.TempDir()
	archive := filepath.Join(t.TempDir(), "source.tar")
	harness.Check(t, os.MkdirAll(dir, 0o755))
	runTool(t, "../..", "git", "archive", "--output", archive, commit)
	runTool(t, source, "tar", "-xf", archive)
	// The binary gets its name only once it is whole.
	runTool(t, source, "go", "build", "-trimpath", "-buildvcs=false", "-o", binary+".new", ".")
	harness.Check(t, os.Rename(binary+".new", binary))
	return binary
}

// runTool runs a program in a directory. Unlike a Shell it has no time limit, because a cold build takes minutes.
func runTool(t *testing.T, dir string, argv ...string) {
	t.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, output)
	}
}
