package server

import (
	"errors"
	"net/http"
	"time"

	"purser/core/api"
	"purser/core/backup"
	"purser/core/model"
)

// backup is for the head's own user alone, because it has the cluster's key.
func (s *server) backup(who caller, r api.Request) error {
	w := r.Answer
	if !who.headOwner {
		return who.refuse("take a backup; only root on the head may")
	}
	if s.config.Get().Server.IsRehearsal() {
		return model.Errorf(model.Forbidden, "a rehearsal lacks the cluster's key, so its backup could not be restored")
	}
	if !s.backingUp.TryLock() {
		return model.Errorf(model.InUse, "another backup is being taken")
	}
	defer s.backingUp.Unlock()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.BackupTime)) // The server's own is shorter.
	staged, err := backup.Stage(s.config.Get().HeadDir(), s.config.Dir(), s.store, s.history)
	if err != nil {
		return errors.Join(err, s.store.CheckSpace())
	}
	defer staged.Discard()
	w.Header().Set("Content-Type", "application/gzip")
	// The client finds a backup that was cut short by its checksum.
	if err := staged.Pack(w); err != nil {
		s.log.Error("a backup failed", "error", err)
		panic(http.ErrAbortHandler)
	}
	s.log.Info("backup taken", "by", who.String())
	return nil
}
