// Package hookset keeps one set of Lua hooks loaded, and replaces it when it is told to.
package hookset

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/lua"
)

// TimeSlice is how long hooks may be called one after another before what they have decided is committed or published.
const TimeSlice = 100 * time.Millisecond

// Set is the hooks in force. It never changes; a reload makes a new one.
type Set struct {
	*lua.Hooks
	// ForNodes is the part that agents are sent.
	ForNodes *model.NodeHooks
	// LoadedAt is zero until some hooks have been installed, or none.
	LoadedAt model.Time
	// LoadError is why the files on disk are not in force, if they are not.
	LoadError string
	// EndedWithoutHook is how many jobs had ended when a job_end hook was added. That hook is not called for them.
	EndedWithoutHook int64
}

// Handles tells whether the set has a handler for any of the events.
func (s *Set) Handles(events ...model.Event) bool { return len(s.For(events...)) > 0 }

// Deps is what a Loader needs.
type Deps struct {
	Config *config.Live
	Users  *userdb.Directory
	Log    *slog.Logger
	// OnChange is called when other hooks have come into force.
	OnChange func()
}

// Loader holds the hooks in force on one head. It is safe for concurrent use.
type Loader struct {
	Deps
	current atomic.Pointer[Set]
	// mu is held while current is replaced.
	mu sync.Mutex
}

// New returns a Loader that has no hooks.
func New(deps Deps) *Loader {
	l := &Loader{Deps: deps}
	none, _ := lua.Open(lua.Load{}, nil, deps.Log) // With no files, nothing can fail.
	l.current.Store(&Set{Hooks: none, ForNodes: &model.NodeHooks{Version: none.Version}})
	return l
}

// Current returns the hooks in force.
func (l *Loader) Current() *Set { return l.current.Load() }

// Close stops the workers of the hooks in force.
func (l *Loader) Close() { l.Current().Close() }

// Open starts workers for some hooks, without putting those in force. If the head runs as root, the workers run as
// server.hook_user, who should be able to do nothing else.
func (l *Loader) Open(files model.HookSet) (*lua.Hooks, error) {
	cfg := l.Config.Get()
	load := lua.Load{Set: files, Limits: cfg.Limits.HookLimits(false), Simulated: cfg.Server.IsRehearsal()}
	if os.Geteuid() == 0 && slices.ContainsFunc(files.Files, lua.IsHook) {
		account, err := l.Users.User(cfg.Server.HookUser)
		if err != nil || account.UID == 0 || account.GID == 0 {
			return nil, errors.Join(errors.New("server.hook_user must be a user other than root"), err)
		}
		// The API recognises the hooks by this name.
		if account.Name != cfg.Server.HookUser {
			return nil, fmt.Errorf("server.hook_user must be written as %q", account.Name)
		}
		load.User = &lua.Identity{UID: int(account.UID), GID: int(account.GID)}
	}
	return lua.Open(load, nil, l.Log)
}

// Install puts some hooks in force, with the present limits. If they are in force already, their workers stay. Only one
// call may be under way at a time.
func (l *Loader) Install(files model.HookSet, endedWithoutHook int64) error {
	old := l.Current()
	limits := l.Config.Get().Limits
	if old.Version == files.Version() &&
		old.Limits == limits.HookLimits(false) && old.ForNodes.Limits == limits.HookLimits(true) {
		l.update(func(set *Set) { set.EndedWithoutHook = endedWithoutHook })
		return nil
	}
	opened, err := l.Open(files)
	if err != nil {
		return err
	}
	next := Set{
		Hooks:            opened,
		LoadedAt:         model.At(time.Now()),
		ForNodes:         &model.NodeHooks{Version: opened.Version, Limits: limits.HookLimits(true)},
		EndedWithoutHook: endedWithoutHook,
	}
	for _, handler := range opened.Handlers {
		if handler.Event.OnNodes() {
			next.ForNodes.HookSet = files
			next.ForNodes.Events = append(next.ForNodes.Events, handler.Event)
		}
	}
	l.update(func(set *Set) { *set = next })
	old.Close()
	if old.LoadedAt != 0 || len(opened.Handlers) > 0 {
		l.Log.Info("hooks loaded", "version", opened.Version, "handlers", len(opened.Handlers))
	}
	l.OnChange()
	return nil
}

// SetLoadError records why the files on disk are not in force. An empty text means that there is no such reason.
func (l *Loader) SetLoadError(text string) { l.update(func(set *Set) { set.LoadError = text }) }

// update replaces the set with a changed copy. If the copy is the same, Current goes on returning the same pointer.
func (l *Loader) update(change func(*Set)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := *l.Current()
	change(&next)
	if next != *l.Current() {
		l.current.Store(&next)
	}
}
