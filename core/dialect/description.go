package dialect

import (
	"strings"

	"purser/core/model"
)

// Description explains an attribute, for qmgr's help and for the manual's reference pages.
type Description struct {
	// Name is the attribute's name in a dialect. It ends in ".RESOURCE" if a resource's name follows it.
	Name string
	// Type is the kind of value that the attribute takes. It is empty for a read-only attribute.
	Type ValueType
	// Default says what applies while the attribute is unset. It is empty if nothing does.
	Default string
	// Meaning is one or a few short sentences. Commands and names in it are between backticks.
	Meaning string
	// SetBy is the lowest rank that may change the attribute: "operator" or "manager". It is empty for a read-only
	// attribute.
	SetBy string
}

// ValueType is the kind of value that a setting takes.
type ValueType string

// These are the kinds of value. The manual's page on server attributes explains each.
const (
	TextValue     ValueType = "text"
	BooleanValue  ValueType = "boolean"
	NumberValue   ValueType = "number"
	TimeValue     ValueType = "time"
	ListValue     ValueType = "list"
	ResourceValue ValueType = "resource"
	LimitValue    ValueType = "limit"
	EntriesValue  ValueType = "entries"
)

// means sets the attribute's description. Every attribute of a job, the server, a queue, a node or a resource needs
// one. After a change, run: go test ./tests/reference -update
func (a attribute[T]) means(meaning string) attribute[T] {
	a.meaning = meaning
	return a
}

// byDefault says what applies while the attribute is unset. It only describes the default, and does not set it.
func (a attribute[T]) byDefault(value string) attribute[T] {
	a.defaultText = value
	return a
}

func (a attribute[T]) ofType(valueType ValueType) attribute[T] {
	a.valueType = valueType
	return a
}

// inSeconds and inDays word a default that is a number of seconds.
func inSeconds(n int64) string { return decimal(n) + " s" }
func inDays(n int64) string    { return decimal(n/86400) + " days" }

// Describe explains each attribute, under its name in a dialect.
func (t Attributes[T]) Describe(dialect model.Dialect) []Description {
	var descriptions []Description
	for _, row := range t.rows {
		d := Description{
			Name:    Of(dialect).attributeName(row.name),
			Type:    row.valueType,
			Default: row.defaultText,
			Meaning: row.meaning,
		}
		if row.hasResources {
			d.Name += ".RESOURCE"
		}
		switch {
		case row.operator:
			d.SetBy = "operator"
		case row.edit != nil:
			d.SetBy = "manager"
		}
		descriptions = append(descriptions, d)
	}
	return descriptions
}

// Obsolete lists the attributes of other systems that are skipped with a notice, because they mean nothing here.
func (t Attributes[T]) Obsolete() []string { return strings.Fields(t.obsolete) }
