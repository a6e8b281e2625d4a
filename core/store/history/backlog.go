package history

import "database/sql"

// AddBacklog stores accounting records that their directory would not take, and sets the progress in the same
// transaction. It may be repeated.
func (h *History) AddBacklog(all []Records, progress Progress) error {
	return h.transact(func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT OR REPLACE INTO backlog VALUES (?, ?, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, records := range all {
			if _, err := insert.Exec(records.Entry, records.Day, records.Text); err != nil {
				return err
			}
		}
		return setProgress(tx, progress)
	})
}

// Backlog returns the oldest records in the backlog. It stops once their text has reached maxBytes.
func (h *History) Backlog(maxBytes int) ([]Records, error) {
	rows, err := h.db.Query(`SELECT entry, day, text FROM backlog ORDER BY entry`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []Records
	size := 0
	for size < maxBytes && rows.Next() {
		var records Records
		if err := rows.Scan(&records.Entry, &records.Day, &records.Text); err != nil {
			return nil, err
		}
		all = append(all, records)
		size += len(records.Text)
	}
	return all, rows.Err()
}

// TrimBacklog deletes the records up to and including an entry's, once the accounting files have them.
func (h *History) TrimBacklog(through int64) error {
	_, err := h.db.Exec(`DELETE FROM backlog WHERE entry <= ?`, through)
	return err
}
