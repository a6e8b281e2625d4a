package pbs

import (
	"reflect"
	"slices"
	"testing"

	"purser/core/dialect"
)

func TestEveryStyleHasEveryRequiredField(t *testing.T) {
	// The comments of these fields say what nil means.
	optional := []string{"adjustQstatQuery", "printWideFooter"}
	for _, style := range styles {
		value := reflect.ValueOf(*style)
		for i := range value.NumField() {
			field := value.Field(i)
			name := value.Type().Field(i).Name
			if field.IsZero() && field.Kind() != reflect.Bool && !slices.Contains(optional, name) {
				t.Errorf("the style of %q lacks %s", style.name, name)
			}
		}
		if dialect.Of(style.name).Name != style.name {
			t.Errorf("%q has a style but no table", style.name)
		}
	}
}
