package tests

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

func batchOf(count int, script string) (batch api.Batch) {
	for i := range count {
		job := submission(fmt.Sprintf(script, i))
		job.Stdout, job.Join = "/dev/null", "oe"
		batch.Jobs = append(batch.Jobs, job)
	}
	return batch
}

func TestABatchIsTakenWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --cores 4", harness.Quick)
	head, batch := onSocket(c, "head"), batchOf(20, "echo %d >>"+c.Dir+"/ran")
	bad := api.Batch{Jobs: slices.Clone(batch.Jobs)}
	bad.Jobs[7].Queue = "nowhere"
	head.ask("POST /v1/jobs/batch", bad).expect(t, http.StatusNotFound, `jobs\[7\]: there is no queue`)
	head.ask("POST /v1/jobs/batch", api.Batch{}).expect(t, http.StatusBadRequest, "no jobs")
	head.ask("POST /v1/jobs/batch", batchOf(api.MaxBatch+1, "echo %d")).expect(t, http.StatusRequestEntityTooLarge, "limit of 1000")
	// Only the state machine can find that the later jobs pass a limit.
	c.Run("qmgr -c 'set queue batch max_queuable = 15'")
	head.ask("POST /v1/jobs/batch", batch).expect(t, http.StatusBadRequest, `jobs\[15\]: .*max_queu`)
	c.Expect("qstat; purser audit >/dev/null", 0, `\A\z`)

	c.Run("qmgr -c 'unset queue batch max_queuable; set server scheduling = false'")
	for i, job := range decoded[api.SubmittedBatch](t, head.ask("POST /v1/jobs/batch", batch)).Jobs {
		if job.ID.ID != model.PlainID(int64(i)) {
			t.Fatalf("job %d of the batch is %v", i, job.ID)
		}
	}
	c.Kill("head")
	c.Revive("head")
	c.Run("qmgr -c 'set server scheduling = true'")
	c.Until("sort -n ran | xargs", "^0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19$")
	c.Run("purser audit")
}

func TestHooksSeeABatchsJobsOneByOne(t *testing.T) {
	t.Parallel()
	c := withHook(t, `purser.on("admit", function(job)
		local seen = purser.store.get("seen") or 0
		if seen == 5 then return purser.reject("enough") end
		purser.store.set("seen", seen + 1)
		job.name = "number" .. seen
	end)`)
	head := onSocket(c, "head")
	head.ask("POST /v1/jobs/batch", batchOf(6, "echo %d")).expect(t, http.StatusBadRequest, `jobs\[5\]: .*enough`)
	head.ask("POST /v1/jobs/batch", batchOf(5, "echo %d")).expect(t, http.StatusOK, `"4.head"`)
	c.Expect("qstat", 0, `(?s)number0.*number1.*number2.*number3.*number4`)
}

func TestTheHistoryIsNarrowedByUserAndTime(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.Quick)
	c.Finish(c.Submit("-N early", "true"), "0")
	client := api.Client{Socket: c.Root + "/head.sock"}
	cluster, err := client.Cluster()
	harness.Check(t, err)
	c.Finish(c.Submit("-N late", "true"), "0")
	user := c.Run("id -un")
	c.Expect("purser report --csv --user "+user, 0, "^"+user+",2,")
	c.Expect("purser report --csv --user someone | wc -l", 0, "^1$")
	for range 2 {
		lines, err := client.Jobs(api.JobQuery{Users: []string{user}, Finished: api.AllFinished, Since: cluster.Now + 1})
		if harness.Check(t, err); len(lines) != 2 || lines[0].Job.Name != "late" {
			t.Fatalf("the list is %+v", lines)
		}
		c.Until("purser audit", "jobs 0,")
	}
}
