package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/resource"
)

// Dialect is a system whose names and layouts Purser can use.
type Dialect string

// The dialects that the attribute tables have names for.
const (
	Torque  Dialect = "torque"
	OpenPBS Dialect = "openpbs"
	// Cplant is Torque with another qstat -a.
	Cplant Dialect = "cplant"
)

// Check refuses a dialect that the commands do not speak.
func (d Dialect) Check() error {
	if d != Torque && d != OpenPBS && d != Cplant {
		return Errorf(BadValue, "%q is not one of torque, openpbs and cplant", string(d))
	}
	return nil
}

// Field is an attribute with a value, ready to print.
type Field struct {
	Name string
	// Resource is the part after the dot, as in resources_max.walltime.
	Resource string
	// Items has one element, unless the attribute is a list.
	Items []string
	// Setting is true if a dump of the configuration must hold the field.
	Setting bool
	// Type and Raw are for JSON and XML.
	Type FieldType
	Raw  []string
}

// FieldType is what a Field is, beyond its text.
type FieldType int

// Raw has a moment's seconds since 1970, a list's items, or NAME=VALUE for each variable.
const (
	TextField FieldType = iota
	NumberField
	MomentField
	ListField
	VariablesField
)

// FullName joins the attribute and the resource.
func (f Field) FullName() string { return strings.TrimSuffix(f.Name+"."+f.Resource, ".") }

// Text joins the items.
func (f Field) Text() string { return strings.Join(f.Items, ",") }

// Op is a way to change an attribute.
type Op string

// As qmgr writes them.
const (
	Assign Op = "="
	Add    Op = "+="
	Remove Op = "-="
	Unset  Op = "unset"
)

// Edit is one change to one attribute.
type Edit struct {
	Attribute string `json:"attribute"`
	Resource  string `json:"resource,omitempty"`
	Op        Op     `json:"op"`
	Value     string `json:"value,omitempty"`
}

// FullName joins the attribute and the resource.
func (e Edit) FullName() string { return Field{Name: e.Attribute, Resource: e.Resource}.FullName() }

// attribute is one row of a Table.
type attribute[T any] struct {
	// openPBS is empty where that dialect uses TORQUE's name.
	torque, openPBS string
	// show gives no field for an unset attribute. The table fills in the names.
	show func(*T) []Field
	// showInOpenPBS, if set, takes its place in that dialect.
	showInOpenPBS func(*T) []Field
	// edit is nil for a read-only attribute.
	edit         func(*T, Edit, resource.Catalog) error
	hasResources bool
	// operator is true if operators may change it as well as managers.
	operator bool
}

func (a attribute[T]) alias(openPBS string) attribute[T] {
	a.openPBS = openPBS
	return a
}

// inOpenPBS gives the attribute another's value in that dialect.
func (a attribute[T]) inOpenPBS(other attribute[T]) attribute[T] {
	a.showInOpenPBS = other.show
	return a
}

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

// Table is the attributes of one kind of object, in the order in which they are shown.
type Table[T any] struct {
	rows []attribute[T]
	// obsolete names attributes of other systems that mean nothing here.
	obsolete string
	// moved names those whose place is in [scheduler].
	moved string
}

// only gives the rows with some names, in that order.
func (t Table[T]) only(names string) (rows []attribute[T]) {
	for name := range strings.FieldsSeq(names) {
		rows = append(rows, t.rows[slices.IndexFunc(t.rows, func(row attribute[T]) bool { return row.torque == name })])
	}
	return rows
}

// Fields lists the attributes that have a value.
func (t Table[T]) Fields(object *T, dialect Dialect) []Field {
	var fields []Field
	for _, row := range t.rows {
		if dialect == OpenPBS && row.showInOpenPBS != nil {
			row.show = row.showInOpenPBS
		}
		for _, field := range row.show(object) {
			if field.Name = row.torque; dialect == OpenPBS {
				field.Name = cmp.Or(row.openPBS, row.torque)
			}
			fields = append(fields, field)
		}
	}
	return fields
}

