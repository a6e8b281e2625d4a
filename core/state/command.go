package state

import (
	"purser/core/model"
)

// Command is one change. Exactly one of its operations is set.
type Command struct {
	At model.Time `json:"at"`
	// Format2 is set on a command that was read from a log entry of that format.
	Format2 bool `json:"-"`
	// Key, if set, makes a repeat of the command return the first one's result.
	Key RequestKey `json:"key,omitzero"`

	// Txn may also stand alone.
	Txn Txn `json:"txn,omitzero"`
	// Attribution, if set, is recorded when the command takes effect.
	Attribution *Attribution `json:"attribution,omitempty"`

	Init      *Init        `json:"init,omitempty"`
	Configure *Configure   `json:"configure,omitempty"`
	AddToken  *model.Token `json:"add_token,omitempty"`
	Enrol     *Enrol       `json:"enrol,omitempty"`
	Boot      *Boot        `json:"boot,omitempty"`
	Lose      *Lose        `json:"lose,omitempty"`
	Submit    *Submit      `json:"submit,omitempty"`
	Batch     []Admitted   `json:"batch,omitempty"`
	Control   *Control     `json:"control,omitempty"`
	Start     *Start       `json:"start,omitempty"`
	Begin     *Begin       `json:"begin,omitempty"`
	Frozen    *Frozen      `json:"frozen,omitempty"`
	Halt      *Halt        `json:"halt,omitempty"`
	Health    *Health      `json:"health,omitempty"`
	End       *End         `json:"end,omitempty"`
	Tick      *Tick        `json:"tick,omitempty"`
	Archive   *Archive     `json:"archive,omitempty"`
	Account   *Account     `json:"account,omitempty"`
	Mailed    *Mailed      `json:"mailed,omitempty"`

	Amend     *Amend     `json:"amend,omitempty"`
	Postpone  *Postpone  `json:"postpone,omitempty"`
	Digest    *Digest    `json:"digest,omitempty"`
	WindUp    *WindUp    `json:"wind_up,omitempty"`
	Reorder   *Reorder   `json:"reorder,omitempty"`
	Preempt   *Preempt   `json:"preempt,omitempty"`
	Reprieve  *Reprieve  `json:"reprieve,omitempty"`
	Reserve   *Reserve   `json:"reserve,omitempty"`
	Unreserve *Unreserve `json:"unreserve,omitempty"`
	Relocate  *Relocate  `json:"relocate,omitempty"`
	Decay     *Decay     `json:"decay,omitempty"`

	RevokeToken *RevokeToken `json:"revoke_token,omitempty"`
	Grant       *Grant       `json:"grant,omitempty"`
	Reboot      *Reboot      `json:"reboot,omitempty"`
	Restore     *Restore     `json:"restore,omitempty"`
	Reconcile   *Reconcile   `json:"reconcile,omitempty"`
	Lead        *Lead        `json:"lead,omitempty"`
	Seat        *Seat        `json:"seat,omitempty"`
	Settle      *Settle      `json:"settle,omitempty"`
	Unseat      *Unseat      `json:"unseat,omitempty"`
}

// Result is what came of a command.
type Result struct {
	// Err means that nothing changed.
	Err *model.Error `json:"-"`
	// Job is the id that a Submit gave.
	Job *model.JobID `json:"job,omitempty"`
	// Batch is the ids that one gave.
	Batch []model.JobID `json:"batch,omitempty"`
	// Refusals has an entry, perhaps nil, for each target of a Control.
	Refusals []*model.Error `json:"refusals,omitempty"`
	// Reservation is the id that a Reserve gave. Denied says why it was not made.
	Reservation string `json:"reservation,omitempty"`
	Denied      string `json:"denied,omitempty"`
	Touched     `json:"-"`
}

// Touched is what others must look at again.
type Touched struct {
	// Nodes must be told what they should now hold.
	Nodes []string
	// Cleared need only be told that the end which they reported is committed. Only a whole log entry has them.
	Cleared []string
	// Jobs wait, or did until now.
	Jobs []model.JobID
	// Freed is true if more than starts has happened on the nodes. Only a whole log entry has it.
	Freed bool
}

// Failure is Err as an error.
func (r Result) Failure() error {
	if r.Err == nil {
		return nil
	}
	return r.Err
}

