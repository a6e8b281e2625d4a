package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"purser/agent/cgroup"
	"purser/agent/gpu"
	"purser/agent/status"
	"purser/agent/supervisor"
	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/system"
)

const (
	// A node rests when its prologue has put off this many starts in a row, of more than one user.
	failuresToRest = 5
	restTime       = 5 * time.Minute
	maxHealthText  = 64 << 10
)

// machine is what the agent has found out about its node. A change makes a new one.
type machine struct {
	// checking is true until the first examination is over.
	checking bool
	topology status.Topology
	gpus     gpu.Inventory
	hardware model.Hardware
	// parent is the cgroup above the jobs'.
	parent *cgroup.Group
	// memoryCeiling is the most that the kernel could give to jobs, whatever the head believes. Zero is unknown.
	memoryCeiling int64
	ailment       string
}

// usableMemory is what jobs can have together, given what the head lets them book.
func (m *machine) usableMemory(bookable int64) int64 {
	return lowestLimit(cmp.Or(bookable, m.hardware.Mem), m.memoryCeiling)
}

// lowestLimit takes zero for no limit.
func lowestLimit(limits ...int64) int64 {
	lowest := int64(resource.MaxAmount)
	for _, limit := range limits {
		if limit > 0 {
			lowest = min(lowest, limit)
		}
	}
	return lowest
}

func (a *agent) site(m *machine) supervisor.Site {
	return supervisor.Site{Dir: a.dir, Etc: a.config.Dir(), Settings: a.config.Get().Agent, Head: a.head(), GPUs: m.gpus, Sandbox: a.isSandbox(), Baseline: a.baseline,
		// Several agents may share a machine.
		GroupName: "purser-" + strings.NewReplacer(".", "_", "-", "_").Replace(a.identity.Name) + "_" + string(model.HashOf([]byte(a.dir))[:8])}
}

// examine runs apart from the heartbeat, which a hung check or driver must not hold up.
func (a *agent) examine(ctx context.Context) {
	var found []config.GPU
	var gpuErr error
	for asked := false; ctx.Err() == nil; {
		loaded, old := a.config.Get(), a.machine.Load()
		settings := loaded.Agent
		m := &machine{topology: status.ReadTopology(os.DirFS("/sys/devices/system"), status.AllowedCPUs(), settings.Slot == "core")}
		var failed error
		m.gpus = gpu.Take(settings, func() []config.GPU {
			// GPUs that have been found keep their numbers while jobs may hold them.
			if !asked || gpuErr != nil {
				found, gpuErr = gpu.Discover(ctx)
			}
			asked, failed = true, gpuErr
			return found
		})
		m.hardware = status.Hardware(settings, m.topology, m.gpus.Offered)
		if failed != nil && old.checking {
			a.log.Warn("cannot find the GPUs", "error", failed)
		}
		var cannotConfine error
		if m.parent, cannotConfine = a.survey(m); old.checking || !reflect.DeepEqual(m.parent, old.parent) {
			a.log.Info("confinement", "cgroups", m.parent.String())
		}
		// A sandbox's nodes only pretend to have their memory.
		if !a.isSandbox() {
			m.memoryCeiling = lowestLimit(status.InstalledMemory(), m.parent.Ceiling())
			if settings.ReservedMemory > 0 {
				m.memoryCeiling = lowestLimit(m.memoryCeiling, m.hardware.Mem)
			}
		}
		a.sweep(m.parent.Unbooked())
		a.sweep(m.parent)
		badScript := supervisor.CheckScripts(a.config.Dir())
		if m.ailment = cmp.Or(checkHealth(ctx, settings), badScript); cannotConfine != nil {
			m.ailment = cannotConfine.Error()
		}
		if ctx.Err() == nil && !reflect.DeepEqual(m, old) {
			a.machine.Store(m)
			a.changed.Raise()
		}
		for due := time.Now().Add(settings.HealthInterval.Duration()); time.Now().Before(due) && a.config.Get() == loaded && ctx.Err() == nil; {
			if system.Pause(ctx, time.Second); supervisor.CheckScripts(a.config.Dir()) != badScript {
				break
			}
		}
	}
}

