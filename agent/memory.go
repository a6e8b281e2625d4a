package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"purser/agent/supervisor"
	"purser/core/model"
	"purser/core/system"
)

const (
	// evictionPatience is how long a job with a booking waits for those without one to give up their memory.
	evictionPatience = time.Minute
	evictionPolling  = 50 * time.Millisecond
	megabyte         = 1 << 20
)

// memoryGuard holds the jobs that book no memory, together, to the part of the node that no job has booked.
// With a memory controller the kernel stops them from growing past that. Without one, they are sampled.
type memoryGuard struct {
	// capacity is the node's memory as the head books it. It is nil until the head has spoken.
	capacity atomic.Pointer[int64]
	// enforcing is held while the limit is worked out and set, which the kernel may take long over.
	enforcing sync.Mutex

	mu   sync.Mutex
	runs map[model.RunID]*guardedRun
}

type guardedRun struct {
	run    model.RunID
	booked int64
	// supervisor is a process id, or zero for a run of an earlier release.
	supervisor int
	// eviction takes the reason for which the run is to be killed.
	eviction chan string
	// evicted and resident belong to whoever holds enforcing.
	evicted  bool
	resident int64
}

func (g *memoryGuard) add(record supervisor.Record) *guardedRun {
	run := &guardedRun{
		run: record.Run, booked: record.Share.Amounts.Mem, supervisor: record.SupervisorPID,
		eviction: make(chan string, 1),
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.runs[record.Run] = run
	return run
}

func (g *memoryGuard) remove(run model.RunID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.runs, run)
}

// evictions is nil for a run that is not guarded.
func (g *memoryGuard) evictions(run model.RunID) <-chan string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if guarded := g.runs[run]; guarded != nil {
		return guarded.eviction
	}
	return nil
}

// tally gives the sum of the bookings, and the runs that have none.
func (g *memoryGuard) tally() (booked int64, unbooked []*guardedRun) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, run := range g.runs {
		booked += run.booked
		if run.booked == 0 {
			unbooked = append(unbooked, run)
		}
	}
	return booked, unbooked
}

// unbookedRoom is never less than a small part of the node, because a job that books nothing may be sent to a node
// that is fully booked. If the node then runs short, the kernel kills such a job first.
func unbookedRoom(capacity, booked int64) int64 {
	return max(capacity-booked, capacity/32, 16*megabyte) / megabyte * megabyte
}

// guardMemory also gives back, within a second, what was booked by a job that has ended.
func (a *agent) guardMemory(ctx context.Context) {
	for ctx.Err() == nil {
		system.Pause(ctx, time.Second)
		if _, unbooked := a.bookings.tally(); len(unbooked) > 0 {
			_ = a.enforceBookings() // Only a start depends on the result.
		}
	}
}

// errEvicting means that the memory will soon be free.
var errEvicting = errors.New("jobs that booked no memory have yet to give up what this job booked")

// makeRoom returns when all that a new run has booked is free.
func (a *agent) makeRoom(run *guardedRun, wish *wish) error {
	deadline := time.Now().Add(evictionPatience)
	for {
		err := a.enforceBookings()
		if err == nil || run.booked == 0 || wish.Get().Stop {
			return nil
		}
		if !errors.Is(err, errEvicting) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(evictionPolling)
	}
}

// enforceBookings returns nil if the jobs without a booking are within their room.
func (a *agent) enforceBookings() error {
	g, m := &a.bookings, a.machine.Load()
	g.enforcing.Lock()
	defer g.enforcing.Unlock()
	capacity := g.capacity.Load()
	if capacity == nil || m.checking {
		return nil
	}
	booked, unbooked := g.tally()
	room := unbookedRoom(m.usableMemory(*capacity), booked)
	if !m.parent.LimitsMemory() || !a.site(m).AlwaysConfines() {
		if booked == 0 || len(unbooked) == 0 {
			return nil
		}
		return evict(unbooked, sampleProcesses(unbooked, room), room)
	}

	parent := m.parent.Unbooked()
	if total, _ := parent.Memory(); total > room {
		for _, run := range unbooked {
			run.resident, _ = parent.Child(supervisor.FileName(run.run)).Memory()
		}
		return evict(unbooked, total, room)
	}
	switch err := parent.Bound(room); {
	case errors.Is(err, syscall.EBUSY):
		return errEvicting
	case errors.Is(err, fs.ErrNotExist):
		return nil // Not even the scope is there, and so no job is.
	default:
		return err
	}
}

// evict kills the largest runs until the rest fit. total includes what jobs that have ended left behind.
func evict(runs []*guardedRun, total, room int64) error {
	if total <= room {
		return nil
	}
	staying, left, dying := total, total, false
	for _, run := range runs {
		left -= run.resident
		if run.evicted {
			staying, dying = staying-run.resident, true
		}
	}
	if left > room && !dying {
		return fmt.Errorf("jobs that booked no memory have left %dkb of it in files, as in /dev/shm", left>>10)
	}
	slices.SortFunc(runs, func(a, b *guardedRun) int { return cmp.Compare(b.resident, a.resident) })
	for _, run := range runs {
		if staying <= room || left > room || run.resident == 0 {
			break
		}
		if !run.evicted {
			run.evicted, staying = true, staying-run.resident
			run.eviction <- supervisor.NoneBooked(run.resident)
		}
	}
	return errEvicting
}

// sampleProcesses measures each run by the processes below its supervisor, and returns the sum.
func sampleProcesses(runs []*guardedRun, room int64) int64 {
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
