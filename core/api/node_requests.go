package api

// Condition is a node's state in one word.
type Condition string

// A node has the first of these conditions that applies. A full node has no free core, and a busy one has some in
// use.
const (
	Down    Condition = "down"
	Offline Condition = "offline"
	Full    Condition = "full"
	Busy    Condition = "busy"
	Free    Condition = "free"
)

// Conditions returns every Condition, from the most available to the least.
func Conditions() []Condition { return []Condition{Free, Busy, Full, Offline, Down} }

// NodeQuery is the parameters of GET /v1/nodes, which lists in the order of names.
type NodeQuery struct {
	// Names lists the nodes to return. The default is all.
	Names      []string    `json:"name,omitempty"`
	Conditions []Condition `json:"condition,omitempty"`
	// Limit is the most nodes in a page. A shorter page is the last.
	Limit int `json:"limit,omitempty"`
	// After is the last name on the previous page.
	After string `json:"after,omitempty"`
}

// NodeSummary is a node's condition and the number of its cores that are in use.
type NodeSummary struct {
	Name      string    `json:"name"`
	Condition Condition `json:"condition"`
	Cores     int64     `json:"cores"`
	Used      int64     `json:"used"`
}

// Nodes lists every node.
func (c *Client) Nodes() ([]NodeStatus, error) { return get[[]NodeStatus](c, "nodes") }

// RebootRequest is the body of POST /v1/nodes/reboot. Nodes holds names, ranges and :PROPERTY.
type RebootRequest struct {
	Nodes  []string `json:"nodes"`
	Cancel bool     `json:"cancel,omitempty"`
}

// RebootResponse is the response to POST /v1/nodes/reboot.
type RebootResponse struct {
	Nodes []string `json:"nodes"`
}

// Reboot asks for a reboot of some nodes, or cancels it. It returns once the request is recorded.
func (c *Client) Reboot(r RebootRequest) (RebootResponse, error) {
	return post[RebootResponse](c, "nodes/reboot", r)
}
