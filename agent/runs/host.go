package runs

import (
	"time"

	"purser/agent/supervisor"
	"purser/core/model"
	"purser/core/protocol"
)

// Record is what a node has on disk about a run.
type Record = supervisor.Record

// Host is every effect that a Manager has on the world. The agent implements it with real processes and files, and
// tests/simulation with seeded ones. The methods must not call the Manager, which may be holding its lock.
type Host interface {
	Store
	Launcher

	// Now returns the current time.
	Now() time.Time
	// Go runs a function concurrently, as the go statement does.
	Go(func())
	// Configure takes the node's settings from a desired state. It is called before any run of that state is launched,
	// and never for a state that is refused.
	Configure(protocol.DesiredState)
	// Observe sees each report on a run before the head can.
	Observe(protocol.RunReport)
	// RequestReport asks for the node's state to be sent to the head.
	RequestReport(Urgency)
}

// Store is what a Manager keeps on the node's disk.
type Store interface {
	// CreateRecord starts a run's record, and fails if there is one.
	CreateRecord(Record) error
	// AppendRecord adds the fields that are set to a run's record.
	AppendRecord(run model.RunID, fields Record) error
	// ReadRecord returns a run's record, with what its supervisor has added.
	ReadRecord(model.RunID) (Record, error)
	// RemoveRun removes a run's record and files, if it has any.
	RemoveRun(model.RunID) error
	// SavePosition durably saves a log position, for the next agent to pass to NewManager.
	SavePosition(protocol.LogPosition) error
}

// Launcher finds supervisors and cleans up after them. Its methods may block.
type Launcher interface {
	// Prepare finds an idle supervisor for a run, and sets the run's memory aside. It adds the supervisor and the
	// owner's account to the record. No process of the job exists until Start is called.
	Prepare(run protocol.DesiredRun, desired protocol.DesiredState, record *Record) (Supervisor, error)
	// Attach connects to the supervisor of a run that an earlier agent launched.
	Attach(Record) (Supervisor, error)
	// CleanUpOrphan kills and removes what is left of a run whose supervisor has gone. sameBoot says that its
	// processes may still be alive. The comments are for the job's comment.
	CleanUpOrphan(record Record, sameBoot bool) (comments []string, err error)
}

// Supervisor is a connection to the supervisor of one run. Its use ends with one call of either Release or Close.
type Supervisor interface {
	// Start gives a supervisor from Prepare its run.
	Start() error
	// Control passes on what the head wants of the run: a stop, a suspension, signals and so on. It does not block.
	Control(protocol.RunControl)
	// Receive waits for the next report on the run. It fails once the supervisor has gone.
	Receive() (protocol.RunReport, error)
	// Release gives up a supervisor that is idle, and so may be used for another run.
	Release()
	// Close gives up a supervisor that has failed.
	Close()
}
