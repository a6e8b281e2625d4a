package tests

import (
	"os"
	"syscall"
	"testing"

	"purser/tests/harness"
)

const banHook = `purser.on("admit", function(job)
	for name in purser.data("banned.txt"):gmatch("%S+") do
		if job.name == name then return purser.reject("this name is banned") end
	end
end)`

// saveHooks saves some files in a head's hooks directory, all in one step.
func saveHooks(h *extraHead, files map[string]string) {
	h.T.Helper()
	h.Run("mkdir -p " + h.name + "/hooks && cp -R " + h.name + "/hooks " + h.name + "/next")
	for name, text := range files {
		h.Write(h.name+"/next/"+name, text)
	}
	h.Run("cd " + h.name + " && mv hooks old && mv next hooks && rm -r old")
}

func TestAHookSavedOnAFollowerOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 0", "dialect = 'openpbs'\n[scheduler]\nbackfill_depth = 4\n")
	c.Run("qmgr -c 'set server refuse_unrunnable = false'")
	const depth = "qmgr -c 'list sched' | grep -E 'backfill_depth|max_starve'"
	const submitBad = "qsub -N bad -- /bin/true"

	// Heads that join with the default files publish nothing.
	b := addHead(c, "b", 2, c.Shell, "127.0.0.1")
	d := addHead(c, "d", 3, c.Shell, "127.0.0.1")
	awaitRoles(c.Shell, "follower follower leader")
	c.Until("purser doctor --only heads",
		`on b differ from version 1 .* dialect, scheduler.backfill_depth\n.*config pull`)

	saveHooks(b, map[string]string{"ban.lua": banHook, "banned.txt": "bad\r\n"})
	c.Until("purser changes", `@b  policy version 2: add hooks/ban.lua, add hooks/banned.txt$`)
	saveHooks(b, map[string]string{"broken.lua": "\nif then"})
	b.Until("purser hook list", `not in force: on b: hooks/broken.lua:2: `)
	c.Until("purser doctor --only heads", `an edit on b is not published: hooks/broken.lua:2: `)
	b.Run("rm b/hooks/broken.lua")

	// The hook is still in force after the leader is lost.
	c.Kill("head")
	d.Leader()
	d.Until(submitBad+" 2>&1", "this name is banned")
	b.stop(syscall.SIGKILL)

	// An edit waits for a quorum. Files that change on a stopped head may be old ones, so they are not published.
	d.Run(`printf '[scheduler]\nmax_starve = 77\n' >>d/purser.toml`)
	d.Until("cat d/log", "will be published as soon as")
	b.Run("rm b/hooks/ban.lua")
	b.start("purser")
	d.Until(depth, `backfill_depth = 4\n.*max_starve = 77`)
	d.Until("purser doctor --only heads --etc d", `on b differ from version 3 .*hooks/ban.lua`)
	d.Expect("qstat --version", 0, "pbs_version")
	b.Write("b/hooks/banned.txt", "bad\nworse\n")
	d.Until("qsub -h -N worse -- /bin/true 2>&1", "this name is banned")

	// The first head comes back with its old files, and an edit there changes nothing else.
	c.Restart("head")
	c.Write(c.Root+"/etc/hooks/notes.txt", "unrelated\n")
	c.Until("purser config history", `\n +5 .*@head +add hooks/notes.txt$`)
	c.Expect(submitBad, 32, "this name is banned")
	c.Expect(depth, 0, "max_starve = 77")

	// An edit of an old copy is refused, because it would drop the name that the other head has added.
	d.Run("echo '# mine' >>d/purser.toml; purser config pull --etc d")
	d.Expect("cat d/purser.toml", 0, `(?s)\Adialect = "openpbs"\nname = 'd'.*backfill_depth = 4.*# mine`)
	d.Run("echo worst >>d/hooks/banned.txt")
	b.Until("qsub -h -N worst -- /bin/true 2>&1", "this name is banned")
	b.Run("echo other >>b/hooks/banned.txt")
	c.Until("purser config history", `an edit on b is not published: this head's copy of hooks/banned.txt was out`)
	b.Run("purser config pull --etc b")
	c.Run("purser config pull")
	c.Until("purser doctor --only heads", `\Aok`)
	c.Expect("purser config history --json | grep -c '\"what\"'", 0, `\A6\n`)
}

func TestAFollowerPublishesTenThousandAccounts(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 0", "")
	b := addHead(c, "b", 2, c.Shell, "127.0.0.1")
	awaitRoles(c.Shell, "leader standby")
	b.Run(`seq 10000 | sed 's/.*/[scheduler.accounts.project&]\nusers = ["user&", "root"]/' | cat b/purser.toml - >next
		mv next b/purser.toml`)
	c.Until("purser config history", `@b +add scheduler.accounts.project1, .* and 9995 more`)
	c.Expect("purser config pull; grep -c user10000 "+c.Root+"/etc/purser.toml", 0, `match version 2.*\n1\n`)
}

func TestASandboxThatIsGivenOtherFilesPublishesThem(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	shell.Write("etc/hooks/ban.lua", banHook)
	shell.Write("etc/hooks/banned.txt", "bad\n")
	shell.Run("purser sandbox --dir trial --heads 3 --nodes 0 -- true")
	shell.Expect("purser sandbox --dir trial --etc etc -- qsub -N bad -- /bin/true", 1, "this name is banned")
}

func TestOnlyRootChangesThePolicyThatBindsEveryUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root; the test of permissions covers the routes")
	}
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	manager := c.As("daemon")
	user := c.As("bin")
	c.Run("qmgr -c 'set server managers = daemon@head'")
	c.Write(c.Root+"/etc/hooks/ban.lua",
		`purser.on("admit", function(job) if job.owner == "bin" then return purser.reject("bin is banned") end end)`)
	manager.Until("purser config history", `root@head +add hooks/ban.lua`)
	const submit = "qsub -h -- /bin/true"
	user.Until(submit+" 2>&1", "bin is banned")
	manager.Run(submit)

	user.Expect("purser config history", 1, "may not list the versions")
	for _, action := range []string{"rollback 1", "pull"} {
		manager.Expect("purser config "+action, 1, "only root on a head may")
		c.On("node01").Expect("purser config "+action, 1, "only root on a head may")
	}
	manager.Expect(`mkdir -p own/hooks; : >own/purser.toml; purser config publish --etc own`, 1, "only root on a head")
	c.Run("purser config rollback")
	user.Run(submit)
	user.Until("purser doctor --only heads", `the files on head differ from the cluster's policy\n`)
	manager.Expect("purser doctor --only heads", 1, `version 3 of the policy in hooks/ban.lua`)
}
