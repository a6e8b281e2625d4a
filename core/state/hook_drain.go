package state

import (
	"strings"

	"purser/core/model"
)

// SetHookDrain takes a node offline for a hook or, with Resume, ends a hook's drain. It never changes a node that is
// offline for any other reason.
type SetHookDrain struct {
	Node string `json:"node"`
	// Drain says which hook asks. It has no reason if Resume is set.
	Drain  model.HookDrain `json:"drain"`
	Resume bool            `json:"resume,omitempty"`
	// Job is the job that a hook on the node was called for, if any.
	Job *model.JobID `json:"job,omitempty"`
}

// Command returns the operation with its entry for the record of changes.
func (c *SetHookDrain) Command() Command {
	by := c.Drain.By
	if c.Drain.OnNode {
		by += "@" + c.Node
	}
	return Command{Op: c, Attribution: &Attribution{By: by, What: model.OneLine(c.String())}}
}

func (c *SetHookDrain) String() string {
	if c.Resume {
		return "resume " + c.Node
	}
	return "drain " + c.Node + ": " + c.Drain.Reason
}

// CheckHookDrain returns the error that applying c would give, if the node were as given. The node may be nil. The
// error has the code NoChange if the node is already as the hook wants it.
func (s *State) CheckHookDrain(c *SetHookDrain, node *model.Node) error {
	if s.followsFormat2() {
		return model.Errorf(model.Unsupported, "hooks can drain and resume nodes once every head is upgraded")
	}
	if node == nil {
		return model.Errorf(model.UnknownNode, "there is no node %s", c.Node)
	}
	drain := node.DrainedByHook()
	switch {
	case node.Offline && drain == nil:
		return model.Errorf(model.Forbidden, "%s is offline, and no hook's drain is the reason", c.Node)
	case !c.Resume && node.Offline:
		return model.Errorf(model.NoChange, "a hook has already drained %s", c.Node)
	case !c.Resume && c.Job != nil && s.hasDrainedTooMany(*c.Job):
		return model.Errorf(model.Forbidden, "job %s has already drained %d nodes", *c.Job, maxDrains)
	case !c.Resume:
		return nil
	case !node.Offline:
		return model.Errorf(model.NoChange, "%s is not offline", c.Node)
	case node.Reboot != nil:
		return model.Errorf(model.Forbidden, "%s is waiting for its reboot", c.Node)
	case c.Drain.OnNode && !drain.OnNode:
		return model.Errorf(model.Forbidden, "a hook on the head has drained %s", c.Node)
	}
	return nil
}

func (s *State) hasDrainedTooMany(id model.JobID) bool {
	job := s.Jobs.Get(id)
	return job != nil && job.DrainedNodes >= maxDrains
}

// AppliedTo returns a node as the operation leaves it. The note keeps what an operator has written there.
func (c *SetHookDrain) AppliedTo(node model.Node) model.Node {
	node.Offline = !c.Resume
	if c.Resume {
		node.Note = removeFromNote(node.Note, node.HookDrain.Reason)
		node.HookDrain = nil
		return node
	}
	node.HookDrain = new(c.Drain)
	node.SelfDrained = false
	node.Note = strings.TrimSuffix(c.Drain.Reason+", "+removeFromNote(node.Note, c.Drain.Reason), ", ")
	return node
}

func (c *SetHookDrain) apply(s *State, _ *Result) error {
	node := s.Nodes.Get(c.Node)
	if err := s.CheckHookDrain(c, node); err != nil {
		return err
	}
	s.putNode(c.AppliedTo(*node))
	// The node may have failed its health check while the hook kept it offline.
	if c.Resume && node.HealthError != "" {
		s.drain(c.Node, node.HealthError)
	}
	if c.Resume || c.Job == nil {
		return nil
	}
	if found := s.Jobs.Get(*c.Job); found != nil && found.Phase != model.PhaseDone {
		job := *found
		job.DrainedNodes++
		s.putJob(job)
	}
	return nil
}
