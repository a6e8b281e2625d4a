package members

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/system"
	"purser/core/protocol"
	"purser/core/state"
	"purser/core/store/raftlog"
)

// Join prepares this host to be a further head, and asks the leader to add it. heads is the addresses to try, and etc
// is the configuration directory. It also returns the parts of this host's policy that differ from the leader's.
func Join(cfg *config.Config, etc, heads, token string) (self model.Head, differences []string, err error) {
	dir := cfg.HeadDir()
	dirIsNew := !system.IsDir(dir)
	if err := system.MakeDir(dir, 0o700); err != nil {
		return self, nil, err
	}
	lock, err := system.Lock(dir)
	if err != nil {
		return self, nil, errors.Join(err, errors.New("this host is a head already"))
	}
	defer lock.Close()
	if raftlog.IsBootstrapped(dir) {
		return self, nil, fmt.Errorf("this host is or was a head; to join it as a new head, first move %s away", dir)
	}
	self.ID, err = raftlog.Bootstrap(dir)
	if err != nil {
		return self, nil, err
	}

	sent := false
	resp, err := protocol.RequestJoin(heads, token, func(own net.IP) protocol.JoinRequest {
		sent = true
		self.Name = cfg.Name
		self.Address = advertisedAddress(cfg.Server, own.String())
		return protocol.JoinRequest{Head: &self, Format: state.LatestFormat}
	})
	if err != nil {
		// If the leader may have added the head, its id must stay on disk for the next try.
		if dirIsNew && (!sent || isDefiniteRefusal(err)) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
		return self, nil, err
	}
	if resp.Member == nil {
		return self, nil, errors.New("the leader runs a release that cannot add heads; upgrade it first")
	}

	if err := system.WriteFile(filepath.Join(dir, protocol.AuthorityFile), resp.Key); err != nil {
		return self, nil, err
	}
	if err := resp.Member.Save(dir); err != nil {
		return self, nil, err
	}
	// If the hooks cannot be read, the head says so when it starts.
	hookFiles, _ := config.ReadHooks(config.HooksDir(etc), true)
	differences = newPolicyDigest(cfg, hookFiles.Version()).Differences(resp.Policy)
	return self, differences, raftlog.MarkBootstrapped(dir)
}

// isDefiniteRefusal tells whether an error proves that the leader did not add the head.
func isDefiniteRefusal(err error) bool {
	refusal, refused := errors.AsType[*model.Error](err)
	return refused && refusal.Code != model.Unavailable
}
