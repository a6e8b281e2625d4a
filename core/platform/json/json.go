// Package json is the one way in which Purser reads and writes JSON.
//
// It uses the mirror of Go's encoding/json/v2, which works on no raw memory and reads much faster than encoding/json.
// The benchmarks in core/store/raftlog measure it on log entries and snapshots.
//
// The options give the meaning that encoding/json gives: omitempty leaves out zero numbers, a nil slice is null, a
// map's keys are sorted, invalid UTF-8 is replaced, and a name matches a field in any case.
package json

import (
	"bytes"
	"io"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Number is a number that is kept as its text.
type Number = jsonv1.Number

// RawMessage is a value that is kept as its text.
type RawMessage = jsonv1.RawMessage

// SyntaxError says where the text that UnmarshalAny was given is not JSON.
type SyntaxError = jsonv1.SyntaxError

var (
	// The errors of encoding/json would need a second pass over the text, which doubles the time.
	lenient     = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
	knownFields = jsonv2.JoinOptions(lenient, jsonv2.RejectUnknownMembers(true))
)

// Marshal returns the JSON text of a value.
func Marshal(value any) ([]byte, error) { return jsonv1.Marshal(value) }

// MarshalIndent is like Marshal, but puts each element on a line of its own.
func MarshalIndent(value any, prefix, indent string) ([]byte, error) {
	return jsonv1.MarshalIndent(value, prefix, indent)
}

// Indent appends an indented copy of JSON text to a buffer.
func Indent(out *bytes.Buffer, text []byte, prefix, indent string) error {
	return jsonv1.Indent(out, text, prefix, indent)
}

// Unmarshal reads text into the value that target points to. It ignores fields that the value does not have.
func Unmarshal(text []byte, target any) error { return jsonv2.Unmarshal(text, target, lenient) }

// UnmarshalKnown is like Unmarshal, but refuses a field that the value does not have.
func UnmarshalKnown(text []byte, target any) error {
	return jsonv2.Unmarshal(text, target, knownFields)
}

// UnmarshalAny reads text of any shape. Its errors are worded for the person who wrote the text.
func UnmarshalAny(text []byte) (any, error) {
	var value any
	err := jsonv1.Unmarshal(text, &value)
	return value, err
}

// Encoder writes values to a stream, each as one line and with one call of Write.
type Encoder = jsonv1.Encoder

// NewEncoder returns an Encoder that writes to w.
func NewEncoder(w io.Writer) *Encoder { return jsonv1.NewEncoder(w) }

// Decoder reads values from a stream. It may read beyond the value that it returns.
type Decoder struct {
	in *jsontext.Decoder
	// err is kept, because an error leaves the stream in the middle of a value.
	err error
}

// NewDecoder returns a Decoder that reads from r.
func NewDecoder(r io.Reader) *Decoder { return &Decoder{in: jsontext.NewDecoder(r, lenient)} }

// Decode reads the next value as Unmarshal does. It returns io.EOF if there is none.
func (d *Decoder) Decode(target any) error {
	if d.err == nil {
		d.err = jsonv2.UnmarshalDecode(d.in, target)
	}
	return d.err
}
