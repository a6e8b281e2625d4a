package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/server"
	"purser/core/store"
	"purser/core/system"
)

func (s *sandbox) startCluster(ctx context.Context) error {
	if s.isRehearsal() {
		return s.startRehearsal(ctx)
	}
	if err := s.startHeads(ctx); err != nil {
		return err
	}
	if err := s.keepCertificate(); err != nil {
		return err
	}
	names := s.nodeNames()
	if s.front() != headName {
		names = append(names, s.front())
	}
	var agents []*daemon
	for _, name := range names {
		if err := errors.Join(s.writeHostFile(name), s.enrol(name)); err != nil {
			return err
		}
		agent, err := s.start(name)
		if err != nil {
			return err
		}
		agents = append(agents, agent)
	}
	return s.await(ctx, agents...)
}

// startHeads starts those that the sandbox had, which need each other, before it lets new ones join.
func (s *sandbox) startHeads(ctx context.Context) error {
	if err := s.setAsideSuperseded(); err != nil {
		return err
	}
	var heads []*daemon
	for _, name := range s.headNames() {
		if name != headName && !store.IsFounded(s.stateOf(name).HeadDir()) {
			continue
		}
		if seat, _ := link.ReadSeat(s.stateOf(name).HeadDir()); seat.Retired != "" {
			continue
		}
		head, err := s.startHead(ctx, name)
		if err != nil {
			return err
		}
		heads = append(heads, head)
	}
	for _, name := range s.headNames()[1:] {
		if store.IsFounded(s.stateOf(name).HeadDir()) {
			continue
		} else if err := s.joinHead(name); err != nil {
			return err
		}
		head, err := s.startHead(ctx, name)
		if err != nil {
			return err
		}
		heads = append(heads, head)
	}
	return s.await(ctx, heads...)
}

func (s *sandbox) stateOf(name string) *config.Config {
	return &config.Config{StateDir: s.path("state", name)}
}

// pickPorts replaces those of a head that are not free. It takes them below those that the kernel
// hands out, so that none of the agents' own connections takes one while the head is down.
func (s *sandbox) pickPorts(name string) error {
	for _, addresses := range []map[string]string{s.Addresses, s.WebAddresses} {
		for !isFree(addresses[name]) {
			address := "127.0.0.1:" + strconv.Itoa(20000+rand.N(12000))
			if !slices.Contains(slices.AppendSeq(slices.Collect(maps.Values(s.Addresses)), maps.Values(s.WebAddresses)), address) {
				addresses[name] = address
			}
		}
	}
	return errors.Join(s.saveShape(), s.writeHostFile(name))
}

// startHead returns when the head listens. If a port has been taken it moves, and tells the others.
func (s *sandbox) startHead(ctx context.Context, name string) (*daemon, error) {
	for attempt := 0; ; attempt++ {
		err := s.pickPorts(name)
		var head *daemon
		if err == nil {
			head, err = s.start(name)
		}
		if err == nil {
			err = s.awaitThat(ctx, func(d *daemon) bool { return system.Answers(s.socket(d.name)) }, head)
		}
		if err == nil || ctx.Err() != nil || attempt == 20 || isFree(s.Addresses[name]) && isFree(s.WebAddresses[name]) {
			return head, err
		}
	}
}

func isFree(address string) bool {
	if address == "" {
		return false
	}
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// client talks to a head that is running, if there is one.
func (s *sandbox) client(patience time.Duration) *api.Client {
	names := s.headNames()
	i := slices.IndexFunc(names, func(name string) bool { return system.Answers(s.socket(name)) })
	return &api.Client{Socket: s.socket(names[max(i, 0)]), Patience: patience}
}

// withToken tries again if the leader changes meanwhile.
func (s *sandbox) withToken(role model.Role, join func(heads, token string) error) (err error) {
	for range 5 {
		var token api.Token
		if token, err = s.client(startTimeout).Token(api.TokenRequest{Role: role, Seconds: 60}); err != nil {
			return err
		}
		var addresses []string
		for _, name := range s.headNames() {
			if store.IsFounded(s.stateOf(name).HeadDir()) {
				addresses = append(addresses, s.Addresses[name])
			}
		}
		if err = join(strings.Join(addresses, ","), token.Token); err == nil || *s.Heads == 1 {
			break
		}
	}
	return err
}

func (s *sandbox) joinHead(name string) error {
	if err := s.pickPorts(name); err != nil {
		return err
	}
	settings, err := config.Load(config.File(s.path("etc")), s.hostFile(name))
	if err != nil {
		return err
	}
	return s.withToken(model.HeadRole, func(heads, token string) error {
		_, _, err := server.Join(settings, s.path("etc"), heads, token)
		return err
	})
}

// enrol joins a host as an admin would. For one that has joined before, it renews the heads' addresses.
func (s *sandbox) enrol(name string) error {
	identity, err := link.OpenIdentity(s.stateOf(name).NodeDir())
	if err != nil {
		return err
	}
	role := model.ComputeRole
	if name == api.SandboxLogin {
		role = model.SubmitRole
	}
	return s.withToken(role, func(heads, token string) (err error) {
		if identity.Membership, err = identity.Join(heads, token, name); err != nil {
			return err
		}
		return identity.Save()
	})
}

// await returns when the daemons serve. Without a leader, all that they can do is to answer.
func (s *sandbox) await(ctx context.Context, daemons ...*daemon) error {
	var nodes []model.NodeStatus
	var asked time.Time
	var away error
	return s.awaitThat(ctx, func(d *daemon) bool {
		if !system.Answers(s.socket(d.name)) {
			return false
		} else if isHead(d.name) {
			return s.isRehearsal() || s.isSeated(d.name)
		}
		if time.Since(asked) > awaitPace {
			nodes, away = s.client(0).Nodes()
			asked = time.Now()
		}
		if d.name == api.SandboxLogin {
			_, err := (&api.Client{Socket: s.socket(d.name)}).Cluster()
			return err == nil || away != nil
		}
		return away != nil || slices.ContainsFunc(nodes, func(n model.NodeStatus) bool {
			return n.Name == d.name && n.Up && n.Telemetry != nil && n.Telemetry.At >= d.started
		})
	}, daemons...)
}

// isSeated is true once the leader counts on a head, or if too few are running for there to be one.
func (s *sandbox) isSeated(name string) bool {
	heads, err := (&api.Client{Socket: s.socket(name)}).Heads()
	running, isLed, isReady := 0, false, false
	for _, h := range heads {
		if system.Answers(s.socket(h.Name)) {
			running++
		}
		isLed = isLed || h.Role == api.Leader
		isReady = isReady || h.Name == name && h.Up && h.Role != api.Joining && (h.Role != api.Standby || len(heads) == 2)
	}
	return err == nil && (isLed && isReady || !isLed && 2*running <= len(heads))
}

const awaitPace = 3 * time.Millisecond

func (s *sandbox) awaitThat(ctx context.Context, isReady func(*daemon) bool, daemons ...*daemon) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for daemons = slices.DeleteFunc(daemons, isReady); len(daemons) > 0; daemons = slices.DeleteFunc(daemons, isReady) {
		for _, d := range daemons {
			if d.endsWithin(0) || ctx.Err() != nil {
				log, _ := os.ReadFile(s.path(d.name + ".log"))
				log = bytes.TrimSpace(log)
				return errors.Join(fmt.Errorf("%s did not start: %s", d.name, log[bytes.LastIndexByte(log, '\n')+1:]), context.Cause(ctx))
			}
		}
		system.Pause(ctx, awaitPace)
	}
	return nil
}
