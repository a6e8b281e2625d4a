package history

import (
	"database/sql"
	"errors"

	"github.com/goccy/go-json"

	"purser/core/model"
)

// A row has all the events of one write, because a row for each would slow every job. Rows from different heads may overlap.
const eventsSchema = `
CREATE TABLE events (epoch INTEGER NOT NULL, last INTEGER NOT NULL, first INTEGER NOT NULL, at INTEGER NOT NULL, events TEXT NOT NULL);
CREATE UNIQUE INDEX events_by_number ON events (epoch, last, first);
CREATE INDEX events_by_time ON events (at);`

// EventSeconds is how long events are kept, unless the jobs are kept for less.
const EventSeconds = 2 * 86400

func addEvents(tx *sql.Tx, epoch uint64, entries []*model.Entry) error {
	events := make([]model.JobEvent, len(entries))
	for i, entry := range entries {
		events[i] = entry.Event()
	}
	text, err := json.Marshal(events)
	if last := events[len(events)-1]; err == nil {
		_, err = tx.Exec(`INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?)`, epoch, last.Number, events[0].Number, last.At, string(text))
	}
	return err
}

// Events gives some that follow a number without a gap, or none if the next is not here.
func (h *History) Events(epoch uint64, after int64) (events []model.JobEvent, err error) {
	var text []byte
	err = h.db.QueryRow(`SELECT events FROM events WHERE epoch = ?1 AND last > ?2 AND first <= ?2 + 1 ORDER BY last LIMIT 1`, epoch, after).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err := errors.Join(err, json.Unmarshal(text, &events)); err != nil {
		return nil, err
	}
	return events[after+1-events[0].Number:], nil
}
