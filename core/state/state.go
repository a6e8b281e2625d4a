// Package state is the replicated state machine. Apply is deterministic: it
// reads no clock, does no I/O, and validates before it changes anything.
package state

import (
	"cmp"
	"iter"
	"strings"

	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sorted"
)

// Header is the part of the state that is not a collection.
type Header struct {
	// Format is the version of the rules that the last command followed. It is zero for format 2.
	Format int `json:"format,omitempty"`
	// Cluster is empty until Init.
	Cluster string           `json:"cluster"`
	Epoch   uint64           `json:"epoch"`
	Server  *model.Server    `json:"server"`
	Catalog resource.Catalog `json:"catalog,omitempty"`
	Heads   model.Heads      `json:"heads,omitempty"`
	NextJob int64            `json:"next_job"`
	// FirstLost is the first job number that the last restore did not know of.
	FirstLost int64 `json:"first_lost,omitempty"`
	// Changed numbers the changes of settings.
	Changed int64 `json:"changed,omitempty"`
	// Ended numbers finished jobs. Those up to Archived have moved to the history.
	Ended    int64 `json:"ended"`
	Archived int64 `json:"archived"`
	// Digested is how far job_end has come.
	Digested int64 `json:"digested,omitempty"`
	// Entered numbers the entries for accounting.
	Entered int64 `json:"entered,omitempty"`
	// Lettered numbers the letters.
	Lettered int64 `json:"lettered,omitempty"`
	// HalfLife is the seconds in which the meters lose half, or zero for the default.
	HalfLife int64 `json:"half_life,omitempty"`
	// Stopwatch ages the receipts.
	Stopwatch Stopwatch `json:"stopwatch,omitzero"`
	// Revisions tell a reader whether what it saw still holds.
	Revisions Revisions `json:"revisions"`
}

// Revisions each rise when their part of the state changes.
type Revisions struct {
	// Settings covers the server, queues, reservations and the catalog.
	Settings uint64 `json:"settings"`
	Nodes    uint64 `json:"nodes"`
}

// State changes only through Apply. Its clones may have any number of readers.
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

	Reservations sorted.Map[string, *model.Reservation]
	Meters       sorted.Map[model.Consumer, Meter]
	// Store is the hooks' own.
	Store   sorted.Map[string, model.Datum]
	Changes sorted.Map[int64, *model.ChangeRecord]
	// Entries wait for the accounting files.
	Entries sorted.Map[int64, *model.Entry]
	// Outbox has the mail that waits.
	Outbox Outbox

	backlog  backlog
	receipts receipts
	indexes
	likenesses likenesses

	// Scratch space of the command being applied.
	now               model.Time
	advanced, touched []model.JobID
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

		UserTokens:   sorted.NewMap[model.Hash, *model.UserToken](cmp.Compare),
		Reservations: sorted.NewMap[string, *model.Reservation](strings.Compare),
		Meters:       sorted.NewMap[model.Consumer, Meter](compareConsumers),
		Store:        sorted.NewMap[string, model.Datum](strings.Compare),
		Changes:      sorted.NewMap[int64, *model.ChangeRecord](cmp.Compare),
		Entries:      sorted.NewMap[int64, *model.Entry](cmp.Compare),
		Outbox:       newOutbox(),
		backlog:      newBacklog(),
		indexes:      newIndexes(),
	}
}

// Clone takes constant time. Only the writer may call it.
func (s *State) Clone() *State {
	return &State{
		Header: s.Header,
		Queues: s.Queues.Clone(), Nodes: s.Nodes.Clone(), Hosts: s.Hosts.Clone(), Tokens: s.Tokens.Clone(), UserTokens: s.UserTokens.Clone(),
		Jobs: JobTable{s.Jobs.rows.Clone()}, Finished: s.Finished.Clone(), Ledger: s.Ledger.Clone(),
		Reservations: s.Reservations.Clone(), Meters: s.Meters.Clone(), Store: s.Store.Clone(), Changes: s.Changes.Clone(),
		Entries: s.Entries.Clone(), Outbox: s.Outbox.clone(),
		backlog: s.backlog.clone(), receipts: s.receipts.clone(), indexes: s.clone(),
	}
}

// Find also describes a member that has no record of its own. It is nil for a
// job that never was, or has been archived.
func (s *State) Find(id model.JobID) *model.Job {
	if job := s.Jobs.Get(id); job != nil || !id.IsMember() {
		return job
	}
	if array := s.Jobs.Get(model.ArrayID(id.Seq)); array != nil {
		if position, exists := array.Array.Position(id.Index); exists {
			return array.Member(position, array.Array.Next())
		}
	}
	return nil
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

// Counts gives a queue's live jobs by state.
func (s *State) Counts(queue string) model.Counts { return s.counts.Get(queue) }

// TotalCounts is Counts over all queues.
func (s *State) TotalCounts() model.Counts { return s.total }

// NextTimer is when a Tick will have work, or zero.
func (s *State) NextTimer() model.Time {
	first, _, _ := s.timers.First()
	next := first.at
	// The head works off a backlog without waiting for this.
	if due := s.Stopwatch.Clock.Plus(1); s.HasBacklog() && (next == 0 || due < next) {
		next = due
	}
	for r := range s.Reservations.Values() {
		if due := r.Due(); due != 0 && (next == 0 || due < next) {
			next = due
		}
	}
	return next
}
