package history

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"purser/core/model"
	"purser/core/model/resource"
)

const hour = 3_600_000

var always = model.Window{End: 1 << 50}

func openEmpty(t *testing.T) *History {
	t.Helper()
	h, err := Open(filepath.Join(t.TempDir(), File))
	check(t, err)
	t.Cleanup(func() { check(t, h.Close()) })
	return h
}

// expectUsage compares a report with the name, jobs, core hours, GPU hours and price of each row and of the total.
func expectUsage(t *testing.T, h *History, q UsageQuery, want string) {
	t.Helper()
	rows, total, err := h.Usage(q)
	check(t, err)
	total.Name = "all"
	var got []string
	for _, r := range append(rows, total) {
		got = append(got, fmt.Sprintf("%s:%d,%.6g,%.6g,%v", r.Name, r.Jobs, r.CoreTime/3600, r.GPUTime/3600, r.Price))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("by %s:\n got %s\nwant %s", q.By, strings.Join(got, " "), want)
	}
}

func addEntries(t *testing.T, h *History, entries ...*model.AccountingEntry) {
	t.Helper()
	check(t, h.AddEntries(1, entries, Progress{}))
}

// endOfRun returns the entry that ends a run of one hour.
func endOfRun(seq int64, bill *model.Bill, parts ...model.NodeResources) *model.AccountingEntry {
	job := &model.Job{
		ID:       model.PlainID(seq),
		Spec:     &model.Spec{Owner: "ann", Options: model.Options{Project: "moon"}},
		JobState: model.JobState{Phase: model.PhaseDone, Ended: 2 * hour, Outcome: &model.Outcome{Cause: model.Exited}},
		RunState: model.RunState{Runs: 1, Started: hour, NodeResources: parts, Bill: bill},
	}
	return &model.AccountingEntry{Number: seq, Kind: model.JobEnded, Job: job}
}

func on(node string, cores, gpus int64) model.NodeResources {
	return model.NodeResources{Node: node, Amounts: resource.Bundle{Cores: cores, GPUs: gpus}}
}

// importOf returns an entry that imports a run of one core-hour, which costs one credit, for each time of ending.
func importOf(number int64, at model.Time, ends ...model.Time) *model.AccountingEntry {
	entry := &model.AccountingEntry{Number: number, Kind: model.RunsImported, At: at}
	for _, end := range ends {
		entry.Imported = append(entry.Imported, model.ImportedRun{
			Job: "7.old", User: "ann", Started: end - hour, Ended: end, WallMillis: hour, Price: model.OneCredit,
			Nodes: []model.NodeShare{{Node: "n1", Cores: 1}},
		})
	}
	return entry
}

func TestARunIsDividedAmongItsNodes(t *testing.T) {
	h := openEmpty(t)
	rates := model.Rates{
		{Resource: resource.Cores, PerHour: model.OneCredit, Unit: 1},
		{Resource: resource.GPUs, PerHour: 10 * model.OneCredit, Unit: 1},
	}
	whole := on("n10", 1, 0)
	whole.WholeNode = &resource.Bundle{Cores: 8}
	addEntries(t, h,
		endOfRun(1, &model.Bill{Rates: rates, Price: 20 * model.OneCredit}, on("n2", 2, 1), whole),
		// This price cannot be divided by three.
		endOfRun(2, &model.Bill{Price: model.OneCredit}, on("a", 1, 0), on("b", 1, 0), on("c", 1, 0)),
		endOfRun(3, nil, on("n2", 4, 0)))
	expectUsage(t, h, UsageQuery{By: model.PerNode, Period: always},
		"a:1,1,0,0.333333 b:1,1,0,0.333334 c:1,1,0,0.333333 n2:2,6,1,16 n10:1,8,0,8 all:3,17,1,25")
	expectUsage(t, h, UsageQuery{By: model.PerProject, Period: always}, "moon:3,17,1,25 all:3,17,1,25")
}

