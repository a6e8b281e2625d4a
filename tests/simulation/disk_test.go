package simulation

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"

	"purser/agent/runs"
	"purser/core/model"
	"purser/core/protocol"
)

var errWriteFailed = errors.New("the disk write failed")

// disk is a node's state directory. It imitates agent/supervisor/record.go and agent/state.go.
type disk struct {
	position protocol.LogPosition
	files    []*file
	// removed has the last few files that were removed. Their removal is not synced, so a power cut may undo it.
	removed      []*file
	failingUntil millis
}

// file is a run's record.
type file struct {
	run model.RunID
	// lines has the record as it stood after each line was written.
	lines []runs.Record
	// synced is the number of lines that would survive a power cut.
	synced int
}

func (f *file) read() runs.Record { return f.lines[len(f.lines)-1] }

// file returns a run's file, or nil.
func (n *node) file(run model.RunID) *file {
	if i := slices.IndexFunc(n.disk.files, func(f *file) bool { return f.run == run }); i >= 0 {
		return n.disk.files[i]
	}
	return nil
}

// tryWrite decides whether a write succeeds. Half of them fail while the disk is failing.
func (n *node) tryWrite() error {
	if n.now < n.disk.failingUntil && n.oneIn(2) {
		n.count(failedWrite, n.name)
		return errWriteFailed
	}
	return nil
}

func (n *node) savePosition(position protocol.LogPosition) error {
	if err := n.tryWrite(); err != nil {
		return err
	}
	n.disk.position = position
	return nil
}

func (n *node) createRecord(record runs.Record) error {
	if n.file(record.Run) != nil {
		return fs.ErrExist
	}
	if err := n.tryWrite(); err != nil {
		return err
	}
	n.disk.files = append(n.disk.files, &file{run: record.Run, lines: []runs.Record{record}})
	return nil
}

// appendRecord adds the fields that are set. It syncs only the end of a run that lasted over a second.
func (n *node) appendRecord(run model.RunID, fields runs.Record) error {
	f := n.file(run)
	if f == nil {
		return fs.ErrNotExist
	}
	if err := n.tryWrite(); err != nil {
		return err
	}
	record := f.read()
	from := reflect.ValueOf(fields)
	to := reflect.ValueOf(&record).Elem()
	for i := range from.NumField() {
		if !from.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
	f.lines = append(f.lines, record)
	if end := fields.Outcome; end != nil && end.Usage != nil && end.Usage.WallMillis > 1000 {
		f.synced = len(f.lines)
	}
	return nil
}

func (n *node) readRecord(run model.RunID) (runs.Record, error) {
	f := n.file(run)
	if f == nil {
		return runs.Record{}, fs.ErrNotExist
	}
	return f.read(), nil
}

func (n *node) removeRecord(run model.RunID) error {
	f := n.file(run)
	if f == nil {
		return nil
	}
	if err := n.tryWrite(); err != nil {
		return err
	}
	d := &n.disk
	d.files = slices.DeleteFunc(d.files, func(other *file) bool { return other == f })
	d.removed = append(d.removed[max(len(d.removed)-2, 0):], f)
	return nil
}

// loseUnsynced does to the disk what a power cut may do: it undoes some removals, and cuts files short.
func (n *node) loseUnsynced() {
	d := &n.disk
	for _, f := range d.removed {
		if n.file(f.run) == nil && n.oneIn(3) {
			n.count(revivedRecord, n.name)
			d.files = append(d.files, f)
		}
	}
	for _, f := range d.files {
		surviving := f.synced + n.IntN(len(f.lines)-f.synced+1)
		if surviving < len(f.lines) {
			n.count(lostWrite, n.name)
			f.lines = f.lines[:surviving]
		}
		f.synced = len(f.lines)
	}
	d.files = slices.DeleteFunc(d.files, func(f *file) bool { return len(f.lines) == 0 })
	d.removed = nil
}
