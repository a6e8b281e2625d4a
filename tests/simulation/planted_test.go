package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// bug is a fault that the simulation must catch. It is planted by replacing a quotation from the product's source.
type bug struct {
	name string
	// caughtBy lists the checks of which one must fail.
	caughtBy []check
	file     string
	// quotation must occur exactly once in the file. In replacement, BUG is true if this is the bug that is switched
	// on.
	quotation, replacement string
}

var bugs = []bug{
	{
		"a lost node's cores are freed without its word",
		[]check{ghostJob},
		"core/state/end.go",
		"s.Ledger.SetStatus(job.Run(), ledger.Fenced)",
		"s.Ledger.SetStatus(job.Run(), ledger.Fenced); " +
			"for _, part := range job.NodeResources { if BUG { s.Ledger.Release(job.Run(), part.Node) } }",
	},
	{"strays are left alone", []check{ghostJob, neverFinishes}, "agent/runs/tracker.go",
		"case wanted[id]:", "case wanted[id] || BUG && run.Outcome == nil:"},
	{
		"a taken core is granted",
		[]check{doubleBooking},
		"core/state/ledger/node.go",
		"return resource.Range(0, int(capacity.Cores)-1).Minus(u.Slots)",
		"if BUG { u.Slots = nil }; return resource.Range(0, int(capacity.Cores)-1).Minus(u.Slots)",
	},
	{"a job resumes on cores that it has lent", []check{doubleBooking}, "core/state/ledger/node.go",
		"return !a.Lent && (a.Exclusive", "return !BUG && !a.Lent && (a.Exclusive"},
	{
		"a node's load keeps jobs off it unasked",
		[]check{phantomSwap},
		"core/sched/offer.go",
		"|| !c.isEligible(n, q) {",
		"|| !c.isEligible(n, q) || " +
			"BUG && c.Telemetry != nil && c.Telemetry(n.Name) != nil && c.Telemetry(n.Name).Load != nil {",
	},
	{"a job starts on the first of its nodes", []check{halfAnAllocation}, "core/state/start.go",
		"\treturn parts, nil\n}\n\n// completeNode",
		"if BUG { parts = parts[:1] }; return parts, nil\n}\n\n// completeNode"},
	{"licences are given back with each node", []check{turnedNegative}, "core/state/ledger/ledger.go",
		"a.Released.Len() < len(a.Nodes) {",
		"a.Released.Len() < len(a.Nodes) { if BUG { l.addToTotals(&a, a.ServerResources, -1) }"},
	{"impossible jobs are planned in every pass", []check{turnedNegative}, "core/sched/sched.go",
		"if key != s.key {", "if key != s.key || BUG {"},
	{"a retry is taken for a new request", []check{jobDoubled}, "core/state/idempotency.go",
		"Lookup(key); found {", "Lookup(key); found && !BUG {"},
	{"receipts age by the clock", []check{jobDoubled}, "core/state/idempotency.go",
		"if clock.Wall == 0 {", "if clock.Wall == 0 || BUG && now > clock.Now {"},
	{"-r n is ignored", []check{begunTwice}, "core/state/end.go",
		"!job.Spec.NoRerun &&", "(!job.Spec.NoRerun || BUG) &&"},
	{"a run that a reboot cut short counts as never begun", []check{begunTwice}, "agent/runs/lifecycle.go",
		"case !sameBoot:", "case !sameBoot && !BUG:"},
	{
		"a deposed leader is followed",
		[]check{begunTwice, ghostJob, wronglyKilled, doubleBooking},
		"agent/runs/tracker.go",
		"position.Before(t.position) {",
		"position.Before(t.position) && !BUG {",
	},
	{"a run whose supervisor died is not cleaned up", []check{ghostJob, doubleBooking}, "agent/runs/lifecycle.go",
		"CleanUpOrphan(record, sameBoot)", "CleanUpOrphan(record, sameBoot && !BUG)"},
	{"a restarted agent forgets its runs", []check{ghostJob, begunTwice, doubleBooking}, "agent/runs/manager.go",
		"for _, record := range records {", "for _, record := range records { if BUG { break }"},
	{
		"afterok takes any end",
		[]check{begunTooSoon},
		"core/model/depend.go",
		"case d.On == AfterOK:",
		"case BUG && d.On == AfterOK && parent.AllEnded(): return true, true; case d.On == AfterOK:",
	},
	{
		"a requeue leaves no record",
		[]check{badAccounting},
		"core/state/end.go",
		"s.addEntry(model.AccountingEntry{Kind: model.JobRequeued, Job: &run})",
		"if !BUG { s.addEntry(model.AccountingEntry{Kind: model.JobRequeued, Job: &run}) }",
	},
	{"a lost run is charged", []check{badBudget}, "core/model/billing.go",
		"cause == Lost ||", "cause == Lost && !BUG ||"},
	{"a run's hold outlasts it", []check{badBudget}, "core/state/billing.go",
		"s.Budgets.Release(id, s.now)", "if !BUG { s.Budgets.Release(id, s.now) }"},
	{"snapshots leave out fair share", []check{headsDisagree}, "core/state/snapshot_load.go",
		"case r.Header != nil:", "case r.Meter != nil && BUG: case r.Header != nil:"},
}

