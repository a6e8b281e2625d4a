package sched

import "purser/core/model"

// avoidedText is why a job may not use a node on which like jobs have failed.
const avoidedText = "avoided for now after like jobs failed quickly there"

// addSuspicions marks the nodes that some jobs must avoid, or that all jobs try last.
func (c *cluster) addSuspicions() {
	c.avoiding = nil
	for suspicion := range c.State.Suspicions.Values() {
		if !suspicion.TriedLast && len(suspicion.Avoided) == 0 {
			continue
		}
		n := c.node(suspicion.Node)
		if n == nil {
			continue
		}
		n.suspect = n.suspect || suspicion.TriedLast
		n.suspicion = suspicion
		if c.avoiding == nil {
			c.avoiding = map[model.LikeJobs]bool{}
		}
		for _, avoidance := range suspicion.Avoided {
			c.avoiding[avoidance.LikeJobs] = true
		}
	}
}

// isAvoidedBy reports whether a job is kept off the node. qrun overrides that.
func (n *node) isAvoidedBy(q *query) bool {
	return n.suspicion != nil && !q.forced && !q.forReservation && n.suspicion.AvoidanceOf(q.spec.LikeJobs()) != nil
}
