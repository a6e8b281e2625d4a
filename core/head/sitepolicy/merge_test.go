package sitepolicy

import (
	"strings"
	"testing"

	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
	"purser/tests/statetest"
)

// policyOf makes a policy from words such as backfill_depth=2, and a.lua:1,2 for a file with two lines.
func policyOf(words string) model.SitePolicy {
	policy := model.SitePolicy{Dialect: model.Torque}
	text := "[scheduler]\n"
	for word := range strings.FieldsSeq(words) {
		if name, data, isFile := strings.Cut(word, ":"); isFile {
			lines := strings.ReplaceAll(data, ",", "\n")
			policy.Files = append(policy.Files, model.PolicyFile{Name: name, Data: []byte(lines)})
		} else {
			text += word + "\n"
		}
	}
	scheduler := statetest.Must(config.ReadScheduler(text))
	policy.Scheduler = scheduler.Text()
	return policy
}

func publish(s *state.State, version model.PolicyVersion) error {
	version.Number = numberOf(s.SitePolicy()) + 1
	return s.Apply(state.Command{Op: &state.PublishPolicy{Version: version}}).Failure()
}

// stateWith returns a state that has some heads, and the versions that bars separate.
func stateWith(t *testing.T, heads int, versions string) *state.State {
	t.Helper()
	s := state.New()
	s.Heads = make(model.Heads, heads)
	for words := range strings.SplitSeq(versions, "|") {
		if err := publish(s, model.PolicyVersion{Policy: policyOf(words)}); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func expectMerge(t *testing.T, name string, e edit, s *state.State, want, refusal string) {
	t.Helper()
	merged, _, err := e.mergeInto(&s.SitePolicy().Policy, s)
	if refusal != "" {
		if err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", name, err, refusal)
		}
	} else if want := policyOf(want); err != nil || !samePolicy(&merged, &want) {
		t.Errorf("%s: got %v and %+v", name, err, merged)
	}
}

func TestAnEditOfOldFilesChangesOnlyWhatWasEdited(t *testing.T) {
	for _, c := range []struct{ name, policy, before, after, want, refusal string }{
		{"another file", "a:2 b:1", "a:1", "a:1 c:1", "a:2 b:1 c:1", ""},
		{"a removal", "a:2 b:1", "a:1 b:1", "a:1", "a:2", ""},
		{"the same edit twice", "a:2", "a:1", "a:2", "a:2", ""},
		{"the same line", "a:x,2,y", "a:x,1,y", "a:x,3,y", "a:x,3,y", ""},
		{"a new text", "a:x,1,y", "a:x", "a:z", "a:z", ""},
		{"another line", "a:x,2,y", "a:x,1,y", "a:x,1,z b:1", "", "copy of hooks/a was out of date"},
		{"another line, and a byte order mark", "a:2,x", "a:1,x", "a:\ufeff1,y", "", "hooks/a"},
		{"another added line", "a:ann,bob", "a:ann", "a:ann,eve", "", "hooks/a"},
		{"a line that was removed", "a:ann", "a:ann,bob", "a:ann,bob,eve", "", "hooks/a"},
		{"both added lines", "a:ann,bob", "a:ann", "a:ann,bob,eve", "a:ann,bob,eve", ""},
		{"the removal of a changed file", "a:2", "a:1", "", "", ""},
		{"a file that the head lacked", "a:2", "", "a:1", "a:1", ""},
		{"another key", "backfill_depth=4", "", "weights.size=2", "backfill_depth=4 weights.size=2", ""},
		{"the same key", "backfill_depth=4", "", "backfill_depth=2", "backfill_depth=2", ""},
		{"the same list", "node_sets=['a']", "", "node_sets=['b']", "", "scheduler.node_sets"},
		{"another user", "users.ann.shares=2", "", "users.bob.target='5+'",
			"users.ann.shares=2 users.bob.target='5+'", ""},
		{"another key of a user", "users.ann.shares=3", "users.ann.shares=2",
			"users.ann.shares=2 users.ann.priority=1", "users.ann.shares=3 users.ann.priority=1", ""},
		{"another key of a new user", "users.ann.shares=3", "", "users.ann.priority=1",
			"users.ann.shares=3 users.ann.priority=1", ""},
		{"keys that do not go together", "", "preempt_order=['requeue']",
			"preempt_order=['requeue'] budgets.at_zero='last'", "", "lacks, scheduler.budgets.at_zero must be"},
	} {
		e := edit{Since: 1, Noticed: 1, Before: policyOf(c.before), After: policyOf(c.after)}
		expectMerge(t, c.name, e, stateWith(t, 3, c.policy), c.want, c.refusal)
	}
}

func TestALateEditUndoesNothing(t *testing.T) {
	e := edit{Since: 1, Noticed: 1, Before: policyOf("a:1"), After: policyOf("a:2")}
	expectMerge(t, "another file", e, stateWith(t, 3, "a:1 | a:1 b:1"), "a:2 b:1", "")
	expectMerge(t, "the same file", e, stateWith(t, 3, "a:1 | a:3"), "", "while this edit was waiting")
	expectMerge(t, "sent again after a rollback", e, stateWith(t, 3, "a:1 | a:2 | a:1"), "a:1", "")
}

func TestALoneHeadMayEditAFileThatWasRolledBack(t *testing.T) {
	e := edit{Since: 3, Noticed: 3, Before: policyOf("a:x,2"), After: policyOf("a:y,2")}
	expectMerge(t, "another line", e, stateWith(t, 1, "a:x,1 | a:x,2 | a:x,1"), "a:y,2", "")
}

func TestVersionsAreBoundedAndSurviveASnapshot(t *testing.T) {
	s := state.New()
	for range 105 {
		if err := publish(s, model.PolicyVersion{Policy: model.SitePolicy{Dialect: model.Torque}}); err != nil {
			t.Fatal(err)
		}
	}
	loader := state.NewLoader()
	for record := range s.Records() {
		if err := loader.Load(&record); err != nil {
			t.Fatal(err)
		}
	}
	s = loader.State()
	if oldest, _, _ := s.Policies.First(); oldest != 6 || s.SitePolicy().Number != 105 {
		t.Errorf("versions %d to %d are kept", oldest, s.SitePolicy().Number)
	}
	repeated := state.Command{Op: &state.PublishPolicy{Version: *s.SitePolicy()}}
	if err := s.Apply(repeated).Failure(); !model.HasCode(err, model.Stale) {
		t.Errorf("a version that was prepared from an older one gives %v", err)
	}
	s.Heads = make(model.Heads, 3)
	expectMerge(t, "before the oldest version", edit{Since: 5, Noticed: 5, After: policyOf("a:1")}, s, "", "older than")
	large := model.SitePolicy{Files: []model.PolicyFile{{Name: "a", Data: make([]byte, 10<<20)}}}
	for range 5 {
		if err := publish(s, model.PolicyVersion{Policy: large}); err != nil {
			t.Fatal(err)
		}
	}
	if s.Policies.Len() != 3 {
		t.Errorf("%d versions of 10 MiB are kept", s.Policies.Len())
	}
}
