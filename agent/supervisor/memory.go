package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"purser/core/model"
	"purser/core/resource"
)

const (
	ownOOMScore = "/proc/self/oom_score_adj"
	// firstToDie makes the kernel choose a process before any other when memory runs out.
	firstToDie = "1000"
)

// Eviction asks for a run that booked no memory to be killed at once.
type Eviction struct {
	Run      model.RunID `json:"run"`
	Resident int64       `json:"resident,omitempty"`
	// Needed is true if other jobs need what they booked, and false if the run has grown too large.
	Needed bool `json:"needed,omitempty"`
	// Warning kills nothing. It says that others have booked what the run holds, so that the kernel may take it.
	Warning bool `json:"warning,omitempty"`
}

// displaced is the end of a job that is not at fault, which the head requeues.
func displaced(resident int64) error {
	return blame(model.Lost, fmt.Errorf("other jobs needed the node's memory: this job held %dkb and booked none; "+
		"book some with -l mem=SIZE", resident>>10))
}

// outgrown is the end of a job that took more than was left for those without a booking.
func outgrown(resident int64) error {
	return blame(model.OverMemory, fmt.Errorf("out of memory: the job booked none, "+
		"and at %dkb the node had no more to spare; book some with -l mem=SIZE", resident>>10))
}

// MakeFirstToDie is for a process that joins a job without a booking from outside.
func MakeFirstToDie(pid int) error {
	return os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte(firstToDie), 0)
}

// lendOOMScore makes this process the first to die until restore is called, so that a child inherits that.
// Both steps fail only where /proc cannot be written, and the agent's sampling is then the only guard.
func lendOOMScore() (restore func()) {
	usual, _ := os.ReadFile(ownOOMScore)
	_ = put(ownOOMScore, 0, []byte(firstToDie), nil)
	return func() { _ = put(ownOOMScore, 0, usual, nil) }
}

func (j *job) isUnbooked() bool { return j.Share().Amounts.Mem == 0 }

func (j *job) evict(e Eviction) {
	if e.Warning {
		select {
		case j.warnings <- struct{}{}:
		default:
		}
		return
	}
	j.evicted.Store(true)
	if e.Needed {
		j.stop(displaced(e.Resident))
	} else {
		j.stop(outgrown(e.Resident))
	}
}

func (j *job) noteWarning() {
	m := &j.meter
	m.warned = true
	if !j.group.LimitsMemory() {
		return
	}
	m.peakWhenWarned = j.group.Peak()
	if m.sharedLimit == nil {
		m.sharedLimit = j.group.WatchParent()
	}
}

// blameUnbooked explains the kernel's kill of a job without a booking. One whose memory others have booked
// is at fault only if it has since grown, and the limit on all such jobs was reached.
func (j *job) blameUnbooked(held int64) error {
	const noise = 4 << 20
	m := &j.meter
	if !m.warned || m.sharedLimit.LimitReached() && held > m.peakWhenWarned+noise {
		return outgrown(held)
	}
	j.evicted.Store(true)
	return displaced(held)
}

// memoryLimits is this node's part of mem, and what vmem allows in swap beyond it.
func (j *job) memoryLimits() (memory, swap int64) {
	memory = j.memLimit()
	if total := j.limit(resource.VMem); total > 0 {
		both := max(total/j.totalCores()*j.Share().Amounts.Cores, 1)
		memory = min(cmp.Or(memory, both), both)
		swap = both - memory
	}
	return memory, swap
}

// memLimit is the booking or, without one, this node's part of what the bookings leave of mem_limit. Zero is no limit.
func (j *job) memLimit() int64 {
	left := j.limit(resource.MemLimit)
	if !j.isUnbooked() || left == 0 {
		return j.Share().Amounts.Mem
	}
	var cores int64
	for _, share := range j.Shares {
		left -= share.Amounts.Mem
		if share.Amounts.Mem == 0 {
			cores += share.Amounts.Cores
		}
	}
	return max(left/max(cores, 1)*j.Share().Amounts.Cores, 1)
}

// memoryName is the resource that bounds the job's memory.
func (j *job) memoryName() string {
	if limit, swap := j.memoryLimits(); swap > 0 || limit != j.memLimit() {
		return resource.VMem
	}
	return resource.Mem
}

// watchKernelKills notes the kernel's count, which is the only trace of a kill outside a memory cgroup.
func (j *job) watchKernelKills() {
	if j.isUnbooked() && !j.group.LimitsMemory() {
		j.meter.kernelKills = new(kernelKills())
	}
}

// kernelKills is how many processes have been killed for memory since the node booted.
func kernelKills() (count int64) {
	figures, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(figures), "\noom_kill ")
	_, _ = fmt.Sscan(rest, &count) // An old kernel does not count them.
	return count
}

// killedByKernel recognises a large job without a memory cgroup that died of KILL while the kernel's count rose.
func (j *job) killedByKernel(outcome model.Outcome) error {
	const large = 64 << 20
	byKill := outcome.Signal == int(syscall.SIGKILL) || outcome.Code == 128+int(syscall.SIGKILL)
	if j.meter.kernelKills == nil || !byKill || slices.Contains(j.meter.signalled, int(syscall.SIGKILL)) {
		return nil
	}
	peak := j.children.Used().PeakRSS
	if peak < large || kernelKills() == *j.meter.kernelKills {
		return nil
	}
	return j.blameUnbooked(peak)
}

// lostProcess recognises a warned job without a memory cgroup that shrank while the kernel's count rose.
// Its script may well go on without the process that was killed.
func (j *job) lostProcess(resident int64) error {
	const large = 16 << 20
	m := &j.meter
	if !m.warned || m.kernelKills == nil {
		return nil
	}
	before, kills := m.lastResident, kernelKills()
	killed := kills > m.lastKills && before-resident >= large
	// A killed process takes a moment to give up its memory, so a rise counts for the next sample too.
	m.lastKills, m.pendingKills = m.pendingKills, kills
	if before == 0 {
		m.lastKills = kills
	}
	m.lastResident = resident
	if killed {
		return j.blameUnbooked(before)
	}
	return nil
}

// outOfMemory is nil unless the kernel has killed a process of the job.
func (j *job) outOfMemory() error {
	killed, peak := j.group.OutOfMemory()
	if !killed {
		return nil
	}
	limit, _ := j.memoryLimits()
	j.meter.mem = max(j.meter.mem, cmp.Or(peak, limit))
	switch held := j.meter.mem; {
	case limit > 0 && held >= limit*9/10:
		why := fmt.Errorf("out of memory: %s %dkb reached limit %dkb", j.memoryName(), held>>10, limit>>10)
		return blame(model.OverMemory, why)
	case j.isUnbooked():
		return j.blameUnbooked(held)
	default:
		// The job was within its booking, and so is not at fault.
		j.evicted.Store(true)
		return blame(model.Lost, fmt.Errorf("out of memory: the node had none left, with the job at %dkb", held>>10))
	}
}
