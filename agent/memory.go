package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/agent/supervisor"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
)

const (
	memoryCheckInterval = time.Second
	// overcommitCheckInterval applies while the jobs without a booking hold memory that others have booked.
	overcommitCheckInterval = 200 * time.Millisecond

	megabyte = 1 << 20
)

// memoryGuard protects the memory that jobs have booked, which is what they asked for with -l mem. It keeps the jobs
// without a booking from growing into that memory, and takes back what they hold of it when it is needed. With a memory
// controller the kernel does so too, however fast a job grows.
type memoryGuard struct {
	// capacity is the memory that the head lets jobs book. It is nil until the head has sent a desired state.
	capacity atomic.Pointer[int64]
	// enforceMu is held while the limits are worked out and set, which the kernel may take long over.
	enforceMu sync.Mutex
	// allowance is what the jobs without a booking may hold together. enforceMu guards it.
	allowance int64
	// overcommitted is true while the jobs without a booking hold memory that is booked.
	overcommitted atomic.Bool

	mu   sync.Mutex
	runs map[model.RunID]*guardedRun
}

// guardedRun is a run as the memoryGuard sees it.
type guardedRun struct {
	id     model.RunID
	owner  uint32
	booked int64
	// started is zero for a run that an earlier agent launched.
	started time.Time
	// supervisorPID is zero if the run's record lacks it.
	supervisorPID int
	// evictions has room for one warning and one order to kill, so a send never blocks.
	evictions chan supervisor.Eviction

	// enforceMu guards the fields below.

	evicted bool
	// resident is the memory that the run held when it was last measured.
	resident int64
	// residentWhenWarned is what the run held at its last warning, and bookedWhenWarned the sum of all bookings then.
	residentWhenWarned, bookedWhenWarned int64
}

// add starts to guard a run.
func (g *memoryGuard) add(record supervisor.Record, started time.Time) {
	run := &guardedRun{
		id:            record.Run,
		booked:        record.Resources.Amounts.Mem,
		started:       started,
		supervisorPID: record.SupervisorPID,
		evictions:     make(chan supervisor.Eviction, 2),
	}
	if record.Account != nil {
		run.owner = record.Account.UID
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.runs[record.Run] = run
}

func (g *memoryGuard) remove(run model.RunID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.runs, run)
}

// evictions returns the channel of a run's evictions, or nil if the run is not guarded.
func (g *memoryGuard) evictions(run model.RunID) <-chan supervisor.Eviction {
	g.mu.Lock()
	defer g.mu.Unlock()
	if guarded := g.runs[run]; guarded != nil {
		return guarded.evictions
	}
	return nil
}

// tally returns the sum of the bookings, the runs that have one, and the runs that have none.
func (g *memoryGuard) tally() (booked int64, bookedRuns, unbooked []*guardedRun) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, run := range g.runs {
		booked += run.booked
		if run.booked == 0 {
			unbooked = append(unbooked, run)
		} else {
			bookedRuns = append(bookedRuns, run)
		}
	}
	return booked, bookedRuns, unbooked
}

// memoryMargin returns the slack that the guard works with, which is a small part of the node's memory.
func memoryMargin(capacity int64) int64 { return max(capacity/32, 16*megabyte) }

// unbookedRoom returns the memory that is left for the jobs without a booking. That is never less than the margin,
// because such a job may be sent to a node that is fully booked. If the node then runs short, the kernel kills that
// job first.
func unbookedRoom(capacity, booked int64) int64 {
	return max(capacity-booked, memoryMargin(capacity)) / megabyte * megabyte
}

// nextAllowance returns the next limit for the jobs without a booking. If they hold more than their room, they may
// keep it, with a margin for file cache. Above the room the limit only ever falls, so that they cannot creep up by
// a margin at a time.
func nextAllowance(last, room, held, capacity int64) int64 {
	return max(room, lowestLimit(last, held+memoryMargin(capacity))) / megabyte * megabyte
}

// guardMemory enforces the bookings at intervals, until ctx ends. That also frees, within a second, what was booked by
// a job that has ended.
func (a *agent) guardMemory(ctx context.Context) {
	for ctx.Err() == nil {
		if a.memory.overcommitted.Load() {
			syncx.Sleep(ctx, overcommitCheckInterval)
		} else {
			syncx.Sleep(ctx, memoryCheckInterval)
		}
		_ = a.enforceBookings() // Only a launch depends on the result.
	}
}

