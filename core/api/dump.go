package api

import "purser/core/model"

// MaxDumpSize is the most bytes in the text of a DumpRequest.
const MaxDumpSize = 8 << 20

// DumpRequest is the body of POST /v1/config/diff and POST /v1/config/apply.
type DumpRequest struct {
	// File is the name by which messages and the record of changes call the text.
	File string `json:"file,omitempty"`
	// Text is what qmgr -c 'print server; print node @default' prints, in any dialect. If it has no nodes, the
	// cluster's nodes are left alone.
	Text string `json:"text"`
}

// DumpResponse says how a dump differs from the cluster's settings.
type DumpResponse struct {
	Differences []ObjectDifference `json:"differences"`
	// Notices name the lines of the dump that were skipped, and the nodes whose certificates an apply revokes.
	Notices []string `json:"notices,omitempty"`
	// Refusal is set by a diff if an apply would be refused.
	Refusal *model.Error `json:"refusal,omitempty"`
	// Applied is true if the request changed the cluster. A request that is repeated with its idempotency key lists no
	// differences.
	Applied bool `json:"applied"`
}

// DumpAction is what applying a dump does to an object.
type DumpAction string

// The actions.
const (
	AddObject    DumpAction = "add"
	ChangeObject DumpAction = "change"
	RemoveObject DumpAction = "remove"
)

// ObjectDifference is how a resource, a queue, the server or a node differs between the cluster and a dump.
type ObjectDifference struct {
	Action     DumpAction            `json:"action"`
	Kind       model.Kind            `json:"kind"`
	Name       string                `json:"name"`
	Attributes []AttributeDifference `json:"attributes,omitempty"`
}

// AttributeDifference is one setting that differs, under the name that the site's dialect gives it.
type AttributeDifference struct {
	Name string `json:"name"`
	// From is the cluster's value, and To is the dump's. Each is left out if the setting is unset there.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// DiffDump compares a dump with the cluster's settings.
func (c *Client) DiffDump(request DumpRequest) (DumpResponse, error) {
	return post[DumpResponse](c, "config/diff", request)
}

// ApplyDump makes the cluster's settings those of a dump, or changes nothing.
func (c *Client) ApplyDump(request DumpRequest) (DumpResponse, error) {
	return post[DumpResponse](c, "config/apply", request)
}
