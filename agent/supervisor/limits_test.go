package supervisor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/json"
	"purser/core/protocol"
	"purser/core/protocol/stream"
)

const megabyte = 1 << 20

func TestRlimitsOfTheJobAndTheSiteOverrideSystemds(t *testing.T) {
	j := newTestJob(t)
	j.Settings.Rlimits.Core = new(config.Rlimit(100))
	setResource(j, resource.ProcessCPUTime, resource.Duration, 60)
	setResource(j, resource.FileSize, resource.Size, 4096)
	j.SystemdLimits = SystemdLimits{{unix.RLIMIT_CORE, 0, 0}, {unix.RLIMIT_FSIZE, 1, 1}, {unix.RLIMIT_NPROC, 10, 20}}
	want := []rlimit{
		{unix.RLIMIT_CPU, 60, 61},
		{unix.RLIMIT_FSIZE, 4096, 4096},
		{unix.RLIMIT_CORE, 100, 100},
		{unix.RLIMIT_NPROC, 10, 20},
	}
	got := j.rlimits()
	slices.SortFunc(got, func(a, b rlimit) int { return a.Resource - b.Resource })
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSystemdsLimitsAreRaisedToThoseOfPBS(t *testing.T) {
	const unlimited = uint64(config.Unlimited)
	for _, c := range []struct{ systemd, want rlimit }{
		{rlimit{unix.RLIMIT_STACK, 8 * megabyte, unlimited}, rlimit{unix.RLIMIT_STACK, unlimited, unlimited}},
		{rlimit{unix.RLIMIT_NOFILE, 1024, 524288}, rlimit{unix.RLIMIT_NOFILE, 32768, 524288}},
		{rlimit{unix.RLIMIT_NOFILE, 1024, 4096}, rlimit{unix.RLIMIT_NOFILE, 32768, 32768}},
		{rlimit{unix.RLIMIT_NOFILE, 65536, 524288}, rlimit{unix.RLIMIT_NOFILE, 65536, 524288}},
	} {
		j := newTestJob(t)
		j.SystemdLimits = SystemdLimits{c.systemd}
		if got := j.rlimits(); !slices.Equal(got, []rlimit{c.want}) {
			t.Errorf("from %v: got %v, want %v", c.systemd, got, c.want)
		}
	}
}

func TestTaskCannotRaiseAHardLimit(t *testing.T) {
	umask := syscall.Umask(0o022)
	defer syscall.Umask(umask)
	request := enterRequest{
		Limits: []rlimit{{unix.RLIMIT_CPU, 60, 61}, {unix.RLIMIT_FSIZE, 100, 100}},
		Inherited: &stream.Inherited{
			Umask: 0o022,
			Limits: []stream.Limit{
				{Resource: unix.RLIMIT_CPU, Soft: 500, Hard: 900},
				{Resource: unix.RLIMIT_FSIZE, Soft: 10, Hard: 20},
			},
		},
	}
	request.inherit()
	want := []rlimit{{unix.RLIMIT_CPU, 61, 61}, {unix.RLIMIT_FSIZE, 10, 20}}
	if !slices.Equal(request.Limits, want) {
		t.Errorf("got %v, want %v", request.Limits, want)
	}
}

func TestMemoryLimitsOfOneNode(t *testing.T) {
	// This node has 2 of the job's 8 cores. Of the others, one books 100 bytes for 2 cores, and one books nothing.
	for name, c := range map[string]struct {
		booked, vmem, memLimit int64
		memory, swap           int64
		resource               string
	}{
		"no limit":                 {resource: resource.Mem},
		"booking":                  {booked: 100, memory: 100, resource: resource.Mem},
		"vmem adds swap":           {booked: 100, vmem: 1200, memory: 100, swap: 200, resource: resource.VMem},
		"vmem below the booking":   {booked: 100, vmem: 200, memory: 50, resource: resource.VMem},
		"vmem alone":               {vmem: 800, memory: 200, resource: resource.VMem},
		"mem_limit, less bookings": {memLimit: 700, memory: 200, resource: resource.Mem},
	} {
		j := newTestJob(t)
		j.NodeResources[0].Amounts.Mem = c.booked
		addNode(j, "n2", 2, 100)
		addNode(j, "n3", 4, 0)
		setResource(j, resource.VMem, resource.Size, c.vmem)
		setResource(j, resource.MemLimit, resource.Size, c.memLimit)
		if memory, swap := j.memoryLimits(); memory != c.memory || swap != c.swap || j.memoryName() != c.resource {
			t.Errorf("%s: %s is %d, with %d of swap", name, j.memoryName(), memory, swap)
		}
	}
}

func TestWhoIsBlamedForAKillInTheCgroup(t *testing.T) {
	for name, c := range map[string]struct {
		booked, peak int64
		warned       bool
		want         model.Cause
	}{
		"at its booking":         {booked: 100 * megabyte, peak: 99 * megabyte, want: model.OverMemory},
		"well within it":         {booked: 100 * megabyte, peak: 10 * megabyte, want: model.Lost},
		"without a booking":      {peak: 10 * megabyte, want: model.OverMemory},
		"after others booked it": {peak: 10 * megabyte, warned: true, want: model.Lost},
	} {
		j := newTestJob(t)
		j.NodeResources[0].Amounts.Mem = c.booked
		dir := t.TempDir()
		check(t, json.Unmarshal(fmt.Appendf(nil, `{"v2": true, "dirs": {"memory": %q}}`, dir), &j.group))
		if err := j.outOfMemory(); err != nil {
			t.Errorf("%s: before the kill: %v", name, err)
		}
		check(t, os.WriteFile(dir+"/memory.peak", fmt.Append(nil, c.peak), 0o600))
		if c.warned {
			j.handleMemoryWarning()
		}
		check(t, os.WriteFile(dir+"/memory.events", []byte("oom_kill 1\n"), 0o600))
		if got := outcomeOf(j.outOfMemory()); got.Cause != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestEviction(t *testing.T) {
	for eviction, want := range map[Eviction]model.Cause{
		{Needed: true}:  model.Lost,
		{Needed: false}: model.OverMemory,
		{Warning: true}: model.Exited,
	} {
		j := newTestJob(t)
		j.evict(eviction)
		j.evict(eviction) // A second must not block.
		if got := outcomeOf(context.Cause(j.stopped)).Cause; got != want {
			t.Errorf("%+v: got %s, want %s", eviction, got, want)
		}
	}
}

func TestWalltimeFollowsQalterAndSistersWaitLonger(t *testing.T) {
	j := newTestJob(t)
	setResource(j, resource.Walltime, resource.Duration, 60)
	if got := j.walltime(); got != time.Minute {
		t.Errorf("as submitted: %v", got)
	}
	j.control.Set(protocol.RunControl{Walltime: 120})
	if got := j.walltime(); got != 2*time.Minute {
		t.Errorf("after qalter: %v", got)
	}
	j.Index = 1
	if got := j.walltime(); got != 2*time.Minute+j.killDelay()+sisterGrace {
		t.Errorf("on a sister: %v", got)
	}
}

func TestClockStandsStillWhilePaused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter
		m.resume() // Nothing has started yet.
		time.Sleep(time.Hour)
		m.started = true
		m.resume()
		time.Sleep(2 * time.Second)
		m.pause()
		time.Sleep(time.Hour)
		m.resume()
		time.Sleep(time.Second)
		if got := m.wall(); got != 3*time.Second {
			t.Errorf("got %v", got)
		}
	})
}
