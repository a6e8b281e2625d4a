package resource

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const trials = 4000

var siteCatalog = Catalog{
	{Name: "scratch", Type: Size, Flags: "hn"},
	{Name: "rack", Type: String, Flags: "h"},
	{Name: "pool", Type: StringArray, Flags: "hr"},
	{Name: "matlab", Type: Long, Flags: "q"},
	{Name: "jobfs", Type: Size},
}

// eightCoreNodes have no properties.
type eightCoreNodes struct{}

func (eightCoreNodes) HasProperty(string) bool              { return false }
func (eightCoreNodes) WholeNodeCores(*Request, int64) int64 { return 8 }

func listOf(t *testing.T, text string) List {
	t.Helper()
	var list List
	for _, item := range strings.Fields(text) {
		name, text, _ := strings.Cut(item, "=")
		value, err := siteCatalog.Parse(name, text)
		if err != nil {
			t.Fatal(err)
		}
		list = list.With(value)
	}
	return list
}

// trial is a random site and a valid request.
type trial struct {
	*testing.T
	*rand.Rand
	seed          uint64
	rules         Rules
	queue, server Policy
	given         List
}

func (tr *trial) oneOf(choices string) string {
	words := strings.Fields(choices)
	return words[tr.IntN(len(words))]
}

// some takes one word from each of a few of the sets of choices, in any order.
func (tr *trial) some(odds int, sets ...string) []string {
	var words []string
	for _, i := range tr.Perm(len(sets)) {
		if tr.IntN(odds) == 0 {
			words = append(words, tr.oneOf(sets[i]))
		}
	}
	return words
}

var chunkValues = []string{
	"mem=0 mem=1gb mem=3gb", "ngpus=0 ngpus=1 ngpus=2", "mpiprocs=1 mpiprocs=2", "ompthreads=1 ompthreads=2",
	"scratch=10gb", "rack=a rack=b", "arch=linux arch=arm",
}

var jobValues = slices.Concat(chunkValues, []string{
	"ncpus=1 ncpus=4 ncpus=12", "pmem=500mb pmem=2gb", "gpus=1", "vmem=2gb vmem=50gb",
	"walltime=0 walltime=60 walltime=99999",
	"cput=10", "place=pack place=scatter place=excl place=free:excl place=group=rack", "naccesspolicy=singlejob",
	"matlab=1 matlab=3", "software=matlab+2 software=gaussian", "feature=fast", "host=n1", "partition=p:q", "jobfs=1gb",
})

var maximums = []string{
	"ncpus=2 ncpus=16", "nodect=1 nodect=4", "mem=2gb mem=9gb", "pmem=1gb", "ngpus=0 ngpus=1",
	"walltime=600", "cput=5", "vmem=8gb", "matlab=1", "scratch=10gb", "mpiprocs=2", "jobfs=500mb",
}

func (tr *trial) layout() string {
	var parts []string
	name := tr.oneOf("nodes select select procs size none none")
	for range 1 + tr.IntN(2) {
		fields := tr.some(4, chunkValues...)
		if name == Nodes {
			fields = append(fields, tr.some(2, "ppn=1 ppn=4", "fast big")...)
			parts = append(parts, strings.Join(append([]string{tr.oneOf("1 3 n2")}, fields...), ":"))
		} else {
			fields = append(fields, tr.some(2, "ncpus=1 ncpus=4")...)
			parts = append(parts, strings.Join(append([]string{tr.oneOf("1 3")}, fields...), ":"))
		}
	}
	switch name {
	case Nodes, Select:
		return name + "=" + strings.Join(parts, "+")
	case Procs, WholeNodes:
		return name + "=" + tr.oneOf("1 3")
	}
	return ""
}

func (tr *trial) resources(odds int) List {
	return listOf(tr.T, strings.Join(append(tr.some(odds, jobValues...), tr.layout()), " "))
}

func (tr *trial) policy(withChunks, withBounds bool) Policy {
	p := Policy{Defaults: tr.resources(5)}
	if withChunks {
		p.Chunk = listOf(tr.T, strings.Join(tr.some(4, append(chunkValues, "ncpus=1 ncpus=2", "pool=x,y")...), " "))
	}
	if withBounds {
		p.Max = listOf(tr.T, strings.Join(tr.some(3, maximums...), " "))
		p.Min = listOf(tr.T, strings.Join(tr.some(4, "mem=2gb", "walltime=100", "vmem=4gb"), " "))
	}
	return p
}

