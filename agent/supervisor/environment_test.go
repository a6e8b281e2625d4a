package supervisor

import (
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/protocol/stream"
)

// expectVariables checks entries of the form NAME=VALUE. An entry that is only a NAME must not be set.
func expectVariables(t *testing.T, environment []string, want ...string) {
	t.Helper()
	for _, entry := range want {
		name, value, wantSet := strings.Cut(entry, "=")
		got, isSet := model.NewEnvironment(environment).Lookup(name)
		if isSet != wantSet || got != value {
			t.Errorf("%s is %q (set: %v), want %s", name, got, isSet, entry)
		}
	}
}

func TestEnvironmentDescribesTheJob(t *testing.T) {
	j := newTestJob(t)
	addNode(j, "n2", 3, 0)
	setResource(j, resource.Walltime, resource.Duration, 90)
	expectVariables(t, j.environment(),
		"PBS_JOBID=7.head", "PBS_JOBNAME=test", "PBS_QUEUE=batch", "PBS_ENVIRONMENT=PBS_BATCH", "PBS_WALLTIME=90",
		"PBS_NP=5", "PBS_NUM_NODES=2", "PBS_NUM_PPN=2", "NCPUS=2", "HOSTNAME=n1", "USER=ann", "PWD="+j.Account.Home,
		"CUDA_VISIBLE_DEVICES=", "PBS_ARRAYID", "OMP_NUM_THREADS",
	)
	j.Run.Job = model.JobID{Seq: 7, Index: 3}
	expectVariables(t, j.environment(), "PBS_JOBID=7[3].head", "PBS_ARRAYID=3", "PBS_ARRAY_ID=7[].head")
}

func TestUserOverridesTheSiteButNotTheJobsIdentity(t *testing.T) {
	j := newTestJob(t)
	j.Settings.JobEnvironment = map[string]string{"LANG": "site", "SCRATCH": "site"}
	j.Environment = model.NewEnvironment([]string{"SCRATCH=user", "PBS_JOBID=1.other", "HOME=/other", "PWD=/other"})
	home := j.Account.Home
	expectVariables(t, j.environment(), "LANG=site", "SCRATCH=user", "PBS_JOBID=7.head", "HOME="+home, "PWD="+home)
}

func TestJobPathComesFirstAndOnlyOnce(t *testing.T) {
	j := newTestJob(t)
	j.Settings.JobPath = "/opt/purser"
	j.Environment = model.NewEnvironment([]string{"PATH=/bin:/opt/purser:/usr/bin"})
	expectVariables(t, j.environment(), "PATH=/opt/purser:/bin:/usr/bin")
}

func TestTaskKeepsItsCallersVariablesAndGetsItsOwnNodes(t *testing.T) {
	j := newTestJob(t)
	addNode(j, "n2", 2, 0)
	caller := append(j.environment(), "EXPORTED=yes")
	j.Index = 1
	environment := j.taskEnvironment(stream.Open{Rank: 2, Task: 5, Environment: caller}, "/dir")
	expectVariables(t, environment,
		"EXPORTED=yes", "HOSTNAME=n2", "PBS_NODENUM=1", "PBS_VNODENUM=2", "PBS_TASKNUM=5", "PWD=/dir",
	)
}

// Intel MPI gives each rank the environment of mpirun, and StartRank mends it from that of the node's task.
func TestNodesVariablesCanBeToldFromTheUsers(t *testing.T) {
	j := newTestJob(t)
	addNode(j, "n2", 2, 0)
	j.Environment = model.NewEnvironment([]string{"HOSTNAME=n1"}) // This came with -V, and happens to be right.
	mpirun := model.NewEnvironment(j.environment(), []string{"TMPDIR=/mine"})
	j.Index = 1
	task := j.taskEnvironment(stream.Open{Rank: 2, Environment: mpirun.Entries()}, "/dir")
	rank := mpirun.WithProvidedFrom(model.NewEnvironment(task))
	expectVariables(t, rank.Entries(), "HOSTNAME=n2", "PBS_NODENUM=1", "TMPDIR=/mine")
}

func TestSiteScriptsGetNothingThatTheUserChose(t *testing.T) {
	j := newTestJob(t)
	j.Environment = model.NewEnvironment([]string{"LD_PRELOAD=/user.so", "PBS_MINE=1"})
	expectVariables(t, j.scriptEnvironment(false), "PBS_JOBID=7.head", "LD_PRELOAD", "PBS_MINE", "HOME", "TMPDIR")
	expectVariables(t, j.scriptEnvironment(true), "HOME="+j.Account.Home, "LD_PRELOAD", "PBS_MINE")
}

func TestEachRankGetsTheCoresOfItsChunk(t *testing.T) {
	j := newTestJob(t)
	// This is select=2:ncpus=4:mpiprocs=1+2:ncpus=1. The second node has one piece, which its part does not name.
	j.Spec.Request.Chunks = []resource.Chunk{
		{Count: 2, Each: resource.Bundle{Cores: 4}, Ranks: 1},
		{Count: 2, Each: resource.Bundle{Cores: 1}},
	}
	j.NodeResources = []model.NodeResources{
		{Node: "n1", Ranks: 3, Chunks: []model.ChunkCount{{Chunk: 0, Count: 2}, {Chunk: 1, Count: 1}}},
		{Node: "n2", Ranks: 1, Amounts: resource.Bundle{Cores: 1}},
	}
	for rank, want := range []struct {
		node  int
		cores int64
	}{{0, 4}, {0, 4}, {0, 1}, {1, 1}} {
		j.Index = want.node
		if got := j.chunkOf(rank).Each.Cores; got != want.cores {
			t.Errorf("rank %d has %d cores, want %d", rank, got, want.cores)
		}
	}
}
