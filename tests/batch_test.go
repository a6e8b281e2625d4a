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

// batchOf returns a batch of jobs without output. Each script is formatted with the job's index.
func batchOf(count int, script string) (batch api.BatchRequest) {
	for i := range count {
		job := submission(fmt.Sprintf(script, i))
		job.Stdout = "/dev/null"
		job.Join = "oe"
		batch.Jobs = append(batch.Jobs, job)
	}
	return batch
}

func TestABatchIsAcceptedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --cores 4", harness.NoLoginShell)
	head := onSocket(c, "head")
	batch := batchOf(20, "echo %d >>"+c.Dir+"/ran")
	bad := api.BatchRequest{Jobs: slices.Clone(batch.Jobs)}
	bad.Jobs[7].Queue = "nowhere"
	head.request("POST /v1/jobs/batch", bad).expect(t, http.StatusNotFound, `jobs\[7\]: there is no queue`)
	head.request("POST /v1/jobs/batch", api.BatchRequest{}).expect(t, http.StatusBadRequest, "no jobs")
	head.request("POST /v1/jobs/batch", batchOf(api.MaxBatch+1, "echo %d")).
		expect(t, http.StatusRequestEntityTooLarge, "limit of 1000")
	// Only the state machine can find that the later jobs pass a limit.
	c.Run("qmgr -c 'set queue batch max_queuable = 15'")
	head.request("POST /v1/jobs/batch", batch).expect(t, http.StatusBadRequest, `jobs\[15\]: .*max_queu`)
	c.Expect("qstat; purser audit >/dev/null", 0, `\A\z`)

	c.Run("qmgr -c 'unset queue batch max_queuable; set server scheduling = false'")
	accepted := decodeReply[api.BatchResponse](t, head.request("POST /v1/jobs/batch", batch))
	for i, job := range accepted.Jobs {
		if job.ID.ID != model.PlainID(int64(i)) {
			t.Fatalf("job %d of the batch is %v", i, job.ID)
		}
	}
	c.Kill("head")
	c.Restart("head")
	c.Run("qmgr -c 'set server scheduling = true'")
	c.Until("sort -n ran | xargs", "^0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19$")
	c.Run("purser audit")
}

func TestHooksSeeABatchsJobsOneByOne(t *testing.T) {
	t.Parallel()
	c := startWithHook(t, `purser.on("admit", function(job)
		local seen = purser.store.get("seen") or 0
		if seen == 5 then return purser.reject("enough") end
		purser.store.set("seen", seen + 1)
		job.name = "number" .. seen
	end)`)
	head := onSocket(c, "head")
	head.request("POST /v1/jobs/batch", batchOf(6, "echo %d")).expect(t, http.StatusBadRequest, `jobs\[5\]: .*enough`)
	head.request("POST /v1/jobs/batch", batchOf(5, "echo %d")).expect(t, http.StatusOK, `"4.head"`)
	c.Expect("qstat", 0, `(?s)number0.*number1.*number2.*number3.*number4`)
}
