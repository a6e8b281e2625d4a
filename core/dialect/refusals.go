package dialect

import (
	"fmt"

	"purser/core/model"
)

// Refusal is the exit status and the message by which users' programs recognize a kind of error.
type Refusal struct {
	Code   model.Code
	Status int
	// Message is empty if the system has no words of its own for the error.
	Message string
}

// Refusal returns how the dialect reports an error, which must not be nil. An error that the dialect does not know has
// status 1 and no message.
func (t *Table) Refusal(err error) Refusal {
	code := model.AsError(err).Code
	for _, refusal := range t.refusals {
		if refusal.Code == code {
			return refusal
		}
	}
	return Refusal{Code: code, Status: 1}
}

// WrapError puts the dialect's message, if it has one, before Purser's own. It returns nil for nil.
func (t *Table) WrapError(err error) error {
	if err == nil {
		return nil
	}
	message := t.Refusal(err).Message
	if message == "" {
		return err
	}
	return t.wrapRefusal(message, err)
}

// WrapSubmitError is WrapError for an error of qsub.
func (t *Table) WrapSubmitError(err error) error {
	if err == nil || t.Refusal(err).Message == "" {
		return err
	}
	return fmt.Errorf(t.submitErrorFormat, t.WrapError(err))
}

// OperandFailure is a command's failure to act on one of the jobs or reservations that it was given.
type OperandFailure struct {
	// Command is the command's name, such as qdel.
	Command string
	// Operand is the id as the user typed it.
	Operand string
	// FullID is the id with the server's name.
	FullID string
	Err    error
}

// OperandMessage returns what a command prints about a failure, after its own name.
func (t *Table) OperandMessage(f OperandFailure) string {
	// PBS puts the id last, where it would read as part of a hook's own words.
	if model.HasCode(f.Err, model.Rejected) {
		return f.FullID + ": " + f.Err.Error()
	}
	return t.operandMessage(t, f)
}

// QmgrBadAttributeStatus is the status of a statement whose attributes qmgr refuses without asking the server.
const QmgrBadAttributeStatus = 4

// QmgrFailure is how qmgr reports a statement that failed.
type QmgrFailure struct {
	Message string
	// Number is the server's error number. It is 0 if qmgr prints none.
	Number int
	// Status is the statement's exit status. ExitCodes.QmgrCommand says whether qmgr exits with it.
	Status int
}

// QmgrFailure returns how qmgr reports that a statement failed with err.
func (t *Table) QmgrFailure(change model.Change, err error) QmgrFailure {
	return t.qmgrFailure(t, change, err)
}
