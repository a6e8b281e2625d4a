//go:build system

package system

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"purser/tests/harness"
)

// appliance is a head and two nodes with systemd. Version 1.0.0 of the RPM is in /share, and 1.0.1 in /share/next.
type appliance struct {
	head, n1, n2, ann harness.Shell
	all               []harness.Shell
}

// TestAppliance goes through a cluster's life, in order.
func TestAppliance(t *testing.T) {
	hosts := harness.Boot(t, "head", "n1", "n2")
	a := &appliance{head: hosts["head"], n1: hosts["n1"], n2: hosts["n2"], ann: at(hosts["head"], "ann")}
	a.all = []harness.Shell{a.head, a.n1, a.n2}
	build(t, "rpm", "1.0.0", a.head.Dir)
	build(t, "rpm", "1.0.1", a.head.Dir+"/next")
	build(t, "deb", "1.0.1", a.head.Dir+"/next")
	for _, step := range []func(){a.followTheInstallPage, a.checkWhatIsInstalled, a.checkUnits, a.restartAndUpgradeUnderJobs, a.rebootNodes,
		a.restoreFromNothing, a.enrolWithoutADisk, a.remove} {
		step()
	}
}

func build(t *testing.T, format, version, dir string) {
	t.Helper()
	// A first build fetches and compiles the packager, which takes longer than a test's commands may.
	shell := harness.Shell{T: t, Dir: "../..", Env: os.Environ()}
	if output, err := shell.Command(t.Context(), "make "+format+" ARCHES=$(go env GOHOSTARCH) VERSION="+version+" DIST="+dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// at is a user's shell in their home.
func at(host harness.Shell, user string) harness.Shell {
	shell := host.As(user)
	shell.Prefix = append(shell.Prefix, "env", "-C", "/share/"+user, "HOME=/share/"+user)
	return shell
}

func (a *appliance) followTheInstallPage() {
	page, err := os.ReadFile("../../docs/install.md")
	harness.Check(a.head.T, err)
	// Another batch system has one of the names.
	a.n2.Run("echo other >/usr/bin/qstat; mkdir -p /opt/pbs/bin; touch /opt/pbs/bin/qselect")
	var token, last string
	for _, line := range regexp.MustCompile(`(?m)^    (head#|node#|head\$) (.*)`).FindAllStringSubmatch(string(page), -1) {
		for _, shell := range map[string][]harness.Shell{"head#": {a.head}, "node#": {a.n1, a.n2}, "head$": {a.ann}}[line[1]] {
			last = shell.Run(strings.ReplaceAll(line[2], "TOKEN", token))
		}
		if line[2] == "purser token" {
			token = last
		}
	}
	if last != "n1\nn2" && last != "n2\nn1" {
		a.head.T.Fatalf("the first job printed %q", last)
	}
	ben := at(a.head, "ben")
	a.n1.Expect("grep -c ben /etc/passwd", 1, "^0$")
	ben.Expect(`echo 'pbsdsh -u id -un' | qsub -z -l nodes=2 -o out -W block=true; cat out`, 0, `\Aben\nben\n\z`)
}

func (a *appliance) checkWhatIsInstalled() {
	a.n2.Expect("cat /usr/bin/qstat; readlink /usr/bin/qselect /usr/bin/qsub; /usr/lib/purser/bin/qstat -B", 0, `\Aother\n/usr/lib/purser/bin/qsub\nServer`)
	a.n1.Expect("zcat /usr/share/man/man1/qsub.1.gz", 0, `^purser-qsub \\- Submit`)
	a.head.Expect(`bash -c '. /usr/share/bash-completion/completions/pbsnodes; complete -p pbsnodes
		try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _purser; echo "${COMPREPLY[*]}"; }
		try purser re; try pbsnodes -o n; try purser token --r; try qsub -q ""'`, 0, "_purser pbsnodes\nreport reboot restore releaseres releasehold\nn1 n2\n--revoke\nbatch\n")
	a.head.Run("purser hook check /etc/purser/policies/group-access && test -f /usr/lib/firewalld/services/purser.xml")
	a.ann.Expect("purser sandbox -- sh -c 'echo hostname | qsub -o sandboxed -W block=true; cat sandboxed'", 0, `\A0.head\nhead\n\z`)
	for _, host := range a.all {
		// These hosts have no controllers, which the emulated machine's tests cover.
		host.Expect("purser doctor | grep -v '^ok\\|^ '", 0, `\AFAIL  cgroups: n.*: jobs get no cgroup for memory or cpuset\n\z`)
	}
}

func (a *appliance) checkUnits() {
	a.head.Expect("systemd-analyze verify purser-server.service purser-agent.service 2>&1 | grep -v 'man '", 1, `\A\z`)
	a.head.Until("systemctl status purser-server", `Status: "Jobs: 0 running, 0 waiting. Nodes: 2 up, 0 down, 0 offline."`)
	a.n1.Until("systemctl status purser-agent", `Status: "Jobs here: 0. Connected to head:15100."`)
	a.head.Until("journalctl -o cat PURSER_JOB=0 PURSER_USER=ann PURSER_NODE=n1 PURSER_NODE=n2", `(?s)^job started job=0 .*^job ended .*status=0`)

	a.head.Run("systemctl reload purser-server; echo 'dialekt = 1' >>/etc/purser/purser.toml")
	a.head.Expect("systemctl reload purser-server", 1, "failed")
	a.head.Run("sed -i '$d' /etc/purser/purser.toml; echo '# mine' >>/etc/purser/purser.toml; echo '-- mine' >/etc/purser/hooks/mine.lua; systemctl reload purser-server")

	// The head's own confinement leaves it able to run hooks, send mail and write users' output.
	a.head.Run(`printf '#!/bin/sh\ncat >>/share/mail\n' >/usr/sbin/sendmail; chmod +x /usr/sbin/sendmail
		echo 'purser.on("admit", function(job, ctx) job.account = ctx.user.groups[1] end)' >/etc/purser/hooks/mine.lua`)
	a.ann.Until("purser hook test -- -N x", "set account = ann")
	a.ann.Submit("-m e -j oe -o /dev/null", "true")
	a.head.Until("cat mail", "^Exit_status=0")
	a.ann.Expect("mkdir /tmp/only-here; echo 'echo carried' | qsub -z -o /tmp/only-here/out -W block=true; cat /tmp/only-here/out", 0, `\Acarried\n\z`)

	a.head.Run(`mkdir /etc/systemd/system/purser-agent.service.d
		printf '[Service]\nLimitNOFILE=777:4096\nLimitSTACK=4M:infinity\nNice=3\nOOMScoreAdjust=100\nTasksMax=60\n' >/etc/systemd/system/purser-agent.service.d/tight.conf
		systemctl daemon-reload; systemctl enable --now purser-agent`)
	a.ann.Expect(`echo 'ulimit -n; ulimit -s; cat /proc/self/oom_score_adj /proc/self/cgroup' | qsub -z -l nodes=head,mem=200mb -o limits -W block=true; cat limits`,
		0, `\A1024\n8192\n0\n(.*\n)*0::.*/purser-head_\w+\.scope/`)
	a.head.Run("pbsnodes -o head")
}

// begin starts a job that notes each of its runs, and exits with 7 once the file NAME.go exists.
func (a *appliance) begin(name, options string) string {
	a.head.T.Helper()
	job := a.ann.Submit("-j oe -o /dev/null -N "+name+" "+options, "echo run >>"+name+"; until [ -e "+name+".go ]; do sleep 0.05; done; pbsdsh -u true && exit 7")
	a.ann.Until("cat "+name, "run")
	return job
}

func (a *appliance) end(name, job, runs string) {
	a.head.T.Helper()
	a.ann.Run("touch " + name + ".go")
	a.ann.Finish(job, "7")
	a.ann.Expect("wc -l <"+name, 0, "^"+runs+"$")
}

func (a *appliance) restartAndUpgradeUnderJobs() {
	wide, brief := a.begin("wide", "-l nodes=n1+n2"), a.begin("brief", "-l nodes=n2")
	units := []string{"purser-server", "purser-agent", "purser-agent"}
	for i, host := range a.all {
		host.Run(`mkdir -p /run/systemd/system/` + units[i] + `.service.d; printf '[Service]\nWatchdogSec=5\nRestartSec=0\n' >/run/systemd/system/` + units[i] + `.service.d/quick.conf
			systemctl daemon-reload; systemctl restart ` + units[i])
	}
	for i, host := range a.all {
		host.Run("kill -STOP $(systemctl show -p MainPID --value " + units[i] + ")")
	}
	a.ann.Run("touch brief.go")
	for i, host := range a.all {
		host.Until("journalctl -o cat -u "+units[i], `(?s)Watchdog timeout.*Started`)
		host.Run("rm -r /run/systemd/system/" + units[i] + ".service.d; rpm -U next/purser-*.rpm")
	}
	a.head.Until("purser doctor --only head,versions; qstat -Bf", `(?s)ok    head\nok    versions.*pbs_version = 1.0.1`)
	a.head.Expect("tail -n 1 /etc/purser/purser.toml; ls /etc/purser/hooks", 0, `\A# mine\nREADME\nmine.lua\n\z`)
	a.end("brief", brief, "1")
	a.end("wide", wide, "1")
}

func (a *appliance) rebootNodes() {
	again, once := a.begin("again", "-l nodes=n1"), a.begin("once", "-l nodes=n2+n1 -r n")
	a.n1.Try("systemctl reboot")
	a.ann.Until("wc -l <again", "^2$")
	a.ann.Finish(once, "-4")
	a.n1.Expect("journalctl -o cat -b -1 -u 'purser-n1_*.scope' | tail -n 3", 0, "Deactivated successfully")

	boot := a.n1.Run("cat /proc/sys/kernel/random/boot_id")
	a.head.Expect("purser reboot 'n[1-2]'", 0, `^n1 +waiting for its jobs to end \(1\)\nn2 +rebooting`)
	a.head.Until("pbsnodes -l all", "^n2 +free")
	a.end("again", again, "2")
	a.head.Until("pbsnodes -l all", "^n1 +free")
	a.n1.Expect("grep -c "+boot+" /proc/sys/kernel/random/boot_id", 1, "^0$")
}

func (a *appliance) restoreFromNothing() {
	a.head.Run("qmgr -c 'create queue kept enabled=t'")
	queued := a.ann.Submit("-q kept", "true")
	a.head.Run("purser backup /share/backup")
	later := a.begin("later", "-l nodes=n1+n2")
	a.head.Run("rpm -e purser; rm -rf /var/lib/purser /etc/purser; rpm -i next/purser-*.rpm; purser restore /share/backup; systemctl enable --now purser-server")
	a.ann.Until("qstat "+later, " R batch")
	a.ann.Expect("qstat "+queued+"; qstat -f 0; cat /etc/purser/hooks/mine.lua", 0, `(?s) H kept.*Job_Name = first.*exit_status = 0.*"admit"`)
	a.end("later", later, "1")
	a.head.Until("purser audit", "The books balance")
}

func (a *appliance) enrolWithoutADisk() {
	a.head.Run("qmgr -c 'delete node n2'")
	a.n2.Until("purser doctor --only head", `no longer enrolled.*\n.*purser join`)
	a.n2.Run(`umask 077; echo ` + a.head.Run("purser token --expires 365d") + ` >/etc/purser/token; printf '[join]\nhead = "head"\n' >/etc/purser/purser.toml`)
	for range 2 {
		a.n2.Run("systemctl stop purser-agent; rm -r /var/lib/purser; systemctl start purser-agent")
		a.ann.Run("echo true | qsub -l nodes=n2 -j oe -o /dev/null -W block=true")
	}
}

func (a *appliance) remove() {
	a.n2.Expect("rpm -e purser 2>/dev/null; systemctl is-active purser-agent; cat /usr/bin/qstat; ls /var/lib/purser; find /usr -xtype l -name 'q*'", 0, `\Ainactive\nother\nnode\n\z`)
	a.n2.Expect("dpkg -i next/*.deb && systemctl start purser-agent && pbsnodes n2 && dpkg -r purser && ls /var/lib/purser", 0, `(?s)version=1.0.1.*^node$`)
}

func TestInstallFromAClone(t *testing.T) {
	shell := harness.Outside(t)
	source := harness.Shell{T: t, Dir: "../..", Env: os.Environ()}
	shell.Env = os.Environ()
	// The clone is of the files as they are now, committed or not.
	source.Run("mkdir " + shell.Dir + "/origin; tar -c --exclude=.git --exclude=./bin --exclude=./dist . | tar -x --no-same-owner -C " + shell.Dir + "/origin")
	shell.Run("cd origin; git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm all")
	shell.Run(`git clone -q "file://$PWD/origin" clone && make -C clone install PREFIX="$PWD/prefix" && rm -rf origin clone`)
	shell.Expect(`prefix/bin/purser sandbox -- sh -c 'echo echo hello | qsub -z -S /bin/sh -o out -W block=true; cat out'`, 0, `\Ahello\n\z`)
	shell.Expect(`cd prefix; grep ExecStart lib/systemd/system/purser-agent.service; ls bin/qsub share/man/man1/purser-qsub.1 share/purser/hooks/README`, 0, "/prefix/bin/purser --agent")
}
