package tests

import (
	"os"
	"syscall"
	"testing"

	"purser/tests/harness"
)

func TestMailFollowsTheJobsOptions(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	shell.Write("sendmail", `#!/bin/sh
		{ echo "argv: $*"; cat; } >>`+shell.Dir+"/mail\n")
	shell.Write("etc/purser.toml", harness.NoLoginShell+"[server]\nsendmail = '"+shell.Dir+"/sendmail'\n")
	c := shell.Sandbox("--etc etc --nodes 1")
	c.Run("qmgr -c 'set server mail_from = batch, mail_domain = example.org'")
	// subjects runs a job, and checks the subjects of its mail. Mail is sent in order, so it is complete once that of
	// a later job has arrived.
	subjects := func(options, script, want string) {
		t.Helper()
		c.Run(": >mail")
		c.Await(c.Submit("-j oe -o /dev/null "+options, script), "C")
		c.Submit("-j oe -o /dev/null -N last -m e", "true")
		c.Until("cat mail", `(?s)\(last\) has ended.*walltime`)
		c.Expect(`sed -n '/(last)/d; s/^Subject: .*) //p' mail | xargs`, 0, `\A`+want+`\n\z`)
	}
	subjects("", "exit 1", "")
	subjects("-m n -l walltime=1", "sleep 600", "")
	subjects("-l walltime=1", "sleep 600", "was aborted")
	c.Expect("cat mail", 0,
		`^argv: -i -f batch@example.org -- \w+@example.org\n(.*\n)*`+
			`.*walltime \d+ exceeded limit 1 \(seconds\): the job reached its walltime of 00:00:01.*\n`+
			`Exit_status=-11\n`)
	subjects("-m abe -t 1-3", "true", "has begun has ended")
	c.Expect("cat mail", 0, `Subject: PBS JOB \d+\[\]\.head \(STDIN\) has begun`)
	subjects("-m f", "true", "")
	subjects("-m f", "exit 1", "has ended")
	subjects("-m ej -t 1-2", "true", "has ended has ended has ended")
	subjects("-m be -M 'ann,ben@example.com'", "true", "has begun has ended")
	c.Expect("cat mail", 0, `^argv: -i -f batch@example.org -- ann@example.org ben@example.com\n`+
		`From: batch@example.org\nTo: ann@example.org,\n ben@example.com\n`)

	c.Expect(`echo true | qsub -M "$(printf 'a@b\nBcc: c@d')"`, 168, "control character")
	subjects(`-m e -M 'ann,-oQ/tmp,|reboot,/etc/passwd'`, "true", "has ended")
	c.Expect("head -n 1 mail", 0, `-- ann@example.org$`)
	c.Run(": >mail")
	c.Submit("-j oe -o /dev/null -m e -N 'é,Bcc:x@y'", "true")
	c.Until("cat mail", `^Subject: =\?utf-8\?q\?PBS_JOB_[!-~]*\?=.*\nAuto-Submitted`)

	c.Expect("qmgr -c 'set server mail_from = \"a b\"'", 2, "not a plain mail address")
	c.Run("qmgr -c 'set server mail_domain = never'")
	c.Expect("qstat -f "+c.Submit("-h -m e", "true"), 0,
		"no mail will be sent, because this server has mail turned off")
}

// startWithMailer starts a sandbox with a mock sendmail, which logs its calls in "tries" and appends mail to "mail". It
// rejects nobody@ for good and later@ for now, hangs on stuck@ while the file "hang" exists, and fails for everyone
// while "down" exists.
func startWithMailer(t *testing.T, options string) *harness.Sandbox {
	t.Helper()
	shell := harness.NewShell(t)
	shell.Write("sendmail", `#!/bin/sh
		cd `+shell.Dir+`
		echo "$*" >>tries
		case "$*" in
		*nobody@*) exit 67 ;;
		*later@*) exit 75 ;;
		*stuck@*) while [ -e hang ]; do sleep 0.05; done ;;
		esac
		[ ! -e down ] || exit 75
		text=$(cat) && echo "$text" >>mail
	`)
	shell.Write("etc/purser.toml", harness.NoLoginShell+"[server]\nsendmail = '"+shell.Dir+"/sendmail'\n")
	shell.Run(": >mail; : >tries")
	return shell.Sandbox("--etc etc " + options)
}

// mailSubjects is a command that prints the job's name and the event of each message.
const mailSubjects = `sed -n 's/^Subject: .*(\(.*\)) /\1 /p' mail | paste -sd,`

