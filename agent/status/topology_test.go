package status

import (
	"fmt"
	"testing"
	"testing/fstest"

	"purser/core/model"
	"purser/core/model/resource"
)

// twoSockets numbers its CPUs as many servers do: sockets alternate, and second threads come last.
func twoSockets() fstest.MapFS {
	sys := fstest.MapFS{
		"node/online":        {Data: []byte("0-1\n")},
		"node/node0/cpulist": {Data: []byte("0,2,4,6\n")},
		"node/node1/cpulist": {Data: []byte("1,3,5,7\n")},
	}
	for cpu := range 8 {
		sys[fmt.Sprintf("cpu/cpu%d/topology/thread_siblings_list", cpu)] = &fstest.MapFile{
			Data: fmt.Appendf(nil, "%d,%d\n", cpu%4, cpu%4+4),
		}
	}
	return sys
}

func TestSlotsFollowTheTopology(t *testing.T) {
	for want, got := range map[string]Topology{
		"{[0 4 2 6 1 5 3 7] [0-3 4-7]}": ReadTopology(twoSockets(), resource.Range(0, 7), false),
		"{[0,4 2,6 1,5 3,7] [0-1 2-3]}": ReadTopology(twoSockets(), resource.Range(0, 7), true),
		"{[4 2 3] [0-1 2]}":             ReadTopology(twoSockets(), resource.Range(2, 4), true),
		"{[0 1] []}":                    ReadTopology(fstest.MapFS{}, resource.Range(0, 1), true),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestJobsStayWithinANUMANode(t *testing.T) {
	hardware := model.Hardware{
		Domains: []resource.Set{resource.Range(0, 3), resource.Range(4, 7), resource.Range(8, 11)},
	}
	free, _ := resource.ParseSet("1-3,6-7,8-11")
	for n, want := range map[int]string{1: "6", 3: "1-3", 4: "8-11", 6: "6-11", 7: "1-3,8-11", 9: "1-3,6-11"} {
		if got := hardware.PickSlots(free, n).String(); got != want {
			t.Errorf("%d slots are %s, want %s", n, got, want)
		}
	}
}
