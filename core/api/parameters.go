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

// ParseParameters fills a struct from a URL's query, by its JSON names. A slice takes a parameter that is repeated.
func ParseParameters[Q any](query string) (parameters Q, err error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return parameters, model.Errorf(model.BadSyntax, "the parameters cannot be read: %v", err)
	}
	return fillParameters[Q](values)
}

func fillParameters[Q any](values url.Values) (parameters Q, _ error) {
	var names []string
	for field, value := range reflect.ValueOf(&parameters).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if names = append(names, name); len(values[name]) > 1 && value.Kind() != reflect.Slice {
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
		return parameters, model.Errorf(model.BadSyntax, "%.50q is not one of the parameters %s", unknown[0], strings.Join(names, ", "))
	}
	return parameters, nil
}

func setParameter(value reflect.Value, text string) error {
	if reader, is := value.Addr().Interface().(encoding.TextUnmarshaler); is {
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
		if value.SetBool(text == "true"); text != "true" && text != "false" {
			return model.Errorf(model.BadValue, "%.50q is neither true nor false", text)
		}
	default:
		number, err := strconv.ParseUint(text, 10, 31)
		if value.SetInt(int64(number)); err != nil || number == 0 {
			return model.Errorf(model.BadValue, "%.50q is not a whole number from 1 up", text)
		}
	}
	return nil
}
