package simulation

import (
	"slices"

	"purser/core/link"
	"purser/core/model"
)

// node is a machine. Its processes are the truth against which the books are checked.
type node struct {
	*world
	name     string
	hardware model.Hardware
	boot     int
	off      bool
	skew     millis
	disk     disk
	// key is the one with which the node last enrolled.
	key model.Hash

	agent       *agent
	supervisors []*supervisor
	processes   []*process

	routes      []route
	handshakes  int
	connections []*connection
}

// process stands for all that one run has on one node.
type process struct {
	run    model.RunID
	share  model.Share
	frozen bool
	// stuck is true once it has outlived KILL.
	stuck bool
}

func (n *node) bury(run model.RunID) {
	n.processes = slices.DeleteFunc(n.processes, func(p *process) bool { return p.run == run })
}

func (n *node) powerCut(length millis) {
	n.count(reboot, n.name)
	n.off, n.agent.dead = true, true
	for _, s := range n.supervisors {
		s.dead = true
	}
	for _, c := range n.connections {
		if !c.agent.closed {
			c.agent.closed = true
			c.agent.sever()
		}
	}
	n.supervisors, n.processes = nil, nil
	n.boot++
	n.loseUnsynced()
	n.after(length, nil, func() {
		n.off = false
		n.startAgent()
	})
}

// disk is the node's state directory, as agent/supervisor/record.go and the agent's keep write it.
type disk struct {
	stamp link.Stamp
	files []*file
	// removed is the latest files, whose removal may not have reached the platter.
	removed      []*file
	failingUntil millis
}

type record struct {
	run        model.RunID
	share      model.Share
	stamp      link.Stamp
	boot       int
	supervisor *supervisor
	begun      bool
	session    int
	frozen     int
	outcome    *model.Outcome
}

// file has the record as it stood after each line.
type file struct {
	lines  []record
	synced int
}

func (f *file) read() record { return f.lines[len(f.lines)-1] }

func (n *node) file(run model.RunID) *file {
	if i := slices.IndexFunc(n.disk.files, func(f *file) bool { return f.read().run == run }); i >= 0 {
		return n.disk.files[i]
	}
	return nil
}

func (n *node) writable() bool {
	fails := n.now < n.disk.failingUntil && n.oneIn(2)
	if fails {
		n.count(failedWrite, n.name)
	}
	return !fails
}

func (n *node) createRecord(r record) (written bool) {
	if written = n.file(r.run) == nil && n.writable(); written {
		n.disk.files = append(n.disk.files, &file{lines: []record{r}})
	}
	return written
}

// addToRecord syncs only the end of a run that lasted over a second.
func (n *node) addToRecord(run model.RunID, change func(*record)) (written bool) {
	f := n.file(run)
	if f == nil || !n.writable() {
		return false
	}
	r := f.read()
	change(&r)
	if f.lines = append(f.lines, r); r.outcome != nil && r.outcome.Usage != nil && r.outcome.Usage.WallMillis > 1000 {
		f.synced = len(f.lines)
	}
	return true
}

func (n *node) forgetRecord(run model.RunID) {
	if f := n.file(run); f != nil && n.writable() {
		d := &n.disk
		d.files = slices.DeleteFunc(d.files, func(other *file) bool { return other == f })
		d.removed = append(d.removed[max(len(d.removed)-2, 0):], f)
	}
}

func (n *node) loseUnsynced() {
	d := &n.disk
	for _, f := range d.removed {
		if n.file(f.read().run) == nil && n.oneIn(3) {
			n.count(revivedRecord, n.name)
			d.files = append(d.files, f)
		}
	}
	for _, f := range d.files {
		if kept := f.synced + n.IntN(len(f.lines)-f.synced+1); kept < len(f.lines) {
			n.count(lostWrite, n.name)
			f.lines = f.lines[:kept]
		}
		f.synced = len(f.lines)
	}
	d.files, d.removed = slices.DeleteFunc(d.files, func(f *file) bool { return len(f.lines) == 0 }), nil
}
