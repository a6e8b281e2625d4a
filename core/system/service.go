package system

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

const statusPace = 2 * time.Second

// Pulse returns a line of status once it has been through a daemon's work loop. It hangs if that does.
type Pulse func(context.Context) string

// Service is how the daemons of this process tell systemd that they serve.
type Service chan Pulse

// NewService has room for some daemons, each of which sends its Pulse once.
func NewService(daemons int) Service { return make(Service, daemons) }

// Report keeps systemd informed until ctx ends. Without systemd it does nothing.
func (s Service) Report(ctx context.Context) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	// Errors are left to systemd, which acts on the silence.
	notify := func(state string) { _, _ = daemon.SdNotify(false, state) }
	defer notify(daemon.SdNotifyStopping)
	var pulses []Pulse
	for len(pulses) < cap(s) {
		select {
		case pulse := <-s:
			pulses = append(pulses, pulse)
		case <-ctx.Done():
			return
		}
	}
	pace := statusPace
	if limit, _ := daemon.SdWatchdogEnabled(false); limit > 0 {
		pace = min(pace, limit/4)
	}
	for news := daemon.SdNotifyReady; ctx.Err() == nil; news = daemon.SdNotifyWatchdog {
		var lines []string
		for _, pulse := range pulses {
			lines = append(lines, pulse(ctx))
		}
		notify(news + "\nSTATUS=" + strings.ReplaceAll(strings.Join(lines, "; "), "\n", " "))
		Pause(ctx, pace)
	}
}

// Probe is taken by a loop whenever it is free to.
type Probe chan struct{}

// Pass returns when the loop has come round, or ctx has ended.
func (p Probe) Pass(ctx context.Context) {
	select {
	case p <- struct{}{}:
	case <-ctx.Done():
	}
}
