package state

import (
	"cmp"

	"purser/core/model"
)

// Command is one change of the state, as it is stored in the log.
type Command struct {
	// Op is what the command does. It is nil if the command has only a Txn.
	Op Operation
	// At is the leader's time when it proposed the command. Apply reads no other clock.
	At model.Time
	// Format is the version of the log entry that the command was read from. Zero means LatestFormat, so such a
	// command raises the level of any state that it is applied to, a draft included.
	Format int
	// Key, if set, makes a repeat of the command return the first one's result.
	Key RequestKey
	// Txn is what hooks read and wrote while the command was prepared.
	Txn Txn
	// Attribution, if set, is recorded when the command takes effect.
	Attribution *Attribution
}

// Operation is a pointer to one of the types that operationTypes lists, such as Submit, Start or End.
type Operation interface {
	// apply changes the state and fills in the result. If it returns an error, it must have changed nothing.
	apply(s *State, result *Result) error
}

// OpOf returns the command's operation if that is a T, and otherwise nil.
func OpOf[T any](c Command) *T {
	op, _ := any(c.Op).(*T)
	return op
}

// Result is the outcome of a command.
type Result struct {
	// Err is set if the command was refused.
	Err *model.Error `json:"-"`
	// Job is the id of the job that a Submit added.
	Job *model.JobID `json:"job,omitempty"`
	// Batch has the ids of the jobs that a Batch added.
	Batch []model.JobID `json:"batch,omitempty"`
	// Refusals has one element for each job that a Control named. It is nil where the action succeeded.
	Refusals []*model.Error `json:"refusals,omitempty"`
	// Reservation is the id that a Reserve gave out. Denied is set if the reservation was not made, and says why.
	Reservation string `json:"reservation,omitempty"`
	Denied      string `json:"denied,omitempty"`
	// BudgetEntries are the numbers of the entries that a ChangeBudget made.
	BudgetEntries []int64 `json:"budget_entries,omitempty" since:"3,optional"`
	Touched       `json:"-"`
}

// Touched lists what a command has changed, so that the head can wake those who must act on it.
type Touched struct {
	// Nodes must be sent their new desired state.
	Nodes []string
	// EndsCommitted nodes need only be told that an end which they reported is committed. Apply does not set it: the
	// store does, for a whole log entry.
	EndsCommitted []string
	// Jobs have changed, and are pending or were pending before the command.
	Jobs []model.JobID
	// Mail is set only in format 2, which has no outbox. The leader sends it from memory.
	Mail []*model.Mail
	// Freed is true if the nodes' allocations have changed other than by starts. Like EndsCommitted, it is set by the
	// store.
	Freed bool
}

// Failure returns Err as an error, which is nil if the command was applied.
func (r Result) Failure() error {
	if r.Err == nil {
		return nil
	}
	return r.Err
}

// Apply applies one command. It is the only way in which the state changes.
//
// A job's way through the state is four commands: Submit adds it, Start allocates its nodes, an End from each of
// those nodes frees them and finishes it, and Archive removes it once the history has it. The package's comment has
// the detours.
//
// Apply first answers a repeated Key with the earlier result, raises the format level if the command is of a newer
// format, and checks the Txn. It then calls the operation's apply method. If that refuses, Result.Err is set and
// only the format level can have changed. Otherwise Apply does what follows from any change: it resumes suspended
// jobs whose cores are free, releases or deletes dependent jobs, and removes reservations that have ended.
func (s *State) Apply(c Command) Result {
	if earlier, repeated := s.Receipt(c.Key); repeated {
		return earlier
	}
	s.now = c.At
	if s.FormatLevel() < cmp.Or(c.Format, LatestFormat) {
		s.upgrade()
	}
	s.resetBudget(&c)
	if err := s.checkTxn(c.Txn); err != nil {
		return Result{Err: model.AsError(err)}
	}
	if c.Op == nil && len(c.Txn.Writes) == 0 {
		return Result{Err: &model.Error{Code: model.Internal, Message: "the command has no operation"}}
	}
	var result Result
	if c.Op != nil {
		if err := c.Op.apply(s, &result); err != nil {
			return Result{Err: model.AsError(err)}
		}
	}
	s.applyTxn(c.Txn)
	s.recordChange(c.Attribution)
	s.resumeJobs()
	s.resolveDependencies()
	s.removeEndedReservations()
	s.Monotonic = s.Monotonic.advancedTo(s.now)
	s.receipts.expire(s.Monotonic.Now)
	if c.Key != (RequestKey{}) {
		s.receipts.add(Receipt{c.Key, s.Monotonic.Now, result})
	}
	result.Nodes = s.Ledger.TakeChanged()
	result.Jobs = s.touched
	result.Mail = s.unstoredMail
	s.touched = nil
	s.unstoredMail = nil
	return result
}

// stale returns the error for a command that was prepared from an older state. Its sender may prepare it again.
func stale(what string) error { return model.Errorf(model.Stale, "%s changed meanwhile", what) }
