package history

import (
	"database/sql"
	"fmt"

	"purser/core/model"
)

// AddEntries stores the events of some accounting entries, and the runs, reservation windows and charges that they end.
// It sets the progress in the same transaction, and may be repeated.
func (h *History) AddEntries(epoch uint64, entries []*model.AccountingEntry, progress Progress) error {
	const insertRun = `INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`
	return h.transact(func(tx *sql.Tx) error {
		insert, err := tx.Prepare(insertRun)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, entry := range entries {
			switch entry.Kind {
			case model.JobEnded, model.JobRequeued:
				err = addRun(insert, entry)
			case model.ReservationFinished:
				err = addWindow(tx, entry)
			}
			if err != nil {
				return err
			}
			if err := addCharge(tx, entry); err != nil {
				return err
			}
		}
		if err := addEvents(tx, epoch, entries); err != nil {
			return err
		}
		return setProgress(tx, progress)
	})
}

// addRun stores the run that an entry ends.
func addRun(insert *sql.Stmt, entry *model.AccountingEntry) error {
	job := entry.Job
	spec := job.Spec
	final := entry.Kind == model.JobEnded
	failed := final && !job.Outcome.Succeeded()
	wallMillis := int64(max(job.Ended-job.Started-job.Outcome.SuspendedMillis, 0))
	var cpuMillis, mem *int64
	if usage := job.Outcome.Usage; usage != nil {
		wallMillis = usage.WallMillis
		cpuMillis = &usage.CPUMillis
		mem = &usage.Mem
	}
	cores, gpus := meanCharge(job, wallMillis)
	_, err := insert.Exec(
		job.ID.Seq, job.ID.Index, job.Runs, job.Ended,
		spec.Owner, spec.Group, spec.Account, spec.Queue,
		final, failed, job.Waited(), wallMillis,
		cores, gpus, spec.Mem(), cpuMillis, mem,
		entry.Number,
	)
	return err
}

// meanCharge returns the cores and GPUs that a run counts for, as means over its time. They may be fractions, because
// another job may have counted for one of its nodes until that job ended.
func meanCharge(job *model.Job, wallMillis int64) (cores, gpus float64) {
	amounts := job.Spec.OccupiedTotals(job.NodeResources).Amounts
	cores = float64(amounts.Cores)
	gpus = float64(amounts.GPUs)
	for _, part := range job.NodeResources {
		if part.WholeNodeSince == 0 {
			continue
		}
		uncounted := min(float64(part.WholeNodeSince-job.Started)/float64(max(wallMillis, 1)), 1)
		cores -= uncounted * float64(part.WholeNode.Cores)
		gpus -= uncounted * float64(part.WholeNode.GPUs)
	}
	return cores, gpus
}

// addWindow stores what a user's reservation left unused in the window that an entry ends.
func addWindow(tx *sql.Tx, entry *model.AccountingEntry) error {
	r := entry.Reservation
	if r.Charge == nil {
		return nil
	}
	_, err := tx.Exec(`INSERT OR REPLACE INTO windows VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, r.Next().End, r.ID,
		r.Charge.User, r.Charge.Group, r.Charge.Account, r.Unused.CoreMillis, r.Unused.GPUMillis, entry.Number)
	return err
}

// usageQuery is a format that takes the column to group by, and a condition on the owner. It multiplies in floating
// point, because the products would overflow as integers.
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

// groupColumns has the column of runs and windows for each grouping.
var groupColumns = map[model.Grouping]string{
	model.PerUser:    "owner",
	model.PerGroup:   "grp",
	model.PerAccount: "account",
	model.PerQueue:   "queue",
}

// Usage sums up the runs and the reservation windows that ended in a period, for each user, group, account or queue. If
// owner is set, it counts only that user's.
func (h *History) Usage(by model.Grouping, window model.Window, owner string) ([]model.UsageTotals, error) {
	column, known := groupColumns[by]
	if !known {
		return nil, model.Errorf(model.BadValue, "%q is not one of user, group, account and queue", by)
	}
	ownerCondition := `owner = ?3`
	if owner == "" {
		// This is always true. It is there because the query must use every argument.
		ownerCondition = `?3 = ''`
	}
	rows, err := h.db.Query(fmt.Sprintf(usageQuery, column, ownerCondition), window.Start, window.End, owner)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var totals []model.UsageTotals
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
