package json

import (
	"errors"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var strict = jsonv2.JoinOptions(
	knownFields,
	jsontext.AllowDuplicateNames(false),
	jsontext.AllowInvalidUTF8(false),
	jsonv1.UnmarshalArrayFromAnyLength(false),
)

// InputError says what is wrong with the text that UnmarshalStrict was given. It is worded in the terms of the text,
// because the library names Go types and varies its words from run to run.
type InputError struct {
	// Pointer is the JSON pointer of the value at fault.
	Pointer string
	// Err is the error with which the value's own type refused it, if any.
	Err error

	message string
}

func (e *InputError) Error() string { return e.message }

// Unwrap returns Err.
func (e *InputError) Unwrap() error { return e.Err }

// UnmarshalStrict is like Unmarshal, but refuses whatever could not take effect as it was written: an unknown or
// repeated field, invalid UTF-8, or an array of the wrong length. Its error is an *InputError.
func UnmarshalStrict(text []byte, target any) error {
	if err := jsonv2.Unmarshal(text, target, strict); err != nil {
		return describe(err)
	}
	return nil
}

func describe(err error) *InputError {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		message := fmt.Sprintf("%v, after byte %d, at %q", syntax.Err, syntax.ByteOffset, syntax.JSONPointer)
		return &InputError{Pointer: string(syntax.JSONPointer), message: message}
	}
	semantic, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return &InputError{message: err.Error()}
	}
	described := &InputError{Pointer: string(semantic.JSONPointer)}
	switch {
	case errors.Is(err, jsonv2.ErrUnknownName):
		described.message = fmt.Sprintf("there is no field %q", described.Pointer)
	case semantic.Err != nil:
		described.Err = semantic.Err
		described.message = fmt.Sprintf("at %q: %v", described.Pointer, semantic.Err)
	default:
		described.message = fmt.Sprintf("at %q: the value is of the wrong type", described.Pointer)
	}
	return described
}
