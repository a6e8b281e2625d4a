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

// environment is that of the job's first process.
func (j *job) environment() []string {
	variables := j.variables(0)
	return model.NewEnvironment(variables.Entries(), j.identity(), j.locality(0, 1), workDir(j.startDir())).Entries()
}

// taskEnvironment is the caller's, with this node's values in place of those that the caller's node gave it.
func (j *job) taskEnvironment(open stream.Open, dir string) []string {
	variables := j.variables(open.Rank)
	if len(open.Environment) > 0 {
		variables = model.NewEnvironment(open.Environment).ProvideAs(variables)
	}
	locality := j.locality(open.Rank, open.Task)
	return model.NewEnvironment(variables.Entries(), j.identity(), locality, workDir(dir)).Entries()
}

// workDir replaces the PWD that came with -V or from a task's caller. Only a shell would correct that by itself.
func workDir(dir string) []string { return []string{"PWD=" + dir} }

// variables is those that a user can change. The site's beat the defaults, and the user's beat the site's.
func (j *job) variables(rank int) model.Environment {
	defaults := append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C"}, j.mpiDefaults()...)
	if socket := os.Getenv("PURSER_SOCKET"); socket != "" {
		defaults = append(defaults, "PURSER_SOCKET="+socket)
	}
	if threads := j.chunkOf(rank).Threads; threads > 0 {
		defaults = append(defaults, "OMP_NUM_THREADS="+decimal(threads))
	}
	for _, name := range slices.Sorted(maps.Keys(j.Settings.JobEnvironment)) {
		defaults = append(defaults, name+"="+j.Settings.JobEnvironment[name])
	}
	wanted := slices.DeleteFunc(defaults, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, isSet := j.Environment.Lookup(name)
		return isSet
	})
	variables := j.Environment.Provide(wanted...)
	if first := j.Settings.JobPath; first != "" {
		// A job that submits itself with -V would otherwise add the directory each time.
		path, _ := variables.Lookup("PATH")
		rest := slices.DeleteFunc(strings.Split(path, ":"), func(dir string) bool { return dir == first })
		variables = variables.Provide("PATH=" + strings.Join(slices.Insert(rest, 0, first), ":"))
	}
	return model.NewEnvironment(variables.Entries(), j.Spec.WithOrigin(variables, j.Server).Entries())
}

// identity has the variables of both TORQUE and OpenPBS that are the same on every node.
func (j *job) identity() []string {
	id, kind := j.Run.Job, "BATCH"
	if j.Spec.Interactive {
		kind = "INTERACTIVE"
	}
	variables := []string{
		"HOME=" + j.Account.Home, "USER=" + j.Account.Name, "LOGNAME=" + j.Account.Name, "SHELL=" + j.shell(),
		"ENVIRONMENT=" + kind, "PBS_ENVIRONMENT=PBS_" + kind, "PBS_VERSION=Purser-" + system.Version(), "PBS_SERVER=" + j.Server,
		"PBS_JOBID=" + id.On(j.Server), "PBS_JOBNAME=" + j.Name, "PBS_QUEUE=" + j.Spec.Queue, "PBS_JOBDIR=" + j.jobDir(),
		"PBS_NP=" + decimal(j.totalCores()), "PBS_NUM_NODES=" + strconv.Itoa(len(j.Shares)), "PBS_NUM_PPN=" + decimal(j.Shares[0].Amounts.Cores),
		"PBS_NCPUS=" + decimal(j.totalCores()),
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
	cores := j.chunkOf(rank).Each.Cores
	if j.Spec.Request.AllCores {
		cores = j.Share().Amounts.Cores
	}
	return []string{
		"NCPUS=" + decimal(cores),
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
