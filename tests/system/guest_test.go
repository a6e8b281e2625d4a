//go:build system

package system

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"purser/tests/harness"
)

// TestGuest runs tests/beds/guest-checks under systemd, on an emulated machine of two
// NUMA nodes, each with one core of two threads. It is slow, and has a make target of its own.
func TestGuest(t *testing.T) {
	for version, kernelOptions := range map[string]string{"v2": "", "v1": "systemd.unified_cgroup_hierarchy=0"} {
		t.Run(version, func(t *testing.T) {
			shell := harness.NewShell(t)
			checks, err := os.ReadFile("../beds/guest-checks")
			harness.Check(t, err)
			shell.Write("share/run", string(checks))
			units, err := filepath.Abs("../../packaging/systemd")
			harness.Check(t, err)
			shell.Run("cp " + harness.Binary + " " + units + "/* share && " +
				"tar cf in.tar -C share . && truncate -s 64M out.tar")
			qemu := guestCommand(kernelOptions)
			qemu.Dir = shell.Dir
			if output, err := qemu.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s%s", err, output, shell.Try("tail console").Stdout)
			}
			t.Log(shell.Run("tar xf out.tar && cat log"))
			shell.Expect("cat status; head -n 1 log", 0, `\A0\ncgroup `+version+`\n\z`)
		})
	}
}

// guestCommand returns a command that boots the guest, with in.tar and out.tar as its second and third disks.
func guestCommand(kernelOptions string) *exec.Cmd {
	const commandLine = "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off " +
		"systemd.unit=bed.service systemd.mask=getty.target "
	return exec.Command("timeout", "900", "qemu-system-x86_64",
		// With a thread for each processor, the guest's kernel sometimes locks up as it boots.
		"-accel", "tcg,thread=single",
		"-nodefaults",
		"-display", "none",
		"-no-reboot",
		"-smp", "4,sockets=2,cores=1,threads=2",
		"-cpu", "Nehalem",
		"-m", "1G",
		"-object", "memory-backend-ram,id=m0,size=512M",
		"-numa", "node,cpus=0-1,memdev=m0",
		"-object", "memory-backend-ram,id=m1,size=512M",
		"-numa", "node,cpus=2-3,memdev=m1",
		"-serial", "file:console",
		"-kernel", filepath.Join(harness.Beds(), "vmlinuz"),
		"-append", commandLine+kernelOptions,
		"-device", "nvme,serial=bed",
		"-drive", "if=none,id=r,format=raw,snapshot=on,file="+filepath.Join(harness.Beds(), "guest.img"),
		"-device", "nvme-ns,drive=r,nsid=1",
		"-drive", "if=none,id=i,format=raw,file=in.tar",
		"-device", "nvme-ns,drive=i,nsid=2",
		"-drive", "if=none,id=o,format=raw,file=out.tar",
		"-device", "nvme-ns,drive=o,nsid=3",
	)
}
