package config

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"purser/core/model"
)

// Live is a configuration that is reloaded while a daemon runs. It holds the last version that was valid. On a head,
// the cluster's policy takes the place of the files' dialect and [scheduler].
type Live struct {
	files   []string
	sandbox bool
	current atomic.Pointer[Config]
	notify  atomic.Pointer[func()]
	onEdit  atomic.Pointer[func(signalled bool)]

	// mu guards the rest, and is held while current changes.
	mu sync.Mutex
	// onDisk is the last valid version of the files.
	onDisk *Config
	// lastRead is the result of the last reading of the files, which is used again while they are the same.
	lastRead reading
	// policy has the cluster's dialect and [scheduler]. It is nil until SetPolicy is called.
	policy *Config
	// policyText is the text of its [scheduler].
	policyText string
	// warnedOfRestart is true if the log has been told that the files have a change which needs a restart.
	warnedOfRestart bool
}

// reading is the result of loading files that had a text.
type reading struct {
	text   string
	config *Config
	err    error
}

// Open loads a configuration for a daemon. It fails on a bad file, because there is no earlier version to keep.
func Open(files ...string) (*Live, error) { return open(&Live{files: files}) }

// OpenSandbox is Open for a daemon of a sandbox. It is the only source of a Config whose IsSandbox is true.
func OpenSandbox(files ...string) (*Live, error) { return open(&Live{files: files, sandbox: true}) }

func open(live *Live) (*Live, error) {
	c, err := live.load()
	if err != nil {
		return nil, err
	}
	live.onDisk = c
	live.current.Store(c)
	return live, nil
}

// load loads the files, unless they are the same as last time. Parsing thousands of accounts takes too long to be done
// each second.
func (l *Live) load() (*Config, error) {
	text := l.text()
	if text == l.lastRead.text {
		return l.lastRead.config, l.lastRead.err
	}
	c, err := Load(l.files...)
	if err == nil {
		c.Server.sandbox = l.sandbox
	}
	if l.text() == text {
		l.lastRead = reading{text: text, config: c, err: err}
	}
	return c, err
}

// text returns a text that is the same only if the files' contents are. It is never empty.
func (l *Live) text() string {
	var text strings.Builder
	for _, file := range l.files {
		data, err := os.ReadFile(file)
		fmt.Fprintln(&text, len(data), err)
		text.Write(data)
	}
	return text.String()
}

// Dir returns the configuration directory, which is that of the first file.
func (l *Live) Dir() string { return filepath.Dir(l.files[0]) }

// Get returns the current version, which is never changed in place.
func (l *Live) Get() *Config { return l.current.Load() }

// OnReload sets the one function that is called after each new version. It must not block.
func (l *Live) OnReload(notify func()) { l.notify.Store(&notify) }

// OnPolicyEdit sets the one function that Watch calls after a signal, or when the files' dialect or [scheduler] has
// changed. The files' other changes come into force no later than when it returns.
func (l *Live) OnPolicyEdit(handle func(signalled bool)) { l.onEdit.Store(&handle) }

// Signature returns a text that changes when one of the files does. It reads none of them, so it is cheap.
func (l *Live) Signature() (signature string) {
	for _, file := range l.files {
		info, err := os.Stat(file)
		if err != nil {
			signature += fmt.Sprintln(err)
			continue
		}
		stat := info.Sys().(*syscall.Stat_t)
		signature += fmt.Sprintln(stat.Ino, stat.Size, stat.Ctim)
	}
	return signature
}

// ReadFiles returns what the files have now, without the cluster's policy. The next Apply puts that in force.
func (l *Live) ReadFiles() (*Config, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, err := l.load()
	if err != nil {
		return nil, err
	}
	l.onDisk = c
	return c, nil
}

// SetPolicy makes a policy's dialect and [scheduler] count instead of the files', from the next Apply on.
func (l *Live) SetPolicy(policy *model.SitePolicy) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.policy != nil && l.policy.Dialect == policy.Dialect && l.policyText == policy.Scheduler {
		return nil
	}
	scheduler, err := ReadScheduler(policy.Scheduler)
	if err != nil {
		return err
	}
	l.policy = &Config{Dialect: policy.Dialect, Scheduler: scheduler}
	l.policyText = policy.Scheduler
	return nil
}

// Watch reloads the files each second, and at once on a signal, until ctx ends. It logs a problem once, and again
// after each signal.
func (l *Live) Watch(ctx context.Context, now <-chan os.Signal, log *slog.Logger) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var warning string
	previous := l.Get()
	for {
		signalled := false
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-now:
			signalled = true
			warning = ""
			l.mu.Lock()
			l.warnedOfRestart = false
			l.mu.Unlock()
		}
		next, err := l.ReadFiles()
		if err != nil {
			if err.Error() != warning {
				log.Error("keeping the last good configuration", "error", err)
			}
			warning = err.Error()
			continue
		}
		warning = ""
		if next == previous && !signalled {
			continue
		}
		isEdited := next.Dialect != previous.Dialect || !reflect.DeepEqual(next.Scheduler, previous.Scheduler)
		if handle := l.onEdit.Load(); handle != nil && (signalled || isEdited) {
			(*handle)(signalled)
		}
		previous = next
		l.Apply(log)
	}
}

// Apply puts the files as last read, and the policy, in force, except for the keys that change only at a restart. If
// that changes nothing, Get goes on returning the same pointer, on which the scheduler's caches depend.
func (l *Live) Apply(log *slog.Logger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.Get()
	next := *l.onDisk
	if l.policy != nil {
		next.Dialect = l.policy.Dialect
		next.Scheduler = l.policy.Scheduler
	}
	needsRestart := next.Name != old.Name || next.StateDir != old.StateDir || next.Server != old.Server ||
		next.Web.WebListener != old.Web.WebListener
	if needsRestart && !l.warnedOfRestart {
		log.Warn("name, state_dir, [server] and the listener of [web] change only at a restart")
	}
	l.warnedOfRestart = needsRestart
	next.Name = old.Name
	next.StateDir = old.StateDir
	next.Server = old.Server
	next.Web.WebListener = old.Web.WebListener
	if reflect.DeepEqual(&next, old) {
		return
	}
	l.current.Store(&next)
	log.Info("configuration reloaded")
	if notify := l.notify.Load(); notify != nil {
		(*notify)()
	}
}
