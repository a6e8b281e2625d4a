//go:build system

package system

import (
	"os"
	"testing"

	"purser/tests/harness"
)

// rpmCluster is a head and two nodes with systemd. Version 1.0.0 of the RPM is in /share, and 1.0.1 in /share/next.
type rpmCluster struct {
	head, n1, n2, ann harness.Shell
	all               []harness.Shell
}

// TestRPMLifecycle follows a packaged cluster from installation to removal. Each step builds on the one before.
func TestRPMLifecycle(t *testing.T) {
	hosts := bootWithPackages(t, "head", "node01", "node02")
	c := &rpmCluster{head: hosts["head"], n1: hosts["node01"], n2: hosts["node02"]}
	c.ann = userShell(c.head, "ann")
	c.all = []harness.Shell{c.head, c.n1, c.n2}
	// On node02, another batch system is installed already.
	c.n2.Run("echo other >/usr/bin/qstat; mkdir -p /opt/pbs/bin; touch /opt/pbs/bin/qselect")
	runOnHosts(t, hosts, installPage, installation(t).Steps)
	c.checkAUserFromNSS()
	c.checkWhatIsInstalled()
	c.checkUnits()
	c.restartAndUpgradeUnderJobs()
	c.rebootNodes()
	c.restoreFromNothing()
	c.enrolWithoutADisk()
	c.remove()
}

// userShell returns a user's shell on a host, in their home directory.
func userShell(host harness.Shell, user string) harness.Shell {
	shell := host.As(user)
	shell.Prefix = append(shell.Prefix, "env", "-C", "/share/"+user, "HOME=/share/"+user)
	return shell
}

func (c *rpmCluster) checkAUserFromNSS() {
	ben := userShell(c.head, "ben")
	c.n1.Expect("grep -c ben /etc/passwd", 1, "^0$")
	ben.Expect(`echo 'pbsdsh -u id -un' | qsub -z -l nodes=2 -o out -W block=true; cat out`, 0, `\Aben\nben\n\z`)
}

// licenceNotices matches the notices of Go and of one linked module.
const licenceNotices = `(?s)Go \(standard library and runtime\).*github.com/hashicorp/raft v`

func (c *rpmCluster) checkWhatIsInstalled() {
	c.n2.Expect("cat /usr/bin/qstat; readlink /usr/bin/qselect /usr/bin/qsub; /usr/lib/purser/bin/qstat -B", 0,
		`\Aother\n/usr/lib/purser/bin/qsub\nServer`)
	c.n1.Expect("zcat /usr/share/man/man1/qsub.1.gz", 0, `^purser-qsub \\- Submit`)
	c.head.Expect(`bash -c '. /usr/share/bash-completion/completions/pbsnodes; complete -p pbsnodes
		try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _purser; echo "${COMPREPLY[*]}"; }
		try purser re; try pbsnodes -o n; try purser token --r; try qsub -q ""'`, 0,
		"_purser pbsnodes\nretry report reboot restore releaseres releasehold\n"+
			"node01 node02\n--replace --revoke\nbatch\n")
	c.n1.Expect("cat /usr/share/licenses/purser/THIRD-PARTY-NOTICES", 0, licenceNotices)
	c.n1.Run(`ls $(sed -n 's/^Documentation=.*file://p' /usr/lib/systemd/system/purser-*.service)`)
	c.head.Run("purser hook check /etc/purser/policies/group-access && test -f /usr/lib/firewalld/services/purser.xml")
	c.ann.Expect("purser sandbox -- sh -c 'echo hostname | qsub -o sandboxed -W block=true; cat sandboxed'", 0,
		`\A0.head\nhead\n\z`)
	for _, host := range c.all {
		// These hosts have no cgroup controllers. TestGuest covers those.
		host.Expect("purser doctor | grep -v '^ok\\|^ '", 0,
			`\AFAIL  cgroups: n.*: jobs get no cgroup for memory or cpuset\n\z`)
	}
}

