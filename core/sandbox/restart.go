package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// controlSocket is where the process that runs a sandbox takes requests to restart a daemon.
const controlSocket = "sandbox.sock"

// Restart asks the sandbox in dir to start a daemon that was killed, and returns when the daemon serves.
func Restart(dir, name string) error {
	conn, err := system.Dial(filepath.Join(dir, controlSocket))
	if errors.Is(err, fs.ErrPermission) {
		return errors.New("only the user who started the sandbox can restart its daemons")
	}
	gone := fmt.Errorf("the sandbox in %s is not running", dir)
	if err != nil {
		return gone
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(name); err != nil {
		return gone
	}
	var refusal *model.Error
	if err := json.NewDecoder(conn).Decode(&refusal); err != nil {
		return gone
	}
	if refusal != nil {
		return refusal
	}
	return nil
}

func (s *sandbox) serveRestarts(control net.Listener) {
	for {
		conn, err := control.Accept()
		if err != nil {
			return
		}
		go s.serveRestart(conn)
	}
}

// serveRestart reads a daemon's name, and answers with an error or null. Both are JSON.
func (s *sandbox) serveRestart(conn net.Conn) {
	defer conn.Close()
	var name string
	if err := json.NewDecoder(conn).Decode(&name); err != nil {
		return
	}
	refusal := model.AsError(s.restart(name))
	_ = json.NewEncoder(conn).Encode(refusal) // This fails only if the caller has gone.
}

func (s *sandbox) restart(name string) error {
	s.mu.Lock()
	old := s.daemons[name]
	s.mu.Unlock()
	if old == nil {
		return fmt.Errorf("this sandbox has no daemon called %q", name)
	}
	// A daemon that was killed a moment ago may not have exited yet.
	if !old.endsWithin(2 * time.Second) {
		return fmt.Errorf("%s is running already", name)
	}
	fresh, err := s.start(name)
	if err != nil {
		return err
	}
	return s.awaitReady(context.Background(), fresh)
}
