package simulation

import (
	"fmt"
	"slices"

	"purser/core/model"
)

// node is a machine. Its processes are the truth against which the ledger is checked.
type node struct {
	*world
	name     string
	hardware model.Hardware
	// boot counts the node's reboots.
	boot int
	off  bool
	// skew is how far the node's clock is ahead.
	skew millis
	disk disk
	// key is the one with which the node last enrolled.
	key model.Hash

	agent              *agent
	supervisors        []*supervisor
	supervisorsStarted int
	processes          []*process

	// routes has one for each head.
	routes      []route
	handshakes  int
	connections []*connection
}

func (n *node) bootID() string { return fmt.Sprint("boot", n.boot) }

// process stands for all the processes that one run has on one node.
type process struct {
	run       model.RunID
	resources model.NodeResources
	frozen    bool
	// stuck is true once it has outlived KILL.
	stuck bool
}

func (n *node) killProcesses(run model.RunID) {
	n.processes = slices.DeleteFunc(n.processes, func(p *process) bool { return p.run == run })
}

// powerCut ends all the node's processes at once, loses unsynced writes, and boots the node again after some time.
func (n *node) powerCut(length millis) {
	n.count(reboot, n.name)
	n.off = true
	n.agent.dead = true
	for _, s := range n.supervisors {
		s.dead = true
	}
	for _, c := range n.connections {
		if !c.agent.closed {
			c.agent.closed = true
			c.agent.sever()
		}
	}
	n.supervisors = nil
	n.processes = nil
	n.boot++
	n.loseUnsynced()
	n.after(length, nil, func() {
		n.off = false
		n.startAgent()
	})
}
