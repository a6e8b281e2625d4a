package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"purser/agent/cgroup"
	"purser/core/model"
	"purser/core/model/resource"
)

const (
	ownOOMScoreFile = "/proc/self/oom_score_adj"
	// maxOOMScore makes the kernel kill a process before any other when memory runs out.
	maxOOMScore = "1000"
)

// oomState is what a supervisor needs in order to notice a kill by the kernel, and to tell whose fault it was.
type oomState struct {
	// warned is set once others have booked memory that the job holds.
	warned bool
	// peakWhenWarned is the cgroup's peak at the last warning.
	peakWhenWarned int64
	// sharedLimit watches, from the first warning, the limit on all jobs that book no memory.
	sharedLimit *cgroup.OOMWatch

	// The rest is for a job with neither a booking nor a memory cgroup.

	// killsAtStart is the node's count of OOM kills when the job began. It is nil for any other job.
	killsAtStart *int64
	// lastResident and lastKills are from the last sample, and earlierKills is from the one before it.
	lastResident, lastKills, earlierKills int64
}

// displacedError ends a job that booked no memory, because others need it. The job is not at fault, so the head
// requeues it.
func displacedError(resident int64) error {
	return withCause(model.Lost, fmt.Errorf("other jobs needed the node's memory: this job requested none, "+
		"and was using %s; request memory with -l mem=SIZE", resource.FormatRoundSize(resident)))
}

// outgrownError ends a job that took more memory than was left for the jobs that book none.
func outgrownError(resident int64) error {
	return withCause(model.OverMemory, fmt.Errorf("out of memory: the job requested none, and was using %s "+
		"when the node had no more to spare; request memory with -l mem=SIZE", resource.FormatRoundSize(resident)))
}

// overLimitError ends a job that has reached or exceeded its limit on memory. The figures in kb are PBS's form.
func (j *job) overLimitError(held int64, verb string, limit int64) error {
	const format = "out of memory: %s %dkb %s limit %dkb (%s); request more with -l %[1]s"
	err := fmt.Errorf(format, j.memoryName(), held>>10, verb, limit>>10, resource.FormatRoundSize(limit))
	return withCause(model.OverMemory, err)
}

// RaiseOOMScore makes a process the kernel's first choice when memory runs out. It is for the processes of a job
// that booked none.
func RaiseOOMScore(pid int) error {
	return os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte(maxOOMScore), 0)
}

// raiseOwnOOMScore gives this process maxOOMScore until restore is called, so that a child inherits it. Both steps
// fail only where /proc cannot be written, and the agent's sampling is then the only guard.
func raiseOwnOOMScore() (restore func()) {
	usual, _ := os.ReadFile(ownOOMScoreFile)
	_ = writeFile(ownOOMScoreFile, 0, []byte(maxOOMScore), nil)
	return func() { _ = writeFile(ownOOMScoreFile, 0, usual, nil) }
}

// isUnbooked reports whether the job was allocated no memory on this node.
func (j *job) isUnbooked() bool { return j.OwnResources().Amounts.Mem == 0 }

// evict acts on an Eviction. The supervisor's main loop calls it, so it must not block.
func (j *job) evict(e Eviction) {
	if e.Warning {
		select {
		case j.memoryWarnings <- struct{}{}:
		default:
		}
		return
	}
	j.evicted.Store(true)
	if e.Needed {
		j.stop(displacedError(e.Resident))
	} else {
		j.stop(outgrownError(e.Resident))
	}
}

// handleMemoryWarning notes how much the job holds now, so that a later kill can be attributed.
func (j *job) handleMemoryWarning() {
	j.oom.warned = true
	if !j.group.LimitsMemory() {
		return
	}
	j.oom.peakWhenWarned = j.group.PeakMemory()
	if j.oom.sharedLimit == nil {
		j.oom.sharedLimit = j.group.WatchParent()
	}
}

// unbookedKillError explains why the kernel killed a job that booked no memory. If others have booked its memory, the
// job is at fault only if it has grown since then, and the limit on all such jobs was reached.
func (j *job) unbookedKillError(held int64) error {
	const noise = 4 << 20
	if !j.oom.warned || j.oom.sharedLimit.LimitReached() && held > j.oom.peakWhenWarned+noise {
		return outgrownError(held)
	}
	j.evicted.Store(true)
	return displacedError(held)
}

