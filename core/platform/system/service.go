package system

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"purser/core/platform/syncx"
)

const statusInterval = 2 * time.Second

// HealthCheck waits for a daemon's work loop to respond, and returns a line of status. It hangs if the loop does, so
// that systemd's watchdog fires.
type HealthCheck func(context.Context) string

// Service reports the health of this process's daemons to systemd. Each daemon sends it one HealthCheck when it is
// ready.
type Service chan HealthCheck

// NewService returns a Service that waits for a number of daemons to be ready.
func NewService(daemons int) Service { return make(Service, daemons) }

// Report keeps systemd informed until ctx ends. Without systemd it does nothing.
func (s Service) Report(ctx context.Context) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	// Errors are left to systemd, which acts on the silence.
	notify := func(state string) { _, _ = daemon.SdNotify(false, state) }
	defer notify(daemon.SdNotifyStopping)
	var checks []HealthCheck
	for len(checks) < cap(s) {
		select {
		case check := <-s:
			checks = append(checks, check)
		case <-ctx.Done():
			return
		}
	}
	interval := statusInterval
	if limit, _ := daemon.SdWatchdogEnabled(false); limit > 0 {
		interval = min(interval, limit/4)
	}
	for state := daemon.SdNotifyReady; ctx.Err() == nil; state = daemon.SdNotifyWatchdog {
		var lines []string
		for _, check := range checks {
			lines = append(lines, check(ctx))
		}
		notify(state + "\nSTATUS=" + strings.ReplaceAll(strings.Join(lines, "; "), "\n", " "))
		syncx.Sleep(ctx, interval)
	}
}
