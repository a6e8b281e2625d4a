//go:build system

package system

import (
	"testing"

	"purser/tests/harness"
)

// allowSSH lets ann and lou in with a key, and sets up PAM as the manual says. As on Enterprise Linux, a
// local user passes the host's own account lines at once.
const allowSSH = `ssh-keygen -q -N '' -t ed25519 -f key && install -m 644 key.pub /etc/ssh/keys &&
	echo 'AuthorizedKeysFile /etc/ssh/keys' >/etc/ssh/sshd_config.d/keys.conf &&
	for user in ann lou; do install -o $user -m 600 key key.$user; done &&
	sed -i '1i account sufficient pam_localuser.so' /etc/pam.d/common-account &&
	sed -i '1i account required pam_exec.so quiet stdout /usr/bin/purser pam' /etc/pam.d/sshd &&
	echo 'session required pam_exec.so quiet /usr/bin/purser pam' >>/etc/pam.d/sshd &&
	systemctl restart ssh`

const sshHere = "ssh -F none -i /share/key.$(id -un) " +
	"-o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null localhost "

// systemd 239 moves each unit's processes back to the unit's cgroups at every reload. Later versions do so only for
// the controllers that the reload changes, so this test changes two.
func TestAnAdoptedLoginStaysInItsJobUnderCgroupV1(t *testing.T) {
	t.Parallel()
	host := harness.BootWithCgroupV1(t, "head")
	host.Run("useradd -u 61001 -d /share/ann -s /bin/bash ann && useradd lou")
	ann := userShell(host, "ann")
	startOnOneHost(t, host, "")
	host.Run(allowSSH)
	host.As("lou").Expect(sshHere+"true", 255, "lou has no job running on head")

	job := ann.Submit("-l mem=200mb", "echo $$ >job.pid; "+untilGo)
	ann.Until("ls", job+".started")
	ann.Run("setsid " + sshHere + `'echo $$ >login.pid; exec sleep 600' </dev/null >login.log 2>&1 &`)
	ann.Until("cat login.pid login.log", `^\d+$`)
	const (
		login    = "/proc/$(cat login.pid)"
		inTheJob = `:memory:.*/purser-head_\w+/0\.1$`
	)
	ann.Expect("cat "+login+"/cgroup", 0, inTheJob)
	host.Expect("loginctl list-sessions", 0, " ann ")

	host.Run("systemctl daemon-reload && systemctl restart purser-agent")
	ann.Expect("cat "+login+"/cgroup", 0, inTheJob)
	host.Run(`mkdir /etc/systemd/system/session-.scope.d &&
		printf '[Scope]\nCPUAccounting=yes\nDevicePolicy=closed\n' >/etc/systemd/system/session-.scope.d/new.conf &&
		systemctl daemon-reload && systemctl restart purser-agent`)
	ann.Expect("cat "+login+"/cgroup", 0, inTheJob)
	ann.Run("diff /proc/$(cat job.pid)/cgroup " + login + "/cgroup")
	ann.Run("test -d /run/user/$(id -u)")

	ann.Run("touch go")
	ann.Finish(job, "0")
	ann.Run("test ! -e " + login + "/exe")
	host.Expect("find /sys/fs/cgroup/ -type d -name 0.1", 0, `\A\z`)
}
