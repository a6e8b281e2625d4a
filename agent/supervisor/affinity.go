package supervisor

import (
	"slices"

	"golang.org/x/sys/unix"

	"purser/core/model/resource"
)

// affinityMask returns the mask of some CPUs, however high their numbers are. There must be at least one.
func affinityMask(cpus resource.Set) unix.CPUSetDynamic {
	numbers := slices.Collect(cpus.All())
	mask := unix.NewCPUSet(slices.Max(numbers) + 1)
	for _, cpu := range numbers {
		mask.Set(cpu)
	}
	return mask
}
