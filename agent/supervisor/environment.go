package supervisor

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/system"
)

// environment lets the site's variables beat the defaults, the user's beat the
// site's, and those that describe the job beat all.
func (j *job) environment() []string {
	spec, chunk := j.Job.Spec, j.Job.Spec.Request.Chunks[0]
	defaults := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C", "PURSER_SOCKET=" + os.Getenv("PURSER_SOCKET")}
	if os.Getenv("PURSER_SOCKET") == "" {
		defaults = defaults[:2]
	}
	if chunk.Threads > 0 {
		defaults = append(defaults, "OMP_NUM_THREADS="+decimal(chunk.Threads))
	}
	for _, name := range slices.Sorted(maps.Keys(j.Settings.JobEnvironment)) {
		defaults = append(defaults, name+"="+j.Settings.JobEnvironment[name])
	}
	entries := model.NewEnvironment(defaults, spec.WithOrigin(j.Environment, j.Job.Server).Entries(), j.identity()).Entries()
	if dir := j.Settings.JobPath; dir != "" {
		entries[0] = "PATH=" + dir + ":" + strings.TrimPrefix(entries[0], "PATH=")
	}
	return entries
}

// identity has the variables of both TORQUE and OpenPBS.
func (j *job) identity() []string {
	spec, id := j.Job.Spec, j.Run.Job
	var cores int64
	for _, share := range j.Job.Shares {
		cores += share.Amounts.Cores
	}
	variables := []string{
		"HOME=" + j.Account.Home, "USER=" + j.Account.Name, "LOGNAME=" + j.Account.Name, "SHELL=" + j.shell(), "HOSTNAME=" + j.Share.Node,
		"ENVIRONMENT=BATCH", "PBS_ENVIRONMENT=PBS_BATCH", "PBS_VERSION=Purser-" + system.Version(), "PBS_SERVER=" + j.Job.Server,
		"PBS_JOBID=" + id.On(j.Job.Server), "PBS_JOBNAME=" + j.Job.Name, "PBS_QUEUE=" + spec.Queue, CookieVariable + j.Cookie,
		"PBS_JOBDIR=" + j.Account.Home, "PBS_NODEFILE=" + j.file(nodeFile), "PBS_GPUFILE=" + j.file(gpuFile),
		"PBS_NODENUM=0", "PBS_VNODENUM=0", "PBS_TASKNUM=1",
		"PBS_NP=" + decimal(cores), "PBS_NUM_NODES=" + strconv.Itoa(len(j.Job.Shares)), "PBS_NUM_PPN=" + decimal(j.Job.Shares[0].Amounts.Cores),
		"NCPUS=" + decimal(spec.Request.Chunks[0].Each.Cores),
	}
	if walltime := spec.Walltime(); walltime > 0 {
		variables = append(variables, "PBS_WALLTIME="+decimal(walltime))
	}
	if index := strconv.Itoa(id.Index); id.IsMember() {
		variables = append(variables, "PBS_ARRAYID="+index, "PBS_ARRAY_INDEX="+index, "PBS_ARRAY_ID="+model.ArrayID(id.Seq).On(j.Job.Server))
	}
	return variables
}

// CookieVariable and a record's Cookie make an entry of the job's environment.
const CookieVariable = "PBS_JOBCOOKIE="

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
