package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"time"
)

// Live is a configuration that is reloaded while a daemon runs. It holds the last version that was valid.
type Live struct {
	files   []string
	sandbox bool
	current atomic.Pointer[Config]
	notify  atomic.Pointer[func()]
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
	live.current.Store(c)
	return live, nil
}

func (l *Live) load() (*Config, error) {
	c, err := Load(l.files...)
	if err != nil {
		return nil, err
	}
	c.Server.sandbox = l.sandbox
	return c, nil
}

// Dir returns the configuration directory, which is that of the first file.
func (l *Live) Dir() string { return filepath.Dir(l.files[0]) }

// Get returns the current version, which is never changed in place.
func (l *Live) Get() *Config { return l.current.Load() }

// OnReload sets the one function that is called after each new version. It must not block.
func (l *Live) OnReload(notify func()) { l.notify.Store(&notify) }

// Watch reloads the files each second, and at once on a signal, until ctx ends. It logs a problem once, and again
// after each signal.
func (l *Live) Watch(ctx context.Context, now <-chan os.Signal, log *slog.Logger) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var warning string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-now:
			warning = ""
		}
		next, err := l.load()
		if err != nil {
			if err.Error() != warning {
				log.Error("keeping the last good configuration", "error", err)
			}
			warning = err.Error()
			continue
		}
		warning = l.adopt(next, warning, log)
	}
}

// adopt makes next the current version, except for the keys that change only at a restart. It returns the warning
// about those, if any, and logs it unless it is lastWarning.
func (l *Live) adopt(next *Config, lastWarning string, log *slog.Logger) (warning string) {
	old := l.Get()
	if next.Name != old.Name || next.StateDir != old.StateDir || next.Server != old.Server ||
		next.Web.WebListener != old.Web.WebListener {
		warning = "name, state_dir, [server] and the listener of [web] change only at a restart"
		if warning != lastWarning {
			log.Warn(warning)
		}
		next.Name = old.Name
		next.StateDir = old.StateDir
		next.Server = old.Server
		next.Web.WebListener = old.Web.WebListener
	}
	if !reflect.DeepEqual(next, old) {
		l.current.Store(next)
		log.Info("configuration reloaded")
		if notify := l.notify.Load(); notify != nil {
			(*notify)()
		}
	}
	return warning
}
