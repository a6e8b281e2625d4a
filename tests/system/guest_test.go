//go:build system

package system

import (
	"os/exec"
	"path/filepath"
	"testing"

	"purser/tests/harness"
)

// These tests run the scripts of tests/beds on an emulated machine with systemd. They are slow, and have make targets
// of their own.

// twoSockets is a machine of two NUMA nodes, each with one core of two threads.
var twoSockets = []string{
	"-smp", "4,sockets=2,cores=1,threads=2",
	"-m", "1G",
	"-object", "memory-backend-ram,id=m0,size=512M",
	"-numa", "node,cpus=0-1,memdev=m0",
	"-object", "memory-backend-ram,id=m1,size=512M",
	"-numa", "node,cpus=2-3,memdev=m1",
}

func TestGuest(t *testing.T) {
	for version, kernelOptions := range map[string]string{"v2": "", "v1": "systemd.unified_cgroup_hierarchy=0"} {
		t.Run(version, func(t *testing.T) {
			shell := runGuest(t, "guest-checks", twoSockets, kernelOptions)
			shell.Expect("head -n 1 log", 0, `^cgroup `+version+`$`)
		})
	}
}

// A virtual machine may have room for many more CPUs than it has. The kernel's CPU masks are then that large.
func TestGuestWithManyCPUs(t *testing.T) {
	runGuest(t, "guest-cpu-checks", []string{"-smp", "2", "-m", "2G"}, "possible_cpus=1100")
}

func TestGuestWithNFS(t *testing.T) {
	runGuest(t, "guest-nfs-checks", []string{"-smp", "1", "-m", "2G"}, "")
}

// runGuest boots a machine, and runs a script that must succeed. The script's output is in the shell's file "log".
func runGuest(t *testing.T, script string, machine []string, kernelOptions string) harness.Shell {
	t.Helper()
	shell := harness.NewShell(t)
	top, err := filepath.Abs("../..")
	harness.Check(t, err)
	beds := top + "/tests/beds/"
	shell.Run("mkdir share && cp " + beds + script + " share/run && " +
		"cp " + harness.Binary + " " + beds + "guest-functions " + top + "/packaging/systemd/* share && " +
		"tar cf in.tar -C share . && truncate -s 64M out.tar")
	qemu := guestCommand(machine, kernelOptions)
	qemu.Dir = shell.Dir
	if output, err := qemu.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s%s", err, output, shell.Try("tail -n 40 console").Stdout)
	}
	t.Log(shell.Run("tar xf out.tar && cat log"))
	shell.Expect("cat status", 0, `\A0\n\z`)
	return shell
}

// guestCommand returns a command that boots the guest, with in.tar and out.tar as its second and third disks.
func guestCommand(machine []string, kernelOptions string) *exec.Cmd {
	const commandLine = "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off " +
		"systemd.unit=bed.service systemd.mask=getty.target "
	qemu := exec.Command("timeout", "1800", "qemu-system-x86_64",
		// With a thread for each processor, the guest's kernel sometimes locks up as it boots.
		"-accel", "tcg,thread=single",
		"-nodefaults",
		"-display", "none",
		"-no-reboot",
		"-cpu", "Nehalem",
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
	qemu.Args = append(qemu.Args, machine...)
	return qemu
}
