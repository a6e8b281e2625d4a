package link

import (
	"github.com/go-json-experiment/json"
	v1 "github.com/go-json-experiment/json/v1"
)

// asWritten reads what encoding/json writes, but in one pass over the text, which halves the time.
var asWritten = json.JoinOptions(v1.DefaultOptionsV1(), v1.ReportErrorsWithLegacySemantics(false))

// Decode reads a message that is sent for every job. Unlike the quickest package it does not work on raw memory, so the sender need not be trusted.
func Decode(text []byte, message any) error { return json.Unmarshal(text, message, asWritten) }
