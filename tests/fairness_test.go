package tests

import (
	"os"
	"slices"
	"strings"
	"testing"

	"purser/tests/harness"
)

// startWithTwoUsers marks the test as parallel, starts a sandbox with policy as its [scheduler] table, and returns
// shells of root and two users.
func startWithTwoUsers(t *testing.T, options, policy string) (root, ann, bob harness.Shell) {
	t.Helper()
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root")
	}
	c := harness.Start(t, options, harness.NoLoginShell+"[scheduler]\n"+policy)
	return c.Shell, c.As("daemon"), c.As("bin")
}

// expectQueueOrder checks that exactly these jobs are idle, and that the scheduler has them in this order.
func expectQueueOrder(root harness.Shell, jobs ...string) {
	root.T.Helper()
	jobs = slices.Clone(jobs)
	for i, id := range jobs {
		jobs[i], _, _ = strings.Cut(id, ".")
	}
	order := strings.Fields(root.Run(`showq -i | awk '$1 ~ /^[0-9]/ {sub(/\*/, "", $1); print $1}'`))
	if !slices.Equal(order, jobs) {
		root.T.Fatalf("the order is %v, want %v\n%s", order, jobs, root.Run("diagnose -p"))
	}
}

func TestPriorityOrdersOnlyTheOwnersJobs(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 1 --cores 1", "")
	root.Run("qmgr -c 'set server scheduling = false'; touch order; chmod 666 order")
	bobs := bob.Submit(quietSh, "echo bob >>order")
	first := ann.Submit(quietSh, "echo first >>order")
	second := ann.Submit(quietSh, "echo second >>order")
	urgent := ann.Submit(quietSh+"-p 1023", "echo urgent >>order")
	ann.Run("qalter -p 5 " + second)
	root.Run("qmgr -c 'set server scheduling = true'")
	root.Run("purser wait " + strings.Join([]string{bobs, first, second, urgent}, " "))
	root.Expect("xargs <order", 0, "^bob urgent second first$")
}

func TestAJobsPriorityDoesNotInheritAnOlderJobsPosition(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 1 --cores 1", "weights = {fair_share = 0, wait = 0}\n")
	root.Await(ann.Submit(quietSh, "sleep 600"), "R")
	old := ann.Submit(quietSh, "true")
	bobs := bob.Submit(quietSh, "true")
	urgent := ann.Submit(quietSh+"-p 1023", "true")
	expectQueueOrder(root, bobs, urgent, old)
	ann.Run("qdel " + urgent)
	expectQueueOrder(root, old, bobs)
}

func TestAWeightForPriorityLetsUsersPassEachOther(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 1 --cores 1", "weights.job = 1\n")
	root.Await(ann.Submit(quietSh, "sleep 600"), "R")
	bobs := bob.Submit(quietSh, "true")
	urgent := ann.Submit(quietSh+"-p 1023", "true")
	expectQueueOrder(root, urgent, bobs)
}

func TestANewUserGetsTheNextFreeCore(t *testing.T) {
	// With this weight, a second of waiting counts as a week does by default.
	root, ann, bob := startWithTwoUsers(t, "--nodes 1 --cores 1", "weights.wait = 604800\n")
	const untilTold = "until [ -e go$PBS_ARRAYID ]; do sleep 0.02; done"
	array := ann.Submit(quietSh+"-t 1-1000000", untilTold)
	member := func(index string) string { return strings.Replace(array, "[]", "["+index+"]", 1) }
	root.Await(member("1"), "R")
	later := ann.Submit(quietSh, "true")
	first := bob.Submit(quietSh, untilTold)
	bob.Expect("purser why "+first, 0, "it is first in the queue order")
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
	root, ann, bob := startWithTwoUsers(t, "--nodes 1 --cores 4", "")
	root.Run("qmgr -c 'set server scheduling = false'")
	ann.Submit(quietSh+"-t 1-1000", "sleep 600")
	bob.Submit(quietSh+"-t 1-1000", "sleep 600")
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
			s := harness.NewShell(t)
			var jobs []traceJob
			for i := range 80 {
				jobs = append(jobs, traceJob{0, 1, walltime(i), hour, 1})
			}
			// The second user has no past usage at the first submission, and has some at the second.
			jobs = append(jobs, traceJob{30*hour + 600, 1, hour, hour, 2}, traceJob{50*hour + 600, 1, hour, hour, 2})
			s.Write("t.swf", traceOf(1, jobs...))
			simulate(s, "--swf t.swf")
			expectWaits(s, `0 3600 7200 .* 3000 3000`)
		})
	}
}

