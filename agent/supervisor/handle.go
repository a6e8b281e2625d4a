package supervisor

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"purser/agent/cgroup"
	"purser/agent/gpu"
	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/system"
	"purser/core/users"
)

// Flag makes the binary a supervisor.
const Flag = "--supervisor"

// Site is the node as a supervisor needs to know it.
type Site struct {
	Dir      Dir          `json:"dir"`
	Etc      string       `json:"etc"`
	Settings config.Agent `json:"settings"`
	// GroupName is that of the cgroup above the jobs'.
	GroupName string `json:"group_name"`
	// Head is the head's address.
	Head     string        `json:"head"`
	GPUs     gpu.Inventory `json:"gpus"`
	Sandbox  bool          `json:"sandbox,omitempty"`
	Baseline Baseline      `json:"baseline,omitempty"`
}

// AlwaysConfines is false in a sandbox. That pins nothing, so a job without limits would gain little from a cgroup.
func (s Site) AlwaysConfines() bool { return !s.Sandbox || s.Settings.Cgroups != "auto" }

// Assignment is all that a supervisor needs for one run.
type Assignment struct {
	Site
	link.Launch
	Run    model.RunID `json:"run"`
	Cookie string      `json:"cookie"`
	// Dialect decides the exit status that the site's scripts and hooks are given.
	Dialect model.Dialect `json:"dialect,omitempty"`
	// CPUs is empty if the job is not to be pinned.
	CPUs        resource.Set      `json:"cpus,omitempty"`
	Account     users.Account     `json:"account"`
	Script      []byte            `json:"script"`
	Environment model.Environment `json:"environment"`
	// Hooks is nil unless there are some for jobs.
	Hooks *model.NodeHooks `json:"hooks,omitempty"`
}

// Request is a message from the agent. A supervisor may be older than its
// agent, so fields are only ever added.
type Request struct {
	Assign *Assignment `json:"assign,omitempty"`
	// Tell names its run, because it may arrive after the supervisor has finished with it.
	Tell *link.Order `json:"tell,omitempty"`
	// Evict does so too.
	Evict *Eviction `json:"evict,omitempty"`
	// Survey asks an idle supervisor where it would put jobs.
	Survey *Site `json:"survey,omitempty"`
}

type surveyed struct {
	Parent *cgroup.Group `json:"parent"`
	Error  *model.Error  `json:"error"`
}

// Handle is an agent's connection to a supervisor. An idle supervisor exits when it is closed.
type Handle struct {
	Name string
	// PID is known only to the agent that started the supervisor.
	PID  int
	conn net.Conn
	in   *json.Decoder
}

// Attach connects to a supervisor that is running.
func (d Dir) Attach(name string) (*Handle, error) {
	conn, err := system.Dial(filepath.Join(d.Sockets(), name))
	if err != nil {
		return nil, err
	}
	return &Handle{Name: name, conn: conn, in: json.NewDecoder(conn)}, nil
}

// Sweep removes the sockets that a reboot or a kill has left, and keeps those of runs that may be going on.
func (d Dir) Sweep(records []Record, boot string) error {
	sockets, err := os.ReadDir(d.Sockets())
	for _, socket := range sockets {
		if !slices.ContainsFunc(records, func(r Record) bool { return r.Supervisor == socket.Name() && r.MayRun(boot) }) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(d.Sockets(), socket.Name())))
		}
	}
	return err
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
	handle.PID = process.Process.Pid
	go func() {
		_ = process.Wait() // The connection tells of its end.
		_ = os.Remove(path)
	}()
	return handle, nil
}

// Send is for one goroutine at a time.
func (h *Handle) Send(request Request) error { return json.NewEncoder(h.conn).Encode(request) }

// IsAlive writes no bytes, which fails as any write would and does not wake the supervisor.
func (h *Handle) IsAlive() bool {
	_, err := h.conn.Write(nil)
	return err == nil
}

// Receive waits for the next change to the supervisor's run.
func (h *Handle) Receive() (report link.RunReport, err error) {
	err = h.in.Decode(&report)
	return report, err
}

// Survey returns the cgroup above the jobs', or nil if there is none.
func (h *Handle) Survey(site Site) (*cgroup.Group, error) {
	var answer surveyed
	if err := cmp.Or(h.Send(Request{Survey: &site}), h.in.Decode(&answer)); err != nil || answer.Error == nil {
		return answer.Parent, err
	}
	return nil, answer.Error
}

// Close leaves a running job alone.
func (h *Handle) Close() error { return h.conn.Close() }
