//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

func TestSSHIsRefusedOrAdopted(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "", "head", "n1")
	head := n.Hosts["head"]
	n1 := n.Hosts["n1"]
	ann := head.As("ann")
	ben := head.As("ben")
	n1.Write("sshd_config", "HostKey /run/host_key\nAuthorizedKeysFile /run/authorized\nUsePAM yes\nPidFile none\n")
	n1.Run(`ssh-keygen -q -N '' -t ed25519 -f /run/host_key && ssh-keygen -q -N '' -t ed25519 -f key &&
		cp key.pub /run/authorized &&
		for user in ann ben; do install -o $user -m 600 key key.$user; done &&
		echo 'account required pam_exec.so quiet stdout /run/bin/purser pam' >>/etc/pam.d/sshd &&
		echo 'session required pam_exec.so quiet /run/bin/purser pam' >>/etc/pam.d/sshd &&
		mkdir /run/sshd && /usr/sbin/sshd -f sshd_config -E "$PWD/sshd.log"`)
	const ssh = "ssh -F none -i key.$USER " +
		"-o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null n1 "
	ann.Until(ssh+"true 2>&1; echo status $?", `ann has no job running on n1(.*\n)*status 255`)
	head.Run("install -m 600 key key.root; USER=root; " + ssh + "true")

	job := ann.Submit("", untilGo)
	head.Until("ls", job+".started")
	ben.Expect(ssh+"true", 255, "ben has no job")
	ann.Expect(ssh+"cat /proc/self/cgroup", 0, `purser-n1_\w+/(unbooked/)?0.1$`)

	login := ann.Terminal(ssh + `'echo in; exec -a login sleep 600'`)
	login.See(`^in\r`)
	head.Run("touch go")
	ann.Finish(job, "0")
	login.Exits(255)
	head.Expect("pgrep -cf ^login", 1, "^0$")
	ann.Expect(ssh+"true", 255, "ann has no job")
}

func TestJobsKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "", "head", "n1")
	head := n.Hosts["head"]
	ann := head.As("ann")
	ben := head.As("ben")
	head.Run("qmgr -c 'set server query_other_jobs = true'")
	job := ann.Submit("-v SECRET=swordfish",
		`# swordfish`+"\n"+`umask 0; echo swordfish >$TMPDIR/x; echo ${0%/*} $TMPDIR $$ $PPID >where; `+untilGo)
	head.Until("ls", job+".started")
	spy := `read dir tmp pid shell <where; qstat -f ` + job + ` | grep -c job_state
		{ cat $dir/script $dir/access $tmp/x /proc/$pid/environ /proc/$shell/environ /proc/*/cmdline; ` +
		`qstat -f ` + job + `; grep -r '' ` + head.StateDir() + `; } 2>/dev/null | grep -ac 'sword[f]ish'`
	expect(t, finished(ben, "", spy), `^1\n0$`)
	expect(t, finished(ann, "", spy), `^1\n[1-9]\d*$`)
}

func TestOutputIsWrittenOnlyAsItsOwner(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "", "head", "n1")
	ann := n.Hosts["head"].As("ann")
	for _, host := range n.Hosts {
		host.Run("echo precious >/run/roots")
	}
	ann.Run("mkdir own && ln -s /run/roots own/old && ln -s /run/made own/new && echo data >own/data")
	linked := ann.Submit("-o own/old -e own/new -W stageout=own/data@head:/run/roots",
		"echo overwritten; echo overwritten >&2")
	// This job replaces its output with a link while it runs, before Purser writes why it was killed.
	swapped := ann.Submit("-j oe -o own/swap -l walltime=2", "ln -sf /run/roots own/swap; sleep 600")
	ann.Finish(linked, "0")
	ann.Finish(swapped, "-11")
	ann.Expect("qstat -f -1 "+linked, 0,
		"stageout .*permission denied; it is in .*/data.0 on head; output is in .*permission denied")
	for _, host := range n.Hosts {
		host.Expect("cat /run/roots; test ! -e /run/made", 0, `\Aprecious\n\z`)
	}
	ann.Expect("cat STDIN.o0 STDIN.e0 data.0", 0, `\Aoverwritten\noverwritten\ndata\n\z`)
}

