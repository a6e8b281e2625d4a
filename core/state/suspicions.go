package state

import (
	"strings"

	"purser/core/model"
)

// SetSuspicion replaces what the head has decided about a node on which jobs fail quickly. If it has a DrainNote, it
// also drains the node. The leader weighs the evidence, so those rules can change without a new format level.
type SetSuspicion struct {
	Suspicion model.Suspicion `json:"suspicion"`
}

func (c *SetSuspicion) apply(s *State, _ *Result) error {
	wanted := c.Suspicion
	node := s.Nodes.Get(wanted.Node)
	if node == nil {
		s.Suspicions.Delete(wanted.Node)
		return nil
	}
	old := model.WithDefault(model.Suspicion{}, s.Suspicions.Get(wanted.Node))
	if wanted.Cleared != old.Cleared || old.DrainNote != "" || wanted.DrainNote != "" && node.Offline {
		return stale("node " + wanted.Node)
	}
	if wanted.IsEmpty() && wanted.Cleared == 0 {
		s.Suspicions.Delete(wanted.Node)
		return nil
	}
	s.Suspicions.Set(wanted.Node, &wanted)
	if wanted.DrainNote != "" {
		// The node is not SelfDrained, because neither its health check nor its root may bring it back.
		drained := *node
		drained.Offline = true
		drained.SelfDrained = false
		drained.Note = strings.TrimSuffix(wanted.DrainNote+", "+node.Note, ", ")
		s.putNode(drained)
	}
	return nil
}

// clearSuspicion makes a node that is in service start afresh. It takes the evidence for a drain out of the node's
// note, and the caller stores the node.
func (s *State) clearSuspicion(node *model.Node) {
	old := s.Suspicions.Get(node.Name)
	if old == nil || node.Offline {
		return
	}
	node.Note = removeFromNote(node.Note, old.DrainNote)
	s.Suspicions.Set(node.Name, &model.Suspicion{Node: node.Name, Cleared: s.now})
}

// clearAvoidance makes a node start afresh that was avoided but not drained. putNode does so for one that was drained.
func (s *State) clearAvoidance(name string) {
	if node := s.Nodes.Get(name); node != nil {
		// Such a node has no evidence in its note, so the copy need not be stored.
		s.clearSuspicion(new(*node))
	}
}

// suspicionRecords yields the suspect nodes and the jobs that failed on them. It returns false if the consumer has
// stopped.
func (s *State) suspicionRecords(yield func(Record) bool) bool {
	return yieldEach(s.Suspicions.Values(), yield, func(v *model.Suspicion) Record { return Record{Suspicion: v} }) &&
		yieldEach(s.FailedJobs.Values(), yield, func(v *model.FailedJob) Record { return Record{FailedJob: v} })
}

// loadSuspicionRecord adds a record that suspicionRecords has yielded. It returns false for any other record.
func (s *State) loadSuspicionRecord(r *Record) bool {
	switch {
	case r.Suspicion != nil:
		s.Suspicions.Set(r.Suspicion.Node, r.Suspicion)
	case r.FailedJob != nil:
		s.FailedJobs.Set(r.FailedJob.ID, r.FailedJob)
	default:
		return false
	}
	return true
}
