package protocol

import (
	"reflect"
	"testing"

	"purser/core/model"
	"purser/tests/filled"
)

// A restored head takes a running job's whole specification from its node.
func TestAJobComesBackFromItsNodeWhole(t *testing.T) {
	spec := filled.New[model.Spec]()
	if back := NewJob(spec).Model(); !reflect.DeepEqual(back, spec) {
		t.Errorf("%+v\ncame back as\n%+v", spec, back)
	}
}
