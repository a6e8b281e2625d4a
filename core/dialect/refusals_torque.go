package dialect

import (
	"fmt"

	"purser/core/model"
)

// torqueRefusals has TORQUE's exit status and message for each error code. Some messages end in a space, as they do in
// TORQUE.
var torqueRefusals = []Refusal{
	{model.BadJobID, 1, "illegally formed job identifier"},
	{model.BadSyntax, 27, "Command syntax invalid"},
	{model.TwoLayouts, 27, "Command syntax invalid"},
	{model.NotInChunk, 27, "Command syntax invalid"},
	{model.NotHeld, 70, "The requested state can't be set from the job's current state"},
	{model.NoChange, 170, "Request invalid for state of job"},
	{model.Unavailable, 111, ""},
	{model.Rejected, 1, ""},
	{model.OverBudget, 1, ""},
	{model.UnknownJob, 153, "Unknown Job Id Error"},
	{model.UnknownAttribute, 154, "Undefined attribute "},
	{model.Forbidden, 159, "Unauthorized Request "},
	{model.BadSignal, 167, "Unknown/illegal signal name"},
	{model.BadValue, 168, "Illegal attribute or resource value"},
	{model.Unsupported, 168, "Illegal attribute or resource value"},
	{model.ReadOnly, 168, "Illegal attribute or resource value"},
	{model.WhileRunning, 169, "Cannot modify attribute while job running "},
	{model.WrongState, 170, "Request invalid for state of job"},
	{model.JobFinished, 170, "Request invalid for state of job"},
	{model.NotRerunnable, 192, "job is not rerunnable"},
	{model.UnknownQueue, 172, "Unknown queue"},
	{model.QueueDisabled, 175, "Queue is not enabled"},
	{model.BadUser, 177, "Bad UID for job execution"},
	{model.UnknownResource, 189, "Unknown resource type "},
	{model.OverLimit, 190, "Job exceeds queue resource limits"},
	{model.TooLarge, 190, "Job exceeds queue resource limits"},
	{model.NoDefaultQueue, 191, "No default queue specified"},
	{model.BadGroup, 199, "Bad GID for job execution"},
	{model.BadDependency, 208, "Invalid Job Dependency"},
	{model.BadArray, 235, "Bad Job Array Request"},
	{model.ArrayTooLarge, 235, "Bad Job Array Request"},
	{model.NotAnArray, 235, "Bad Job Array Request"},
	{model.WholeArray, 235, "Bad Job Array Request"},
	{model.UnknownNode, 1, "Unknown node "},
	{model.RouteOnly, 174, "Access to queue is denied"},
	{model.NoRoute, 193, "Job rejected by all possible destinations (check syntax, queue resources, ...)"},
	{model.QueueFull, 200, "Maximum number of jobs already in queue"},
	{model.UserQueueFull, 228, "Maximum number of jobs already in queue for user"},
	{model.ResourceQuota, 200, "Maximum number of jobs already in queue"},
	{model.CannotRun, 198, "Resource temporarily unavailable"},
	{model.Busy, 198, "Resource temporarily unavailable"},
	{model.BadRule, 30, "Undefined iCalendar syntax"},
	{model.UnknownReservation, 236, "Unknown Reservation Id"},
	{model.BadTime, 238, "Bad time specification(s)"},
}

func torqueWrapRefusal(message string, err error) error {
	return fmt.Errorf("%s MSG=%w", message, err)
}

func torqueOperandMessage(t *Table, f OperandFailure) string {
	refusal := t.Refusal(f.Err)
	switch {
	case refusal.Code == model.BadJobID:
		return refusal.Message + ": " + f.Operand
	case refusal.Code == model.UnknownJob && f.Command == "qdel":
		return "nonexistent job id: " + f.Operand
	case refusal.Code == model.UnknownJob, refusal.Code == model.UnknownReservation:
		return refusal.Message + " " + f.FullID
	}
	return t.WrapError(f.Err).Error() + " " + f.FullID
}

func torqueQmgrFailure(t *Table, _ model.Change, err error) QmgrFailure {
	return QmgrFailure{Message: t.WrapError(err).Error(), Status: t.ExitCodes.QmgrCommand}
}
