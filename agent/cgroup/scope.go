package cgroup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	"github.com/coreos/go-systemd/v22/util"
	bus "github.com/godbus/dbus/v5"

	"purser/core/platform/syncx"
)

// supervisorsLeaf is the child of the scope that holds the supervisors. A group with processes of its own cannot
// pass controllers on to its children.
const supervisorsLeaf = "supervisors"

// enterScope moves this process into a delegated systemd scope, and reports whether it did. If jobs were in the
// agent's own unit, systemd could not restart that while they ran.
func enterScope(name string) (bool, error) {
	if os.Geteuid() != 0 || !util.IsRunningSystemd() {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := dbus.NewSystemdConnectionContext(ctx)
	if err != nil {
		return false, fmt.Errorf("cannot reach systemd: %w", err)
	}
	defer conn.Close()
	// The scope ends with its last process, and other supervisors may be starting it right now.
	unit := name + ".scope"
	self := []uint32{uint32(os.Getpid())}
	for attempt := 0; ; attempt++ {
		err := conn.AttachProcessesToUnit(ctx, unit, "/"+supervisorsLeaf, self)
		if err != nil {
			err = startScope(ctx, conn, unit, self)
		}
		if err == nil {
			return true, enterLeaf(unit)
		}
		if attempt == 20 {
			return false, fmt.Errorf("cannot enter %s: %w", unit, err)
		}
		syncx.Sleep(ctx, 50*time.Millisecond)
	}
}

// startScope starts a transient scope with some processes in it.
func startScope(ctx context.Context, conn *dbus.Conn, unit string, pids []uint32) error {
	result := make(chan string, 1)
	_, err := conn.StartTransientUnitContext(ctx, unit, "fail", []dbus.Property{
		dbus.PropDescription("Purser's jobs"),
		dbus.PropPids(pids...),
		// At a shutdown, this order makes the agent stop taking jobs before they are killed, and has them killed
		// before their file systems go.
		dbus.PropBefore("purser-agent.service"),
		dbus.PropAfter("remote-fs.target", "network.target"),
		{Name: "Delegate", Value: bus.MakeVariant(true)},
		{Name: "TasksMax", Value: bus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: bus.MakeVariant("inactive-or-failed")},
	}, result)
	if err != nil {
		return err
	}
	select {
	case word := <-result:
		if word != "done" {
			return errors.New("systemd reports that starting it ended as " + word)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// enterLeaf moves this process from a scope's own group into its supervisorsLeaf.
func enterLeaf(unit string) error {
	own, err := ownDirs()
	for _, dir := range own {
		leaf := filepath.Join(dir, supervisorsLeaf)
		if filepath.Base(dir) == unit {
			err = errors.Join(err, os.MkdirAll(leaf, 0o755), writeFile(leaf, "cgroup.procs", strconv.Itoa(os.Getpid())))
		}
	}
	return err
}
