//go:build system

package system

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"purser/tests/harness"
)

// sumProgram is an MPI program that adds up the ranks, round after round, until rank 0 finds the file "go".
const sumProgram = `#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
	int rank, total, done = 0;
	char host[64];
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	gethostname(host, sizeof host);
	printf("rank %d on %s with %s %s\n", rank, host, getenv("CUDA_VISIBLE_DEVICES"), getenv("MODULE"));
	fflush(stdout);
	while (!done) {
		MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		if (total != 6) MPI_Abort(MPI_COMM_WORLD, 9);
		done = rank == 0 && access("go", F_OK) == 0;
		MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
		usleep(100000);
	}
	if (rank == 3) printf("the sum is %d\n", total);
	return MPI_Finalize();
}
`

// placeProgram is an MPI program in which each rank prints its number, its host, and its values of the variables that
// the arguments name. It sends no message, because after few messages over TCP, MPICH 4.0 can hang in MPI_Finalize.
const placeProgram = `#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
	char line[1024];
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	gethostname(line + sprintf(line, "%d:", rank), 64);
	for (int i = 1; i < argc; i++) strcat(strcat(line, " "), getenv(argv[i]) ? getenv(argv[i]) : "unset");
	strcat(line, "\n");
	write(1, line, strlen(line));
	return MPI_Finalize();
}
`

// mpi is one implementation of MPI.
type mpi struct {
	name string
	// compile makes the program $1 from $1.c.
	compile string
	// module is what a job's script must do before it calls mpirun.
	module string
	mpirun string
}

func allMPIs() []mpi {
	openMPI5 := harness.Beds() + "/mpi/openmpi5"
	intel := harness.Beds() + "/mpi/intel"
	link := func(include, prefix string) string {
		return fmt.Sprintf("gcc -o $1 $1.c -I%s -L%s/lib -Wl,-rpath,%[2]s/lib -lmpi", include, prefix)
	}
	return []mpi{
		{name: "openmpi4", compile: "mpicc.openmpi -o $1 $1.c", mpirun: "/usr/bin/mpirun.openmpi"},
		{name: "openmpi5", compile: link(openMPI5+"/include", openMPI5), mpirun: openMPI5 + "/bin/mpirun"},
		{name: "mpich", compile: "mpicc.mpich -o $1 $1.c", mpirun: "/usr/bin/mpirun.mpich"},
		{
			name: "intel",
			// Intel's runtime comes with no header. It has MPICH's binary interface.
			compile: link("/usr/include/$(gcc -dumpmachine)/mpich", intel),
			module:  fmt.Sprintf("export I_MPI_ROOT=%s PATH=%[1]s/bin:$PATH FI_PROVIDER_PATH=%[1]s/lib\n", intel),
			mpirun:  "mpirun",
		},
	}
}

// startMPICluster starts a head and the nodes n1 and n2, which have one GPU each. The shell of ben is tcsh.
func startMPICluster(t *testing.T) *harness.Network {
	n := harness.NewNetwork(t, "n1", "n2", "head")
	head := n.Hosts["head"]
	head.Run(`sed -i '/^ben:/s|/bin/bash|/bin/tcsh|' /etc/passwd`)
	head.Start("--server")
	for _, name := range []string{"n1", "n2"} {
		n.Hosts[name].Configure(fmt.Sprintf(`cores = 4
			tmp_dir = '/mnt/%s'
			job_environment = { DISK = 'disk-%[1]s' }
			[[agent.gpu]]
			uuid = 'GPU-%[1]s'`, name))
		n.Hosts[name].Run("mkdir -m 1777 /mnt/" + name)
		n.Hosts[name].Join(head, "")
		head.Until("pbsnodes -l all", name+" +free")
	}
	return n
}

func (m mpi) build(s harness.Shell, name, source string) {
	s.T.Helper()
	s.Write(name+".c", source)
	s.Run("set -- " + name + "; " + m.compile)
}

// step is a command that starts ranks, and a pattern for their lines of output, sorted and joined by commas. MPIRUN in
// the command stands for mpirun.
type step struct{ command, want string }

