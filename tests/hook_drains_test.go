package tests

import (
	"net/http"
	"os"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

// drainingHooks do what the store's key "do" says, and what a job's script asks for.
const drainingHooks = `purser.on("periodic", function()
  local verb, name = (purser.store.get("do") or ""):match("(%w+) (%w+)")
  if verb then
    local node = purser.node(name)
    local done, why = node[verb](node, "as told")
    purser.store.set("do", nil)
    purser.store.set("did", verb .. " " .. tostring(done) .. " " .. (why or ""))
  end
end, {every = 1})
purser.on("job_setup", function(job)
  if job.script:find("bad " .. job.node) then return purser.drain("bad for " .. job.owner) end
  job.env.SEEN = purser.store.get("secret")
end)
purser.on("node_health", function(node)
  if purser.store.get("mended") == node.name then purser.resume() end
end, {every = 1})
purser.on("job_end", function(job)
  if job.exit_status == 9 then purser.node(job.nodes[1]):drain("job " .. job.id .. " failed") end
end)
purser.on("before_run", function(job, nodes)
  if job.name == "picky" and nodes[1].name == "node01" then nodes[1]:drain("not good enough") end
end)
purser.on("admit", function(job, ctx)
  print("secret", purser.store.get("secret"))
  if job.name == "who" then purser.reject(job.owner .. " " .. job.group .. " " .. tostring(ctx.manager)) end
end)
`

func startWithDrainingHooks(t *testing.T) *harness.Sandbox {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("acting as several users needs root")
	}
	shell := harness.NewShell(t)
	shell.Write("etc/purser.toml", harness.NoLoginShell)
	shell.Write("etc/hooks/site.lua", drainingHooks)
	c := shell.Sandbox("--etc etc --nodes 2")
	c.Run("purser hook store secret swordfish")
	return c
}

// awaitOutput repeats a command until its output is as wanted.
func awaitOutput(c *harness.Sandbox, command, want string) {
	c.T.Helper()
	var got string
	matches := func() bool {
		got = c.Run(command + " | tr -s ' \\n' ' ' | sed 's/ $//'")
		return got == want
	}
	if !harness.Poll(matches) {
		c.T.Fatalf("%s prints %q, not %q", command, got, want)
	}
}

func TestHooksDrainAndResumeNodes(t *testing.T) {
	t.Parallel()
	c := startWithDrainingHooks(t)
	const options = "-S /bin/sh -j oe "
	const offline = "pbsnodes -l -n"

	// A hook on the second node reads the script and drains that node.
	job := c.As("daemon").Submit(options+"-o /dev/null -l nodes=node01+node02", "# bad node02")
	awaitOutput(c, offline, "node02 offline bad for daemon")
	c.Run("qdel " + job)
	job = c.As("bin").Submit(options+"-o seen", "echo $SEEN")
	c.Finish(job, "0")
	c.Expect("cat seen", 0, `\Aswordfish\n\z`)
	c.Run("purser hook store mended node02")
	awaitOutput(c, offline, "")
	c.Run("purser hook store mended node01")

	// The scheduler plans a start again if before_run drains its node.
	job = c.As("bin").Submit(options+"-o /dev/null -N picky", "exit 9")
	c.Finish(job, "9")
	awaitOutput(c, offline, "node01 offline not good enough node02 offline job "+job+" failed")

	// A drain that a person has taken over is not a hook's to end.
	c.Run("pbsnodes -o node02; purser hook store do 'resume node02'")
	awaitOutput(c, "(purser hook store did || true)",
		"resume false node02 is offline, and no hook's drain is the reason")
	// An edit of another attribute leaves the drain the hook's. The node's own hook has not ended it meanwhile.
	c.Run("qmgr -c 'set node node01 properties = fast'; purser hook store do 'resume node01'")
	awaitOutput(c, "purser hook store did", "resume true")
	awaitOutput(c, offline, "node02 offline job "+job+" failed")
	awaitOutput(c, `purser changes | grep -o 'hooks/.*' | tr -d :`, ""+
		"hooks/site.lua10@node02 drain node02 bad for daemon "+
		"hooks/site.lua14@node02 resume node02 hooks/site.lua20 drain node01 not good enough "+
		"hooks/site.lua17 drain node02 job "+job+" failed hooks/site.lua1 resume node01")
	c.Run("purser audit")
}