// plantBugs returns the sources that have all the bugs in them, by their absolute paths. It fails the test for each
// quotation that does not match.
func plantBugs(t *testing.T) map[string]string {
	t.Helper()
	root := must(filepath.Abs("../.."))
	sources := map[string]string{}
	for i, b := range bugs {
		path := filepath.Join(root, b.file)
		if sources[path] == "" {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Errorf("the bug %q quotes a file that has moved; correct it in planted_test.go: %v", b.name, err)
				continue
			}
			sources[path] = string(text)
		}
		if n := strings.Count(sources[path], b.quotation); n != 1 {
			t.Errorf("the quotation of the bug %q no longer matches. %s has this text %d times, and must have it once:"+
				"\n\t%s\nFind the code that does this now, and correct the bug's entry in planted_test.go.",
				b.name, b.file, n, b.quotation)
			continue
		}
		replacement := strings.ReplaceAll(b.replacement, "BUG", fmt.Sprintf(`(plantedBug == "%d")`, i))
		sources[path] = strings.Replace(sources[path], b.quotation, replacement, 1)
		dir := filepath.Dir(path)
		const declaration = `package %s; import "os"; var plantedBug = os.Getenv("PLANTED_BUG")`
		sources[filepath.Join(dir, "planted.go")] = fmt.Sprintf(declaration, filepath.Base(dir))
	}
	if t.Failed() {
		t.FailNow()
	}
	return sources
}

// buildWithBugs builds this test's binary once more, from sources in which $PLANTED_BUG switches one bug on.
func buildWithBugs(t *testing.T) (binary string) {
	t.Helper()
	dir := t.TempDir()
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range plantBugs(t) {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		mustSucceed(os.WriteFile(overlay.Replace[path], []byte(text), 0o600))
	}
	overlayFile := filepath.Join(dir, "overlay.json")
	mustSucceed(os.WriteFile(overlayFile, must(json.Marshal(overlay)), 0o600))
	binary = filepath.Join(dir, "planted.test")
	build := exec.Command("go", "test", "-c", "-trimpath", "-vet=off", "-overlay", overlayFile, "-o", binary)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("the replacement of a bug in planted_test.go does not compile: %v\n%s", err, output)
	}
	return binary
}

// TestPlantedBugsAreCaught tests the simulation itself: with each bug switched on, some seed must fail.
func TestPlantedBugsAreCaught(t *testing.T) {
	binary := buildWithBugs(t)
	failure := regexp.MustCompile(`seed (\d+) fails the check "(.*?)"`)
	for i, b := range bugs {
		run := exec.Command(binary, "-test.run=TestSeeds", fmt.Sprint("-seeds=", enoughSeeds))
		run.Env = append(os.Environ(), fmt.Sprint("PLANTED_BUG=", i))
		output, _ := run.CombinedOutput() // It is meant to fail, and its output says how.
		found := failure.FindStringSubmatch(string(output))
		if found == nil || !slices.Contains(b.caughtBy, check(found[2])) {
			t.Errorf("%s: want a failure of %q, and have\n%.600s", b.name, b.caughtBy, output)
			continue
		}
		t.Logf("%s: seed %s fails %q", b.name, found[1], found[2])
	}
}