// enforceBookings limits the jobs without a booking, and warns or evicts those that hold memory which others have
// booked. It fails if the kernel's limits cannot be set.
func (a *agent) enforceBookings() error {
	g := &a.memory
	node := a.node.Load()
	g.enforceMu.Lock()
	defer g.enforceMu.Unlock()
	g.overcommitted.Store(false)
	bookable := g.capacity.Load()
	booked, bookedRuns, unbooked := g.tally()
	if bookable == nil || node.healthCheckPending || len(bookedRuns)+len(unbooked) == 0 {
		return nil
	}
	capacity := node.usableMemory(*bookable)
	room := unbookedRoom(capacity, booked)
	if booked > 0 {
		a.reclaimSharedMemory(room, bookedRuns, unbooked)
	}
	parent := node.parentCgroup
	confined := parent.LimitsMemory() && a.nodeConfig(node).AlwaysConfines()

	// Find what the jobs without a booking hold, and set their allowance.
	var held int64
	var limitErr error
	switch {
	case confined:
		held, _ = parent.Unbooked().Memory()
		g.allowance = nextAllowance(parent.Unbooked().MemoryLimit(), room, held, capacity)
		// Running jobs keep their bookings if the node is made smaller.
		all := max(capacity, min(booked, node.usableMemory(booked)))
		limitErr = setMemoryLimits(parent, all, g.allowance)
	case booked == 0:
		g.allowance = 0
	default:
		held = sampleProcesses(unbooked, room)
		g.allowance = nextAllowance(g.allowance, room, held, capacity)
	}
	if booked == 0 || len(unbooked) == 0 || held <= capacity-booked {
		return limitErr
	}
	g.overcommitted.Store(held > room)

	// They hold memory that is booked. Find how much of their bookings the other jobs use.
	var used int64
	if confined {
		sampleGroups(unbooked, parent.Unbooked())
		used = sampleGroups(bookedRuns, parent)
		// A job may have freed its memory since the first reading, and the others must not be evicted for that memory.
		stillHeld, _ := parent.Unbooked().Memory()
		held = min(held, stillHeld)
	} else {
		used = sampleProcesses(bookedRuns, capacity-held-memoryMargin(capacity))
	}
	if !confined && held > g.allowance {
		evictRuns(unbooked, held-g.allowance, false)
		return nil
	}
	warnRuns(unbooked, booked)
	// Acting a little before the kernel would means that the largest job is killed, rather than the largest process.
	needed := min(booked, used+min(used, memoryMargin(capacity)))
	evictRuns(unbooked, held-unbookedRoom(capacity, needed), true)
	return limitErr
}

// setMemoryLimits sets the kernel's limits on all jobs together, and on those without a booking. Killing a job does not
// free its files in memory, so the small amount of those that may stay on a full node is added to the first limit,
// rather than taken out of a booking.
func setMemoryLimits(parent *cgroup.Group, all, unbooked int64) error {
	files := max(parent.Unbooked().SharedMemory(), min(parent.SharedMemory(), memoryMargin(all)))
	allErr := parent.SetMemoryLimit((all + files) / megabyte * megabyte)
	unbookedErr := parent.Unbooked().SetMemoryLimit(unbooked)
	for _, err := range []error{allErr, unbookedErr} {
		// Version 1 refuses a limit below what is in use, so a later check sets it. And if systemd's scope is missing,
		// there is no job to limit.
		if err != nil && !errors.Is(err, syscall.EBUSY) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// warnRuns tells the runs' supervisors, once for each change in the bookings, that a kill by the kernel may not be
// their jobs' fault.
func warnRuns(runs []*guardedRun, booked int64) {
	for _, run := range runs {
		if run.bookedWhenWarned != booked && !run.evicted && len(run.evictions) == 0 {
			run.bookedWhenWarned = booked
			run.residentWhenWarned = run.resident
			run.evictions <- supervisor.Eviction{Run: run.id, Warning: true}
		}
	}
}

// evictRuns kills runs until excess bytes are freed. If other jobs need the memory it kills the largest, and
// otherwise those that have grown most.
func evictRuns(runs []*guardedRun, excess int64, needed bool) {
	size := func(run *guardedRun) int64 {
		if needed {
			return run.resident
		}
		return run.resident - run.residentWhenWarned
	}
	for _, run := range runs {
		if run.evicted {
			excess -= run.resident
		}
	}
	slices.SortFunc(runs, func(a, b *guardedRun) int { return cmp.Compare(size(b), size(a)) })
	for _, run := range runs {
		if excess > 0 && !run.evicted && run.resident > 0 {
			run.evicted = true
			excess -= run.resident
			run.evictions <- supervisor.Eviction{Run: run.id, Resident: run.resident, Needed: needed}
		}
	}
}

// sampleGroups measures each run by its cgroup, and returns the sum.
func sampleGroups(runs []*guardedRun, parent *cgroup.Group) (total int64) {
	for _, run := range runs {
		run.resident, _ = parent.Child(supervisor.FileName(run.id)).Memory()
		total += run.resident
	}
	return total
}

// sampleProcesses measures each run by the processes below its supervisor, and returns the sum. A sum within room
// may be too high.
func sampleProcesses(runs []*guardedRun, room int64) int64 {
	if len(runs) == 0 {
		return 0
	}
	children := map[int][]system.Process{}
	for _, process := range system.Processes() {
		children[process.Parent] = append(children[process.Parent], process)
	}
	processes := make([][]system.Process, len(runs))
	for i, run := range runs {
		if run.supervisorPID == 0 {
			continue
		}
		found := children[run.supervisorPID]
		for next := 0; next < len(found); next++ {
			found = append(found, children[found[next].PID]...)
			delete(children, found[next].PID)
		}
		processes[i] = found
	}
	sum := func(size func(system.Process) int64) (total int64) {
		for i, run := range runs {
			run.resident = 0
			for _, process := range processes[i] {
				run.resident += size(process)
			}
			total += run.resident
		}
		return total
	}
	// RSS is quick to read, but counts a shared page once for each process. PSS is read only if that could matter.
	if total := sum(func(p system.Process) int64 { return p.RSS }); total <= room {
		return total
	}
	return sum(system.Process.PSS)
}
