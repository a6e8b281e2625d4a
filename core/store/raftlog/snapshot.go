package raftlog

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/hashicorp/raft"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/state"
)

// snapshotBufferSize is the size of the buffers through which a snapshot is read and written.
const snapshotBufferSize = 256 << 10

// snapshotLine is one line of JSON in a snapshot. The first line has only Header.
type snapshotLine struct {
	Header *snapshotHeader `json:"format,omitempty"`
	// Blobs is set only in a snapshot for another head or for a backup.
	Blobs model.Blobs `json:"blobs,omitempty"`
	// End follows the blobs, and says that nothing after it need be read.
	End bool `json:"end,omitempty"`
	state.Record
}

// snapshotHeader gives the format level of a snapshot's state, and the last log entry that the snapshot covers.
type snapshotHeader struct {
	Version int    `json:"version"`
	Term    uint64 `json:"term"`
	Index   uint64 `json:"index"`
}

// snapshot implements raft.FSMSnapshot.
type snapshot struct {
	view  *View
	blobs *blobStore
}

// Snapshot is called by Raft between two entries. The writing is left to Persist, which holds up no commit.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	m.blobs.beginSnapshot()
	m.logBytes.Store(0)
	m.logEntries.Store(0)
	return snapshot{view: m.view.Load(), blobs: m.blobs}, m.err()
}

// Release has nothing to release.
func (snapshot) Release() {}

// Persist writes the snapshot, and then drops the blobs that are no longer used.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	// The blobs go to disk first, because Raft is about to drop the log entries that have them.
	if err := s.blobs.seal(); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := writeState(sink, s.view); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	// To return this error would keep Raft from shortening the log.
	if err := s.blobs.sweep(s.view); err != nil {
		s.blobs.log.Warn("cannot drop the scripts of finished jobs", "error", err)
	}
	return nil
}

// writeState writes the header of a snapshot, and a line for each record of the state. It writes them in the state's
// own format, so that a head that has not been upgraded can install the snapshot.
func writeState(w io.Writer, view *View) error {
	format := view.FormatLevel()
	buf := bufio.NewWriterSize(w, snapshotBufferSize)
	out := json.NewEncoder(buf)
	line := &snapshotLine{Header: &snapshotHeader{Version: format, Term: view.Term, Index: view.Index}}
	if err := out.Encode(line); err != nil {
		return err
	}
	line.Header = nil
	for record := range view.PackedRecords() {
		line.Record = record
		if format < state.LatestFormat {
			line.Record = state.RecordForFormat(record, format)
		}
		if err := out.Encode(line); err != nil {
			return err
		}
	}
	return buf.Flush()
}

// The lines of blobs are written by hand, so that their length is known beforehand.
const (
	blobLine = `{"blobs":{"%s":"%s"}}` + "\n"
	endLine  = `{"end":true}` + "\n"
)

// blobLineLength returns the length of the line for a blob of some size.
func blobLineLength(size int) int64 {
	return int64(len(blobLine) - len("%s%s") + hashLength + base64.StdEncoding.EncodedLen(size))
}

// writeLines writes a snapshot's line for each of some blobs, and then its end.
func (b *blobStore) writeLines(w io.Writer, hashes iter.Seq[model.Hash]) error {
	buf := bufio.NewWriterSize(w, snapshotBufferSize)
	for hash := range hashes {
		data, err := b.get(hash)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(buf, blobLine, hash, base64.StdEncoding.EncodeToString(data)); err != nil {
			return err
		}
	}
	_, _ = buf.WriteString(endLine) // Flush returns the error.
	return buf.Flush()
}

// snapshotsWithBlobs is the snapshot store as Raft sees it. Raft opens a snapshot in order to send it to another head,
// which needs the blobs too.
type snapshotsWithBlobs struct {
	raft.SnapshotStore
	blobs *blobStore
}

// Open returns the stored snapshot, followed by every blob.
func (s snapshotsWithBlobs) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.blobs.sweepMu.RLock()
	meta, file, err := s.SnapshotStore.Open(id)
	if err != nil {
		s.blobs.sweepMu.RUnlock()
		return nil, nil, err
	}
	hashes, length := s.blobs.list()
	meta.Size += length + int64(len(endLine))
	reader, writer := io.Pipe()
	go func() {
		defer s.blobs.sweepMu.RUnlock()
		defer file.Close()
		if _, err := io.Copy(writer, file); err != nil {
			writer.CloseWithError(err)
			return
		}
		writer.CloseWithError(s.blobs.writeLines(writer, hashes))
	}()
	return meta, reader, nil
}

// Restore replaces the state with that of a snapshot. The machine halts if the snapshot cannot be read.
func (m *machine) Restore(source io.ReadCloser) error {
	if err := m.restore(source); err != nil {
		m.halt(err)
	}
	return m.err()
}

func (m *machine) restore(source io.Reader) error {
	in := bufio.NewReaderSize(source, snapshotBufferSize)
	var first snapshotLine
	if err := readLine(in, &first); err != nil || first.Header == nil {
		return errors.Join(errors.New("the snapshot has no header"), err)
	}
	if err := checkFormat(first.Header.Version); err != nil {
		return fmt.Errorf("the snapshot: %w", err)
	}
	restored, err := m.loadState(in)
	if err != nil {
		return err
	}
	if err := m.blobs.checkPresent(restored.Hashes()); err != nil {
		return err
	}
	m.state = restored
	m.view.Store(&View{State: restored.Clone(), Term: first.Header.Term, Index: first.Header.Index})
	return nil
}

// loadState builds a state from the lines after a snapshot's header. One core decodes while another builds the indexes.
func (m *machine) loadState(in *bufio.Reader) (*state.State, error) {
	batches := make(chan []state.Record, 4)
	var decodeErr, loadErr error
	go func() {
		defer close(batches)
		decodeErr = m.decodeLines(in, batches)
	}()
	loader := state.NewLoader()
	// The channel is drained even after an error, so that the goroutine ends.
	for batch := range batches {
		for i := 0; i < len(batch) && loadErr == nil; i++ {
			loadErr = loader.Load(&batch[i])
		}
	}
	if decodeErr != nil {
		return nil, decodeErr
	}
	if loadErr != nil {
		return nil, loadErr
	}
	return loader.State(), nil
}

// decodeLines stores the blobs in a snapshot, and sends its records in batches.
func (m *machine) decodeLines(in *bufio.Reader, batches chan<- []state.Record) error {
	const batchSize = 512
	var batch []state.Record
	var line snapshotLine
	for !line.End {
		line = snapshotLine{}
		err := readLine(in, &line)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		m.blobs.add(line.Blobs)
		if line.Record != (state.Record{}) {
			batch = append(batch, line.Record)
		}
		if len(batch) == batchSize {
			batches <- batch
			batch = make([]state.Record, 0, batchSize)
		}
	}
	batches <- batch
	return nil
}

// readLine decodes the next line, or returns io.EOF. It refuses a field that a later release has added, because to
// ignore it would leave the heads with different states.
func readLine(in *bufio.Reader, line *snapshotLine) error {
	text, err := in.ReadBytes('\n')
	isLastLine := errors.Is(err, io.EOF) && len(text) > 0
	if err != nil && !isLastLine {
		return err
	}
	return json.UnmarshalKnown(text, line)
}
