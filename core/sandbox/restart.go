package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"purser/core/model"
	"purser/core/system"
)

const controlSocket = "sandbox.sock"

// Restart has the sandbox in dir start a daemon that was killed, and returns when it serves.
func Restart(dir, name string) error {
	conn, err := system.Dial(filepath.Join(dir, controlSocket))
	if err != nil {
		return err
	}
	defer conn.Close()
	var refusal *model.Error
	if err := errors.Join(json.NewEncoder(conn).Encode(name), json.NewDecoder(conn).Decode(&refusal)); err != nil || refusal == nil {
		return err
	}
	return refusal
}

func (s *sandbox) serveRestarts(control net.Listener) {
	for {
		conn, err := control.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			var name string
			if json.NewDecoder(conn).Decode(&name) == nil {
				_ = json.NewEncoder(conn).Encode(model.AsError(s.restart(name))) // The caller has gone.
			}
		}()
	}
}

func (s *sandbox) restart(name string) error {
	s.mu.Lock()
	old := s.daemons[name]
	s.mu.Unlock()
	if old == nil {
		return fmt.Errorf("this sandbox has no daemon called %q", name)
	}
	// One that was killed a moment ago may still be on its way out.
	if !old.endsWithin(2 * time.Second) {
		return fmt.Errorf("%s is running", name)
	}
	fresh, err := s.start(name)
	if err != nil {
		return err
	}
	return s.await(context.Background(), fresh)
}
