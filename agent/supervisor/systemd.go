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

// dialSystemd gives nil unless this process comes from one of its units, as root.
func dialSystemd() (*dbus.Conn, error) {
	if os.Getenv("INVOCATION_ID") == "" || os.Geteuid() != 0 {
		return nil, nil
	}
	return dbus.NewSystemdConnectionContext(context.Background())
}

// isShuttingDown is false if systemd does not say so in time.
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

// Baseline is the limits that a process has when no unit has changed them.
type Baseline []rlimit

// ReadBaseline asks systemd, so that jobs do not inherit the limits of the agent's unit. It is empty outside one.
func ReadBaseline() (baseline Baseline, err error) {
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
	// Locked memory is left out: a supervisor lifts that limit.
	for name, kind := range map[string]int{"CPU": unix.RLIMIT_CPU, "FSIZE": unix.RLIMIT_FSIZE, "DATA": unix.RLIMIT_DATA, "STACK": unix.RLIMIT_STACK,
		"CORE": unix.RLIMIT_CORE, "NOFILE": unix.RLIMIT_NOFILE, "AS": unix.RLIMIT_AS, "NPROC": unix.RLIMIT_NPROC} {
		hard, hardErr := read(name)
		soft, softErr := read(name + "Soft")
		if err := errors.Join(hardErr, softErr); err != nil {
			return nil, err
		}
		baseline = append(baseline, rlimit{kind, soft, hard})
	}
	return baseline, nil
}

// shedPrivileges gives up the agent's priority, and its shelter from the OOM killer.
func shedPrivileges() {
	// Both fail only for a process that has less already.
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 0)
	_ = os.WriteFile(ownOOMScore, []byte("0"), 0)
}
