package migrate

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"purser/core/model/resource"
)

// maxWeight is the largest magnitude that a weight of the scheduler may have.
const maxWeight = 1e12

// updateEntry changes an entry of a map. It creates the map and the entry if needed.
func updateEntry[V any](entries *map[string]V, name string, change func(*V)) {
	if *entries == nil {
		*entries = map[string]V{}
	}
	entry := (*entries)[name]
	change(&entry)
	(*entries)[name] = entry
}

// appendUnique adds an item to a list, unless it is there already. It never writes to the list's array.
func appendUnique(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}

// splitList splits a list at white space and at any of the separators.
func splitList(text, separators string) []string {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(separators, r) }
	return strings.FieldsFunc(text, isSeparator)
}

// matchesAny reports whether name matches one of the patterns, which are separated by white space and may contain
// *.
func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		// The patterns are constants whose only special character is *, so Match cannot fail.
		if found, _ := path.Match(pattern, name); found {
			return true
		}
	}
	return false
}

// parseSwitch parses a boolean, which may also be written as on or off.
func parseSwitch(text string) (bool, error) {
	if strings.EqualFold(text, "on") || strings.EqualFold(text, "off") {
		return strings.EqualFold(text, "on"), nil
	}
	return resource.ParseBool(text)
}

func pick[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
