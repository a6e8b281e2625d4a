package archive

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"purser/core/history"
	"purser/core/model"
	"purser/core/system"
)

// A parcel is a tar stream: the sender's marks, an extract of its history, parts of its accounting files, and an end.
const (
	marksFile     = "marks.json"
	scratchPrefix = "parcel-"
	endFile       = "end"
	offsetKey     = "PURSER.offset"
	dayFiles      = "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]"
)

// Wants is what a head has already.
type Wants struct {
	Marks history.Marks `json:"marks"`
	Days  []Day         `json:"days"`
}

// Day is an accounting file. Heads write the same bytes, so one that ends as another's does is taken for the beginning of that.
type Day struct {
	Name   string     `json:"name"`
	Size   int64      `json:"size"`
	Ending model.Hash `json:"ending,omitempty"`
}

func (k *Keeper) days() (days []Day, err error) {
	entries, err := os.ReadDir(k.dir())
	for _, entry := range entries {
		if isDay, _ := filepath.Match(dayFiles, entry.Name()); isDay {
			if info, err := entry.Info(); err == nil {
				days = append(days, Day{Name: entry.Name(), Size: info.Size()})
			}
		}
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return days, err
}

// ending is empty for a file that is shorter.
func (k *Keeper) ending(day Day) model.Hash {
	file, err := os.Open(filepath.Join(k.dir(), day.Name))
	if err != nil {
		return ""
	}
	defer file.Close()
	last := make([]byte, min(day.Size, 4096))
	if _, err := file.ReadAt(last, day.Size-int64(len(last))); err != nil {
		return ""
	}
	return model.HashOf(last)
}

// contents is how far the files go, unless some records have yet to reach them.
func (k *Keeper) contents() (history.Marks, []Day, error) {
	k.writing.Lock()
	defer k.writing.Unlock()
	// A head that has just started does not yet know whether it has a backlog.
	if err := k.writeBacklog(); err != nil {
		return history.Marks{}, nil, err
	}
	if k.behind {
		return history.Marks{}, nil, errors.New("this head's accounting files are behind")
	}
	days, err := k.days()
	return k.Marks(), days, err
}

// Pack sends another head what it lacks.
func (k *Keeper) Pack(w io.Writer, wants Wants) error {
	marks, days, err := k.contents()
	if err != nil {
		return err
	}
	text, jsonErr := json.Marshal(marks)
	scratch, dirErr := k.scratch()
	defer os.RemoveAll(scratch)
	if err := errors.Join(jsonErr, dirErr); err != nil {
		return err
	}
	extract, out := filepath.Join(scratch, history.File), tar.NewWriter(w)
	if err := k.history.Extract(extract, wants.Marks); err != nil {
		return err
	}
	info, err := os.Stat(extract)
	if err = cmp.Or(err, out.WriteHeader(&tar.Header{Name: marksFile, Size: int64(len(text))})); err == nil {
		_, err = out.Write(text)
		err = cmp.Or(err, packFile(out, extract, 0, info.Size()))
	}
	for _, day := range days {
		if offset, wanted := k.offset(day, wants); err == nil && wanted && marks.Entries > wants.Marks.Entries {
			err = packFile(out, filepath.Join(k.dir(), day.Name), offset, day.Size)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(out.WriteHeader(&tar.Header{Name: endFile}), out.Close())
}

// offset leaves out the days before the oldest that the other head has, which its admin has moved away.
func (k *Keeper) offset(day Day, wants Wants) (offset int64, wanted bool) {
	i := slices.IndexFunc(wants.Days, func(had Day) bool { return had.Name == day.Name })
	switch {
	case i < 0:
		return 0, wants.Marks.Entries == 0 || len(wants.Days) == 0 || day.Name > wants.Days[0].Name
	case wants.Days[i].Size <= day.Size && k.ending(wants.Days[i]) == wants.Days[i].Ending:
		return wants.Days[i].Size, wants.Days[i].Size < day.Size
	}
	return 0, true
}

func packFile(out *tar.Writer, path string, from, to int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := out.WriteHeader(&tar.Header{Name: filepath.Base(path), Size: to - from, PAXRecords: map[string]string{offsetKey: strconv.FormatInt(from, 10)}}); err != nil {
		return err
	}
	_, err = io.Copy(out, io.NewSectionReader(file, from, to-from))
	return err
}

func (k *Keeper) scratch() (string, error) {
	return os.MkdirTemp(k.config.Get().HeadDir(), scratchPrefix)
}

// CatchUp takes in the parcel that fetch gets from another head. It may be cut short and repeated.
func (k *Keeper) CatchUp(fetch func(Wants) (io.ReadCloser, error)) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	if k.slow != nil {
		return k.Trouble()
	}
	days, err := k.days()
	if err != nil {
		return err
	}
	for i := range days {
		days[i].Ending = k.ending(days[i])
	}
	parcel, err := fetch(Wants{k.Marks(), days})
	if err != nil {
		return err
	}
	defer parcel.Close()
	scratch, err := k.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	in, marks := tar.NewReader(parcel), k.Marks()
	var theirs history.Marks
	for err == nil {
		var header *tar.Header
		if header, err = in.Next(); err != nil {
			break
		}
		switch isDay, _ := filepath.Match(dayFiles, header.Name); {
		case header.Name == marksFile:
			err = json.NewDecoder(in).Decode(&theirs)
			marks.Doubtful = max(marks.Doubtful, theirs.Doubtful, theirs.Entries)
			err = cmp.Or(err, k.mark(marks))
		case header.Name == history.File:
			extract := filepath.Join(scratch, history.File)
			if err = appendTo(extract, in); err == nil {
				err = k.history.Merge(extract)
			}
		case isDay:
			err = k.unpackDay(header, in)
		case header.Name == endFile:
			marks.Jobs, marks.Entries = max(marks.Jobs, theirs.Jobs), max(marks.Entries, theirs.Entries)
			return k.mark(marks)
		}
	}
	return fmt.Errorf("the history did not all arrive: %w", err)
}

// unpackDay sets aside a file that is not the beginning of the other head's.
func (k *Keeper) unpackDay(header *tar.Header, content io.Reader) error {
	path, aside := filepath.Join(k.dir(), header.Name), k.dir()+".replaced"
	if err := system.MakeDir(k.dir(), 0o750); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 && header.PAXRecords[offsetKey] == "0" {
		if err := cmp.Or(system.MakeDir(aside, 0o750), os.Rename(path, filepath.Join(aside, fmt.Sprint(header.Name, ".", info.ModTime().Unix())))); err != nil {
			return err
		}
	}
	return cmp.Or(appendTo(path, content), system.SyncDir(k.dir()))
}

func appendTo(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
