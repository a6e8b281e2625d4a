package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/system"
)

const (
	// A job with a limit that the kernel does not enforce is sampled each second. Others are, less and less often.
	closeSampling, lazySampling = time.Second, 8 * time.Second
	freezePolling               = 20 * time.Millisecond
	// sisterGrace lets the first node be the one that ends a job for its walltime.
	sisterGrace = 5 * time.Second
)

// meter is what a job has used on this node, and what has been done to it.
type meter struct {
	// running is when the clock last started, or zero while it stands.
	running time.Time
	before  time.Duration
	started bool

	cpu         time.Duration
	mem, vmem   int64
	freeze      int
	freezing    bool
	signalled   []int
	signalsOut  int
	messagesOut int
	exit        syscall.WaitStatus
	// kernelKills is nil unless the job is watched by that count.
	kernelKills *int64
	// warned is set once others have booked memory that the job holds. peakWhenWarned and sharedLimit date from then.
	warned         bool
	peakWhenWarned int64
	sharedLimit    *cgroup.OOMWatch
	// Without a memory cgroup, these are from the last sample, except lastKills, which is from the one before.
	lastResident, pendingKills, lastKills int64
}

func (m *meter) start() {
	if m.started = true; m.running.IsZero() && m.freeze == 0 {
		m.running = time.Now()
	}
}

func (m *meter) halt() { m.before, m.running = m.wall(), time.Time{} }

func (m *meter) wall() time.Duration {
	if m.running.IsZero() {
		return m.before
	}
	return m.before + time.Since(m.running)
}

func (m *meter) usage() *model.Usage {
	return &model.Usage{WallMillis: m.wall().Milliseconds(), CPUMillis: m.cpu.Milliseconds(), Mem: m.mem, VMem: max(m.vmem, m.mem)}
}

// watch returns nil when the shell has exited, or else why the job must end.
func (j *job) watch(shell system.Child) error {
	defer j.meter.halt()
	defer j.passOnMessages()
	memory, _ := j.memoryLimits()
	interval := closeSampling
	sample := time.NewTimer(interval)
	defer sample.Stop()
	for {
		j.obey(j.wish.Get(), shell)
		var overtime, frozenYet <-chan time.Time
		if j.walltimeSeconds() > 0 && !j.meter.running.IsZero() {
			overtime = time.After(j.walltime() - j.meter.wall())
		}
		if j.meter.freezing {
			frozenYet = time.After(freezePolling)
		}
		select {
		case j.meter.exit = <-shell.Exited:
			return nil
		case <-j.stopped.Done():
			if j.evicted.Load() {
				_ = j.sample() // The job is over whatever it has passed, but its usage should show why.
			}
			return context.Cause(j.stopped)
		case <-overtime:
			return blame(model.OverWalltime, fmt.Errorf("walltime %d exceeded limit %d", int64(j.meter.wall().Seconds()), j.walltimeSeconds()))
		case <-j.tasks.started:
			j.meter.start()
		case <-j.warnings:
			j.noteWarning()
			interval = closeSampling
			sample.Reset(0)
		case <-j.wish.Changed:
		case <-frozenYet:
		case <-sample.C:
			if err := cmp.Or(j.sample(), j.outOfMemory()); err != nil {
				return err
			}
			j.report(func(r *link.RunReport) { r.Usage = j.meter.usage() })
			if memory == 0 && j.limit(resource.CPUTime) == 0 && !j.meter.warned {
				interval = min(2*interval, lazySampling)
			}
			sample.Reset(interval)
		}
	}
}

func (j *job) walltimeSeconds() int64 {
	return cmp.Or(j.wish.Get().Walltime, j.reports.Get().Walltime, j.Spec.Walltime())
}

func (j *job) walltime() time.Duration {
	limit := time.Duration(j.walltimeSeconds()) * time.Second
	if !j.isFirst() {
		limit += j.killDelay() + sisterGrace
	}
	return limit
}

