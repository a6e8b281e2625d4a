package tests

import (
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"purser/tests/harness"
)

// wipeAndRestore kills the head, deletes its state, restores a backup, and starts the head again.
func wipeAndRestore(c *harness.Sandbox, file string) {
	c.T.Helper()
	c.Kill("head")
	c.Expect(`rm -r "$PURSER_SANDBOX/state/head"; purser restore `+file, 0, "^Restored the head")
	c.Restart("head")
}

func TestRestoreNeitherKillsNorRepeatsJobs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2 --cores 8", harness.NoLoginShell)
	begin := func(name, options string) string {
		job := c.Submit("-j oe -o /dev/null -N "+name+" "+options, loggedScript)
		c.PID(name + ".pid")
		return job
	}
	past := c.Submit("-N past -j oe -o /dev/null", "exit 3")
	c.Finish(past, "3")
	through := begin("through", "-l nodes=2")
	gone := begin("gone", "-l nodes=node01")
	waiting := c.Submit("-h -N waiting", loggedScript)
	started := c.Submit("-h -N started", loggedScript)
	over := c.Submit("-h -N over", "echo over >>runs")
	array := c.Submit("-h -N member -t 1-3", loggedScript)
	c.Run("qmgr -c 'create queue kept; set server comment = before'; " +
		"purser hook store spent 5; purser web token; purser backup backup")

	c.Run("touch gone.go; qmgr -c 'set server comment = after; create queue newer enabled=t,started=t'; " +
		"qrls " + started + " " + over + "; qrls -t 2 '" + array + "'")
	c.Finish(gone, "7")
	c.Finish(over, "0")
	later := begin("later", "-q newer -l nodes=2:ppn=2")
	frozen := begin("frozen", "-l nodes=node02")
	laterArray := c.Submit("-j oe -o /dev/null -N new -t 5-6", loggedScript)
	for _, name := range []string{"started", "member-2", "new-5", "new-6"} {
		c.PID(name + ".pid")
	}
	c.Run("qsig -s suspend " + frozen)
	c.Until("pbsnodes node02", "suspended = ")
	c.Expect("purser restore backup", 1, "stop the head first")

	// The nodes reconnect to the restored head one after the other.
	c.Kill("node02")
	c.Kill("node01")
	wipeAndRestore(c, "backup")
	c.Restart("node01")
	c.Await(later, "R")
	c.Expect("purser restore --release", 1, "node02 may be running some of the held jobs")
	c.Expect("purser doctor --only head", 1, "node02: the agent has not reported since the restore")
	c.Restart("node02")

	c.Expect("qmgr -c 'print server'; purser hook store", 0, `(?s)create queue kept.*comment = before.*spent = 5`)
	c.Expect("purser web tokens --json", 0, `\A\[\]$`)
	onSocket(c, "head").request("GET /v1/events?after=1-1", nil).expect(t, http.StatusGone, "restored since event 1-1")
	c.Finish(past, "3")
	c.Await(frozen, "S")
	for _, job := range []string{gone, waiting, over} {
		c.Expect("qstat -f -1 "+job, 0, `job_state = H(.*\n)*.*between the backup and the restore`)
	}
	c.Until("purser audit", "No inconsistency found")
	c.Run("qsig -s resume " + frozen + "; " +
		"for name in through started later frozen member-2 new-5 new-6; do touch $name.go; done")
	for _, job := range []string{through, started, later, frozen, "6[2]"} {
		c.Finish(job, "7")
	}
	c.Await(laterArray, "C")
	c.Expect("sort runs | uniq -c | awk '{print $1}' | uniq; wc -l <runs", 0, `\A1\n9\n\z`)

	c.Expect("qdel "+gone+" "+over+"; purser restore --release", 0, "^Released 2 jobs")
	c.Run("touch waiting.go member-1.go member-3.go; qrls " + waiting + " '" + array + "'")
	c.Finish(waiting, "7")
	c.Await(array, "C")
	c.Expect("echo true | qsub -h", 0, `^1000\d\d\.head`)

	// The nodes would refuse a head whose epoch had not risen again.
	wipeAndRestore(c, "--skip 500000 backup")
	c.Finish(c.Submit("-l nodes=2 -j oe -o /dev/null", "true"), "0")
	c.Until("purser audit", "No inconsistency found")
}

func TestJobThatEndsWithoutAHeadKeepsItsStatusThroughARestore(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Run("purser backup backup")
	job := c.Submit("-N lone", loggedScript)
	pid := c.PID("lone.pid")
	c.Kill("head")
	c.Run("touch lone.go")
	harness.AwaitDeath(t, pid)
	c.Expect("purser restore backup", 0, "The earlier state was moved to .*/head.before-")
	c.Restart("head")
	c.Finish(job, "7")
}

func TestBadBackupChangesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	job := c.Submit("-h", "true")
	c.Expect("purser backup backup; stat -c %a backup", 0, "^600$")
	c.Expect("purser backup nowhere/backup", 1, "nowhere/backup: no such file")
	c.Kill("head")
	c.Run(`head -c -9 backup >short; mkdir parts; tar -xzf backup -C parts; cd parts
		sed -i '1s/"version":3/"version":4/' state.jsonl
		tar -czf ../newer backup.json state.jsonl history.db authority.pem
		sed -i 's/"format":1/"format":2/' backup.json; tar -czf ../newest backup.json`)
	for file, says := range map[string]string{
		"short":           "the file has been cut short",
		"etc/purser.toml": "it is not a backup",
		"newer":           "version 4, and this release reads 3",
		"newest":          "version 2",
	} {
		c.Expect("purser restore "+file, 1, says)
	}
	c.Restart("head")
	c.Expect(`ls -I accounting "$PURSER_SANDBOX/state/head"; qstat `+job, 0, `(?s)\Ahead\nJob.* H batch`)
}

