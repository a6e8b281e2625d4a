package history

import (
	"database/sql"
	"iter"

	"purser/core/model"
	"purser/core/platform/json"
)

// Jobs are numbered in the order in which they finished. A query that takes through leaves out the jobs with a higher
// number, which the caller's view of the state still has.
//
// In a condition, a + before a column keeps SQLite from choosing that column's index. member is negative for a plain
// job and for an array, and is the index of an array's member.

const selectJobs = `SELECT record FROM jobs WHERE `

// CountJobs returns how many finished jobs a record stands for. An array stands for the members that were deleted
// before they had a record of their own.
func CountJobs(job *model.Job) int {
	if job.Array != nil {
		return job.Array.Dropped.Len()
	}
	return 1
}

// Add stores finished jobs under consecutive numbers, with the environments that blob returns. They are on disk when it
// returns. It may be repeated.
func (h *History) Add(first int64, jobs []*model.Job, blob func(model.Hash) ([]byte, error)) error {
	return h.transact(func(tx *sql.Tx) error {
		if err := addJobs(tx, first, jobs); err != nil {
			return err
		}
		if _, err := tx.Exec(`UPDATE marks SET jobs = ?`, first+int64(len(jobs))-1); err != nil {
			return err
		}
		return addEnvironments(tx, first, jobs, blob)
	})
}

func addJobs(tx *sql.Tx, first int64, jobs []*model.Job) error {
	insert, err := tx.Prepare(`INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for i, job := range jobs {
		record, err := json.Marshal(job)
		if err != nil {
			return err
		}
		_, err = insert.Exec(first+int64(i), job.ID.Seq, job.ID.Index, job.Spec.Queue,
			int64(job.Ended), CountJobs(job), string(job.Spec.Environment), string(record))
		if err != nil {
			return err
		}
	}
	return nil
}

// Find returns a finished job, or nil if it is not here. A member that has no record is derived from its array's.
func (h *History) Find(id model.JobID) (*model.Job, error) {
	for job, err := range scanJobs(func() (*sql.Rows, error) { return h.byID.Query(id.Seq, id.Index) }) {
		return job, err
	}
	if !id.IsMember() {
		return nil, nil
	}
	array, err := h.Find(model.ArrayID(id.Seq))
	if array == nil {
		return nil, err
	}
	position, exists := array.Array.Position(id.Index)
	if !exists {
		return nil, nil
	}
	return array.Member(position, nil), nil
}

// Members iterates, in order, over the members of an array that have a record.
func (h *History) Members(seq int64) iter.Seq2[*model.Job, error] {
	return h.queryJobs(`seq = ? AND member >= 0 ORDER BY member`, seq)
}

// Recent iterates, in no given order, over the plain jobs and arrays that have ended since a time.
func (h *History) Recent(since model.Time, through int64) iter.Seq2[*model.Job, error] {
	return h.queryJobs(`ended >= ? AND +number <= ? AND +member < 0`, since, through)
}

// Page iterates over at most size plain jobs and arrays that have ended since a time, in the order of their ids,
// beginning with the id from.
func (h *History) Page(from int64, since model.Time, through int64, size int) iter.Seq2[*model.Job, error] {
	const where = `seq >= ? AND +ended >= ? AND +number <= ? AND +member < 0 ORDER BY seq LIMIT ?`
	return h.queryJobs(where, from, since, through, size)
}

// OwnedBy is like Page, for one user's jobs.
func (h *History) OwnedBy(
	user string, from int64, since model.Time, through int64, size int,
) iter.Seq2[*model.Job, error] {
	const where = `record ->> '$.spec.owner' = ? AND seq >= ? AND +ended >= ? AND member < 0 AND +number <= ?
		ORDER BY seq LIMIT ?`
	return h.queryJobs(where, user, from, since, through, size)
}

// Before iterates, newest first, over at most size plain jobs and arrays whose id is below seq. If owner is set, it
// gives only that user's.
func (h *History) Before(seq int64, owner string, size int) iter.Seq2[*model.Job, error] {
	if owner == "" {
		return h.queryJobs(`seq < ? AND +member < 0 ORDER BY seq DESC LIMIT ?`, seq, size)
	}
	const where = `record ->> '$.spec.owner' = ? AND seq < ? AND member < 0 ORDER BY seq DESC LIMIT ?`
	return h.queryJobs(where, owner, seq, size)
}

// MembersBefore iterates, highest index first, over at most size members of an array that come before id.
func (h *History) MembersBefore(id model.JobID, size int) iter.Seq2[*model.Job, error] {
	return h.queryJobs(`seq = ? AND member >= 0 AND member < ? ORDER BY member DESC LIMIT ?`, id.Seq, id.Index, size)
}

// Count returns how many of a queue's jobs have ended since a time, as CountJobs counts them.
func (h *History) Count(queue string, since model.Time, through int64) (count int, err error) {
	const query = `SELECT coalesce(sum(tally), 0) FROM jobs WHERE ended >= ? AND queue = ? AND +number <= ?`
	err = h.db.QueryRow(query, since, queue, through).Scan(&count)
	return count, err
}

// Newest returns the highest number that a job here has, or zero.
func (h *History) Newest() (number int64, err error) {
	err = h.db.QueryRow(`SELECT coalesce(max(number), 0) FROM jobs`).Scan(&number)
	return number, err
}

func (h *History) queryJobs(where string, args ...any) iter.Seq2[*model.Job, error] {
	return scanJobs(func() (*sql.Rows, error) { return h.db.Query(selectJobs+where, args...) })
}

// scanJobs runs a query for records when it is iterated over. An error is the last thing that it yields.
func scanJobs(query func() (*sql.Rows, error)) iter.Seq2[*model.Job, error] {
	return func(yield func(*model.Job, error) bool) {
		rows, err := query()
		if err != nil {
			yield(nil, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			job, err := scanJob(rows)
			if !yield(job, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func scanJob(rows *sql.Rows) (*model.Job, error) {
	var record sql.RawBytes
	if err := rows.Scan(&record); err != nil {
		return nil, err
	}
	job := new(model.Job)
	if err := json.Unmarshal(record, job); err != nil {
		return nil, err
	}
	return job, nil
}
