// Package lua runs a site's hooks in worker processes, and kills a worker that passes its limit on time or memory.
//
// A worker is this same binary on a pair of pipes, because no interpreter can be stopped inside a library function
// such as string.rep. Package vm is the worker's side. The two exchange ToWorker and FromWorker messages in gob:
// first a Load, then one Call at a time, during which the worker may send any number of queries.
package lua

import (
	"errors"
	"strings"
	"time"
	"unicode"

	"purser/core/model"
	"purser/core/model/resource"
)

// Flag is the command-line argument that makes the binary a worker.
const Flag = "--hook-worker"

// Load is a worker's first message: the hooks to load, and how to confine them.
type Load struct {
	Set    model.HookSet
	Limits model.HookLimits
	// User, if it is set, is the user that the worker becomes before it runs any Lua.
	User *Identity
	// Simulated hooks run no commands: purser.run fails without starting anything.
	Simulated bool
}

// Identity is a user and a group.
type Identity struct{ UID, GID int }

// Call asks a worker to call one handler: once, or for each job of a Batch if it is a scheduler's hook.
type Call struct {
	// Handler is an index into Hooks.Handlers.
	Handler int
	Now     model.Time
	Server  string
	Catalog resource.Catalog
	// Simulated makes this one call run no commands, like Load.Simulated.
	Simulated bool

	Job, Old *Job
	// Action is submit, alter or move, and By is the user who asks for it.
	Action, By string
	Manager    bool
	Node       *Node
	Nodes      []Node

	Batch []Job
	// Generation changes whenever the nodes have changed, so that the worker drops the answers that it has cached.
	Generation uint64
}

// Verdict is what a hook has decided. It is empty if it has no objection.
type Verdict string

// Each verdict has the name of the Lua function that gives it, such as purser.reject.
const (
	Reject   Verdict = "reject"
	Hold     Verdict = "hold"
	Postpone Verdict = "postpone"
	Drain    Verdict = "drain"
)

// Result is the outcome of a Load or a Call.
type Result struct {
	// Error begins with a file and a line.
	Error string
	// Interrupted is true if Error is not the hook's fault: its worker could not start, or was killed from outside.
	Interrupted bool
	// LookupFailed is true if the hook has asked for something that cannot be found out at the moment, such as a user's
	// groups while the directory is down.
	LookupFailed bool
	Handlers     []model.Handler

	Verdict Verdict
	Reason  string
	// Seconds is the length of a postponement.
	Seconds          int64
	Warnings, Output []string
	Log              []string
	// Withheld counts the commands that a simulated hook asked for.
	Withheld int64
	// Commands are those that the hook asked for, if Call.Simulated is set.
	Commands []string

	// Scheduling has the answers for the first jobs of a batch: as many as there was time for.
	Scheduling []SchedulingResult
	Choices    []NodeChoice
	// Volatile is true if the answers depend on something that changes without notice, such as the time.
	Volatile bool
	// Calls counts the calls of Lua, and Longest is the longest of them.
	Calls   int64
	Longest time.Duration
}

// SchedulingResult is the answer of a scheduler's hook for one job.
type SchedulingResult struct {
	Error string
	// LookupFailed is like Result.LookupFailed, for this job alone.
	LookupFailed bool
	Priority     float64
	// Absolute is true if the handler returned a priority without reading job.priority.
	Absolute bool
	// Choice is an index into Result.Choices.
	Choice int
}

// NodeChoice is an answer about every node, by name: the reasons of node_filter for those that it refuses, or the
// scores of node_score that are not zero.
type NodeChoice struct {
	Refusals map[string]string
	Scores   map[string]float64
}

// QueryKind says what a Query asks for.
type QueryKind int

// The kinds of Query. Those from AskGroups on may wait for the disk or the network, so their time does not count
// towards a hook's limit.
const (
	// The kinds up to SetChunkResource change the job of the call.
	SetField QueryKind = iota
	SetResource
	SetTag
	SetVariable
	SetChunkCount
	SetChunkProperties
	SetChunkResource
	// AskJob fetches the job of the call, with those changes applied.
	AskJob
	AskEnvironment
	AskUser
	AskQueues
	AskServer
	AskBalance
	ReadStore
	WriteStore
	AddToStore
	// AskGroups lists a user's groups. With a Name, the answer may leave out all but that group.
	AskGroups
	AskScript
	AskNodes
	AskJobs
	HoldJob
	ReleaseJob
	MoveJob
	SetNodeResource
	SetServerResource
	// DrainNode and ResumeNode are answered with the node as it then is, and with a word if they are refused. A hook on
	// a node names no node, and gets none back.
	DrainNode
	ResumeNode
)

// Query is a request that a worker makes of its Host in the middle of a call.
type Query struct {
	Kind QueryKind
	// Subject is a user, an account, a node, a job, or the hash of an environment or a script.
	Subject string
	// Name is a field, a resource, a key, a queue, a reason, or the job whose environment or script it is.
	Name  string
	Value model.StoreValue
	// Chunk is the index of the chunk to change, and Words are its new properties.
	Chunk int
	Words []string
	// Filter is for AskJobs, whose Subject is the last job of the previous page.
	Filter JobFilter
	// Unused is true if the hook throws the answer away.
	Unused bool
}

// JobFilter chooses jobs. An empty field matches all.
type JobFilter struct{ Owner, Queue, State string }

// Answer is the reply to a Query. Only the field for that kind of query is set.
type Answer struct {
	Error string
	// LookupFailed is true if the same query may succeed later.
	LookupFailed bool

	Job    *Job
	Jobs   []Job
	Words  []string
	User   User
	Queues []Queue
	Nodes  []Node
	Value  model.StoreValue
	Script []byte
}

// Host answers a hook's queries. Its error is raised in Lua.
type Host func(Query) (Answer, error)

// ErrOnlyOnHead is the answer of a node to a query that only the head can answer.
var ErrOnlyOnHead = errors.New("only hooks that run on the head can query the cluster")

// ToWorker is a message to a worker. Exactly one field is set.
type ToWorker struct {
	Load   *Load
	Call   *Call
	Answer *Answer
}

// Change is an assignment to the job of the call, with the file and line that made it.
type Change struct {
	Query
	Place string
}

// FromWorker is a message from a worker: a query, or else the result. The changes that the hook has made since the
// last message come with it, which saves a round trip for each, and are applied first.
type FromWorker struct {
	Changes []Change
	Query   *Query
	Result  Result
}

// Message makes a hook's text fit on one line of a job's comment or a log.
func Message(text string) string {
	const most = 1024
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(text[:min(len(text), most)]))
}
