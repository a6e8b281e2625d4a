//go:build bench

package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"purser/tests/harness"
)

// slurmSettings is a slurm.conf for throughput. Slurm schedules at every event, and backfills the whole queue each
// second.
const slurmSettings = `ClusterName=bench
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
StateSaveLocation=%[1]s/state
SlurmctldPidFile=%[1]s/head.pid
SlurmctldLogFile=%[1]s/head.log
SlurmctldDebug=error
SlurmdSpoolDir=%[1]s/%%n
SlurmdPidFile=%[1]s/%%n.pid
SlurmdLogFile=%[1]s/%%n.log
SlurmdDebug=error
SlurmdParameters=config_overrides
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MaxArraySize=100001
MaxJobCount=500000
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/backfill
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,` +
	`bf_interval=1,bf_max_job_test=100000,bf_max_time=300,bf_continue
NodeName=node[1-4] NodeHostname=head NodeAddr=127.0.0.1 Port=[17001-17004] CPUs=8
PartitionName=batch Nodes=ALL Default=YES State=UP
`

// startSlurm starts a Slurm cluster of four nodes with eight cores each, and returns a shell for it.
func startSlurm(t testing.TB) (_ harness.Shell, stop func()) {
	shell := harness.NewShell(t)
	shell.Env = append(shell.Env, "SLURM_CONF="+shell.Dir+"/slurm.conf")
	harness.Check(t, os.WriteFile(shell.Dir+"/slurm.conf", fmt.Appendf(nil, slurmSettings, shell.Dir), 0o644))
	shell.Run("mkdir -p state /run/munge && mungekey --create --force --keyfile /run/munge/key")
	var daemons []*exec.Cmd
	start := func(line string) {
		daemon := shell.Command(context.Background(), "exec "+line)
		harness.Check(t, daemon.Start())
		daemons = append(daemons, daemon)
	}
	start("munged --foreground --force --num-threads 10 --key-file /run/munge/key --seed-file /run/munge/seed")
	shell.Until("munge -n", "MUNGE:")
	start("slurmctld -D -c")
	for node := range 4 {
		start(fmt.Sprint("slurmd -D -N node", node+1))
	}
	shell.Until("sinfo -h -t idle -o %D", "^4$")
	return shell, func() {
		for _, daemon := range slices.Backward(daemons) {
			_ = daemon.Process.Signal(syscall.SIGTERM)
			_ = daemon.Wait() // How it ends is of no interest.
		}
	}
}
