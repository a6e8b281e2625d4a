package sitepolicy

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"purser/core/model"
)

// maxNamedChanges is how many changes a message names.
const maxNamedChanges = 5

// change is a key, a table or a file that differs between two policies.
type change struct {
	// verb is "add", "change" or "remove".
	verb string
	path toml.Key
	// isList is true for a key whose value is a list.
	isList bool
}

type changes []change

// changesBetween lists what turns one policy into another.
func changesBetween(from, to *model.SitePolicy) (changes, error) {
	if samePolicy(from, to) {
		return nil, nil
	}
	trees, err := parseTrees(from, to)
	if err != nil {
		return nil, err
	}
	return trees[0].changesTo(trees[1]), nil
}

func (t tree) changesTo(other tree) changes {
	return compare(nil, reflect.ValueOf(t), reflect.ValueOf(other))
}

// compare lists the changes below a path. A value that is not valid stands for an entry that a map lacks.
func compare(path toml.Key, from, to reflect.Value) (found changes) {
	below := func(name string) toml.Key { return append(slices.Clip(path), name) }
	switch {
	case equal(from, to):
		return nil
	case !from.IsValid():
		return changes{{verb: "add", path: path}}
	case !to.IsValid():
		return changes{{verb: "remove", path: path}}
	case !isTable(from):
		return changes{{verb: "change", path: path, isList: from.Kind() == reflect.Slice}}
	case from.Kind() == reflect.Map:
		for _, key := range mapKeys(from, to) {
			found = append(found, compare(below(key.String()), from.MapIndex(key), to.MapIndex(key))...)
		}
		return found
	}
	for i := range from.NumField() {
		field := from.Type().Field(i)
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if !field.IsExported() {
			continue
		}
		fieldPath := below(name)
		if field.Anonymous {
			fieldPath = path
		}
		found = append(found, compare(fieldPath, from.Field(i), to.Field(i))...)
	}
	return found
}

func equal(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() {
		return a.IsValid() == b.IsValid()
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// isTable tells whether a value has keys of its own in purser.toml.
func isTable(value reflect.Value) bool {
	if value.Kind() != reflect.Map && value.Kind() != reflect.Struct {
		return false
	}
	pointer := reflect.PointerTo(value.Type())
	return !pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) &&
		!pointer.Implements(reflect.TypeFor[toml.Unmarshaler]())
}

// mapKeys returns the keys that either of two maps has, in order. They are strings.
func mapKeys(a, b reflect.Value) []reflect.Value {
	keys := slices.Concat(a.MapKeys(), b.MapKeys())
	slices.SortFunc(keys, func(x, y reflect.Value) int { return strings.Compare(x.String(), y.String()) })
	return slices.CompactFunc(keys, func(x, y reflect.Value) bool { return x.String() == y.String() })
}

// overlapping returns the changes that are of something which others change too, or of a table around or within it.
func (list changes) overlapping(others changes) (found changes) {
	changed := map[string]bool{}
	hasChangeWithin := map[string]bool{}
	for _, other := range others {
		changed[other.path.String()] = true
		for length := range other.path {
			hasChangeWithin[other.path[:length].String()] = true
		}
	}
	for _, c := range list {
		overlaps := hasChangeWithin[c.path.String()]
		for length := range c.path {
			overlaps = overlaps || changed[c.path[:length+1].String()]
		}
		if overlaps {
			found = append(found, c)
		}
	}
	return found
}

func (c change) isFile() bool { return c.path[0] == "hooks" }

func (c change) name() string {
	if c.isFile() {
		return model.OneLine(strings.Join(c.path, "/"))
	}
	return model.OneLine(c.path.String())
}

// names lists the first few keys and files.
func (list changes) names() string { return list.join(change.name) }

// describe lists the first few changes, as in "add hooks/ban.lua, change dialect".
func (list changes) describe() string {
	return list.join(func(c change) string { return c.verb + " " + c.name() })
}

func (list changes) join(format func(change) string) string {
	var texts []string
	for _, c := range list[:min(len(list), maxNamedChanges)] {
		texts = append(texts, format(c))
	}
	if more := len(list) - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, ", ")
}
