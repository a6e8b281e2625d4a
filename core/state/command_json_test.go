package state

import (
	"reflect"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/platform/json"
)

func TestEveryOperationIsReadBackAsItself(t *testing.T) {
	for tag, operationType := range operationTypes() {
		written := Command{At: 5, Op: reflect.New(operationType).Interface().(Operation)}
		text, err := json.Marshal(written)
		if err != nil || !strings.HasPrefix(string(text), `{"at":5,"`+tag+`":`) {
			t.Errorf("%s is written as %s, %v", tag, text, err)
		}
		var read Command
		if err := json.UnmarshalKnown(text, &read); err != nil || !reflect.DeepEqual(read, written) {
			t.Errorf("%s is read as %+v, %v", text, read, err)
		}
	}
}

func TestACommandKeepsItsStoredForm(t *testing.T) {
	const text = `{"at":7,"key":{"user":"ann","key":"k"},"txn":{"writes":[{"key":"n","value":{}}]},` +
		`"attribution":{"by":"root@head","what":"test"},"lose":{"node":"n1"}}`
	want := Command{
		At:          7,
		Key:         RequestKey{User: "ann", Key: "k"},
		Txn:         Txn{Writes: []model.StoreWrite{{Key: "n"}}},
		Attribution: &Attribution{By: "root@head", What: "test"},
		Op:          &NodeLost{Node: "n1"},
	}
	var read Command
	if err := json.UnmarshalKnown([]byte(text), &read); err != nil || !reflect.DeepEqual(read, want) {
		t.Errorf("read %+v, %v", read, err)
	}
	if written, err := json.Marshal(want); err != nil || string(written) != text {
		t.Errorf("wrote %s, %v", written, err)
	}
}

func TestACommandThatCannotBeAppliedWholeIsNotRead(t *testing.T) {
	for text, want := range map[string]string{
		`{"at":1,"teleport":{}}`:                  `there is no operation "teleport"`,
		`{"at":1,"tick":{},"lose":{"node":"n1"}}`: "two operations",
		`{"at":1,"lose":{"node":"n1","why":"x"}}`: "why",
		`[]`: "not an object",
	} {
		if err := json.UnmarshalKnown([]byte(text), new(Command)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