func TestWhatAReservationLeftUnusedHasAPrice(t *testing.T) {
	h := openEmpty(t)
	r := model.Reservation{
		ID:      "R1",
		Windows: []model.Window{{Start: hour, End: 2 * hour}},
		Charge:  &model.Charge{User: "ann", Project: "moon"},
		Nodes: []model.NodeReservation{
			{Node: "a", Amounts: resource.Bundle{Cores: 1}},
			{Node: "b", Amounts: resource.Bundle{Cores: 3}},
		},
	}
	unused := model.Unused{CoreMillis: 4 * hour, Surcharge: 4 * model.OneCredit}
	window := &model.ReservationEntry{Reservation: r, Unused: unused}
	addEntries(t, h, &model.AccountingEntry{Number: 1, Kind: model.ReservationFinished, Reservation: window})
	expectUsage(t, h, UsageQuery{By: model.PerNode, Period: always}, "a:0,1,0,2 b:0,3,0,6 all:0,4,0,8")
	expectUsage(t, h, UsageQuery{By: model.PerProject, Period: always}, "moon:0,4,0,8 all:0,4,0,8")
}

func TestDaysAndMonthsFollowDaylightSaving(t *testing.T) {
	zone, err := time.LoadLocation("Europe/London")
	check(t, err)
	at := func(year int, month time.Month, day, hour, minute int) model.Time {
		return model.At(time.Date(year, month, day, hour, minute, 0, 0, zone))
	}
	h := openEmpty(t)
	// 29 March 2026 has 23 hours, and 25 October has 25.
	addEntries(t, h, importOf(1, 0,
		at(2026, 3, 28, 23, 59), at(2026, 3, 29, 0, 0), at(2026, 3, 29, 23, 59), at(2026, 4, 1, 0, 0),
		at(2026, 10, 25, 0, 0), at(2026, 10, 25, 23, 59), at(2061, 7, 1, 0, 0)))
	q := UsageQuery{By: model.PerDay, Period: model.Window{End: at(2099, 1, 1, 0, 0)}}
	q.Offsets = model.UTCOffsets(zone, q.Period)
	expectUsage(t, h, q, "2026-03-28:1,1,0,1 2026-03-29:2,2,0,2 2026-04-01:1,1,0,1 2026-10-25:2,2,0,2 "+
		"2061-07-01:1,1,0,1 all:7,7,0,7")
	q.By = model.PerMonth
	expectUsage(t, h, q, "2026-03:3,3,0,3 2026-04:1,1,0,1 2026-10:2,2,0,2 2061-07:1,1,0,1 all:7,7,0,7")
}

func TestImportedRunsCountOnceAndExpireAfterTheirImport(t *testing.T) {
	h := openEmpty(t)
	const imported = 1000 * hour
	// The cluster itself ran job 7 until the second hour.
	addEntries(t, h, endOfRun(7, nil, on("n1", 1, 0)),
		importOf(8, imported, 2*hour, 3*hour, 4*hour), importOf(9, imported, 4*hour, 5*hour))
	byUser := UsageQuery{By: model.PerUser, Period: always}
	expectUsage(t, h, byUser, "ann:4,4,0,4 all:4,4,0,4")
	expectUsage(t, h, UsageQuery{By: model.PerUser, Period: always, Owner: "ben"}, "all:0,0,0,0")
	check(t, h.Expire(imported+hour, 3600))
	expectUsage(t, h, byUser, "ann:3,3,0,3 all:3,3,0,3")
	check(t, h.Expire(imported+hour+1, 3600))
	expectUsage(t, h, byUser, "all:0,0,0,0")
}

func TestAnotherHeadGetsPricesNodesAndImportedRuns(t *testing.T) {
	h := openEmpty(t)
	addEntries(t, h, endOfRun(1, &model.Bill{Price: 5 * model.OneCredit}, on("a", 1, 0)), importOf(2, 0, 9*hour))
	extract := filepath.Join(t.TempDir(), File)
	check(t, h.Extract(extract, Progress{}))
	other := openEmpty(t)
	check(t, errors.Join(other.Merge(extract), other.Merge(extract)))
	expectUsage(t, other, UsageQuery{By: model.PerNode, Period: always}, "a:1,1,0,5 n1:1,1,0,1 all:2,2,0,6")
}

