//go:build system

package system

import (
	"os/exec"
	"path/filepath"
	"testing"

	"purser/tests/harness"
)

// TestGuestEnforcesSELinux runs tests/beds/selinux-checks on an emulated machine that enforces Debian's policy.
func TestGuestEnforcesSELinux(t *testing.T) {
	// The guest would take minutes to compile the policy, so another host installs the RPM.
	host := withPackages(t, harness.BootWithPolicy(t, "node01"), "node01")["node01"]
	host.Run("rpm -i --nopost purser-*.rpm && mkdir in")
	host.Run("cp " + debianPolicy + " /usr/bin/purser /usr/lib/systemd/system/purser-* in")
	checks, err := filepath.Abs("../beds/selinux-checks")
	harness.Check(t, err)
	shell := harness.Shell{T: t, Dir: host.Dir}
	shell.Run("cp " + checks + " in/run && tar cf in.tar -C in .")

	const commandLine = "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off security=selinux " +
		"systemd.unit=bed.service systemd.mask=getty.target"
	qemu := exec.Command("timeout", "1200", "qemu-system-x86_64",
		"-accel", "tcg",
		"-nodefaults",
		"-display", "none",
		"-no-reboot",
		"-m", "1G",
		"-serial", "file:console",
		"-kernel", filepath.Join(harness.Beds(), "vmlinuz"),
		"-append", commandLine,
		"-device", "nvme,serial=bed",
		"-drive", "if=none,id=r,format=raw,snapshot=on,file="+filepath.Join(harness.Beds(), "selinux.img"),
		"-device", "nvme-ns,drive=r,nsid=1",
		"-drive", "if=none,id=i,format=raw,file=in.tar",
		"-device", "nvme-ns,drive=i,nsid=2",
	)
	qemu.Dir = shell.Dir
	output, err := qemu.CombinedOutput()
	t.Log(string(output), shell.Run("cat console"))
	harness.Check(t, err)
	shell.Run("grep 'all checks passed' console")
}
