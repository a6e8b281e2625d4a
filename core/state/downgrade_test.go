package state

import (
	"encoding"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"purser/core/model"
	"purser/core/platform/json"
)

// sharedObject matches the path to an object that is stored in many places, and whose fields are listed only once.
var sharedObject = regexp.MustCompile(`^.*\.(spec|job|array)$`)

// storedFields adds the JSON path of every field that a format has, such as "command.submit.holds".
func storedFields(paths map[string]bool, path string, stored reflect.Type, format int) {
	containers := []reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array}
	for !isText(stored) && slices.Contains(containers, stored.Kind()) {
		stored = stored.Elem()
	}
	if stored.Kind() != reflect.Struct || isText(stored) {
		return
	}
	path = sharedObject.ReplaceAllString(path, "$1")
	for field := range stored.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		since, _ := addedIn(field)
		switch {
		case field.Anonymous && name == "":
			storedFields(paths, path, field.Type, format)
		case field.IsExported() && name != "-" && since <= format:
			paths[path+"."+name] = true
			storedFields(paths, path+"."+name, field.Type, format)
		}
	}
}

// isText is true of a type that format 2 stores as a string.
func isText(stored reflect.Type) bool {
	return stored.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || stored == reflect.TypeFor[model.Comment]()
}

// The list was made from the types of the release, and never changes.
func TestEveryFieldThatFormat2LacksIsTagged(t *testing.T) {
	list, err := os.ReadFile("testdata/format-2-fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	paths := map[string]bool{"command.at": true, "command.key": true, "command.txn": true, "command.attribution": true}
	storedFields(paths, "record", reflect.TypeFor[Record](), 2)
	storedFields(paths, "command.key", reflect.TypeFor[RequestKey](), 2)
	storedFields(paths, "command.txn", reflect.TypeFor[Txn](), 2)
	storedFields(paths, "command.attribution", reflect.TypeFor[Attribution](), 2)
	for tag, operationType := range operationTypes() {
		if operationFormat(reflect.New(operationType).Interface().(Operation)) == 2 {
			paths["command."+tag] = true
			storedFields(paths, "command."+tag, operationType, 2)
		}
	}
	for released := range strings.FieldsSeq(string(list)) {
		if !paths[released] {
			t.Errorf("%s was released, and can no longer be read", released)
		}
		delete(paths, released)
	}
	for path := range paths {
		t.Errorf("format 2 lacks %s, so it needs a since tag", path)
	}
}

func TestAHooksHoldIsWrittenAsFormat2HasIt(t *testing.T) {
	submit := &Submit{
		Holds:      model.HookHold | model.UserHold,
		HoldReason: &model.HoldReason{Holds: model.HookHold, Text: "over quota"},
		Comment:    model.HeldComment("over quota"),
	}
	command, err := CommandForFormat(Command{Op: submit}, 2)
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(command)
	const want = `{"at":0,"submit":{"settings":0,"spec":null,"holds":"us","comment":"Held: over quota"}}`
	if err != nil || string(text) != want {
		t.Errorf("got %s, %v", text, err)
	}
	if submit.HoldReason == nil || submit.Holds != model.HookHold|model.UserHold {
		t.Errorf("the caller's command was changed to %+v", submit)
	}
}

func TestACommandThatNeedsANewerFormatIsRefused(t *testing.T) {
	for _, op := range []Operation{
		&Reserve{Reservation: &model.Reservation{Charge: &model.Charge{User: "ann"}}},
		&Control{Action: Delete, PendingOnly: true},
		&MailSent{User: "ann"},
	} {
		_, err := CommandForFormat(Command{Op: op}, 2)
		if !model.HasCode(err, model.Unsupported) || !strings.Contains(err.Error(), "once every head is upgraded") {
			t.Errorf("%T gave %v", op, err)
		}
	}
}
