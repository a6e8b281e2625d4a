package tests

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

// submitBatches submits that many jobs through the batch API. change edits each one first.
func submitBatches(c *harness.Sandbox, count int, change func(number int, job *api.Submission)) {
	c.T.Helper()
	for first := 0; first < count; first += api.MaxBatch {
		batch := batchOf(min(count-first, api.MaxBatch), "exit 0 # %d")
		for i := range batch.Jobs {
			change(first+i, &batch.Jobs[i])
		}
		onSocket(c, "head").request("POST /v1/jobs/batch", batch).expect(c.T.(*testing.T), http.StatusOK, "")
	}
}

// dependencyOn returns a dependency on the job with a sequence number.
func dependencyOn(on model.Condition, seq int) api.DependencyRef {
	return api.DependencyRef{On: on, Job: model.JobRef{ID: model.PlainID(int64(seq))}}
}

func TestLargeDeletionsEndEveryJobAndStartNone(t *testing.T) {
	t.Parallel()
	const jobs = 1500
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)

	// More jobs depend on this one than one command may end.
	c.Submit("-h", "true")
	submitBatches(c, jobs, func(_ int, job *api.Submission) {
		job.Depends = []api.DependencyRef{dependencyOn(model.AfterOK, 0)}
	})
	c.Run("qdel 0")
	c.Until("qstat -c | wc -l", `^0$`)

	// Each child would start if its parent were deleted before it.
	parents := jobs + 1
	submitBatches(c, jobs, func(_ int, job *api.Submission) { job.Hold = true })
	submitBatches(c, jobs, func(number int, job *api.Submission) {
		job.Depends = []api.DependencyRef{dependencyOn(model.AfterAny, parents+number)}
	})
	// This child is older than its parent.
	c.Run(fmt.Sprintf("qalter -W depend=afterany:%s %d; qrls %[2]d", c.Submit("-h", "true"), parents))
	c.Run("qdel all")
	c.Expect("qstat -c | wc -l; purser report --csv | wc -l; purser audit >/dev/null", 0, `\A0\n1\n\z`)
}

func TestRefusalsOfALargeRequestNameTheRightJobs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	submitBatches(c, 1200, func(_ int, job *api.Submission) { job.Hold = true })
	c.Run("qhold -h o 7 900")
	c.Expect("qhold -h o $(seq 0 1199) 2>&1 | awk '{print $NF}'", 0, `\A7.head\n900.head\n\z`)
}

func TestAJobWaitsForExactlyTheParentsThatAreLeft(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	submitBatches(c, 20, func(_ int, job *api.Submission) { job.Hold = true })
	child := c.Submit("-W depend=afterany:$(seq -s : 0 19)", "true")
	c.Run("qdel $(seq 0 19 | grep -v -x -e 3 -e 17)")
	c.Expect("qstat -f -1 "+child, 0, `depend = afterany:3.head,afterany:17.head\n`)
	c.Kill("head")
	c.Restart("head")
	c.Run("qdel 17")
	c.Expect("qstat -f -1 "+child+"; purser audit", 0, `depend = afterany:3.head\n`)
	c.Run("qdel 3")
	c.Finish(child, "0")
}

func TestABatchIsAdmittedOnceWhileOthersWriteTheSameHookKey(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell+"[limits]\nhook_time = 60\n")
	c.Write("count.lua", `purser.on("admit", function(job)
  purser.store.add("jobs", 1)
  purser.store.set("last", job.name)
  if job.name == "slow" then
    purser.log("admitting the batch")
    for _ = 1, 1e6 do end
  end
end)`)
	c.Run(`install -m 644 count.lua "$PURSER_SANDBOX/etc/hooks"`)
	c.Until("purser hook list", "count.lua")
	admitted := make(chan struct{})
	go func() {
		defer close(admitted)
		submitBatches(c, 3, func(_ int, job *api.Submission) {
			job.Name = "slow"
			job.Hold = true
		})
	}()
	others := 0
	for waiting := true; waiting; others++ {
		c.Submit("-h", "true")
		select {
		case <-admitted:
			waiting = false
		default:
		}
	}
	// The batch was admitted once, although the others kept changing its keys.
	c.Expect(`grep -c 'admitting the batch' "$PURSER_SANDBOX/head.log"`, 0, `^3$`)
	c.Expect("purser hook store", 0, fmt.Sprintf(`jobs = %d\b`, others+3))
}

func TestScriptsCountAgainstAQuotaAndTheirSpaceComesBack(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell+"[limits]\nuser_scripts = '22mb'\n")
	for i := range 5 {
		c.Write(fmt.Sprint("big", i), fmt.Sprintf("exit %d\n", i)+strings.Repeat("# padding\n", 500_000))
	}
	c.Run("for i in 0 1 2 3 0 1; do qsub -h big$i || exit; done")
	c.Expect("qsub -h big4", 190, `limit of 22mb \(limits.user_scripts\)`)
	if os.Geteuid() == 0 {
		c.As("daemon").Run("qsub -h big4")
	}

	c.Run("qdel $(qselect -u $(id -un))")
	c.Until(`du -sm "$PURSER_SANDBOX/state/head/head/blobs" | cut -f1`, `^[0-6]$`)
	c.Run("qdel $(qsub -h big4); for i in 0 1 2 3; do qsub -h big$i || exit; done")
	// A deleted job's script counts again, although the head may still have it.
	c.Expect("qsub -h big4", 190, "limits.user_scripts")
}

func TestWaitTimesOutWhenTheHeadHangs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	job := c.Submit("-h", "true")
	harness.Stop(t, c.Daemon("head"))
	defer c.Signal("head", syscall.SIGCONT)
	c.Expect("timeout 50 purser wait --timeout 1 "+job+" "+job, 124, "the head did not answer before the timeout")
}
