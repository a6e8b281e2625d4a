//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

func TestSSHIsRefusedOrAdopted(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "", "head", "n1")
	head, n1 := n.Hosts["head"], n.Hosts["n1"]
	ann, ben := head.As("ann"), head.As("ben")
	n1.Write("sshd_config", "HostKey /run/host_key\nAuthorizedKeysFile /run/authorized\nUsePAM yes\nPidFile none\n")
	n1.Run(`ssh-keygen -q -N '' -t ed25519 -f /run/host_key && ssh-keygen -q -N '' -t ed25519 -f key && cp key.pub /run/authorized &&
		for user in ann ben; do install -o $user -m 600 key key.$user; done &&
		printf 'account required pam_exec.so quiet stdout /run/bin/purser pam\nsession required pam_exec.so quiet /run/bin/purser pam\n' >>/etc/pam.d/sshd &&
		mkdir /run/sshd && /usr/sbin/sshd -f sshd_config -E "$PWD/sshd.log"`)
	const ssh = "ssh -F none -i key.$USER -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null n1 "
	ann.Until(ssh+"true 2>&1; echo status $?", `ann has no job running on n1(.*\n)*status 255`)
	head.Run("install -m 600 key key.root; USER=root; " + ssh + "true")

	job := ann.Submit("", gate)
	head.Until("ls", job+".started")
	ben.Expect(ssh+"true", 255, "ben has no job")
	ann.Expect(ssh+"cat /proc/self/cgroup", 0, `purser-n1_\w+/0.1$`)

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
	head, ann, ben := n.Hosts["head"], n.Hosts["head"].As("ann"), n.Hosts["head"].As("ben")
	head.Run("qmgr -c 'set server query_other_jobs = true'")
	job := ann.Submit("-v SECRET=swordfish", `# swordfish`+"\n"+`umask 0; echo swordfish >$TMPDIR/x; echo ${0%/*} $TMPDIR $$ $PPID >where; `+gate)
	head.Until("ls", job+".started")
	spy := `read dir tmp pid shell <where; qstat -f ` + job + ` | grep -c job_state
		{ cat $dir/script $dir/access $tmp/x /proc/$pid/environ /proc/$shell/environ /proc/*/cmdline; qstat -f ` + job + `; grep -r '' ` + head.StateDir() + `; } 2>/dev/null | grep -ac 'sword[f]ish'`
	expect(t, finished(ben, "", spy), `^1\n0$`)
	expect(t, finished(ann, "", spy), `^1\n[1-9]\d*$`)
}

func TestOutputIsWrittenOnlyAsItsOwner(t *testing.T) {
	t.Parallel()
	n := harness.NewCluster(t, "", "head", "n1")
	n1, ann := n.Hosts["n1"], n.Hosts["head"].As("ann")
	for _, host := range n.Hosts {
		host.Run("echo precious >/run/roots")
	}
	ann.Run("mkdir own && ln -s /run/roots own/old && ln -s /run/made own/new && echo data >own/data")
	linked := ann.Submit("-o own/old -e own/new -W stageout=own/data@head:/run/roots", "echo overwritten; echo overwritten >&2")
	// This one swaps its output for a link while it runs, before Purser has its say on standard error.
	swapped := ann.Submit("-j oe -o own/swap -l walltime=2", "ln -sf /run/roots own/swap; sleep 600")
	ann.Finish(linked, "0")
	ann.Finish(swapped, "-11")
	ann.Expect("qstat -f -1 "+linked, 0, "stageout .*permission denied.*output is kept in .*permission denied; on head: .*permission denied")
	for _, host := range n.Hosts {
		host.Expect("cat /run/roots; test ! -e /run/made", 0, `\Aprecious\n\z`)
	}
	n1.As("ann").Expect("cat "+n1.StateDir()+"/node/undelivered/0.1.o", 0, "overwritten")
}

func TestOutputIsCarriedToTheSubmitHost(t *testing.T) {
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
		job := ann.Submit("-w /mnt/"+name+" -N job -e 'err.$PBS_JOBID' -W 'stagein=$TMPDIR/input@"+name+":input'", `cat $TMPDIR/input >&2; head -c 5000000 /dev/zero`)
		ann.Finish(job, "0")
		ann.Expect("cd /mnt/"+name+"; stat -c '%U %a %s' job.o*; cat err."+job, 0, `\Aann 600 5000000\nfrom `+name+`\n\z`)
	}
	n.Hosts["login"].As("ann").Expect("qsub -I -x hostname", 0, "^n1$")
	n.Hosts["n1"].Expect("ls "+head.StateDir()+"/node/undelivered", 0, `\A\z`)

	// With the submit host away for a minute, the output stays on the node.
	job := n.Hosts["login"].As("ann").Submit("-h -j oe -o /mnt/login/late", "echo late")
	n.Hosts["login"].Kill()
	head.Run("qrls " + job)
	head.Finish(job, "0")
	head.Expect("qstat -f -1 "+job, 0, "output is kept in .*; on login: login is not connected")
}
