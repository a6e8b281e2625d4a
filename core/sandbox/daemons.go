package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 5 * time.Second
)

type daemon struct {
	name    string
	pid     int
	started model.Time
	ended   chan struct{}
}

func (d *daemon) endsWithin(patience time.Duration) bool {
	select {
	case <-d.ended:
		return true
	case <-time.After(patience):
		return false
	}
}

func (s *sandbox) startCluster(ctx context.Context) error {
	s.client = &api.Client{Socket: s.socket(headName)}
	if err := s.startHead(ctx); err != nil {
		return err
	}
	var nodes []*daemon
	for _, name := range s.nodeNames() {
		if err := errors.Join(s.writeHostFile(name), s.enrol(name)); err != nil {
			return err
		}
		node, err := s.start(name)
		if err != nil {
			return err
		}
		nodes = append(nodes, node)
	}
	return s.await(ctx, nodes...)
}

// startHead picks a port below those that the kernel hands out, so that none of
// the agents' own connections takes it while the head is down.
func (s *sandbox) startHead(ctx context.Context) error {
	for attempt := 0; ; attempt++ {
		s.address = "127.0.0.1:" + strconv.Itoa(20000+rand.N(12000))
		if err := s.writeHostFile(headName); err != nil {
			return err
		}
		head, err := s.start(headName)
		if err == nil {
			err = s.await(ctx, head)
		}
		if err == nil || ctx.Err() != nil || attempt == 20 || isFree(s.address) {
			return err
		}
	}
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// enrol joins a node as an admin would. For one that has joined before, it renews the head's address.
func (s *sandbox) enrol(name string) error {
	identity, err := link.OpenIdentity((&config.Config{StateDir: s.path("state", name)}).NodeDir())
	if err != nil {
		return err
	}
	token, err := s.client.Token(api.TokenRequest{Role: model.ComputeRole, Seconds: 60})
	if err != nil {
		return err
	}
	if identity.Membership, err = identity.Join(s.address, token.Token, name); err != nil {
		return err
	}
	return identity.Save()
}

func (s *sandbox) start(name string) (*daemon, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("the sandbox is closing")
	}
	log, err := os.OpenFile(s.path(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer nothing.Close()
	role := "--agent"
	if name == headName {
		role = "--server"
	}
	d := &daemon{name: name, started: model.At(time.Now()), ended: make(chan struct{})}
	child, err := s.children.Start(s.path("bin", "purser"), []string{"purser", role, "--etc", s.path("etc"), "--overlay", s.hostFile(name)}, &os.ProcAttr{
		Dir: "/", Files: []*os.File{nothing, log, log},
		Env: model.NewEnvironment(os.Environ(), []string{"PURSER_SOCKET=" + s.socket(name), "PURSER_SANDBOX=" + s.Dir}).Entries(),
		// Its own session keeps the terminal's Ctrl-C from it.
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM},
	})
	if err != nil {
		return nil, err
	}
	d.pid, s.daemons[name] = child.PID, d
	go func() {
		<-child.Exited
		close(d.ended)
	}()
	return d, os.WriteFile(s.path(name+".pid"), []byte(strconv.Itoa(d.pid)+"\n"), 0o644)
}

// await returns when the daemons serve.
func (s *sandbox) await(ctx context.Context, daemons ...*daemon) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for client := *s.client; len(daemons) > 0; system.Pause(ctx, 3*time.Millisecond) {
		nodes, err := client.Nodes()
		daemons = slices.DeleteFunc(daemons, func(d *daemon) bool {
			if err != nil || d.name == headName {
				// Without a head, all that an agent can do is to answer.
				return d.name == headName && err == nil || d.name != headName && answers(s.socket(d.name))
			}
			return slices.ContainsFunc(nodes, func(n model.NodeStatus) bool {
				return n.Name == d.name && n.Up && n.Telemetry != nil && n.Telemetry.At >= d.started && answers(s.socket(d.name))
			})
		})
		for _, d := range daemons {
			if d.endsWithin(0) || ctx.Err() != nil {
				log, _ := os.ReadFile(s.path(d.name + ".log"))
				log = bytes.TrimSpace(log)
				return errors.Join(fmt.Errorf("%s did not start: %s", d.name, log[bytes.LastIndexByte(log, '\n')+1:]), context.Cause(ctx))
			}
		}
	}
	return nil
}

func answers(socket string) bool {
	conn, err := system.Dial(socket)
	return err == nil && conn.Close() == nil
}

// shutDown stops the daemons before their jobs, which a reopened sandbox therefore counts as lost and runs again.
func (s *sandbox) shutDown() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, d := range s.daemons {
		select {
		case <-d.ended:
		default:
			system.Signal([]system.Process{{PID: d.pid}}, syscall.SIGTERM)
			system.Signal([]system.Process{{PID: d.pid}}, syscall.SIGCONT)
		}
	}
	for name, d := range s.daemons {
		d.endsWithin(stopTimeout)
		_ = os.Remove(s.path(name + ".pid")) // The next sandbox would replace it.
	}
	// The supervisors are now this process's own children. They remove their cgroups.
	system.Signal(slices.DeleteFunc(system.Processes(), func(p system.Process) bool { return p.Parent != os.Getpid() }), system.AbortSignal)
	s.children.Await(stopTimeout)
	s.children.KillAll()
}