func TestOutputIsCopiedToTheSubmitHost(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, "head", "login", "n1")
	head := n.Hosts["head"]
	head.Start("--server")
	n.Hosts["login"].Join(head, "--submit")
	n.Hosts["n1"].Join(head, "")
	head.Until("pbsnodes -l all", "n1 +free")
	for _, name := range []string{"head", "login"} {
		ann := n.Hosts[name].As("ann")
		ann.Run("mkdir /mnt/" + name + " && echo from " + name + " >/mnt/" + name + "/input")
		options := "-w /mnt/" + name + " -N job -e 'err.$PBS_JOBID' -W 'stagein=$TMPDIR/input@" + name + ":input'"
		job := ann.Submit(options, `cat $TMPDIR/input >&2; head -c 5000000 /dev/zero`)
		ann.Finish(job, "0")
		ann.Expect("cd /mnt/"+name+"; stat -c '%U %a %s' job.o*; cat err."+job, 0,
			`\Aann 600 5000000\nfrom `+name+`\n\z`)
	}
	n.Hosts["login"].As("ann").Expect("qsub -I -x hostname", 0, "^n1$")
	n.Hosts["n1"].Expect("ls "+head.StateDir()+"/node/undelivered", 0, `\A\z`)

	// If the submit host is down for a minute, the node puts the output and staged files in the home directory.
	ann := n.Hosts["login"].As("ann")
	job := ann.Submit("-h -N late -o /mnt/login/late -e /mnt/login/err -W 'stageout=$TMPDIR/x@login:/mnt/login/x'",
		"echo late | tee $TMPDIR/x")
	n.Hosts["login"].Kill()
	head.Run("qrls " + job)
	head.Finish(job, "0")
	head.Expect("qstat -f -1 "+job, 0, "output is in .*/late.o3 on n1, .* on login: login is not connected")
	head.Expect("cat late.o3 late.e3 x.3", 0, `\Alate\nlate\n\z`)
}

// Each host has a /mnt of its own, in which anyone may write.
func TestOutputReachesAHostThatSharesNothing(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, "head", "login", "n1")
	head := n.Hosts["head"]
	n1 := n.Hosts["n1"]
	ann := n.Hosts["login"].As("ann")
	head.Start("--server")
	n.Hosts["login"].Join(head, "--submit")
	n1.Join(head, "")
	head.Until("pbsnodes -l all", "n1 +free")

	ann.Finish(ann.Submit("-w /mnt -N job -W umask=027 -e new/dir/err", "echo out; echo err >&2"), "0")
	ann.Expect("cd /mnt; cat job.o0 new/dir/err; stat -c '%U %a' new new/dir", 0, `\Aout\nerr\nann 750\nann 750\n\z`)

	// Where the two do share a directory, the output is there while the job runs.
	job := ann.Submit("-j oe -o made/live", "echo live; "+untilGo)
	ann.Until("cat made/live; ls -A . made | grep -c '^.purser'", `\Alive\n0$`)
	ann.Run("touch go")
	ann.Finish(job, "0")

	// A second stream, another array member or another run does not overwrite output that has been delivered.
	ann.Run("echo old >/mnt/both; rm go")
	n1.As("ann").Run("touch /mnt/both")
	ann.Finish(ann.Submit("-o /mnt/both -e /mnt/both", "echo out; echo err >&2"), "0")
	ann.Expect("cat /mnt/both", 0, `\Aout\nerr\n\z`)
	ann.Finish(ann.Submit("-t 1-3 -j oe -o /mnt/member", "echo $PBS_ARRAYID"), "0")
	ann.Expect("cat /mnt/member-*", 0, `\A1\n2\n3\n\z`)
	job = ann.Submit("-j oe -o /mnt/twice", "echo run; "+untilGo)
	ann.Until("ls", job+".started")
	head.Run("rm " + job + ".started; qrerun " + job)
	ann.Until("ls", job+".started")
	ann.Run("touch go")
	ann.Finish(job, "0")
	ann.Expect("grep -c ^run /mnt/twice", 0, "^2$")
	head.Run("sed -i '1i dialect = \"openpbs\"' /etc/purser/purser.toml")
	head.Until("qstat -x -f "+job, "job_state = F")
	ann.Until("qstat -x -f "+job, "job_state = F")
	ann.Run("echo 'echo $PBS_ARRAY_INDEX' | qsub -W block=true -J 1-3 -j oe -o /mnt/members")
	ann.Expect("sort /mnt/members", 0, `\A1\n2\n3\n\z`)

	// The home directory is the last resort.
	ann.Run("echo 'echo home' | (cd /run && qsub -W block=true -N last -j oe -o /run/x/y)")
	ann.Expect("stat -c %U last.o*; cat last.o*", 0, `\Aann\nhome\n\z`)
	n1.Expect("find /mnt "+n1.StateDir()+"/node/undelivered -mindepth 1 ! -name both", 0, `\A\z`)
}
