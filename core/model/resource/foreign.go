package resource

import (
	"slices"
	"strings"

	"purser/core/platform/hint"
)

// foreignNames says what to write here for the names that other batch systems give to resources: Slurm, Grid Engine,
// LSF, Cray's PBS and NCI's PBS. The names are in lower case, with _ for -. A site's own resource of the same name
// is found first.
var foreignNames = []struct{ names, advice string }{
	{"ppn", "write nodes=N:ppn=M, with a colon"},
	{"time t h_rt s_rt runtime runlimit wall_time wallclock", "for a time limit, write walltime=HH:MM:SS"},
	{"cpu cpus core cores ncores slots smp cpus_per_task", "for cores on one node, write ncpus=N"},
	{"n np ntasks tasks nprocs mppwidth", "for cores on any nodes, write procs=N"},
	{"ntasks_per_node tasks_per_node tpn ptile mppnppn", "for cores on each node, write nodes=N:ppn=M"},
	{"nnodes num_nodes", "for a number of nodes, write nodes=N"},
	{"threads mppdepth", "for threads, write select=1:ncpus=N:ompthreads=N"},
	{"memory ram mem_free m_mem_free h_rss rusage", "for the job's memory, write mem=SIZE, such as mem=4gb"},
	{"mem_per_cpu h_vmem s_vmem h_data mppmem", "for memory per core, write pmem=SIZE, such as pmem=2gb"},
	{"h_cpu s_cpu cputime", "for a limit on CPU time, write cput=HH:MM:SS"},
	{"h_fsize", "for a limit on file size, write file=SIZE"},
	{"gpu gres ngpu gpu_card", "for GPUs, write ngpus=N"},
	{"gpus_per_node", "for GPUs on each node, write nodes=N:gpus=M"},
	{"constraint features", "for a node property, write feature=NAME"},
	{"exclusive excl", "to have nodes to yourself, write place=excl"},
	{"nodelist hostname hosts", "to choose nodes, write host=NAME or hostlist=NAME+NAME"},
	{"queue q qname", "to choose a queue, use qsub -q NAME"},
	{"account", "to choose an account, use qsub -A NAME"},
	{"project", "to choose a project, use qsub -P NAME"},
	{"array", "for a job array, use qsub -t 1-N or -J 1-N"},
	{"dependency depend hold_jid", "for a dependency, use qsub -W depend=afterok:JOB"},
	{"reservation", "to run in a reservation, write advres=NAME"},
	{"wd cwd chdir", "to start in the directory where you run qsub, put cd $PBS_O_WORKDIR in the script"},
	{"jobfs tmp tmpfs", "leave it out: each job gets a scratch directory, $TMPDIR, on each of its nodes"},
	{"storage", "leave it out: a job sees every file system that its nodes have mounted"},
}

// adviceFor returns the end of the message about an unknown resource, which may be empty.
func (c Catalog) adviceFor(name string) string {
	word := strings.ReplaceAll(strings.ToLower(name), "-", "_")
	for _, row := range foreignNames {
		if slices.Contains(strings.Fields(row.names), word) {
			return "; " + row.advice
		}
	}
	var known []string
	for _, d := range slices.Concat(builtins, c) {
		if !d.Hidden() {
			known = append(known, d.Name)
		}
	}
	return hint.DidYouMean(name, known)
}
