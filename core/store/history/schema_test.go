package history

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"purser/core/model"
)

// writeVersion makes a file with the first release's schema, that claims to be of some version.
func writeVersion(t *testing.T, version int) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), File)
	db, err := sql.Open("sqlite", path)
	check(t, err)
	_, err = db.Exec(firstReleasedSchema + fmt.Sprint("PRAGMA user_version = ", version))
	check(t, errors.Join(err, db.Close()))
	return path
}

func readVersion(t *testing.T, path string) int {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	check(t, err)
	defer db.Close()
	var version int
	check(t, db.QueryRow(`PRAGMA user_version`).Scan(&version))
	return version
}

func TestTheFirstReleasesFileIsMigrated(t *testing.T) {
	path := writeVersion(t, firstReleasedVersion)
	h, err := Open(path)
	check(t, err)
	check(t, h.AddBacklog([]Records{{Entry: 1, Day: "20260101", Text: "line\n"}}, Progress{Entries: 1}))
	check(t, h.Close())
	if version := readVersion(t, path); version != schemaVersion {
		t.Errorf("the version is %d, want %d", version, schemaVersion)
	}
}

func TestAMigrationThatFailsChangesNothing(t *testing.T) {
	path := writeVersion(t, firstReleasedVersion)
	// The migration fails at the last run, after it has added the columns and filled in more than one batch.
	execOn(t, path, `
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2001)
		INSERT INTO runs SELECT i, -2, 1, 50, 'ben', 'g', '', 'q', 1, 0, 0, 3600000, 1, 0, 0, 5, 5, i FROM n;
		CREATE TRIGGER fault BEFORE UPDATE ON runs WHEN old.seq = 2001 BEGIN SELECT RAISE(FAIL, 'disk full'); END`)
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "disk full") {
		t.Fatalf("the migration gave %v", err)
	}
	if version := readVersion(t, path); version != firstReleasedVersion {
		t.Errorf("the version is %d, want %d", version, firstReleasedVersion)
	}

	// A table or a column that was left behind would make the next migration fail.
	execOn(t, path, `DROP TRIGGER fault`)
	h, err := Open(path)
	check(t, err)
	defer h.Close()
	expectUsage(t, h, UsageQuery{By: model.PerUser, Period: always}, "ben:2001,2001,0,2001 all:2001,2001,0,2001")
}

func TestUnknownVersionsAreRefusedByName(t *testing.T) {
	for version, want := range map[int]string{
		5:  "version 5, which is older than the first release",
		99: "version 99, and this release reads",
	} {
		_, err := Open(writeVersion(t, version))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %d gave %v", version, err)
		}
	}
}

func TestAnExtractIsAsOldAsItsContentsAllow(t *testing.T) {
	dir := t.TempDir()
	h, err := Open(filepath.Join(dir, File))
	check(t, err)
	defer h.Close()
	plain := filepath.Join(dir, "plain")
	check(t, errors.Join(h.Extract(plain, Progress{}), Downgrade(plain)))
	if version := readVersion(t, plain); version != firstReleasedVersion {
		t.Errorf("an extract without a window has version %d", version)
	}
	check(t, h.Merge(plain))

	_, err = h.db.Exec(`INSERT INTO windows VALUES (1, 'R1', 'ann', 'staff', '', 1000, 0, 1, '', 278, 'n1')`)
	check(t, err)
	withWindow := filepath.Join(dir, "with-window")
	check(t, errors.Join(h.Extract(withWindow, Progress{}), Downgrade(withWindow)))
	if version := readVersion(t, withWindow); version != schemaVersion {
		t.Errorf("an extract with a window has version %d", version)
	}
}