func (c *rpmCluster) checkUnits() {
	c.head.Expect("systemd-analyze verify purser-server.service purser-agent.service 2>&1 | grep -v 'man '", 1, `\A\z`)
	c.head.Until("systemctl status purser-server",
		`Status: "Jobs: 0 running, 0 waiting. Nodes: 2 up, 0 down, 0 offline."`)
	c.n1.Until("systemctl status purser-agent", `Status: "Jobs here: 0. Connected to head:15100."`)
	c.head.Until("journalctl -o cat PURSER_JOB=0 PURSER_USER=ann PURSER_NODE=node01 PURSER_NODE=node02",
		`(?s)^job started job=0 .*^job ended .*status=0`)

	c.head.Run("systemctl reload purser-server; echo 'dialekt = 1' >>/etc/purser/purser.toml")
	c.head.Expect("systemctl reload purser-server", 1, "failed")
	c.head.Run("sed -i '$d' /etc/purser/purser.toml; echo '# mine' >>/etc/purser/purser.toml; " +
		"echo '-- mine' >/etc/purser/hooks/mine.lua; systemctl reload purser-server")

	// Under the restrictions of its unit, the head can still run hooks, send mail and write users' output.
	c.head.Run(`printf '#!/bin/sh\ncat >>/share/mail\n' >/usr/sbin/sendmail; chmod +x /usr/sbin/sendmail
		echo 'purser.on("admit", function(job, ctx) job.account = ctx.user.groups[1] end)' >/etc/purser/hooks/mine.lua`)
	c.ann.Until("purser hook test -- -N x", "set account = ann")
	c.ann.Submit("-m e -j oe -o /dev/null", "true")
	c.head.Until("cat mail", "^Exit_status=0")
	c.ann.Expect("mkdir /tmp/only-here; echo 'echo carried' | qsub -z -o /tmp/only-here/out -W block=true; "+
		"cat /tmp/only-here/out", 0, `\Acarried\n\z`)

	c.head.Run(`mkdir /etc/systemd/system/purser-agent.service.d
		printf '[Service]\nLimitNOFILE=777:4096\nLimitSTACK=4M:infinity\nNice=3\nOOMScoreAdjust=100\nTasksMax=60\n' \
			>/etc/systemd/system/purser-agent.service.d/tight.conf
		systemctl daemon-reload; systemctl enable --now purser-agent`)
	const showLimits = `echo 'ulimit -n; ulimit -s; cat /proc/self/oom_score_adj /proc/self/cgroup' | ` +
		`qsub -z -l nodes=head,mem=200mb -o limits -W block=true; cat limits`
	c.ann.Expect(showLimits, 0, `\A(4096|32768)\nunlimited\n0\n(.*\n)*0::.*/purser-head_\w+\.scope/`)
	c.head.Run("pbsnodes -o head")
}

// begin starts a job that appends a line to the file NAME at each run, and exits with 7 once NAME.go exists.
func (c *rpmCluster) begin(name, options string) string {
	c.head.T.Helper()
	script := "echo run >>" + name + "; until [ -e " + name + ".go ]; do sleep 0.05; done; pbsdsh -u true && exit 7"
	job := c.ann.Submit("-j oe -o /dev/null -N "+name+" "+options, script)
	c.ann.Until("cat "+name, "run")
	return job
}

// end lets a job from begin finish, and checks how many times it ran.
func (c *rpmCluster) end(name, job, runs string) {
	c.head.T.Helper()
	c.ann.Run("touch " + name + ".go")
	c.ann.Finish(job, "7")
	c.ann.Expect("wc -l <"+name, 0, "^"+runs+"$")
}

func (c *rpmCluster) restartAndUpgradeUnderJobs() {
	wide := c.begin("wide", "-l nodes=node01+node02")
	brief := c.begin("brief", "-l nodes=node02")
	units := []string{"purser-server", "purser-agent", "purser-agent"}
	for i, host := range c.all {
		dir := "/run/systemd/system/" + units[i] + ".service.d"
		host.Run(`mkdir -p ` + dir + `; printf '[Service]\nWatchdogSec=5\nRestartSec=0\n' >` + dir + `/quick.conf
			systemctl daemon-reload; systemctl restart ` + units[i])
	}
	for i, host := range c.all {
		host.Run("kill -STOP $(systemctl show -p MainPID --value " + units[i] + ")")
	}
	c.ann.Run("touch brief.go")
	for i, host := range c.all {
		host.Until("journalctl -o cat -u "+units[i], `(?s)Watchdog timeout.*Started`)
		host.Run("rm -r /run/systemd/system/" + units[i] + ".service.d; rpm -U next/purser-*.rpm")
	}
	c.head.Until("purser doctor --only head,versions; qstat -Bf", `(?s)ok    head\nok    versions.*pbs_version = 1.0.1`)
	c.head.Expect("tail -n 1 /etc/purser/purser.toml; ls /etc/purser/hooks", 0, `\A# mine\nREADME\nmine.lua\n\z`)
	c.end("brief", brief, "1")
	c.end("wide", wide, "1")
}

