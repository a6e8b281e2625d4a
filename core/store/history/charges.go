package history

import (
	"database/sql"

	"purser/core/model"
)

// noJob is the seq of a charge for a reservation.
const noJob = -1

// Charge is what a budget paid for one run, or for one window of a reservation.
type Charge struct {
	model.Spending
	At model.Time
	// Job and Run name the run. They are unset if Reservation is set.
	Job         model.JobID
	Run         int
	Reservation string
}

// addCharge stores what a budget was charged for the run or the window that an entry ends, if any was.
func addCharge(tx *sql.Tx, entry *model.AccountingEntry) error {
	spending, charged := entry.Spending()
	if !charged {
		return nil
	}
	charge := Charge{Job: model.PlainID(noJob)}
	if entry.Job != nil {
		charge.Job = entry.Job.ID
		charge.Run = entry.Job.Runs
	} else {
		charge.Reservation = entry.Reservation.ID
	}
	_, err := tx.Exec(`INSERT OR REPLACE INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		entry.Number, entry.At, charge.Job.Seq, charge.Job.Index, charge.Run, charge.Reservation,
		spending.Payer, spending.Account, spending.User, spending.Amount)
	return err
}

// ChargesOfJob calls visit for each charge of a job or, if it is an array, of its members.
func (h *History) ChargesOfJob(seq int64, visit func(Charge)) error {
	return h.visitCharges(visit, `seq = ?`, seq)
}

// Charges calls visit for each charge that was made in a period, in order, up to the accounting entry through.
func (h *History) Charges(period model.Window, through int64, visit func(Charge)) error {
	return h.visitCharges(visit, `at >= ? AND at < ? AND entry <= ?`, period.Start, period.End, through)
}

func (h *History) visitCharges(visit func(Charge), condition string, args ...any) error {
	const columns = `at, seq, member, attempt, reservation, payer, account, owner, amount`
	rows, err := h.db.Query(`SELECT `+columns+` FROM charges WHERE `+condition+` ORDER BY entry`, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var c Charge
		err := rows.Scan(&c.At, &c.Job.Seq, &c.Job.Index, &c.Run, &c.Reservation,
			&c.Payer, &c.Account, &c.User, &c.Amount)
		if err != nil {
			return err
		}
		visit(c)
	}
	return rows.Err()
}
