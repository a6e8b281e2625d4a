// Package backup copies a live head into one file, and makes a head of such a file.
package backup

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"purser/core/history"
	"purser/core/link"
	"purser/core/model"
	"purser/core/store"
	"purser/core/system"
)

const format = 1

// A backup is a gzipped tar file of these. The manifest comes first.
const (
	manifestFile = "backup.json"
	stateFile    = "state.jsonl"
	etcDir       = "etc"
)

// Manifest describes a backup.
type Manifest struct {
	Format  int        `json:"format"`
	Version string     `json:"version"`
	Server  string     `json:"server"`
	Taken   model.Time `json:"taken"`
	// Jobs counts those that had not finished.
	Jobs int `json:"jobs"`
}

// Staged is the parts of a backup, on the head's disk.
type Staged struct{ dir, headDir, etc string }

// Stage copies the state as of one moment, and the history as of the same.
func Stage(headDir, etc string, live *store.Store, past *history.History) (_ *Staged, err error) {
	s := &Staged{filepath.Join(headDir, "backup"), headDir, etc}
	defer func() {
		if err != nil {
			s.Discard()
		}
	}()
	if err := errors.Join(os.RemoveAll(s.dir), os.Mkdir(s.dir, 0o700)); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(s.dir, stateFile))
	if err != nil {
		return nil, err
	}
	taken := model.At(time.Now())
	view, err := live.Export(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	// A fault in the configuration is found now, while the client can still be told of it.
	if err := s.addEtc(tar.NewWriter(io.Discard)); err != nil {
		return nil, err
	}
	manifest, err := json.Marshal(Manifest{format, system.Version(), view.Server.Name, taken, view.TotalCounts().Total()})
	return s, errors.Join(err, os.WriteFile(filepath.Join(s.dir, manifestFile), manifest, 0o600), past.Copy(filepath.Join(s.dir, history.File), marksOf(view)))
}

// Discard removes the copies.
func (s *Staged) Discard() { _ = os.RemoveAll(s.dir) } // The next backup tries again.

// Pack writes the backup.
func (s *Staged) Pack(w io.Writer) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	archive := tar.NewWriter(zipped)
	for _, part := range [][2]string{{s.dir, manifestFile}, {s.dir, stateFile}, {s.dir, history.File}, {s.headDir, link.AuthorityFile}} {
		if err := add(archive, filepath.Join(part[0], part[1]), part[1]); err != nil {
			return err
		}
	}
	if err := s.addEtc(archive); err != nil {
		return err
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func (s *Staged) addEtc(archive *tar.Writer) error {
	if !system.IsDir(s.etc) {
		return nil
	}
	return add(archive, s.etc, etcDir)
}

func describe(archive *tar.Writer, info fs.FileInfo, name string) error {
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.Name = name
	return archive.WriteHeader(header)
}

// add follows links, as the head does, and leaves out what leads nowhere.
func add(archive *tar.Writer, path, name string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && filepath.Dir(name) != ".":
		return nil
	case err != nil:
		return err
	case info.IsDir():
		entries, err := os.ReadDir(path)
		err = cmp.Or(err, describe(archive, info, name))
		for _, entry := range entries {
			if err == nil {
				err = add(archive, filepath.Join(path, entry.Name()), name+"/"+entry.Name())
			}
		}
		return err
	case !info.Mode().IsRegular():
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := describe(archive, info, name); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// Check reads a backup to its end, where its checksum is.
func Check(r io.Reader) (Manifest, error) {
	return read(r, func(*tar.Header, io.Reader) error { return nil })
}

func read(r io.Reader, visit func(*tar.Header, io.Reader) error) (manifest Manifest, err error) {
	damaged := func(err error) error { return fmt.Errorf("it is not a whole backup: %w", err) }
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return manifest, damaged(err)
	}
	archive := tar.NewReader(zipped)
	if first, err := archive.Next(); err != nil || first.Name != manifestFile || json.NewDecoder(archive).Decode(&manifest) != nil {
		return manifest, damaged(errors.New("it has no manifest"))
	} else if manifest.Format != format {
		return manifest, model.NewerFormat(manifest.Format, format)
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, zipped); err == nil {
				return manifest, nil
			}
		}
		if err != nil {
			return manifest, damaged(err)
		} else if err := visit(header, archive); err != nil {
			return manifest, err
		}
	}
}

// marksOf is where a history must end for the state to go on from there.
func marksOf(view *store.View) history.Marks {
	return history.Marks{Jobs: view.Archived, Entries: view.Accounted()}
}