func TestHookTestChangesNothingAndGivesNoRights(t *testing.T) {
	t.Parallel()
	c := startWithDrainingHooks(t)
	c.Write("bad.sh", "# bad node01\n")
	c.Write("draft/hooks/all.lua", `purser.on("periodic", function()
  for job in purser.jobs() do job:hold("why not") end
  purser.node("node02"):drain("just so")
  purser.store.add("count", 1); purser.store.set("empty", "")
  purser.run({"touch", "`+c.Dir+`/touched"})
end)
purser.on("priority", function(job) return 7 + 1/3 end)
purser.on("node_filter", function(job, node) return node.name ~= "node01", "not that one" end)
purser.on("job_cleanup", function(job) purser.output(job.cause .. " " .. job.used.walltime) end)
purser.on("job_end", function(job) return job.nosuch end)
`)
	c.Run("chmod -R go-w draft")
	job := c.As("daemon").Submit("-S /bin/sh -j oe -o /dev/null -a 209901010000", "true")
	const snapshot = "pbsnodes -l -n; purser changes; purser hook store; qstat"
	before := c.Run(snapshot)

	c.Expect("purser hook test --etc draft -- -l walltime=90 bad.sh", 0, `\Aaccepted in queue batch
priority hooks/all.lua:7
  set priority = 7\.333 \(was .*\)
node_filter hooks/all.lua:8
  rule out node01: not that one.*
job_cleanup hooks/all.lua:9 on node02
  add to the output: exited 90
job_end hooks/all.lua:10
  failed: hooks/all.lua:10: job has no field "nosuch".*
periodic hooks/all.lua:1
  not run: touch .*
  hold job 0: why not
  drain node02: just so
  store: count \+= 1
  store: empty = ""
\z`)
	c.Expect("purser hook test --etc draft --event job_end -- bad.sh", 1, "failed: ")
	c.Expect("purser hook test --etc draft --event periodic", 0, `\Aperiodic`)
	c.Expect("purser hook test --event job_setup -- bad.sh", 0, "drain node01: bad for root\n  requeue the job")
	c.Expect("purser hook test --event job_setup --node node02 -- bad.sh", 0, "set env.SEEN = swordfish")
	c.Expect("purser hook test --event jobend -- bad.sh", 1, "job_end")
	c.Expect("purser hook test --user bin -- -N who bad.sh", 1, `\Arejected: bin bin false\n`)
	c.Expect("purser hook test --user no-such-user -- bad.sh", 1, "no-such-user")

	user := c.As("bin")
	user.Expect("purser hook test -- bad.sh", 0, `\Aaccepted in queue batch\n\z`)
	user.Expect("purser hook test --user bin -- -N who bad.sh", 1, `\Arejected: bin bin false\n\z`)
	for _, options := range []string{"--user daemon", "--etc draft", "--event job_setup", "--node node01"} {
		user.Expect("purser hook test "+options+" -- bad.sh", 1, "may not test")
	}
	user.Expect("purser hook test --event periodic", 1, "may not test")

	if after := c.Run(snapshot); after != before {
		t.Errorf("the tests changed\n%s\nto\n%s", before, after)
	}
	c.Expect("test -e touched", 1, "")
	c.Run("qdel " + job)
}

func TestANodesHooksReachOnlyThatNodeAndItsJobs(t *testing.T) {
	t.Parallel()
	s, rogue, own, foreign := newSiteWithRogue(t)
	root := rogue.as("root")
	const scriptRoute = "POST /v1/hooks/node/script"
	script := decodeReply[api.NodeScript](t, root.request(scriptRoute, api.NodeScriptRead{Job: own.Job})).Script
	if string(script) != "own script" {
		t.Errorf("the script is %q", script)
	}
	root.request(scriptRoute, api.NodeScriptRead{Job: foreign.Job}).
		expect(t, http.StatusNotFound, "not running on rogue")

	const drainRoute = "POST /v1/hooks/node/drain"
	drain := api.NodeDrain{By: "hooks/a.lua:1", Reason: "broken"}
	free := model.Change{
		Verb:  model.Set,
		Kind:  model.NodeKind,
		Names: []string{"rogue"},
		Edits: []model.Edit{{Attribute: "state", Op: model.Assign, Value: "free"}},
	}
	root.request(drainRoute, drain).expect(t, http.StatusOK, `\A\{\}`)
	s.Expect("pbsnodes -l offline", 0, `\Arogue +offline\n\z`)
	// Root on the node may end the drain of the node's hook, but not an operator's.
	root.request("POST /v1/settings", free).expect(t, http.StatusOK, "")
	s.Expect("pbsnodes -l offline", 0, `\A\z`)
	root.request(drainRoute, drain).expect(t, http.StatusOK, `\A\{\}`)
	s.Run("pbsnodes -o rogue")
	root.request("POST /v1/settings", free).expect(t, http.StatusForbidden, "an operator has taken offline")
	root.request(drainRoute, api.NodeDrain{By: drain.By, Resume: true}).expect(t, http.StatusOK, "no hook's drain")
	s.Expect("pbsnodes -l offline", 0, `\Arogue +offline\n\z`)
}
