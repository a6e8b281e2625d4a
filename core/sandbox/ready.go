package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
)

const pollInterval = 3 * time.Millisecond

// awaitReady returns when the daemons serve. If the cluster has no leader, it is enough that they listen.
func (s *sandbox) awaitReady(ctx context.Context, daemons ...*daemon) error {
	var nodes []api.NodeStatus
	var asked time.Time
	var nodesErr error
	return s.pollUntil(ctx, func(d *daemon) bool {
		if !system.IsListening(s.socket(d.name)) {
			return false
		}
		if isHead(d.name) {
			return s.isRehearsal() || s.isHeadReady(d.name)
		}
		if time.Since(asked) > pollInterval {
			nodes, nodesErr = s.client(0).Nodes()
			asked = time.Now()
		}
		if d.name == api.SandboxLogin {
			_, err := (&api.Client{Socket: s.socket(d.name)}).Cluster()
			return err == nil || nodesErr != nil
		}
		return nodesErr != nil || slices.ContainsFunc(nodes, func(n api.NodeStatus) bool {
			return n.Name == d.name && n.Up && n.Telemetry != nil && n.Telemetry.At >= d.started
		})
	}, daemons...)
}

// isHeadReady tells whether a head has caught up with the leader, or else too few heads are running for there to be a
// leader.
func (s *sandbox) isHeadReady(name string) bool {
	heads, err := (&api.Client{Socket: s.socket(name)}).Heads()
	if err != nil {
		return false
	}
	running := 0
	hasLeader := false
	isReady := false
	for _, h := range heads {
		if system.IsListening(s.socket(h.Name)) {
			running++
		}
		if h.Role == api.Leader {
			hasLeader = true
		}
		// With two heads, the second stays a standby, because two voters would not survive the loss of either.
		hasFinalRole := h.Role != api.Joining && (h.Role != api.Standby || len(heads) == 2)
		if h.Name == name && h.Up && hasFinalRole {
			isReady = true
		}
	}
	if hasLeader {
		return isReady
	}
	return 2*running <= len(heads)
}

// pollUntil polls until every daemon is ready. It fails if one exits first, or after startTimeout.
func (s *sandbox) pollUntil(ctx context.Context, isReady func(*daemon) bool, daemons ...*daemon) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		daemons = slices.DeleteFunc(daemons, isReady)
		if len(daemons) == 0 {
			return nil
		}
		for _, d := range daemons {
			switch {
			case errors.Is(ctx.Err(), context.DeadlineExceeded):
				const format = "%s did not start within %.0f seconds; its log ends with: %s"
				return fmt.Errorf(format, d.name, startTimeout.Seconds(), s.lastLogLine(d.name))
			case ctx.Err() != nil:
				return fmt.Errorf("interrupted while %s was starting", d.name)
			case d.endsWithin(0):
				return fmt.Errorf("%s did not start: %s", d.name, s.lastLogLine(d.name))
			}
		}
		syncx.Sleep(ctx, pollInterval)
	}
}

func (s *sandbox) lastLogLine(name string) []byte {
	log, _ := os.ReadFile(s.path(name + ".log"))
	log = bytes.TrimSpace(log)
	return log[bytes.LastIndexByte(log, '\n')+1:]
}
