package tests

import (
	"strings"
	"testing"

	"purser/tests/harness"
)

func TestAnExclusiveJobCountsAsWholeNodes(t *testing.T) {
	for name, c := range map[string]struct{ policy, setting, request string }{
		"excl":                 {"", "", "-l select=1:ncpus=1,place=excl"},
		"size":                 {"", "", "-l size=1"},
		"singlejob by request": {"", "", "-l naccesspolicy=singlejob"},
		"singlejob by node":    {"", "; set node node01,node02,node03 sharing = singlejob", ""},
		"singlejob by policy":  {"node_access = 'singlejob'\n", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			root, ann, bob := startWithTwoUsers(t, "--nodes 3 --cores 4", c.policy)
			root.Run("qmgr -c 'set server max_run_res.ncpus = \"[u:daemon=7],[u:bin=3]\"" + c.setting + "'")
			first := ann.Submit(quietSh+c.request, "sleep 600")
			second := ann.Submit(quietSh+c.request, "true")
			never := bob.Submit(quietSh+c.request, "true")
			root.Await(first, "R")
			ann.Expect("qstat -f -1 "+second, 0,
				"Not Running: user daemon is already running jobs with ncpus=4, this job needs 4 more")
			bob.Expect("qstat -f -1 "+never, 0, "comment = Can Never Run: the job counts as ncpus=4,.*whole nodes")
			ann.Run("qdel " + first)
			root.Finish(second, "0")
		})
	}
}

func TestPlacementPicksNodesThatKeepAJobWithinItsLimit(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 3 --cores 4", "node_order = 'first_fit'\n")
	root.Run("qmgr -c 'set node node03 np = 2'")
	root.Run("qmgr -c 'set server max_run_res.ncpus = [u:daemon=2], max_run_res.nodect = [u:bin=1]'")
	small := ann.Submit(quietSh+"-l select=1:ncpus=1,place=excl", "true")
	root.Finish(small, "0")
	root.Expect("qstat -f -1 "+small, 0, "exec_host = node03")
	spread := bob.Submit(quietSh+"-l procs=5", "true")
	bob.Expect("qstat -f -1 "+spread, 0, "comment = Can Never Run: the job counts as nodect=2,.*whole nodes")

	// Only the node that takes one job counts whole.
	root.Run("qmgr -c 'set node node01 sharing = singlejob; set server max_run_res.ncpus = [u:daemon=5]'")
	root.Await(ann.Submit(quietSh+"-l nodes=node01+node02", "sleep 600"), "R")
	ann.Expect("qstat -f -1 "+ann.Submit(quietSh, "true"), 0,
		"daemon is already running jobs with ncpus=5, this job needs 1 more")
}

func TestSingleuserJobsCountTheirNodeOnce(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 3 --cores 2", "node_order = 'spread'\n")
	root.Run("qmgr -c 'set server max_run_res.ncpus = [u:PBS_GENERIC=2]'")
	const private = quietSh + "-l naccesspolicy=singleuser "
	first := ann.Submit(private, "sleep 600")
	second := ann.Submit(private, "sleep 600")
	third := ann.Submit(private, "true")
	root.Await(first, "R")
	root.Await(second, "R")
	ann.Expect("qstat -f -1 "+third, 0,
		"comment = Not Running: user daemon is already running jobs with ncpus=2, this job needs 2 more")
	wide := bob.Submit(private+"-l nodes=2:ppn=1", "true")
	bob.Expect("qstat -f -1 "+wide, 0, "comment = Can Never Run: the job counts as ncpus=4,.*whole nodes")
	ann.Run("qdel " + first)
	root.Finish(third, "0")
}

