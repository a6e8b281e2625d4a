package dialect

import (
	"fmt"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/hint"
)

// Field is an attribute with a value, ready to print.
type Field struct {
	Name string
	// Resource is the part after the dot, as in resources_max.walltime.
	Resource string
	// Items has one element, unless the attribute is a list.
	Items []string
	// Setting is true if a dump of the configuration must hold the field.
	Setting bool
	// Type tells JSON and XML output how to show the value.
	Type FieldType
	// Raw is the value for JSON and XML: a time's seconds since 1970, a list's items, or NAME=VALUE for each variable.
	Raw []string
}

// FieldType is the type of a Field's value.
type FieldType int

// These are the types of fields.
const (
	TextField FieldType = iota
	NumberField
	TimeField
	ListField
	VariablesField
)

// FullName joins the attribute's name and the resource's.
func (f Field) FullName() string {
	if f.Resource == "" {
		return f.Name
	}
	return f.Name + "." + f.Resource
}

// Text joins the items with commas.
func (f Field) Text() string { return strings.Join(f.Items, ",") }

// attribute says how to show and how to change one attribute of a T.
type attribute[T any] struct {
	// name is the canonical name. A dialect may have an alias for it.
	name string
	// show returns the value, or no field if the attribute is unset. Fields fills in the names.
	show func(*T) []Field
	// showInDialect takes the place of show for a read-only attribute whose value depends on the dialect.
	showInDialect func(*T, *Table) []Field
	// edit changes the value. It is nil for a read-only attribute.
	edit func(*T, model.Edit, resource.Catalog) error
	// hasResources is true if the name is followed by a dot and a resource's name.
	hasResources bool
	// operator is true if operators may change the attribute, as well as managers.
	operator bool

	// These only describe the attribute. See Description.
	valueType   ValueType
	defaultText string
	meaning     string
}

func (a attribute[T]) renamed(name string) attribute[T] {
	a.name = name
	return a
}

// numeric makes JSON show the attribute as a number.
func (a attribute[T]) numeric() attribute[T] {
	show := a.show
	a.show = func(object *T) []Field {
		fields := show(object)
		for i := range fields {
			fields[i].Type = NumberField
		}
		return fields
	}
	return a
}

func (a attribute[T]) forOperators() attribute[T] {
	a.operator = true
	return a
}

// isCalled tells whether any dialect has this name for the attribute, in any case.
func (a attribute[T]) isCalled(name string) bool {
	return slices.ContainsFunc(tables, func(t *Table) bool { return strings.EqualFold(name, t.attributeName(a.name)) })
}

// Attributes is the attributes of one kind of object, in the order in which they are shown. Functions such as
// QueueTable build it afresh on each call, so call them once for a listing and not once for each object.
type Attributes[T any] struct {
	rows []attribute[T]
	// obsolete names, separated by spaces, the attributes of other systems that mean nothing here.
	obsolete string
	// moved names the attributes that Purser has in [scheduler] of purser.toml.
	moved string
}

// row returns the first row with a name. There must be one.
func (t Attributes[T]) row(name string) attribute[T] {
	return t.rows[slices.IndexFunc(t.rows, func(row attribute[T]) bool { return row.name == name })]
}

// rowsNamed returns the row for each of some names, which are separated by spaces.
func (t Attributes[T]) rowsNamed(names string) (rows []attribute[T]) {
	for name := range strings.FieldsSeq(names) {
		rows = append(rows, t.row(name))
	}
	return rows
}

// Names lists the attributes' names in every dialect.
func (t Attributes[T]) Names() (names []string) {
	for _, row := range t.rows {
		for _, table := range tables {
			if name := table.attributeName(row.name); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Fields lists the attributes of an object that have a value, as a dialect shows them.
func (t Attributes[T]) Fields(object *T, dialect model.Dialect) []Field {
	table := Of(dialect)
	fields := make([]Field, 0, len(t.rows))
	for _, row := range t.rows {
		var shown []Field
		if row.showInDialect != nil {
			shown = row.showInDialect(object, table)
		} else {
			shown = row.show(object)
		}
		for _, field := range shown {
			field.Name = table.attributeName(row.name)
			fields = append(fields, field)
		}
	}
	return fields
}

// find looks an attribute up by its name in any dialect. For an obsolete or moved one, it returns an empty row.
func (t Attributes[T]) find(name string) (attribute[T], error) {
	var known []string
	for _, row := range t.rows {
		if row.isCalled(name) {
			return row, nil
		}
		known = append(known, row.name)
	}
	if hasWord(t.obsolete, name) || hasWord(t.moved, name) {
		return attribute[T]{}, nil
	}
	err := model.Errorf(model.UnknownAttribute, "%s: no such attribute%s", name, hint.DidYouMean(name, known))
	return attribute[T]{}, err
}

// Canonical returns the name under which Fields shows an attribute in TORQUE's dialect.
func (t Attributes[T]) Canonical(name string) (string, error) {
	row, err := t.find(name)
	return row.name, err
}

// ForOperators tells whether an operator may change the attribute.
func (t Attributes[T]) ForOperators(name string) bool {
	row, _ := t.find(name)
	return row.operator
}

// Apply makes an edit to an object. An edit to a read-only or obsolete attribute changes nothing and returns a notice,
// so that other systems' dumps load.
func (t Attributes[T]) Apply(object *T, edit model.Edit, catalog resource.Catalog) (notice string, err error) {
	row, err := t.find(edit.Attribute)
	switch {
	case err != nil:
		return "", err
	case hasWord(t.moved, edit.Attribute):
		return edit.FullName() + " is set in [scheduler] of purser.toml; skipped", nil
	case row.name == "":
		return edit.FullName() + " has no effect in Purser; skipped", nil
	case row.edit == nil:
		return edit.FullName() + " is read-only; skipped", nil
	case !slices.Contains([]model.Op{model.Assign, model.Add, model.Remove, model.Unset}, edit.Op):
		return "", model.Errorf(model.BadSyntax, "%q is not one of =, +=, -= and unset", edit.Op)
	case !row.hasResources && edit.Resource != "":
		return "", model.Errorf(model.UnknownAttribute, "%s: %s takes no resource name", edit.FullName(), row.name)
	}
	if err := row.edit(object, edit, catalog); err != nil {
		return "", fmt.Errorf("%s: %w", edit.FullName(), err)
	}
	return "", nil
}
