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

// bug replaces some text of the product. In the replacement, BUG is true if this is the bug that is switched on.
type bug struct {
	name       string
	caughtBy   []check
	file       string
	sound, bad string
}

var bugs = []bug{
	{"a lost node's cores are freed without its word", []check{ghostJob}, "core/state/end.go",
		"s.Ledger.SetStatus(job.Run(), ledger.Fenced)",
		"s.Ledger.SetStatus(job.Run(), ledger.Fenced); for _, share := range job.Shares { if BUG { s.Ledger.Release(job.Run(), share.Node) } }"},
	{"strays are left alone", []check{ghostJob, neverFinishes}, "agent/books/books.go",
		"case wanted[id]:", "case wanted[id] || BUG && held.Outcome == nil:"},
	{"a taken core is granted", []check{doubleBooking}, "core/ledger/node.go",
		"return resource.Range(0, int(capacity.Cores)-1).Minus(u.Slots)", "if BUG { u.Slots = nil }; return resource.Range(0, int(capacity.Cores)-1).Minus(u.Slots)"},
	{"a job resumes on cores that it has lent", []check{doubleBooking}, "core/ledger/node.go",
		"return !h.Lent && (h.Exclusive", "return !BUG && !h.Lent && (h.Exclusive"},
	{"a node's load keeps jobs off it unasked", []check{phantomSwap}, "core/sched/place.go",
		`if _, why := c.bar(n, q); why == "" {`, `if _, why := c.bar(n, q); why == "" && !(BUG && c.Telemetry != nil && c.Telemetry(n.Name) != nil && c.Telemetry(n.Name).Load != nil) {`},
	{"a job starts on the first of its nodes", []check{halfAnAllocation}, "core/state/start.go",
		"return shares, nil", "if BUG { shares = shares[:1] }; return shares, nil"},
	{"tokens are given back with each node", []check{turnedNegative}, "core/ledger/ledger.go",
		"a.Clean.Len() < len(a.Shares) {", "a.Clean.Len() < len(a.Shares) { if BUG { l.post(&a, a.Tokens, -1) }"},
	{"impossible jobs are planned in every pass", []check{turnedNegative}, "core/sched/sched.go",
		"if now != sc.basis {", "if now != sc.basis || BUG {"},
	{"a retry is taken for a new request", []check{jobDoubled}, "core/state/receipt.go",
		"Lookup(key); found {", "Lookup(key); found && !BUG {"},
	{"receipts age by the clock", []check{jobDoubled}, "core/state/receipt.go",
		"if w.Clock == 0 {", "if w.Clock == 0 || BUG {"},
	{"-r n is ignored", []check{begunTwice}, "core/state/end.go",
		"!job.Spec.NoRerun &&", "(!job.Spec.NoRerun || BUG) &&"},
	{"a run that a reboot cut short counts as never begun", []check{begunTwice}, "agent/books/books.go",
		"case rebooted:", "case rebooted && !BUG:"},
	{"a deposed leader is obeyed", []check{begunTwice, ghostJob, wronglyKilled, doubleBooking}, "agent/books/books.go",
		"orders.Stamp.Before(b.stamp) {", "orders.Stamp.Before(b.stamp) && !BUG {"},
	{"afterok takes any end", []check{begunTooSoon}, "core/model/depend.go",
		"case d.On == AfterOK:", "case BUG && d.On == AfterOK && parent.Over(): return true, true; case d.On == AfterOK:"},
	{"a requeue leaves no record", []check{badAccounting}, "core/state/end.go",
		"s.enter(model.Entry{Kind: model.JobRequeued, Job: &run})", "if !BUG { s.enter(model.Entry{Kind: model.JobRequeued, Job: &run}) }"},
	{"snapshots leave out fair share", []check{headsDisagree}, "core/state/load.go",
		"case r.Header != nil:", "case r.Meter != nil && BUG: case r.Header != nil:"},
}

// buildWithBugs makes this test's binary once more, from sources in which $PLANTED_BUG switches one on.
func buildWithBugs(t *testing.T) (binary string) {
	root, dir := must(filepath.Abs("../..")), t.TempDir()
	sources := map[string]string{}
	for i, b := range bugs {
		path := filepath.Join(root, b.file)
		if sources[path] == "" {
			sources[path] = string(must(os.ReadFile(path)))
		}
		if strings.Count(sources[path], b.sound) != 1 {
			t.Fatalf("%s must have %q once", b.file, b.sound)
		}
		sources[path] = strings.Replace(sources[path], b.sound, strings.ReplaceAll(b.bad, "BUG", fmt.Sprintf(`(plantedBug == "%d")`, i)), 1)
		sources[filepath.Join(filepath.Dir(path), "planted.go")] = "package " + filepath.Base(filepath.Dir(path)) + `; import "os"; var plantedBug = os.Getenv("PLANTED_BUG")`
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range sources {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		must(0, os.WriteFile(overlay.Replace[path], []byte(text), 0o600))
	}
	list, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "planted.test")
	must(0, os.WriteFile(list, must(json.Marshal(overlay)), 0o600))
	build := exec.Command("go", "test", "-c", "-trimpath", "-vet=off", "-overlay", list, "-o", binary)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func TestPlantedBugsAreCaught(t *testing.T) {
	binary, failure := buildWithBugs(t), regexp.MustCompile(`seed (\d+) fails the check "(.*?)"`)
	for i, b := range bugs {
		run := exec.Command(binary, "-test.run=TestSeeds", fmt.Sprint("-seeds=", enoughSeeds))
		run.Env = append(os.Environ(), fmt.Sprint("PLANTED_BUG=", i))
		output, _ := run.CombinedOutput()
		if found := failure.FindStringSubmatch(string(output)); found == nil || !slices.Contains(b.caughtBy, check(found[2])) {
			t.Errorf("%s: want a failure of %q, and have\n%.600s", b.name, b.caughtBy, output)
		} else {
			t.Logf("%s: seed %s fails %q", b.name, found[1], found[2])
		}
	}
}
