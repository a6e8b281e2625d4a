package tests

import (
	"os"
	"regexp"
	"testing"

	"purser/tests/harness"
)

// The harness gives each test a home directory. Jobs must read the profile in it, and not that of whoever runs the
// tests, also after their agent has restarted.
func TestJobsReadTheProfileInTheTestsOwnHome(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", "")
	home := c.Run(`echo "$HOME"`)
	if home == os.Getenv("HOME") {
		t.Fatalf("the test has the real home directory, %s", home)
	}
	c.Expect(`ls -A "$HOME"`, 0, `\A\z`)
	c.Write(home+"/.profile", "export PROFILE_IN=$HOME\n")

	const qsub = "qsub -S /bin/sh "
	want := "^" + regexp.QuoteMeta(home) + "$"
	c.Expect(qsub+"-W block=true -o out -- printenv PROFILE_IN; cat out", 0, want)
	c.Kill("node01")
	c.Restart("node01")
	c.Expect(qsub+"-I -- printenv PROFILE_IN", 0, want)
}
