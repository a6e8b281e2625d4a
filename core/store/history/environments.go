package history

import (
	"database/sql"
	"slices"

	"purser/core/model"
)

// Jobs share a stored environment only within a span of consecutive numbers. With one index of all hashes, each job
// would write to a random page of the file.
const (
	jobsPerSpan = 4096
	// spanOfJob is a job's span, in SQL.
	spanOfJob = `number / 4096`
)

// maxEnvironmentBytes is how much of one environment the history keeps. No quota covers those of finished jobs.
const maxEnvironmentBytes = 128 << 10

// addEnvironments stores the environments of jobs whose numbers begin at first.
func addEnvironments(tx *sql.Tx, first int64, jobs []*model.Job, blob func(model.Hash) ([]byte, error)) error {
	insert, err := tx.Prepare(`INSERT OR IGNORE INTO environments VALUES (?, ?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	storedInSpan := map[model.Hash]int64{}
	for i, job := range jobs {
		span := (first + int64(i)) / jobsPerSpan
		hash := job.Spec.Environment
		if last, stored := storedInSpan[hash]; stored && last == span {
			continue
		}
		data, err := blob(hash)
		if err != nil {
			return err
		}
		if _, err := insert.Exec(span, string(hash), trimEnvironment(data)); err != nil {
			return err
		}
		storedInSpan[hash] = span
	}
	return nil
}

// trimEnvironment leaves out the largest variables until the rest fit. The result is stored under the hash of the
// whole.
func trimEnvironment(environment model.Environment) []byte {
	excess := len(environment) - maxEnvironmentBytes
	if excess <= 0 {
		return environment
	}
	entries := environment.Entries()
	largestFirst := slices.Clone(entries)
	slices.SortStableFunc(largestFirst, func(a, b string) int { return len(b) - len(a) })
	dropped := map[string]bool{}
	for _, entry := range largestFirst {
		if excess <= 0 {
			break
		}
		dropped[entry] = true
		excess -= len(entry) + 1
	}
	return model.NewEnvironment(slices.DeleteFunc(entries, func(entry string) bool { return dropped[entry] }))
}

// expireEnvironments deletes the environments that are used only by jobs that ended before a time. It must run before
// those jobs are deleted.
func expireEnvironments(tx *sql.Tx, before model.Time) error {
	const selectLastSpan = `SELECT max(` + spanOfJob + `) FROM jobs INDEXED BY jobs_by_end WHERE ended < ?`
	var lastSpan sql.NullInt64
	if err := tx.QueryRow(selectLastSpan, before).Scan(&lastSpan); err != nil || !lastSpan.Valid {
		return err
	}
	// For NOT IN, SQLite would go through the whole list for each row.
	const deleteUnused = `DELETE FROM environments WHERE span <= ?1 AND ((span, hash) IN (
		SELECT ` + spanOfJob + `, environment FROM jobs WHERE number < ?2 AND +ended >= ?3)) IS NOT TRUE`
	_, err := tx.Exec(deleteUnused, lastSpan, (lastSpan.Int64+1)*jobsPerSpan, before)
	return err
}

// Environment returns the environment of a job in the history. A member of an array may have only its array's record.
func (h *History) Environment(job model.JobID, hash model.Hash) (data []byte, err error) {
	const query = `SELECT data FROM jobs CROSS JOIN environments ON span = ` + spanOfJob + ` AND hash = environment
		WHERE seq = ? AND member IN (?, ?) AND environment = ?`
	err = h.db.QueryRow(query, job.Seq, job.Index, model.ArrayID(job.Seq).Index, hash).Scan(&data)
	return data, err
}
