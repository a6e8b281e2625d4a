package cgroup

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"purser/core/model/resource"
)

// files maps paths, relative to a fake cgroup file system, to their contents.
type files map[string]string

// fakeFS makes a temporary directory that stands for /sys/fs/cgroup. The kernel makes a group's control files by
// itself, so a test lists beforehand each one that is to be written.
func fakeFS(t *testing.T, contents files) (root string) {
	t.Helper()
	root = t.TempDir()
	for name, text := range contents {
		path := filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return root
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectFiles(t *testing.T, root string, want files) {
	t.Helper()
	for name, text := range want {
		if got := readFile(root, name); got != text {
			t.Errorf("%s has %q, want %q", name, got, text)
		}
	}
}

func v2Group(dir string) *Group {
	return &Group{V2: true, Dirs: map[controller]string{cpuacct: dir, memory: dir, cpuset: dir}}
}

// v1Group returns a group that has the same name in one hierarchy for each controller.
func v1Group(root, name string, controllers ...controller) *Group {
	group := &Group{Dirs: map[controller]string{}}
	for _, c := range controllers {
		group.Dirs[c] = filepath.Join(root, string(c), name)
	}
	return group
}

func TestNilGroupConfinesNothing(t *testing.T) {
	var g *Group
	if g.LimitsMemory() || g.PinsCPUs() || g.FiltersDevices() || g.Freeze(true) || g.Frozen() {
		t.Error("it claims a controller")
	}
	if g.Child("job") != nil || g.Unbooked() != nil || g.Children() != nil || g.PIDs() != nil {
		t.Error("it has children or processes")
	}
	killed, _ := g.OutOfMemory()
	_, cpuKnown := g.CPUTime()
	if killed || cpuKnown || g.MemoryCeiling() != 0 {
		t.Error("it has figures")
	}
	g.Kill()
	check(t, errors.Join(g.Add(1), g.Remove()))
}

func TestCreateSetsTheLimitsOfVersion2(t *testing.T) {
	root := fakeFS(t, files{
		"jobs/cgroup.subtree_control": "",
		"jobs/1/cpuset.cpus":          "",
		"jobs/1/memory.max":           "",
		"jobs/1/memory.swap.max":      "",
		"jobs/1/memory.oom.group":     "",
	})
	check(t, v2Group(root+"/jobs/1").Create(Limits{CPUs: resource.Range(2, 5), Memory: 4096, Swap: 1024}))
	expectFiles(t, root, files{
		// The kernel would add this to "+memory", which a plain file loses.
		"jobs/cgroup.subtree_control": "+cpuset",
		"jobs/1/cpuset.cpus":          "2-5",
		"jobs/1/memory.max":           "4096",
		"jobs/1/memory.swap.max":      "1024",
		"jobs/1/memory.oom.group":     "1",
	})
}

func TestCreateSetsTheLimitsOfVersion1(t *testing.T) {
	root := fakeFS(t, files{
		"cpuset/cpuset.cpus":                        "0-7",
		"cpuset/cpuset.mems":                        "0",
		"cpuset/jobs/cpuset.cpus":                   "",
		"cpuset/jobs/cpuset.mems":                   "",
		"cpuset/jobs/1/cpuset.cpus":                 "",
		"cpuset/jobs/1/cpuset.mems":                 "",
		"memory/jobs/1/memory.limit_in_bytes":       "",
		"memory/jobs/1/memory.memsw.limit_in_bytes": "",
		"devices/jobs/1/devices.deny":               "",
	})
	group := v1Group(root, "jobs/1", cpuset, memory, devices)
	check(t, group.Create(Limits{CPUs: resource.Range(2, 5), Memory: 4096, Swap: 1024, Denied: []string{"/dev/null"}}))
	expectFiles(t, root, files{
		"cpuset/jobs/cpuset.cpus":                   "0-7",
		"cpuset/jobs/1/cpuset.cpus":                 "2-5",
		"cpuset/jobs/1/cpuset.mems":                 "0",
		"memory/jobs/1/memory.limit_in_bytes":       "4096",
		"memory/jobs/1/memory.memsw.limit_in_bytes": "5120",
		"devices/jobs/1/devices.deny":               "c 1:3 rwm",
	})
}

func TestCreateNeedsAMemoryLimitButNoSwapAccounting(t *testing.T) {
	root := fakeFS(t, files{"memory/jobs/1/memory.limit_in_bytes": ""})
	check(t, v1Group(root, "jobs/1", memory).Create(Limits{Memory: 4096}))
	if err := v1Group(root, "jobs/2", memory).Create(Limits{Memory: 4096}); err == nil {
		t.Error("a limit that could not be written was not an error")
	}
}

func TestOnlyCharacterDevicesCanBeDenied(t *testing.T) {
	root := fakeFS(t, files{"devices/jobs/1/devices.deny": "", "plain": ""})
	err := v1Group(root, "jobs/1", devices).Create(Limits{Denied: []string{root + "/plain"}})
	if err == nil || !strings.Contains(err.Error(), "is not a character device") {
		t.Errorf("got %v", err)
	}
}

func TestUnbookedJobIsMadeBelowBothParentsAndRemoved(t *testing.T) {
	root := fakeFS(t, files{"memory/tasks": "", "freezer/tasks": ""})
	parent := v1Group(root, "jobs", memory, freezer)
	job := parent.Unbooked().Child("1")
	check(t, job.Create(Limits{}))
	want := []string{root + "/freezer/jobs/1", root + "/memory/jobs/unbooked/1"}
	if !slices.Equal(job.dirs(), want) {
		t.Errorf("the job is in %v, want %v", job.dirs(), want)
	}
	if got := parent.Children(); !slices.Equal(got, []string{"1", UnbookedName}) {
		t.Errorf("the parent has %v", got)
	}
	if parent.Remove() == nil {
		t.Error("a group with children was removed")
	}
	check(t, job.Remove())
	check(t, job.Remove())
	if got := parent.Unbooked().Children(); len(got) > 0 {
		t.Errorf("%v is left", got)
	}
}

func TestProcessesJoinEveryHierarchy(t *testing.T) {
	root := fakeFS(t, files{"memory/1/cgroup.procs": "", "freezer/1/cgroup.procs": ""})
	group := v1Group(root, "1", memory, freezer)
	check(t, group.Add(42))
	expectFiles(t, root, files{"memory/1/cgroup.procs": "42", "freezer/1/cgroup.procs": "42"})
	if got := group.PIDs(); !slices.Equal(got, []int{42}) {
		t.Errorf("the group has %v", got)
	}
	if v1Group(root, "1", memory, cpuset).Add(43) == nil {
		t.Error("a missing hierarchy was not an error")
	}
}

func TestFreezeAndKill(t *testing.T) {
	root := fakeFS(t, files{
		"freezer/1/freezer.state": "",
		"v2/cgroup.freeze":        "",
		"v2/cgroup.kill":          "",
		"v2/cgroup.events":        "populated 1\nfrozen 0\n",
	})
	v1 := v1Group(root, "1", freezer)
	if !v1.Freeze(true) || !v1.Frozen() || !v1.Freeze(false) || v1.Frozen() {
		t.Error("version 1 does not follow freezer.state")
	}
	if v1Group(root, "1", memory).Freeze(true) {
		t.Error("a group without a freezer froze")
	}
	v2 := v2Group(root + "/v2")
	if !v2.Freeze(true) || v2.Frozen() {
		t.Error("version 2 is frozen before the kernel says so")
	}
	check(t, writeFile(root, "v2/cgroup.events", "populated 1\nfrozen 1\n"))
	if !v2.Frozen() {
		t.Error("version 2 is not frozen when the kernel says so")
	}
	v2.Kill()
	expectFiles(t, root, files{"v2/cgroup.freeze": "1", "v2/cgroup.kill": "1"})
}

func TestBothVersionsGiveTheSameFigures(t *testing.T) {
	root := fakeFS(t, files{
		"v2/memory.stat":         "anon 100\nfile 9000\nshmem 20\nfile_mapped 30\n",
		"v2/memory.swap.current": "7\n",
		"v2/memory.events":       "oom 2\noom_kill 1\n",
		"v2/memory.peak":         "9500\n",
		"v2/cpu.stat":            "usage_usec 1500000\nuser_usec 1\n",

		"memory/1/memory.stat":               "total_rss 100\ntotal_shmem 20\ntotal_mapped_file 30\ntotal_swap 7\n",
		"memory/1/memory.oom_control":        "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n",
		"memory/1/memory.max_usage_in_bytes": "9500\n",
		"cpuacct/1/cpuacct.usage":            "1500000000\n",
	})
	for _, group := range []*Group{v2Group(root + "/v2"), v1Group(root, "1", memory, cpuacct)} {
		if resident, swapped := group.Memory(); resident != 130 || swapped != 7 || group.SharedMemory() != 20 {
			t.Errorf("%v: %d resident, %d swapped and %d shared", group, resident, swapped, group.SharedMemory())
		}
		if killed, peak := group.OutOfMemory(); !killed || peak != 9500 {
			t.Errorf("%v: killed is %v, at %d", group, killed, peak)
		}
		if used, known := group.CPUTime(); !known || used != 1500*time.Millisecond {
			t.Errorf("%v: the CPU time is %v", group, used)
		}
	}
}

func TestMemoryLimitAndCeiling(t *testing.T) {
	root := fakeFS(t, files{
		"a/memory.max":                      "9000",
		"a/b/memory.max":                    "5000",
		"a/b/c/memory.max":                  "max",
		"a/b/c/jobs/memory.max":             "",
		"a/b/c/jobs/cgroup.subtree_control": "",
	})
	group := v2Group(root + "/a/b/c/jobs")
	check(t, group.SetMemoryLimit(100))
	limit := group.MemoryLimit()
	ceiling := group.MemoryCeiling()
	if limit != 100 || ceiling != 5000 {
		t.Errorf("the limit is %d, and the ceiling %d", limit, ceiling)
	}
	expectFiles(t, root, files{"a/b/c/jobs/cgroup.subtree_control": "+memory"})
}

func TestOOMWatchCountsOnlyFromItsStart(t *testing.T) {
	root := fakeFS(t, files{"unbooked/memory.events.local": "oom 3\n"})
	watch := v2Group(root + "/unbooked/1").WatchParent()
	defer watch.Close()
	if watch.LimitReached() {
		t.Error("an earlier shortage counts")
	}
	check(t, writeFile(root, "unbooked/memory.events.local", "oom 4\n"))
	if !watch.LimitReached() {
		t.Error("a new shortage does not count")
	}
}

func TestParseOwnDirs(t *testing.T) {
	const memberships = "4:cpu,cpuacct:/box/agent\n3:memory:/box/agent\n2:freezer:/other\n0::/agent.service\n"
	const mounts = `20 1 8:1 / / rw - ext4 /dev/sda1 rw
30 20 0:1 / /cg/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct
31 20 0:2 /box /cg/memory rw - cgroup cgroup rw,memory
32 20 0:3 /box /cg/freezer rw - cgroup cgroup rw,freezer
33 20 0:4 / /cg/unified rw - cgroup2 cgroup2 rw
`
	want := map[controller]string{
		"cpu":   "/cg/cpu/box/agent",
		cpuacct: "/cg/cpu/box/agent",
		memory:  "/cg/memory/agent",
		unified: "/cg/unified/agent.service",
	}
	if got := parseOwnDirs(memberships, mounts); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLocateUsesTheControllersThatWork(t *testing.T) {
	root := fakeFS(t, files{
		"scope/cgroup.controllers":     "cpu memory pids",
		"scope/cgroup.subtree_control": "",
		"busy/cgroup.controllers":      "cpuset memory",
	})
	v2 := locateV2(filepath.Join(root, "scope", supervisorsLeaf), "jobs", true)
	if v2.Dirs[memory] != root+"/scope/jobs" || v2.PinsCPUs() || !v2.Scoped {
		t.Errorf("in a scope: %+v", *v2)
	}
	if busy := locateV2(root+"/busy", "jobs", false); busy == nil || busy.LimitsMemory() {
		t.Errorf("where no controller can be enabled: %v", busy)
	}
	if missing := locateV2(root+"/missing", "jobs", false); missing != nil {
		t.Errorf("without a directory: %v", missing)
	}
	v1 := locateV1(map[controller]string{memory: root, cpuset: root + "/missing"}, "jobs", false)
	if !v1.LimitsMemory() || v1.PinsCPUs() {
		t.Errorf("version 1: %v", v1)
	}
	if noMemory := locateV1(map[controller]string{freezer: root}, "jobs", false); noMemory != nil {
		t.Errorf("version 1 without memory: %v", noMemory)
	}
}

func TestJoinScopeUsesEachHierarchyThatHasTheScope(t *testing.T) {
	const leaf = "/system.slice/purser-n1.scope/supervisors/cgroup.procs"
	root := fakeFS(t, files{"systemd" + leaf: "", "unified" + leaf: "", "freezer/cgroup.procs": ""})
	check(t, joinScope(root, root+"/memory/purser-n1/0.1", 7))
	expectFiles(t, root, files{"systemd" + leaf: "", "unified" + leaf: ""})

	check(t, joinScope(root, root+"/memory/system.slice/purser-n1.scope/purser-n1/unbooked/0.1", 7))
	expectFiles(t, root, files{"systemd" + leaf: "7", "unified" + leaf: "7", "freezer/cgroup.procs": ""})
}
