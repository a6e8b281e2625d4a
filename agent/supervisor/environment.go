package supervisor

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/stream"
	"purser/core/system"
)

// cookieVariable and a record's Cookie make an entry of the job's environment.
const cookieVariable = "PBS_JOBCOOKIE="

// environment lets the site's variables beat the defaults, the user's beat the
// site's, and those that describe the job beat all.
func (j *job) environment() []string {
	// PATH comes first, where the job_path below looks for it.
	defaults := append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C"}, j.mpiDefaults()...)
	if socket := os.Getenv("PURSER_SOCKET"); socket != "" {
		defaults = append(defaults, "PURSER_SOCKET="+socket)
	}
	if threads := j.Spec.Request.Chunks[0].Threads; threads > 0 {
		defaults = append(defaults, "OMP_NUM_THREADS="+decimal(threads))
	}
	for _, name := range slices.Sorted(maps.Keys(j.Settings.JobEnvironment)) {
		defaults = append(defaults, name+"="+j.Settings.JobEnvironment[name])
	}
	entries := model.NewEnvironment(defaults, j.Spec.WithOrigin(j.Environment, j.Server).Entries(), j.identity(), j.locality(0, 1)).Entries()
	if dir := j.Settings.JobPath; dir != "" {
		entries[0] = "PATH=" + dir + ":" + strings.TrimPrefix(entries[0], "PATH=")
	}
	return entries
}

// fromSetup is what job_setup has set on a node that does not run the script.
func (j *job) fromSetup() []string {
	return slices.DeleteFunc(j.Environment.Entries(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return j.isFirst() || !slices.Contains(j.setHere, name)
	})
}

// identity has the variables of both TORQUE and OpenPBS that are the same on every node.
func (j *job) identity() []string {
	id, kind, cores := j.Run.Job, "BATCH", j.Spec.Request.Chunks[0].Each.Cores
	if j.Spec.Request.AllCores {
		cores = j.Shares[0].Amounts.Cores
	}
	if j.Spec.Interactive {
		kind = "INTERACTIVE"
	}
	variables := []string{
		"HOME=" + j.Account.Home, "USER=" + j.Account.Name, "LOGNAME=" + j.Account.Name, "SHELL=" + j.shell(),
		"ENVIRONMENT=" + kind, "PBS_ENVIRONMENT=PBS_" + kind, "PBS_VERSION=Purser-" + system.Version(), "PBS_SERVER=" + j.Server,
		"PBS_JOBID=" + id.On(j.Server), "PBS_JOBNAME=" + j.Name, "PBS_QUEUE=" + j.Spec.Queue, "PBS_JOBDIR=" + j.jobDir(),
		"PBS_NP=" + decimal(j.totalCores()), "PBS_NUM_NODES=" + strconv.Itoa(len(j.Shares)), "PBS_NUM_PPN=" + decimal(j.Shares[0].Amounts.Cores),
		"PBS_NCPUS=" + decimal(j.totalCores()), "NCPUS=" + decimal(cores),
	}
	if walltime := j.Spec.Walltime(); walltime > 0 {
		variables = append(variables, "PBS_WALLTIME="+decimal(walltime))
	}
	if index := strconv.Itoa(id.Index); id.IsMember() {
		variables = append(variables, "PBS_ARRAYID="+index, "PBS_ARRAY_INDEX="+index, "PBS_ARRAY_ID="+model.ArrayID(id.Seq).On(j.Server))
	}
	return variables
}

// locality is the variables that hold for one task on this node. They replace any that come from another.
func (j *job) locality(rank, task int) []string {
	return []string{
		"HOSTNAME=" + j.Share().Node, "TMPDIR=" + j.tmpDir, "PBS_JOBFS=" + j.tmpDir, cookieVariable + j.Cookie, stream.AccessVariable + "=" + j.file(accessFile),
		"PBS_NODEFILE=" + j.file(nodeFile), "PBS_GPUFILE=" + j.file(gpuFile), "OMPI_MCA_orte_default_hostfile=" + j.file(hostFile),
		"PBS_NODENUM=" + strconv.Itoa(j.Index), "PBS_VNODENUM=" + strconv.Itoa(rank), "PBS_TASKNUM=" + strconv.Itoa(task),
		"CUDA_VISIBLE_DEVICES=" + j.GPUs.Visible(j.Share().GPUs, j.group.FiltersDevices()),
	}
}

// mpiDefaults makes Open MPI, MPICH and Intel MPI start their daemons through pbs_rsh.
func (j *job) mpiDefaults() []string {
	launcher := j.Dir.Launcher()
	variables := []string{
		"OMPI_MCA_plm_rsh_agent=" + launcher, "PRTE_MCA_plm_ssh_agent=" + launcher, "OMPI_MCA_plm=^tm", "OMPI_MCA_ras=^tm", "PRTE_MCA_plm=^tm",
		"HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC=" + launcher, "I_MPI_HYDRA_BOOTSTRAP=rsh", "I_MPI_HYDRA_BOOTSTRAP_EXEC=" + launcher,
		// pbs_rsh carries the environment already. MPICH would overwrite it with the first node's GPUs.
		"HYDRA_ENV=none",
	}
	if !j.group.Pins() || len(j.CPUs) == 0 {
		// Outside a cpuset, Open MPI binds every job's ranks from core 0.
		variables = append(variables, "OMPI_MCA_hwloc_base_binding_policy=none", "PRTE_MCA_hwloc_default_binding_policy=none")
	}
	return variables
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
