package state

import (
	"testing"

	"purser/core/model"
)

func TestAHookEndsOnlyAHooksDrain(t *testing.T) {
	drain := func(onNode bool) Operation {
		return &SetHookDrain{Node: "n", Drain: model.HookDrain{By: "hooks/a.lua:1", Reason: "bad", OnNode: onNode}}
	}
	resume := func(onNode bool) Operation {
		return &SetHookDrain{Node: "n", Drain: model.HookDrain{By: "hooks/a.lua:1", OnNode: onNode}, Resume: true}
	}
	sick := &SetHealth{Node: "n", HealthError: "sick"}
	well := &SetHealth{Node: "n"}
	reboot := &Reboot{Nodes: []string{"n"}}
	for name, test := range map[string]struct {
		ops     []Operation
		offline bool
		note    string
	}{
		"its own":                     {[]Operation{drain(true), resume(true)}, false, "rack 3"},
		"a node's, from the head":     {[]Operation{drain(true), resume(false)}, false, "rack 3"},
		"the head's, from a node":     {[]Operation{drain(false), resume(true)}, true, "bad, rack 3"},
		"a health check's":            {[]Operation{sick, drain(false), resume(false)}, true, "sick, rack 3"},
		"a node that has fallen sick": {[]Operation{drain(false), sick, resume(false)}, true, "sick, rack 3"},
		"a node that has recovered":   {[]Operation{drain(false), sick, well}, true, "bad, rack 3"},
		"a node that must reboot":     {[]Operation{drain(false), reboot, resume(false)}, true, "bad, rack 3"},
	} {
		s := New()
		s.Apply(Command{Op: &Init{Cluster: "c", Name: "head"}})
		s.putNode(model.Node{Name: "n", Boot: "1", Note: "rack 3"})
		for _, op := range test.ops {
			s.Apply(Command{Op: op})
		}
		if node := s.Nodes.Get("n"); node.Offline != test.offline || node.Note != test.note {
			t.Errorf("%s: the node is %+v", name, node)
		}
	}
}

// pbsnodes -c leaves the note as it is.
func TestADrainDoesNotRepeatAReasonThatIsInTheNote(t *testing.T) {
	drain := &SetHookDrain{Node: "n", Drain: model.HookDrain{By: "hooks/a.lua:1", Reason: "bad"}}
	if note := drain.AppliedTo(model.Node{Name: "n", Note: "bad, rack 3"}).Note; note != "bad, rack 3" {
		t.Errorf("the note is %q", note)
	}
}
