package server

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"

	"purser/core/model"
)

// strict refuses whatever could not take effect as it was written.
var strict = json.JoinOptions(v1.DefaultOptionsV1(), v1.ReportErrorsWithLegacySemantics(false),
	json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false), v1.UnmarshalArrayFromAnyLength(false))

func readBody(content []byte, body any) error {
	if err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), body, strict); err != nil {
		return model.Errorf(model.BadSyntax, "the request cannot be read: %.200s", faultOf(err))
	}
	return nil
}

// faultOf words an error in the terms of the request. The library names Go types, and varies its words from run to run.
func faultOf(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v, after byte %d, at %q", syntax.Err, syntax.ByteOffset, syntax.JSONPointer)
	}
	switch meaning, ok := errors.AsType[*json.SemanticError](err); {
	case !ok:
		return err.Error()
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Sprintf("there is no field %q", meaning.JSONPointer)
	case model.HasCode(err, model.BadJobID):
		return fmt.Sprintf("at %q: %v is not a job id", meaning.JSONPointer, meaning.Err)
	case meaning.Err != nil:
		return fmt.Sprintf("at %q: %v", meaning.JSONPointer, meaning.Err)
	default:
		return fmt.Sprintf("at %q: the value is of the wrong type", meaning.JSONPointer)
	}
}
