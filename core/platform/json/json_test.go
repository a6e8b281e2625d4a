package json

import (
	standard "encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

type inner struct {
	Count int `json:"count,omitempty"`
}

type sample struct {
	Text    string         `json:"text"`
	Number  float64        `json:"number,omitempty"`
	Flag    *bool          `json:"flag,omitempty"`
	List    []int          `json:"list"`
	Pair    [2]int         `json:"pair,omitzero"`
	Bytes   []byte         `json:"bytes,omitempty"`
	Table   map[string]int `json:"table"`
	Kept    inner          `json:"kept,omitempty"`
	Dropped inner          `json:"dropped,omitzero"`
}

func TestWritesWhatTheStandardLibraryWrites(t *testing.T) {
	for _, value := range []sample{
		{},
		{Text: "<a&b>\u2028\b\n é", Number: 1e21, Flag: new(false), List: []int{}, Pair: [2]int{0, 1}},
		{Bytes: []byte{0, 255}, Table: map[string]int{"b": 1, "a": 2, "C": 3}, Dropped: inner{1}},
	} {
		got, err := Marshal(value)
		want, _ := standard.Marshal(value)
		if err != nil || string(got) != string(want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestInvalidUTF8IsReplaced(t *testing.T) {
	var back string
	text, err := Marshal("a\xffb")
	if err := errors.Join(err, standard.Unmarshal(text, &back)); err != nil || back != "a\ufffdb" {
		t.Errorf("got %q, %v", back, err)
	}
}

func TestReadsWhatTheStandardLibraryReads(t *testing.T) {
	for _, text := range []string{
		`{"TEXT":"a","unknown":[{}],"list":null,"pair":[1,2,3]}`,
		`{"text":"a","text":"b\ud800","pair":[1],"bytes":"AP8=","number":null}`,
		"{\"text\":\"\xff\"}",
	} {
		var got, want sample
		err := errors.Join(Unmarshal([]byte(text), &got), standard.Unmarshal([]byte(text), &want))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestStrictRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{"kept":{"other":1}}`:    `there is no field "/kept/other"`,
		`{"text":"a","text":"b"}`: "duplicate",
		`{"text":1}`:              `at "/text": the value is of the wrong type`,
		`{"pair":[1]}`:            `at "/pair"`,
		"{\"text\":\"\xff\"}":     "invalid UTF-8",
		`{} {}`:                   "after byte",
	} {
		if err := UnmarshalStrict([]byte(text), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
	if UnmarshalKnown([]byte(`{"other":1}`), new(sample)) == nil {
		t.Error("UnmarshalKnown took an unknown field")
	}
}

// A peer sends one message and waits for the answer, so a read beyond the message would wait for ever.
func TestADecoderReadsNoFurtherThanItMust(t *testing.T) {
	beyond := errors.New("read beyond the value")
	in := NewDecoder(io.MultiReader(strings.NewReader(`{"count":1}`+"\n"+`{"count":2}`), iotest.ErrReader(beyond)))
	for want := 1; want <= 2; want++ {
		var got inner
		if err := in.Decode(&got); err != nil || got.Count != want {
			t.Fatalf("got %v, %v", got, err)
		}
	}
	if err := in.Decode(new(inner)); !errors.Is(err, beyond) {
		t.Errorf("got %v", err)
	}
}

func TestADecoderTellsTheEndFromACut(t *testing.T) {
	for text, want := range map[string]error{"\n": io.EOF, `{"count":`: io.ErrUnexpectedEOF} {
		if err := NewDecoder(strings.NewReader(text)).Decode(new(inner)); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", text, err, want)
		}
	}
}