// expect runs steps in one job, whose script is for bash.
func (m mpi) expect(user harness.Shell, request string, steps ...step) {
	user.T.Helper()
	script := "#!/bin/bash\n" + m.module
	for i, s := range steps {
		command := strings.ReplaceAll(s.command, "MPIRUN", m.mpirun)
		script += fmt.Sprintf("(%s) | sort | paste -sd , >$PBS_JOBID.%d\n", command, i)
	}
	job := user.Submit("-j oe -o out.'$PBS_JOBID' -l "+request, script)
	user.Await(job, "C")
	for i, s := range steps {
		got := user.Run(fmt.Sprintf("cat %s.%d", job, i))
		if !regexp.MustCompile(`\A` + s.want + `\z`).MatchString(got) {
			user.T.Errorf("-l %s: %s\n got %s\nwant %s\n%s", request, s.command, got, s.want, user.Run("cat out."+job))
		}
	}
}

func TestMPIRanks(t *testing.T) {
	for _, m := range allMPIs() {
		t.Run(m.name, func(t *testing.T) {
			head := startMPICluster(t).Hosts["head"]
			m.build(head.Shell, "place", placeProgram)
			m.checkLayouts(head.As("ann"))
			m.checkVariables(head.As("ann"))
			m.checkTcshUser(head.As("ben"))
			if m.name == "intel" {
				m.checkIntelsOptions(head.As("ann"))
			}
		})
	}
}

// checkLayouts checks that the ranks follow the node file, when mpirun is given that file.
func (m mpi) checkLayouts(user harness.Shell) {
	layouts := []struct{ request, want string }{
		{"select=2:ncpus=2:mpiprocs=1,place=scatter", "0:n1,1:n2"},
		{"nodes=n1:ppn=2+n2", "0:n1,1:n1,2:n2"},
		{"nodes=n1+n2", "0:n1,1:n2"},
		{"select=1:ncpus=2:mpiprocs=1:host=n1+1:ncpus=2:mpiprocs=2:host=n2", "0:n1,1:n2,2:n2"},
	}
	const np = "-np $(wc -l <$PBS_NODEFILE) "
	options := []string{"-machinefile", np + "-machinefile", "-hostfile", np + "-hostfile"}
	if m.name == "openmpi4" {
		m.expect(user, "select=2:ncpus=3:mpiprocs=3,place=scatter",
			step{"uniq $PBS_NODEFILE >hosts; MPIRUN -hostfile hosts ./place", "0:n1,1:n1,2:n1,3:n2,4:n2,5:n2"})
	} else {
		// Only Open MPI 4 needs Purser's help with a host file.
		layouts = layouts[:2]
		options = options[:2]
	}
	for _, layout := range layouts {
		var steps []step
		for _, option := range options {
			steps = append(steps, step{"MPIRUN " + option + " $PBS_NODEFILE ./place", layout.want})
		}
		m.expect(user, layout.request, steps...)
	}
}

// The chunks of unevenRequest differ, so each variable of placeWithVariables has another value on each node. MINE is
// the user's own.
const (
	unevenRequest      = "select=1:ncpus=1:ngpus=1:host=n1+1:ncpus=2:ngpus=1:host=n2"
	placeWithVariables = " ./place CUDA_VISIBLE_DEVICES TMPDIR HOSTNAME PBS_NODENUM PBS_VNODENUM NCPUS" +
		" OMP_NUM_THREADS DISK MINE"
	ownValues = `0:n1 GPU-n1 /mnt/n1/\S+ n1 0 0 1 1 disk-n1 mine,1:n2 GPU-n2 /mnt/n2/\S+ n2 1 1 2 2 disk-n2 mine`
)

func (m mpi) checkVariables(user harness.Shell) {
	m.expect(user, unevenRequest,
		step{"MINE=mine MPIRUN" + placeWithVariables, ownValues},
		step{"OMP_NUM_THREADS=5 MPIRUN ./place OMP_NUM_THREADS", "0:n1 5,1:n2 5"},
	)
}

// checkTcshUser runs mpirun for a user whose start-up file would undo what the script has set.
func (m mpi) checkTcshUser(user harness.Shell) {
	user.Write(".cshrc", "setenv MINE default\n")
	for _, options := range []string{"", " -S /bin/bash"} {
		m.expect(user, unevenRequest+options, step{"MINE=mine MPIRUN" + placeWithVariables, ownValues})
	}
}

