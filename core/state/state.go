package state

import (
	"cmp"
	"iter"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/sorted"
	"purser/core/state/ledger"
)

// Header is the part of the state that is not a collection.
type Header struct {
	// Format is the format level. It is zero for format 2; read it through FormatLevel.
	Format int `json:"format,omitempty" since:"3"`
	// Cluster is empty until Init.
	Cluster string           `json:"cluster"`
	Epoch   uint64           `json:"epoch"`
	Server  *model.Server    `json:"server"`
	Catalog resource.Catalog `json:"catalog,omitempty"`
	Heads   model.Heads      `json:"heads,omitempty"`
	NextJob int64            `json:"next_job"`
	// FirstLost is the first job number that the last restore did not know of.
	FirstLost int64 `json:"first_lost,omitempty"`
	// Changed is the number of the last change of settings.
	Changed int64 `json:"changed,omitempty"`
	// Ended is the number of the last finished job, in the order of their ends. Those up to Archived have moved to
	// the history.
	Ended    int64 `json:"ended"`
	Archived int64 `json:"archived"`
	// EndHooksDone is the number of the last finished job that the job_end hooks have seen.
	EndHooksDone int64 `json:"digested,omitempty"`
	// LastEntry is the number of the last accounting entry.
	LastEntry int64 `json:"entered,omitempty"`
	// LastMail is the number of the last mail message.
	LastMail int64 `json:"lettered,omitempty" since:"3"`
	// HalfLife is the half-life of fair share usage in seconds, or zero for the default.
	HalfLife int64 `json:"half_life,omitempty"`
	// Billing has the rates and the tree of accounts.
	Billing model.Billing `json:"billing,omitzero" since:"3"`
	// Bans has the users who may not submit or start jobs.
	Bans Bans `json:"bans,omitzero" since:"3"`
	// Authority has the last rotation of the certificate authority, and what makes the next one due.
	Authority model.Authority `json:"authority,omitzero" since:"3"`
	// Monotonic ages the receipts.
	Monotonic MonotonicClock `json:"stopwatch,omitzero"`
	// Revisions tell a reader whether what it saw still holds.
	Revisions Revisions `json:"revisions"`
}

// Revisions are counters, each of which rises when its part of the state changes.
type Revisions struct {
	// Settings covers the server, queues, reservations and the catalog.
	Settings uint64 `json:"settings"`
	Nodes    uint64 `json:"nodes"`
}

// State is all that the heads replicate. It changes only through Apply. Its clones may have any number of readers.
type State struct {
	Header
	Queues     sorted.Map[string, *model.Queue]
	Nodes      sorted.Map[string, *model.Node]
	Hosts      sorted.Map[string, *model.Host]
	Tokens     sorted.Map[model.Hash, *model.Token]
	UserTokens sorted.Map[model.Hash, *model.UserToken]
	// Jobs holds finished jobs too, until they are archived.
	Jobs JobTable
	// Finished maps the numbers above Archived to their jobs.
	Finished sorted.Map[int64, model.JobID]
	Ledger   *ledger.Ledger
	Budgets  *ledger.Budgets

	Reservations sorted.Map[string, *model.Reservation]
	Meters       sorted.Map[model.FairShareKey, Meter]
	// IdleJobs has the waiting jobs that are within their max_idle limits.
	IdleJobs sorted.Map[model.JobID, IdleJob]
	// IneligibleShapes and IneligibleOffsets have the time that jobs have spent at limits. See eligible_time.go.
	IneligibleShapes  sorted.Map[string, IneligibleShape]
	IneligibleOffsets sorted.Map[model.JobID, IneligibleOffset]
	// Store is the key-value store of the site's hooks.
	Store   sorted.Map[string, model.StoreValue]
	Changes sorted.Map[int64, *model.ChangeRecord]
	// Policies has the latest versions of the cluster's policy, by number.
	Policies sorted.Map[int64, *model.PolicyVersion]
	// Entries are the accounting entries that have yet to be written to disk.
	Entries sorted.Map[int64, *model.AccountingEntry]
	// Outbox has the mail that has yet to be sent.
	Outbox Outbox
	// Suspicions has the nodes on which jobs have failed quickly, and FailedJobs those jobs.
	Suspicions sorted.Map[string, *model.Suspicion]
	FailedJobs sorted.Map[model.JobID, *model.FailedJob]

	backlog  backlog
	receipts receipts
	indexes
	specs specInterner

	// The rest is scratch space of the command being applied.

	// now is the command's time.
	now model.Time
	// progressed lists the jobs that have started or ended, and whose dependents have yet to be looked at.
	progressed []model.JobID
	// touched and unstoredMail become the result's Jobs and Mail.
	touched      []model.JobID
	unstoredMail []*model.Mail
	// budget is how many more changes of jobs the command may make before it leaves work to the backlog.
	budget int
	// searched counts the dependencies that the command has followed in search of a cycle.
	searched int
}

