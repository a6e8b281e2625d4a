package raftlog

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"purser/core/platform/syncx"
	"purser/core/state"
)

// View is the state as it was after one log entry. It never changes.
type View struct {
	*state.State
	// Term and Index identify that entry.
	Term, Index uint64
}

// draftMu lets several readers clone one view. Cloning a copy-on-write tree writes to the original.
var draftMu sync.Mutex

// Draft returns a private copy of the view, to which the caller may apply commands.
func (v *View) Draft() *View {
	draftMu.Lock()
	defer draftMu.Unlock()
	return &View{State: v.Clone(), Term: v.Term, Index: v.Index}
}

// machine implements raft.FSM. It applies log entries to the state, and publishes a View after each.
type machine struct {
	state    *state.State
	blobs    *blobStore
	view     atomic.Pointer[View]
	onCommit atomic.Pointer[func(state.Touched)]
	// logBytes and logEntries measure the log since the last snapshot.
	logBytes   atomic.Int64
	logEntries atomic.Int64
	// snapshotDue is notified when logBytes is above logLimit.
	snapshotDue syncx.Notifier
	// applyStarted is notified when Apply begins to work on an entry.
	applyStarted syncx.Notifier
	// healthy is cancelled, by halt, when an entry or a snapshot cannot be read. Nothing is applied after that,
	// because to skip an entry would lose what was acknowledged.
	healthy context.Context
	halt    context.CancelCauseFunc
}

func newMachine(blobs *blobStore) *machine {
	m := &machine{
		state:        state.New(),
		blobs:        blobs,
		snapshotDue:  syncx.NewNotifier(),
		applyStarted: syncx.NewNotifier(),
	}
	m.healthy, m.halt = context.WithCancelCause(context.Background())
	m.view.Store(&View{State: state.New()})
	return m
}

// err returns why the machine has halted, or nil.
func (m *machine) err() error { return context.Cause(m.healthy) }

// Apply applies a committed entry, and returns a []state.Result with the result of each of its commands.
func (m *machine) Apply(log *raft.Log) any {
	m.applyStarted.Notify()
	e, err := decodeEntry(log.Data)
	if err != nil {
		m.halt(fmt.Errorf("log entry %d cannot be read: %w; if a later release wrote it, install that", log.Index, err))
	}
	if m.healthy.Err() != nil {
		return nil
	}
	m.blobs.add(e.Blobs)
	m.logEntries.Add(1)
	logBytes := m.logBytes.Add(int64(len(log.Data)))
	if logBytes > logLimit(m.state) {
		m.snapshotDue.Notify()
	}
	results := make([]state.Result, len(e.Commands))
	var touched state.Touched
	for i, command := range e.Commands {
		results[i] = m.state.Apply(command)
		addTouched(&touched, &command, &results[i])
	}
	m.view.Store(&View{State: m.state.Clone(), Term: log.Term, Index: log.Index})
	if notify := m.onCommit.Load(); notify != nil {
		(*notify)(touched)
	}
	return results
}

// addTouched adds what one command has changed to what its entry has.
func addTouched(touched *state.Touched, command *state.Command, result *state.Result) {
	nodes := result.Nodes
	end, isEnd := command.Op.(*state.End)
	if isEnd && len(nodes) == 1 && nodes[0] == end.Node {
		touched.EndsCommitted = append(touched.EndsCommitted, nodes...)
	} else {
		touched.Nodes = append(touched.Nodes, nodes...)
	}
	touched.Jobs = append(touched.Jobs, result.Jobs...)
	touched.Mail = append(touched.Mail, result.Mail...)
	if _, isStart := command.Op.(*state.Start); !isStart && len(nodes) > 0 {
		touched.Freed = true
	}
}