// forEachTrial gives half the sites default_chunk, and half bounds.
func forEachTrial(t *testing.T, check func(*trial)) {
	for seed := range uint64(trials) {
		tr := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 1)), seed: seed}
		tr.rules = Rules{Catalog: siteCatalog, Nodes: eightCoreNodes{}}
		tr.rules.PreferSelect = tr.IntN(2) == 0
		tr.rules.NodesAreTasks = tr.IntN(4) == 0
		withChunks := tr.IntN(2) == 0
		withBounds := tr.IntN(2) == 0
		tr.queue = tr.policy(withChunks, withBounds)
		tr.server = tr.policy(withChunks, withBounds)
		tr.given = tr.resources(8)
		for !tr.rules.isValid(tr.given) {
			tr.given = tr.resources(8)
		}
		check(tr)
	}
}

func (tr *trial) fail(format string, args ...any) {
	tr.Helper()
	tr.Fatalf("seed %d: %s\ngiven %v, openpbs %v\nqueue %+v\nserver %+v",
		tr.seed, fmt.Sprintf(format, args...), tr.given, tr.rules.PreferSelect, tr.queue, tr.server)
}

func (tr *trial) complete(given List) Completed {
	tr.Helper()
	completed, err := tr.rules.Complete(given, tr.queue, tr.server)
	if err != nil {
		tr.fail("%v is refused: %v", given, err)
	}
	return completed
}

// brokenBound is the first bound that a job does not keep.
func (tr *trial) brokenBound(list List, request Request) string {
	for _, most := range tr.queue.Max.withFallback(tr.server.Max) {
		if amount, known := tr.rules.Amount(list, &request, most.Name); known && amount > most.Amount {
			return "max " + most.String()
		}
	}
	for _, least := range tr.queue.Min.withFallback(tr.server.Min) {
		if amount, known := tr.rules.Amount(list, &request, least.Name); known && amount < least.Amount {
			return "min " + least.String()
		}
	}
	return ""
}

func TestDefaultsNeverMakeARequestInvalid(t *testing.T) {
	forEachTrial(t, func(tr *trial) {
		own, _ := tr.rules.Build(tr.given)
		completed := tr.complete(tr.given)
		if _, err := tr.rules.Build(completed.Request.ShownInTorque(completed.List)); err != nil {
			tr.fail("%v: %v", completed.List, err)
		}
		for _, value := range tr.given.Bounded() {
			if completed.List.Get(value.Name) != value {
				tr.fail("%v has lost %v", completed.List, value)
			}
		}
		// What default_chunk adds counts towards the bounds.
		if len(tr.queue.Chunk)+len(tr.server.Chunk) > 0 || tr.brokenBound(tr.given, own) != "" {
			return
		}
		if bound := tr.brokenBound(completed.List, completed.Request); bound != "" {
			tr.fail("%v breaks %s", completed.List, bound)
		}
	})
}

func TestNoJobAvoidsAMaximum(t *testing.T) {
	forEachTrial(t, func(tr *trial) {
		completed := tr.complete(tr.given)
		most := tr.queue.Max.withFallback(tr.server.Max)
		for _, name := range []string{Walltime, CPUTime} {
			if most.Has(name) && completed.List.Get(name).Amount == 0 {
				tr.fail("%v has no %s", completed.List, name)
			}
		}
		allHaveMem := !slices.ContainsFunc(completed.Request.Chunks, func(c Chunk) bool { return c.Each.Mem == 0 })
		limit := completed.List.Get(MemLimit).Amount
		if most.Has(Mem) && !allHaveMem && (limit == 0 || limit > most.Get(Mem).Amount) {
			tr.fail("%v may use more than the maximum", completed.List)
		}
	})
}

// effects is all that decides a job's nodes, node file, variables and limits.
func effects(completed Completed) string {
	r := completed.Request
	var text strings.Builder
	for _, chunk := range r.Chunks {
		labels := slices.Compact(slices.Sorted(slices.Values(chunk.Labels)))
		wants := slices.Clone(chunk.Constraints)
		slices.SortFunc(wants, func(a, b Value) int { return cmp.Compare(a.Name, b.Name) })
		piece := fmt.Sprintln(chunk.Each, cmp.Or(chunk.Ranks, chunk.Each.Cores), chunk.Threads, labels, wants)
		text.WriteString(strings.Repeat(piece, int(chunk.Count)))
	}
	if r.Pieces() > 1 {
		fmt.Fprintln(&text, r.Arrangement)
	}
	fmt.Fprintln(&text, r.Exclusive, r.SingleUser, r.Group, r.AllCores, r.ServerResources, r.Constraints)
	for _, name := range append(runLimits, MemLimit) {
		fmt.Fprintln(&text, name, completed.List.Get(name).Amount)
	}
	return text.String()
}