// obey passes on messages, suspends, resumes and signals. Signals wait while the job is suspended.
func (j *job) obey(wish link.Wish, shell system.Child) {
	m := &j.meter
	if wish.Stop {
		return
	}
	j.passOnMessages()
	if wish.Walltime != 0 && wish.Walltime != j.reports.Get().Walltime {
		_ = j.Dir.Add(j.Run, Record{Walltime: wish.Walltime}) // The report says it too.
		j.report(func(r *link.RunReport) { r.Walltime = wish.Walltime })
	}
	if wish.Freeze != m.freeze {
		if m.freeze, m.freezing = wish.Freeze, wish.Freeze != 0; m.freezing {
			m.halt()
		} else if j.thaw(); m.started {
			m.start()
		}
		j.reportFrozen(0)
	}
	if m.freezing && j.freeze() {
		m.freezing = false
		j.reportFrozen(m.freeze)
	}
	if m.freeze != 0 {
		return
	}
	for _, signal := range wish.Signals.After(m.signalsOut) {
		processes := j.processes()
		// The login shell is spared, so that a script which traps the signal can go on.
		if j.Settings.LoginShell && !j.Spec.Interactive && len(processes) > 1 {
			processes = slices.DeleteFunc(processes, func(p system.Process) bool { return p.PID == shell.PID })
		}
		system.Signal(processes, syscall.Signal(signal))
		m.signalled = append(m.signalled, signal)
	}
	// A restored head counts on from an earlier number.
	m.signalsOut = wish.Signals.Sent
}

func (j *job) reportFrozen(count int) {
	_ = j.Dir.Add(j.Run, Record{Frozen: &count}) // The report says it too.
	j.report(func(r *link.RunReport) { r.Frozen = count })
}

func (j *job) passOnMessages() {
	messages := j.wish.Get().Messages
	for _, message := range messages.After(j.meter.messagesOut) {
		write(j.output.file(message.To), message.Text)
	}
	j.meter.messagesOut = messages.Sent
}

// decode counts a script that died of a signal from qsig as if its shell had.
func (j *job) decode(status syscall.WaitStatus) (code, signal int) {
	if status.Signaled() {
		return 0, int(status.Signal())
	}
	if signal := status.ExitStatus() - 128; slices.Contains(j.meter.signalled, signal) {
		return 0, signal
	}
	return status.ExitStatus(), 0
}

// sample updates the meter, and returns a limit that the job has passed.
func (j *job) sample() error {
	m := &j.meter
	cpu, cpuKnown := j.group.CPUTime()
	limit, swap := j.memoryLimits()
	var resident, swapped int64
	var processes []system.Process
	if !cpuKnown || !j.group.LimitsMemory() {
		cpu, processes = max(cpu, j.children.Used().CPU), j.processes()
	}
	for _, process := range processes {
		if resident += process.RSS; !cpuKnown {
			cpu += process.CPU
		}
	}
	if j.group.LimitsMemory() {
		resident, swapped = j.group.Memory()
	} else if limit > 0 && resident > limit {
		// Shared pages have been counted once for each process.
		resident = 0
		for _, process := range processes {
			resident += process.FairRSS()
		}
	}
	m.cpu, m.mem, m.vmem = max(m.cpu, cpu), max(m.mem, resident), max(m.vmem, resident+swapped)
	if seconds := j.limit(resource.CPUTime); seconds > 0 && m.cpu.Seconds() > float64(seconds) {
		return blame(model.OverCPUTime, fmt.Errorf("cput %.1f exceeded limit %d", m.cpu.Seconds(), seconds))
	}
	if limit > 0 && !j.group.LimitsMemory() && resident > limit+swap {
		return blame(model.OverMemory, fmt.Errorf("out of memory: %s %dkb exceeded limit %dkb", j.memoryName(), resident>>10, (limit+swap)>>10))
	}
	return j.lostProcess(resident)
}

// finalUsage is nil if nothing ran.
func (j *job) finalUsage() *model.Usage {
	m := &j.meter
	if !m.started && len(j.tasks.started) == 0 {
		return nil
	}
	reaped := j.children.TakeUsed()
	cpu, _ := j.group.CPUTime()
	m.cpu = max(m.cpu, cpu, reaped.CPU)
	// A child's peak starts from that of this process, and says nothing until it is higher.
	if own := new(syscall.Rusage); syscall.Getrusage(syscall.RUSAGE_SELF, own) == nil && reaped.PeakRSS > own.Maxrss<<10 {
		m.mem = max(m.mem, reaped.PeakRSS)
	}
	return m.usage()
}
