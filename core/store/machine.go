package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"purser/core/model"
	"purser/core/state"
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
	// restoreErr is kept because Raft reports only that a restore failed.
	restoreErr error
}

func (m *machine) Apply(log *raft.Log) any {
	e, err := decodeEntry(log.Data)
	if err != nil {
		// Skipping it would lose what was acknowledged. Open has checked every stored entry.
		panic(fmt.Sprintf("log entry %d: %v", log.Index, err))
	}
	m.blobs.add(e.Blobs)
	m.logged.Add(int64(len(log.Data)))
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
	return snapshot{m.view.Load(), m.blobs}, nil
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
	m.restoreErr = m.restore(json.NewDecoder(bufio.NewReader(source)))
	return m.restoreErr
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
