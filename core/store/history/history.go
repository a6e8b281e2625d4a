// Package history stores a head's past in SQLite: finished jobs, their runs, events, and samples of the cluster's load.
//
// It also reads and appends to the accounting files. It is only the storage: package accounting decides which jobs and
// records to write, and when. Scheduling never reads any of it.
package history

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	_ "modernc.org/sqlite" // The driver.

	"purser/core/model"
)

// File is the name of the history's file in a head's directory.
const File = "history.db"

// connectionOptions make every commit durable, and let readers work beside the one writer.
const connectionOptions = "_pragma=busy_timeout(10000)" +
	"&_pragma=journal_mode(WAL)" +
	"&_pragma=synchronous(FULL)" +
	"&_pragma=cache_size(-16000)" +
	"&_pragma=wal_autocheckpoint(8000)" +
	"&_txlock=immediate"

// History is an open history file. It is safe for concurrent use.
type History struct {
	db   *sql.DB
	path string
	// byID is prepared once, because each job that is submitted looks up its parents.
	byID *sql.Stmt
}

// Open opens or creates a history file, and migrates that of an earlier release.
func Open(path string) (*History, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: connectionOptions}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	h := &History{db: db, path: path}
	if err := h.prepare(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return h, nil
}

func (h *History) prepare() error {
	if err := h.transact(migrate); err != nil {
		return err
	}
	var err error
	h.byID, err = h.db.Prepare(selectJobs + `seq = ? AND member = ?`)
	return err
}

// Close closes the file.
func (h *History) Close() error { return h.db.Close() }

// transact runs work in a transaction, which is on disk when it returns nil.
func (h *History) transact(work func(*sql.Tx) error) error {
	tx, err := h.db.Begin()
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// Expire deletes the jobs that ended more than keepSeconds ago, and old events and samples. Zero keeps all jobs.
// An imported run is kept for that long after its import, however old it is.
func (h *History) Expire(now model.Time, keepSeconds int64) error {
	const deleteOld = `
		DELETE FROM jobs WHERE ended < ?1;
		DELETE FROM runs WHERE ended < ?1;
		DELETE FROM windows WHERE ended < ?1;
		DELETE FROM charges WHERE at < ?1;
		DELETE FROM events WHERE at < ?2;
		DELETE FROM samples WHERE at < ?3`
	keepSeconds = cmp.Or(keepSeconds, int64(now/1000))
	oldestJob := now.Plus(-keepSeconds)
	oldestEvent := now.Plus(-min(keepSeconds, EventSeconds))
	oldestSample := now.Plus(-SampleSeconds)
	return h.transact(func(tx *sql.Tx) error {
		if err := expireEnvironments(tx, oldestJob); err != nil {
			return err
		}
		if _, err := tx.Exec(expireImportedRuns, oldestJob); err != nil {
			return err
		}
		_, err := tx.Exec(deleteOld, oldestJob, oldestEvent, oldestSample)
		return err
	})
}
