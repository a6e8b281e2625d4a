package accounting

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
	"purser/core/store/history"
)

// A head that has a gap sends another a CatchUpRequest. The response is a tar stream with the sender's progress, an
// extract of its history, the parts of its accounting files that the asker lacks, and an empty file that marks the end.
const (
	progressFile = "marks.json"
	endFile      = "end"
	// offsetRecord is the PAX record that says where in its accounting file a part begins.
	offsetRecord = "PURSER.offset"
)

// tempDirPrefix begins the names of the directories, within the head's, that hold an extract for a moment.
const tempDirPrefix = "parcel-"

// CatchUpRequest says what the asking head already has.
type CatchUpRequest struct {
	Progress history.Progress `json:"marks"`
	Days     []Day            `json:"days"`
	// HistoryVersion is the newest history that the head reads. The first release leaves it out.
	HistoryVersion int `json:"history_version,omitempty"`
}

// Day describes one day's accounting file. All heads write the same bytes, so a file is taken for the beginning of
// another head's if both have the same bytes just before its Size.
type Day struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// TailHash is the hash of those bytes.
	TailHash model.Hash `json:"ending,omitempty"`
}

// isDayFile tells whether a name has the form of an accounting file's, such as 20261225.
func isDayFile(name string) bool { return len(name) == 8 && strings.Trim(name, "0123456789") == "" }

// listDays returns the names and sizes of this head's accounting files, oldest first.
func (w *Writer) listDays() ([]Day, error) {
	entries, err := os.ReadDir(w.dir())
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var days []Day
	for _, entry := range entries {
		if !isDayFile(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			days = append(days, Day{Name: entry.Name(), Size: info.Size()})
		}
	}
	return days, nil
}

// tailHash returns the hash of the bytes just before day.Size in this head's file. It is empty if the file is shorter.
func (w *Writer) tailHash(day Day) model.Hash {
	file, err := os.Open(filepath.Join(w.dir(), day.Name))
	if err != nil {
		return ""
	}
	defer file.Close()
	tail := make([]byte, min(day.Size, 4096))
	if _, err := file.ReadAt(tail, day.Size-int64(len(tail))); err != nil {
		return ""
	}
	return model.HashOf(tail)
}

func (w *Writer) makeTempDir() (string, error) {
	return os.MkdirTemp(w.config.Get().HeadDir(), tempDirPrefix)
}

// removeOldTempDirs removes those that a crash has left. One that stays only takes up room.
func (w *Writer) removeOldTempDirs() {
	headDir := w.config.Get().HeadDir()
	names, _ := fs.Glob(os.DirFS(headDir), tempDirPrefix+"*")
	for _, name := range names {
		_ = os.RemoveAll(filepath.Join(headDir, name))
	}
}

// CatchUp adds what this head lacks, which fetch gets from another head's Export. It may be cut short and repeated.
func (w *Writer) CatchUp(fetch func(CatchUpRequest) (io.ReadCloser, error)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timedOut != nil {
		return w.Err()
	}
	days, err := w.listDays()
	if err != nil {
		return err
	}
	for i := range days {
		days[i].TailHash = w.tailHash(days[i])
	}
	body, err := fetch(CatchUpRequest{Progress: w.Progress(), Days: days, HistoryVersion: history.Version})
	if err != nil {
		return err
	}
	defer body.Close()
	tempDir, err := w.makeTempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	theirs, err := w.unpack(tar.NewReader(body), tempDir)
	if err != nil {
		return fmt.Errorf("the history did not all arrive: %w", err)
	}
	progress := w.Progress()
	progress.Jobs = max(progress.Jobs, theirs.Jobs)
	progress.Entries = max(progress.Entries, theirs.Entries)
	return w.saveProgress(progress)
}

// unpack stores everything in a response up to its end, and returns the sender's progress.
func (w *Writer) unpack(in *tar.Reader, tempDir string) (history.Progress, error) {
	var theirs history.Progress
	for {
		header, err := in.Next()
		if err != nil {
			return theirs, err
		}
		switch {
		case header.Name == progressFile:
			theirs, err = w.unpackProgress(in)
		case header.Name == history.File:
			err = w.unpackExtract(in, filepath.Join(tempDir, history.File))
		case isDayFile(header.Name):
			err = w.unpackDay(header, in)
		case header.Name == endFile:
			return theirs, nil
		}
		if err != nil {
			return theirs, err
		}
	}
}

// unpackProgress reads the sender's progress, and records that this head's files may from now on have its entries.
func (w *Writer) unpackProgress(content io.Reader) (history.Progress, error) {
	var theirs history.Progress
	if err := json.NewDecoder(content).Decode(&theirs); err != nil {
		return theirs, err
	}
	progress := w.Progress()
	progress.Doubtful = max(progress.Doubtful, theirs.Doubtful, theirs.Entries)
	return theirs, w.saveProgress(progress)
}

// unpackExtract saves an extract of the sender's history at path, and merges it.
func (w *Writer) unpackExtract(content io.Reader, path string) error {
	if err := appendToFile(path, content); err != nil {
		return err
	}
	return w.history.Merge(path)
}

// unpackDay appends to an accounting file. If the sender's file comes whole, this head's own is first set aside.
func (w *Writer) unpackDay(header *tar.Header, content io.Reader) error {
	if err := system.MakeDir(w.dir(), 0o750); err != nil {
		return err
	}
	if header.PAXRecords[offsetRecord] == "0" {
		if err := w.setAside(header.Name); err != nil {
			return err
		}
	}
	if err := appendToFile(filepath.Join(w.dir(), header.Name), content); err != nil {
		return err
	}
	return system.SyncDir(w.dir())
}

// setAside moves an accounting file to the directory accounting.replaced, unless it is missing or empty.
func (w *Writer) setAside(name string) error {
	path := filepath.Join(w.dir(), name)
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil
	}
	aside := w.dir() + ".replaced"
	if err := system.MakeDir(aside, 0o750); err != nil {
		return err
	}
	return os.Rename(path, filepath.Join(aside, fmt.Sprint(name, ".", info.ModTime().Unix())))
}

func appendToFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
