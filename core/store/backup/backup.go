// Package backup copies a running head into one file, and makes a head from such a file.
//
// It also recovers a cluster from its one surviving head, which is a restore from that head's own files.
package backup

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// formatVersion is the version of a backup's layout. The snapshot and the history in it have versions of their own.
const formatVersion = 1

// A backup is a gzipped tar file of these, history.File and protocol.AuthorityFile. The manifest comes first.
const (
	manifestFile = "backup.json"
	stateFile    = "state.jsonl"
	etcDir       = "etc"
)

// Manifest describes a backup.
type Manifest struct {
	Format int `json:"format"`
	// Version is that of the release that took the backup.
	Version string     `json:"version"`
	Server  string     `json:"server"`
	Taken   model.Time `json:"taken"`
	// Jobs is how many jobs had not finished.
	Jobs int `json:"jobs"`
}

// Staged is a backup whose parts have been copied to a directory on the head's disk.
type Staged struct {
	dir     string
	headDir string
	etc     string
}

// Stage copies the state as of one moment, and the history as of the same moment. The caller must call Discard.
func Stage(headDir, etc string, store *raftlog.Store, hist *history.History) (*Staged, error) {
	s := &Staged{dir: filepath.Join(headDir, "backup"), headDir: headDir, etc: etc}
	if err := s.copyParts(store, hist); err != nil {
		s.Discard()
		return nil, err
	}
	return s, nil
}

func (s *Staged) copyParts(store *raftlog.Store, hist *history.History) error {
	if err := makeEmptyDir(s.dir); err != nil {
		return err
	}
	taken := model.At(time.Now())
	view, err := exportState(store, s.dir)
	if err != nil {
		return err
	}
	// This dry run finds a fault in the configuration's files while the client can still be told of it.
	if err := s.packEtc(tar.NewWriter(io.Discard)); err != nil {
		return err
	}
	manifest, err := json.Marshal(Manifest{
		Format:  formatVersion,
		Version: system.Version(),
		Server:  view.Server.Name,
		Taken:   taken,
		Jobs:    view.TotalCounts().Total(),
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.dir, manifestFile), manifest, 0o600); err != nil {
		return err
	}
	return hist.Copy(filepath.Join(s.dir, history.File), progressOf(view))
}

// makeEmptyDir makes a private directory, in place of anything that has its name.
func makeEmptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o700)
}

// exportState writes the state's file in a directory, and returns the view that it wrote.
func exportState(store *raftlog.Store, dir string) (*raftlog.View, error) {
	file, err := os.Create(filepath.Join(dir, stateFile))
	if err != nil {
		return nil, err
	}
	view, err := store.Export(file)
	return view, errors.Join(err, file.Close())
}

// progressOf returns where a history must end for a state to go on from there.
func progressOf(view *raftlog.View) history.Progress {
	return history.Progress{Jobs: view.Archived, Entries: view.Accounted()}
}

// Discard removes the copies. If it cannot, the next backup tries again.
func (s *Staged) Discard() { _ = os.RemoveAll(s.dir) }

// Pack writes the backup.
func (s *Staged) Pack(w io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	archive := tar.NewWriter(zipped)
	paths := []string{
		filepath.Join(s.dir, manifestFile),
		filepath.Join(s.dir, stateFile),
		filepath.Join(s.dir, history.File),
		filepath.Join(s.headDir, protocol.AuthorityFile),
	}
	for _, path := range paths {
		if err := packTree(archive, path, filepath.Base(path)); err != nil {
			return err
		}
	}
	if err := s.packEtc(archive); err != nil {
		return err
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func (s *Staged) packEtc(archive *tar.Writer) error {
	if !system.IsDir(s.etc) {
		return nil
	}
	return packTree(archive, s.etc, etcDir)
}
