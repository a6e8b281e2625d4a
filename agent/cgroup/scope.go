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

	"purser/core/system"
)

// supervisorsLeaf keeps processes out of the scope's own group, which could otherwise pass on no controller.
const supervisorsLeaf = "supervisors"

// enterScope moves this process into a delegated scope. Were jobs below the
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
	unit, self := name+".scope", []uint32{uint32(os.Getpid())}
	for attempt := 0; ; attempt++ {
		if err = conn.AttachProcessesToUnit(ctx, unit, "/"+supervisorsLeaf, self); err != nil {
			err = startScope(ctx, conn, unit, self)
		}
		if err == nil {
			return true, enterLeaf(unit)
		} else if attempt == 20 {
			return false, fmt.Errorf("cannot enter %s: %w", unit, err)
		}
		system.Pause(ctx, 50*time.Millisecond)
	}
}

func startScope(ctx context.Context, conn *dbus.Conn, unit string, pids []uint32) error {
	result := make(chan string, 1)
	_, err := conn.StartTransientUnitContext(ctx, unit, "fail", []dbus.Property{
		dbus.PropDescription("Purser's jobs"), dbus.PropPids(pids...),
		// At a shutdown, the agent thus stops taking jobs before they are ended, and they end before their file systems go.
		dbus.PropBefore("purser-agent.service"), dbus.PropAfter("remote-fs.target", "network.target"),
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
			return errors.New("its start is " + word)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func enterLeaf(unit string) error {
	own, err := ownDirs()
	for _, dir := range own {
		if leaf := filepath.Join(dir, supervisorsLeaf); filepath.Base(dir) == unit {
			err = errors.Join(err, os.MkdirAll(leaf, 0o755), write(leaf, "cgroup.procs", strconv.Itoa(os.Getpid())))
		}
	}
	return err
}
