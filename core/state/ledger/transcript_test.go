package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/json"
	"purser/core/state/ledger"
	"purser/tests/datadriven"
)

// TestTranscripts runs the files in testdata. Package datadriven describes their form, and the commands are in run.
//
// Each command prints the nodes that it changed, and the totals. The ledger is then audited, and compared with one that
// is restored from its allocations.
func TestTranscripts(t *testing.T) {
	datadriven.Run(t, "testdata/*.txt", func(t *testing.T) datadriven.Handler {
		l := ledger.New()
		return func(cmd *datadriven.Command) []string {
			earlierView := l.Clone()
			before := describeAll(earlierView)
			lines := run(t, l, cmd)
			if !slices.Equal(describeAll(earlierView), before) {
				t.Fatalf("%s changed an earlier view", cmd)
			}
			if !slices.Equal(describeAll(reload(t, l)), describeAll(l)) {
				t.Fatalf("after %s, the allocations give another ledger", cmd)
			}
			for _, finding := range l.Audit() {
				lines = append(lines, "audit: "+finding)
			}
			changed := slices.Compact(slices.Sorted(slices.Values(l.TakeChanged())))
			if len(changed) == 0 && slices.Equal(describeAll(l), before) {
				return append(lines, "nothing changed")
			}
			for _, node := range changed {
				lines = append(lines, describeNode(node, l.Node(node)))
			}
			return append(lines, describeTotals(l)...)
		}
	})
}

// capacity is that of every node.
func capacity(string) resource.Bundle { return resource.Bundle{Cores: 4, Mem: 8, GPUs: 2} }

// run runs one command, whose first argument is a run such as 1.1.
func run(t *testing.T, l *ledger.Ledger, cmd *datadriven.Command) []string {
	var id model.RunID
	cmd.Scan(cmd.Args[0], &id)
	switch cmd.Name {
	case "grant": // grant RUN NODE/SLOTS[/GPUS]... [mem=N] [licences=N] [queue=a|b] [exclusive=true] [interactive=true]
		if err := l.Grant(parseAllocation(t, id, cmd), capacity); err != nil {
			return []string{"refused: " + err.Error()}
		}
	case "restore": // restore has the arguments of grant.
		l.Put(new(parseAllocation(t, id, cmd)))
	case "status": // status RUN STATUS
		l.SetStatus(id, ledger.Status(cmd.Args[1]))
	case "lend": // lend RUN NODE
		l.Lend(id, cmd.Args[1])
	case "resume": // resume RUN
		if !l.Resume(id) {
			return []string{"refused"}
		}
	case "release": // release RUN NODE
		l.Release(id, cmd.Args[1])
	default:
		t.Fatalf("there is no command %q", cmd.Name)
	}
	return nil
}

func parseAllocation(t *testing.T, id model.RunID, cmd *datadriven.Command) ledger.Allocation {
	parseSet := func(text string) resource.Set {
		set, err := resource.ParseSet(text)
		if err != nil {
			t.Fatalf("%s: %v", cmd, err)
		}
		return set
	}
	a := ledger.Allocation{
		Run:             id,
		Queue:           cmd.Option("queue", "a"),
		Status:          ledger.Active,
		ServerResources: resource.Bundle{}.With("licence", cmd.Int("licences", 0)),
		Exclusive:       cmd.Bool("exclusive"),
		Interactive:     cmd.Bool("interactive"),
	}
	for _, arg := range cmd.Args[1:] {
		parts := strings.Split(arg, "/")
		resources := model.NodeResources{Node: parts[0], Slots: parseSet(parts[1])}
		if len(parts) > 2 {
			resources.GPUs = parseSet(parts[2])
		}
		resources.Amounts.Cores = int64(resources.Slots.Len())
		resources.Amounts.GPUs = int64(resources.GPUs.Len())
		resources.Amounts.Mem = cmd.Int("mem", 0)
		a.Nodes = append(a.Nodes, resources)
	}
	return a
}

// reload returns the ledger that a head has after loading a snapshot of l.
func reload(t *testing.T, l *ledger.Ledger) *ledger.Ledger {
	text, err := json.Marshal(slices.Collect(l.Allocations()))
	if err != nil {
		t.Fatal(err)
	}
	var allocations []*ledger.Allocation
	if err := json.UnmarshalKnown(text, &allocations); err != nil {
		t.Fatal(err)
	}
	loaded := ledger.New()
	for _, a := range allocations {
		loaded.Put(a)
	}
	return loaded
}

func describeAll(l *ledger.Ledger) (lines []string) {
	for name, use := range l.Uses() {
		lines = append(lines, describeNode(name, *use))
	}
	return append(lines, describeTotals(l)...)
}

func describeNode(name string, use ledger.NodeUse) string {
	var runs []string
	for _, a := range use.Allocations {
		text := fmt.Sprint(a.Run, " ", a.Status)
		if a.Lent {
			text += " (lent)"
		}
		runs = append(runs, text)
	}
	room := capacity(name)
	text := fmt.Sprintf("%s: runs [%s], free slots [%s], GPUs [%s], mem %d",
		name, strings.Join(runs, ", "), use.FreeSlots(room), use.FreeGPUs(room), use.Free(room).Mem)
	if use.IsFull(room) {
		text += ", full"
	}
	return text
}

// describeTotals lists the totals of the cluster and, once queue b has any, those of each queue.
func describeTotals(l *ledger.Ledger) []string {
	counts := l.NodeCounts()
	lines := []string{fmt.Sprintf("total: %s; %d busy nodes, %d with batch jobs",
		describeAmounts(l.Total()), counts.Busy, counts.Batch)}
	if !l.Queue("b").Taken().Equal(resource.Bundle{}) {
		lines = append(lines, "queue a: "+describeAmounts(l.Queue("a")), "queue b: "+describeAmounts(l.Queue("b")))
	}
	return lines
}

func describeAmounts(totals ledger.Totals) string {
	var words []string
	for name, n := range totals.Assigned.All() {
		words = append(words, fmt.Sprintf("%s=%d", name, n))
	}
	for name, n := range totals.Fenced.All() {
		words = append(words, fmt.Sprintf("fenced.%s=%d", name, n))
	}
	if len(words) == 0 {
		return "nothing"
	}
	return strings.Join(words, " ")
}
