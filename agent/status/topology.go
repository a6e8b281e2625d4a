package status

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"purser/core/resource"
)

// Topology numbers a node's core slots so that those of one NUMA node, and the threads of one core, are neighbours.
type Topology struct {
	// Slots is the CPUs of each slot.
	Slots []resource.Set
	// Domains is the slots of each NUMA node, if there are several.
	Domains []resource.Set
}

// AllowedCPUs is those on which this process may run.
func AllowedCPUs() (cpus resource.Set) {
	var mask unix.CPUSet
	_ = unix.SchedGetaffinity(0, &mask) // An empty mask leaves the node without slots.
	for cpu := 0; cpus.Len() < mask.Count(); cpu++ {
		if mask.IsSet(cpu) {
			cpus = cpus.Union(resource.One(cpu))
		}
	}
	return cpus
}

// ReadTopology takes /sys/devices/system. With wholeCores, a slot is all the threads of a core.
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
	// The last takes whatever sysfs does not place.
	for _, cpus := range append(domains, allowed) {
		first := len(t.Slots)
		for cpu := range cpus.All() {
			core := list("cpu/cpu" + strconv.Itoa(cpu) + "/topology/thread_siblings_list").Union(resource.One(cpu)).Intersect(allowed)
			if allowed = allowed.Minus(core); wholeCores && len(core) > 0 {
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

// CPUs is empty if a slot is one that the machine does not have.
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

// Cores is how many slots the node offers, given the setting agent.cores.
func (t Topology) Cores(declared int64) int64 { return cmp.Or(declared, int64(len(t.Slots))) }
