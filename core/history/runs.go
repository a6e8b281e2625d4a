package history

import (
	"cmp"
	"database/sql"
	"fmt"

	"purser/core/model"
)

// A run is stored when it ends. Times are milliseconds.
const runsSchema = `
CREATE TABLE runs (
	seq INTEGER NOT NULL, member INTEGER NOT NULL, attempt INTEGER NOT NULL, ended INTEGER NOT NULL,
	owner TEXT NOT NULL, grp TEXT NOT NULL, account TEXT NOT NULL, queue TEXT NOT NULL, final INTEGER NOT NULL, failed INTEGER NOT NULL,
	waited INTEGER NOT NULL, wall INTEGER NOT NULL, cores INTEGER NOT NULL, gpus INTEGER NOT NULL, mem_asked INTEGER NOT NULL, cpu INTEGER, mem INTEGER,
	PRIMARY KEY (ended, seq, member, attempt)) WITHOUT ROWID;`

// insertRun is left open for the columns that later versions add.
const insertRun = `INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`

// AddEntries stores their events and the runs that they end, durably. It may be repeated.
func (h *History) AddEntries(epoch uint64, entries []*model.Entry, marks Marks) error {
	return h.transact(func(tx *sql.Tx) error {
		insert, err := tx.Prepare(insertRun + `, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, entry := range entries {
			if err == nil && (entry.Kind == model.JobEnded || entry.Kind == model.JobRequeued) {
				err = addRun(insert, entry.Job, entry.Kind == model.JobEnded, entry.Number)
			}
		}
		return cmp.Or(err, addEvents(tx, epoch, entries), setMarks(tx, marks))
	})
}

func addRun(insert *sql.Stmt, job *model.Job, final bool, more ...any) error {
	spec, amounts := job.Spec, job.Spec.Granted(job.Shares).Amounts
	wall := int64(max(job.Ended-job.Started-job.Outcome.Paused, 0))
	var cpu, mem *int64
	if usage := job.Outcome.Usage; usage != nil {
		wall, cpu, mem = usage.WallMillis, &usage.CPUMillis, &usage.Mem
	}
	_, err := insert.Exec(append([]any{job.ID.Seq, job.ID.Index, job.Runs, job.Ended, spec.Owner, spec.Group, spec.Account, spec.Queue, final, final && !job.Outcome.Succeeded(),
		job.Waited(), wall, amounts.Cores, amounts.GPUs, spec.Mem(), cpu, mem}, more...)...)
	return err
}

// Usage sums up the runs that ended in a window, for each user, group, account or queue. An owner narrows it to theirs.
func (h *History) Usage(by model.Grouping, window model.Window, owner string) (totals []model.UsageTotals, err error) {
	column := map[model.Grouping]string{model.PerUser: "owner", model.PerGroup: "grp", model.PerAccount: "account", model.PerQueue: "queue"}[by]
	if column == "" {
		return nil, model.Errorf(model.BadValue, "%q is not one of user, group, account and queue", by)
	}
	whose := `?3 = ''`
	if owner != "" {
		whose = `owner = ?3`
	}
	// The products would overflow as integers.
	rows, err := h.db.Query(fmt.Sprintf(`SELECT %[1]s, sum(final), sum(failed), count(*) - sum(final), total(waited * final) / 1e3, max(waited * final) / 1e3,
		total(1e-3 * wall * cores), total(1e-3 * wall * gpus), total(cpu) / 1e3, total(iif(cpu IS NULL, 0, 1e-3 * wall * cores)),
		total(iif(mem_asked > 0, 1e-3 * wall * mem, 0)), total(iif(mem IS NULL, 0, 1e-3 * wall * mem_asked))
		FROM runs WHERE ended >= ?1 AND ended < ?2 AND %[2]s GROUP BY +%[1]s ORDER BY +%[1]s`, column, whose), window.Start, window.End, owner)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var t model.UsageTotals
		if err := rows.Scan(&t.Name, &t.Jobs, &t.Failed, &t.Requeues, &t.Waited, &t.LongestWait, &t.CoreTime, &t.GPUTime, &t.CPUUsed, &t.CPUGranted, &t.MemUsed, &t.MemGranted); err != nil {
			return nil, err
		}
		totals = append(totals, t)
	}
	return totals, rows.Err()
}
