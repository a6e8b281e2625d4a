//go:build system

package system

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"purser/tests/harness"
)

// underEmulator runs the rest of the line in a user namespace whose own binfmt_misc gives arm64 programs to $QEMU.
// Before Linux 6.7 the mount fails, so the machine's own binfmt_misc is never changed. The second namespace makes the
// caller an ordinary user.
const underEmulator = `unshare --user --map-root-user --mount sh -euc '
	mount -t binfmt_misc binfmt_misc binfmt
	printf %s ":arm64:M:18:\xb7\x00::$QEMU:PF" >binfmt/register
	exec unshare --user --map-user=1 --map-group=1 "$@"' - `

// The head, an agent, supervisors, a hook's worker and the commands all run as arm64 programs.
func TestTheArm64BuildRunsJobs(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", shell.Dir+"/purser", "purser")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=arm64")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	shell.Env = append(shell.Env, "QEMU="+filepath.Join(harness.Beds(), "qemu-aarch64"))
	shell.Write("etc/purser.toml", harness.NoLoginShell)
	shell.Write("etc/hooks/name.lua", `purser.on("admit", function(job) job.name = "hooked" end)`)
	shell.Write("job", "#!/bin/sh\necho $PBS_JOBNAME; pbsdsh -u printenv PBS_NODENUM | sort; exit 7\n")
	shell.Write("session", `#!/bin/sh
		id=$(qsub -d . -j oe -o out -l nodes=2 job)
		until qstat -f $id | grep exit_status; do sleep 0.5; done
		cat out
		pbsnodes | grep -m 1 -o aarch64`)
	shell.Run("mkdir binfmt")
	shell.Expect(underEmulator+"./purser sandbox --etc etc --nodes 2 -- ./session", 0,
		`exit_status = 7\nhooked\n0\n1\naarch64$`)
}
