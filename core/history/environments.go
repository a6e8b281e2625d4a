package history

import (
	"database/sql"
	"slices"

	"purser/core/model"
)

// Jobs share an environment only within a span of their numbers. One index of all hashes would have each job write to a random page.
const (
	spanJobs = 4096
	// spanOfJob is the same in SQL.
	spanOfJob = `number / 4096`
)

func addEnvironmentSpans(tx *sql.Tx) error {
	_, err := tx.Exec(`ALTER TABLE environments RENAME TO earlier;
		CREATE TABLE environments (span INTEGER NOT NULL, hash TEXT NOT NULL, data BLOB, PRIMARY KEY (span, hash));
		INSERT INTO environments SELECT span, hash, data FROM (SELECT DISTINCT ` + spanOfJob + ` AS span, environment FROM jobs) CROSS JOIN earlier ON hash = environment;
		DROP TABLE earlier; DROP INDEX jobs_by_environment;`)
	return err
}

func addEnvironments(tx *sql.Tx, first int64, jobs []*model.Job, blob func(model.Hash) ([]byte, error)) error {
	insert, err := tx.Prepare(`INSERT OR IGNORE INTO environments VALUES (?, ?, ?)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	stored := map[model.Hash]int64{}
	for i, job := range jobs {
		span, hash := (first+int64(i))/spanJobs, job.Spec.Environment
		if last, has := stored[hash]; has && last == span {
			continue
		}
		data, err := blob(hash)
		if stored[hash] = span; err == nil {
			_, err = insert.Exec(span, string(hash), trimmed(data))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxEnvironment is the bytes that the history keeps of one. No quota covers those of finished jobs.
const maxEnvironment = 128 << 10

// trimmed leaves out the largest variables until the rest fit. It stays under the hash of the whole.
func trimmed(environment model.Environment) []byte {
	excess := len(environment) - maxEnvironment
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

// expireEnvironments comes before the jobs that ended before a time are deleted.
func expireEnvironments(tx *sql.Tx, before model.Time) error {
	var last sql.NullInt64
	err := tx.QueryRow(`SELECT max(`+spanOfJob+`) FROM jobs INDEXED BY jobs_by_end WHERE ended < ?`, before).Scan(&last)
	if err == nil && last.Valid {
		// For NOT IN, SQLite would go through the whole list for each row.
		_, err = tx.Exec(`DELETE FROM environments WHERE span <= ?1
			AND ((span, hash) IN (SELECT `+spanOfJob+`, environment FROM jobs WHERE number < ?2 AND +ended >= ?3)) IS NOT TRUE`, last, (last.Int64+1)*spanJobs, before)
	}
	return err
}

// Environment returns that of a job in the history. A member of an array may have only its array's record.
func (h *History) Environment(job model.JobID, hash model.Hash) (data []byte, err error) {
	err = h.db.QueryRow(`SELECT data FROM jobs CROSS JOIN environments ON span = `+spanOfJob+` AND hash = environment
		WHERE seq = ? AND member IN (?, ?) AND environment = ?`, job.Seq, job.Index, model.ArrayID(job.Seq).Index, hash).Scan(&data)
	return data, err
}
