package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"purser/core/model"
	"purser/core/platform/json"
)

// These texts have the field names of the first release, whose records and supervisors an agent must take over.
const (
	releasedRecord = `{"version":1,"run":"7.1","share":{"node":"n1","slots":"0","amounts":{"cores":1},"ranks":1},` +
		`"stamp":{"cluster":"c","epoch":1,"term":2,"index":3},"boot":"b","supervisor":"s","cookie":"k",` +
		`"account":{"name":"ann","uid":1,"gid":2,"groups":[2],"home":"/h","shell":"/bin/sh"},` +
		`"group":{"v2":true,"dirs":{"memory":"/cg"},"scoped":true},"tmp_dir":"/t","sister":true,"kept":["/o"],` +
		`"epilogue":{"path":"/e","args":["a"],"env":["A=b"],"timeout":"5"},"begun":true,"session":9}`
	releasedUpdate = `{"tell":{"run":"7.1","stop":true,"kill":true,"freeze":2}}`
)

// expectRoundTrip checks that a text is read whole, and is written again as it was.
func expectRoundTrip[T any](t *testing.T, text string) {
	t.Helper()
	var value T
	check(t, json.UnmarshalKnown([]byte(text), &value))
	again, err := json.Marshal(value)
	if err != nil || string(again) != text {
		t.Errorf("%s\nis written as\n%s (%v)", text, again, err)
	}
}

func TestReleasedFormatsAreUnchanged(t *testing.T) {
	expectRoundTrip[Record](t, releasedRecord)
	expectRoundTrip[Request](t, releasedUpdate)
}

func TestRecordSurvivesADamagedLastLine(t *testing.T) {
	j := newTestJob(t)
	check(t, j.Dir.AppendRecord(j.Run, Record{Begun: true, Frozen: new(2)}))
	check(t, j.Dir.AppendRecord(j.Run, Record{Session: 9, Frozen: new(0)}))
	check(t, writeFile(j.Dir.recordPath(j.Run), os.O_APPEND, []byte(`{"outco`), nil))
	record, err := j.Dir.ReadRecord(j.Run)
	check(t, err)
	if report := record.Report(); !record.Begun || report.Session != 9 || report.Frozen != 0 || record.Outcome != nil {
		t.Errorf("got %+v", record)
	}
	if !record.MayBeRunning("") || record.MayBeRunning("another boot") {
		t.Error("only a run of this boot may be running")
	}
}

func TestRecordIsCreatedOnceAndNotRevivedByAnAppend(t *testing.T) {
	j := newTestJob(t)
	if err := j.Dir.CreateRecord(Record{Run: j.Run}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second create: %v", err)
	}
	check(t, j.Dir.RemoveRun(j.Run))
	check(t, j.Dir.RemoveRun(j.Run))
	if err := j.Dir.AppendRecord(j.Run, Record{Begun: true}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an append after the removal: %v", err)
	}
}

func TestReadRecordsSkipsEmptyOnesAndRefusesNewerOnes(t *testing.T) {
	j := newTestJob(t)
	other := filepath.Join(j.Dir.Records(), "8.1")
	check(t, os.WriteFile(other, nil, 0o600))
	records, err := j.Dir.ReadRecords(true)
	if err != nil || len(records) != 1 {
		t.Errorf("got %+v, %v", records, err)
	}
	expectNames(t, j.Dir.Records(), FileName(j.Run))
	check(t, os.WriteFile(other, []byte(`{"version":2}`), 0o600))
	if _, err := j.Dir.ReadRecords(true); err == nil {
		t.Error("a record of a newer version was read")
	}
}

func TestOnlyTheSocketsOfLiveRunsAreKept(t *testing.T) {
	dir := newTestJob(t).Dir
	for _, name := range []string{"live", "ended", "rebooted", "idle"} {
		check(t, os.WriteFile(filepath.Join(dir.Sockets(), name), nil, 0o600))
	}
	records := []Record{
		{Supervisor: "live", Boot: "now"},
		{Supervisor: "ended", Boot: "now", Outcome: &model.Outcome{}},
		{Supervisor: "rebooted", Boot: "before"},
	}
	check(t, dir.RemoveDeadSockets(records, "now"))
	expectNames(t, dir.Sockets(), "live")
}

func TestSharedTmpDirIsRemovedOnlyByTheFirstNode(t *testing.T) {
	j := newTestJob(t)
	addNode(j, "n2", 1, 0)
	j.tmpDir = j.Settings.TmpDir + "/job"
	check(t, j.makeTmpDir())
	check(t, removeTmpDir(Record{TmpDir: j.tmpDir, Account: &j.Account, Sister: true}))
	expectNames(t, j.Settings.TmpDir, "job", "job"+firstNodeSuffix)
	check(t, removeTmpDir(Record{TmpDir: j.tmpDir, Account: &j.Account}))
	expectNames(t, j.Settings.TmpDir)
}
