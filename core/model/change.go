package model

import "strings"

// Op is a way to change an attribute.
type Op string

// The operators, as qmgr writes them.
const (
	Assign Op = "="
	Add    Op = "+="
	Remove Op = "-="
	Unset  Op = "unset"
)

// Edit is one change to one attribute.
type Edit struct {
	Attribute string `json:"attribute"`
	Resource  string `json:"resource,omitempty"`
	Op        Op     `json:"op"`
	Value     string `json:"value,omitempty"`
}

// FullName returns the attribute with its resource, such as resources_max.mem.
func (e Edit) FullName() string { return strings.TrimSuffix(e.Attribute+"."+e.Resource, ".") }

// Verb is what a Change does.
type Verb string

// The verbs. qmgr's unset is a Set whose edits have the operator Unset.
const (
	Create Verb = "create"
	Delete Verb = "delete"
	Set    Verb = "set"
)

// Kind is a kind of object that has settings.
type Kind string

// The kinds of objects that qmgr manages.
const (
	ServerKind   Kind = "server"
	QueueKind    Kind = "queue"
	NodeKind     Kind = "node"
	ResourceKind Kind = "resource"
)

// Change is one qmgr command. It is applied to all the named objects, or to none.
type Change struct {
	Verb  Verb     `json:"verb"`
	Kind  Kind     `json:"kind"`
	Names []string `json:"names,omitempty"`
	Edits []Edit   `json:"edits,omitempty"`
}

// String formats the change as a qmgr command.
func (c Change) String() string {
	verb := string(c.Verb)
	edits := make([]string, len(c.Edits))
	for i, edit := range c.Edits {
		edits[i] = edit.FullName() + " " + string(edit.Op) + " " + edit.Value
		if edit.Op == Unset {
			verb = string(Unset)
			edits[i] = edit.FullName()
		}
	}
	line := verb + " " + string(c.Kind) + " " + NameRanges(c.Names) + " " + strings.Join(edits, ", ")
	return strings.Join(strings.Fields(line), " ")
}

// ChangeRecord records who changed a setting, and when.
type ChangeRecord struct {
	Number int64  `json:"number"`
	At     Time   `json:"at"`
	By     string `json:"by"`
	What   string `json:"what"`
}
