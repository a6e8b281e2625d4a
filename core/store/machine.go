package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"purser/core/state"
	"purser/core/system"
)

// View is the state after one log entry. It never changes.
type View struct {
	*state.State
	Term, Index uint64
}

// drafting lets readers clone a view, which counts as a write.
var drafting sync.Mutex

// Draft is a copy to which the caller may apply commands.
func (v *View) Draft() *View {
	drafting.Lock()
	defer drafting.Unlock()
	return &View{v.Clone(), v.Term, v.Index}
}

// machine puts the state behind Raft's interface.
type machine struct {
	state    *state.State
	blobs    *blobs
	view     atomic.Pointer[View]
	onCommit atomic.Pointer[func(state.Touched)]
	// logged is the bytes of log since the last snapshot, and loggedEntries its entries.
	logged, loggedEntries atomic.Int64
	// overgrown is raised when that calls for a snapshot.
	overgrown system.Wake
	// applying is raised when work on an entry begins.
	applying system.Wake
	// sound ends when something cannot be applied. Skipping it would lose what was acknowledged, so nothing is applied after it.
	sound context.Context
	fail  context.CancelCauseFunc
}

func newMachine(blobs *blobs) *machine {
	m := &machine{state: state.New(), blobs: blobs, overgrown: system.NewWake(), applying: system.NewWake()}
	m.sound, m.fail = context.WithCancelCause(context.Background())
	m.view.Store(&View{State: state.New()})
	return m
}

func (m *machine) Apply(log *raft.Log) any {
	m.applying.Raise()
	e, err := decodeEntry(log.Data)
	if err != nil {
		m.fail(fmt.Errorf("log entry %d cannot be read: %w; if a later release wrote it, install that", log.Index, err))
	}
	if m.sound.Err() != nil {
		return nil
	}
	m.blobs.add(e.Blobs)
	m.loggedEntries.Add(1)
	if m.logged.Add(int64(len(log.Data))) > logLimit(m.state) {
		m.overgrown.Raise()
	}
	results := make([]state.Result, len(e.Commands))
	var touched state.Touched
	for i, command := range e.Commands {
		results[i] = m.state.Apply(command)
		nodes := results[i].Nodes
		if command.End != nil && len(nodes) == 1 && nodes[0] == command.End.Node {
			touched.Cleared = append(touched.Cleared, nodes...)
		} else {
			touched.Nodes = append(touched.Nodes, nodes...)
		}
		touched.Jobs, touched.Freed = append(touched.Jobs, results[i].Jobs...), touched.Freed || len(nodes) > 0 && command.Start == nil
	}
	m.view.Store(&View{m.state.Clone(), log.Term, log.Index})
	if notify := m.onCommit.Load(); notify != nil {
		(*notify)(touched)
	}
	return results
}

// logLimit weighs the time to replay the log against that to write a snapshot, which grows with the state.
func logLimit(s *state.State) int64 {
	const least, most, perJob = 48 << 20, 192 << 20, 256
	return min(max(int64(s.Jobs.Len())*perJob, least), most)
}
