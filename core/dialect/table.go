// Package dialect presents Purser's objects and errors as each of the batch systems that it imitates would.
//
// All that differs between the systems is in a Table. To add a system, define its Table in a file of its own, as
// torque.go does, and list it in tables. Other code looks a table up with Of, and never tests which dialect it has.
//
// Every run of qsub pays for this package's initializers, so a table holds only static data and functions.
package dialect

import (
	"iter"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// tables lists every dialect.
var tables = []*Table{&torque, &openPBS, &cplant}

// Of returns the table of a dialect. An empty or unknown name gives TORQUE's.
func Of(name model.Dialect) *Table {
	for _, table := range tables {
		if table.Name == name {
			return table
		}
	}
	return &torque
}

// Table is how one batch system names, words and lays out things. It must not be changed.
//
// A field must be set unless it is a bool, or its comment says what its zero value means.
type Table struct {
	Name model.Dialect

	// Policy.

	// QueryOtherJobs is what a new cluster sets query_other_jobs to. It is nil if that is left unset.
	QueryOtherJobs *bool
	// PreferSelect is true if every request is read as chunks of select=.
	PreferSelect bool
	// FirstDirectiveWins is true if a resource that a script gives twice keeps its first value.
	FirstDirectiveWins bool
	// DefaultQueueMustExist is true if qmgr refuses a default_queue that has not been created yet.
	DefaultQueueMustExist bool

	// Jobs.

	// jobAttributes builds the attributes that qstat -f shows. It is passed the table itself.
	jobAttributes func(*Table) Attributes[api.JobStatus]
	// JobState returns the letter for a job's state.
	JobState func(*api.JobStatus) string
	// JobComment returns a job's comment. The job must have its Detail.
	JobComment func(*api.JobStatus) string
	// ExecHost returns exec_host, which says where a job runs.
	ExecHost func(*api.JobDetail) string
	// ResourceList returns Resource_List, which is a job's whole request.
	ResourceList func(*api.JobDetail) resource.List
	// ResourcesUsed returns resources_used.
	ResourcesUsed func(*api.JobStatus) resource.List
	// exitStatuses has the status of a job that did not end by itself, by the cause of its end.
	exitStatuses []causeStatus
	// failedDependencyStatus is the exit status of a job that was removed because a dependency could not be met. It
	// is 0 if such a job has no status.
	failedDependencyStatus int

	// Nodes, queues and the server.

	// aliases has the attributes whose names differ from those in ServerTable, QueueTable and NodeTable. It is nil if
	// there are none.
	aliases []alias
	// NodeAttributes builds the attributes that pbsnodes and qmgr's list show.
	NodeAttributes func() Attributes[api.NodeStatus]
	// NodeSetting rewrites a field of NodeTable as qmgr shows it.
	NodeSetting func(Field) Field
	// NodeState returns a node's states, separated by commas.
	NodeState func(*api.NodeStatus) string
	// JobCounts returns how many jobs a queue or the server has in each state.
	JobCounts func(*api.Load) model.Counts
	// stateCount returns the attribute state_count of a queue or the server.
	stateCount func(*api.Load) string

	// Accounting records. Those of reservations are the same in every dialect.

	// accountingIDs iterates over the jobs that get a record for an entry. There are none if the system has no
	// such record.
	accountingIDs func(*model.AccountingEntry) iter.Seq[model.JobID]
	// accountingText returns what follows the job's id in those records. It is passed the table itself.
	accountingText func(t *Table, e *model.AccountingEntry, server string) string

	// Errors. The functions that take a table are passed this one.

	// refusals has the exit status and the message for each error code.
	refusals []Refusal
	// wrapRefusal joins a refusal's message and Purser's own error.
	wrapRefusal func(message string, err error) error
	// submitErrorFormat is how qsub wraps that error once more. It has one %w.
	submitErrorFormat string
	// operandMessage words a command's failure to act on one job or reservation.
	operandMessage func(*Table, OperandFailure) string
	// qmgrFailure words a statement of qmgr that failed.
	qmgrFailure func(*Table, model.Change, error) QmgrFailure
	// ExitCodes has the exit statuses in which single commands depart from refusals.
	ExitCodes ExitCodes

	// LaunchFailedPrefix and KilledPrefix begin the lines that a node adds to a job's standard error.
	LaunchFailedPrefix string
	KilledPrefix       string

	// Texts has the formats and measures of the commands' output.
	Texts Texts
}

// ExitCodes has the exit statuses that are particular to one command.
type ExitCodes struct {
	// QstatUnavailable is the status of qstat if the server cannot be reached.
	QstatUnavailable int
	// QmgrUnavailable is the status of qmgr if the server cannot be reached.
	QmgrUnavailable int
	// QmgrCommand is the status of qmgr -c if a statement fails. If it is 0, qmgr exits with the statement's status.
	QmgrCommand int
	// TracejobUnknownJob is the status of tracejob if a job is not found.
	TracejobUnknownJob int
}

// Texts has the small differences in the commands' output. The layouts of whole tables are in package cli/pbs.
type Texts struct {
	// Version is the format of the line that --version prints. It takes Purser's version.
	Version string
	// UnknownQueue is the format of the message of qstat -q and -Q about a queue that does not exist.
	UnknownQueue string
	// TracejobUnknownJob is the format of tracejob's message about a job that is not found.
	TracejobUnknownJob string
	// TracejobTime is the layout of a time in tracejob's output.
	TracejobTime string
	// WrapWidth is the column at which qstat -f wraps a value.
	WrapWidth int
	// QmgrIndent begins each attribute's line in qmgr's list.
	QmgrIndent string
	// QmgrValues returns a field's value as qmgr's list shows it, with an element for each line.
	QmgrValues func(Field) []string
}

// alias is a dialect's own name for an attribute.
type alias struct{ canonical, name string }

// attributeName returns the dialect's name for an attribute.
func (t *Table) attributeName(canonical string) string {
	for _, alias := range t.aliases {
		if alias.canonical == canonical {
			return alias.name
		}
	}
	return canonical
}

// JobTable builds the attributes of a job in a dialect. They need a JobStatus with its Detail.
func JobTable(dialect model.Dialect) Attributes[api.JobStatus] {
	table := Of(dialect)
	return table.jobAttributes(table)
}
