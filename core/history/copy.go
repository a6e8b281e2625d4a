package history

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"os"
)

// Marks is how far a head's own copy of the past goes without a gap.
type Marks struct {
	// Jobs counts finished jobs, and Entries what the accounting files or their backlog have.
	Jobs    int64 `json:"jobs"`
	Entries int64 `json:"entries"`
	// Doubtful is the last entry that the files may have nonetheless.
	Doubtful int64 `json:"doubtful"`
}

// Marks reads them.
func (h *History) Marks() (m Marks, err error) {
	err = h.db.QueryRow(`SELECT jobs, entries, doubtful FROM marks`).Scan(&m.Jobs, &m.Entries, &m.Doubtful)
	return m, err
}

// SetMarks is durable.
func (h *History) SetMarks(m Marks) error {
	return h.transact(func(tx *sql.Tx) error { return setMarks(tx, m) })
}

func setMarks(tx *sql.Tx, m Marks) error {
	_, err := tx.Exec(`UPDATE marks SET jobs = ?, entries = ?, doubtful = ?`, m.Jobs, m.Entries, m.Doubtful)
	return err
}

// Copy writes a new file that goes as far as some marks.
func (h *History) Copy(path string, through Marks) error {
	if _, err := h.db.Exec(`VACUUM INTO ?`, path); err != nil {
		return err
	}
	copied, err := Open(path)
	if err != nil {
		return err
	}
	_, err = copied.db.Exec(`DELETE FROM jobs WHERE number > ?1; DELETE FROM backlog WHERE entry > ?2`,
		through.Jobs, through.Entries)
	return errors.Join(err, copied.SetMarks(through), copied.Close(), os.Chmod(path, 0o600))
}

// Extract writes a new file that has what came after some marks. It holds up no writer.
func (h *History) Extract(path string, after Marks) error {
	extract, err := Open(path)
	if err != nil {
		return err
	}
	return errors.Join(extract.takeFrom(h.path, after, `BEGIN`), extract.Close())
}

// Merge adds what Extract has written, perhaps in an earlier release. It leaves the marks, and may be repeated.
func (h *History) Merge(path string) error {
	extract, err := Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(extract.Close(), h.takeFrom(path, Marks{}, `BEGIN IMMEDIATE`))
}

func (h *History) takeFrom(path string, after Marks, begin string) error {
	ctx := context.Background()
	conn, err := h.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `ATTACH ? AS other`, path); err != nil {
		return err
	}
	// Runs from before there were marks have the entry zero.
	_, err = conn.ExecContext(ctx, begin+`; INSERT OR REPLACE INTO main.jobs SELECT * FROM other.jobs WHERE number > ?1;
		INSERT OR IGNORE INTO main.environments SELECT * FROM other.environments WHERE (span, hash) IN (SELECT `+spanOfJob+`, environment FROM other.jobs WHERE number > ?1);
		INSERT OR IGNORE INTO main.events SELECT * FROM other.events WHERE last > ?2; INSERT OR IGNORE INTO main.samples SELECT * FROM other.samples;
		INSERT OR REPLACE INTO main.windows SELECT * FROM other.windows WHERE entry > ?2;
		INSERT OR REPLACE INTO main.runs SELECT * FROM other.runs WHERE entry >= ?2; COMMIT`, after.Jobs, after.Entries)
	if err != nil {
		_, _ = conn.ExecContext(ctx, `ROLLBACK`) // SQLite may have done so.
	}
	_, detachErr := conn.ExecContext(ctx, `DETACH other`)
	return errors.Join(err, detachErr)
}