// Apply is the only way in which the state changes.
func (s *State) Apply(c Command) Result {
	if earlier, repeated := s.Receipt(c.Key); repeated {
		return earlier
	}
	s.now = c.At
	if s.followsFormat2() && !c.Format2 {
		s.upgrade()
	}
	s.resetBudget(&c)
	if err := s.checkTxn(c.Txn); err != nil {
		return Result{Err: model.AsError(err)}
	}
	result, err := s.dispatch(c)
	if err != nil {
		return Result{Err: model.AsError(err)}
	}
	s.applyTxn(c.Txn)
	s.record(c.Attribution)
	s.resumeWaiting()
	s.judgeDependents()
	s.sweepReservations()
	s.Stopwatch = s.Stopwatch.at(s.now)
	s.receipts.expire(s.Stopwatch.Shows)
	if c.Key != (RequestKey{}) {
		s.receipts.add(Receipt{c.Key, s.Stopwatch.Shows, result})
	}
	result.Nodes, result.Jobs, s.touched = s.Ledger.TakeChanged(), s.touched, nil
	return result
}

func (s *State) dispatch(c Command) (result Result, err error) {
	switch {
	case c.Init != nil:
		err = s.initialise(c.Init)
	case c.Configure != nil:
		err = s.configure(c.Configure)
	case c.AddToken != nil:
		s.addToken(c.AddToken)
	case c.Enrol != nil:
		err = s.enrol(c.Enrol)
	case c.Boot != nil:
		err = s.boot(c.Boot)
	case c.Lose != nil:
		s.lose(c.Lose)
	case c.Submit != nil:
		result.Job, err = s.submit(c.Submit)
	case c.Batch != nil:
		result.Batch, err = s.submitAll(c.Batch)
	case c.Control != nil:
		result.Refusals = s.control(c.Control)
	case c.Start != nil:
		err = s.start(c.Start)
	case c.Begin != nil:
		s.begin(c.Begin)
	case c.Frozen != nil:
		s.frozen(c.Frozen)
	case c.Halt != nil:
		s.halt(c.Halt)
	case c.Health != nil:
		s.health(c.Health)
	case c.End != nil:
		s.end(c.End)
	case c.Tick != nil:
		s.tick()
	case c.Archive != nil:
		s.archive(c.Archive)
	case c.Account != nil:
		s.account(c.Account)
	default:
		return s.dispatchPolicy(c)
	}
	return result, err
}

func (s *State) dispatchPolicy(c Command) (result Result, err error) {
	switch {
	case c.Amend != nil:
		err = s.amend(c.Amend)
	case c.Postpone != nil:
		err = s.postpone(c.Postpone)
	case c.Digest != nil:
		err = s.digest(c.Digest)
	case c.WindUp != nil:
		s.windUp(c.WindUp)
	case c.Reorder != nil:
		err = s.reorder(c.Reorder)
	case c.Preempt != nil:
		err = s.preempt(c.Preempt)
	case c.Reprieve != nil:
		err = s.reprieve(c.Reprieve)
	case c.Unreserve != nil:
		err = s.unreserve(c.Unreserve)
	case c.Relocate != nil:
		err = s.relocate(c.Relocate)
	case c.Reserve != nil:
		return s.reserve(c.Reserve)
	case c.Decay != nil:
		s.decay(c.Decay)
	default:
		err = s.dispatchUpkeep(c)
	}
	return result, err
}

func (s *State) dispatchUpkeep(c Command) (err error) {
	switch {
	case c.Mailed != nil:
		s.Outbox.forget(c.Mailed)
	case c.Lead != nil:
		s.lead(c.Lead)
	case c.Seat != nil:
		err = s.seat(c.Seat)
	case c.Settle != nil:
		s.settleHead(c.Settle)
	case c.Unseat != nil:
		err = s.unseat(c.Unseat)
	case c.RevokeToken != nil:
		s.Tokens.Delete(c.RevokeToken.Hash)
		s.UserTokens.Delete(c.RevokeToken.Hash)
	case c.Grant != nil:
		err = s.grant(c.Grant)
	case c.Reboot != nil:
		err = s.reboot(c.Reboot)
	case c.Restore != nil:
		s.restore(c.Restore)
	case c.Reconcile != nil:
		err = s.reconcile(c.Reconcile)
	case len(c.Txn.Writes) == 0:
		err = model.Errorf(model.Internal, "the command has no operation")
	}
	return err
}

func stale(what string) error { return model.Errorf(model.Stale, "%s changed meanwhile", what) }
