package supervisor

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"purser/agent/cgroup"
	"purser/core/platform/json"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// Flag makes the binary a supervisor.
const Flag = "--supervisor"

// Handle is an agent's connection to a supervisor. An idle supervisor exits when it is closed.
type Handle struct {
	// Name is the name of the supervisor's socket.
	Name string
	// PID is known only to the agent that started the supervisor.
	PID  int
	conn net.Conn
	in   *json.Decoder
}

// Attach connects to a running supervisor.
func (d Dir) Attach(name string) (*Handle, error) {
	conn, err := system.Dial(filepath.Join(d.Sockets(), name))
	if err != nil {
		return nil, err
	}
	return &Handle{Name: name, conn: conn, in: json.NewDecoder(conn)}, nil
}

// RemoveDeadSockets removes the sockets that a reboot or a kill has left behind. It keeps those of the runs that may
// still be running.
func (d Dir) RemoveDeadSockets(records []Record, boot string) error {
	sockets, err := os.ReadDir(d.Sockets())
	for _, socket := range sockets {
		usesSocket := func(r Record) bool { return r.Supervisor == socket.Name() && r.MayBeRunning(boot) }
		if !slices.ContainsFunc(records, usesSocket) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(d.Sockets(), socket.Name())))
		}
	}
	return err
}

// Spawn starts a supervisor. It connects to the socket before it starts the process, so that a supervisor whose
// agent dies at any moment finds a closed connection, and does not wait for ever.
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
	process := &exec.Cmd{
		Path:        ownBinary,
		Args:        []string{"purser", Flag, path},
		Dir:         "/",
		Stderr:      os.Stderr,
		ExtraFiles:  []*os.File{socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := process.Start(); err != nil {
		return nil, errors.Join(err, handle.Close(), os.Remove(path))
	}
	handle.PID = process.Process.Pid
	go func() {
		_ = process.Wait() // The agent learns of the exit from the connection.
		_ = os.Remove(path)
	}()
	return handle, nil
}

// Send sends a request. It is not safe for concurrent use.
func (h *Handle) Send(request Request) error { return json.NewEncoder(h.conn).Encode(request) }

// IsAlive reports whether the supervisor is still connected. It writes zero bytes, which fails as any write would,
// but does not wake the supervisor.
func (h *Handle) IsAlive() bool {
	_, err := h.conn.Write(nil)
	return err == nil
}

// Receive waits for the next report on the supervisor's run.
func (h *Handle) Receive() (report protocol.RunReport, err error) {
	err = h.in.Decode(&report)
	return report, err
}

// LocateCgroup asks an idle supervisor for the cgroup that it would put jobs under. That is nil if there is none.
func (h *Handle) LocateCgroup(node NodeConfig) (*cgroup.Group, error) {
	if err := h.Send(Request{LocateCgroup: &node}); err != nil {
		return nil, err
	}
	var resp locateResponse
	if err := h.in.Decode(&resp); err != nil {
		return nil, err
	}
	if resp.Error != nil {
		return nil, resp.Error
	}
	return resp.Parent, nil
}

// Close disconnects. A running job is not affected.
func (h *Handle) Close() error { return h.conn.Close() }
