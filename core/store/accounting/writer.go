// Package accounting keeps one head's history and accounting files complete.
//
// It writes them from the head's own state, while that still has the finished jobs and the accounting entries. A head
// that has been away for longer fetches what it lacks from another head.
//
// This package decides what to write and when. Package history has the database and the format of the files.
package accounting

import (
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/config"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// One transaction stores at most this many finished jobs, or accounting entries.
const (
	jobBatch   = 2000
	entryBatch = 10_000
)

// Writer writes a head's history and accounting files. It is safe for concurrent use.
type Writer struct {
	config  *config.Live
	store   *raftlog.Store
	history *history.History
	// onWritten is called once for each entry that has been written.
	onWritten func([]*model.AccountingEntry)
	// openedAt is when Open was called. The files may have any earlier entry, if they have outlived the history.
	openedAt model.Time

	progress atomic.Pointer[history.Progress]
	// dirErr is why the last write to the accounting directory failed. It is nil if that write succeeded.
	dirErr atomic.Pointer[error]

	// mu guards the files, and the fields below.
	mu sync.Mutex
	// hasBacklog is true while the history may have a backlog of records, which new records must then follow.
	hasBacklog bool
	// timedOut is a write to the directory that was not waited for, and may still be going on.
	timedOut *dirWrite
}

// Open returns a Writer that goes on from the history's progress. It calls onWritten for the entries that it writes.
func Open(
	cfg *config.Live, store *raftlog.Store, hist *history.History, onWritten func([]*model.AccountingEntry),
) (*Writer, error) {
	w := &Writer{
		config:     cfg,
		store:      store,
		history:    hist,
		onWritten:  onWritten,
		openedAt:   model.At(time.Now()),
		hasBacklog: true,
	}
	w.removeOldTempDirs()
	progress, err := hist.Progress()
	w.progress.Store(&progress)
	return w, err
}

// Dir returns the directory in which a head writes its accounting files.
func Dir(cfg *config.Config) string { return filepath.Join(cfg.StateDir, "accounting") }

func (w *Writer) dir() string { return Dir(w.config.Get()) }

// Progress returns how far the history and the files go. It never waits.
func (w *Writer) Progress() history.Progress { return *w.progress.Load() }

// saveProgress stores the progress in the history, and then publishes it.
func (w *Writer) saveProgress(progress history.Progress) error {
	if err := w.history.SetProgress(progress); err != nil {
		return err
	}
	w.progress.Store(&progress)
	return nil
}

// Complete tells whether this head has written everything that the state has forgotten.
func (w *Writer) Complete() bool {
	view := w.store.View()
	progress := w.Progress()
	return progress.Jobs >= view.Archived && progress.Entries >= view.Accounted()
}

// AcceptGap makes the Writer go on from the oldest things that the state has. It is for the only head, which has no
// other to ask, and whose files may be newer than a restored state.
func (w *Writer) AcceptGap() {
	view := w.store.View()
	progress := w.Progress()
	w.progress.Store(&history.Progress{
		Jobs:     max(progress.Jobs, view.Archived),
		Entries:  max(progress.Entries, view.Accounted()),
		Doubtful: max(progress.Doubtful, view.LastEntry),
	})
}

// Write puts the state's finished jobs and accounting entries on disk, unless a gap comes before them. Records that the
// accounting directory does not take go to a backlog in the history, so that the state can forget them all the same.
// Only Err reports that.
func (w *Writer) Write() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	view := w.store.View()
	return errors.Join(w.writeJobs(view), w.drainBacklog(), w.writeEntries(view))
}

func (w *Writer) writeJobs(view *raftlog.View) error {
	progress := w.Progress()
	if progress.Jobs < view.Archived {
		return nil
	}
	for progress.Jobs < view.Ended {
		first := progress.Jobs + 1
		last := min(view.Ended, progress.Jobs+jobBatch)
		var jobs []*model.Job
		for number := first; number <= last; number++ {
			jobs = append(jobs, finishedJob(view, number))
		}
		if err := w.history.Add(first, jobs, w.store.Blob); err != nil {
			return err
		}
		progress.Jobs = last
		w.progress.Store(new(progress))
	}
	return nil
}

// finishedJob returns a finished job by its number, in the form that the format level allows. A head that has not been
// upgraded may copy its record from this head's history, and must be able to read it.
func finishedJob(view *raftlog.View, number int64) *model.Job {
	job := view.Jobs.Get(view.Finished.Get(number))
	if format := view.FormatLevel(); format < state.LatestFormat {
		return state.RecordForFormat(state.Record{Job: job}, format).Job
	}
	return job
}

func (w *Writer) writeEntries(view *raftlog.View) error {
	progress := w.Progress()
	if progress.Entries < view.Accounted() {
		return nil
	}
	style := dialect.AccountingStyle{Server: view.Server.Name, Dialect: w.config.Get().Dialect}
	if version := view.SitePolicy(); version != nil {
		// A head that is catching up may not have put this version in force yet.
		style.Dialect = version.Policy.Dialect
	}
	for progress.Entries < view.LastEntry {
		last := min(view.LastEntry, progress.Entries+entryBatch)
		var entries []*model.AccountingEntry
		for number := progress.Entries + 1; number <= last; number++ {
			entries = append(entries, view.Entries.Get(number))
		}
		mayBeInFiles := progress.Entries < progress.Doubtful || entries[0].At < w.openedAt

		// The history learns first that the files may have these entries, so that a crash cannot duplicate them.
		progress.Doubtful = max(progress.Doubtful, last)
		if err := w.history.AddEntries(view.Epoch, entries, progress); err != nil {
			return err
		}
		w.progress.Store(new(progress))

		progress.Entries = last
		if err := w.writeRecords(history.RecordsOf(style, entries), mayBeInFiles, progress); err != nil {
			return err
		}
		w.onWritten(entries)
	}
	return nil
}
