package state_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/state"
	"purser/tests/datadriven"
	"purser/tests/statetest"
)

// A snapshot of format 2 cannot hold all that this release keeps in memory. A head that has loaded one must still have
// the same state as a head that has applied the whole log, both before and after the format level rises.
func TestASnapshotOfFormat2GivesTheSameStateAsTheLog(t *testing.T) {
	const (
		commandsInFormat2 = 150
		commandsInFormat3 = 30
		// A follower joins, by loading a snapshot, once in this many commands of format 2.
		joinInterval = 50
	)
	for seed := range *statetest.Seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			g := &generator{cluster: newCluster(t), rng: rand.New(rand.NewPCG(seed, 0))}
			g.init(2)
			for i := 1; i <= commandsInFormat2; i++ {
				g.step()
				if i%joinInterval == 0 {
					g.followers = append(g.followers, reload(t, g.state))
				}
			}
			if g.state.FormatLevel() != 2 || len(g.launches) == 0 {
				t.Fatalf("the level is %d, and %d runs have started", g.state.FormatLevel(), len(g.launches))
			}
			g.format = state.LatestFormat
			for range commandsInFormat3 {
				g.step()
			}
			if g.state.FormatLevel() != state.LatestFormat {
				t.Fatal("the level has not risen")
			}
		})
	}
}

// generator makes random commands in the language of the transcripts, and applies them to a leader and its followers.
type generator struct {
	*cluster
	rng       *rand.Rand
	followers []*state.State
	// lines are the commands so far, for a failure's message.
	lines []string
}

func (g *generator) step() {
	g.now = g.now.Plus(g.rng.Int64N(10))
	line := g.nextLine()
	g.lines = append(g.lines, line)
	command, err := g.prepare(datadriven.Parse(g.t, line))
	if err != nil {
		g.t.Fatalf("%s: %v", line, err)
	}
	result := statetest.JSON(describeResult(g.apply(command)))
	for _, follower := range g.followers {
		if other := statetest.JSON(describeResult(follower.Apply(command))); other != result {
			g.fail("the results differ: " + result + " and " + other)
		}
	}
	for _, s := range append([]*state.State{g.state}, g.followers...) {
		if findings := s.Audit(); len(findings) > 0 {
			g.fail(strings.Join(findings, "\n"))
		}
	}
	for _, follower := range g.followers {
		if difference := firstDifference(g.state, follower); difference != "" {
			g.fail("the records differ: " + difference)
		}
	}
	// Written entries are removed, as they are in a real cluster. Some stay for a while, so that snapshots have them.
	written := state.Command{Op: &state.AccountingWritten{Through: g.state.LastEntry - 10}, At: g.now, Format: g.format}
	for _, s := range append([]*state.State{g.state}, g.followers...) {
		s.Apply(written)
	}
}

func (g *generator) fail(message string) {
	g.t.Fatalf("%s\nafter these commands:\n%s", message, strings.Join(g.lines, "\n"))
}

func (g *generator) oneOf(choices ...string) string { return statetest.OneOf(g.rng, choices...) }

// nextLine returns a command, which may well be refused.
func (g *generator) nextLine() string {
	var jobs []*model.Job
	for job := range g.state.Jobs.Values() {
		if job.Phase != model.PhaseDone {
			jobs = append(jobs, job)
		}
	}
	percent := g.rng.IntN(100)
	switch {
	case len(jobs) < 3 || percent < 15:
		return g.submitLine(jobs)
	case percent < 38:
		return g.startLine(jobs)
	case percent < 70:
		return g.runLine(jobs)
	case percent < 90:
		return g.jobLine(jobs)
	}
	return g.clusterLine()
}

// dependOption returns an option that makes a job wait for up to three of some jobs.
func (g *generator) dependOption(jobs []*model.Job) string {
	var list []string
	for range min(len(jobs), 1+g.rng.IntN(3)) {
		condition := g.oneOf("afterany", "afterany", "afterany", "after", "afterok", "afternotok")
		list = append(list, fmt.Sprint(condition, ":", statetest.OneOf(g.rng, jobs...).ID))
	}
	return "depend=" + strings.Join(list, ",")
}

