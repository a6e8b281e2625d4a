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
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

// enrol needs no token on the head's own host.
func (a *agent) enrol(ctx context.Context, withHead bool) (err error) {
	settings := a.config.Get()
	if a.identity, err = link.OpenIdentity(settings.NodeDir()); err != nil {
		return err
	}
	switch isHead, isMember := withHead || system.IsFile(filepath.Join(settings.HeadDir(), link.AuthorityFile)), a.identity.Joined() && !a.identity.OnHead; {
	case settings.Join.Head != "" && !isHead && (!isMember || time.Now().After(a.identity.Expires())):
		membership, err := a.joinByFile(settings)
		if a.identity.OnHead = false; err != nil {
			return err
		}
		return adopt(a.identity, a.dir, membership)
	case isMember:
		return nil
	case !isHead:
		return errors.New("this host has not joined a cluster; run purser token on the head, then purser join HEAD TOKEN here")
	}
	client, err := api.NewClient()
	enrolment, keyErr := a.identity.Enrolment(settings.Name)
	if err := errors.Join(err, keyErr); err != nil {
		return err
	}
	// At every start, because the head's port may have changed.
	if len(a.identity.Heads) > 1 {
		client.Patience = time.Second
	}
	membership, err := client.Enrol(enrolment)
	// The heads may have no quorum yet, and this process may be the one that they wait for.
	for ; withHead && model.HasCode(err, model.Unavailable) && !a.identity.OnHead && ctx.Err() == nil; system.Pause(ctx, time.Second) {
		membership, err = client.Enrol(enrolment)
	}
	if model.HasCode(err, model.Unavailable) && len(a.identity.Heads) > 1 {
		return nil
	} else if err != nil {
		return err
	}
	a.identity.OnHead = true
	return adopt(a.identity, a.dir, membership)
}

func (a *agent) joinByFile(settings *config.Config) (api.Membership, error) {
	path := settings.Join.TokenFile
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o077 != 0 {
		return api.Membership{}, fmt.Errorf("%s would let any user pose as a node; run chmod 600 on it", path)
	}
	token, err := os.ReadFile(path)
	if err != nil {
		return api.Membership{}, err
	}
	return a.identity.Join(settings.Join.Head, string(token), settings.Name)
}

// rejoin is for a node without a disk, whose key is newer than the backup that the head came from.
func (a *agent) rejoin() bool {
	settings := a.config.Get()
	if settings.Join.Head == "" {
		return false
	}
	membership, err := a.joinByFile(settings)
	if err != nil || membership.Cluster != a.identity.Cluster {
		return false
	}
	a.remember(link.Orders{Certificate: membership.Certificate})
	return true
}

// Join enrols this host with a token.
func Join(settings *config.Config, head, token string) (api.Membership, error) {
	identity, err := link.OpenIdentity(settings.NodeDir())
	if err != nil {
		return api.Membership{}, err
	}
	lock, err := system.Lock(settings.NodeDir())
	if err != nil {
		return api.Membership{}, errors.Join(err, errors.New("stop the agent first; its jobs go on"))
	}
	defer lock.Close()
	membership, err := identity.Join(head, token, settings.Name)
	if err != nil {
		return membership, err
	}
	identity.OnHead = false
	return membership, adopt(identity, supervisor.Dir(settings.NodeDir()), membership)
}

// adopt refuses to carry runs into another cluster, where their ids would name other jobs.
func adopt(identity *link.Identity, dir supervisor.Dir, membership api.Membership) error {
	if records, _ := dir.ReadAll(false); len(records) > 0 && identity.Cluster != membership.Cluster {
		return errors.New("this host holds jobs of another cluster; end them, then empty " + dir.Records())
	}
	identity.Membership = membership
	return identity.Save()
}
