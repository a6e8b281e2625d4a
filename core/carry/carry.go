// Package carry moves a job's files between its node and another host, by way of
// the head. The node only names an item; the head's record says whose it is and where it goes.
package carry

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path"
	"syscall"
	"time"

	"purser/core/model"
	"purser/core/system"
	"purser/core/users"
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
)

// Item is all that a node may say about a transfer.
type Item struct {
	Run   model.RunID `json:"run"`
	Kind  Kind        `json:"kind"`
	Index int         `json:"index,omitempty"`
}

// Order is what the head asks of the other host.
type Order struct {
	Item
	Server string      `json:"server"`
	Spec   *model.Spec `json:"spec"`
	// Append adds to the output of an earlier run.
	Append bool `json:"append,omitempty"`
}

// Stage is the item's entry in a job. For output, only its host is set.
func (i Item) Stage(spec *model.Spec) (model.Stage, error) {
	stages := map[Kind][]model.Stage{StageIn: spec.StageIn, StageOut: spec.StageOut}[i.Kind]
	if (i.Kind == Stdout || i.Kind == Stderr) && !spec.Interactive {
		stages = []model.Stage{{Host: spec.SubmitHost}}
	}
	if i.Index < 0 || i.Index >= len(stages) {
		return model.Stage{}, model.Errorf(model.BadValue, "the job has no such file")
	}
	return stages[i.Index], nil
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

// Serve is the other host's part. It touches files only as the job's owner.
func Serve(c *Conn, order Order, directory *users.Directory) error {
	stage, err := order.Stage(order.Spec)
	account, unknown := directory.ByName(order.Spec.Owner)
	if err = errors.Join(err, unknown); err == nil && os.Getuid() != 0 && int(account.UID) != os.Getuid() {
		err = errors.New("the daemon there runs without root")
	}
	if err != nil {
		return c.Verdict(err)
	}
	paths := model.Paths{Options: &order.Spec.Options, ID: order.Run.Job, Server: order.Server, Owner: account.Name, Home: account.Home}
	umask, remote := os.FileMode(model.Or(0o077, order.Spec.Umask)), paths.Within(order.Spec.WorkDir, stage.Remote)
	return account.Act(func() error {
		switch order.Kind {
		case StageIn:
			return errors.Join(c.Verdict(nil), c.SendTree(remote))
		case StageOut:
			return errors.Join(c.Verdict(nil), c.ReceiveTree(remote, path.Base(paths.Expand(stage.Local)), umask))
		}
		return c.receiveOutput(paths.Output(model.Stream(order.Kind), system.IsDir), order.Append, umask)
	})
}

// receiveOutput leaves the file as it found it if the transfer fails, so that it can be repeated.
func (c *Conn) receiveOutput(path string, add bool, umask os.FileMode) error {
	_, isNew := os.Stat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
	if err != nil {
		return c.Verdict(err)
	}
	defer file.Close()
	if isNew != nil {
		err = file.Chmod(0o666 &^ umask)
	} else if !add {
		err = file.Truncate(0)
	}
	before, seekErr := file.Seek(0, io.SeekEnd)
	if err := c.Verdict(errors.Join(err, seekErr)); err != nil {
		return err
	}
	err = c.receive(func(_ *tar.Header, contents io.Reader) error {
		_, err := io.Copy(file, contents)
		return errors.Join(err, file.Sync())
	})
	if err != nil {
		err = errors.Join(err, file.Truncate(before))
	}
	return c.Verdict(err)
}
