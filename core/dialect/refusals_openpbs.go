package dialect

import (
	"fmt"
	"strings"

	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// openPBSRefusals has OpenPBS's exit status and message for each error code.
var openPBSRefusals = []Refusal{
	{model.BadJobID, 1, "illegally formed job identifier"},
	{model.BadSyntax, 166, "Illegal attribute or resource value"},
	{model.TwoLayouts, 6, "Cannot be used with select or place"},
	{model.NotInChunk, 4, `Resource invalid in "select" specification`},
	{model.NotHeld, 168, "Request invalid for state of job"},
	{model.NoChange, 168, "Request invalid for state of job"},
	{model.Unavailable, 162, ""},
	{model.Rejected, 32, ""},
	{model.OverBudget, 32, ""},
	{model.UnknownJob, 153, "Unknown Job Id"},
	{model.UnknownAttribute, 154, "Undefined attribute "},
	{model.Forbidden, 159, "Unauthorized Request "},
	{model.BadSignal, 165, "Unknown/illegal signal name"},
	{model.BadValue, 166, "Illegal attribute or resource value"},
	{model.Unsupported, 166, "Illegal attribute or resource value"},
	{model.ReadOnly, 155, "Cannot set attribute, read only or insufficient permission "},
	{model.WhileRunning, 167, "Cannot modify attribute while job running "},
	{model.WrongState, 168, "Request invalid for state of job"},
	{model.JobFinished, 35, "Job has finished"},
	{model.NotRerunnable, 190, "job is not rerunnable"},
	{model.UnknownQueue, 170, "Unknown queue"},
	{model.QueueDisabled, 173, "Queue is not enabled"},
	{model.BadUser, 175, "Bad UID for job execution"},
	{model.UnknownResource, 187, "Unknown resource"},
	{model.OverLimit, 188, "Job violates queue and/or server resource limits"},
	{model.TooLarge, 188, "Job violates queue and/or server resource limits"},
	{model.NoDefaultQueue, 189, "No default queue specified"},
	{model.BadGroup, 197, "Bad GID for job execution"},
	{model.BadDependency, 206, "Invalid Job Dependency"},
	{model.BadArray, 2, "illegal -J value"},
	{model.ArrayTooLarge, 3, "Array job exceeds server or queue size limit"},
	{model.NotAnArray, 127, "Attribute has to be set on an array job"},
	{model.WholeArray, 156, "Invalid request"},
	{model.UnknownNode, 214, "Unknown node "},
	{model.RouteOnly, 174, "Access to queue is denied"},
	{model.NoRoute, 191, "Job rejected by all possible destinations"},
	{model.QueueFull, 38, "Maximum number of jobs already in queue"},
	{model.UserQueueFull, 38, "Maximum number of jobs already in queue for user"},
	{model.ResourceQuota, 39, "would exceed limit on resource"},
	{model.CannotRun, 196, "Resource temporarily unavailable"},
	{model.Busy, 196, "Resource temporarily unavailable"},
	{model.BadRule, 30, "Undefined iCalendar syntax"},
	{model.UnknownReservation, 236, "Unknown Reservation Id"},
	{model.BadTime, 238, "Bad time specification(s)"},
}

func openPBSWrapRefusal(message string, err error) error {
	return fmt.Errorf("%s: %w", strings.TrimSpace(message), err)
}

func openPBSOperandMessage(t *Table, f OperandFailure) string {
	refusal := t.Refusal(f.Err)
	switch refusal.Code {
	case model.BadJobID:
		return refusal.Message + ": " + f.Operand
	case model.UnknownJob, model.UnknownReservation, model.JobFinished:
		return refusal.Message + " " + f.FullID
	}
	if refusal.Message == "" {
		return f.Err.Error() + " " + f.FullID
	}
	return refusal.Message + " " + f.FullID + ": " + f.Err.Error()
}

// openPBSErrorNumber returns the server's error number for an exit status. The status is the low byte of the number,
// and all numbers lie from 15001 to 15256.
func openPBSErrorNumber(status int) int {
	const first = 15001
	return first + (status+256-first%256)%256
}

func openPBSQmgrFailure(t *Table, change model.Change, err error) QmgrFailure {
	refusal := openPBSQmgrRefusal(t, change, err)
	failure := QmgrFailure{Message: err.Error(), Status: refusal.Status}
	if refusal.Message != "" {
		failure.Message = openPBSWrapRefusal(refusal.Message, err).Error()
		failure.Number = openPBSErrorNumber(refusal.Status)
	}
	switch {
	case change.Verb == pbstext.List, change.Verb == pbstext.Print:
		failure.Status = 1
	case refusal.Code == model.UnknownAttribute && change.Kind == model.ServerKind:
		failure.Status = QmgrBadAttributeStatus
	}
	return failure
}

// openPBSQmgrRefusal is like Table.Refusal, but knows the refusals whose wording depends on the statement.
func openPBSQmgrRefusal(t *Table, change model.Change, err error) Refusal {
	refusal := t.Refusal(err)
	switch code := refusal.Code; {
	case code == model.InUse && change.Kind == model.ResourceKind:
		return Refusal{code, 70, "Resource busy"}
	case code == model.InUse && change.Verb == model.Delete:
		return Refusal{code, 179, "Cannot delete busy object"}
	case code == model.InUse:
		return Refusal{code, 179, "Object busy"}
	case code == model.BadValue && change.Verb == model.Delete:
		return Refusal{code, 156, "Invalid request"}
	}
	return refusal
}
