package tests

import (
	"os"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// silent is the options of a job whose output nobody reads.
const silent = "-S /bin/sh -j oe -o /dev/null "

// sharedCluster starts a sandbox with no policy but that given, and two real users.
func sharedCluster(t *testing.T, options, policy string) (root, ann, bob harness.Shell) {
	t.Helper()
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root")
	}
	c := harness.Start(t, options, harness.Quick+"[scheduler]\n"+policy)
	return c.Shell, c.As("daemon"), c.As("bin")
}

// expectLine compares the idle jobs, in the scheduler's order, with some ids.
func expectLine(root harness.Shell, jobs ...string) {
	root.T.Helper()
	jobs = slices.Clone(jobs)
	for i, id := range jobs {
		jobs[i], _, _ = strings.Cut(id, ".")
	}
	line := strings.Fields(root.Run(`showq -i | awk '$1 ~ /^[0-9]/ {sub(/\*/, "", $1); print $1}'`))
	if !slices.Equal(line, jobs) {
		root.T.Fatalf("the line is %v, want %v\n%s", line, jobs, root.Run("diagnose -p"))
	}
}

func TestPriorityOrdersOnlyTheOwnersJobs(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 1 --cores 1", "")
	root.Run("qmgr -c 'set server scheduling = false'; touch order; chmod 666 order")
	bobs := bob.Submit(silent, "echo bob >>order")
	first := ann.Submit(silent, "echo first >>order")
	second := ann.Submit(silent, "echo second >>order")
	urgent := ann.Submit(silent+"-p 1023", "echo urgent >>order")
	ann.Run("qalter -p 5 " + second)
	root.Run("qmgr -c 'set server scheduling = true'")
	root.Run("purser wait " + strings.Join([]string{bobs, first, second, urgent}, " "))
	root.Expect("xargs <order", 0, "^bob urgent second first$")
}

func TestAnOldJobLendsNoPlaceToANewOne(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 1 --cores 1", "weights = {fair_share = 0, wait = 0}\n")
	root.Await(ann.Submit(silent, "sleep 600"), "R")
	old := ann.Submit(silent, "true")
	bobs := bob.Submit(silent, "true")
	urgent := ann.Submit(silent+"-p 1023", "true")
	expectLine(root, bobs, urgent, old)
	ann.Run("qdel " + urgent)
	expectLine(root, old, bobs)
}

func TestAWeightForPriorityLetsUsersPassEachOther(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 1 --cores 1", "weights.job = 1\n")
	root.Await(ann.Submit(silent, "sleep 600"), "R")
	bobs := bob.Submit(silent, "true")
	urgent := ann.Submit(silent+"-p 1023", "true")
	expectLine(root, urgent, bobs)
}

func TestANewcomerGetsTheNextFreeCore(t *testing.T) {
	// With this weight, a second of waiting counts as a week does by default.
	root, ann, bob := sharedCluster(t, "--nodes 1 --cores 1", "weights.wait = 604800\n")
	const untilTold = "until [ -e go$PBS_ARRAYID ]; do sleep 0.02; done"
	array := ann.Submit(silent+"-t 1-1000000", untilTold)
	member := func(index string) string { return strings.Replace(array, "[]", "["+index+"]", 1) }
	root.Await(member("1"), "R")
	later := ann.Submit(silent, "true")
	first := bob.Submit(silent, untilTold)
	bob.Expect("purser why "+first, 0, "no waiting job comes first")
	root.Run("touch go1")
	root.Await(first, "R")

	// The owner's later job stays behind the array.
	root.Run("touch go")
	root.Await(member("2"), "R")
	root.Run("touch go2")
	root.Await(member("3"), "R")
	root.Await(later, "Q")
}

func TestUsersShareTheCoresThatComeFreeTogether(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 1 --cores 4", "")
	root.Run("qmgr -c 'set server scheduling = false'")
	ann.Submit(silent+"-t 1-1000", "sleep 600")
	bob.Submit(silent+"-t 1-1000", "sleep 600")
	root.Run("qmgr -c 'set server scheduling = true'")
	root.Until(`showq -r | awk '$2 == "R" {print $7}' | sort | xargs`, "^bin bin daemon daemon$")
}

