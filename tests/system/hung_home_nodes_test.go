//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// onEitherNode runs a test twice on a head with the nodes n1 and n2, of one core each. The cluster's node, on which
// ann's home can hang, is first n1 and then n2. other is the other node's name.
func onEitherNode(t *testing.T, test func(c homeCluster, other string)) {
	t.Parallel()
	for name, other := range map[string]string{"n1": "n2", "n2": "n1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := harness.NewCluster(t, "cores = 1", "head", "n1", "n2")
			c := homeCluster{head: n.Hosts["head"], node: n.Hosts[name]}
			c.head.Run(`sed -i -E 's|^(ann(:[^:]*){4}):[^:]*|\1:/mnt/home|' /etc/passwd`)
			c.home = serveFiles(c.node, "home", usualServer)
			n.Hosts[other].Run("mkdir /mnt/home; mount --bind home /mnt/home")
			c.ann = c.head.As("ann")
			c.ben = c.head.As("ben")
			test(c, other)
		})
	}
}

func TestAJobOnSeveralNodesWaitsForAHungHome(t *testing.T) {
	onEitherNode(t, func(c homeCluster, _ string) {
		c.home.hang()
		job := c.ann.Submit("-r n -l nodes=n1+n2 -j oe -o out", "pbsdsh -s hostname")
		c.ann.Until("purser why "+job, c.node.Name+": the file system of the owner's home does not answer")
		c.ben.Finish(c.ben.Submit("-l nodes=n1+n2", "true"), "0")

		c.home.resume()
		c.ann.Finish(job, "0")
		c.ann.Expect("cat out", 0, `\An1\nn2\n\z`)
	})
}

func TestAHomeHangsUnderAJobOnSeveralNodes(t *testing.T) {
	onEitherNode(t, func(c homeCluster, other string) {
		cause := "comment = .*" + c.node.Name + ": the file system of /mnt/home does not answer"
		start := func(task string) string {
			job := c.ann.Submit("-l nodes=n1+n2",
				`pbsdsh sh -c 'exec >>/mnt/home/out; : >$PBS_JOBID.$PBS_NODENUM; `+task+`'`)
			c.ann.Until("ls "+job+".[01] | wc -l", "^2$")
			c.home.hang()
			return job
		}
		waiting := start("until [ -e go ]; do sleep 0.05; done; hostname")
		c.ann.Run("touch go")
		c.ann.Until("qstat -f -1 "+waiting, "job_state = R(?s:.*)"+cause)
		c.home.resume()
		c.ann.Finish(waiting, "0")
		c.ann.Expect("sort home/out", 0, `\An1\nn2\n\z`)

		deleted := start("sleep 600")
		c.ann.Run("qdel " + deleted)
		c.ben.Finish(c.ben.Submit("-l nodes="+other, "true"), "0")
		c.ann.Await(deleted, "C")
		c.ann.Expect("qstat -f -1 "+deleted, 0, cause)
		c.ben.Finish(c.ben.Submit("-l nodes=n1+n2", "true"), "0")
		c.home.resume()
	})
}

// With a job_cleanup hook, the head stops the other nodes while the first still has its last steps to do.
func TestAJobThatHangsAfterItsScriptCanBeDeleted(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, "head", "n1", "n2")
	head, first := n.Hosts["head"], n.Hosts["n1"]
	head.Write("cleanup.lua", `purser.on("job_cleanup", function(job) end)`)
	head.Run("install -D -m 644 cleanup.lua /etc/purser/hooks/cleanup.lua")
	first.Write("epilogue.user", "#!/bin/sh\n: >$PBS_JOBID.started; exec sleep 600\n")
	first.Run("cp epilogue.user /etc/purser")
	project := serveFiles(first, "project", usualServer)
	head.Start("--server")
	first.Join(head, "")
	n.Hosts["n2"].Join(head, "")
	head.Until("pbsnodes -l all", `n1 +free\nn2 +free`)
	ann := head.As("ann")
	job := ann.Submit("-l nodes=n1+n2 -j oe -o /mnt/project/out", "true")
	ann.Until("ls "+job+".started", "^"+job)
	ann.Await(job, "E")
	project.hang()
	ann.Run("qdel " + job)
	ann.Await(job, "C")
	project.resume()
}
