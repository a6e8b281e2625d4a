package history

import (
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
			switch entry.Kind {
			case model.JobEnded, model.JobRequeued:
				err = addRun(insert, entry.Job, entry.Kind == model.JobEnded, entry.Number)
			case model.ReservationFinished:
				err = addWindow(tx, entry)
			}
			if err != nil {
				return err
			}
		}
		if err := addEvents(tx, epoch, entries); err != nil {
			return err
		}
		return setMarks(tx, marks)
	})
}

func addRun(insert *sql.Stmt, job *model.Job, final bool, more ...any) error {
	spec, amounts := job.Spec, job.Spec.Kept(job.Shares).Amounts
	wall := int64(max(job.Ended-job.Started-job.Outcome.Paused, 0))
	var cpu, mem *int64
	if usage := job.Outcome.Usage; usage != nil {
		wall, cpu, mem = usage.WallMillis, &usage.CPUMillis, &usage.Mem
	}
	// These are means over the run, because another job may have counted for a node until that ended.
	cores, gpus := float64(amounts.Cores), float64(amounts.GPUs)
	for _, share := range job.Shares {
		if share.KeptSince != 0 {
			uncounted := min(float64(share.KeptSince-job.Started)/float64(max(wall, 1)), 1)
			cores -= uncounted * float64(share.Kept.Cores)
			gpus -= uncounted * float64(share.Kept.GPUs)
		}
	}
	_, err := insert.Exec(append([]any{job.ID.Seq, job.ID.Index, job.Runs, job.Ended, spec.Owner, spec.Group, spec.Account, spec.Queue, final, final && !job.Outcome.Succeeded(),
		job.Waited(), wall, cores, gpus, spec.Mem(), cpu, mem}, more...)...)
	return err
}

// usageQuery takes the column to group by, and a condition on the owner. The products would overflow as integers.
const usageQuery = `
SELECT name, sum(jobs), sum(failed), sum(requeues), total(waited), max(longest), total(cores), total(gpus),
	total(unused), total(cpu), total(cpu_granted), total(mem), total(mem_granted)
FROM (
	SELECT %[1]s AS name, sum(final) AS jobs, sum(failed) AS failed, count(*) - sum(final) AS requeues,
		total(waited * final) / 1e3 AS waited, max(waited * final) / 1e3 AS longest,
		total(1e-3 * wall * cores) AS cores, total(1e-3 * wall * gpus) AS gpus, 0 AS unused,
		total(cpu) / 1e3 AS cpu, total(iif(cpu IS NULL, 0, 1e-3 * wall * cores)) AS cpu_granted,
		total(iif(mem_asked > 0, 1e-3 * wall * mem, 0)) AS mem,
		total(iif(mem IS NULL, 0, 1e-3 * wall * mem_asked)) AS mem_granted
	FROM runs WHERE ended >= ?1 AND ended < ?2 AND %[2]s GROUP BY +%[1]s
	UNION ALL
	SELECT %[1]s, 0, 0, 0, 0, 0, unused_core_ms / 1e3, unused_gpu_ms / 1e3, unused_core_ms / 1e3, 0, 0, 0, 0
	FROM windows WHERE ended >= ?1 AND ended < ?2 AND %[2]s)
GROUP BY name ORDER BY name`

// Usage sums up the runs and the reserved windows that ended in a period, for each user, group, account or queue.
// An owner narrows it to theirs.
func (h *History) Usage(by model.Grouping, window model.Window, owner string) (totals []model.UsageTotals, err error) {
	column := map[model.Grouping]string{model.PerUser: "owner", model.PerGroup: "grp", model.PerAccount: "account", model.PerQueue: "queue"}[by]
	if column == "" {
		return nil, model.Errorf(model.BadValue, "%q is not one of user, group, account and queue", by)
	}
	whose := `?3 = ''`
	if owner != "" {
		whose = `owner = ?3`
	}
	rows, err := h.db.Query(fmt.Sprintf(usageQuery, column, whose), window.Start, window.End, owner)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var t model.UsageTotals
		err := rows.Scan(&t.Name, &t.Jobs, &t.Failed, &t.Requeues, &t.Waited, &t.LongestWait, &t.CoreTime, &t.GPUTime,
			&t.UnusedTime, &t.CPUUsed, &t.CPUGranted, &t.MemUsed, &t.MemGranted)
		if err != nil {
			return nil, err
		}
		totals = append(totals, t)
	}
	return totals, rows.Err()
}
