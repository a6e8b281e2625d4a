package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"purser/core/config"
	"purser/core/link"
	"purser/core/model"
	"purser/core/store"
	"purser/core/system"
)

// Join makes this host a further head, and names the parts of its policy that differ from the leader's.
func Join(settings *config.Config, etc, heads, token string) (self model.Head, differences []string, err error) {
	dir := settings.HeadDir()
	isNew := !system.IsDir(dir)
	if err := system.MakeDir(dir, 0o700); err != nil {
		return self, nil, err
	}
	lock, err := system.Lock(dir)
	if err != nil {
		return self, nil, errors.Join(err, errors.New("this host is a head already"))
	}
	defer lock.Close()
	if store.IsFounded(dir) {
		return self, nil, fmt.Errorf("this host is or was a head; to make it a new one, first move %s away", dir)
	}
	if self.ID, err = store.Enlist(dir); err != nil {
		return self, nil, err
	}
	welcome, err := link.Apply(heads, token, func(own net.IP) link.Application {
		self.Name, self.Address = settings.Name, advertised(settings.Server, own.String())
		return link.Application{Head: &self}
	})
	if err != nil {
		// If the leader may have taken it, the id must stay for the next try.
		if refusal, refused := errors.AsType[*model.Error](err); isNew && (self.Name == "" || refused && refusal.Code != model.Unavailable) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
		return self, nil, err
	} else if welcome.Seat == nil {
		return self, nil, errors.New("the leader's release cannot take further heads")
	}
	set, _ := config.ReadHooks(config.HooksDir(etc), true) // The head will say what is wrong with them.
	differences = digestOf(settings, set.Version()).Differences(welcome.Policy)
	if err := cmp.Or(system.WriteFile(filepath.Join(dir, link.AuthorityFile), welcome.Key), welcome.Seat.Save(dir)); err != nil {
		return self, nil, err
	}
	return self, differences, store.MarkFounded(dir)
}
