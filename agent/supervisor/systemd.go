package supervisor

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sys/unix"
)

// dialSystemd connects to systemd. It returns nil unless this process runs as root and comes from one of its units.
func dialSystemd() (*dbus.Conn, error) {
	if os.Getenv("INVOCATION_ID") == "" || os.Geteuid() != 0 {
		return nil, nil
	}
	return dbus.NewSystemdConnectionContext(context.Background())
}

// isShuttingDown reports whether systemd is shutting the node down. It is false if systemd does not answer in time.
func isShuttingDown() bool {
	conn, _ := dialSystemd()
	if conn == nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	state, err := conn.SystemStateContext(ctx)
	return err == nil && state.Value.Value() == "stopping"
}

// SystemdLimits is the resource limits that a process has when no unit has changed them.
type SystemdLimits []rlimit

// ReadSystemdLimits asks systemd for its default limits, so that jobs need not inherit those of the agent's unit. It
// returns none outside a unit.
func ReadSystemdLimits() (SystemdLimits, error) {
	conn, err := dialSystemd()
	if conn == nil {
		return nil, err
	}
	defer conn.Close()
	read := func(property string) (uint64, error) {
		text, err := conn.GetManagerProperty("DefaultLimit" + property)
		if err != nil {
			return 0, err
		}
		return strconv.ParseUint(strings.TrimPrefix(text, "@t "), 10, 64)
	}
	var limits SystemdLimits
	for name, kind := range systemdLimitNames {
		hard, hardErr := read(name)
		soft, softErr := read(name + "Soft")
		if err := errors.Join(hardErr, softErr); err != nil {
			return nil, err
		}
		limits = append(limits, rlimit{kind, soft, hard})
	}
	return limits, nil
}

// resetPriorities gives up the agent's scheduling priority, and its protection from the OOM killer.
func resetPriorities() {
	// Both fail only for a process that has less already.
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 0)
	_ = os.WriteFile(ownOOMScoreFile, []byte("0"), 0)
}

// systemdLimitNames maps systemd's names for limits to the kernel's. Locked memory is left out, because a supervisor
// lifts that limit.
var systemdLimitNames = map[string]int{
	"CPU":    unix.RLIMIT_CPU,
	"FSIZE":  unix.RLIMIT_FSIZE,
	"DATA":   unix.RLIMIT_DATA,
	"STACK":  unix.RLIMIT_STACK,
	"CORE":   unix.RLIMIT_CORE,
	"NOFILE": unix.RLIMIT_NOFILE,
	"AS":     unix.RLIMIT_AS,
	"NPROC":  unix.RLIMIT_NPROC,
}
