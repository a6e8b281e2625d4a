package model

import (
	"errors"
	"fmt"

	"purser/core/model/resource"
)

// Code classifies an error. Commands turn it into their dialect's exit status.
type Code string

// The codes of the API.
const (
	BadJobID           Code = "bad_job_id"
	UnknownJob         Code = "unknown_job"
	UnknownQueue       Code = "unknown_queue"
	TooNew             Code = "too_new"
	UnknownProperty    Code = "unknown_property"
	UnknownNode        Code = "unknown_node"
	UnknownAttribute   Code = "unknown_attribute"
	UnknownResource    Code = "unknown_resource"
	BadValue           Code = "bad_value"
	BadSyntax          Code = "bad_syntax"
	BadArray           Code = "bad_array"
	BadDependency      Code = "bad_dependency"
	BadSignal          Code = "bad_signal"
	BadUser            Code = "bad_user"
	BadGroup           Code = "bad_group"
	Forbidden          Code = "forbidden"
	BadToken           Code = "bad_token"
	Gone               Code = "gone"
	WrongState         Code = "wrong_state"
	JobFinished        Code = "finished"
	NotRerunnable      Code = "not_rerunnable"
	ArrayTooLarge      Code = "array_too_large"
	NotAnArray         Code = "not_an_array"
	WholeArray         Code = "whole_array"
	ResourceQuota      Code = "resource_quota"
	TwoLayouts         Code = "two_layouts"
	NotInChunk         Code = "not_in_chunk"
	ReadOnly           Code = "read_only"
	NotHeld            Code = "not_held"
	NoChange           Code = "no_change"
	QueueDisabled      Code = "queue_disabled"
	NoDefaultQueue     Code = "no_default_queue"
	OverLimit          Code = "over_limit"
	OverBudget         Code = "over_budget"
	QueueFull          Code = "queue_full"
	UserQueueFull      Code = "user_queue_full"
	RouteOnly          Code = "route_only"
	NoRoute            Code = "no_route"
	CannotRun          Code = "cannot_run"
	BadRule            Code = "bad_rule"
	BadTime            Code = "bad_time"
	UnknownReservation Code = "unknown_reservation"
	Rejected           Code = "rejected"
	WhileRunning       Code = "running"
	TooLarge           Code = "too_large"
	InUse              Code = "in_use"
	Unsupported        Code = "unsupported"
	DiskFull           Code = "disk_full"
	Internal           Code = "internal"
	// OtherDefaults refuses a submission that was made with an outdated default_qsub_arguments. The message is the
	// current value.
	OtherDefaults Code = "other_defaults"
	// Unavailable means that the client should retry with the same idempotency key.
	Unavailable Code = "unavailable"
	// Busy means that a rate limit was reached. The client should slow down, and then retry.
	Busy Code = "busy"
	// Stale means that a command was prepared against a state that has since changed.
	Stale Code = "stale"
)

// Error is the reason for which a request was refused. Programs should go by the code; the message is for people.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error with a code and a formatted message.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// AsError converts any error to an *Error. It takes the code from the error's chain, or else uses Internal, and
// keeps the whole message.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	code := Internal
	if known, ok := errors.AsType[*Error](err); ok {
		code = known.Code
	} else if bad, ok := errors.AsType[*resource.Error](err); ok {
		code = resourceCodes[bad.Problem]
	}
	return &Error{code, err.Error()}
}

// resourceCodes gives the code for each problem that package resource reports.
var resourceCodes = [...]Code{
	resource.UnknownName: UnknownResource,
	resource.BadValue:    BadValue,
	resource.BadSyntax:   BadSyntax,
	resource.TwoLayouts:  TwoLayouts,
	resource.NotInChunk:  NotInChunk,
}

// HasCode tells whether err is a refusal with that code.
func HasCode(err error, code Code) bool { return err != nil && AsError(err).Code == code }

// NewerFormat returns the error for data that a later release stored in a format which this one cannot read.
func NewerFormat(found, known int) error {
	const advice = "install the release that wrote it, or a later one"
	return Errorf(TooNew, "its format is version %d, and this release reads %d; %s", found, known, advice)
}
