package reference

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"purser/core/dialect"
	"purser/core/model"
)

// attributes is the rows of one table on a page.
type attributes []dialect.Description

// describe returns the attributes of a table in a dialect, sorted by name. Each must have a description.
func describe[T any](t *testing.T, table dialect.Attributes[T], in model.Dialect) attributes {
	list := table.Describe(in)
	for _, d := range list {
		if !strings.HasSuffix(d.Meaning, ".") {
			t.Errorf(`%s needs a description, as a sentence: add .means("...") to its row in core/dialect`, d.Name)
		}
		if d.SetBy != "" && d.Type == "" {
			t.Errorf("%s can be set, so its row in core/dialect needs a valueType", d.Name)
		}
	}
	slices.SortStableFunc(list, func(a, b dialect.Description) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return list
}

// split divides the attributes into those that pass a test, and the rest.
func (list attributes) split(passes func(dialect.Description) bool) (passed, rest attributes) {
	for _, d := range list {
		if passes(d) {
			passed = append(passed, d)
		} else {
			rest = append(rest, d)
		}
	}
	return passed, rest
}

// has tells whether the list has an attribute with the same name and the same description.
func (list attributes) has(d dialect.Description) bool { return slices.Contains(list, d) }

// meanings returns a table of names and meanings.
func (list attributes) meanings() string {
	rows := newTable("Attribute", "Meaning")
	for _, d := range list {
		rows.add(code(d.Name), d.Meaning)
	}
	return rows.String()
}

// settings returns a table of the attributes that can be set, and another of those that are read-only.
func (list attributes) settings() string {
	readOnly, settable := list.split(func(d dialect.Description) bool { return d.SetBy == "" })
	rows := newTable("Attribute", "Type", "Default", "Set by", "Meaning")
	for _, d := range settable {
		rows.add(code(d.Name), string(d.Type), cmp.Or(d.Default, "none"), d.SetBy, d.Meaning)
	}
	if readOnly == nil {
		return rows.String()
	}
	return joinBlocks([]string{rows.String(), "These are read-only:", readOnly.meanings()})
}

func jobAttributeParts(t *testing.T) parts {
	torque := describe(t, dialect.JobTable(model.Torque), model.Torque)
	openPBS := describe(t, dialect.JobTable(model.OpenPBS), model.OpenPBS)
	shared, onlyTorque := torque.split(openPBS.has)
	_, onlyOpenPBS := openPBS.split(torque.has)
	return parts{"shared": shared.meanings(), "torque": onlyTorque.meanings(), "openpbs": onlyOpenPBS.meanings()}
}

func serverAttributeParts(t *testing.T) parts {
	server := describe(t, dialect.ServerTable(), model.Torque)
	queue := describe(t, dialect.QueueTable(), model.Torque)
	shared, onlyServer := server.split(queue.has)
	_, onlyQueue := queue.split(server.has)
	plainLimits, shared := shared.split(func(d dialect.Description) bool { return d.Type == dialect.LimitValue })
	entryLimits, shared := shared.split(func(d dialect.Description) bool { return d.Type == dialect.EntriesValue })

	shownInOpenPBS := describe(t, dialect.Of(model.OpenPBS).NodeAttributes(), model.OpenPBS)
	_, onlyOpenPBS := shownInOpenPBS.split(describe(t, dialect.NodeTable(), model.OpenPBS).has)

	aliases := newTable("On", "In `torque`", "In `openpbs`")
	addAliases(&aliases, "The server", dialect.ServerTable())
	addAliases(&aliases, "A queue", dialect.QueueTable())
	addAliases(&aliases, "A node", dialect.NodeTable())

	return parts{
		"server":           onlyServer.settings(),
		"queue":            onlyQueue.settings(),
		"shared":           shared.settings(),
		"plainLimits":      plainLimits.meanings(),
		"entryLimits":      entryLimits.meanings(),
		"node":             describe(t, dialect.NodeTable(), model.Torque).settings(),
		"openpbsNode":      onlyOpenPBS.meanings(),
		"resource":         describe(t, dialect.ResourceTable(), model.Torque).settings(),
		"aliases":          aliases.String(),
		"obsoleteOnServer": codeList("On the server:", dialect.ServerTable().Obsolete()),
		"obsoleteOnQueues": codeList("On a queue:", dialect.QueueTable().Obsolete()),
		"obsoleteOnNodes":  codeList("On a node:", dialect.NodeTable().Obsolete()),
	}
}

// addAliases adds a row for each attribute that OpenPBS calls by another name than TORQUE does.
func addAliases[T any](rows *table, object string, all dialect.Attributes[T]) {
	inOpenPBS := all.Describe(model.OpenPBS)
	for i, d := range all.Describe(model.Torque) {
		if alias := inOpenPBS[i].Name; alias != d.Name {
			rows.add(object, code(d.Name), code(alias))
		}
	}
}

// codeList returns a paragraph that lists some names.
func codeList(introduction string, names []string) string {
	slices.Sort(names)
	return wrap(introduction+" "+code(strings.Join(names, "`, `"))+".", "")
}