// memoryLimits returns this node's part of the limit on memory, and what vmem allows in swap beyond that.
func (j *job) memoryLimits() (memory, swap int64) {
	memory = j.memLimit()
	if total := j.resourceAmount(resource.VMem); total > 0 {
		both := max(total/j.totalCores()*j.OwnResources().Amounts.Cores, 1)
		memory = min(cmp.Or(memory, both), both)
		swap = both - memory
	}
	return memory, swap
}

// memLimit returns the memory that the job booked on this node. Without a booking, it returns this node's part of
// what the bookings leave of mem_limit. Zero means no limit.
func (j *job) memLimit() int64 {
	left := j.resourceAmount(resource.MemLimit)
	if !j.isUnbooked() || left == 0 {
		return j.OwnResources().Amounts.Mem
	}
	var cores int64
	for _, part := range j.NodeResources {
		left -= part.Amounts.Mem
		if part.Amounts.Mem == 0 {
			cores += part.Amounts.Cores
		}
	}
	return max(left/max(cores, 1)*j.OwnResources().Amounts.Cores, 1)
}

// memoryName returns the name of the resource that limits the job's memory.
func (j *job) memoryName() string {
	if limit, swap := j.memoryLimits(); swap > 0 || limit != j.memLimit() {
		return resource.VMem
	}
	return resource.Mem
}

// watchOOMKillCount notes the kernel's count of OOM kills, which is the only trace of one outside a memory cgroup.
func (j *job) watchOOMKillCount() {
	if j.isUnbooked() && !j.group.LimitsMemory() {
		j.oom.killsAtStart = new(oomKillCount())
	}
}

// oomKillCount returns how many processes the kernel has killed for memory since the node booted.
func oomKillCount() (count int64) {
	figures, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(figures), "\noom_kill ")
	_, _ = fmt.Sscan(rest, &count) // An old kernel does not count them.
	return count
}

// killedByKernel returns an error if a large job without a memory cgroup died of SIGKILL while the kernel's count of
// OOM kills rose.
func (j *job) killedByKernel(outcome model.Outcome) error {
	const large = 64 << 20
	sentByUser := slices.Contains(j.applied.signals, int(syscall.SIGKILL))
	if j.oom.killsAtStart == nil || !diedOf(outcome, syscall.SIGKILL) || sentByUser {
		return nil
	}
	peak := j.children.Usage().PeakRSS
	if peak < large || oomKillCount() == *j.oom.killsAtStart {
		return nil
	}
	return j.unbookedKillError(peak)
}

// lostProcess returns an error if a warned job without a memory cgroup has shrunk while the kernel's count of OOM kills
// rose. The job's script may well go on without the process that was killed.
func (j *job) lostProcess(resident int64) error {
	const large = 16 << 20
	oom := &j.oom
	if !oom.warned || oom.killsAtStart == nil {
		return nil
	}
	before := oom.lastResident
	kills := oomKillCount()
	killed := kills > oom.earlierKills && before-resident >= large
	// A killed process takes a moment to give up its memory, so a rise counts for the next sample too.
	oom.earlierKills = oom.lastKills
	oom.lastKills = kills
	if before == 0 {
		oom.earlierKills = kills
	}
	oom.lastResident = resident
	if killed {
		return j.unbookedKillError(before)
	}
	return nil
}

// outOfMemory returns an error if the kernel has killed a process in the job's memory cgroup.
func (j *job) outOfMemory() error {
	killed, peak := j.group.OutOfMemory()
	if !killed {
		return nil
	}
	limit, _ := j.memoryLimits()
	j.meter.mem = max(j.meter.mem, cmp.Or(peak, limit))
	held := j.meter.mem
	switch {
	case limit > 0 && held >= limit*9/10:
		return j.overLimitError(held, "reached", limit)
	case j.isUnbooked():
		return j.unbookedKillError(held)
	default:
		// The job was within its booking, and so is not at fault.
		j.evicted.Store(true)
		why := fmt.Errorf("out of memory: the node had none left, although the job was using only %s",
			resource.FormatRoundSize(held))
		return withCause(model.Lost, why)
	}
}
