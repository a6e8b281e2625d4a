package model

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"purser/core/resource"
)

// maxText bounds a comment, a note or a name.
const maxText = 4096

// CheckText refuses text that could forge a line of output or drive a terminal.
func CheckText(text string) error {
	if len(text) > maxText {
		return Errorf(TooLarge, "longer than the limit of %d bytes", maxText)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return Errorf(BadValue, "%q holds a control character", text)
	}
	return nil
}

func one(text string, setting bool) []Field {
	if text == "" {
		return nil
	}
	return []Field{{Items: []string{text}, Setting: setting}}
}

// derived is a read-only attribute. Empty text means unset.
func derived[T any](name string, text func(*T) string) attribute[T] {
	return attribute[T]{torque: name, show: func(object *T) []Field { return one(text(object), false) }}
}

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

func derivedResources[T any](name string, values func(*T) resource.List) attribute[T] {
	return attribute[T]{torque: name, show: func(object *T) []Field { return resourceFields(values(object), false) }}
}

// scalar is a setting that can be assigned and unset.
func scalar[T, V any](name string, field func(*T) *V, format func(V) string, parse func(string) (V, error)) attribute[T] {
	return attribute[T]{
		torque: name,
		show:   func(object *T) []Field { return one(format(*field(object)), true) },
		edit: func(object *T, edit Edit, _ resource.Catalog) (err error) {
			var value V
			switch edit.Op {
			case Add, Remove:
				return Errorf(BadValue, "takes =, not %s", edit.Op)
			case Assign:
				value, err = parse(edit.Value)
			}
			if err != nil {
				return Errorf(BadValue, "%v", err)
			}
			*field(object) = value
			return nil
		},
	}
}

// optional is a scalar whose nil means unset.
func optional[T, V any](name string, field func(*T) **V, format func(V) string, parse func(string) (V, error)) attribute[T] {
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

func text[T any](name string, field func(*T) *string) attribute[T] {
	return scalar(name, field, strings.Clone, func(text string) (string, error) { return text, CheckText(text) })
}

func toggle[T any](name string, field func(*T) *bool) attribute[T] {
	return scalar(name, field, resource.FormatBool, resource.ParseBool)
}

func optionalToggle[T any](name string, field func(*T) **bool) attribute[T] {
	return optional(name, field, resource.FormatBool, resource.ParseBool)
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func atLeast(least int64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < least {
			return 0, Errorf(BadValue, "%q is not a whole number from %d to %d", text, least, math.MaxInt32)
		}
		return n, nil
	}
}

func number[T any](name string, least int64, field func(*T) **int64) attribute[T] {
	return optional(name, field, decimal, atLeast(least)).numeric()
}

func seconds[T any](name string, field func(*T) **int64) attribute[T] {
	return optional(name, field, decimal, resource.ParseDuration).numeric()
}

func list[T any](name string, field func(*T) *[]string, check func(string) error) attribute[T] {
	return attribute[T]{
		torque: name,
		show: func(object *T) []Field {
			if len(*field(object)) == 0 {
				return nil
			}
			return []Field{{Items: *field(object), Setting: true}}
		},
		edit: func(object *T, edit Edit, _ resource.Catalog) error {
			items, err := editList(*field(object), edit, check)
			if err == nil {
				*field(object) = items
			}
			return err
		},
	}
}

func editList(old []string, edit Edit, check func(string) error) ([]string, error) {
	var items []string
	if edit.Op == Add || edit.Op == Remove {
		items = slices.Clone(old)
	}
	if err := CheckText(edit.Value); err != nil {
		return nil, err
	}
	for _, item := range strings.FieldsFunc(edit.Value, func(r rune) bool { return r == ',' || r == ' ' }) {
		i := slices.Index(items, item)
		switch err := check(item); {
		case err != nil:
			return nil, err
		case edit.Op == Remove && i < 0:
			return nil, Errorf(BadValue, "%q is not in the list", item)
		case edit.Op == Remove:
			items = slices.Delete(items, i, i+1)
		case i >= 0:
			return nil, Errorf(BadValue, "Duplicate entry in list: %q", item)
		default:
			items = append(items, item)
		}
	}
	return items, nil
}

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

// resources is a setting such as resources_max. amounts says that it holds no layouts.
func resources[T any](name string, field func(*T) *resource.List, amounts bool, rule resourceRule) attribute[T] {
	return attribute[T]{
		torque:       name,
		hasResources: true,
		show:         func(object *T) []Field { return resourceFields(*field(object), true) },
		edit: func(object *T, edit Edit, catalog resource.Catalog) error {
			if amounts {
				edit.Resource = amountName(edit.Resource)
			}
			values, err := editResources(*field(object), edit, catalog, rule)
			if err == nil {
				*field(object) = values
			}
			return err
		},
	}
}

func editResources(values resource.List, edit Edit, catalog resource.Catalog, rule resourceRule) (resource.List, error) {
	if edit.Resource == "" && edit.Op == Unset {
		return nil, nil
	} else if edit.Resource == "" {
		return nil, Errorf(BadSyntax, "needs a resource name after a dot")
	}
	definition, err := catalog.Lookup(edit.Resource)
	if err != nil {
		return nil, err
	}
	if definition.Type == resource.StringArray && edit.Op != Unset {
		items, err := editList(strings.FieldsFunc(values.Get(definition.Name).Text, func(r rune) bool { return r == ',' }), edit, anyItem)
		if err != nil {
			return nil, err
		}
		if edit.Op, edit.Value = Assign, strings.Join(items, ","); edit.Value == "" {
			edit.Op = Unset
		}
	}
	switch edit.Op {
	case Unset:
		return values.Without(definition.Name), nil
	case Add, Remove:
		return nil, Errorf(BadValue, "takes =, not %s", edit.Op)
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
