package accounting

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"purser/core/platform/json"
	"purser/core/store/history"
)

// Export writes the response to another head's CatchUpRequest.
func (w *Writer) Export(dest io.Writer, req CatchUpRequest) error {
	progress, days, err := w.exportable()
	if err != nil {
		return err
	}
	tempDir, err := w.makeTempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	extract := filepath.Join(tempDir, history.File)
	if err := w.history.Extract(extract, req.Progress); err != nil {
		return err
	}
	if req.HistoryVersion < history.Version {
		if err := history.Downgrade(extract); err != nil {
			return err
		}
	}
	info, err := os.Stat(extract)
	if err != nil {
		return err
	}

	out := tar.NewWriter(dest)
	if err := packProgress(out, progress); err != nil {
		return err
	}
	if err := packFile(out, extract, 0, info.Size()); err != nil {
		return err
	}
	if progress.Entries > req.Progress.Entries {
		if err := w.packDays(out, days, req); err != nil {
			return err
		}
	}
	if err := out.WriteHeader(&tar.Header{Name: endFile}); err != nil {
		return err
	}
	return out.Close()
}

// exportable returns the progress, and the sizes that the files had at that point. It fails if some records have yet
// to reach the files.
func (w *Writer) exportable() (history.Progress, []Day, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A head that has just started does not yet know whether it has a backlog.
	if err := w.drainBacklog(); err != nil {
		return history.Progress{}, nil, err
	}
	if w.hasBacklog {
		return history.Progress{}, nil, errors.New("this head's accounting files are behind")
	}
	days, err := w.listDays()
	return w.Progress(), days, err
}

func packProgress(out *tar.Writer, progress history.Progress) error {
	text, err := json.Marshal(progress)
	if err != nil {
		return err
	}
	if err := out.WriteHeader(&tar.Header{Name: progressFile, Size: int64(len(text))}); err != nil {
		return err
	}
	_, err = out.Write(text)
	return err
}

// packDays writes the parts of the accounting files that the asker lacks.
func (w *Writer) packDays(out *tar.Writer, days []Day, req CatchUpRequest) error {
	for _, day := range days {
		offset, needed := w.missingFrom(day, req)
		if !needed {
			continue
		}
		if err := packFile(out, filepath.Join(w.dir(), day.Name), offset, day.Size); err != nil {
			return err
		}
	}
	return nil
}

// missingFrom tells whether the asker needs any of a day's file, and from which offset.
func (w *Writer) missingFrom(day Day, req CatchUpRequest) (offset int64, needed bool) {
	i := slices.IndexFunc(req.Days, func(theirs Day) bool { return theirs.Name == day.Name })
	if i < 0 {
		// If the day is older than any that the asker has, its admin has moved the file away.
		isNewHead := req.Progress.Entries == 0 || len(req.Days) == 0
		return 0, isNewHead || day.Name > req.Days[0].Name
	}
	theirs := req.Days[i]
	if theirs.Size <= day.Size && w.tailHash(theirs) == theirs.TailHash {
		return theirs.Size, theirs.Size < day.Size
	}
	// The two files differ, so the asker gets all of this one.
	return 0, true
}

// packFile writes the bytes of a file between two offsets.
func packFile(out *tar.Writer, path string, from, to int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	header := &tar.Header{
		Name:       filepath.Base(path),
		Size:       to - from,
		PAXRecords: map[string]string{offsetRecord: strconv.FormatInt(from, 10)},
	}
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(out, io.NewSectionReader(file, from, to-from))
	return err
}
