package supervisor

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
	"purser/core/users"
)

// Flag makes the binary a supervisor.
const Flag = "--supervisor"

// Assignment is all that a supervisor needs for one run.
type Assignment struct {
	Dir    Dir         `json:"dir"`
	Run    model.RunID `json:"run"`
	Cookie string      `json:"cookie"`
	link.Launch
	Account     users.Account     `json:"account"`
	Settings    config.Agent      `json:"settings"`
	Script      []byte            `json:"script"`
	Environment model.Environment `json:"environment"`
}

// Request is a message from the agent. A supervisor may be older than its
// agent, so fields are only ever added.
type Request struct {
	Assign *Assignment `json:"assign,omitempty"`
	// Stop names its run, because it may arrive after the supervisor has finished with it.
	Stop *model.RunID `json:"stop,omitempty"`
}

// Handle is an agent's connection to a supervisor. An idle supervisor exits when it is closed.
type Handle struct {
	Name string
	conn net.Conn
	in   *json.Decoder
}

// Attach connects to a supervisor that is running.
func (d Dir) Attach(name string) (*Handle, error) {
	conn, err := system.Dial(filepath.Join(d.Sockets(), name))
	if err != nil {
		return nil, err
	}
	return &Handle{name, conn, json.NewDecoder(conn)}, nil
}

// Spawn starts a supervisor. It connects first, so that one whose agent dies
// at any moment finds a closed connection and does not wait for ever.
func (d Dir) Spawn() (*Handle, error) {
	name := rand.Text()
	path := filepath.Join(d.Sockets(), name)
	listener, err := system.Listen(path, 0o600)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	handle, err := d.Attach(name)
	if err != nil {
		return nil, err
	}
	// /proc/self/exe is this very release, even after the package has been upgraded.
	process := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"purser", Flag, path}, Dir: "/", Stderr: os.Stderr,
		ExtraFiles: []*os.File{socket}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := process.Start(); err != nil {
		return nil, errors.Join(err, handle.Close(), os.Remove(path))
	}
	go func() {
		_ = process.Wait() // The connection tells of its end.
		_ = os.Remove(path)
	}()
	return handle, nil
}

// Send is for one goroutine at a time.
func (h *Handle) Send(request Request) error { return json.NewEncoder(h.conn).Encode(request) }

// Receive waits for the next change to the supervisor's run.
func (h *Handle) Receive() (report link.RunReport, err error) {
	err = h.in.Decode(&report)
	return report, err
}

// Close leaves a running job alone.
func (h *Handle) Close() error { return h.conn.Close() }
