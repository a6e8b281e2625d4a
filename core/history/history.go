// Package history keeps finished jobs in SQLite, and writes the accounting files. Scheduling never reads it.
package history

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/url"

	"github.com/goccy/go-json"

	_ "modernc.org/sqlite" // The driver.

	"purser/core/model"
)

// File is the history's name in a head's directory.
const File = "history.db"

// History is safe for concurrent use.
type History struct {
	db   *sql.DB
	path string
	// byID is asked for the parents of each job that is submitted.
	byID *sql.Stmt
}

// Open creates the file if there is none.
func Open(path string) (*History, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-16000)&_pragma=wal_autocheckpoint(8000)&_txlock=immediate"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	h := &History{db: db, path: path}
	if err = h.transact(migrate); err == nil {
		h.byID, err = db.Prepare(selectJobs + `seq = ? AND member = ?`)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return h, nil
}

// Close releases the file.
func (h *History) Close() error { return h.db.Close() }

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

// Tally is how many finished jobs a record stands for. An array stands for its dropped members.
func Tally(job *model.Job) int {
	if job.Array != nil {
		return job.Array.Dropped.Len()
	}
	return 1
}

// Add stores jobs under consecutive numbers, durably. It may be repeated.
func (h *History) Add(first int64, jobs []*model.Job, blob func(model.Hash) ([]byte, error)) error {
	return h.transact(func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for i, job := range jobs {
			record, err := json.Marshal(job)
			if err == nil {
				_, err = insert.Exec(first+int64(i), job.ID.Seq, job.ID.Index, job.Spec.Queue, int64(job.Ended), Tally(job), string(job.Spec.Environment), string(record))
			}
			if err != nil {
				return err
			}
		}
		_, err = tx.Exec(`UPDATE marks SET jobs = ?`, first+int64(len(jobs))-1)
		return cmp.Or(err, addEnvironments(tx, first, jobs, blob))
	})
}

// Expire forgets the jobs that ended more than some seconds ago, unless that is zero, and old events and samples.
func (h *History) Expire(now model.Time, keep int64) error {
	keep = cmp.Or(keep, int64(now/1000))
	before := now.Plus(-keep)
	return h.transact(func(tx *sql.Tx) error {
		err := expireEnvironments(tx, before)
		if err == nil {
			_, err = tx.Exec(`DELETE FROM jobs WHERE ended < ?1; DELETE FROM runs WHERE ended < ?1; DELETE FROM windows WHERE ended < ?1;
				DELETE FROM events WHERE at < ?2; DELETE FROM samples WHERE at < ?3`,
				before, now.Plus(-min(keep, EventSeconds)), now.Plus(-SampleSeconds))
		}
		return err
	})
}

// Find is nil for a job that is not here.
func (h *History) Find(id model.JobID) (*model.Job, error) {
	for job, err := range records(func() (*sql.Rows, error) { return h.byID.Query(id.Seq, id.Index) }) {
		return job, err
	}
	if !id.IsMember() {
		return nil, nil
	}
	array, err := h.Find(model.ArrayID(id.Seq))
	if array != nil {
		if position, exists := array.Array.Position(id.Index); exists {
			return array.Member(position, nil), nil
		}
	}
	return nil, err
}

// Members iterates over the members of an array that have a record, in order.
func (h *History) Members(seq int64) iter.Seq2[*model.Job, error] {
	return jobs(h.db, `seq = ? AND member >= 0 ORDER BY member`, seq)
}

// Recent iterates over the plain jobs and arrays, up to a number, that ended since a time.
func (h *History) Recent(since model.Time, through int64) iter.Seq2[*model.Job, error] {
	return jobs(h.db, `ended >= ? AND +number <= ? AND +member < 0`, since, through)
}

// Page iterates over some plain jobs and arrays, up to a number, from an id on, that ended since a time.
func (h *History) Page(from int64, since model.Time, through int64, size int) iter.Seq2[*model.Job, error] {
	return jobs(h.db, `seq >= ? AND +ended >= ? AND +number <= ? AND +member < 0 ORDER BY seq LIMIT ?`, from, since, through, size)
}

// OwnedBy is Page for one user's jobs.
func (h *History) OwnedBy(user string, from int64, since model.Time, through int64, size int) iter.Seq2[*model.Job, error] {
	return jobs(h.db, `record ->> '$.spec.owner' = ? AND seq >= ? AND +ended >= ? AND member < 0 AND +number <= ? ORDER BY seq LIMIT ?`, user, from, since, through, size)
}

// Before iterates, newest first, over some plain jobs and arrays below a job number. An owner narrows it to theirs.
func (h *History) Before(seq int64, owner string, size int) iter.Seq2[*model.Job, error] {
	if owner == "" {
		return jobs(h.db, `seq < ? AND +member < 0 ORDER BY seq DESC LIMIT ?`, seq, size)
	}
	return jobs(h.db, `record ->> '$.spec.owner' = ? AND seq < ? AND member < 0 ORDER BY seq DESC LIMIT ?`, owner, seq, size)
}

// MembersBefore is Before for the members of an array.
func (h *History) MembersBefore(id model.JobID, size int) iter.Seq2[*model.Job, error] {
	return jobs(h.db, `seq = ? AND member >= 0 AND member < ? ORDER BY member DESC LIMIT ?`, id.Seq, id.Index, size)
}

// querier is the database, or a transaction.
type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

const selectJobs = `SELECT record FROM jobs WHERE `

func jobs(db querier, where string, args ...any) iter.Seq2[*model.Job, error] {
	return records(func() (*sql.Rows, error) { return db.Query(selectJobs+where, args...) })
}

func records(query func() (*sql.Rows, error)) iter.Seq2[*model.Job, error] {
	return func(yield func(*model.Job, error) bool) {
		rows, err := query()
		if err != nil {
			yield(nil, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var record sql.RawBytes
			var job model.Job
			if err := errors.Join(rows.Scan(&record), json.Unmarshal(record, &job)); err != nil {
				yield(nil, err)
				return
			} else if !yield(&job, nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

// Count is the Tally of a queue's jobs, up to a number, that ended since a time.
func (h *History) Count(queue string, since model.Time, through int64) (count int, err error) {
	err = h.db.QueryRow(`SELECT coalesce(sum(tally), 0) FROM jobs WHERE ended >= ? AND queue = ? AND +number <= ?`, since, queue, through).Scan(&count)
	return count, err
}

// Newest is the highest number, or zero.
func (h *History) Newest() (number int64, err error) {
	err = h.db.QueryRow(`SELECT coalesce(max(number), 0) FROM jobs`).Scan(&number)
	return number, err
}
