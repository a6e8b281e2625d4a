package api

import (
	"reflect"
	"testing"

	"purser/core/model"
	"purser/tests/filled"
)

func checkRoundTrip[T any](t *testing.T, thereAndBack func(*T) *T) {
	t.Helper()
	original := filled.New[T]()
	if back := thereAndBack(original); !reflect.DeepEqual(back, original) {
		t.Errorf("%+v\ncame back as\n%+v", original, back)
	}
}

// The head edits settings in the API's form, so a field that a conversion left out would be erased by any qmgr command.
func TestConversionsLoseNoField(t *testing.T) {
	checkRoundTrip(t, func(s *model.Server) *model.Server { return new(NewServer(s)).Model() })
	checkRoundTrip(t, func(q *model.Queue) *model.Queue { return new(NewQueue(q)).Model() })
	checkRoundTrip(t, func(n *model.Node) *model.Node { return new(NewNode(n)).Model() })
	checkRoundTrip(t, func(r *model.Reservation) *model.Reservation { return new(NewReservation(r)).Model() })
	checkRoundTrip(t, func(o *model.Outcome) *model.Outcome { return NewOutcome(o).Model() })
	checkRoundTrip(t, func(o *model.Options) *model.Options { return new(new(NewOptions(o)).Model()) })
}
