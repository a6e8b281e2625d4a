package supervisor

import (
	"errors"
	"syscall"
	"time"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/system"
)

// meter measures what a job uses on this node. Its clock stands still while the job is suspended.
type meter struct {
	// runningSince is when the clock last started, or zero while it stands still.
	runningSince time.Time
	// elapsed is the time on the clock before runningSince.
	elapsed time.Duration
	// started is set once the script or a task has started.
	started bool
	// stopping is the time between SIGTERM and the end of the last process, or SIGKILL.
	stopping time.Duration

	cpu time.Duration
	// mem and vmem are peaks, in bytes.
	mem, vmem int64
}

// resume starts the clock, if the job has started and the clock is not running.
func (m *meter) resume() {
	if m.started && m.runningSince.IsZero() {
		m.runningSince = time.Now()
	}
}

// pause stops the clock.
func (m *meter) pause() {
	m.elapsed = m.wall()
	m.runningSince = time.Time{}
}

// wall returns the time for which the job has run, without its suspensions.
func (m *meter) wall() time.Duration {
	if m.runningSince.IsZero() {
		return m.elapsed
	}
	return m.elapsed + time.Since(m.runningSince)
}

func (m *meter) usage() *model.Usage {
	return &model.Usage{
		WallMillis: m.wall().Milliseconds(),
		CPUMillis:  m.cpu.Milliseconds(),
		// The kill delay is measured in whole seconds, so that the default one never counts.
		StopMillis: max(int64(m.stopping/time.Second)-model.DefaultKillDelay, 0) * 1000,
		Mem:        m.mem,
		VMem:       max(m.vmem, m.mem),
	}
}

// startMeter notes that the script or a task has started, and starts the clock unless the job is suspended.
func (j *job) startMeter() {
	j.meter.started = true
	if j.applied.freeze == 0 {
		j.meter.resume()
	}
}

// sample updates the meter. It returns an error if the job is over a limit.
func (j *job) sample() error {
	m := &j.meter
	cpu, cpuKnown := j.group.CPUTime()
	limit, swap := j.memoryLimits()
	var resident, swapped int64
	var processes []system.Process
	if !cpuKnown || !j.group.LimitsMemory() {
		cpu = max(cpu, j.children.Usage().CPU)
		processes = j.processes()
	}
	for _, process := range processes {
		resident += process.RSS
		if !cpuKnown {
			cpu += process.CPU()
		}
	}
	if j.group.LimitsMemory() {
		resident, swapped = j.group.Memory()
	} else if limit > 0 && resident > limit {
		// RSS counts a shared page once for each process. PSS does not, but is slower to read.
		resident = 0
		for _, process := range processes {
			resident += process.PSS()
		}
	}
	m.cpu = max(m.cpu, cpu)
	m.mem = max(m.mem, resident)
	m.vmem = max(m.vmem, resident+swapped)
	if seconds := j.resourceAmount(resource.CPUTime); seconds > 0 && m.cpu.Seconds() > float64(seconds) {
		return withCause(model.OverCPUTime, errors.New(model.DescribeOverCPUTime(m.cpu.Seconds(), seconds)))
	}
	if limit > 0 && !j.group.LimitsMemory() && resident > limit+swap {
		return j.overLimitError(resident, "exceeded", limit+swap)
	}
	return j.lostProcess(resident)
}

// finalUsage returns what the job has used in all, or nil if nothing ran.
func (j *job) finalUsage() *model.Usage {
	m := &j.meter
	if !m.started && len(j.tasks.started) == 0 {
		return nil
	}
	reaped := j.children.TakeUsage()
	cpu, _ := j.group.CPUTime()
	m.cpu = max(m.cpu, cpu, reaped.CPU)
	// A child's peak starts from that of this process, and says nothing until it is higher.
	var own syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &own) == nil && reaped.PeakRSS > own.Maxrss<<10 {
		m.mem = max(m.mem, reaped.PeakRSS)
	}
	return m.usage()
}
