package history

import (
	"database/sql"
	"strconv"

	"purser/core/model"
)

// number is the order in which jobs finished. member is model.JobID.Index.
const jobsSchema = `
CREATE TABLE jobs (
	number INTEGER PRIMARY KEY, seq INTEGER NOT NULL, member INTEGER NOT NULL, queue TEXT NOT NULL,
	ended INTEGER NOT NULL, tally INTEGER NOT NULL, environment TEXT NOT NULL, record TEXT NOT NULL);
CREATE UNIQUE INDEX jobs_by_id ON jobs (seq, member);
CREATE INDEX jobs_by_end ON jobs (ended, queue, tally);
CREATE INDEX jobs_by_environment ON jobs (environment);
CREATE TABLE environments (hash TEXT PRIMARY KEY, data BLOB);`

const ownerIndex = `CREATE INDEX jobs_by_owner ON jobs (record ->> '$.spec.owner', seq) WHERE member < 0;`

// migrate brings a file of any earlier version, or an empty one, to the present one.
func migrate(tx *sql.Tx) error {
	steps := []func(*sql.Tx) error{addJobs, addRuns, addMarks, addOwnersEnds, addEventsAndSamples, addEnvironmentSpans,
		addWindowsAndBacklog}
	var version int
	if err := tx.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil || version == len(steps) {
		return err
	} else if version > len(steps) || version < 0 {
		return model.NewerFormat(version, len(steps))
	}
	for _, step := range steps[version:] {
		if err := step(tx); err != nil {
			return err
		}
	}
	_, err := tx.Exec(`PRAGMA user_version = ` + strconv.Itoa(len(steps)))
	return err
}

func addJobs(tx *sql.Tx) error {
	_, err := tx.Exec(jobsSchema)
	return err
}

func addRuns(tx *sql.Tx) error {
	if _, err := tx.Exec(runsSchema + ownerIndex); err != nil {
		return err
	}
	insert, err := tx.Prepare(insertRun + `)`)
	if err != nil {
		return err
	}
	defer insert.Close()
	for job, err := range jobs(tx, `record ->> '$.started' > 0`) {
		if err == nil {
			err = addRun(insert, job, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addMarks(tx *sql.Tx) error {
	_, err := tx.Exec(`ALTER TABLE runs ADD COLUMN entry INTEGER NOT NULL DEFAULT 0;
		CREATE TABLE marks (jobs INTEGER NOT NULL, entries INTEGER NOT NULL, doubtful INTEGER NOT NULL); INSERT INTO marks VALUES (0, 0, 0);`)
	return err
}

func addOwnersEnds(tx *sql.Tx) error {
	_, err := tx.Exec(`DROP INDEX jobs_by_owner; CREATE INDEX jobs_by_owner ON jobs (record ->> '$.spec.owner', seq, ended) WHERE member < 0;
		CREATE INDEX runs_by_owner ON runs (owner, ended);`)
	return err
}

func addEventsAndSamples(tx *sql.Tx) error {
	_, err := tx.Exec(eventsSchema + samplesSchema)
	return err
}

func addWindowsAndBacklog(tx *sql.Tx) error {
	_, err := tx.Exec(windowsSchema + backlogSchema)
	return err
}