func (m mpi) checkIntelsOptions(user harness.Shell) {
	user.Write("bin/wrapper", `echo $DISK $(printf '[%s]' "$@")`)
	m.expect(user, unevenRequest,
		step{"MINE=mine I_MPI_HYDRA_ENV=all mpirun" + placeWithVariables, ownValues},
		step{"MINE=mine mpiexec.hydra -genvall" + placeWithVariables, ownValues},
		step{"mpirun -genv CUDA_VISIBLE_DEVICES 7 ./place CUDA_VISIBLE_DEVICES DISK", "0:n1 7 disk-n1,1:n2 7 disk-n2"},
		step{"mpirun -n 1 ./place DISK : -n 1 ./place NCPUS", "0:n1 disk-n1,1:n2 2"},
		step{"MINE=mine mpirun -gtool env:all -genvnone" + placeWithVariables, ownValues},
		// A program is found and run as by Intel MPI itself: through PATH, without a #! line, and with any arguments.
		step{`PATH=$PWD/bin:$PATH mpirun wrapper --help 'a b' ''`,
			`disk-n1 \[--help]\[a b]\[],disk-n2 \[--help]\[a b]\[]`},
		step{"mpirun nosuch 2>&1 | grep -m 1 nosuch", "purser: nosuch: no such file or directory"},
	)
}

// pbs_rsh gives its words to the account's shell, or to one that reads what MPI launchers write for such an account.
func TestRshUsesTheAccountsShell(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, "head", "n1")
	head := n.Hosts["head"]
	head.Start("--server")
	n.Hosts["n1"].Join(head, "")
	for i, c := range []struct{ account, job, want string }{
		{"/bin/bash", "/bin/tcsh", "bash"},
		{"/bin/tcsh", "/bin/bash", "tcsh"},
		{"/bin/zsh", "/bin/bash", "zsh"},
		{"/bin/dash", "/bin/dash", "bash"},
		{"/usr/sbin/nologin", "/bin/tcsh", "tcsh"},
		{"/missing/zsh", "/bin/bash", "bash"},
	} {
		user := fmt.Sprint("user", i)
		head.Run(fmt.Sprintf("echo %s:x:%d:61001::$PWD:%s >>/etc/passwd", user, 61100+i, c.account))
		got := finished(head.As(user), "-S "+c.job, "#!/bin/sh\npbs_rsh n1 'cat /proc/$$/comm; true'")
		if !strings.HasSuffix("\n"+got, "\n"+c.want) {
			t.Errorf("the account has %s and the job %s: got %q, want %s", c.account, c.job, got, c.want)
		}
	}
}

func TestMPIOutlivesEveryDaemon(t *testing.T) {
	for _, m := range allMPIs() {
		t.Run(m.name, func(t *testing.T) {
			n := startMPICluster(t)
			head := n.Hosts["head"]
			ann := head.As("ann")
			m.build(head.Shell, "sum", sumProgram)
			job := ann.Submit("-l nodes=2:ppn=2:gpus=1 -j oe -o out", m.module+"MODULE=loaded "+m.mpirun+" ./sum")
			head.Until("grep -c ^rank out", "^4$")
			head.Expect("grep ^rank out | sort", 0,
				`rank 0 on n1 with GPU-n1 loaded\nrank 1 on n1 with GPU-n1 loaded\n`+
					`rank 2 on n2 with GPU-n2 loaded\nrank 3 on n2 with GPU-n2`)
			const nodeOfEachRank = "for pid in $(pgrep -x sum); do " +
				"grep -o 'purser-n._.*/0.1$' /proc/$pid/cgroup | head -n 1; done | cut -c8-9 | sort"
			head.Expect(nodeOfEachRank, 0, `\An1\nn1\nn2\nn2\n\z`)

			for _, host := range n.Hosts {
				host.Kill()
			}
			n.Hosts["n1"].Start("--agent")
			n.Hosts["n2"].Start("--agent")
			head.Start("--server")
			head.Until("purser audit", "No inconsistency found in 1 job,")
			head.Run("touch go")
			ann.Finish(job, "0")
			head.Expect("cat out; qstat -f "+job, 0, `the sum is 6\n(.*\n)* *start_count = 1`)
		})
	}
}

// The head's own agent connects over loopback, and the other nodes must not be given that as its address.
func TestTasksReachTheHeadsOwnHost(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, "head", "n1")
	head := n.Hosts["head"]
	head.Start("--server --agent")
	n.Hosts["n1"].Join(head, "")
	head.Until("pbsnodes -l all", `head +free\nn1 +free`)
	got := finished(head.As("ann"), "-l nodes=n1+head", "pbs_rsh head 'hostname; pbs_rsh n1 hostname'")
	if got != "head\nn1" {
		t.Fatal(got)
	}
}