func TestABacklogDoesNotOutgrowFairShare(t *testing.T) {
	t.Parallel()
	const hour = 3600
	for name, walltime := range map[string]func(int) int{
		"alike":  func(int) int { return hour },
		"unlike": func(i int) int { return hour + i },
	} {
		t.Run(name, func(t *testing.T) {
			s := harness.Outside(t)
			var jobs []traced
			for i := range 80 {
				jobs = append(jobs, traced{0, 1, walltime(i), hour, 1})
			}
			// The second user is a newcomer only the first time.
			jobs = append(jobs, traced{30*hour + 600, 1, hour, hour, 2}, traced{50*hour + 600, 1, hour, hour, 2})
			s.Write("t.swf", traceOf(1, jobs...))
			simulated(s, "--swf t.swf")
			expectWaits(s, `0 3600 7200 .* 3000 3000`)
		})
	}
}

func TestAHeavyUsersWideJobIsNotStarved(t *testing.T) {
	t.Parallel()
	const hour = 3600
	s := harness.Outside(t)
	// The first user has had much, and then wants both cores. Its own short jobs, and the second user's, keep coming.
	jobs := []traced{{0, 2, 100 * hour, 100 * hour, 1}, {100 * hour, 1, hour, hour, 2}, {100*hour + 1, 2, hour, hour, 1}}
	for i := range 100 {
		at := 100*hour + 60 + i*hour/3
		jobs = append(jobs, traced{at, 1, hour / 2, hour / 2, 2}, traced{at, 1, 60, 60, 1})
	}
	s.Write("t.swf", traceOf(2, jobs...))
	simulated(s, "--swf t.swf")
	s.Expect(`awk -F, 'NR == 4 {print ($9 > 3600 && $9 < 11 * 3600 ? "in time" : $9)}' jobs.csv`, 0, "^in time$")
}

func TestLongJobsDoNotPassAWideJobBehindOneWithNoWalltime(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 2 --cores 2", "")
	endless := ann.Submit(silent, "sleep 600")
	root.Await(endless, "R")
	wide := bob.Submit(silent+"-l nodes=2:ppn=2,walltime=60", "true")
	long := ann.Submit(silent+"-l walltime=1000:00:00", "sleep 600")
	short := ann.Submit(silent+"-l walltime=10:00", "sleep 600")
	root.Await(short, "R")
	ann.Expect("qstat -f -1 "+long, 0, "there is room now, but not for its walltime: job 1 is ahead")
	ann.Run("qdel " + endless + " " + short)
	root.Finish(wide, "0")
	root.Await(long, "R")
}

func TestADistantReservationKeepsNoJobFromAnIdleCluster(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 2 --cores 2", "")
	root.Expect("pbs_rsub -R 209901010000 -D 60 -l nodes=2:ppn=2", 0, "CONFIRMED")
	root.Run("setres -s +25:00:00 -d 60 node01")
	endless := ann.Submit(silent+"-l nodes=2:ppn=1", "sleep 600")
	root.Await(endless, "R")

	// Nor does that job make later reservations impossible.
	root.Expect("pbs_rsub -R 209902010000 -D 60 -l nodes=2:ppn=2", 0, `CONFIRMED\n.*1 job may still run when it begins`)
	root.Expect("pbs_rstat | grep -c DG", 1, "^0$")
	root.Expect("pbs_rsub -R $(date -d '1 hour' +%Y%m%d%H%M) -D 60 -l nodes=2:ppn=2", 1, "DENIED\n.*has no walltime")

	// A near one keeps such jobs out. When it opens, the job that is there runs on, and keeps its cores.
	root.Run("setres -n near -s +23:00:00 -d 60 ALL")
	kept := bob.Submit(silent, "true")
	bob.Expect("qstat -f -1 "+kept, 0, "there is room now, but it has no walltime, and reservation near.0")
	root.Run("qdel " + kept + "; releaseres near.0")
	queue, _, _ := strings.Cut(root.Run("pbs_rsub -R $(date +%Y%m%d%H%M.%S) -D 600 -U bin --hosts node01"), ".")
	inside := bob.Submit(silent+"-l ncpus=2 -q "+queue, "true")
	bob.Until("purser why "+inside, "short of ncpus")
	root.Await(endless, "R")
	root.Expect("purser audit", 0, "The books balance")
	ann.Run("qdel " + endless)
	root.Finish(inside, "0")
}

