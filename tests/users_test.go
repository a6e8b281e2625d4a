package tests

import (
	"net/http"
	"os"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

func TestUsersCannotSeeOrChangeEachOthersJobs(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root; the state machine's tests cover the same rules")
	}
	c := harness.Start(t, "--nodes 2", harness.NoLoginShell)
	// Every Linux system has these two accounts.
	owner := c.As("daemon")
	other := c.As("bin")
	job := owner.Submit("-S /bin/sh -l nodes=node01 -v SECRET=hidden -o out",
		`id -un; dirname $0 >dir; chmod 644 dir; `+untilGo)
	c.PID(job + ".pid")
	c.Expect("stat -c %U out; cat out", 0, `\Adaemon\ndaemon\n\z`)

	for _, command := range []string{
		"qdel", "qdel -W force", "qhold", "qrls", "qstat", "qstat -x", "qrerun", "qmsg hi", "qalter -N x",
	} {
		other.Expect(command+" "+job, 159, "Unauthorized Request")
	}
	other.Expect("qstat", 0, `\A\z`)
	other.Expect("cat $(cat dir)/script", 1, "Permission denied")
	other.Expect("qmgr -c 'set server scheduling = false'", 2, "Unauthorized Request")
	other.Expect("pbsnodes -o node01", 1, "Unauthorized Request")
	other.Expect("purser token", 1, "may not make tokens")
	other.Expect(`ls "$PURSER_SANDBOX/state/head/head"`, 2, "Permission denied")
	other.Expect("qterm", 2, "may not stop the server")
	other.Expect("qstop batch", 2, "Unauthorized Request")
	other.Expect("purser wait "+job, 125, "belongs to another user")
	// qdel all and purser report cover only the caller's own jobs.
	own := other.Submit("-S /bin/sh -o /dev/null -j oe -l nodes=node01", "sleep 600")
	other.Await(own, "R")
	other.Expect("qdel all; purser wait "+own+"; qselect -x; purser report --csv | cut -d, -f1,2", 0,
		`^`+own+`\nuser,jobs\nbin,1$`)
	owner.Expect("qselect -s R; purser report --csv | cut -d, -f1", 0, `\A`+job+`\nuser\n\z`)
	owner.Expect("qrerun "+job, 159, "only an operator")
	owner.Expect("qdel -W 31 "+job, 190, "from 0 to 30 seconds")
	owner.Expect("qdel -p "+job, 159, "only an operator")
	owner.Expect("qhold -h s "+job, 159, "only an operator")

	c.Run("qmgr -c 'set server query_other_jobs = true'")
	other.Expect("qstat -f "+job+" | grep -c hidden", 1, "^0$")
	owner.Expect("qstat -f -1 "+job, 0, "SECRET=hidden")

	// A compute node may act only for users with a job on it, and its root may change only that node.
	owner.Expect(`PURSER_SOCKET=$PURSER_SANDBOX/node01.sock qstat`, 0, job)
	owner.Expect(`PURSER_SOCKET=$PURSER_SANDBOX/node02.sock qstat`, 159, "has no job")
	c.Expect(`PURSER_SOCKET=$PURSER_SANDBOX/node01.sock qdel `+job, 159, "may not act on jobs")
	c.Expect(`PURSER_SOCKET=$PURSER_SANDBOX/node01.sock pbsnodes -o node02`, 1, "Unauthorized")
	c.Run(`export PURSER_SOCKET=$PURSER_SANDBOX/node02.sock; pbsnodes -o node02 && pbsnodes -c node02`)

	c.Run("qmgr -c 'set server operators = bin@head'")
	other.Expect("qmgr -c 'create queue mine'", 2, "Unauthorized Request")
	other.Run("qdel " + job)
	c.Finish(job, "271")

	c.Run("echo precious >roots; ln -s roots trap")
	job = owner.Submit("-S /bin/sh -o trap", "echo overwritten")
	c.Finish(job, "0")
	c.Expect("cat roots", 0, `\Aprecious\n\z`)
	c.Expect("qstat -f -1 "+job, 0, "output is in .*/STDIN.o2 on head, .*permission denied")
	c.Expect("stat -c %U STDIN.o2; cat STDIN.o2", 0, `\Adaemon\noverwritten\n\z`)
}

func TestNodeAccessAndFairShareApplyPerUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root; the scheduler's property test covers several")
	}
	const policy = "[scheduler]\nnode_access = 'singleuser'\nweights.fair_share = 100\n"
	c := harness.Start(t, "--nodes 1 --cores 4", harness.NoLoginShell+policy)
	heavy := c.As("daemon")
	light := c.As("bin")
	const options = "-S /bin/sh -j oe -o /dev/null "
	first := heavy.Submit(options, untilGo)
	second := heavy.Submit(options, untilGo)
	c.Await(second, "R")
	wide := heavy.Submit(options+"-l ncpus=4", "true")
	other := light.Submit(options, "true")
	light.Expect("purser why "+other, 0, "node01: in use by another user, and not shared between users\n(.*\n)*"+
		"  fair_share: 1 x weight 100 = 100\n  it is first in the queue order")
	c.Expect("showq -i", 0, `bin.*\n.*daemon`)
	light.Expect("diagnose -f | grep -c daemon", 1, "^0$")
	light.Expect("purser why "+wide, 1, "belongs to another user")
	light.Expect("qorder "+wide+" "+other, 159, "Unauthorized Request")
	light.Expect("qrun "+other, 2, "Unauthorized Request")
	c.Run("touch go")
	c.Finish(first, "0")
	c.Finish(wide, "0")
}

func TestAQoSDoesNotFollowAJobOutOfItsQueueOrAccount(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "[scheduler]\nqos.quick.queues = ['small']\nqos.paid.accounts = ['x']\n")
	c.Run("qmgr -c 'create queue small enabled=t,started=t; set server refuse_unrunnable = false'")
	user := joinFakeHost(c, "desk", "--submit").as("daemon")
	submit := func(options model.Options, qos string) model.JobRef {
		job := submission("true")
		job.Queue = options.Queue
		job.Account = options.Account
		job.Resources = []model.ResourceText{{Name: "qos", Value: qos}}
		return decodeReply[api.SubmitResponse](t, user.request("POST /v1/jobs", job)).ID
	}
	quick := submit(model.Options{Queue: "small"}, "quick")
	paid := submit(model.Options{Account: "x"}, "paid")
	user.request("POST /v1/jobs/alter", api.Alteration{Job: quick, Queue: new("batch")}).
		expect(t, http.StatusForbidden, "daemon may not use qos quick in queue batch")
	user.request("POST /v1/jobs/alter", api.Alteration{Job: paid, Account: new("y")}).
		expect(t, http.StatusForbidden, "daemon may not use qos paid with the account")
	user.request("POST /v1/jobs/alter", api.Alteration{Job: paid, Queue: new("small")}).expect(t, http.StatusOK, "")
	c.Run("qmove batch " + quick.String())
}