func (g *generator) submitLine(jobs []*model.Job) string {
	queue := statetest.OneOf(g.rng, slices.Collect(g.state.Queues.Keys())...)
	return strings.Join([]string{
		"submit",
		g.oneOf("", "", "cores=2", "nodes=2", "exclusive=true", "norerun=true", "queue="+queue),
		g.oneOf("", "", "array=1-3", "array=1-3%2"),
		g.oneOf("", "", "", "", "", "holds=u", "hook_hold=over_quota"),
		g.oneOf("", g.dependOption(jobs)),
		g.oneOf("", "mail=abe", "key=k"+fmt.Sprint(g.rng.IntN(20))),
	}, " ")
}

// startable returns a job or a member that can start, if there is one.
func (g *generator) startable(jobs []*model.Job) *model.Job {
	ready := slices.DeleteFunc(slices.Clone(jobs), func(job *model.Job) bool { return job.Startable() == 0 })
	if len(ready) == 0 {
		return jobs[0]
	}
	job := statetest.OneOf(g.rng, ready...)
	if job.Array == nil {
		return job
	}
	next := job.Array.Startable()
	return job.Member(next[0].Low, next)
}

func (g *generator) startLine(jobs []*model.Job) string {
	job := g.startable(jobs)
	if job.Spec.Request.Chunks[0].Count == 2 {
		return fmt.Sprint("start ", job.ID, " n1 n2")
	}
	return fmt.Sprint("start ", job.ID, " ", g.oneOf("n1", "n2"))
}

// runLine returns a command about a run that has an allocation.
func (g *generator) runLine(jobs []*model.Job) string {
	node := g.oneOf("n1", "n2")
	allocations := g.state.Ledger.Node(node).Allocations
	if len(allocations) == 0 {
		return g.startLine(jobs)
	}
	run := statetest.OneOf(g.rng, allocations...).Run
	if g.rng.IntN(2) == 0 {
		how := g.oneOf("", "", "code=1", "cause=stopped detail=epilogue_failed", "cause=lost", "cause=postponed")
		return fmt.Sprint("end ", run, " ", node, " ", how)
	}
	method := g.oneOf("suspend", "requeue", "delete")
	return g.oneOf(
		fmt.Sprint("begin ", run),
		fmt.Sprint("script_ended ", run),
		fmt.Sprint("frozen ", run, " ", node),
		fmt.Sprint("abort ", run, " cause=cput fence=", g.oneOf("true", "false")),
		fmt.Sprint("preempt ", g.startable(jobs).ID, " ", run, " method=", method),
		fmt.Sprint("resume_preempted ", run),
		fmt.Sprint(g.oneOf("suspend ", "resume "), run.Job, " user=root"),
		fmt.Sprint(g.oneOf("rerun ", "evict "), run.Job, " user=root"),
	)
}

// jobLine returns a command about any unfinished job.
func (g *generator) jobLine(jobs []*model.Job) string {
	job := statetest.OneOf(g.rng, jobs...)
	change := g.oneOf("", "hook_hold=audit")
	if job.Phase == model.PhasePending && !job.ID.IsMember() {
		change = g.oneOf(change, g.dependOption(jobs))
	}
	return g.oneOf(
		fmt.Sprint("delete ", job.ID, g.oneOf("", " user=root message=too_big")),
		fmt.Sprint("hold ", job.ID, " user=root holds=", g.oneOf("u", "s", "o"), g.oneOf("", " message=why")),
		fmt.Sprint("release ", job.ID, " user=root holds=uso"),
		fmt.Sprint("release ", job.ID, " user=root holds=", g.oneOf("u", "s")),
		fmt.Sprint("postpone ", job.ID, " 10s reason=no_licence"),
		fmt.Sprint("alter ", job.ID, " name=n", len(g.lines), " ", change),
	)
}

// clusterLine returns a command about the nodes, the reservations or the whole cluster.
func (g *generator) clusterLine() string {
	node := g.oneOf("n1", "n2")
	if g.state.Unreconciled(node) {
		line := "reconcile " + node
		for _, allocation := range g.state.Ledger.Node(node).Allocations {
			line += g.oneOf("", " "+allocation.Run.String())
		}
		return line
	}
	now := g.now.SecondsSince(startOfDay)
	return g.oneOf(
		"tick",
		"tick",
		"archive",
		g.oneOf("archive", "restore"),
		g.oneOf("node_lost "+node, fmt.Sprint("register ", node, " boot=", now)),
		fmt.Sprintf("reserve %s windows=%ds-%ds", node, now, now+200),
	)
}
