package tests

import (
	"os"
	"regexp"
	"testing"

	"purser/tests/harness"
)

func TestImportedNodesJoinByShortOrFullName(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Write("nodes", "alpha.example.org np=3 red\nbeta np=2 blue\n")
	c.Run("purser import --nodes nodes --apply")
	c.Expect("pbsnodes -l", 0, `\Aalpha.example.org +down\nbeta +down\n\z`)
	waiting := []string{c.Submit("-l nodes=1:red:ppn=3", "true"), c.Submit("-l nodes=1:blue:ppn=2", "true")}
	token := c.Run("purser token")
	join := func(dir, name string) string {
		return "purser join --etc " + dir + " " + configureHost(c, dir, name, "") + " " + token
	}
	for dir, name := range map[string]string{"a": "alpha", "b": "beta.example.org"} {
		// A host with no disk joins afresh at each boot.
		c.Run(join(dir+"0", name) + " && " + join(dir, name))
		runAgent(c, dir)
	}
	for _, job := range waiting {
		c.Finish(job, "0")
	}
	c.Expect("pbsnodes -l all | cut -d ' ' -f 1", 0, `\Aalpha.example.org\nbeta\nnode01\n\z`)
	c.Expect(join("c", "beta.elsewhere.org"), 1, "already enrolled")
}

func TestTheSubmitFilterOfTheMigrationPageWorks(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/admin/migrate.md")
	harness.Check(t, err)
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell)
	shell.Write("etc/hooks/filter.lua", regexp.MustCompile("(?s)```lua\n(.*?)```").FindStringSubmatch(string(page))[1])
	c := shell.Sandbox("--etc etc --nodes 1")
	c.Expect("echo true | qsub", 1, "ask for a walltime")
	for options, want := range map[string]string{
		"-h -l walltime=60":         c.Run("id -gn"),
		"-h -A mine -l walltime=60": "mine",
	} {
		if got := c.Attribute(c.Submit(options, "true"), "Account_Name"); got != want {
			t.Errorf("with %s, the account is %q", options, got)
		}
	}
}
