package store

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/goccy/go-json"
	"github.com/hashicorp/raft"

	"purser/core/model"
	"purser/core/state"
)

// snapshotVersion 1 had every blob, and no packed job.
// Version 3 has more kinds of holds, and the backlog.
const snapshotVersion = 3

// snapshotLine is one line of JSON in a snapshot. The first has only Format.
type snapshotLine struct {
	Format *snapshotFormat `json:"format,omitempty"`
	// Blobs are there only in a snapshot for another head or for a backup.
	Blobs model.Blobs `json:"blobs,omitempty"`
	// End says that the rest need not be read.
	End bool `json:"end,omitempty"`
	state.Record
}

type snapshotFormat struct {
	Version int    `json:"version"`
	Term    uint64 `json:"term"`
	Index   uint64 `json:"index"`
}

type snapshot struct {
	*View
	machine *machine
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	m.blobs.beginSnapshot()
	m.logged.Store(0)
	m.loggedEntries.Store(0)
	return snapshot{m.view.Load(), m}, context.Cause(m.sound)
}

func (snapshot) Release() {}

// Persist puts the blobs on disk first, because the log that has them goes next.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	blobs := s.machine.blobs
	err := blobs.seal()
	if err == nil {
		err = writeState(sink, s.View)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	// An error would keep Raft from shortening the log.
	if err := blobs.sweep(s.View); err != nil {
		blobs.log.Warn("cannot drop the scripts of finished jobs", "error", err)
	}
	return nil
}

func writeState(w io.Writer, view *View) error {
	buffered := bufio.NewWriterSize(w, 1<<18)
	out, line := json.NewEncoder(buffered), &snapshotLine{Format: &snapshotFormat{snapshotVersion, view.Term, view.Index}}
	if err := out.Encode(line); err != nil {
		return err
	}
	line.Format = nil
	for line.Record = range view.PackedRecords() {
		if err := out.Encode(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// A blob's line is written by hand, so that its length is known beforehand.
const blobLine, endLine = `{"blobs":{"%s":"%s"}}` + "\n", `{"end":true}` + "\n"

func blobLineLength(size int) int64 {
	return int64(len(blobLine) - len("%s%s") + hashLength + base64.StdEncoding.EncodedLen(size))
}

func (b *blobs) write(w io.Writer, hashes iter.Seq[model.Hash]) error {
	buffered := bufio.NewWriterSize(w, 1<<18)
	for hash := range hashes {
		data, err := b.get(hash)
		if err == nil {
			_, err = fmt.Fprintf(buffered, blobLine, hash, base64.StdEncoding.EncodeToString(data))
		}
		if err != nil {
			return err
		}
	}
	_, _ = buffered.WriteString(endLine) // Flush has the error.
	return buffered.Flush()
}

// wholeSnapshots adds the blobs to each snapshot that Raft opens, which it does to send one.
type wholeSnapshots struct {
	raft.SnapshotStore
	blobs *blobs
}

func (w wholeSnapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	w.blobs.sweeping.RLock()
	meta, file, err := w.SnapshotStore.Open(id)
	if err != nil {
		w.blobs.sweeping.RUnlock()
		return nil, nil, err
	}
	hashes, length := w.blobs.list()
	meta.Size += length + int64(len(endLine))
	reader, writer := io.Pipe()
	go func() {
		defer w.blobs.sweeping.RUnlock()
		defer file.Close()
		_, err := io.Copy(writer, file)
		if err == nil {
			err = w.blobs.write(writer, hashes)
		}
		writer.CloseWithError(err)
	}()
	return meta, reader, nil
}

func (m *machine) Restore(source io.ReadCloser) error {
	if err := m.restore(source); err != nil {
		m.fail(err)
	}
	return context.Cause(m.sound)
}

func (m *machine) restore(source io.Reader) error {
	in := strictly(bufio.NewReaderSize(source, 1<<18))
	var first snapshotLine
	if err := in.Decode(&first); err != nil || first.Format == nil {
		return errors.Join(errors.New("the snapshot has no header"), err)
	}
	if first.Format.Version < 1 || first.Format.Version > snapshotVersion {
		return fmt.Errorf("the snapshot: %w", model.NewerFormat(first.Format.Version, snapshotVersion))
	}
	// One core decodes while another builds the indexes.
	records, decoded := make(chan []state.Record, 4), make(chan error, 1)
	go func() {
		defer close(records)
		decoded <- m.decode(in, records)
	}()
	var err error
	loader := state.NewLoader()
	for batch := range records {
		for i := 0; i < len(batch) && err == nil; i++ {
			err = loader.Load(&batch[i])
		}
	}
	restored := loader.State()
	if err = cmp.Or(<-decoded, err); err == nil {
		err = m.blobs.check(restored.Jobs.Hashes())
	}
	if err == nil {
		m.state = restored
		m.view.Store(&View{restored.Clone(), first.Format.Term, first.Format.Index})
	}
	return err
}

func (m *machine) decode(in *json.Decoder, records chan<- []state.Record) error {
	const batchSize = 512
	var batch []state.Record
	for line := new(snapshotLine); !line.End; {
		*line = snapshotLine{}
		if err := in.Decode(line); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if m.blobs.add(line.Blobs); line.Record != (state.Record{}) {
			batch = append(batch, line.Record)
		}
		if len(batch) == batchSize {
			records <- batch
			batch = make([]state.Record, 0, batchSize)
		}
	}
	records <- batch
	return nil
}
