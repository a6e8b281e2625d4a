package cli

import (
	"cmp"
	"fmt"

	"purser/core/platform/hint"
)

// slurmCommands has what to use in place of each of Slurm's commands.
var slurmCommands = map[string]string{
	"sacct":    "qstat -f JOB or tracejob for one job, and purser report for totals",
	"sacctmgr": "qmgr for limits, and purser.toml for fair share and QoS",
	"salloc":   "qsub -I",
	"sbatch":   "qsub",
	"scancel":  "qdel, or qsig to send a signal",
	"scontrol": "qalter, qhold and qrls for jobs, pbsnodes for nodes, and qmgr for queues",
	"seff":     "qstat -f JOB",
	"sinfo":    "pbsnodes for nodes, and qstat -q for queues",
	"sprio":    "diagnose -p",
	"squeue":   "qstat or showq",
	"sreport":  "purser report",
	"srun":     "pbsdsh or mpirun inside a job, and qsub -I -x COMMAND outside",
	"sshare":   "diagnose -f",
	"sstat":    "qstat -f JOB",
}

// adviceFor returns the end of the message about an unknown command.
func adviceFor(name string, known []string) string {
	if instead := slurmCommands[name]; instead != "" {
		return fmt.Sprintf("; in place of Slurm's %s, use %s", name, instead)
	}
	return cmp.Or(hint.DidYouMean(name, known), "; purser --help lists the commands")
}
