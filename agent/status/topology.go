package status

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"purser/core/model/resource"
)

// Topology maps a node's slots, which are what the head allocates as cores, to CPUs. Slots of one NUMA node are
// numbered together, and so are the threads of one core.
type Topology struct {
	// Slots has the CPUs of each slot.
	Slots []resource.Set
	// Domains has the slots of each NUMA node, if there are several.
	Domains []resource.Set
}

// AllowedCPUs returns the CPUs on which this process may run. If that is unknown, the node has no slots.
func AllowedCPUs() resource.Set {
	// The kernel refuses a mask that is smaller than the number of CPUs that the machine could ever have.
	const usual, most = 1 << 10, 1 << 20
	for size := usual; size <= most; size *= 2 {
		mask := unix.NewCPUSet(size)
		if unix.SchedGetaffinityDynamic(0, mask) != nil {
			continue
		}
		var spans []resource.Span
		for cpu := range size {
			if mask.IsSet(cpu) {
				spans = append(spans, resource.One(cpu)...)
			}
		}
		return resource.NewSet(spans)
	}
	return nil
}

// ReadTopology reads the topology of the allowed CPUs from sys, which is /sys/devices/system. With wholeCores, a
// slot is all the threads of a core, and otherwise one thread.
func ReadTopology(sys fs.FS, allowed resource.Set, wholeCores bool) (t Topology) {
	list := func(path string) resource.Set {
		text, _ := fs.ReadFile(sys, path)
		set, _ := resource.ParseSet(strings.TrimSpace(string(text)))
		return set
	}
	var domains []resource.Set
	for node := range list("node/online").All() {
		domains = append(domains, list("node/node"+strconv.Itoa(node)+"/cpulist"))
	}
	// The last domain takes whatever CPUs sysfs puts in no NUMA node.
	for _, cpus := range append(domains, allowed) {
		first := len(t.Slots)
		for cpu := range cpus.All() {
			siblings := list("cpu/cpu" + strconv.Itoa(cpu) + "/topology/thread_siblings_list")
			// A core is empty if it is not allowed, or has been taken already.
			core := siblings.Union(resource.One(cpu)).Intersect(allowed)
			allowed = allowed.Minus(core)
			if wholeCores && len(core) > 0 {
				t.Slots = append(t.Slots, core)
				continue
			}
			for thread := range core.All() {
				t.Slots = append(t.Slots, resource.One(thread))
			}
		}
		if len(t.Slots) > first {
			t.Domains = append(t.Domains, resource.Range(first, len(t.Slots)-1))
		}
	}
	if len(t.Domains) == 1 {
		t.Domains = nil
	}
	return t
}

// CPUs returns the CPUs of some slots. It returns none if the machine lacks one of the slots.
func (t Topology) CPUs(slots resource.Set) resource.Set {
	var spans []resource.Span
	for slot := range slots.All() {
		if slot >= len(t.Slots) {
			return nil
		}
		spans = append(spans, t.Slots[slot]...)
	}
	return resource.NewSet(slices.Clip(spans))
}

// Cores returns how many slots the node offers, given the setting agent.cores.
func (t Topology) Cores(declared int64) int64 { return cmp.Or(declared, int64(len(t.Slots))) }
