//go:build system

package system

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"purser/tests/harness"
)

// greedyProgram needs more than systemd's defaults: 200 MB of stack, 11 MB of stack in an OpenMP thread, and 3,000
// open files.
const greedyProgram = `#include <fcntl.h>
#include <omp.h>
#include <stdio.h>
static void use_stack(long megabytes) {
	volatile char array[megabytes << 20];
	for (long i = sizeof array - 1; i >= 0; i -= 4096) array[i] = 1;
}
int main(void) {
	use_stack(200);
	#pragma omp parallel num_threads(2)
	if (omp_get_thread_num() == 1) use_stack(11);
	for (int i = 0; i < 3000; i++)
		if (open("/dev/null", O_RDONLY) < 0) return perror("open"), 1;
	puts("enough");
	return 0;
}
`

// printLimits prints the soft limits on the stack and on open files.
const printLimits = "echo $(ulimit -s) $(ulimit -n)"

// expectDefaultLimits checks the limits of a script, of a task on another node and of an interactive job. The greedy
// program must be in the user's directory.
func expectDefaultLimits(user, node harness.Shell) {
	user.T.Helper()
	files := 32768
	if node.Try("ulimit -Sn 1024; ulimit -Hn 32768").Status != 0 {
		// Root cannot raise a hard limit on this machine.
		var err error
		files, err = strconv.Atoi(node.Run("ulimit -Hn"))
		harness.Check(user.T, err)
	}
	user.Run(`printf '%s\n' '#!/bin/sh' '` + printLimits + `' ./greedy >check; chmod +x check`)
	want := fmt.Sprintf(`^unlimited %d\r?\nenough\r?$`, files)
	for _, command := range []string{"./check", "pbsdsh -n 1 ./check", "pbs_rsh n2 ./check"} {
		user.Expect("qsub -z -d . -l nodes=n1+n2 -j oe -o out -W block=true -- "+command+"; cat out", 0, want)
	}
	user.Expect("qsub -d . -l nodes=n2 -I -x ./check", 0, want)
}

func compileGreedy(s harness.Shell, path string) {
	s.T.Helper()
	s.Write("greedy.c", greedyProgram)
	s.Run("gcc -static -fopenmp -o " + path + " greedy.c")
}

func TestDefaultLimitsUnderSystemd(t *testing.T) {
	t.Parallel()
	hosts := harness.Boot(t, "n1", "n2")
	n1, n2 := hosts["n1"], hosts["n2"]
	outside := harness.Shell{T: t, Dir: n1.Dir, Env: n1.Env}
	compileGreedy(outside, "ann/greedy")
	units, err := filepath.Abs("../../packaging/systemd")
	harness.Check(t, err)
	outside.Run("cp " + harness.Binary + " " + units + "/*.service .")
	for _, host := range hosts {
		host.Run(`cp /share/purser /usr/bin; purser links /usr/bin; mkdir -p /etc/purser; touch /etc/purser/purser.toml
			cp /share/*.service /etc/systemd/system; systemctl daemon-reload`)
	}
	n1.Run("systemctl start purser-server purser-agent")
	n2.Run("purser join n1 " + n1.Run("purser token") + " && systemctl start purser-agent")
	n1.Until("pbsnodes -l all", `n1 +free\nn2 +free`)
	n1.Expect("systemd-run --quiet --pipe sh -c '"+printLimits+"'", 0, "^8192 1024$")
	expectDefaultLimits(userShell(n1, "ann"), n1)
}

func TestDefaultLimitsWithoutSystemd(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, "head", "n1", "n2", "capped", "site")
	head := n.Hosts["head"]
	ann := head.As("ann")
	compileGreedy(head.Shell, "greedy")
	head.Start("--server")
	// Without a cgroup, n1 starts its jobs directly. The others start them through a helper.
	n.Hosts["n1"].Configure("cgroups = 'off'")
	n.Hosts["site"].Configure("[agent.rlimits]\nstack = '16mb'\nnofile = 500")
	for _, name := range []string{"n1", "n2", "capped", "site"} {
		host := n.Hosts[name]
		limits := []string{"prlimit", "--stack=8388608:", "--nofile=1024:"}
		if name == "capped" {
			limits = []string{
				"prlimit", "--stack=8388608:33554432", "--nofile=1024:2000", "setpriv", "--bounding-set=-sys_resource",
			}
		}
		host.Prefix = append(host.Prefix, limits...)
		host.Join(head, "")
		head.Until("pbsnodes -l all", "^"+name+" +free")
	}
	expectDefaultLimits(ann, head.Shell)

	for _, c := range []struct{ options, script, want string }{
		{"-l nodes=capped", printLimits, "32768 2000"},
		{"-l nodes=n1+capped", "pbs_rsh capped '" + printLimits + "'", "32768 2000"},
		{"-l nodes=site", printLimits + " ${OMP_STACKSIZE-unset}", "16384 500 unset"},
		{"-l nodes=n1,pvmem=400mb", "OMP_NUM_THREADS=2 ./greedy; echo $OMP_STACKSIZE", "enough\n12M"},
	} {
		if got := finished(ann, c.options, c.script); got != c.want {
			t.Errorf("%s: got %q, want %q", c.options, got, c.want)
		}
	}
}

// The manual quotes this message, and names a pvmem that is enough.
func TestTasksUnderPvmem(t *testing.T) {
	t.Parallel()
	ann := harness.NewCluster(t, "", "head", "n1").Hosts["head"].As("ann")
	for pvmem, want := range map[string]string{"500mb": "failed to reserve page summary memory", "2gb": "task on n1"} {
		got := finished(ann, "-l pvmem="+pvmem, "pbs_rsh n1 'pbsdsh echo task on $(hostname)'")
		if !strings.Contains(got, want) {
			t.Errorf("with pvmem=%s: got %q, want %q", pvmem, got, want)
		}
	}
}
