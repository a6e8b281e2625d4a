package agent

import (
	"cmp"
	"context"
	"os"
	"reflect"
	"strings"
	"time"

	"purser/agent/cgroup"
	"purser/agent/gpu"
	"purser/agent/status"
	"purser/agent/supervisor"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/syncx"
)

// nodeInfo is what the agent has found out about its machine. It is never changed, only replaced.
type nodeInfo struct {
	// healthCheckPending is true until the first inspection is over.
	healthCheckPending bool
	topology           status.Topology
	gpus               gpu.Inventory
	hardware           model.Hardware
	// parentCgroup is the cgroup above the jobs', or nil if there is none.
	parentCgroup *cgroup.Group
	// memoryCeiling is the most that the kernel could give to jobs, whatever the head believes. Zero means unknown.
	memoryCeiling int64
	// healthError says why the node should take no jobs. It is empty if the node is healthy.
	healthError string
}

// usableMemory returns the memory that jobs can have together, given how much the head lets them book.
func (n *nodeInfo) usableMemory(bookable int64) int64 {
	return lowestLimit(cmp.Or(bookable, n.hardware.Mem), n.memoryCeiling)
}

// lowestLimit returns the lowest of some limits, of which zero means no limit.
func lowestLimit(limits ...int64) int64 {
	lowest := int64(resource.MaxAmount)
	for _, limit := range limits {
		if limit > 0 {
			lowest = min(lowest, limit)
		}
	}
	return lowest
}

// nodeConfig returns what a supervisor needs to know about the node.
func (a *agent) nodeConfig(node *nodeInfo) supervisor.NodeConfig {
	return supervisor.NodeConfig{
		Dir:           a.dir,
		Etc:           a.config.Dir(),
		Settings:      a.config.Get().Agent,
		GroupName:     a.cgroupName(),
		Head:          a.leaderAddress(),
		GPUs:          node.gpus,
		Sandbox:       a.isSandbox(),
		SystemdLimits: a.systemdLimits,
	}
}

// cgroupName returns the name of the cgroup above the jobs'. It depends on the state directory, because several agents
// may share a machine.
func (a *agent) cgroupName() string {
	name := strings.NewReplacer(".", "_", "-", "_").Replace(a.identity.Name)
	return "purser-" + name + "_" + string(model.HashOf([]byte(a.dir))[:8])
}

// monitorNode inspects the machine at every health interval, until ctx ends. It runs apart from the heartbeat, which a
// hung health check or GPU driver must not hold up.
func (a *agent) monitorNode(ctx context.Context) {
	var gpus gpuCache
	for ctx.Err() == nil {
		cfg := a.config.Get()
		old := a.node.Load()
		node, cgroupErr := a.inspectNode(ctx, cfg.Agent, &gpus, old)
		a.killStrayCgroups(node.parentCgroup.Unbooked())
		a.killStrayCgroups(node.parentCgroup)
		scriptError := supervisor.CheckScripts(a.config.Dir())
		node.healthError = cmp.Or(runHealthCheck(ctx, cfg.Agent), scriptError)
		if cgroupErr != nil {
			node.healthError = cgroupErr.Error()
		}
		if ctx.Err() == nil && !reflect.DeepEqual(node, old) {
			a.node.Store(node)
			a.reportDue.Notify()
		}
		a.awaitNextInspection(ctx, cfg, scriptError)
	}
}

// awaitNextInspection waits for the health interval. It returns early if the configuration is reloaded, or if a
// prologue or an epilogue breaks or is mended.
func (a *agent) awaitNextInspection(ctx context.Context, cfg *config.Config, scriptError string) {
	due := time.Now().Add(cfg.Agent.HealthInterval.Duration())
	for time.Now().Before(due) && a.config.Get() == cfg && ctx.Err() == nil {
		syncx.Sleep(ctx, time.Second)
		if supervisor.CheckScripts(a.config.Dir()) != scriptError {
			return
		}
	}
}

// gpuCache remembers the first successful discovery, so that GPUs keep their numbers while jobs may hold them.
type gpuCache struct {
	gpus  []config.GPU
	found bool
}

func (c *gpuCache) discover(ctx context.Context) (_ []config.GPU, err error) {
	if !c.found {
		c.gpus, err = gpu.Discover(ctx)
		c.found = err == nil
	}
	return c.gpus, err
}

// inspectNode finds the machine's hardware and cgroup. It returns a nodeInfo even with an error, which means that jobs
// cannot be confined as configured.
func (a *agent) inspectNode(ctx context.Context, cfg config.Agent, gpus *gpuCache, old *nodeInfo) (*nodeInfo, error) {
	node := &nodeInfo{}
	node.topology = status.ReadTopology(os.DirFS("/sys/devices/system"), status.AllowedCPUs(), cfg.Slot == "core")
	node.gpus = gpu.Detect(cfg, func() []config.GPU {
		found, err := gpus.discover(ctx)
		if err != nil && old.healthCheckPending {
			a.log.Warn("cannot find the GPUs", "error", err)
		}
		return found
	})
	node.hardware = status.Hardware(cfg, node.topology, node.gpus.Offered)
	parent, err := a.locateCgroup(node)
	node.parentCgroup = parent
	if old.healthCheckPending || !reflect.DeepEqual(parent, old.parentCgroup) {
		a.log.Info("confinement", "cgroups", parent.String())
	}
	// A sandbox's nodes only pretend to have their memory.
	if !a.isSandbox() {
		node.memoryCeiling = lowestLimit(status.InstalledMemory(), parent.MemoryCeiling())
		if cfg.ReservedMemory > 0 {
			node.memoryCeiling = lowestLimit(node.memoryCeiling, node.hardware.Mem)
		}
	}
	return node, err
}

// awaitNodeInfo returns the nodeInfo, once the first inspection is over. The head sends no new job before that, so only
// a launch from before the agent's restart has to wait.
func (a *agent) awaitNodeInfo(ctx context.Context) *nodeInfo {
	for a.node.Load().healthCheckPending && ctx.Err() == nil {
		syncx.Sleep(ctx, 10*time.Millisecond)
	}
	return a.node.Load()
}

// locateCgroup asks a supervisor for the cgroup above the jobs'. This also leaves a supervisor ready for the next job.
func (a *agent) locateCgroup(node *nodeInfo) (*cgroup.Group, error) {
	handle, err := a.pool.get()
	if err != nil {
		return nil, err
	}
	defer a.pool.put(handle)
	return handle.LocateCgroup(a.nodeConfig(node))
}

// killStrayCgroups empties and removes the children of a cgroup that belong to no known run.
func (a *agent) killStrayCgroups(parent *cgroup.Group) {
	// The children are listed first, so that a run which is launched meanwhile is not taken for a stray.
	children := parent.Children()
	known := map[string]bool{cgroup.UnbookedName: true}
	for _, run := range a.runs.Launched() {
		known[supervisor.FileName(run)] = true
	}
	for _, name := range children {
		if known[name] {
			continue
		}
		group := parent.Child(name)
		if len(group.PIDs()) > 0 {
			a.log.Warn("killing the processes of a cgroup that belongs to no job", "cgroup", name)
		}
		supervisor.KillGroup(group)
		_ = group.Remove() // The next inspection tries again.
	}
}
