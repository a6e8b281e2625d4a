package settings

import (
	"fmt"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/state"
)

// smallDump has the settings of a new cluster, in two lines.
const smallDump = "create queue batch enabled = true, started = true\nset server default_queue = batch\n"

func newCluster(t *testing.T, nodes ...string) *state.State {
	t.Helper()
	s := state.New()
	mustApply(t, s, &state.Init{Cluster: "test", Name: "head"})
	for _, name := range nodes {
		mustApply(t, s, &state.Enrol{Name: name, OnHead: true})
	}
	return s
}

func mustApply(t *testing.T, s *state.State, op state.Operation) {
	t.Helper()
	if err := s.Apply(state.Command{Op: op, At: 1000}).Failure(); err != nil {
		t.Fatal(err)
	}
}

func planOf(s *state.State, text string) (*Plan, error) {
	dump, err := ReadDump(s, "site", text)
	if err != nil {
		return nil, err
	}
	return dump.Compare(s, model.OpenPBS)
}

// applyDump applies a dump, checks that nothing is left to do, and returns the summary.
func applyDump(t *testing.T, s *state.State, text string) string {
	t.Helper()
	plan, err := planOf(s, text)
	if err != nil {
		t.Fatal(err)
	}
	mustApply(t, s, &plan.Op)
	again, err := planOf(s, text)
	if err != nil {
		t.Fatal(err)
	}
	if len(again.Differences) > 0 {
		t.Errorf("a second apply would %s", again.Summary())
	}
	return plan.Summary()
}

func TestAnErrorInADumpNamesItsLine(t *testing.T) {
	for lines, want := range map[string]string{
		"set queue bacth enabled = true":                   `site:3: no line above creates queue "bacth"`,
		"set queue batch enabeld = true":                   "site:3: enabeld: no such attribute",
		"\n# note\nset queue batch Priority = x":           "site:5: Priority: ",
		"set queue batch resources_max.tape = 1":           "site:3: resources_max.tape: ",
		`set server comment = "cut sh`:                     `site:3: the quote " is not closed`,
		"set server":                                       "site:3: Syntax error",
		"delete queue batch":                               "site:3: a dump has no delete",
		"print server":                                     "site:3: a dump has only create, set and unset",
		"set server default_queue = gone":                  `site:3: default_queue of server head names queue "gone"`,
		"create queue r route_destinations = gone":         `site:3: route_destinations of queue r names queue "gone"`,
		"create node n1\nset node n1 queue = gone":         `site:4: node n1 is tied to queue "gone"`,
		"create node n1\ncreate node n1.example.org":       "site:4: n1 and n1.example.org are two names of one node",
		"create resource tape\nset resource tape flag = q": "site:4: resource tape: a string cannot be counted",
		"set queue batch@elsewhere enabled = true":         `site:3: this server is head, not "elsewhere"`,
		"set node @default np = 4":                         "site:3: the lines above create no such node",
		"create node n[1-100001]":                          "site:3: n[1-100001]: more than the limit",
	} {
		_, err := planOf(newCluster(t), smallDump+lines)
		if err == nil || !strings.HasPrefix(err.Error(), want) || model.HasCode(err, model.Internal) {
			t.Errorf("%q gives %v, want %s", lines, err, want)
		}
	}
}

