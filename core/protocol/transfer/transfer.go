// Package transfer moves a job's files between its node and another host, by way of the head.
//
// The node only names an Item. The head looks up whose file that is and where it goes, sends the other host a Request,
// and then splices the two connections.
package transfer

import (
	"purser/core/model"
	"purser/core/protocol"
)

// Kind says what a transfer moves.
type Kind string

// These are the kinds of transfers. Only StageIn moves files towards the node.
const (
	Stdout   = Kind(model.Stdout)
	Stderr   = Kind(model.Stderr)
	StageIn  = Kind("in")
	StageOut = Kind("out")
	// Fallback sends the submit host output or a staged file that could not be written where it was wanted.
	Fallback = Kind("fallback")
	// Probe moves nothing. It asks whether the submit host shares the directory of an output file with the node.
	Probe = Kind("probe")
)

// Item is all that a node may say about a transfer.
type Item struct {
	Run  model.RunID `json:"run"`
	Kind Kind        `json:"kind"`
	// Index chooses one of the job's files to stage in, or out.
	Index int `json:"index,omitempty"`
	// For is the kind that a Fallback or a Probe is about.
	For Kind `json:"for,omitempty"`
	// InHome sends a Fallback to the home directory, and not to the one from which the job was submitted.
	InHome bool `json:"in_home,omitempty"`
	// Marker names the file that the node has made for a Probe.
	Marker string `json:"marker,omitempty"`
}

// Request is what the head asks of the other host.
type Request struct {
	Item
	Server string        `json:"server"`
	Spec   *protocol.Job `json:"spec"`
	// Append asks for output to be added to that of an earlier run.
	Append bool `json:"append,omitempty"`
}

func (k Kind) isOutput() bool { return k == Stdout || k == Stderr }

// subject returns the kind of file that the item is about.
func (i Item) subject() Kind {
	isFallback := i.Kind == Fallback && i.For != StageIn
	isProbe := i.Kind == Probe && i.For.isOutput()
	if isFallback || isProbe {
		return i.For
	}
	return i.Kind
}

// Stage returns the job's staging entry that the item refers to. For output and a Fallback, only its Host is of use.
func (i Item) Stage(spec *protocol.Job) (model.Stage, error) {
	var stages []model.Stage
	switch subject := i.subject(); {
	case subject == StageIn:
		stages = spec.StageIn
	case subject == StageOut:
		stages = spec.StageOut
	case subject.isOutput() && !spec.Interactive:
		stages = []model.Stage{{Host: spec.SubmitHost}}
	}
	if i.Index < 0 || i.Index >= len(stages) {
		return model.Stage{}, model.Errorf(model.BadValue, "the job has no such file")
	}
	stage := stages[i.Index]
	if i.Kind == Fallback {
		stage.Host = spec.SubmitHost
	}
	return stage, nil
}

// FallbackPath returns where a Fallback is written.
func (i Item) FallbackPath(paths model.Paths) string {
	dir := paths.WorkDir
	if i.InHome {
		dir = paths.Home
	}
	if i.For == StageOut {
		return paths.StageOutIn(dir, i.Index)
	}
	return paths.OutputIn(dir, model.Stream(i.For))
}
