package httpapi

import (
	"encoding"
	"reflect"
	"testing"

	"purser/core/model"
	"purser/core/state"
)

// addStructs adds the struct types that make up a type's JSON.
func addStructs(found map[reflect.Type]bool, t reflect.Type) {
	if t == nil || found[t] || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		addStructs(found, t.Elem())
	case reflect.Struct:
		found[t] = true
		for field := range t.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				addStructs(found, field.Type)
			}
		}
	}
}

// A field that is added to the state must not become public by itself.
func TestNoRouteReadsOrWritesAStoredType(t *testing.T) {
	stored := map[reflect.Type]bool{}
	addStructs(stored, reflect.TypeFor[state.Record]())
	addStructs(stored, reflect.TypeFor[model.JobEvent]())
	addStructs(stored, reflect.TypeFor[model.Sample]())
	// Errors, spans of time and amounts of resources are units that every form shares.
	delete(stored, reflect.TypeFor[model.Error]())
	delete(stored, reflect.TypeFor[model.Window]())

	for pattern, route := range new(Server).routes() {
		public := map[reflect.Type]bool{}
		addStructs(public, route.parameters)
		addStructs(public, route.body)
		addStructs(public, route.response)
		for shared := range public {
			if stored[shared] && shared.PkgPath() != "purser/core/model/resource" {
				t.Errorf("%s has the stored type %s; give it a twin in core/api", pattern, shared)
			}
		}
	}
}
