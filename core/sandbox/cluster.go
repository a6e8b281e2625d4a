package sandbox

import (
	"context"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/head"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/store/raftlog"
)

// startCluster starts the heads and then the agents, and returns when they all serve.
func (s *sandbox) startCluster(ctx context.Context) error {
	if s.isRehearsal() {
		return s.startRehearsal(ctx)
	}
	if err := s.startHeads(ctx); err != nil {
		return err
	}
	if err := s.saveCertificate(); err != nil {
		return err
	}
	names := s.nodeNames()
	if s.submitHost() != headName {
		names = append(names, s.submitHost())
	}
	var agents []*daemon
	for _, name := range names {
		if err := s.writeHostFile(name); err != nil {
			return err
		}
		if err := s.enrol(name); err != nil {
			return err
		}
		agent, err := s.start(name)
		if err != nil {
			return err
		}
		agents = append(agents, agent)
	}
	return s.awaitReady(ctx, agents...)
}

// startHeads starts the heads that the sandbox already had, which need each other for a majority, and then lets any
// new ones join.
func (s *sandbox) startHeads(ctx context.Context) error {
	if err := s.moveAwayStaleHeads(); err != nil {
		return err
	}
	var heads []*daemon
	for _, name := range s.headNames() {
		if name != headName && !raftlog.IsBootstrapped(s.stateOf(name).HeadDir()) {
			continue
		}
		if member, _ := protocol.ReadMember(s.stateOf(name).HeadDir()); member.Retired != "" {
			continue
		}
		head, err := s.startHead(ctx, name)
		if err != nil {
			return err
		}
		heads = append(heads, head)
	}
	for _, name := range s.headNames()[1:] {
		if raftlog.IsBootstrapped(s.stateOf(name).HeadDir()) {
			continue
		}
		if err := s.joinHead(name); err != nil {
			return err
		}
		head, err := s.startHead(ctx, name)
		if err != nil {
			return err
		}
		heads = append(heads, head)
	}
	return s.awaitReady(ctx, heads...)
}

// stateOf returns just enough of a host's configuration to find its state directories.
func (s *sandbox) stateOf(name string) *config.Config {
	return &config.Config{StateDir: s.path("state", name)}
}

// pickPorts gives a head a new port for each of its listeners that has none, or whose port is taken. The ports are
// below those that the kernel hands out, so that no agent's connection takes one while the head is down.
func (s *sandbox) pickPorts(name string) error {
	for _, addresses := range []map[string]string{s.Addresses, s.WebAddresses} {
		for !isFree(addresses[name]) {
			address := "127.0.0.1:" + strconv.Itoa(20000+rand.N(12000))
			if !s.usesAddress(address) {
				addresses[name] = address
			}
		}
	}
	if err := s.saveSize(); err != nil {
		return err
	}
	return s.writeHostFile(name)
}

// usesAddress tells whether a head has been given an address, whether or not it listens there yet.
func (s *sandbox) usesAddress(address string) bool {
	used := slices.Collect(maps.Values(s.Addresses))
	used = slices.AppendSeq(used, maps.Values(s.WebAddresses))
	return slices.Contains(used, address)
}

// startHead starts a head, and returns when it listens. If another process takes one of its ports first, it tries
// again with a new one.
func (s *sandbox) startHead(ctx context.Context, name string) (*daemon, error) {
	const maxRetries = 20
	for retries := 0; ; retries++ {
		head, err := s.startHeadOnce(ctx, name)
		if err == nil {
			return head, nil
		}
		portTaken := !isFree(s.Addresses[name]) || !isFree(s.WebAddresses[name])
		if !portTaken || ctx.Err() != nil || retries == maxRetries {
			return nil, err
		}
	}
}

func (s *sandbox) startHeadOnce(ctx context.Context, name string) (*daemon, error) {
	if err := s.pickPorts(name); err != nil {
		return nil, err
	}
	head, err := s.start(name)
	if err != nil {
		return nil, err
	}
	isListening := func(d *daemon) bool { return system.IsListening(s.socket(d.name)) }
	return head, s.pollUntil(ctx, isListening, head)
}

// isFree tells whether an address can be listened at.
func isFree(address string) bool {
	if address == "" {
		return false
	}
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

// client returns a client of a head that is running, or of the first head if none is.
func (s *sandbox) client(timeout time.Duration) *api.Client {
	names := s.headNames()
	i := slices.IndexFunc(names, func(name string) bool { return system.IsListening(s.socket(name)) })
	return &api.Client{Socket: s.socket(names[max(i, 0)]), RetryFor: timeout}
}

// withToken calls join with the heads' addresses and a new join token. With several heads it tries again after a
// failure, because the leader may have changed.
func (s *sandbox) withToken(role model.Role, join func(heads, token string) error) (err error) {
	for range 5 {
		var token api.Token
		token, err = s.client(startTimeout).Token(api.TokenRequest{Role: role, Seconds: 60})
		if err != nil {
			return err
		}
		var addresses []string
		for _, name := range s.headNames() {
			if raftlog.IsBootstrapped(s.stateOf(name).HeadDir()) {
				addresses = append(addresses, s.Addresses[name])
			}
		}
		err = join(strings.Join(addresses, ","), token.Token)
		if err == nil || *s.Heads == 1 {
			break
		}
	}
	return err
}

// joinHead adds a further head to the cluster, as "purser join --head" would.
func (s *sandbox) joinHead(name string) error {
	if err := s.pickPorts(name); err != nil {
		return err
	}
	settings, err := config.Load(config.File(s.path("etc")), s.hostFile(name))
	if err != nil {
		return err
	}
	return s.withToken(model.HeadRole, func(heads, token string) error {
		_, _, err := head.Join(settings, s.path("etc"), heads, token)
		return err
	})
}

// enrol joins a host to the cluster, as "purser join" would. For a host that has joined before, it renews the
// heads' addresses.
func (s *sandbox) enrol(name string) error {
	identity, err := protocol.OpenIdentity(s.stateOf(name).NodeDir())
	if err != nil {
		return err
	}
	role := model.ComputeRole
	if name == api.SandboxLogin {
		role = model.SubmitRole
	}
	return s.withToken(role, func(heads, token string) (err error) {
		identity.Membership, err = identity.Join(heads, token, name)
		if err != nil {
			return err
		}
		return identity.Save()
	})
}
