package accounting

import (
	"errors"
	"fmt"
	"time"

	"purser/core/store/history"
)

const (
	// backlogBatch is how many bytes of the backlog one Write moves to the files.
	backlogBatch = 32 << 20
	// dirTimeout is how long Write waits for the directory, which may be on a file server that is down.
	dirTimeout = 5 * time.Second
)

var errDirTimeout = errors.New("it does not answer")

// dirWrite is one write to the accounting files, which runs in a goroutine of its own.
type dirWrite struct {
	// lastEntry is the number of the last entry whose records it writes.
	lastEntry int64
	result    chan error
}

// Err returns why the accounting directory cannot be written, or nil if it can.
func (w *Writer) Err() error {
	err := w.dirErr.Load()
	if err == nil {
		return nil
	}
	return fmt.Errorf("the accounting directory %s cannot be written, so its records are queued: %w", w.dir(), *err)
}

// setDirErr records the result of a write to the directory, for Err.
func (w *Writer) setDirErr(err error) {
	if err == nil {
		w.dirErr.Store(nil)
	} else {
		w.dirErr.Store(&err)
	}
}

// tryAppend appends records to the files, and tells whether that succeeded within dirTimeout.
func (w *Writer) tryAppend(records []history.Records, mayBeInFiles bool) bool {
	write := &dirWrite{lastEntry: records[len(records)-1].Entry, result: make(chan error, 1)}
	go func() { write.result <- history.Append(w.dir(), records, mayBeInFiles) }()
	var err error
	select {
	case err = <-write.result:
	case <-time.After(dirTimeout):
		w.timedOut = write
		err = errDirTimeout
	}
	w.setDirErr(err)
	return err == nil
}

// collectTimedOut takes the result of a write that timed out, if that has ended. Its records went to the backlog, so
// they are taken out again if it succeeded.
func (w *Writer) collectTimedOut() error {
	write := w.timedOut
	if write == nil || len(write.result) == 0 {
		return nil
	}
	w.timedOut = nil
	writeErr := <-write.result
	w.setDirErr(writeErr)
	if writeErr != nil {
		return nil
	}
	return w.history.TrimBacklog(write.lastEntry)
}

// writeRecords puts records in the files, or else in the backlog, and then stores the progress.
func (w *Writer) writeRecords(records []history.Records, mayBeInFiles bool, progress history.Progress) error {
	if len(records) == 0 {
		return w.saveProgress(progress)
	}
	if !w.hasBacklog && w.tryAppend(records, mayBeInFiles) {
		return w.saveProgress(progress)
	}
	w.hasBacklog = true
	if err := w.history.AddBacklog(records, progress); err != nil {
		return err
	}
	w.progress.Store(&progress)
	return nil
}

// drainBacklog moves the oldest records in the backlog to the files, if the directory takes them.
func (w *Writer) drainBacklog() error {
	if err := w.collectTimedOut(); err != nil {
		return err
	}
	if w.timedOut != nil {
		return nil
	}
	// A directory that has just failed is tried with a single entry, so that a long outage costs little.
	if w.dirErr.Load() != nil {
		if err := w.moveBacklog(1); err != nil {
			return err
		}
		if w.dirErr.Load() != nil {
			return nil
		}
	}
	return w.moveBacklog(backlogBatch)
}

// moveBacklog tries to move about maxBytes of the backlog to the files, and updates hasBacklog.
func (w *Writer) moveBacklog(maxBytes int) error {
	if !w.hasBacklog {
		return nil
	}
	records, err := w.history.Backlog(maxBytes)
	if err != nil {
		return err
	}
	// The write that failed, or one that a crash cut short, may have put some of them in the files.
	if len(records) > 0 && w.tryAppend(records, true) {
		if err := w.history.TrimBacklog(records[len(records)-1].Entry); err != nil {
			return err
		}
	}
	rest, err := w.history.Backlog(1)
	if err != nil {
		return err
	}
	w.hasBacklog = len(rest) > 0
	return nil
}
