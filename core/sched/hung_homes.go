package sched

import "slices"

// hungHomeText is why a job may not use a node on which it could only wait.
const hungHomeText = "the file system of the owner's home does not answer"

// addHungHomes marks the nodes on which some users' homes do not answer.
func (c *cluster) addHungHomes() {
	c.hasHungHome = nil
	if len(c.HungHomes) > 0 {
		c.hasHungHome = map[string]bool{}
	}
	for name, owners := range c.HungHomes {
		if n := c.node(name); n != nil {
			n.hungHomes = owners
		}
		for _, owner := range owners {
			c.hasHungHome[owner] = true
		}
	}
}

// hasHungHome reports whether the home of a job's owner does not answer on the node. qrun overrides that.
func (n *node) hasHungHome(q *query) bool {
	return n.hungHomes != nil && !q.forced && !q.forReservation && slices.Contains(n.hungHomes, q.spec.Owner)
}
