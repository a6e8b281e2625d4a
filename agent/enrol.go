package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"purser/agent/supervisor"
	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// enrol loads this host's identity, and enrols the host with the cluster if it needs to be.
func (a *agent) enrol(ctx context.Context, withHead bool) (err error) {
	settings := a.config.Get()
	a.identity, err = protocol.OpenIdentity(settings.NodeDir())
	if err != nil {
		return err
	}
	isHead := withHead || system.IsFile(filepath.Join(settings.HeadDir(), protocol.AuthorityFile))
	isMember := a.identity.Joined() && !a.identity.OnHead
	switch {
	case settings.Join.Head != "" && !isHead && (!isMember || time.Now().After(a.identity.Expires())):
		membership, err := a.joinWithTokenFile(settings)
		if err != nil {
			return err
		}
		a.identity.OnHead = false
		return saveMembership(a.identity, a.dir, membership)
	case isMember:
		return nil
	case isHead:
		return a.enrolOnHead(ctx, settings.Name, withHead)
	}
	return errors.New("this host has not joined a cluster; " +
		"run purser token on the head, then purser join HEAD TOKEN here")
}

// enrolOnHead enrols a head's own host through the local socket, which needs no token. It is done at every start,
// because the head's port may have changed.
func (a *agent) enrolOnHead(ctx context.Context, name string, withHead bool) error {
	client, err := api.NewClient()
	if err != nil {
		return err
	}
	enrolment, err := a.identity.Enrolment(name)
	if err != nil {
		return err
	}
	hasOtherHeads := len(a.identity.Heads) > 1
	if hasOtherHeads {
		client.RetryFor = time.Second
	}
	membership, err := client.Enrol(enrolment)
	// The heads may have no quorum yet, and this process may be the one that they wait for.
	for withHead && model.HasCode(err, model.Unavailable) && !a.identity.OnHead && ctx.Err() == nil {
		membership, err = client.Enrol(enrolment)
		syncx.Sleep(ctx, time.Second)
	}
	if model.HasCode(err, model.Unavailable) && hasOtherHeads {
		return nil // The identity from the last start will do.
	}
	if err != nil {
		return err
	}
	a.identity.OnHead = true
	return saveMembership(a.identity, a.dir, protocol.Membership(membership))
}

// joinWithTokenFile joins the cluster with the token in join.token_file.
func (a *agent) joinWithTokenFile(settings *config.Config) (protocol.Membership, error) {
	path := settings.Join.TokenFile
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o077 != 0 {
		return protocol.Membership{}, fmt.Errorf("%s would let any user pose as a node; run chmod 600 on it", path)
	}
	token, err := os.ReadFile(path)
	if err != nil {
		return protocol.Membership{}, err
	}
	return a.identity.Join(settings.Join.Head, string(token), settings.Name)
}

// rejoin gets a new certificate with the token file, and reports whether it did. A diskless node needs that when its
// key is newer than the backup from which the head was restored.
func (a *agent) rejoin() bool {
	settings := a.config.Get()
	if settings.Join.Head == "" {
		return false
	}
	membership, err := a.joinWithTokenFile(settings)
	if err != nil || membership.Cluster != a.identity.Cluster {
		return false
	}
	a.setCertificates(membership.Authority, membership.Certificate)
	return true
}

// Join enrols this host in a cluster with a token. The agent must not be running.
func Join(settings *config.Config, head, token string) (protocol.Membership, error) {
	identity, err := protocol.OpenIdentity(settings.NodeDir())
	if err != nil {
		return protocol.Membership{}, err
	}
	lock, err := system.Lock(settings.NodeDir())
	if err != nil {
		return protocol.Membership{}, errors.Join(err, errors.New("stop the agent first; its jobs will keep running"))
	}
	defer lock.Close()
	membership, err := identity.Join(head, token, settings.Name)
	if err != nil {
		return membership, err
	}
	identity.OnHead = false
	return membership, saveMembership(identity, supervisor.Dir(settings.NodeDir()), membership)
}

// saveMembership makes a membership part of the host's identity. It refuses to carry runs into another cluster, where
// their ids would name other jobs.
func saveMembership(identity *protocol.Identity, dir supervisor.Dir, membership protocol.Membership) error {
	if records, _ := dir.ReadRecords(false); len(records) > 0 && identity.Cluster != membership.Cluster {
		return errors.New("this host still has jobs of another cluster; end them, then empty " + dir.Records())
	}
	identity.Membership = membership
	return identity.Save()
}
