package history

import (
	"context"
	"database/sql"
	"errors"
	"os"
)

// Copy writes a new history file that goes only as far as through. It is for a backup.
func (h *History) Copy(path string, through Progress) error {
	if _, err := h.db.Exec(`VACUUM INTO ?`, path); err != nil {
		return err
	}
	copied, err := Open(path)
	if err != nil {
		return err
	}
	err = copied.transact(func(tx *sql.Tx) error {
		const deleteLater = `
			DELETE FROM jobs WHERE number > ?1;
			DELETE FROM backlog WHERE entry > ?2;
			DELETE FROM charges WHERE entry > ?2`
		if _, err := tx.Exec(deleteLater, through.Jobs, through.Entries); err != nil {
			return err
		}
		return setProgress(tx, through)
	})
	return errors.Join(err, copied.Close(), os.Chmod(path, 0o600))
}

// Extract writes a new history file with what a head lacks whose progress is after. It holds up no writer.
func (h *History) Extract(path string, after Progress) error {
	extract, err := Open(path)
	if err != nil {
		return err
	}
	// BEGIN IMMEDIATE would lock the attached file too.
	return errors.Join(extract.copyFrom(h.path, after, `BEGIN`), extract.Close())
}

// Downgrade rewrites a file that Extract wrote, so that a head which has not been upgraded yet can merge it.
func Downgrade(path string) error {
	extract, err := Open(path)
	if err != nil {
		return err
	}
	return errors.Join(extract.transact(downgradeExtract), extract.Close())
}

// Merge adds what is in a file that Extract wrote, perhaps in an earlier release. It leaves the progress as it is, and
// may be repeated.
func (h *History) Merge(path string) error {
	// Opening the file migrates it.
	extract, err := Open(path)
	if err != nil {
		return err
	}
	if err := extract.Close(); err != nil {
		return err
	}
	return h.copyFrom(path, Progress{}, `BEGIN IMMEDIATE`)
}

// copyRows takes the number of the last job and that of the last entry to leave out.
const copyRows = `
INSERT OR REPLACE INTO main.jobs SELECT * FROM other.jobs WHERE number > ?1;
INSERT OR IGNORE INTO main.environments SELECT * FROM other.environments
	WHERE (span, hash) IN (SELECT ` + spanOfJob + `, environment FROM other.jobs WHERE number > ?1);
INSERT OR IGNORE INTO main.events SELECT * FROM other.events WHERE last > ?2;
INSERT OR IGNORE INTO main.samples SELECT * FROM other.samples;
INSERT OR REPLACE INTO main.windows SELECT * FROM other.windows WHERE entry > ?2;
INSERT OR REPLACE INTO main.charges SELECT * FROM other.charges WHERE entry > ?2;
INSERT OR REPLACE INTO main.imported_runs SELECT * FROM other.imported_runs WHERE entry > ?2;
INSERT OR REPLACE INTO main.runs SELECT * FROM other.runs WHERE entry > ?2;`

// copyFrom copies the rows that come after some progress from another file, in a transaction that begins with begin.
func (h *History) copyFrom(path string, after Progress, begin string) error {
	// ATTACH holds for one connection, and cannot be part of a transaction.
	ctx := context.Background()
	conn, err := h.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `ATTACH ? AS other`, path); err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, begin+`;`+copyRows+`COMMIT`, after.Jobs, after.Entries)
	if err != nil {
		_, _ = conn.ExecContext(ctx, `ROLLBACK`) // SQLite may have rolled back already.
	}
	_, detachErr := conn.ExecContext(ctx, `DETACH other`)
	return errors.Join(err, detachErr)
}
