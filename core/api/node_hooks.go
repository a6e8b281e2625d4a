package api

import "purser/core/model"

// HookDrain says which hook has taken a node offline, and why.
type HookDrain struct {
	// By is the file and line of the handler.
	By     string `json:"by"`
	Reason string `json:"reason"`
	// OnNode is true if the handler ran on the node itself.
	OnNode bool `json:"on_node,omitempty"`
}

// NodeStoreRead is the body of POST /v1/hooks/node/store, with which a hook on a node reads a key of the store.
type NodeStoreRead struct {
	Key string `json:"key"`
}

// NodeScriptRead is the body of POST /v1/hooks/node/script, with which a hook on a node reads the script of a job that
// runs there.
type NodeScriptRead struct {
	Job model.JobID `json:"job"`
}

// NodeScript is the response to POST /v1/hooks/node/script.
type NodeScript struct {
	Script []byte `json:"script"`
}

// NodeDrain is the body of POST /v1/hooks/node/drain, with which a hook drains or resumes the node that it runs on.
type NodeDrain struct {
	// By is the file and line of the handler.
	By string `json:"by"`
	// Reason is needed unless Resume is set.
	Reason string `json:"reason,omitempty"`
	Resume bool   `json:"resume,omitempty"`
	// Job is the job that the handler was called for, if any.
	Job *model.JobID `json:"job,omitempty"`
}

// NodeDrainResult is the response to POST /v1/hooks/node/drain.
type NodeDrainResult struct {
	// Refusal says why the node is not as the hook wants it. It is left out if the node is.
	Refusal string `json:"refusal,omitempty"`
}

// ReadStoreForNode reads a key of the hooks' store.
func (c *Client) ReadStoreForNode(key string) (StoreValue, error) {
	return post[StoreValue](c, "hooks/node/store", NodeStoreRead{Key: key})
}

// ReadScriptForNode reads the script of a job that runs on this node.
func (c *Client) ReadScriptForNode(job model.JobID) (NodeScript, error) {
	return post[NodeScript](c, "hooks/node/script", NodeScriptRead{Job: job})
}

// DrainForNode drains or resumes this node.
func (c *Client) DrainForNode(drain NodeDrain) (NodeDrainResult, error) {
	return post[NodeDrainResult](c, "hooks/node/drain", drain)
}
