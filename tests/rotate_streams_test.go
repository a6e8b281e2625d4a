package tests

import (
	"errors"
	"testing"

	"purser/core/platform/json"
	"purser/core/protocol/stream"
	"purser/tests/harness"
)

func TestAJobsStreamsSurviveARotationAndGetANewSecret(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	term := c.Terminal("qsub -I -S /bin/sh -d . -l nodes=2 -W stageout=result@head:" + c.Dir + "/copied")
	term.See("ready")
	// One task stays open, and others start all the time, from each node on the other.
	c.Write("wait.sh", "#!/bin/sh\necho $$ >open.pid; until [ -e enough ]; do sleep 0.05; done; echo stayed open")
	c.Write("busy.sh", "#!/bin/sh\n"+
		"until [ -e enough ]; do pbs_rsh -n node02 pbs_rsh node01 echo ok || echo failed; sleep 0.05; done >tasks")
	term.Type("cp $PURSER_ACCESS access; pbs_rsh -n node02 $PWD/wait.sh & ./busy.sh; wait\n")
	c.PID("open.pid")
	moreTasks := func() { c.Until("[ $(wc -l <tasks) -gt $(("+c.Run("wc -l <tasks")+" + 1)) ] && echo more", "more") }
	c.Until("cat tasks", "ok")
	var old stream.Access
	harness.Check(t, json.Unmarshal([]byte(c.Run("cat access")), &old))
	expectOldSecret := func(want error) {
		t.Helper()
		for _, peer := range old.Peers {
			conn, err := stream.Dial(stream.Resolve(peer, old.Head), old.Secret, stream.Open{})
			if !errors.Is(err, want) {
				t.Fatalf("the first secret gives %v at %s, want %v", err, peer, want)
			}
			if err == nil {
				_ = conn.Close()
			}
		}
	}

	// While one node's agent is down, the job keeps its secret on every node.
	c.Kill("node02")
	c.Until("pbsnodes -l", "node02")
	c.Expect("purser heads rotate", 0, "can still start tasks in these jobs: 0")
	moreTasks()
	expectOldSecret(nil)
	c.Restart("node02")
	c.Until("purser doctor --only heads", `\Aok`)
	expectOldSecret(stream.ErrWrongSecret)
	moreTasks()

	c.Expect("purser heads rotate", 0, `\AReplaced .*\nTake a new backup`)
	moreTasks()
	c.Run("touch enough")
	term.See("stayed open")
	term.Type("pbsdsh printenv HOSTNAME | sort | xargs >result; exit 3\n")
	term.Exits(0)
	c.Finish("0", "3")
	c.Expect("sort -u tasks; cat copied", 0, `\Aok\nnode01 node02\n\z`)
}