// New returns the state before any command.
func New() *State {
	return &State{
		Header:   Header{Server: &model.Server{}},
		Queues:   sorted.NewMap[string, *model.Queue](strings.Compare),
		Nodes:    sorted.NewMap[string, *model.Node](strings.Compare),
		Hosts:    sorted.NewMap[string, *model.Host](strings.Compare),
		Tokens:   sorted.NewMap[model.Hash, *model.Token](cmp.Compare),
		Jobs:     JobTable{sorted.NewMap[model.JobID, row](model.JobID.Compare)},
		Finished: sorted.NewMap[int64, model.JobID](cmp.Compare),
		Ledger:   ledger.New(),
		Budgets:  ledger.NewBudgets(),

		UserTokens:   sorted.NewMap[model.Hash, *model.UserToken](cmp.Compare),
		Reservations: sorted.NewMap[string, *model.Reservation](strings.Compare),
		Meters:       sorted.NewMap[model.FairShareKey, Meter](compareFairShareKeys),
		IdleJobs:     sorted.NewMap[model.JobID, IdleJob](model.JobID.Compare),
		Store:        sorted.NewMap[string, model.StoreValue](strings.Compare),
		Changes:      sorted.NewMap[int64, *model.ChangeRecord](cmp.Compare),
		Policies:     sorted.NewMap[int64, *model.PolicyVersion](cmp.Compare),
		Entries:      sorted.NewMap[int64, *model.AccountingEntry](cmp.Compare),
		Outbox:       newOutbox(),
		Suspicions:   sorted.NewMap[string, *model.Suspicion](strings.Compare),
		FailedJobs:   sorted.NewMap[model.JobID, *model.FailedJob](model.JobID.Compare),
		backlog:      newBacklog(),
		indexes:      newIndexes(),

		IneligibleShapes:  sorted.NewMap[string, IneligibleShape](strings.Compare),
		IneligibleOffsets: sorted.NewMap[model.JobID, IneligibleOffset](model.JobID.Compare),
	}
}

// Clone returns a read-only view that later commands do not change. It takes constant time. Only the goroutine that
// calls Apply may call it.
func (s *State) Clone() *State {
	return &State{
		Header:       s.Header,
		Queues:       s.Queues.Clone(),
		Nodes:        s.Nodes.Clone(),
		Hosts:        s.Hosts.Clone(),
		Tokens:       s.Tokens.Clone(),
		UserTokens:   s.UserTokens.Clone(),
		Jobs:         JobTable{s.Jobs.rows.Clone()},
		Finished:     s.Finished.Clone(),
		Ledger:       s.Ledger.Clone(),
		Budgets:      s.Budgets.Clone(),
		Reservations: s.Reservations.Clone(),
		Meters:       s.Meters.Clone(),
		IdleJobs:     s.IdleJobs.Clone(),
		Store:        s.Store.Clone(),
		Changes:      s.Changes.Clone(),
		Policies:     s.Policies.Clone(),
		Entries:      s.Entries.Clone(),
		Outbox:       s.Outbox.clone(),
		Suspicions:   s.Suspicions.Clone(),
		FailedJobs:   s.FailedJobs.Clone(),
		backlog:      s.backlog.clone(),
		receipts:     s.receipts.clone(),
		indexes:      s.clone(),

		IneligibleShapes:  s.IneligibleShapes.Clone(),
		IneligibleOffsets: s.IneligibleOffsets.Clone(),
	}
}

// Resolve returns the id of an array if a user has left out its brackets, as in 12 for 12[]. It returns any other id as
// it is. Apply never calls it, so the ids in a command are exact.
func (s *State) Resolve(id model.JobID) model.JobID {
	if array := model.ArrayID(id.Seq); id.IsPlain() && s.Jobs.Get(array) != nil {
		return array
	}
	return id
}

// Find returns a job, or nil if it never existed or has been archived. Unlike Jobs.Get, it also describes a member
// of an array that has no record of its own.
func (s *State) Find(id model.JobID) *model.Job {
	if job := s.Jobs.Get(id); job != nil || !id.IsMember() {
		return job
	}
	array := s.Jobs.Get(model.ArrayID(id.Seq))
	if array == nil {
		return nil
	}
	position, exists := array.Array.Position(id.Index)
	if !exists {
		return nil
	}
	return array.Member(position, array.Array.Startable())
}

// Members iterates over the members of an array that have their own record.
func (s *State) Members(seq int64) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for id, job := range s.Jobs.From(model.JobID{Seq: seq}) {
			if id.Seq != seq || !yield(job) {
				return
			}
		}
	}
}

// Counts returns the number of a queue's unfinished jobs in each state.
func (s *State) Counts(queue string) model.Counts { return s.counts.Get(queue) }

// TotalCounts returns the sum of Counts over all queues.
func (s *State) TotalCounts() model.Counts { return s.total }
