package history

import (
	"database/sql"
	"errors"

	"purser/core/model"
	"purser/core/platform/json"
)

// EventSeconds is how long events are kept, unless jobs are kept for less.
const EventSeconds = 2 * 86400

// addEvents stores the events of some consecutive entries, as one row.
func addEvents(tx *sql.Tx, epoch uint64, entries []*model.AccountingEntry) error {
	events := make([]model.JobEvent, len(entries))
	for i, entry := range entries {
		events[i] = entry.Event()
	}
	text, err := json.Marshal(events)
	if err != nil {
		return err
	}
	first := events[0]
	last := events[len(events)-1]
	const insert = `INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?)`
	_, err = tx.Exec(insert, epoch, last.Number, first.Number, last.At, string(text))
	return err
}

// Events returns some consecutive events, beginning with the one that follows after. It returns none if that one is not
// here.
func (h *History) Events(epoch uint64, after int64) ([]model.JobEvent, error) {
	const query = `SELECT events FROM events WHERE epoch = ?1 AND last > ?2 AND first <= ?2 + 1 ORDER BY last LIMIT 1`
	var text []byte
	err := h.db.QueryRow(query, epoch, after).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var events []model.JobEvent
	if err := json.Unmarshal(text, &events); err != nil {
		return nil, err
	}
	return events[after+1-events[0].Number:], nil
}
