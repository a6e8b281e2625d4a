package history

import (
	"database/sql"
	"fmt"
	"strconv"

	"purser/core/model"
)

// The file's version is SQLite's user_version.
const (
	// firstReleasedVersion is that of firstReleasedSchema.
	firstReleasedVersion = 6
	// pricedVersion is the first whose runs have a project, a price and nodes.
	pricedVersion = 9
	schemaVersion = firstReleasedVersion + len(migrations)
)

// Version is the newest version of a history that this release reads.
const Version = schemaVersion

// firstReleasedSchema is the schema of the first release, from which a new file starts too. It never changes: add a
// migration instead. Times are in milliseconds. Merge copies whole rows, so the order of the columns matters.
const firstReleasedSchema = `
-- A finished job. number is the order in which jobs finished, seq and member are its model.JobID, tally is CountJobs,
-- and record is the model.Job as JSON.
CREATE TABLE jobs (
	number INTEGER PRIMARY KEY, seq INTEGER NOT NULL, member INTEGER NOT NULL, queue TEXT NOT NULL,
	ended INTEGER NOT NULL, tally INTEGER NOT NULL, environment TEXT NOT NULL, record TEXT NOT NULL);
CREATE UNIQUE INDEX jobs_by_id ON jobs (seq, member);
CREATE INDEX jobs_by_end ON jobs (ended, queue, tally);
CREATE INDEX jobs_by_owner ON jobs (record ->> '$.spec.owner', seq, ended) WHERE member < 0;

-- The environment of some jobs within one span of numbers.
CREATE TABLE environments (span INTEGER NOT NULL, hash TEXT NOT NULL, data BLOB, PRIMARY KEY (span, hash));

-- One run of a job, stored when it ends. entry is the number of the accounting entry that ended it.
CREATE TABLE runs (
	seq INTEGER NOT NULL, member INTEGER NOT NULL, attempt INTEGER NOT NULL, ended INTEGER NOT NULL,
	owner TEXT NOT NULL, grp TEXT NOT NULL, account TEXT NOT NULL, queue TEXT NOT NULL,
	final INTEGER NOT NULL, failed INTEGER NOT NULL, waited INTEGER NOT NULL, wall INTEGER NOT NULL,
	cores INTEGER NOT NULL, gpus INTEGER NOT NULL, mem_asked INTEGER NOT NULL, cpu INTEGER, mem INTEGER,
	entry INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (ended, seq, member, attempt)) WITHOUT ROWID;
CREATE INDEX runs_by_owner ON runs (owner, ended);

-- The one row is the Progress.
CREATE TABLE marks (jobs INTEGER NOT NULL, entries INTEGER NOT NULL, doubtful INTEGER NOT NULL);
INSERT INTO marks VALUES (0, 0, 0);

-- All the events of one write, because a row for each would slow every job. Rows from different heads may overlap.
CREATE TABLE events (
	epoch INTEGER NOT NULL, last INTEGER NOT NULL, first INTEGER NOT NULL, at INTEGER NOT NULL, events TEXT NOT NULL);
CREATE UNIQUE INDEX events_by_number ON events (epoch, last, first);
CREATE INDEX events_by_time ON events (at);

-- A model.Sample, with its fair shares apart.
CREATE TABLE samples (at INTEGER PRIMARY KEY, sample TEXT NOT NULL, shares TEXT NOT NULL);`

