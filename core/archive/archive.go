// Package archive keeps one head's history and accounting files complete: from
// its own state while that has the records, and otherwise from another head.
package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/config"
	"purser/core/history"
	"purser/core/model"
	"purser/core/store"
)

const jobBatch, entryBatch = 2000, 10_000

// Keeper is safe for concurrent use.
type Keeper struct {
	config  *config.Live
	store   *store.Store
	history *history.History
	// written is told of each entry once.
	written func([]*model.Entry)

	// opened is when this began. The files may have any earlier entry, if they have outlived the history.
	opened model.Time

	// writing guards the files.
	writing sync.Mutex
	marks   atomic.Pointer[history.Marks]
	// behind is true while the history may have a backlog of records, which new ones must then follow.
	behind bool
	// unwritable is why the files could not be written at the last attempt.
	unwritable atomic.Pointer[error]
	// slow is an attempt that was not waited for, and may still be going on.
	slow *attempt
}

// Open reads how far the copy goes.
func Open(settings *config.Live, live *store.Store, past *history.History, written func([]*model.Entry)) (*Keeper, error) {
	k := &Keeper{config: settings, store: live, history: past, written: written, opened: model.At(time.Now()), behind: true}
	leftovers, _ := fs.Glob(os.DirFS(settings.Get().HeadDir()), scratchPrefix+"*")
	for _, name := range leftovers {
		_ = os.RemoveAll(filepath.Join(settings.Get().HeadDir(), name)) // It only takes up room.
	}
	marks, err := past.Marks()
	k.marks.Store(&marks)
	return k, err
}

// Marks never waits.
func (k *Keeper) Marks() history.Marks { return *k.marks.Load() }

// Complete is false if the state has forgotten something that this head has not kept.
func (k *Keeper) Complete() bool {
	view, marks := k.store.View(), k.Marks()
	return marks.Jobs >= view.Archived && marks.Entries >= view.Accounted()
}

// MakeDo is for a lone head, which has no one to ask, and whose files may be newer than a restored state.
func (k *Keeper) MakeDo() {
	view, marks := k.store.View(), k.Marks()
	k.marks.Store(&history.Marks{Jobs: max(marks.Jobs, view.Archived), Entries: max(marks.Entries, view.Accounted()), Doubtful: max(marks.Doubtful, view.Entered)})
}

func (k *Keeper) mark(marks history.Marks) error {
	err := k.history.SetMarks(marks)
	if err == nil {
		k.marks.Store(&marks)
	}
	return err
}

// Write puts on disk what the state has now, unless a gap comes before it. Records that the accounting directory
// does not take wait in the history, so that the state can forget them all the same. Only Trouble tells of that.
func (k *Keeper) Write() error {
	k.writing.Lock()
	defer k.writing.Unlock()
	view := k.store.View()
	return errors.Join(k.writeJobs(view), k.writeBacklog(), k.writeEntries(view))
}

func (k *Keeper) writeJobs(view *store.View) error {
	for marks := k.Marks(); marks.Jobs >= view.Archived && marks.Jobs < view.Ended; {
		var jobs []*model.Job
		for number := marks.Jobs + 1; number <= min(view.Ended, marks.Jobs+jobBatch); number++ {
			jobs = append(jobs, view.Jobs.Get(view.Finished.Get(number)))
		}
		if err := k.history.Add(marks.Jobs+1, jobs, k.store.Blob); err != nil {
			return err
		}
		marks.Jobs += int64(len(jobs))
		k.marks.Store(new(marks))
	}
	return nil
}

// Dir is where a head writes its accounting files.
func Dir(settings *config.Config) string { return filepath.Join(settings.StateDir, "accounting") }

func (k *Keeper) dir() string { return Dir(k.config.Get()) }

func (k *Keeper) writeEntries(view *store.View) error {
	style := history.Style{Server: view.Server.Name, Dialect: k.config.Get().Dialect}
	for marks := k.Marks(); marks.Entries >= view.Accounted() && marks.Entries < view.Entered; {
		through, again := min(view.Entered, marks.Entries+entryBatch), marks.Entries < marks.Doubtful
		var entries []*model.Entry
		for number := marks.Entries + 1; number <= through; number++ {
			entries = append(entries, view.Entries.Get(number))
		}
		marks.Doubtful = max(marks.Doubtful, through)
		if err := k.history.AddEntries(view.Epoch, entries, marks); err != nil {
			return err
		}
		k.marks.Store(new(marks))
		marks.Entries = through
		if err := k.writeRecords(style.Records(entries), again || entries[0].At < k.opened, marks); err != nil {
			return err
		}
		k.written(entries)
	}
	return nil
}
