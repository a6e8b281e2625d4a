package archive

import (
	"errors"
	"fmt"
	"time"

	"purser/core/history"
)

const (
	// backlogBatch is how many bytes of the backlog one Write moves to the files.
	backlogBatch = 32 << 20
	// patience is how long Write waits for the directory, which may be on a file server that is away.
	patience = 5 * time.Second
)

var errNoAnswer = errors.New("it does not answer")

// attempt is one write to the files, of the records up to an entry.
type attempt struct {
	through int64
	result  chan error
}

// Trouble is nil unless the accounting directory cannot be written.
func (k *Keeper) Trouble() error {
	if err := k.unwritable.Load(); err != nil {
		return fmt.Errorf("the accounting directory %s cannot be written, and its records wait: %w", k.dir(), *err)
	}
	return nil
}

// appendToFiles tells whether the files have taken the records.
func (k *Keeper) appendToFiles(records []history.Records, again bool) bool {
	a := &attempt{through: records[len(records)-1].Entry, result: make(chan error, 1)}
	go func() { a.result <- history.Append(k.dir(), records, again) }()
	select {
	case err := <-a.result:
		return k.noteResult(err)
	case <-time.After(patience):
		k.slow = a
		return k.noteResult(errNoAnswer)
	}
}

func (k *Keeper) noteResult(err error) (written bool) {
	if err != nil {
		k.unwritable.Store(&err)
		return false
	}
	k.unwritable.Store(nil)
	return true
}

// settleSlow takes the result of an attempt that was not waited for, if it has come. Its records are in the backlog.
func (k *Keeper) settleSlow() error {
	if k.slow == nil || len(k.slow.result) == 0 {
		return nil
	}
	a := k.slow
	k.slow = nil
	if !k.noteResult(<-a.result) {
		return nil
	}
	return k.history.TrimBacklog(a.through)
}

// writeRecords puts records in the files or else in the backlog, and then sets the marks.
func (k *Keeper) writeRecords(records []history.Records, again bool, marks history.Marks) error {
	if len(records) == 0 || !k.behind && k.appendToFiles(records, again) {
		return k.mark(marks)
	}
	k.behind = true
	if err := k.history.AddBacklog(records, marks); err != nil {
		return err
	}
	k.marks.Store(&marks)
	return nil
}

// writeBacklog moves the oldest records that wait to the files.
func (k *Keeper) writeBacklog() error {
	if err := k.settleSlow(); err != nil || k.slow != nil {
		return err
	}
	// A directory that has just failed is tried with one entry, so that waiting costs little.
	if k.unwritable.Load() != nil {
		if err := k.moveBacklog(1); err != nil || k.unwritable.Load() != nil {
			return err
		}
	}
	return k.moveBacklog(backlogBatch)
}

func (k *Keeper) moveBacklog(bytes int) error {
	if !k.behind {
		return nil
	}
	records, err := k.history.Backlog(bytes)
	if err != nil {
		return err
	}
	// The attempt that failed, or one that a crash cut short, may have written some.
	if len(records) > 0 && k.appendToFiles(records, true) {
		if err := k.history.TrimBacklog(records[len(records)-1].Entry); err != nil {
			return err
		}
	}
	left, err := k.history.Backlog(1)
	k.behind = len(left) > 0 || err != nil
	return err
}
