package cgroup

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OOMWatch finds out whether a group has run out of memory at its own limit, rather than at that of a group above
// or below it.
type OOMWatch struct {
	group *Group
	// before is the count of version 2 when the watch began.
	before int64
	// Version 1 keeps no count, and notifies the group that ran short and all below it. The difference between
	// these two is therefore the group's own.
	own, parent oomEvents
}

// WatchParent starts to watch the group above this one, which must have a memory controller.
func (g *Group) WatchParent() *OOMWatch {
	dir := filepath.Dir(g.Dirs[memory])
	w := &OOMWatch{group: &Group{V2: g.V2, Dirs: map[controller]string{memory: dir}}}
	if g.V2 {
		w.before = w.count()
		return w
	}
	w.parent.listen(filepath.Dir(dir))
	w.own.listen(dir)
	return w
}

func (w *OOMWatch) count() int64 {
	if w.group.V2 {
		return readNumber(w.group.Dirs[memory], "memory.events.local", "oom")
	}
	return w.own.count() - w.parent.count()
}

// LimitReached reports whether the group has hit its limit since the watch began. It is false for a nil watch, and
// where the kernel does not say.
func (w *OOMWatch) LimitReached() bool { return w != nil && w.count() > w.before }

// Close ends the watch. It may be called on nil.
func (w *OOMWatch) Close() {
	if w != nil {
		_ = w.own.file.Close()
		_ = w.parent.file.Close() // Nothing was written.
	}
}

// oomEvents counts the OOM notifications of a version 1 group. It stays at zero if the kernel refuses to send them.
type oomEvents struct {
	file *os.File
	fd   int
	seen int64
}

func (e *oomEvents) listen(dir string) {
	control, err := os.Open(filepath.Join(dir, "memory.oom_control"))
	if err != nil {
		return
	}
	defer control.Close()
	e.fd, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return
	}
	e.file = os.NewFile(uintptr(e.fd), "oom events")
	_ = writeFile(dir, "cgroup.event_control", fmt.Sprint(e.fd, control.Fd()))
}

func (e *oomEvents) count() int64 {
	if e.file == nil {
		return 0
	}
	var value [8]byte
	if _, err := unix.Read(e.fd, value[:]); err == nil {
		e.seen += int64(binary.NativeEndian.Uint64(value[:]))
	}
	return e.seen
}
