// Package hookset keeps the site's Lua hooks loaded, and reloads them when their files change.
package hookset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/userdb"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/lua"
)

// TimeSlice is how long hooks may be called one after another before what they have decided is committed or published.
const TimeSlice = 100 * time.Millisecond

// pollInterval is how often the hooks directory is checked. A change counts once it has lasted for one interval.
const pollInterval = 300 * time.Millisecond

// Set is the hooks in force. It never changes; a reload makes a new one.
type Set struct {
	*lua.Hooks
	// ForNodes is the part that agents are sent.
	ForNodes *model.NodeHooks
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
	// EndedJobs returns how many jobs have ended so far.
	EndedJobs func() int64
	// OnChange is called when other hooks have come into force.
	OnChange func()
}

// Loader holds the hooks in force on one head. It is safe for concurrent use.
type Loader struct {
	Deps
	current atomic.Pointer[Set]
	// firstSignature describes the files as they were just before the first load.
	firstSignature string
}

// Load loads the hooks directory. If that fails it falls back on the last set that did load, so that a restart does
// not turn a bad edit into no policy at all.
func Load(deps Deps) (*Loader, error) {
	l := &Loader{Deps: deps}
	l.firstSignature = l.signature()
	err := l.reload()
	if err == nil {
		return l, nil
	}
	last, found := l.readLastGood()
	if !found || l.install(last) != nil {
		return nil, err
	}
	l.recordLoadError(err)
	return l, nil
}

// Current returns the hooks in force.
func (l *Loader) Current() *Set { return l.current.Load() }

// Close stops the workers of the hooks in force.
func (l *Loader) Close() { l.Current().Close() }

// Watch reloads the hooks when their files or their limits change, until ctx ends. It waits for the files to stop
// changing, so that a set which is being copied in is loaded whole.
func (l *Loader) Watch(ctx context.Context) {
	tried := l.firstSignature
	previous := tried
	for ; ctx.Err() == nil; syncx.Sleep(ctx, pollInterval) {
		current := l.signature()
		if current == previous && current != tried {
			if err := l.reload(); err != nil {
				l.recordLoadError(err)
			}
			tried = current
		}
		previous = current
	}
}

// Open starts workers for some hooks, without putting those in force. If the head runs as root, the workers run as
// server.hook_user, who should be able to do nothing else.
func (l *Loader) Open(files model.HookSet) (*lua.Hooks, error) {
	cfg := l.Config.Get()
	load := lua.Load{Set: files, Limits: cfg.Limits.HookLimits(false), Simulated: cfg.Server.IsRehearsal()}
	if os.Geteuid() == 0 && slices.ContainsFunc(files.Files, lua.IsHook) {
		account, err := l.Users.ByName(cfg.Server.HookUser)
		if err != nil || account.UID == 0 || account.GID == 0 {
			return nil, errors.Join(errors.New("server.hook_user must be a user other than root"), err)
		}
		load.User = &lua.Identity{UID: int(account.UID), GID: int(account.GID)}
	}
	return lua.Open(load, nil, l.Log)
}

// signature returns a text that changes when the hooks must be reloaded.
func (l *Loader) signature() string {
	return fmt.Sprint(l.Config.Get().Limits, config.HooksSignature(config.HooksDir(l.Config.Dir())))
}

// reload puts the hooks directory in force, and saves a copy of it.
func (l *Loader) reload() error {
	dir := config.HooksDir(l.Config.Dir())
	last, _ := l.readLastGood()
	if !system.IsDir(dir) && slices.ContainsFunc(last.Files, lua.IsHook) {
		return fmt.Errorf("%s is missing; for no hooks, make an empty directory", dir)
	}
	files, err := config.ReadHooks(dir, true)
	if err != nil {
		return err
	}
	if err := l.install(files); err != nil {
		return err
	}
	if err := l.writeLastGood(files); err != nil {
		l.Log.Error("cannot keep a copy of the hooks", "error", err)
	}
	return nil
}

// install puts some hooks in force. If they are in force already, it only clears the load error.
func (l *Loader) install(files model.HookSet) error {
	old := l.Current()
	limits := l.Config.Get().Limits
	if old != nil && old.Version == files.Version() &&
		old.Limits == limits.HookLimits(false) && old.ForNodes.Limits == limits.HookLimits(true) {
		same := *old
		same.LoadError = ""
		l.current.Store(&same)
		return nil
	}
	opened, err := l.Open(files)
	if err != nil {
		return err
	}
	next := &Set{
		Hooks:    opened,
		LoadedAt: model.At(time.Now()),
		ForNodes: &model.NodeHooks{Version: opened.Version, Limits: limits.HookLimits(true)},
	}
	for _, handler := range opened.Handlers {
		if handler.Event.OnNodes() {
			next.ForNodes.HookSet = files
			next.ForNodes.Events = append(next.ForNodes.Events, handler.Event)
		}
	}
	if old != nil {
		next.EndedWithoutHook = old.EndedWithoutHook
		if !old.Handles(model.OnJobEnd) {
			next.EndedWithoutHook = l.EndedJobs()
		}
	}
	l.current.Store(next)
	if old != nil {
		old.Close()
	}
	if old != nil || len(opened.Handlers) > 0 {
		l.Log.Info("hooks loaded", "version", opened.Version, "handlers", len(opened.Handlers))
	}
	l.OnChange()
	return nil
}

func (l *Loader) recordLoadError(err error) {
	next := *l.Current()
	next.LoadError = err.Error()
	l.current.Store(&next)
	l.Log.Error("keeping the last good hooks", "error", err)
}