func TestASingleuserNodeCountsInEachQueue(t *testing.T) {
	root, ann, _ := startWithTwoUsers(t, "--nodes 1 --cores 4", "")
	root.Run("qmgr -c 'create queue small enabled=t,started=t; set queue small max_user_res.ncpus = 1'")
	const private = quietSh + "-l naccesspolicy=singleuser "
	root.Await(ann.Submit(private, "sleep 600"), "R")
	limited := ann.Submit(private+"-q small", "sleep 600")
	ann.Expect("qstat -f -1 "+limited, 0, "comment = Can Never Run: the job counts as ncpus=4,.*whole nodes")
}

func TestPoolsCountWholeNodes(t *testing.T) {
	for _, owner := range []string{"server", "queue batch"} {
		t.Run(owner, func(t *testing.T) {
			root, ann, bob := startWithTwoUsers(t, "--nodes 3 --cores 4", "")
			root.Run("qmgr -c 'set " + owner + " resources_available.ncpus = 5'")
			const alone = quietSh + "-l ncpus=1,naccesspolicy=singlejob"
			ann.Expect("qsub -l select=2:ncpus=1,place=scatter:excl -- /bin/true", 190, "needs ncpus=8")
			first := ann.Submit(alone, "sleep 600")
			root.Await(first, "R")
			second := bob.Submit(alone, "true")
			bob.Expect("qstat -f -1 "+second, 0, "Not Running: the job needs ncpus=4, but .* has 1 of 5 free")
			third := bob.Submit(quietSh+"-l ncpus=2,walltime=60", "true")
			bob.Expect("qstat -f -1 "+third, 0, "needs ncpus=2, but .* has 1 of 5 free")
			ann.Run("qdel " + first)
			root.Finish(second, "0")

			// A reservation's own pool has only the cores, and its exclusive jobs still run.
			reserved := root.Run("pbs_rsub -R $(date +%Y%m%d%H%M.%S) -D 600 -U bin -l select=1:ncpus=4:mem=1mb")
			queue, _, _ := strings.Cut(reserved, ".")
			root.Finish(bob.Submit(alone+" -q "+queue, "true"), "0")
			root.Expect("purser audit", 0, "No inconsistency found")
		})
	}
}

func TestSingleuserCannotBypassAMaximumOrALimit(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 2 --cores 8", "")
	root.Run("qmgr -c 'set server max_run_res.ncpus = [u:daemon=4]'")
	never := ann.Submit(quietSh+"-l naccesspolicy=singleuser", "true")
	ann.Expect("qstat -f -1 "+never, 0, "comment = Can Never Run: the job counts as ncpus=8,.*whole nodes")
	root.Finish(bob.Submit(quietSh+"-l nodes=2:ppn=8", "true"), "0")

	root.Run("qmgr -c 'set queue batch resources_max.ncpus = 8'")
	bob.Expect("qsub -l nodes=2:ppn=1,naccesspolicy=singleuser -- /bin/true", 190, "resources_max of queue batch is 8")
	root.Finish(bob.Submit(quietSh+"-l naccesspolicy=singleuser", "true"), "0")
}

func TestSoftLimitsCountWholeNodes(t *testing.T) {
	policy := "preempt_order = ['requeue']\npreempt_over_soft_limit = true\n"
	root, ann, bob := startWithTwoUsers(t, "--nodes 1 --cores 4", policy)
	root.Run("qmgr -c 'set server max_run_res_soft.ncpus = [u:PBS_GENERIC=2]'")
	whole := ann.Submit(quietSh+"-l select=1:ncpus=1,place=excl", "sleep 600")
	root.Await(whole, "R")
	root.Await(bob.Submit(quietSh, "sleep 600"), "R")
	ann.Expect("purser why "+whole, 0, `would exceed the soft limit of 2 \(max_run_res_soft.ncpus`)
}

func TestSimulationCountsWholeNodes(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.Write("t.swf", traceOf(4, traceJob{0, 1, 3600, 3600, 1}))
	s.Write("etc/purser.toml", "[scheduler]\nnode_access = 'singlejob'\n")
	if r := simulate(s, "--swf t.swf --etc etc"); r.CoreHours != 4 || r.Utilization != 1 {
		t.Errorf("%+v", r.Summary)
	}
}
