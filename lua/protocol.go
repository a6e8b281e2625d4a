// Package lua runs a site's hooks in worker processes, which it kills when they
// are late or grow too large. Package vm is the other end.
package lua

import (
	"strings"
	"time"
	"unicode"

	"purser/core/model"
	"purser/core/resource"
)

// Flag makes the binary a worker.
const Flag = "--hook-worker"

// Load is a worker's first message.
type Load struct {
	Set    model.HookSet
	Limits model.HookLimits
	// User, if set, is whom the worker becomes before it runs any Lua.
	User *Identity
	// Simulated hooks run no commands: purser.run fails without starting anything.
	Simulated bool
}

// Identity is a user and a group.
type Identity struct{ UID, GID int }

// Call is one call of one handler, or a batch of them for a scheduler's hook.
type Call struct {
	Handler int
	Now     model.Time
	Server  string
	Catalog resource.Catalog
	// Dialect decides the exit status that a hook sees.
	Dialect model.Dialect

	Job, Old *Job
	// Action is submit, alter or move, and By is the user who asks for it.
	Action, By string
	Manager    bool
	Node       *Node
	Nodes      []Node

	Batch []Job
	// Generation changes when answers about nodes that were given earlier no longer hold.
	Generation uint64
}

// Verdict is what a hook has decided. It is empty if it has no objection.
type Verdict string

// Each is the name of the function that gives it.
const (
	Reject   Verdict = "reject"
	Hold     Verdict = "hold"
	Postpone Verdict = "postpone"
	Drain    Verdict = "drain"
)

// Result is what came of a Load or a Call.
type Result struct {
	// Error begins with a file and a line.
	Error string
	// Interrupted is true if Error is not the hook's fault: its worker could not start, or was killed from outside.
	Interrupted bool
	Handlers    []model.Handler

	Verdict Verdict
	Reason  string
	// Seconds is the length of a postponement.
	Seconds          int64
	Warnings, Output []string
	Log              []string
	// Withheld counts the commands that a simulated hook asked for.
	Withheld int64

	// Opinions are for the first jobs of a batch: as many as there was time for.
	Opinions []Opinion
	Choices  []NodeChoice
	// Volatile is true if they rest on something that changes without notice, such as the time.
	Volatile bool
	// Calls counts the calls of Lua, and Longest is the longest of them.
	Calls   int64
	Longest time.Duration
}

// Opinion is a scheduler's hook's answer for one job.
type Opinion struct {
	Error    string
	Priority float64
	// Absolute is true if the handler returned a priority without reading job.priority.
	Absolute bool
	// Choice is an index into Choices.
	Choice int
}

// NodeChoice is the nodes that a filter refuses, with its reasons, or else the scores that are not zero.
type NodeChoice struct {
	Refusals map[string]string
	Scores   map[string]float64
}

// Topic is what a Question is about.
type Topic int

// Those from AskGroups on may wait for the disk or the network, and do not count towards a hook's time.
const (
	// SetField, SetResource, SetTag and SetVariable change the job of the call.
	SetField Topic = iota
	SetResource
	SetTag
	SetVariable
	// AskJob is for that job, after the changes.
	AskJob
	AskEnvironment
	AskUser
	AskQueues
	AskServer
	ReadStore
	WriteStore
	AddToStore
	AskGroups
	AskNodes
	AskJobs
	HoldJob
	ReleaseJob
	MoveJob
	SetNodeResource
	SetServerResource
)

// Question is what a worker asks in the middle of a call.
type Question struct {
	Topic Topic
	// Subject is a user, a node, a job or the hash of an environment.
	Subject string
	// Name is a field, a resource, a key, a queue, or the job whose environment it is.
	Name  string
	Value model.Datum
	// Filter is for AskJobs, whose Subject is the last job of the page before.
	Filter JobFilter
	// Unused is true if the hook throws the answer away.
	Unused bool
}

// JobFilter chooses jobs. An empty field matches all.
type JobFilter struct{ Owner, Queue, State string }

// Answer has the field that its question is about.
type Answer struct {
	Error  string
	Job    *Job
	Jobs   []Job
	Words  []string
	User   User
	Queues []Queue
	Nodes  []Node
	Value  model.Datum
}

// Host answers a hook's questions. Its error is raised in Lua.
type Host func(Question) (Answer, error)

// ToWorker has exactly one field set.
type ToWorker struct {
	Load   *Load
	Call   *Call
	Answer *Answer
}

// Change is an assignment to the job of the call.
type Change struct {
	Question
	Place string
}

// FromWorker is a question, or else the result. Changes come before either, to spare each a round trip.
type FromWorker struct {
	Changes  []Change
	Question *Question
	Result   Result
}

// Message makes a hook's text fit on one line of a comment or a log.
func Message(text string) string {
	const most = 1024
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.TrimSpace(text[:min(len(text), most)]))
}
