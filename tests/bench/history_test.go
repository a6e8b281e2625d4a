//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/store/history"
	"purser/tests/harness"
)

// yearOfJobs is SQL that fills the history with copies of its one real job, under other owners, ids and times. It is
// formatted with the number of copies and the time of the last. Their row numbers come before the real job's.
const yearOfJobs = `PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000;
CREATE TEMP VIEW made AS SELECT value AS n, 1000000 + value AS id, 'user' || (value %% 1000) AS owner,
	%[2]d - (%[1]d - value) * (365 * 86400000 / %[1]d) AS at
	FROM generate_series(1, %[1]d);
CREATE TEMP TABLE job AS SELECT * FROM jobs;
CREATE TEMP TABLE run AS SELECT * FROM runs;
INSERT INTO jobs SELECT n - %[1]d - 1, id, member, queue, at, tally, environment,
	json_set(record, '$.id', CAST(id AS TEXT), '$.spec.owner', owner,
		'$.created', at - 1000, '$.started', at - 1000, '$.ended', at)
	FROM made CROSS JOIN job;
INSERT INTO runs SELECT id, member, attempt, at, made.owner, grp, account, queue, final, failed, waited, wall,
	cores, gpus, mem_asked, cpu, mem, entry, project, price, nodes
	FROM made CROSS JOIN run;
`

// measureHistory times queries of a history that holds a year of jobs.
func measureHistory(b *testing.B) {
	c := harness.Start(b, "--nodes 1", "")
	jobs := scaled(10_000_000)
	c.Run("qmgr -c 'set server query_other_jobs = true, job_history_duration = 9000:00:00'")
	c.Finish(c.Submit("", "true"), "0")
	c.Run("purser report")
	c.Kill("head")
	c.Write("year.sql", fmt.Sprintf(yearOfJobs, jobs, model.At(time.Now().Add(-time.Hour))))
	load := `sqlite3 -bail "$PURSER_SANDBOX/state/head/head/` + history.File + `" <year.sql && sync`
	if output, err := c.Command(b.Context(), load).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	c.Restart("head")
	u := newUser(c.Shell, pbs, 0)
	root := api.Client{Socket: c.Root + "/head.sock"}
	random := rand.New(rand.NewPCG(4, 0))
	show(fmt.Sprintf("qstat -f ID, with %d finished jobs", jobs), median(51, func() float64 {
		return timed(func() { u.exec("qstat", "-f", fmt.Sprint(1_000_001+random.IntN(jobs))) })
	}), "ms")
	show("purser report of a user's last week", median(51, func() float64 {
		owner := fmt.Sprint("user", random.IntN(users))
		return timed(func() { u.exec("purser", "report", "--since", "7d", "--user", owner) })
	}), "ms")
	var listed []api.JobLine
	show("the jobs of that week, through the API", median(51, func() float64 {
		query := api.JobQuery{
			Users:    []string{fmt.Sprint("user", random.IntN(users))},
			Finished: api.AllFinished,
			Since:    model.At(time.Now().AddDate(0, 0, -7)),
		}
		return timed(func() { listed = must(root.Jobs(query)) })
	}), "ms")
	show("which are", float64(len(listed)-1), "jobs")
}