func TestMailOutlivesTheHead(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		heads string
		stop  func(c *harness.Sandbox, leader string)
	}{
		"stop": {"1", func(c *harness.Sandbox, leader string) {
			pid := c.Daemon(leader)
			c.Signal(leader, syscall.SIGTERM)
			harness.AwaitDeath(c.T, pid)
			c.Restart(leader)
		}},
		"kill": {"1", func(c *harness.Sandbox, leader string) {
			c.Kill(leader)
			c.Restart(leader)
		}},
		"failover": {"3", func(c *harness.Sandbox, leader string) { c.Kill(leader) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startWithMailer(t, "--nodes 1 --heads "+test.heads)
			c.Submit(quiet+"-N sent -m e", "true")
			c.Until(mailSubjects, "^sent has ended$")
			// Once the next message has been tried, the head has committed that the first was sent.
			c.Run("touch down; : >tries")
			c.Finish(c.Submit(quiet+"-N waits -m be", "true"), "0")
			c.Until("cat tries", "-i")
			test.stop(c, c.Leader())
			c.Run("rm down")
			c.Submit(quiet+"-N last -m e", "true")
			c.Until(mailSubjects, "last has ended")
			c.Expect(mailSubjects, 0, "^sent has ended,waits has begun,waits has ended,last has ended$")
		})
	}
}

func TestMailIsRetriedAndABadAddressStopsNoOther(t *testing.T) {
	t.Parallel()
	c := startWithMailer(t, "--nodes 1")
	c.Run("touch down")
	for _, address := range []string{"nobody", "later", "good"} {
		c.Finish(c.Submit(quiet+"-m e -N "+address+" -M "+address+"@example.org", "true"), "0")
	}
	c.Until("grep -c good@ tries", "^[2-9]$")
	c.Run("rm down")
	c.Until(mailSubjects, "^good has ended$")
	c.Until("grep -c later@ tries", "^[3-9]$")
	c.Expect("grep -c nobody@ tries", 0, "^1$")
}

func TestMailWaitsForAMailerThatIsMissing(t *testing.T) {
	t.Parallel()
	c := startWithMailer(t, "--nodes 1")
	c.Run("mv sendmail away")
	c.Submit(quiet+"-N waits -m e", "true")
	c.Until(`cat "$PURSER_SANDBOX"/head.log`, "will be tried again")
	c.Run("mv away sendmail")
	c.Until(mailSubjects, "^waits has ended$")
}

func TestOneUsersMailNeverHoldsUpAnothers(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root")
	}
	c := startWithMailer(t, "--nodes 1")
	c.Run("touch hang")
	defer c.Run("rm -f hang")
	flood := c.As("daemon").Submit(quiet+"-S /bin/sh -N flood -t 1-20 -m ej -M stuck@example.org", "true")
	c.Run("purser wait '" + flood + "'")
	c.Until("cat tries", "stuck@")
	c.As("bin").Submit(quiet+"-S /bin/sh -N other -m e", "true")
	c.Until(mailSubjects, "^other has ended$")
	c.Expect("grep -c stuck@ tries", 0, "^1$")
	c.Run("rm hang")
	c.Until("grep -c '^Subject.*flood' mail", "^21$")
}

func TestMailReportsTheExitStatusAsQstatDoes(t *testing.T) {
	t.Parallel()
	c := startWithMailer(t, "--nodes 1 --dialect openpbs")
	job := c.Submit(quiet+"-l walltime=1", "sleep 600")
	c.Until("cat mail", "^Exit_status=-29$")
	c.Expect("qstat -xf "+job, 0, "Exit_status = -29$")
	c.Submit(quiet+"-m f -J 1-9", "case $PBS_ARRAY_INDEX in 4 | 7) exit 3; esac")
	c.Until("cat mail", "2 of 9 subjobs did not succeed; subjobs 4,7 failed with status 3")
}

func TestAJobThatCannotStartSendsNoBeginMail(t *testing.T) {
	t.Parallel()
	c := startWithMailer(t, "--nodes 1")
	c.Submit(quiet+"-N broken -m ab -S /no/such/shell", "true")
	c.Until(mailSubjects, "aborted")
	c.Expect(mailSubjects, 0, "^broken was aborted$")
	c.Submit(quiet+"-N long -m b", "sleep 600")
	c.Until(mailSubjects, "long has begun")
}
