package history

import (
	"database/sql"
	"fmt"

	"purser/core/model"
)

// AddEntries stores the events of some accounting entries, the runs, reservation windows and charges that they end, and
// the runs that they import. It sets the progress in the same transaction, and may be repeated.
func (h *History) AddEntries(epoch uint64, entries []*model.AccountingEntry, progress Progress) error {
	const insertRun = `INSERT OR REPLACE INTO runs
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`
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
			case model.RunsImported:
				err = addImportedRuns(tx, entry)
			}
			if err != nil {
				return fmt.Errorf("accounting entry %d: %w", entry.Number, err)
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
	shares := sharesOfRun(job, wallMillis)
	nodes, err := encodeShares(shares)
	if err != nil {
		return err
	}
	total := sumOfShares(shares)
	_, err = insert.Exec(
		job.ID.Seq, job.ID.Index, job.Runs, job.Ended,
		spec.Owner, spec.Group, spec.Account, spec.Queue,
		final, failed, job.Waited(), wallMillis,
		total.Cores, total.GPUs, spec.Mem(), cpuMillis, mem,
		entry.Number, spec.Project, int64(job.Price()), nodes,
	)
	return err
}

// sharesOfRun returns what a job's last run kept on each of its nodes. The amounts may be fractions, because another
// job may have counted for a node until that job ended.
func sharesOfRun(job *model.Job, wallMillis int64) []model.NodeShare {
	shares := make([]model.NodeShare, len(job.NodeResources))
	for i, part := range job.NodeResources {
		kept := model.WithDefault(part.Amounts, part.WholeNode)
		share := model.NewNodeShare(part.Node, kept, job.Bill.RatesOrDefault())
		if part.WholeNodeSince != 0 {
			counted := 1 - min(float64(part.WholeNodeSince-job.Started)/float64(max(wallMillis, 1)), 1)
			share.Cores *= counted
			share.GPUs *= counted
			share.Hourly *= counted
		}
		shares[i] = share
	}
	return shares
}

// addWindow stores what a user's reservation left unused in the window that an entry ends.
func addWindow(tx *sql.Tx, entry *model.AccountingEntry) error {
	r := entry.Reservation
	if r.Charge == nil {
		return nil
	}
	shares := make([]model.NodeShare, len(r.Nodes))
	for i, node := range r.Nodes {
		shares[i] = model.NewNodeShare(node.Node, node.Amounts.Max(node.WholeNode), r.Bill.RatesOrDefault())
	}
	nodes, err := encodeShares(shares)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT OR REPLACE INTO windows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, r.Next().End, r.ID,
		r.Charge.User, r.Charge.Group, r.Charge.Account, r.Unused.CoreMillis, r.Unused.GPUMillis, entry.Number,
		r.Charge.Project, int64(r.Unused.Price()), nodes)
	return err
}