// examined waits for the first examination. Only what has crossed a restart comes before that.
func (a *agent) examined(ctx context.Context) *machine {
	for a.machine.Load().checking && ctx.Err() == nil {
		system.Pause(ctx, 10*time.Millisecond)
	}
	return a.machine.Load()
}

// survey also leaves a supervisor ready for the next job.
func (a *agent) survey(m *machine) (*cgroup.Group, error) {
	handle, err := a.pool.take()
	if err != nil {
		return nil, fmt.Errorf("cannot start a supervisor: %w", err)
	}
	defer a.pool.give(handle)
	return handle.Survey(a.site(m))
}

// sweep kills what runs in a cgroup of which no record is left.
func (a *agent) sweep(parent *cgroup.Group) {
	names := slices.DeleteFunc(parent.Children(), func(name string) bool { return name == cgroup.UnbookedName })
	a.mu.Lock()
	for run := range a.wishes {
		names = slices.DeleteFunc(names, func(name string) bool { return name == supervisor.FileName(run) })
	}
	a.mu.Unlock()
	for _, name := range names {
		group := parent.Child(name)
		if len(group.PIDs()) > 0 {
			a.log.Warn("killing a stray", "cgroup", name)
		}
		supervisor.Empty(group)
		_ = group.Remove() // The next sweep tries again.
	}
}

type cappedBuffer struct{ text []byte }

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.text = append(b.text, data[:min(len(data), maxHealthText-len(b.text))]...)
	return len(data), nil
}

// checkHealth returns the check's first ERROR line. A check that cannot run, or hangs, is an error too.
func checkHealth(ctx context.Context, settings config.Agent) string {
	if settings.HealthCheck == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, settings.ScriptTimeout.Duration())
	defer cancel()
	var output cappedBuffer
	check := exec.CommandContext(ctx, settings.HealthCheck)
	check.Stdout, check.WaitDelay, check.SysProcAttr = &output, time.Second, &syscall.SysProcAttr{Setpgid: true}
	check.Cancel = func() error { return syscall.Kill(-check.Process.Pid, syscall.SIGKILL) }
	err := system.CheckTrusted(settings.HealthCheck)
	if err == nil {
		err = check.Run()
	}
	for line := range bytes.Lines(output.text) {
		if bytes.HasPrefix(line, []byte("ERROR")) {
			return string(bytes.TrimSpace(line))
		}
	}
	// A shell exits with 126 or more for a command that it could not run, or that was killed.
	exit, exited := errors.AsType[*exec.ExitError](err)
	exited = exited && exit.Exited() && exit.ExitCode() < 126
	if ctx.Err() != nil || err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Sprint("ERROR the health check did not finish: ", cmp.Or(ctx.Err(), err))
	}
	return ""
}

// countFailure needs a.mu. One user's jobs cannot put a node to rest.
func (a *agent) countFailure(run model.RunID) {
	if record, err := a.dir.Read(run); err == nil {
		a.failures[run] = record.Account.Name
	}
	if owners := slices.Compact(slices.Sorted(maps.Values(a.failures))); len(a.failures) >= failuresToRest && len(owners) > 1 {
		a.restUntil = time.Now().Add(restTime)
		clear(a.failures)
	} else if len(a.failures) > failuresToRest {
		delete(a.failures, run)
	}
}

// exhaustion needs a.mu.
func (a *agent) exhaustion() string {
	if time.Now().After(a.restUntil) {
		return ""
	}
	return fmt.Sprintf("the prologue put off %d starts in a row; trying again at %s", failuresToRest, a.restUntil.Format(time.TimeOnly))
}
