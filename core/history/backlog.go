package history

import "database/sql"

// The backlog is the accounting records that wait because their directory could not be written.
const backlogSchema = `CREATE TABLE backlog (entry INTEGER PRIMARY KEY, day TEXT NOT NULL, text TEXT NOT NULL);`

// AddBacklog keeps records for later and sets the marks, durably. It may be repeated.
func (h *History) AddBacklog(all []Records, marks Marks) error {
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
		return setMarks(tx, marks)
	})
}

// Backlog gives the oldest records that wait, and stops once they come to some bytes.
func (h *History) Backlog(bytes int) (all []Records, err error) {
	rows, err := h.db.Query(`SELECT entry, day, text FROM backlog ORDER BY entry`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for bytes > 0 && rows.Next() {
		var records Records
		if err := rows.Scan(&records.Entry, &records.Day, &records.Text); err != nil {
			return nil, err
		}
		all = append(all, records)
		bytes -= len(records.Text)
	}
	return all, rows.Err()
}

// TrimBacklog forgets the records up to an entry, which the files now have.
func (h *History) TrimBacklog(through int64) error {
	_, err := h.db.Exec(`DELETE FROM backlog WHERE entry <= ?`, through)
	return err
}