func TestAJobCountsForAllThatItKeeps(t *testing.T) {
	for name, c := range map[string]struct{ policy, setting, request string }{
		"excl":                 {"", "", "-l select=1:ncpus=1,place=excl"},
		"size":                 {"", "", "-l size=1"},
		"singlejob by request": {"", "", "-l naccesspolicy=singlejob"},
		"singlejob by node":    {"", "; set node node01,node02,node03 sharing = singlejob", ""},
		"singlejob by policy":  {"node_access = 'singlejob'\n", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			root, ann, bob := sharedCluster(t, "--nodes 3 --cores 4", c.policy)
			root.Run("qmgr -c 'set server max_run_res.ncpus = \"[u:daemon=7],[u:bin=3]\"" + c.setting + "'")
			first := ann.Submit(silent+c.request, "sleep 600")
			second := ann.Submit(silent+c.request, "true")
			never := bob.Submit(silent+c.request, "true")
			root.Await(first, "R")
			ann.Expect("qstat -f -1 "+second, 0, "Not Running: user daemon runs ncpus=4, and 4 more would pass")
			bob.Expect("qstat -f -1 "+never, 0, "comment = Can Never Run: it would keep ncpus=4 by itself")
			ann.Run("qdel " + first)
			root.Finish(second, "0")
		})
	}
}

func TestALimitLeadsToNodesOnWhichAJobCountsForLess(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 3 --cores 4", "node_order = 'first_fit'\n")
	root.Run("qmgr -c 'set node node03 np = 2'")
	root.Run("qmgr -c 'set server max_run_res.ncpus = [u:daemon=2], max_run_res.nodect = [u:bin=1]'")
	small := ann.Submit(silent+"-l select=1:ncpus=1,place=excl", "true")
	root.Finish(small, "0")
	root.Expect("qstat -f -1 "+small, 0, "exec_host = node03")
	spread := bob.Submit(silent+"-l procs=5", "true")
	bob.Expect("qstat -f -1 "+spread, 0, "comment = Can Never Run: it would keep nodect=2 by itself")

	// Only the node that takes one job counts whole.
	root.Run("qmgr -c 'set node node01 sharing = singlejob; set server max_run_res.ncpus = [u:daemon=5]'")
	root.Await(ann.Submit(silent+"-l nodes=node01+node02", "sleep 600"), "R")
	ann.Expect("qstat -f -1 "+ann.Submit(silent, "true"), 0, "user daemon runs ncpus=5, and 1 more would pass")
}

func TestJobsThatKeepANodeToOneUserCountItOnce(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 3 --cores 2", "node_order = 'spread'\n")
	root.Run("qmgr -c 'set server max_run_res.ncpus = [u:PBS_GENERIC=2]'")
	const private = silent + "-l naccesspolicy=singleuser "
	first, second := ann.Submit(private, "sleep 600"), ann.Submit(private, "sleep 600")
	third := ann.Submit(private, "true")
	root.Await(first, "R")
	root.Await(second, "R")
	ann.Expect("qstat -f -1 "+third, 0, "comment = Not Running: user daemon runs ncpus=2, and 2 more would pass")
	wide := bob.Submit(private+"-l nodes=2:ppn=1", "true")
	bob.Expect("qstat -f -1 "+wide, 0, "comment = Can Never Run: it would keep ncpus=4 by itself")
	ann.Run("qdel " + first)
	root.Finish(third, "0")
}

func TestANodeThatIsKeptInOneQueueCountsAgainInAnother(t *testing.T) {
	root, ann, _ := sharedCluster(t, "--nodes 1 --cores 4", "")
	root.Run("qmgr -c 'create queue small enabled=t,started=t; set queue small max_user_res.ncpus = 1'")
	const private = silent + "-l naccesspolicy=singleuser "
	root.Await(ann.Submit(private, "sleep 600"), "R")
	limited := ann.Submit(private+"-q small", "sleep 600")
	ann.Expect("qstat -f -1 "+limited, 0, "comment = Can Never Run: it would keep ncpus=4 by itself")
}

func TestPoolsCountWholeNodes(t *testing.T) {
	for _, owner := range []string{"server", "queue batch"} {
		t.Run(owner, func(t *testing.T) {
			root, ann, bob := sharedCluster(t, "--nodes 3 --cores 4", "")
			root.Run("qmgr -c 'set " + owner + " resources_available.ncpus = 5'")
			const alone = silent + "-l ncpus=1,naccesspolicy=singlejob"
			ann.Expect("qsub -l select=2:ncpus=1,place=scatter:excl -- /bin/true", 190, "needs ncpus=8")
			first := ann.Submit(alone, "sleep 600")
			root.Await(first, "R")
			second := bob.Submit(alone, "true")
			bob.Expect("qstat -f -1 "+second, 0, "Not Running: needs ncpus=4, and .* has 1 of 5 free")
			third := bob.Submit(silent+"-l ncpus=2,walltime=60", "true")
			bob.Expect("qstat -f -1 "+third, 0, "needs ncpus=2, and .* has 1 of 5 free")
			ann.Run("qdel " + first)
			root.Finish(second, "0")

			// A reservation's own pool has only the cores, and its exclusive jobs still run.
			reserved := root.Run("pbs_rsub -R $(date +%Y%m%d%H%M.%S) -D 600 -U bin -l select=1:ncpus=4:mem=1mb")
			queue, _, _ := strings.Cut(reserved, ".")
			root.Finish(bob.Submit(alone+" -q "+queue, "true"), "0")
			root.Expect("purser audit", 0, "The books balance")
		})
	}
}

