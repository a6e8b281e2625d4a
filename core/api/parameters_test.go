package api_test

import (
	"reflect"
	"testing"

	"purser/core/api"
	"purser/core/model"
)

func TestParametersFillFieldsByTheirJSONNames(t *testing.T) {
	tests := map[string]api.Search{
		"":                         {},
		"user=ann&text=a+b%26c":    {User: "ann", Text: "a b&c"},
		"state=held&state=running": {States: []model.State{model.Held, model.Running}},
		"reasons=true&limit=25":    {Reasons: true, Limit: 25},
		"reasons=false":            {},
		"array=12%5B%5D":           {Array: new(model.ArrayID(12))},
	}
	for query, want := range tests {
		got, err := api.ParseParameters[api.Search](query)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", query, got, err)
		}
	}
}

func TestBadParametersAreRefusedByName(t *testing.T) {
	tests := []struct {
		query string
		code  model.Code
		words string
	}{
		{"usr=ann", model.BadSyntax, `"usr" is not one of the parameters state, user, queue`},
		{"user=%zz", model.BadSyntax, "the parameters cannot be read"},
		{"user=ann&user=ben", model.BadValue, "user is given more than once"},
		{"reasons=yes", model.BadValue, `reasons: "yes" is neither true nor false`},
		{"limit=0", model.BadValue, `limit: "0" is not a whole number from 1 up`},
		{"limit=-1", model.BadValue, `limit: "-1" is not a whole number`},
		{"limit=9999999999", model.BadValue, `limit: "9999999999" is not a whole number`},
		{"state=asleep", model.BadValue, `state: "asleep" is not one of queued`},
		{"before=twelve", model.BadValue, `before: "twelve"`},
	}
	for _, test := range tests {
		_, err := api.ParseParameters[api.Search](test.query)
		expectError(t, err, test.code, test.words)
	}
}

func TestBadJobQueriesAreRefused(t *testing.T) {
	tests := []struct {
		query string
		code  model.Code
		words string
	}{
		{"since=yesterday", model.BadValue, "since is not a number of milliseconds"},
		{"finished=some", model.BadValue, `finished: "some" is neither none nor all`},
		{"target=%zz", model.BadSyntax, "the parameters cannot be read"},
		// Client.Jobs relies on this code to recognise a head that lacks a parameter.
		{"colour=red", model.BadSyntax, `"colour" is not one of the parameters`},
	}
	for _, test := range tests {
		_, err := api.ParseJobQuery(test.query)
		expectError(t, err, test.code, test.words)
	}
}
