package dialect

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// textField returns a field with one value, or none if the text is empty.
func textField(text string, setting bool) []Field {
	if text == "" {
		return nil
	}
	return []Field{{Items: []string{text}, Setting: setting}}
}

// derived returns a read-only attribute. Empty text means that it is unset.
func derived[T any](name string, text func(*T) string) attribute[T] {
	return attribute[T]{name: name, show: func(object *T) []Field { return textField(text(object), false) }}
}

// resourceFields returns a field for each resource.
func resourceFields(values resource.List, setting bool) []Field {
	fields := make([]Field, len(values))
	for i, value := range values {
		fields[i] = Field{Resource: value.Name, Items: []string{value.Text}, Setting: setting}
		if value.Type == resource.Long || value.Type == resource.Float {
			fields[i].Type = NumberField
		}
	}
	return fields
}

// derivedResources returns a read-only attribute that is a list of resources.
func derivedResources[T any](name string, values func(*T) resource.List) attribute[T] {
	return attribute[T]{
		name:         name,
		hasResources: true,
		show:         func(object *T) []Field { return resourceFields(values(object), false) },
	}
}

// scalar returns a setting with one value, which can be assigned and unset.
func scalar[T, V any](
	name string,
	field func(*T) *V,
	format func(V) string,
	parse func(string) (V, error),
) attribute[T] {
	return attribute[T]{
		name:      name,
		valueType: TextValue,
		show:      func(object *T) []Field { return textField(format(*field(object)), true) },
		edit: func(object *T, edit model.Edit, _ resource.Catalog) (err error) {
			var value V
			switch edit.Op {
			case model.Add, model.Remove:
				return model.Errorf(model.BadValue, "can only be set with =, not with %s", edit.Op)
			case model.Assign:
				value, err = parse(edit.Value)
			}
			if err != nil {
				return model.Errorf(model.BadValue, "%v", err)
			}
			*field(object) = value
			return nil
		},
	}
}

// optional returns a scalar that is stored as a pointer, which is nil while it is unset.
func optional[T, V any](
	name string,
	field func(*T) **V,
	format func(V) string,
	parse func(string) (V, error),
) attribute[T] {
	return scalar(name, field, func(value *V) string {
		if value == nil {
			return ""
		}
		return format(*value)
	}, func(text string) (*V, error) {
		value, err := parse(text)
		return &value, err
	})
}

// text returns a setting that is free text.
func text[T any](name string, field func(*T) *string) attribute[T] {
	return scalar(name, field, strings.Clone, func(text string) (string, error) { return text, model.CheckText(text) })
}

// toggle returns a setting that is True or False.
func toggle[T any](name string, field func(*T) *bool) attribute[T] {
	return scalar(name, field, resource.FormatBool, resource.ParseBool).ofType(BooleanValue).byDefault("False")
}

// optionalToggle returns a setting that is True, False or unset.
func optionalToggle[T any](name string, field func(*T) **bool) attribute[T] {
	return optional(name, field, resource.FormatBool, resource.ParseBool).ofType(BooleanValue).byDefault("False")
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// atLeast returns a parser of whole numbers from least up.
func atLeast(least int64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < least {
			return 0, model.Errorf(model.BadValue, "%q is not a whole number from %d to %d", text, least, math.MaxInt32)
		}
		return n, nil
	}
}

// number returns a setting that is a whole number from least up, or unset.
func number[T any](name string, least int64, field func(*T) **int64) attribute[T] {
	return optional(name, field, decimal, atLeast(least)).numeric().ofType(NumberValue)
}

// duration returns a setting that is a length of time, shown as HH:MM:SS.
func duration[T any](name string, field func(*T) **int64) attribute[T] {
	return optional(name, field, resource.FormatDuration, resource.ParseDuration).ofType(TimeValue)
}

// seconds returns a setting that is a length of time, shown in seconds.
func seconds[T any](name string, field func(*T) **int64) attribute[T] {
	return optional(name, field, decimal, resource.ParseDuration).numeric().ofType(TimeValue)
}

// list returns a setting that is a list of words, each of which must pass check.
func list[T any](name string, field func(*T) *[]string, check func(string) error) attribute[T] {
	return listSplitBy(splitItems, name, field, check)
}

