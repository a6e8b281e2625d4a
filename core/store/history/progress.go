package history

import "database/sql"

// Progress is how far a head's own history and accounting files go without a gap.
type Progress struct {
	// Jobs is the number of the last finished job in the history.
	Jobs int64 `json:"jobs"`
	// Entries is the number of the last accounting entry that is in the files or in the backlog.
	Entries int64 `json:"entries"`
	// Doubtful is the number of the last entry that may be in the files, because a write of it has been begun.
	Doubtful int64 `json:"doubtful"`
}

// Progress returns the progress that is stored.
func (h *History) Progress() (p Progress, err error) {
	err = h.db.QueryRow(`SELECT jobs, entries, doubtful FROM marks`).Scan(&p.Jobs, &p.Entries, &p.Doubtful)
	return p, err
}

// SetProgress stores the progress. It is on disk when SetProgress returns.
func (h *History) SetProgress(p Progress) error {
	return h.transact(func(tx *sql.Tx) error { return setProgress(tx, p) })
}

func setProgress(tx *sql.Tx, p Progress) error {
	_, err := tx.Exec(`UPDATE marks SET jobs = ?, entries = ?, doubtful = ?`, p.Jobs, p.Entries, p.Doubtful)
	return err
}