// migrations each raise the version by one, beginning at firstReleasedVersion.
var migrations = [...]string{`
-- A window of a user's reservation, stored when it ends. It has only what the reservation's jobs did not use, because
-- those are among the runs.
CREATE TABLE windows (
	ended INTEGER NOT NULL, queue TEXT NOT NULL, owner TEXT NOT NULL, grp TEXT NOT NULL, account TEXT NOT NULL,
	unused_core_ms INTEGER NOT NULL, unused_gpu_ms INTEGER NOT NULL, entry INTEGER NOT NULL,
	PRIMARY KEY (ended, queue)) WITHOUT ROWID;

-- The accounting records that wait because their directory could not be written.
CREATE TABLE backlog (entry INTEGER PRIMARY KEY, day TEXT NOT NULL, text TEXT NOT NULL);`, `
-- What a budget paid for a run or for a window of a reservation. amount is in millionths of a credit.
CREATE TABLE charges (
	entry INTEGER PRIMARY KEY, at INTEGER NOT NULL, seq INTEGER NOT NULL, member INTEGER NOT NULL,
	attempt INTEGER NOT NULL, reservation TEXT NOT NULL, payer TEXT NOT NULL, account TEXT NOT NULL,
	owner TEXT NOT NULL, amount INTEGER NOT NULL);
CREATE INDEX charges_by_job ON charges (seq);
CREATE INDEX charges_by_time ON charges (at);`, `
-- price is in millionths of a credit, and nodes is what encodeShares writes. completeOldRuns fills them in.
ALTER TABLE runs ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN price INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN nodes TEXT NOT NULL DEFAULT '';
ALTER TABLE windows ADD COLUMN project TEXT NOT NULL DEFAULT '';
ALTER TABLE windows ADD COLUMN price INTEGER NOT NULL DEFAULT 0;
ALTER TABLE windows ADD COLUMN nodes TEXT NOT NULL DEFAULT '';
UPDATE windows SET price = round(unused_core_ms / 3.6);

-- A run of another batch system, with the columns of runs. job is that system's id, and imported is when the entry that
-- brought the run was made.
CREATE TABLE imported_runs (
	ended INTEGER NOT NULL, job TEXT NOT NULL, started INTEGER NOT NULL,
	owner TEXT NOT NULL, grp TEXT NOT NULL, account TEXT NOT NULL, queue TEXT NOT NULL,
	final INTEGER NOT NULL, failed INTEGER NOT NULL, waited INTEGER NOT NULL, wall INTEGER NOT NULL,
	cores INTEGER NOT NULL, gpus INTEGER NOT NULL, mem_asked INTEGER NOT NULL, cpu INTEGER, mem INTEGER,
	entry INTEGER NOT NULL, imported INTEGER NOT NULL,
	project TEXT NOT NULL, price INTEGER NOT NULL, nodes TEXT NOT NULL,
	PRIMARY KEY (ended, job, started)) WITHOUT ROWID;
CREATE INDEX imported_runs_by_owner ON imported_runs (owner, ended);
CREATE INDEX imported_runs_by_import ON imported_runs (imported);`,
}

// migrate brings an empty file, or that of any release so far, to schemaVersion.
func migrate(tx *sql.Tx) error {
	var version int
	if err := tx.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	switch {
	case version == schemaVersion:
		return nil
	case version > schemaVersion:
		return model.NewerFormat(version, schemaVersion)
	case version == 0:
		if _, err := tx.Exec(firstReleasedSchema); err != nil {
			return err
		}
		version = firstReleasedVersion
	case version < firstReleasedVersion:
		return fmt.Errorf("its format is version %d, which is older than the first release", version)
	}
	for _, migration := range migrations[version-firstReleasedVersion:] {
		if _, err := tx.Exec(migration); err != nil {
			return err
		}
	}
	if version < pricedVersion {
		if err := completeOldRuns(tx); err != nil {
			return err
		}
	}
	return setVersion(tx, schemaVersion)
}

func setVersion(tx *sql.Tx, version int) error {
	_, err := tx.Exec(`PRAGMA user_version = ` + strconv.Itoa(version))
	return err
}

// downgradeExtract gives an extract the first release's schema, unless it has rows that no cluster with a head of that
// release can have. That head can read the records too, because they are written at the cluster's format level. Its
// runs have the default price, which it works out again when it is upgraded.
func downgradeExtract(tx *sql.Tx) error {
	const hasNewRows = `
		SELECT EXISTS (SELECT 1 FROM windows) OR EXISTS (SELECT 1 FROM charges) OR EXISTS (SELECT 1 FROM imported_runs)`
	const dropNewParts = `
		DROP TABLE windows;
		DROP TABLE backlog;
		DROP TABLE charges;
		DROP TABLE imported_runs;
		ALTER TABLE runs DROP COLUMN nodes;
		ALTER TABLE runs DROP COLUMN price;
		ALTER TABLE runs DROP COLUMN project`
	var mustStay bool
	if err := tx.QueryRow(hasNewRows).Scan(&mustStay); err != nil || mustStay {
		return err
	}
	if _, err := tx.Exec(dropNewParts); err != nil {
		return err
	}
	return setVersion(tx, firstReleasedVersion)
}