// listSplitBy is like list, for items that split tells apart.
func listSplitBy[T any](
	split func(string) []string,
	name string,
	field func(*T) *[]string,
	check func(string) error,
) attribute[T] {
	return attribute[T]{
		name:      name,
		valueType: ListValue,
		show: func(object *T) []Field {
			if len(*field(object)) == 0 {
				return nil
			}
			return []Field{{Items: *field(object), Setting: true}}
		},
		edit: func(object *T, edit model.Edit, _ resource.Catalog) error {
			items, err := editList(*field(object), edit, split, check)
			if err != nil {
				return err
			}
			*field(object) = items
			return nil
		},
	}
}

// splitItems splits a list at commas and spaces.
func splitItems(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

// editList returns the list that an edit makes of old, which it leaves as it is.
func editList(old []string, edit model.Edit, split func(string) []string, check func(string) error) ([]string, error) {
	var items []string
	if edit.Op == model.Add || edit.Op == model.Remove {
		items = slices.Clone(old)
	}
	if err := model.CheckText(edit.Value); err != nil {
		return nil, err
	}
	for _, item := range split(edit.Value) {
		if err := check(item); err != nil {
			return nil, err
		}
		i := slices.Index(items, item)
		switch {
		case edit.Op == model.Remove && i < 0:
			return nil, model.Errorf(model.BadValue, "%q is not in the list", item)
		case edit.Op == model.Remove:
			items = slices.Delete(items, i, i+1)
		case i >= 0:
			return nil, model.Errorf(model.BadValue, "Duplicate entry in list: %q", item)
		default:
			items = append(items, item)
		}
	}
	return items, nil
}

// anyItem is the check of a list that takes any word.
func anyItem(string) error { return nil }

// resourceRule refuses a value that would have no effect in a list of resources.
type resourceRule func(resource.Catalog, resource.Value) error

// amountName lets sites write nodes for nodect, and gpus for ngpus, wherever an amount is meant.
func amountName(name string) string {
	switch name {
	case resource.Nodes:
		return resource.NodeCount
	case resource.TorqueGPUs:
		return resource.GPUs
	}
	return name
}

// resources returns a setting that is a list of resources, such as resources_default.
func resources[T any](name string, field func(*T) *resource.List, rule resourceRule) attribute[T] {
	return attribute[T]{
		name:         name,
		valueType:    ResourceValue,
		hasResources: true,
		show:         func(object *T) []Field { return resourceFields(*field(object), true) },
		edit: func(object *T, edit model.Edit, catalog resource.Catalog) error {
			values, err := editResources(*field(object), edit, catalog, rule)
			if err != nil {
				return err
			}
			*field(object) = values
			return nil
		},
	}
}

// amounts is like resources, for a setting such as resources_max in which nodes and gpus are numbers and not layouts.
func amounts[T any](name string, field func(*T) *resource.List, rule resourceRule) attribute[T] {
	row := resources(name, field, rule)
	apply := row.edit
	row.edit = func(object *T, edit model.Edit, catalog resource.Catalog) error {
		edit.Resource = amountName(edit.Resource)
		return apply(object, edit, catalog)
	}
	return row
}

// editResources returns the list that an edit makes of values.
func editResources(
	values resource.List,
	edit model.Edit,
	catalog resource.Catalog,
	rule resourceRule,
) (resource.List, error) {
	if edit.Resource == "" && edit.Op == model.Unset {
		return nil, nil
	}
	if edit.Resource == "" {
		return nil, model.Errorf(model.BadSyntax, "needs a resource name after a dot")
	}
	definition, err := catalog.Lookup(edit.Resource)
	if err != nil {
		return nil, err
	}
	if definition.Type == resource.StringArray && edit.Op != model.Unset {
		old := strings.FieldsFunc(values.Get(definition.Name).Text, func(r rune) bool { return r == ',' })
		items, err := editList(old, edit, splitItems, anyItem)
		if err != nil {
			return nil, err
		}
		edit.Op = model.Assign
		edit.Value = strings.Join(items, ",")
		if edit.Value == "" {
			edit.Op = model.Unset
		}
	}
	switch edit.Op {
	case model.Unset:
		return values.Without(definition.Name), nil
	case model.Add, model.Remove:
		return nil, model.Errorf(model.BadValue, "can only be set with =, not with %s", edit.Op)
	}
	value, err := definition.Type.Parse(definition.Name, edit.Value)
	if err != nil {
		return nil, err
	}
	if err := resource.CheckUnit(value.Name, edit.Value); err != nil {
		return nil, err
	}
	return values.With(value), rule(catalog, value)
}

// textIf formats the value if it is present, and otherwise returns the empty text of an unset attribute.
func textIf[V any](present bool, value V) string {
	if !present {
		return ""
	}
	return fmt.Sprint(value)
}