func TestRestoreKeepsDependentsJobsOnLateNodesAndRaisedWalltimes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	parent := c.Submit("-N parent -r n -l nodes=node01", strings.Replace(loggedScript, "exit 7", "exit 0", 1))
	child := c.Submit("-N child -l nodes=node02 -W depend=afterok:"+parent, loggedScript)
	other := c.Submit("-h -N other -W depend=afterok:"+parent, "true")
	long := c.Submit("-N long -l nodes=node02,walltime=10:00", loggedScript)
	c.PID("parent.pid")
	pid := c.PID("long.pid")
	c.Run("qmgr -c 'set server node_fail_requeue = 1'; purser backup backup; touch parent.go; " +
		"qalter -l walltime=5:00:00 " + long)
	c.PID("child.pid")
	c.Until(`ls "$PURSER_SANDBOX/state/node01/node/runs" | wc -l`, `\A0$`)
	c.Run("qmsg altered " + long)
	c.Until("cat long.e*", "altered")
	c.Run("qmgr -c 'set server node_fail_requeue = 0'")

	c.Kill("node02")
	wipeAndRestore(c, "backup")
	c.Finish(parent, "-4")
	// The head's housekeeping runs once a second. Each of these jobs waits for one more run of it.
	for range 3 {
		job := c.Submit("-l nodes=node01 -o /dev/null -j oe", "true")
		c.Until(`cat "$PURSER_SANDBOX"/state/head/accounting/*`, ";E;"+job)
	}
	c.Restart("node02")
	c.Await(child, "R")
	c.Expect("qalter -N renamed "+long+"; qstat -f "+long, 0, `job_state = R(.*\n)*.*walltime = 05:00:00`)
	c.Expect("purser restore --release; qrls "+other+"; qstat -f -1 "+other, 0,
		`job_state = H(.*\n)*.*how job 0 ended is not known`)
	if !harness.Alive(pid) {
		t.Error("the job on the late node was killed")
	}
	c.Run("touch child.go long.go")
	c.Finish(child, "7")
}

func TestRestoreKeepsFilesModesAndIds(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Run(`cd "$PURSER_SANDBOX/etc"; mkdir -m 700 secret; echo key >secret/key; echo first >note; ln -s . loop`)
	c.Expect("purser backup backup", 1, "too many levels of symbolic links")
	c.Run(`rm "$PURSER_SANDBOX/etc/loop"; purser backup backup; qmgr -c 'set server next_job_number = 7000000'`)
	c.Kill("head")
	for _, edit := range []string{"second", "third"} {
		c.Run(`cd "$PURSER_SANDBOX/etc"; rm -r secret; touch hooks/new.lua; echo ` + edit + ` >note`)
		c.Expect("purser restore backup", 0,
			`(?s)The next job number is 7000000\..*Kept \S*/hooks/new.lua, which is not in the backup`)
	}
	c.Expect(`cd "$PURSER_SANDBOX/etc"; stat -c %a secret; cat note note.orig note.orig.2`, 0,
		`\A700\nfirst\nsecond\nthird\n\z`)

	c.Run(`cd "$PURSER_SANDBOX/state/head/head"; rm -r snapshots; : >raft.db`)
	c.Expect("purser sandbox start head", 1, "its log is now empty or missing")
}

func TestRestoreKeepsAlterationsWhileTheSupervisorHangs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	job := c.Submit("-N slow -l walltime=10:00", "echo $PPID >supervisor; "+loggedScript)
	supervisor := c.PID("supervisor")
	c.Run("purser backup backup; qalter -l walltime=5:00:00 " + job + "; qsig -s suspend " + job)
	c.Until("pbsnodes node01", "suspended = ")
	harness.Stop(t, supervisor)
	wake := sync.OnceFunc(func() { harness.Check(t, syscall.Kill(supervisor, syscall.SIGCONT)) })
	defer wake()
	c.Kill("node01")
	wipeAndRestore(c, "backup")
	c.Restart("node01")
	c.Expect("qstat -f "+job, 0, `job_state = S(.*\n)*.*walltime = 05:00:00`)
	wake()
	c.Run("touch slow.go; qsig -s resume " + job)
	c.Finish(job, "7")
}

func TestRestoreKeepsTheEnvironmentOfMembersDeletedBeforeAnAlteration(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Write("hook", `purser.on("job_end", function(job) purser.store.add(job.env.V, job.count) end)`)
	c.Run(`mv hook "$PURSER_SANDBOX/etc/hooks/end.lua"`)
	c.Until("purser hook list", "job_end")
	c.Submit("-h -t 1-3 -v V=first", "true")
	c.Run("qdel '0[2]'; qalter -v V=second '0[]'; purser backup backup")
	wipeAndRestore(c, "backup")
	c.Run("qdel '0[]'")
	c.Until("purser hook store", `first = 1\nsecond = 2`)
}

func TestAnArrayOfWhichARestoreFoundOnlyPartDoesNotSucceed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	c.Run("purser backup backup")
	array := c.Submit("-j oe -o /dev/null -t 1-3%1", "echo $$ >member; until [ -e go ]; do sleep 0.02; done")
	c.PID("member")
	wipeAndRestore(c, "backup")
	c.Await("0[1]", "R")
	c.Run("touch go")
	c.Expect("purser wait '"+array+"'", 1, "")
	c.Expect("echo 'touch $PBS_O_WORKDIR/ran' | qsub -W block=true -W 'depend=afterok:"+array+"'; "+
		"test ! -e ran", 0, "")
	c.Expect("echo true | qsub -j oe -o /dev/null -W block=true -W 'depend=afternotok:"+array+"'", 0, "")
}
