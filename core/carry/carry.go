// Package carry moves a job's files between its node and another host, by way of
// the head. The node only names an item; the head's record says whose it is and where it goes.
package carry

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"time"

	"purser/core/model"
)

// Patience is how long a transfer may make no progress.
const Patience = 60 * time.Second

// Kind is what is being moved.
type Kind string

// Only StageIn moves towards the node.
const (
	Stdout   = Kind(model.Stdout)
	Stderr   = Kind(model.Stderr)
	StageIn  = Kind("in")
	StageOut = Kind("out")
	// Fallback is output or a result that could not be written where it was wanted. It goes to the submit host.
	Fallback = Kind("fallback")
	// Probe moves nothing. It asks whether the submit host shares the directory of an output file with the node.
	Probe = Kind("probe")
)

// Item is all that a node may say about a transfer.
type Item struct {
	Run   model.RunID `json:"run"`
	Kind  Kind        `json:"kind"`
	Index int         `json:"index,omitempty"`
	// For is the kind that a Fallback or a Probe is about.
	For Kind `json:"for,omitempty"`
	// InHome sends a Fallback to the home directory, and not to that of submission.
	InHome bool `json:"in_home,omitempty"`
	// Marker names the file that the node has made for a Probe.
	Marker string `json:"marker,omitempty"`
}

// Order is what the head asks of the other host.
type Order struct {
	Item
	Server string      `json:"server"`
	Spec   *model.Spec `json:"spec"`
	// Append adds to the output of an earlier run.
	Append bool `json:"append,omitempty"`
}

func (k Kind) isOutput() bool { return k == Stdout || k == Stderr }

// subject is the kind of file that the item is about.
func (i Item) subject() Kind {
	if i.Kind == Fallback && i.For != StageIn || i.Kind == Probe && i.For.isOutput() {
		return i.For
	}
	return i.Kind
}

// Stage is the item's entry in a job. For output and a Fallback, only its host counts.
func (i Item) Stage(spec *model.Spec) (model.Stage, error) {
	stages := map[Kind][]model.Stage{StageIn: spec.StageIn, StageOut: spec.StageOut}[i.subject()]
	if i.subject().isOutput() && !spec.Interactive {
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

// FallbackPath is where a Fallback is written.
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

// Conn is one transfer. It fails if it stalls.
type Conn struct {
	raw net.Conn
	in  *bufio.Reader
}

type stallReader struct{ net.Conn }

func (r stallReader) Read(data []byte) (int, error) {
	_ = r.SetDeadline(time.Now().Add(Patience)) // A closed connection fails the read too.
	return r.Conn.Read(data)
}

// NewConn takes over a connection.
func NewConn(raw net.Conn) *Conn { return &Conn{raw, bufio.NewReaderSize(stallReader{raw}, 1<<20)} }

func (c *Conn) Read(data []byte) (int, error) { return c.in.Read(data) }

func (c *Conn) Write(data []byte) (int, error) {
	_ = c.raw.SetDeadline(time.Now().Add(Patience))
	return c.raw.Write(data)
}

// Close ends the transfer.
func (c *Conn) Close() error { return c.raw.Close() }

// Tell writes one line.
func Tell[M Item | Order | *model.Error](c *Conn, message M) error {
	return json.NewEncoder(c).Encode(message)
}

// Hear reads one line.
func Hear[M Item | Order | *model.Error](c *Conn) (message M, err error) {
	line, err := c.in.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &message)
	}
	return message, err
}

// Verdict tells the other end how a step went, and returns the same.
func (c *Conn) Verdict(err error) error {
	if broken := Tell(c, model.AsError(err)); broken != nil && err == nil {
		return interrupted(broken)
	}
	return err
}

// AwaitVerdict gives Unavailable if none comes.
func (c *Conn) AwaitVerdict() error {
	switch refusal, err := Hear[*model.Error](c); {
	case err != nil:
		return interrupted(err)
	case refusal != nil:
		return refusal
	}
	return nil
}

func interrupted(err error) error {
	return model.Errorf(model.Unavailable, "the transfer was interrupted: %v", err)
}

// Splice joins two ends until either closes.
func Splice(a, b *Conn) {
	done := make(chan struct{}, 2)
	for from, to := range map[*Conn]*Conn{a: b, b: a} {
		go func() {
			_, _ = io.Copy(to, from) // The two ends judge the transfer.
			done <- struct{}{}
		}()
	}
	<-done
}
