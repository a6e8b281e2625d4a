package api

import (
	"encoding"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
)

// ParseParameters fills a struct from a URL's query, matching parameters to the fields' JSON names. A parameter may
// be repeated only if its field is a slice. An unknown parameter is an error.
func ParseParameters[Q any](query string) (parameters Q, err error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return parameters, model.Errorf(model.BadSyntax, "the parameters cannot be read: %v", err)
	}
	return fillParameters[Q](values)
}

// fillParameters is ParseParameters for a query that has been split. It empties values.
func fillParameters[Q any](values url.Values) (parameters Q, _ error) {
	var names []string
	for field, value := range reflect.ValueOf(&parameters).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
		if len(values[name]) > 1 && value.Kind() != reflect.Slice {
			return parameters, model.Errorf(model.BadValue, "%s is given more than once", name)
		}
		for _, text := range values[name] {
			if err := setParameter(value, text); err != nil {
				return parameters, model.Errorf(model.BadValue, "%s: %v", name, err)
			}
		}
		delete(values, name)
	}
	if unknown := slices.Sorted(maps.Keys(values)); len(unknown) > 0 {
		known := strings.Join(names, ", ")
		return parameters, model.Errorf(model.BadSyntax, "%.50q is not one of the parameters %s", unknown[0], known)
	}
	return parameters, nil
}

// setParameter parses the text of one parameter into a field, or appends it if the field is a slice.
func setParameter(value reflect.Value, text string) error {
	if reader, ok := value.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return reader.UnmarshalText([]byte(text))
	}
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		return setParameter(value.Elem(), text)
	case reflect.Slice:
		value.Set(reflect.Append(value, reflect.Zero(value.Type().Elem())))
		return setParameter(value.Index(value.Len()-1), text)
	case reflect.String:
		value.SetString(text)
	case reflect.Bool:
		value.SetBool(text == "true")
		if text != "true" && text != "false" {
			return model.Errorf(model.BadValue, "%.50q is neither true nor false", text)
		}
	default:
		number, err := strconv.ParseUint(text, 10, 31)
		value.SetInt(int64(number))
		if err != nil || number == 0 {
			return model.Errorf(model.BadValue, "%.50q is not a whole number from 1 up", text)
		}
	}
	return nil
}