func TestAHeavyUsersWideJobIsNotStarved(t *testing.T) {
	t.Parallel()
	const hour = 3600
	s := harness.NewShell(t)
	// The first user has used much, and then wants both cores. Short jobs of both users keep arriving.
	jobs := []traceJob{
		{0, 2, 100 * hour, 100 * hour, 1},
		{100 * hour, 1, hour, hour, 2},
		{100*hour + 1, 2, hour, hour, 1},
	}
	for i := range 100 {
		at := 100*hour + 60 + i*hour/3
		jobs = append(jobs, traceJob{at, 1, hour / 2, hour / 2, 2}, traceJob{at, 1, 60, 60, 1})
	}
	s.Write("t.swf", traceOf(2, jobs...))
	simulate(s, "--swf t.swf")
	s.Expect(`awk -F, 'NR == 4 {print ($9 > 3600 && $9 < 11 * 3600 ? "in time" : $9)}' jobs.csv`, 0, "^in time$")
}

func TestLongJobsDoNotPassAWideJobBehindOneWithNoWalltime(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 2 --cores 2", "")
	endless := ann.Submit(quietSh, "sleep 600")
	root.Await(endless, "R")
	wide := bob.Submit(quietSh+"-l nodes=2:ppn=2,walltime=60", "true")
	long := ann.Submit(quietSh+"-l walltime=1000:00:00", "sleep 600")
	short := ann.Submit(quietSh+"-l walltime=10:00", "sleep 600")
	root.Await(short, "R")
	ann.Expect("qstat -f -1 "+long, 0, "fits now, but would not end in time with a walltime of .*: job 1 is ahead")
	ann.Run("qdel " + endless + " " + short)
	root.Finish(wide, "0")
	root.Await(long, "R")
}

func TestADistantReservationDoesNotBlockJobsWithoutAWalltime(t *testing.T) {
	root, ann, bob := startWithTwoUsers(t, "--nodes 2 --cores 2", "")
	root.Expect("pbs_rsub -R 209901010000 -D 60 -l nodes=2:ppn=2", 0, "CONFIRMED")
	root.Run("setres -s +25:00:00 -d 60 node01")
	endless := ann.Submit(quietSh+"-l nodes=2:ppn=1", "sleep 600")
	root.Await(endless, "R")

	// Nor does that job make later reservations impossible.
	root.Expect("pbs_rsub -R 209902010000 -D 60 -l nodes=2:ppn=2", 0, `CONFIRMED\n.*1 job may still run when it begins`)
	root.Expect("pbs_rstat | grep -c DG", 1, "^0$")
	root.Expect("pbs_rsub -R $(date -d '1 hour' +%Y%m%d%H%M) -D 60 -l nodes=2:ppn=2", 1, "DENIED\n.*has no walltime")

	// A near reservation keeps out jobs with no walltime. One that is already running keeps its cores when it begins.
	root.Run("setres -n near -s +23:00:00 -d 60 ALL")
	kept := bob.Submit(quietSh, "true")
	bob.Expect("qstat -f -1 "+kept, 0, "it has no walltime, so it might not end in time: reservation near.0")
	root.Run("qdel " + kept + "; releaseres near.0")
	queue, _, _ := strings.Cut(root.Run("pbs_rsub -R $(date +%Y%m%d%H%M.%S) -D 600 -U bin --hosts node01"), ".")
	inside := bob.Submit(quietSh+"-l ncpus=2 -q "+queue, "true")
	bob.Until("purser why "+inside, "ncpus.* free")
	root.Await(endless, "R")
	root.Expect("purser audit", 0, "No inconsistency found")
	ann.Run("qdel " + endless)
	root.Finish(inside, "0")
}

func TestASoftLimitLowersTheOrdinaryJobOfTwoThatStartTogether(t *testing.T) {
	policy := "preempt_order = ['requeue']\npreempt_over_soft_limit = true\nqos.now.express = true\n"
	root, ann, bob := startWithTwoUsers(t, "--nodes 1 --cores 2", policy)
	root.Run("qmgr -c 'set server max_user_run_soft = 1, scheduling = false'")
	ordinary := ann.Submit(quietSh, "sleep 600")
	express := ann.Submit(quietSh+"-l qos=now", "sleep 600")
	root.Run("qmgr -c 'set server scheduling = true'")
	root.Await(ordinary, "R")
	root.Await(bob.Submit(quietSh, "sleep 600"), "R")
	root.Await(ordinary, "Q")
	root.Expect("qstat -f -1 "+express, 0, "start_count = 1$")
}

func TestAHooksOwnPriorityIsNotMovedByFairShare(t *testing.T) {
	root, ann, _ := startWithTwoUsers(t, "--nodes 1 --cores 1", "")
	root.Run(`echo 'purser.on("priority", function(job) return #job.name end)' >$PURSER_SANDBOX/etc/hooks/length.lua`)
	root.Until("purser hook list", "priority")
	// The hook sees the first job before its owner has used anything, and the second after.
	root.Run("qmgr -c 'set server scheduling = false'")
	low := ann.Submit(quietSh+"-N a", "true")
	root.Until("purser why "+low, "^Priority 1$")
	root.Run("qrun " + ann.Submit(quietSh, "sleep 600") + "; qmgr -c 'set server scheduling = true'")
	high := ann.Submit(quietSh+"-N abc", "true")
	root.Until("purser why "+high, "^Priority 3$")
	root.Expect("purser why "+low, 0, "^Priority 1$")
	expectQueueOrder(root, high, low)
}
