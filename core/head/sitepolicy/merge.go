package sitepolicy

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/state"
)

const mergeRemedy = `run "purser config pull" and edit again, or "purser config publish" to make this head's files ` +
	`the cluster's policy`

// edit is a change of one head's purser.toml, or of its hooks. Both policies lack the other part.
type edit struct {
	// Since is the newest version that the head knew while its files were as in Before.
	Since int64 `json:"since"`
	// Noticed is the newest version that the head knew when it first saw that they had changed.
	Noticed int64            `json:"noticed"`
	Before  model.SitePolicy `json:"before"`
	After   model.SitePolicy `json:"after"`
}

// parsedEdit is an edit with its policies as trees.
type parsedEdit struct {
	*edit
	before, after tree
}

// mergeInto returns a policy in which the keys and files that were edited are as the edit leaves them. outdated has
// those of them which the head had an old copy of. An edit that would undo a change unseen is refused.
func (e *edit) mergeInto(policy *model.SitePolicy, s *state.State) (_ model.SitePolicy, outdated changes, _ error) {
	trees, err := parseTrees(&e.Before, &e.After, policy)
	if err != nil {
		return *policy, nil, err
	}
	parsed := parsedEdit{edit: e, before: trees[0], after: trees[1]}
	current := trees[2]
	merged := parsed.applyTo(current)
	effects := current.changesTo(merged)
	if len(effects) == 0 || parsed.wasPublished(s) {
		return *policy, nil, nil
	}
	outdated = effects.overlapping(parsed.before.changesTo(current))
	// A lone head's files are the only ones, so its admin has seen every change that an edit could undo.
	if len(s.Heads) > 1 {
		if err := parsed.checkConflicts(current, effects, outdated, s); err != nil {
			return *policy, nil, fmt.Errorf("%w; %s", err, mergeRemedy)
		}
	}
	result := merged.policy()
	if _, err := parseScheduler(result.Scheduler); err != nil {
		// The line is not one of the admin's file.
		reason := regexp.MustCompile(`^line \d+: `).ReplaceAllString(err.Error(), "")
		return *policy, nil,
			fmt.Errorf("with the settings that this head's purser.toml lacks, %s; %s", reason, mergeRemedy)
	}
	return result, outdated, nil
}

func (e parsedEdit) applyTo(t tree) tree {
	return overlay(reflect.ValueOf(e.before), reflect.ValueOf(e.after), reflect.ValueOf(t)).Interface().(tree)
}

// wasPublished tells whether a version that came after the baseline has the edit. That happens if the leader's answer
// was lost, or if heads share one directory. To publish the edit again would undo whatever has followed it.
func (e parsedEdit) wasPublished(s *state.State) bool {
	for version := range s.Policies.Values() {
		if version.Number <= e.Since {
			continue
		}
		if t, err := parseTree(&version.Policy); err == nil && len(t.changesTo(e.applyTo(t))) == 0 {
			return true
		}
	}
	return false
}

// tree is a policy in the form in which it is compared. That is done by reflection, so that a new key of [scheduler]
// needs nothing here.
type tree struct {
	Dialect   model.Dialect    `toml:"dialect"`
	Scheduler config.Scheduler `toml:"scheduler"`
	// Hooks has the contents of each file.
	Hooks map[string]string `toml:"hooks"`
}

func parseTree(policy *model.SitePolicy) (tree, error) {
	scheduler, err := parseScheduler(policy.Scheduler)
	t := tree{Dialect: policy.Dialect, Scheduler: scheduler, Hooks: map[string]string{}}
	for _, file := range policy.Files {
		t.Hooks[file.Name] = string(file.Data)
	}
	return t, err
}

func parseTrees(policies ...*model.SitePolicy) (trees []tree, err error) {
	for _, policy := range policies {
		t, err := parseTree(policy)
		if err != nil {
			return nil, err
		}
		trees = append(trees, t)
	}
	return trees, nil
}

func (t tree) policy() model.SitePolicy {
	policy := model.SitePolicy{Dialect: t.Dialect, Scheduler: t.Scheduler.Text()}
	for name, data := range t.Hooks {
		policy.Files = append(policy.Files, model.PolicyFile{Name: name, Data: []byte(data)})
	}
	policy.Files = sortedFiles(policy.Files)
	return policy
}

// sortedFiles returns files in the order in which a directory is read.
func sortedFiles(files []model.PolicyFile) []model.PolicyFile {
	return slices.SortedFunc(slices.Values(files), func(a, b model.PolicyFile) int {
		return slices.Compare(strings.Split(a.Name, "/"), strings.Split(b.Name, "/"))
	})
}

// overlay returns current with whatever differs between before and after. A value that is not valid stands for an entry
// that a map lacks.
func overlay(before, after, current reflect.Value) reflect.Value {
	if equal(before, after) {
		return current
	}
	if !isTable(after) || !isTable(current) {
		return after
	}
	if !before.IsValid() {
		// Both have added the table, and each keeps its own keys.
		before = reflect.Zero(after.Type())
	}
	if current.Kind() == reflect.Map {
		merged := reflect.MakeMap(current.Type())
		for _, key := range mapKeys(after, current) {
			merged.SetMapIndex(key, overlay(before.MapIndex(key), after.MapIndex(key), current.MapIndex(key)))
		}
		return merged
	}
	merged := reflect.New(current.Type()).Elem()
	for i := range current.NumField() {
		if current.Type().Field(i).IsExported() {
			merged.Field(i).Set(overlay(before.Field(i), after.Field(i), current.Field(i)))
		}
	}
	return merged
}