func TestAHeadOfTheFirstReleaseCanMergeAnExtract(t *testing.T) {
	h := openEmpty(t)
	entry := endOfRun(1, nil, on("a", 1, 0), on("b", 3, 0))
	addEntries(t, h, entry)
	check(t, h.Add(1, []*model.Job{entry.Job}, func(model.Hash) ([]byte, error) { return nil, nil }))
	extract := filepath.Join(t.TempDir(), File)
	check(t, errors.Join(h.Extract(extract, Progress{}), Downgrade(extract)))

	path := writeVersion(t, firstReleasedVersion)
	execOn(t, path, `ATTACH '`+extract+`' AS other;
		INSERT INTO main.jobs SELECT * FROM other.jobs; INSERT INTO main.runs SELECT * FROM other.runs`)
	upgraded, err := Open(path)
	check(t, err)
	defer upgraded.Close()
	expectUsage(t, upgraded, UsageQuery{By: model.PerNode, Period: always}, "a:1,1,0,1 b:1,3,0,3 all:1,4,0,4")
}

// execOn runs SQL on a file without migrating it.
func execOn(t *testing.T, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	check(t, err)
	_, err = db.Exec(statements)
	check(t, errors.Join(err, db.Close()))
}

func TestTheFirstReleasesRunsGetAPriceAProjectAndNodes(t *testing.T) {
	path := writeVersion(t, firstReleasedVersion)
	// Job 1 was preempted, then lost, and then ran to its end. Job 2 was lost for good. The history lacks the other
	// 2,500 jobs, whose runs are more than the migration reads at once.
	execOn(t, path, `
		INSERT INTO jobs VALUES (1, 1, -2, 'q', 30, 1, '', '{"spec":{"project":"moon"},"runs":3,
			"outcome":{"cause":"exited"},
			"trace":[{"at":1,"text":"started on n[1-2]"},{"at":10,"text":"requeued: preempted"},
				{"at":11,"text":"started on n3"},{"at":20,"text":"requeued: lost"}],
			"shares":[{"node":"n4","amounts":{"cores":1}},{"node":"n5","amounts":{"cores":3}}]}');
		INSERT INTO jobs VALUES (2, 2, -2, 'q', 40, 1, '', '{"spec":{},"runs":1,"outcome":{"cause":"lost"},
			"shares":[{"node":"n3","amounts":{"cores":1}}]}');
		INSERT INTO runs VALUES
			(1, -2, 1, 10, 'ann', 'g', '', 'q', 0, 0, 0, 3600000, 4, 0, 0, 5, 5, 1),
			(1, -2, 2, 20, 'ann', 'g', '', 'q', 0, 0, 0, 3600000, 4, 0, 0, NULL, NULL, 2),
			(1, -2, 3, 30, 'ann', 'g', '', 'q', 1, 0, 0, 3600000, 4, 0, 0, 5, 5, 3),
			(2, -2, 1, 40, 'ann', 'g', '', 'q', 1, 1, 0, 3600000, 1, 0, 0, NULL, NULL, 4);
		WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 2502)
		INSERT INTO runs SELECT i, -2, 1, 50, 'ben', 'g', '', 'q', 1, 0, 0, 1800000, 2, 0, 0, 5, 5, i + 2 FROM n`)
	h, err := Open(path)
	check(t, err)
	defer h.Close()
	expectUsage(t, h, UsageQuery{By: model.PerProject, Period: always},
		":2501,2501,0,2500 moon:1,12,0,8 all:2502,2513,0,2508")
	expectUsage(t, h, UsageQuery{By: model.PerNode, Period: always},
		":2500,2500,0,2500 n1:0,2,0,2 n2:0,2,0,2 n3:1,5,0,0 n4:1,1,0,1 n5:1,3,0,3 all:2502,2513,0,2508")
}
