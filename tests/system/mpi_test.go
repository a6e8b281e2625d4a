//go:build system

package system

import (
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

func TestMPIOutlivesEveryDaemon(t *testing.T) {
	for _, flavour := range []string{"openmpi", "mpich"} {
		t.Run(flavour, func(t *testing.T) {
			n := harness.NewNetwork(t, "n1", "n2", "head")
			head := n.Hosts["head"]
			ann := head.As("ann")
			head.Start("--server")
			for _, name := range []string{"n1", "n2"} {
				n.Hosts[name].Configure("cores = 4\n[[agent.gpu]]\nuuid = 'GPU-" + name + "'")
				n.Hosts[name].Join(head, "")
				head.Until("pbsnodes -l all", name+" +free")
			}
			head.Write("sum.c", sumProgram)
			head.Run("mpicc." + flavour + " -o sum sum.c")
			job := ann.Submit("-l nodes=2:ppn=2:gpus=1 -j oe -o out", "MODULE=loaded mpirun."+flavour+" ./sum")
			head.Until("grep -c ^rank out", "^4$")
			head.Expect("sort out", 0, `rank 0 on n1 with GPU-n1 loaded\nrank 1 on n1 with GPU-n1 loaded\n`+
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
