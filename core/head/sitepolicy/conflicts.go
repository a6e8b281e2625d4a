package sitepolicy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"purser/core/state"
)

// checkConflicts refuses an edit that would undo a change which its author cannot have meant to undo. effects are what
// the edit does to current, and outdated are those of them which it does from an old copy.
func (e parsedEdit) checkConflicts(current tree, effects, outdated changes, s *state.State) error {
	later, err := changesAfter(max(e.Noticed, 1), s)
	if err != nil {
		return err
	}
	if conflicts := effects.overlapping(later); len(conflicts) > 0 {
		return fmt.Errorf("another change of %s was published while this edit was waiting", conflicts.names())
	}
	conflicts := slices.DeleteFunc(slices.Clone(outdated), func(c change) bool { return e.supersedes(c, current) })
	if len(conflicts) > 0 {
		return fmt.Errorf("this head's copy of %s was out of date, so the edit would undo another change",
			conflicts.names())
	}
	return nil
}

// changesAfter lists the changes of all versions after one.
func changesAfter(number int64, s *state.State) (all changes, err error) {
	for ; number < s.SitePolicy().Number; number++ {
		version := s.Policies.Get(number)
		if version == nil {
			return nil, errors.New("the edit is older than any version that the cluster keeps")
		}
		found, err := changesBetween(&version.Policy, &s.Policies.Get(number+1).Policy)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// supersedes tells whether the edit sets anew all that was out of date in a key or a file. If it does not, some of the
// old copy would come back into force.
func (e parsedEdit) supersedes(c change, current tree) bool {
	if c.verb != "change" {
		return true
	}
	if !c.isFile() {
		return !c.isList
	}
	name := c.path[1]
	old := splitLines(e.before.Hooks[name])
	theirs := splitLines(current.Hooks[name])
	ours := splitLines(e.after.Hooks[name])
	if !slices.ContainsFunc(ours, setOf(old).has) {
		// The file has been written afresh.
		return true
	}
	// No line that they have replaced may come back, and each line that they have written needs one in its place.
	theirRemoved := setOf(old).without(theirs)
	theirAdded := setOf(theirs).without(old)
	return !slices.ContainsFunc(ours, theirRemoved.has) && len(theirAdded.without(ours)) <= len(theirRemoved)
}

type lineSet map[string]bool

func setOf(lines []string) lineSet {
	set := lineSet{}
	for _, line := range lines {
		set[line] = true
	}
	return set
}

func (set lineSet) has(line string) bool { return set[line] }

// without removes some lines from the set, and returns it.
func (set lineSet) without(lines []string) lineSet {
	for _, line := range lines {
		delete(set, line)
	}
	return set
}

// splitLines leaves out the line endings and any byte order mark, which an editor may change by itself.
func splitLines(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}