func TestSingleuserIsNoWayRoundAMaximumOrALimit(t *testing.T) {
	root, ann, bob := sharedCluster(t, "--nodes 2 --cores 8", "")
	root.Run("qmgr -c 'set server max_run_res.ncpus = [u:daemon=4]'")
	never := ann.Submit(silent+"-l naccesspolicy=singleuser", "true")
	ann.Expect("qstat -f -1 "+never, 0, "comment = Can Never Run: it would keep ncpus=8")
	root.Finish(bob.Submit(silent+"-l nodes=2:ppn=8", "true"), "0")

	root.Run("qmgr -c 'set queue batch resources_max.ncpus = 8'")
	bob.Expect("qsub -l nodes=2:ppn=1,naccesspolicy=singleuser -- /bin/true", 190, "resources_max of queue batch is 8")
	root.Finish(bob.Submit(silent+"-l naccesspolicy=singleuser", "true"), "0")
}

func TestSoftLimitsCountWholeNodes(t *testing.T) {
	policy := "preempt_order = ['requeue']\npreempt_over_soft_limit = true\n"
	root, ann, bob := sharedCluster(t, "--nodes 1 --cores 4", policy)
	root.Run("qmgr -c 'set server max_run_res_soft.ncpus = [u:PBS_GENERIC=2]'")
	whole := ann.Submit(silent+"-l select=1:ncpus=1,place=excl", "sleep 600")
	root.Await(whole, "R")
	root.Await(bob.Submit(silent, "sleep 600"), "R")
	ann.Expect("purser why "+whole, 0, "would pass max_run_res_soft.ncpus = 2")
}

func TestASoftLimitLowersTheOrdinaryJobOfTwoThatStartTogether(t *testing.T) {
	policy := "preempt_order = ['requeue']\npreempt_over_soft_limit = true\nqos.now.express = true\n"
	root, ann, bob := sharedCluster(t, "--nodes 1 --cores 2", policy)
	root.Run("qmgr -c 'set server max_user_run_soft = 1, scheduling = false'")
	ordinary := ann.Submit(silent, "sleep 600")
	express := ann.Submit(silent+"-l qos=now", "sleep 600")
	root.Run("qmgr -c 'set server scheduling = true'")
	root.Await(ordinary, "R")
	root.Await(bob.Submit(silent, "sleep 600"), "R")
	root.Await(ordinary, "Q")
	root.Expect("qstat -f -1 "+express, 0, "start_count = 1$")
}

func TestSimulationCountsWholeNodes(t *testing.T) {
	t.Parallel()
	s := harness.Outside(t)
	s.Write("t.swf", traceOf(4, traced{0, 1, 3600, 3600, 1}))
	s.Write("etc/purser.toml", "[scheduler]\nnode_access = 'singlejob'\n")
	if r := simulated(s, "--swf t.swf --etc etc"); r.CoreHours != 4 || r.Utilization != 1 {
		t.Errorf("%+v", r.Summary)
	}
}

func TestAHooksOwnPriorityIsNotMovedByFairShare(t *testing.T) {
	root, ann, _ := sharedCluster(t, "--nodes 1 --cores 1", "")
	root.Run(`echo 'purser.on("priority", function(job) return #job.name end)' >$PURSER_SANDBOX/etc/hooks/length.lua`)
	root.Until("purser hook list", "priority")
	// The first job is judged before its owner has used anything, and the second after.
	root.Run("qmgr -c 'set server scheduling = false'")
	low := ann.Submit(silent+"-N a", "true")
	root.Until("purser why "+low, "^Priority 1$")
	root.Run("qrun " + ann.Submit(silent, "sleep 600") + "; qmgr -c 'set server scheduling = true'")
	high := ann.Submit(silent+"-N abc", "true")
	root.Until("purser why "+high, "^Priority 3$")
	root.Expect("purser why "+low, 0, "^Priority 1$")
	expectLine(root, high, low)
}
