package supervisor

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol/stream"
)

// cookieVariable is followed, in a job's environment, by the cookie that identifies the run's processes.
const cookieVariable = "PBS_JOBCOOKIE="

// environment returns the environment of the job's first process.
func (j *job) environment() []string {
	user := j.userVariables(0).Impose(j.taskVariables(0, 1)...)
	return model.NewEnvironment(user.Entries(), j.jobVariables(), pwdVariable(j.startDir())).Entries()
}

// taskEnvironment returns the environment of a task. It is the caller's, with this node's values in place of those that
// the caller's node provided.
func (j *job) taskEnvironment(open stream.Open, dir string) []string {
	user := j.userVariables(open.Rank)
	if len(open.Environment) > 0 {
		user = model.NewEnvironment(open.Environment).WithProvidedFrom(user)
	}
	user = user.Impose(j.taskVariables(open.Rank, open.Task)...)
	return model.NewEnvironment(user.Entries(), j.jobVariables(), pwdVariable(dir)).Entries()
}

// pwdVariable returns a PWD to replace the one that came with -V or from a task's caller. Only a shell would
// correct that by itself.
func pwdVariable(dir string) []string { return []string{"PWD=" + dir} }

// userVariables returns the variables that a user can change. The site's override the defaults, and the user's
// override the site's.
func (j *job) userVariables(rank int) model.Environment {
	defaults := append([]string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C"}, j.mpiDefaults()...)
	if socket := os.Getenv("PURSER_SOCKET"); socket != "" {
		defaults = append(defaults, "PURSER_SOCKET="+socket)
	}
	if threads := j.chunkOf(rank).Threads; threads > 0 {
		defaults = append(defaults, "OMP_NUM_THREADS="+decimal(threads))
	}
	if size, ok := j.threadStackSize(); ok {
		defaults = append(defaults, "OMP_STACKSIZE="+size)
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
		// Remove the directory first, or a job that resubmits itself with -V would add it each time.
		path, _ := variables.Lookup("PATH")
		rest := slices.DeleteFunc(strings.Split(path, ":"), func(dir string) bool { return dir == first })
		variables = variables.Provide("PATH=" + strings.Join(slices.Insert(rest, 0, first), ":"))
	}
	return model.NewEnvironment(variables.Entries(), j.Spec.Model().WithOriginVariables(variables, j.Server).Entries())
}

// jobVariables returns the variables, of both TORQUE and OpenPBS, that are the same on every node of the job.
func (j *job) jobVariables() []string {
	id := j.Run.Job
	kind := "BATCH"
	if j.Spec.Interactive {
		kind = "INTERACTIVE"
	}
	variables := []string{
		"HOME=" + j.Account.Home,
		"USER=" + j.Account.Name,
		"LOGNAME=" + j.Account.Name,
		"SHELL=" + j.shell(),
		"ENVIRONMENT=" + kind,
		"PBS_ENVIRONMENT=PBS_" + kind,
		"PBS_VERSION=Purser-" + system.Version(),
		"PBS_SERVER=" + j.Server,
		"PBS_JOBID=" + id.On(j.Server),
		"PBS_JOBNAME=" + j.Name,
		"PBS_QUEUE=" + j.Spec.Queue,
		"PBS_JOBDIR=" + j.jobDir(),
		"PBS_NP=" + decimal(j.totalCores()),
		"PBS_NUM_NODES=" + strconv.Itoa(len(j.NodeResources)),
		"PBS_NUM_PPN=" + decimal(j.NodeResources[0].Amounts.Cores),
		"PBS_NCPUS=" + decimal(j.totalCores()),
	}
	if walltime := j.Spec.Walltime(); walltime > 0 {
		variables = append(variables, "PBS_WALLTIME="+decimal(walltime))
	}
	if id.IsMember() {
		index := strconv.Itoa(id.Index)
		array := model.ArrayID(id.Seq).On(j.Server)
		variables = append(variables, "PBS_ARRAYID="+index, "PBS_ARRAY_INDEX="+index, "PBS_ARRAY_ID="+array)
	}
	return variables
}

// taskVariables returns the variables that are particular to one task on this node. They replace any that come from
// another node.
func (j *job) taskVariables(rank, task int) []string {
	cores := j.chunkOf(rank).Each.Cores
	if j.Spec.Request.AllCores {
		cores = j.OwnResources().Amounts.Cores
	}
	return []string{
		"NCPUS=" + decimal(cores),
		"HOSTNAME=" + j.OwnResources().Node,
		"TMPDIR=" + j.tmpDir,
		"PBS_JOBFS=" + j.tmpDir,
		cookieVariable + j.Cookie,
		stream.AccessVariable + "=" + j.filePath(accessFile),
		"PBS_NODEFILE=" + j.filePath(nodeFile),
		"PBS_GPUFILE=" + j.filePath(gpuFile),
		"OMPI_MCA_orte_default_hostfile=" + j.filePath(hostFile),
		"PBS_NODENUM=" + strconv.Itoa(j.Index),
		"PBS_VNODENUM=" + strconv.Itoa(rank),
		"PBS_TASKNUM=" + strconv.Itoa(task),
		"CUDA_VISIBLE_DEVICES=" + j.GPUs.Visible(j.OwnResources().GPUs, j.group.FiltersDevices()),
	}
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
