package store

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"purser/core/model"
	"purser/core/state"
	"purser/core/system"
)

const (
	snapshotVersion = 1
	// restoreBatch is how many bytes of blobs go into one transaction.
	restoreBatch = 4 << 20
)

// View is the state after one log entry. It never changes.
type View struct {
	*state.State
	Term, Index uint64
}

// machine puts the state behind Raft's interface.
type machine struct {
	state    *state.State
	blobs    *blobs
	view     atomic.Pointer[View]
	onCommit atomic.Pointer[func(state.Touched)]
	// logged is the bytes of log since the last snapshot.
	logged atomic.Int64
	// overgrown is raised when that calls for a snapshot.
	overgrown system.Wake
	// sound ends when something cannot be applied. Skipping it would lose what was acknowledged, so nothing is applied after it.
	sound context.Context
	fail  context.CancelCauseFunc
}

func newMachine(blobs *blobs) *machine {
	m := &machine{state: state.New(), blobs: blobs, overgrown: system.NewWake()}
	m.sound, m.fail = context.WithCancelCause(context.Background())
	m.view.Store(&View{State: state.New()})
	return m
}

func (m *machine) Apply(log *raft.Log) any {
	e, err := decodeEntry(log.Data)
	if err != nil {
		m.fail(fmt.Errorf("log entry %d cannot be read: %w; if a later release wrote it, install that", log.Index, err))
	}
	if m.sound.Err() != nil {
		return nil
	}
	m.blobs.add(e.Blobs)
	if m.logged.Add(int64(len(log.Data))) > snapshotBytes {
		m.overgrown.Raise()
	}
	results := make([]state.Result, len(e.Commands))
	var touched state.Touched
	for i, command := range e.Commands {
		results[i] = m.state.Apply(command)
		touched.Nodes, touched.Jobs = append(touched.Nodes, results[i].Nodes...), append(touched.Jobs, results[i].Jobs...)
	}
	m.view.Store(&View{m.state.Clone(), log.Term, log.Index})
	if notify := m.onCommit.Load(); notify != nil {
		(*notify)(touched)
	}
	return results
}

// snapshotLine is one line of JSON in a snapshot. The first has only Format.
type snapshotLine struct {
	Format *snapshotFormat `json:"format,omitempty"`
	Blobs  model.Blobs     `json:"blobs,omitempty"`
	state.Record
}

type snapshotFormat struct {
	Version int    `json:"version"`
	Term    uint64 `json:"term"`
	Index   uint64 `json:"index"`
}

type snapshot struct {
	*View
	blobs *blobs
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	m.blobs.beginSnapshot()
	m.logged.Store(0)
	return snapshot{m.view.Load(), m.blobs}, context.Cause(m.sound)
}

func (snapshot) Release() {}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	written := map[model.Hash]bool{}
	if err := s.write(json.NewEncoder(sink), written); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	return s.blobs.sweep(written)
}

func (s snapshot) write(out *json.Encoder, written map[model.Hash]bool) (err error) {
	if err := out.Encode(snapshotLine{Format: &snapshotFormat{snapshotVersion, s.Term, s.Index}}); err != nil {
		return err
	}
	for record := range s.Records() {
		line := snapshotLine{Record: record, Blobs: model.Blobs{}}
		if record.Job != nil {
			for _, hash := range []model.Hash{record.Job.Spec.Script, record.Job.Spec.Environment} {
				if !written[hash] && err == nil {
					written[hash] = true
					line.Blobs[hash], err = s.blobs.get(hash)
				}
			}
		}
		if err := errors.Join(err, out.Encode(line)); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) Restore(source io.ReadCloser) error {
	if err := m.restore(strictly(bufio.NewReader(source))); err != nil {
		m.fail(err)
	}
	return context.Cause(m.sound)
}

func (m *machine) restore(in *json.Decoder) error {
	var first snapshotLine
	if err := in.Decode(&first); err != nil || first.Format == nil {
		return errors.Join(errors.New("the snapshot has no header"), err)
	}
	if first.Format.Version != snapshotVersion {
		return fmt.Errorf("the snapshot: %w", model.NewerFormat(first.Format.Version, snapshotVersion))
	}
	restored, batch, size := state.New(), model.Blobs{}, 0
	for in.More() {
		var line snapshotLine
		if err := in.Decode(&line); err != nil {
			return err
		}
		if err := restored.Load(line.Record); err != nil {
			return err
		}
		for hash, data := range line.Blobs {
			batch[hash], size = data, size+len(data)
		}
		if size > restoreBatch {
			m.blobs.add(batch)
			batch, size = model.Blobs{}, 0
		}
	}
	m.blobs.add(batch)
	m.state = restored
	m.view.Store(&View{restored.Clone(), first.Format.Term, first.Format.Index})
	return nil
}
