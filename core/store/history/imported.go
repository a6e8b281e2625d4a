package history

import (
	"database/sql"
	"strconv"
	"strings"

	"purser/core/model"
)

// insertImportedRun leaves out a run that this cluster ran itself, in case its own accounting files are imported. Those
// give the end in whole seconds. The last argument is the job's number.
const insertImportedRun = `
INSERT OR REPLACE INTO imported_runs
SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21
WHERE NOT EXISTS (SELECT 1 FROM runs WHERE owner = ?4 AND ended >= ?1 AND ended < ?1 + 1000 AND seq = ?22)`

// expireImportedRuns deletes only a part at a time. Millions of runs may expire at once, and other writers would wait.
const expireImportedRuns = `
DELETE FROM imported_runs WHERE (ended, job, started) IN (
	SELECT ended, job, started FROM imported_runs WHERE imported < ?1 ORDER BY imported LIMIT 20000)`

// addImportedRuns stores the runs of another batch system that an entry brings.
func addImportedRuns(tx *sql.Tx, entry *model.AccountingEntry) error {
	insert, err := tx.Prepare(insertImportedRun)
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, run := range entry.Imported {
		nodes, err := encodeShares(run.Nodes)
		if err != nil {
			return err
		}
		total := sumOfShares(run.Nodes)
		_, err = insert.Exec(
			int64(run.Ended), run.Job, int64(run.Started),
			run.User, run.Group, run.Account, run.Queue,
			!run.Requeued, run.Failed && !run.Requeued, run.WaitedMillis, run.WallMillis,
			total.Cores, total.GPUs, run.MemAsked, run.CPUMillis, run.MemUsed,
			entry.Number, int64(entry.At), run.Project, int64(run.Price), nodes,
			jobNumber(run.Job),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// jobNumber returns the number with which an id such as 12[3].head begins, or noJob.
func jobNumber(id string) int64 {
	digits := strings.TrimSuffix(id, strings.TrimLeft(id, "0123456789"))
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return noJob
	}
	return number
}