func TestADumpThatLacksAWholePartIsRefused(t *testing.T) {
	queues, server, _ := strings.Cut(smallDump, "\n")
	for _, text := range []string{"", "# Create queues\n", queues, server, "create node n1"} {
		if _, err := planOf(newCluster(t), text); err == nil || !strings.Contains(err.Error(), "not a whole dump") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestADumpMeansTheSameHoweverItIsSavedOrSpelled(t *testing.T) {
	s := newCluster(t, "n1.example.org")
	clean := smallDump + "create resource tape type = long, flag = hn\nset server kill_delay = 60\n" +
		"create node n1.example.org np = 4, resources_available.tape = 2\n"
	applyDump(t, s, clean)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n"),
		strings.TrimSpace(clean),
		smallDump + "s s KILL_DELAY=1:00\nc n N1 Mom=n1\ns n @default resources_available.ncpus=4, state=free\n" +
			"s n n1 resources_available.tape=2\nc r tape flag=nh\ns r tape type=long\ns s next_job_number=70",
	} {
		plan, err := planOf(s, text)
		if err != nil {
			t.Errorf("%q gives %v", text, err)
		} else if len(plan.Differences) > 0 {
			t.Errorf("%q would %s", text, plan.Summary())
		}
	}
}

func TestAResourceCanBeRedefinedWhileNodesOfferIt(t *testing.T) {
	s := newCluster(t, "n1")
	const text = smallDump + "create resource tape type = %s, flag = h\ncreate node n1 resources_available.tape = 2"
	applyDump(t, s, fmt.Sprintf(text, "string"))
	applyDump(t, s, fmt.Sprintf(text, "long"))
	if offered := s.Nodes.Get("n1").Capacity().Get("tape"); offered != 2 {
		t.Errorf("the node offers %d", offered)
	}
	// The nodes that a dump leaves alone still use the resource.
	plan, err := planOf(s, smallDump)
	if err != nil || !model.HasCode(plan.Check(), model.InUse) {
		t.Errorf("the resource could be removed from under the node: %v", err)
	}
}

func TestADumpLeavesAloneWhatANodeReports(t *testing.T) {
	s := newCluster(t, "n1", "n2")
	mustApply(t, s, &state.RegisterNode{Node: "n1", Boot: "x", Hardware: model.Hardware{Cores: 8}})
	mustApply(t, s, &state.SetHealth{Node: "n1", HealthError: "no disk"})
	applyDump(t, s, smallDump+"create node n[1-2] properties = fast, state = free, comment = fine")
	if n := s.Nodes.Get("n1"); !n.Offline || n.Note != "no disk" || n.Boot != "x" || n.Capacity().Cores != 8 {
		t.Errorf("the node is now %+v", n)
	}
}

func TestRemovingANodeThatHasJoinedGivesANotice(t *testing.T) {
	s := newCluster(t, "n1", "n2")
	applyDump(t, s, smallDump+"create node n[1-3]")
	plan, err := planOf(s, smallDump+"create node n2")
	if err != nil {
		t.Fatal(err)
	}
	hasNotice := len(plan.Notices) == 1 && strings.HasPrefix(plan.Notices[0], "site lacks n1; ")
	if !hasNotice || len(plan.Op.DeleteNodes) != 2 {
		t.Errorf("the plan is to %s, with the notices %q", plan.Summary(), plan.Notices)
	}
}

func TestADumpOfTenThousandNodesIsOneShortChange(t *testing.T) {
	s := newCluster(t)
	summary := applyDump(t, s, smallDump+"create node n[00001-10000] np = 64")
	if summary != "add node n[00001-10000]" || s.Nodes.Len() != 10_000 {
		t.Errorf("%q leaves %d nodes", summary, s.Nodes.Len())
	}
}

func TestADumpThatIsCutWithinALineTakesNothingAway(t *testing.T) {
	const whole = "create resource tape type = long\n" + smallDump +
		"set server managers = ann@head\nset server managers += ben@head\n# Limits\nset server max_running = 100\n" +
		"create node n1\nset node n1 np = 128\n# The next node\ncreate node n12\nset node n12 np = 128\n"
	s := newCluster(t, "n1", "n12")
	applyDump(t, s, whole)
	for length := 1; length < len(whole); length++ {
		text := whole[:length]
		plan, err := planOf(s, text)
		if err == nil && !endsWithLineEnd(text) && len(plan.Differences) > 0 && plan.Check() == nil {
			t.Errorf("%q would %s", text, plan.Summary())
		}
	}
	// These changes cannot come from a cut.
	_, edited, _ := strings.Cut(whole+"set node n12 np = 64", "\n")
	plan, err := planOf(s, edited)
	if err != nil || len(plan.Differences) != 2 || plan.Check() != nil {
		t.Errorf("a whole file without its last newline gives %v and %+v", err, plan)
	}
}

func TestMostNodesAreRemovedOnlyOnceTheyAreDrained(t *testing.T) {
	s := newCluster(t, "n1", "n2", "n3", "n4", "n5")
	plan, err := planOf(s, smallDump+"create node n[1-2]\n")
	if err != nil {
		t.Fatal(err)
	}
	if err := plan.Check(); err == nil || !strings.Contains(err.Error(), "lacks 3 of the 5 nodes") {
		t.Errorf("the plan to %s gives %v", plan.Summary(), err)
	}
	setNode(t, s, "n[3-5]", "state", "offline")
	plan, err = planOf(s, smallDump+"create node n[1-2]\n")
	if err != nil || plan.Check() != nil {
		t.Errorf("drained nodes cannot be removed: %v", err)
	}
}

// setNode does what qmgr does for a manager.
func setNode(t *testing.T, s *state.State, name, attribute, value string) {
	t.Helper()
	editor := NewEditor(s, Author{Manager: true})
	edits := []model.Edit{{Attribute: attribute, Op: model.Assign, Value: value}}
	change := model.Change{Verb: model.Set, Kind: model.NodeKind, Names: []string{name}, Edits: edits}
	if err := editor.Apply(&change); err != nil {
		t.Fatal(err)
	}
	mustApply(t, s, editor.Result())
}

func TestOnlySettingANodesStateClearsItsQuickFailures(t *testing.T) {
	s := newCluster(t, "avoided", "drained", "hooked")
	mustApply(t, s, &state.SetSuspicion{Suspicion: model.Suspicion{Node: "avoided", Avoided: []model.Avoidance{{}}}})
	mustApply(t, s, &state.SetSuspicion{Suspicion: model.Suspicion{Node: "drained", DrainNote: "jobs failed"}})
	hooked := model.Node{Name: "hooked", Offline: true, HookDrain: &model.HookDrain{}}
	mustApply(t, s, &state.Configure{Read: s.Revisions, Nodes: []*model.Node{&hooked}})

	applyDump(t, s, smallDump+"create node avoided,drained,hooked np = 4, state = free\n")
	setNode(t, s, "avoided", "note", "look at the disk")
	if s.Suspicions.Get("avoided").IsEmpty() || s.Suspicions.Get("drained").IsEmpty() {
		t.Errorf("the evidence is now %+v and %+v", s.Suspicions.Get("avoided"), s.Suspicions.Get("drained"))
	}
	if n := s.Nodes.Get("hooked"); !n.Offline || n.HookDrain == nil {
		t.Errorf("the node that a hook has drained is now %+v", n)
	}
	for _, name := range []string{"avoided", "drained"} {
		setNode(t, s, name, "state", "free")
		if !s.Suspicions.Get(name).IsEmpty() {
			t.Errorf("pbsnodes -c leaves %+v", s.Suspicions.Get(name))
		}
	}
}