// retyped is what qstat shows, less what users may not name, and less the second of two layouts.
func (tr *trial) retyped(completed Completed) List {
	shown := completed.Request.ShownInTorque(completed.List)
	if tr.rules.PreferSelect {
		shown = completed.Request.ShownInOpenPBS(completed.List)
		if shown.Has(WholeNodes) {
			shown = shown.Without(Select).Without(Cores)
		} else {
			shown = shown.Without(Nodes).Without(Procs)
		}
	}
	var words []string
	for _, value := range shown {
		if _, isRestricted := siteCatalog.RestrictedIn(value); !isRestricted {
			words = append(words, value.String())
		}
	}
	return listOf(tr.T, strings.Join(words, " "))
}

func TestWhatQstatShowsIsTheWholeRequest(t *testing.T) {
	forEachTrial(t, func(tr *trial) {
		first := tr.complete(tr.given)
		retyped := tr.retyped(first)
		// A queue with no defaults must make the same of it, but for what only the site may say.
		bare := Policy{Max: tr.queue.Max.withFallback(tr.server.Max)}
		if pool := first.List.Get("pool"); pool.Name != "" {
			bare.Chunk = List{pool}
		}
		again, err := tr.rules.Complete(retyped, bare)
		if err != nil || effects(again) != effects(first) {
			tr.fail("%v gives\n%s%v, not\n%s", retyped, effects(again), err, effects(first))
		}
	})
}

func TestANewLayoutReplacesTheOldRequest(t *testing.T) {
	forEachTrial(t, func(tr *trial) {
		changes := listOf(t, tr.layout())
		// These two may contradict a layout, and only the owner can say which is meant.
		old := tr.given.Without(Place).Without(Software)
		if len(changes) == 0 || !tr.rules.isValid(old) {
			return
		}
		list, err := tr.rules.Change(old, changes, true)
		if err != nil || list.Layout() != changes[0] {
			tr.fail("%v gives %v, %v", changes, list, err)
		}
	})
}

func TestOrderOfDefaults(t *testing.T) {
	for _, c := range []struct{ given, defaults, chunk, max, want string }{
		{"mem=1gb", "select=1:ncpus=2:mem=2gb", "", "", "mem=1gb select=1:ncpus=2"},
		{"", "select=1:ncpus=2:mem=2gb mem=5gb", "", "", "select=1:ncpus=2:mem=2gb"},
		{"select=2", "mem=5gb", "mem=1gb", "", "select=2:mem=1gb"},
		{"ncpus=2", "mem=5gb", "mem=1gb", "", "ncpus=2 mem=5gb"},
		{"procs=3", "", "mem=1gb", "", "procs=3 mem=3gb"},
		{"select=1:mem=0", "", "mem=1gb", "", "select=1:mem=1gb"},
		{"select=1:ngpus=0", "ngpus=1", "", "", "select=1:ngpus=0"},
		{"nodes=2:ppn=4", "", "ncpus=2 mpiprocs=1 rack=a", "", "nodes=2:ppn=4 rack=a"},
		{"", "walltime=2h nodes=4", "", "walltime=1h nodect=2", "walltime=1h"},
		{"ncpus=8", "pmem=1gb", "", "mem=4gb", "ncpus=8 mem=4gb"},
		{"ncpus=2", "", "", "mem=9gb pmem=1gb cput=60 ngpus=4", "ncpus=2 cput=60 mem_limit=2gb"},
		{"mem=1gb", "", "", "mem=9gb vmem=20gb", "mem=1gb"},
	} {
		rules := Rules{Catalog: siteCatalog, Nodes: eightCoreNodes{}}
		policy := Policy{Defaults: listOf(t, c.defaults), Chunk: listOf(t, c.chunk), Max: listOf(t, c.max)}
		completed, err := rules.Complete(listOf(t, c.given), policy)
		shown := completed.Request.ShownInTorque(completed.List)
		if err != nil || !slices.Equal(shown, listOf(t, c.want)) {
			t.Errorf("%+v gives %v, %v", c, shown, err)
		}
	}
}
