package model

// HookDrain records that a hook has taken a node offline.
type HookDrain struct {
	// By is the file and line of the handler.
	By     string `json:"by"`
	Reason string `json:"reason"`
	// OnNode is true if the handler ran on the node itself.
	OnNode bool `json:"on_node,omitempty"`
}

// DrainedByHook returns the hook's drain that keeps the node offline. It returns nil if the node is in service, or
// is offline for another reason.
func (n *Node) DrainedByHook() *HookDrain {
	if !n.Offline || n.SelfDrained {
		return nil
	}
	return n.HookDrain
}

// DrainedFromItself reports whether the node's drain was made on the node: by a health check, by root or by a hook.
// Root on the node may end such a drain.
func (n *Node) DrainedFromItself() bool {
	drain := n.DrainedByHook()
	return n.SelfDrained || drain != nil && drain.OnNode && n.Reboot == nil
}
