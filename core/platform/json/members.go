package json

import (
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// TokenWriter is the parameter of a MarshalJSONTo method, which writes a value straight to the output.
type TokenWriter = jsontext.Encoder

// TokenReader is the parameter of an UnmarshalJSONFrom method, which reads a value straight from the input.
type TokenReader = jsontext.Decoder

// Member is one name and value of a JSON object.
type Member struct {
	Name  string
	Value any
}

// WriteObject writes an object whose names are chosen at run time.
func WriteObject(out *TokenWriter, members []Member) error {
	if err := out.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, member := range members {
		if err := out.WriteToken(jsontext.String(member.Name)); err != nil {
			return err
		}
		if err := jsonv2.MarshalEncode(out, member.Value); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndObject)
}

// ReadObject reads an object. For each name, target returns a pointer to where its value goes.
func ReadObject(in *TokenReader, target func(name string) (any, error)) error {
	begin, err := in.ReadToken()
	if err != nil {
		return err
	}
	if begin.Kind() != '{' {
		return fmt.Errorf("%s is not an object", begin)
	}
	for in.PeekKind() != '}' {
		name, err := in.ReadToken()
		if err != nil {
			return err
		}
		value, err := target(name.String())
		if err != nil {
			return err
		}
		if err := jsonv2.UnmarshalDecode(in, value); err != nil {
			return err
		}
	}
	_, err = in.ReadToken()
	return err
}
