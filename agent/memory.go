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
	"purser/core/system"
)

const (
	// Memory is checked more often while jobs without a booking hold some that is booked.
	usualCheck, closeCheck = time.Second, 200 * time.Millisecond
	megabyte               = 1 << 20
)

// memoryGuard keeps the jobs that book no memory from growing into what others have booked, and takes back what they
// hold of it when that is needed. With a memory controller the kernel does so too, however fast a job grows.
type memoryGuard struct {
	// capacity is the node's memory as the head books it. It is nil until the head has spoken.
	capacity atomic.Pointer[int64]
	// enforcing is held while the limit is worked out and set, which the kernel may take long over.
	enforcing sync.Mutex
	// allowance is what the jobs without a booking may hold together. It belongs to whoever holds enforcing.
	allowance int64
	// overlap is true while they hold memory that is booked.
	overlap atomic.Bool

	mu   sync.Mutex
	runs map[model.RunID]*guardedRun
}

type guardedRun struct {
	run    model.RunID
	booked int64
	// supervisor is a process id, or zero for a run of an earlier release.
	supervisor int
	// eviction has room for a warning and for the order to kill.
	eviction chan supervisor.Eviction
	// The rest belongs to whoever holds enforcing.
	evicted  bool
	resident int64
	// kept is what the run held at its last warning, and warnedOf the sum of the bookings then.
	kept, warnedOf int64
}

func (g *memoryGuard) add(record supervisor.Record) {
	run := &guardedRun{
		run: record.Run, booked: record.Share.Amounts.Mem, supervisor: record.SupervisorPID,
		eviction: make(chan supervisor.Eviction, 2),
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

// evictions is nil for a run that is not guarded.
func (g *memoryGuard) evictions(run model.RunID) <-chan supervisor.Eviction {
	g.mu.Lock()
	defer g.mu.Unlock()
	if guarded := g.runs[run]; guarded != nil {
		return guarded.eviction
	}
	return nil
}

// tally gives the sum of the bookings, the runs that have one, and the runs that have none.
func (g *memoryGuard) tally() (booked int64, bookers, unbooked []*guardedRun) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, run := range g.runs {
		booked += run.booked
		if run.booked == 0 {
			unbooked = append(unbooked, run)
		} else {
			bookers = append(bookers, run)
		}
	}
	return booked, bookers, unbooked
}

// margin is a small part of a node's memory.
func margin(capacity int64) int64 { return max(capacity/32, 16*megabyte) }

// unbookedRoom is never less than the margin, because a job that books nothing may be sent to a node
// that is fully booked. If the node then runs short, the kernel kills such a job first.
func unbookedRoom(capacity, booked int64) int64 {
	return max(capacity-booked, margin(capacity)) / megabyte * megabyte
}

// nextAllowance lets jobs that are over their share keep what they hold, with a margin for file cache.
// Above the share it only ever falls, so they cannot creep up by a margin at a time.
func nextAllowance(last, share, held, capacity int64) int64 {
	return max(share, lowestLimit(last, held+margin(capacity))) / megabyte * megabyte
}

// guardMemory also gives back, within a second, what was booked by a job that has ended.
func (a *agent) guardMemory(ctx context.Context) {
	for ctx.Err() == nil {
		if a.bookings.overlap.Load() {
			system.Pause(ctx, closeCheck)
		} else {
			system.Pause(ctx, usualCheck)
		}
		_ = a.enforceBookings() // Only a start depends on the result.
	}
}

// enforceBookings fails if the kernel's limits cannot be set.
func (a *agent) enforceBookings() error {
	g, m := &a.bookings, a.machine.Load()
	g.enforcing.Lock()
	defer g.enforcing.Unlock()
	g.overlap.Store(false)
	bookable := g.capacity.Load()
	booked, bookers, unbooked := g.tally()
	if bookable == nil || m.checking || len(bookers)+len(unbooked) == 0 {
		return nil
	}
	capacity := m.usableMemory(*bookable)
	share := unbookedRoom(capacity, booked)
	confined := m.parent.LimitsMemory() && a.site(m).AlwaysConfines()

	var held int64
	var err error
	switch {
	case confined:
		held, _ = m.parent.Unbooked().Memory()
		g.allowance = nextAllowance(m.parent.Unbooked().Limit(), share, held, capacity)
		// Running jobs keep their bookings if the node is made smaller.
		err = bound(m.parent, max(capacity, min(booked, m.usableMemory(booked))), g.allowance)
	case booked == 0:
		g.allowance = 0
	default:
		held = sampleProcesses(unbooked, share)
		g.allowance = nextAllowance(g.allowance, share, held, capacity)
	}
	if booked == 0 || len(unbooked) == 0 || held <= capacity-booked {
		return err
	}
	g.overlap.Store(held > share)

	var used int64
	if confined {
		sampleGroups(unbooked, m.parent.Unbooked())
		used = sampleGroups(bookers, m.parent)
	} else {
		used = sampleProcesses(bookers, capacity-held-margin(capacity))
	}
	if !confined && held > g.allowance {
		evict(unbooked, held-g.allowance, false)
		return nil
	}
	warn(unbooked, booked)
	// Acting a little before the kernel would lets the choice be of the largest job, and not the largest process.
	needed := min(booked, used+min(used, margin(capacity)))
	evict(unbooked, held-unbookedRoom(capacity, needed), true)
	return err
}

// bound sets the kernel's limits on all jobs, and on those without a booking. A kill does not free the files that
// the latter have in memory, so these come on top of the first limit, and not out of a booking.
func bound(parent *cgroup.Group, all, unbooked int64) error {
	files := parent.Unbooked().SharedMemory()
	for _, err := range []error{parent.Bound((all + files) / megabyte * megabyte), parent.Unbooked().Bound(unbooked)} {
		// Version 1 refuses a limit below what is in use, until a later check. Without the scope there is no job.
		if err != nil && !errors.Is(err, syscall.EBUSY) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// warn tells the supervisors, once for each change in the bookings, that a kill may not be their jobs' fault.
func warn(runs []*guardedRun, booked int64) {
	for _, run := range runs {
		if run.warnedOf != booked && !run.evicted && len(run.eviction) == 0 {
			run.warnedOf, run.kept = booked, run.resident
			run.eviction <- supervisor.Eviction{Run: run.run, Warning: true}
		}
	}
}

// evict kills runs until excess is freed: the largest if others need the memory, or else those that have grown most.
func evict(runs []*guardedRun, excess int64, needed bool) {
	size := func(run *guardedRun) int64 {
		if needed {
			return run.resident
		}
		return run.resident - run.kept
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
			run.eviction <- supervisor.Eviction{Run: run.run, Resident: run.resident, Needed: needed}
		}
	}
}

// sampleGroups measures each run by its cgroup, and returns the sum.
func sampleGroups(runs []*guardedRun, parent *cgroup.Group) (total int64) {
	for _, run := range runs {
		run.resident, _ = parent.Child(supervisor.FileName(run.run)).Memory()
		total += run.resident
	}
	return total
}

// sampleProcesses measures each run by the processes below its supervisor, and returns the sum.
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
		if run.supervisor == 0 {
			continue
		}
		found := children[run.supervisor]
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
	// The quick figure counts a shared page once for each process.
	if total := sum(func(p system.Process) int64 { return p.RSS }); total <= room {
		return total
	}
	return sum(system.Process.FairRSS)
}