// find takes either dialect's name in any case. An obsolete attribute is found, without a name.
func (t Table[T]) find(name string) (attribute[T], error) {
	var known []string
	for _, row := range t.rows {
		if strings.EqualFold(name, row.torque) || name != "" && strings.EqualFold(name, row.openPBS) {
			return row, nil
		}
		known = append(known, row.torque)
	}
	if slices.Contains(strings.Fields(t.obsolete+" "+t.moved), strings.ToLower(name)) {
		return attribute[T]{}, nil
	}
	return attribute[T]{}, Errorf(UnknownAttribute, "%s: no such attribute; the nearest is %s", name, resource.Nearest(name, known))
}

// Canonical gives the name under which Fields shows an attribute in TORQUE's dialect.
func (t Table[T]) Canonical(name string) (string, error) {
	row, err := t.find(name)
	return row.torque, err
}

// ForOperators tells whether an operator may change the attribute.
func (t Table[T]) ForOperators(name string) bool {
	row, _ := t.find(name)
	return row.operator
}

// Apply makes an edit. So that old dumps load, one to a read-only or obsolete
// attribute changes nothing and gives a notice.
func (t Table[T]) Apply(object *T, edit Edit, catalog resource.Catalog) (notice string, err error) {
	row, err := t.find(edit.Attribute)
	switch {
	case err != nil:
		return "", err
	case slices.Contains(strings.Fields(t.moved), strings.ToLower(edit.Attribute)):
		return edit.FullName() + " is set in [scheduler] of purser.toml; skipped", nil
	case row.torque == "":
		return edit.FullName() + " has no effect in Purser; skipped", nil
	case row.edit == nil:
		return edit.FullName() + " is read-only; skipped", nil
	case !slices.Contains([]Op{Assign, Add, Remove, Unset}, edit.Op):
		return "", Errorf(BadSyntax, "%q is not one of =, +=, -= and unset", edit.Op)
	case !row.hasResources && edit.Resource != "":
		return "", Errorf(UnknownAttribute, "%s: %s takes no resource name", edit.FullName(), row.torque)
	}
	if err := row.edit(object, edit, catalog); err != nil {
		return "", fmt.Errorf("%s: %w", edit.FullName(), err)
	}
	return "", nil
}

// Verb is what a Change does.
type Verb string

// Unsetting is a Set whose edits are Unset.
const (
	Create Verb = "create"
	Delete Verb = "delete"
	Set    Verb = "set"
)

// Kind is a kind of object that has settings.
type Kind string

// The kinds of qmgr.
const (
	ServerKind   Kind = "server"
	QueueKind    Kind = "queue"
	NodeKind     Kind = "node"
	ResourceKind Kind = "resource"
)

// Change is made to all the named objects, or to none.
type Change struct {
	Verb  Verb     `json:"verb"`
	Kind  Kind     `json:"kind"`
	Names []string `json:"names,omitempty"`
	Edits []Edit   `json:"edits,omitempty"`
}

// String is the change as qmgr would take it.
func (c Change) String() string {
	verb, edits := string(c.Verb), make([]string, len(c.Edits))
	for i, edit := range c.Edits {
		if edits[i] = edit.FullName() + " " + string(edit.Op) + " " + edit.Value; edit.Op == Unset {
			verb, edits[i] = string(Unset), edit.FullName()
		}
	}
	return strings.Join(strings.Fields(strings.Join([]string{verb, string(c.Kind), NameRanges(c.Names), strings.Join(edits, ", ")}, " ")), " ")
}

// ChangeRecord is who changed a setting, and when.
type ChangeRecord struct {
	Number int64  `json:"number"`
	At     Time   `json:"at"`
	By     string `json:"by"`
	What   string `json:"what"`
}
