package tests

import (
	"os"
	"testing"

	"purser/tests/harness"
)

func TestUsersSeeNoHiddenResource(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as a user who is no manager needs root")
	}
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell)
	shell.Write("etc/hooks/site.lua", `purser.on("admit", function(job)
		if job.resources.nodes then job.resources.nodes = "1:zone=north" end
	end)`)
	c := shell.Sandbox("--etc etc --nodes 1 --dialect openpbs")
	c.Run(`qmgr -c 'create resource slots type=long,flag=hni; create resource zone type=string,flag=hi'
		qmgr -c 'set queue batch default_chunk.slots=1,default_chunk.zone=south'`)
	user := c.As("daemon")
	for _, request := range []string{"ncpus=2", "select=2", "nodes=1"} {
		job := user.Submit("-h -l "+request, "true")
		c.Expect("qstat -fw "+job, 0, `(?s)slots ?= ?1`)
		user.Expect("{ qstat -fw "+job+"; tracejob "+job+"; } | grep -c -e slots -e zone", 1, "^0$")
	}
}

func TestAnUnknownAccountNamesOnlyTheUsersOwn(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as a user who is no manager needs root")
	}
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell+`
[scheduler]
fair_share.by = "account"
accounts.open.shares = 1
accounts.own.users = ["daemon"]
accounts.theirs.users = ["bin"]
`)
	user := shell.Sandbox("--etc etc --nodes 1").As("daemon")
	user.Expect("echo true | qsub -A nosuch", 168, `there is no account "nosuch"; daemon may use own\)`)
}
