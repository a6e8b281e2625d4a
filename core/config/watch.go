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

// Live is the last good version of the configuration.
type Live struct {
	files   []string
	current atomic.Pointer[Config]
	notify  atomic.Pointer[func()]
}

// Open fails on a bad file, because there is no earlier version to keep.
func Open(files ...string) (*Live, error) {
	c, err := Load(files...)
	if err != nil {
		return nil, err
	}
	live := &Live{files: files}
	live.current.Store(c)
	return live, nil
}

// Dir is the directory of the first file.
func (l *Live) Dir() string { return filepath.Dir(l.files[0]) }

// Get returns a version that will not change.
func (l *Live) Get() *Config { return l.current.Load() }

// OnReload names the one function that is told of each new version. It must not block.
func (l *Live) OnReload(notify func()) { l.notify.Store(&notify) }

// Watch reloads each second, and at once on a signal, until ctx ends.
func (l *Live) Watch(ctx context.Context, now <-chan os.Signal, log *slog.Logger) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var complaint string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-now:
			complaint = ""
		}
		next, err := Load(l.files...)
		if err == nil {
			complaint = l.adopt(next, complaint, log)
		} else if err.Error() != complaint {
			complaint = err.Error()
			log.Error("keeping the last good configuration", "error", err)
		}
	}
}

func (l *Live) adopt(next *Config, lastComplaint string, log *slog.Logger) (complaint string) {
	old := l.Get()
	if next.Name != old.Name || next.StateDir != old.StateDir || next.Server != old.Server || next.Web.WebListener != old.Web.WebListener {
		if complaint = "name, state_dir, [server] and the listener of [web] change only at a restart"; complaint != lastComplaint {
			log.Warn(complaint)
		}
		next.Name, next.StateDir, next.Server, next.Web.WebListener = old.Name, old.StateDir, old.Server, old.Web.WebListener
	}
	if !reflect.DeepEqual(next, old) {
		l.current.Store(next)
		log.Info("configuration reloaded")
		if notify := l.notify.Load(); notify != nil {
			(*notify)()
		}
	}
	return complaint
}