func (c *rpmCluster) rebootNodes() {
	again := c.begin("again", "-l nodes=node01")
	once := c.begin("once", "-l nodes=node02+node01 -r n")
	c.n1.Try("systemctl reboot")
	c.ann.Until("wc -l <again", "^2$")
	c.ann.Finish(once, "-4")
	c.n1.Expect("journalctl -o cat -b -1 -u 'purser-node01_*.scope' | tail -n 3", 0, "Deactivated successfully")

	boot := c.n1.Run("cat /proc/sys/kernel/random/boot_id")
	c.head.Expect("purser reboot 'node[01-02]'", 0, `^node01 +waiting for its jobs to end \(1\)\nnode02 +rebooting`)
	c.head.Until("pbsnodes -l all", "^node02 +free")
	c.end("again", again, "2")
	c.head.Until("pbsnodes -l all", "^node01 +free")
	c.n1.Expect("grep -c "+boot+" /proc/sys/kernel/random/boot_id", 1, "^0$")
}

func (c *rpmCluster) restoreFromNothing() {
	c.head.Run("qmgr -c 'create queue kept enabled=t'")
	queued := c.ann.Submit("-q kept", "true")
	c.head.Run("purser backup /share/backup")
	later := c.begin("later", "-l nodes=node01+node02")
	c.head.Run("rpm -e purser; rm -rf /var/lib/purser /etc/purser; rpm -i next/purser-*.rpm; " +
		"purser restore /share/backup; systemctl enable --now purser-server")
	c.ann.Until("qstat "+later, " R batch")
	c.ann.Expect("qstat "+queued+"; qstat -f 0; cat /etc/purser/hooks/mine.lua", 0,
		`(?s) H kept.*Job_Name = first.*exit_status = 0.*"admit"`)
	c.end("later", later, "1")
	c.head.Until("purser audit", "No inconsistency found")
}

func (c *rpmCluster) enrolWithoutADisk() {
	c.head.Run("qmgr -c 'delete node node02'")
	c.n2.Until("purser doctor --only head", `no longer enrolled.*\n.*purser join`)
	token := c.head.Run("purser token --expires 365d")
	c.n2.Run(`umask 077; echo ` + token + ` >/etc/purser/token; ` +
		`printf '[join]\nhead = "head"\n' >/etc/purser/purser.toml`)
	for range 2 {
		c.n2.Run("systemctl stop purser-agent; rm -r /var/lib/purser; systemctl start purser-agent")
		c.ann.Run("echo true | qsub -l nodes=node02 -j oe -o /dev/null -W block=true")
	}
}

func (c *rpmCluster) remove() {
	const removeRPM = "rpm -e purser 2>/dev/null; systemctl is-active purser-agent; cat /usr/bin/qstat; " +
		"ls /var/lib/purser; find /usr -xtype l -name 'q*'"
	c.n2.Expect(removeRPM, 0, `\Ainactive\nother\nnode\n\z`)
	c.n2.Expect("dpkg -i next/*.deb && systemctl start purser-agent && pbsnodes node02", 0, "version=1.0.1")
	c.n2.Expect("cat /usr/share/doc/purser/copyright", 0, licenceNotices)
	c.n2.Expect("dpkg -r purser && ls /var/lib/purser", 0, "^node$")
}

func TestInstallFromAClone(t *testing.T) {
	shell := harness.NewShell(t)
	source := harness.Shell{T: t, Dir: "../..", Env: os.Environ()}
	// The clone has the files of the working tree, committed or not.
	origin := shell.Dir + "/origin"
	source.Run("mkdir " + origin + "; tar -c --exclude=.git --exclude=./bin --exclude=./dist . | " +
		"tar -x --no-same-owner -C " + origin)
	shell.Run("cd origin; git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm all")
	shell.Run(`git clone -q "file://$PWD/origin" clone && make -C clone install PREFIX="$PWD/prefix" && ` +
		`rm -rf origin clone`)
	const job = `echo echo hello | qsub -z -S /bin/sh -o out -W block=true; cat out`
	shell.Expect(`prefix/bin/purser sandbox -- sh -c '`+job+`'`, 0, `\Ahello\n\z`)
	shell.Expect(`cd prefix; grep ExecStart lib/systemd/system/purser-agent.service; `+
		`ls bin/qsub share/man/man1/purser-qsub.1 share/purser/hooks/README`, 0, "/prefix/bin/purser --agent")
	shell.Run("ls prefix/lib/tmpfiles.d/purser.conf prefix/share/selinux/packages/purser.cil")
}
