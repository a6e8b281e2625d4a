// Package filled makes values in which every field is set, for tests of conversions.
package filled

import (
	"reflect"
	"strconv"
)

// New returns a value in which no field is zero, and no two numbers or texts are the same.
func New[T any]() *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem(), new(int))
	return value
}

// fill gives every field of a value something other than zero, and no two numbers or texts the same.
func fill(value reflect.Value, counter *int) {
	*counter++
	switch {
	case value.CanInt():
		value.SetInt(int64(*counter))
	case value.CanUint():
		value.SetUint(uint64(*counter))
	case value.CanFloat():
		value.SetFloat(float64(*counter))
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.Kind() == reflect.String:
		value.SetString(strconv.Itoa(*counter))
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), counter)
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), counter)
	case value.Kind() == reflect.Struct:
		for field, part := range value.Fields() {
			if field.IsExported() {
				fill(part, counter)
			}
		}
	}
}
