package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"purser/core/model"
)

// RankFlag makes the binary execute the rest of its arguments as a rank of Intel MPI.
const RankFlag = "--start-rank"

// mpiDefaults returns the variables that make Open MPI, MPICH and Intel MPI start their daemons through pbs_rsh, and
// their ranks as the job asked.
func (j *job) mpiDefaults() []string {
	launcher := j.Dir.Launcher()
	variables := []string{
		"OMPI_MCA_plm_rsh_agent=" + launcher,
		"PRTE_MCA_plm_ssh_agent=" + launcher,
		"OMPI_MCA_plm=^tm",
		"OMPI_MCA_ras=^tm",
		"PRTE_MCA_plm=^tm",
		"HYDRA_LAUNCHER=rsh",
		"HYDRA_LAUNCHER_EXEC=" + launcher,
		"I_MPI_HYDRA_BOOTSTRAP=rsh",
		"I_MPI_HYDRA_BOOTSTRAP_EXEC=" + launcher,
		// pbs_rsh carries the environment already. MPICH would overwrite it with the first node's GPUs.
		"HYDRA_ENV=none",
	}
	if slots, ok := j.defaultSlots(); ok {
		variables = append(variables, "OMPI_MCA_orte_set_default_slots="+decimal(slots))
	}
	if tool, ok := j.rankTool(); ok {
		variables = append(variables, "I_MPI_GTOOL="+tool)
	}
	if j.Sandbox {
		// The nodes of a sandbox share a host name and /dev/shm, so Open MPI's shared memory segments would collide.
		variables = append(variables, "OMPI_MCA_btl=^vader", "OMPI_MCA_btl_tcp_if_include=lo")
	}
	if !j.group.PinsCPUs() || len(j.CPUs) == 0 {
		// Outside a cpuset, Open MPI binds every job's ranks from core 0.
		variables = append(variables,
			"OMPI_MCA_hwloc_base_binding_policy=none",
			"PRTE_MCA_hwloc_default_binding_policy=none",
		)
	}
	return variables
}

// defaultSlots returns the number of ranks that Open MPI 4 should give a host that a host file names only once. By
// itself it gives one for each core. The node file has such a host if that host has one rank. A copy of the node file
// without the repeated lines has only such hosts, and one number fits them only if they are all alike.
func (j *job) defaultSlots() (slots int64, ok bool) {
	ranks := make([]int64, len(j.NodeResources))
	for i, part := range j.NodeResources {
		ranks[i] = part.Ranks
	}
	slots = slices.Min(ranks)
	return slots, slots == 1 || slots == slices.Max(ranks)
}

// rankTool returns the value of I_MPI_GTOOL that makes Intel MPI start every rank through StartRank. A job on one node
// needs none. All nodes are given the same path, so it is not the launcher's, which depends on a node's state_dir.
func (j *job) rankTool() (tool string, ok bool) {
	if len(j.NodeResources) == 1 {
		return "", false
	}
	binary, err := os.Executable()
	// Intel MPI splits the value at these characters.
	if err != nil || strings.ContainsAny(binary, " :;") {
		return "", false
	}
	return binary + " " + RankFlag + ":all", true
}

// StartRank is the main function under RankFlag. It executes a program with this node's values of the variables that
// Purser provided. It returns only if that fails.
//
// Intel MPI overwrites each rank's environment with that of mpirun, and no variable turns that off. The parent of this
// process is Intel's daemon on this node. That was started as a task, so it has the right values.
func StartRank(argv []string) error {
	daemons, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", os.Getppid()))
	if err != nil {
		return fmt.Errorf("cannot read this node's variables: %w", err)
	}
	p := program{Argv: argv, Env: model.NewEnvironment(os.Environ()).WithProvidedFrom(daemons).Entries()}
	p.Path, err = lookPath(p)
	if err != nil {
		return err
	}
	err = syscall.Exec(p.Path, p.Argv, p.Env)
	if errors.Is(err, syscall.ENOEXEC) {
		// Intel MPI itself runs a script without a #! line, because execvp(3) does.
		err = syscall.Exec("/bin/sh", append([]string{"/bin/sh", p.Path}, argv[1:]...), p.Env)
	}
	return fmt.Errorf("%s: %w", argv[0], err)
}
