package raftlog

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/hashicorp/raft"

	"purser/core/model"
)

// Export writes the present state as a snapshot with its blobs, and returns the view that it wrote. It holds up no
// commit. It fails if a job's script or environment is damaged.
func (s *Store) Export(w io.Writer) (*View, error) {
	blobs := s.machine.blobs
	blobs.sweepMu.RLock()
	defer blobs.sweepMu.RUnlock()
	view := s.View()
	if err := writeState(w, view); err != nil {
		return nil, err
	}
	var damaged model.Hash
	written := map[digest]bool{}
	err := blobs.writeLines(w, func(yield func(model.Hash) bool) {
		for hash := range view.Hashes() {
			d := digestOf(hash)
			if written[d] {
				continue
			}
			written[d] = true
			if !yield(hash) {
				return
			}
			// The blob has just been read, which shows whether it is damaged. Only the first is noted, because those of
			// unfinished jobs come first, and a failed job's must not stop a backup.
			if damaged == "" && blobs.isDamaged(d) {
				damaged = hash
			}
		}
	})
	if damaged == "" {
		return view, err
	}
	for job := range view.Jobs.Values() {
		if slices.Contains(job.Hashes(), damaged) {
			return nil, fmt.Errorf("the script or environment of job %s is damaged on the head's disk; "+
				"delete the job, and try again", job.ID)
		}
	}
	return view, err
}

// Import replaces the state with that in a file that Export wrote.
func (s *Store) Import(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Raft panics at a snapshot that does not load, so a spare machine tries it first.
	if err := newMachine(s.machine.blobs).Restore(file); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Size: size}
	return s.raft.Restore(meta, io.NewSectionReader(file, 0, size), 0)
}
