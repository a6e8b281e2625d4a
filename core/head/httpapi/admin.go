package httpapi

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"runtime"
	"runtime/pprof"
	"time"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/store/backup"
)

// backup sends a backup. Only the head's own user may take one, because it has the cluster's key.
func (s *Server) backup(who caller, r serving.Request) error {
	if !who.headOwner {
		return who.forbid("take a backup; only root on the head may")
	}
	if s.Config.Get().Server.IsRehearsal() {
		return model.Errorf(model.Forbidden, "a rehearsal lacks the cluster's key, so its backup could not be restored")
	}
	if !s.backupMu.TryLock() {
		return model.Errorf(model.InUse, "another backup is being taken")
	}
	defer s.backupMu.Unlock()
	allowBackupTime(r.Writer)
	staged, err := backup.Stage(s.Config.Get().HeadDir(), s.Config.Dir(), s.Store, s.History)
	if err != nil {
		return errors.Join(err, s.Store.CheckSpace())
	}
	defer staged.Discard()
	r.Writer.Header().Set("Content-Type", "application/gzip")
	if err := staged.Pack(r.Writer); err != nil {
		s.Log.Error("a backup failed", "error", err)
		// It is too late for an error response. The client finds by the checksum that the backup was cut short.
		panic(http.ErrAbortHandler)
	}
	s.Log.Info("backup taken", "by", who.String())
	return nil
}

// allowBackupTime extends the deadline of a response, because the HTTP server's own is too short for a backup.
func allowBackupTime(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.BackupTime))
}

// profile takes a CPU profile of the head or, for zero seconds, a heap profile. It is for managers, because it costs
// the head some speed. A profile names functions, and holds no data.
func (s *Server) profile(who caller, req *api.ProfileRequest) (api.Profile, error) {
	const maxSeconds = 300
	switch {
	case !who.manager:
		return api.Profile{}, who.forbid("profile the head")
	case who.isReadOnly():
		return api.Profile{}, errReadOnly
	case req.Seconds < 0 || req.Seconds > maxSeconds:
		return api.Profile{}, model.Errorf(model.BadValue, "a profile must last from 0 to %d seconds", maxSeconds)
	}
	var buf bytes.Buffer
	if req.Seconds == 0 {
		runtime.GC()
		err := pprof.WriteHeapProfile(&buf)
		return api.Profile{Data: buf.Bytes()}, err
	}
	if err := pprof.StartCPUProfile(&buf); err != nil {
		return api.Profile{}, model.Errorf(model.InUse, "another profile is being taken")
	}
	syncx.Sleep(who.ctx, time.Duration(req.Seconds)*time.Second)
	pprof.StopCPUProfile()
	return api.Profile{Data: buf.Bytes()}, nil
}

// stopServer stops the head once the response is on its way, as qterm asks.
func (s *Server) stopServer(who caller, _ *struct{}) (empty, error) {
	if !who.operator {
		return empty{}, who.forbid("stop the server")
	}
	s.Log.Info("stopping", "by", who.String())
	// An agent that relays the response needs a moment too.
	const relayTime = 200 * time.Millisecond
	context.AfterFunc(who.ctx, func() { time.AfterFunc(relayTime, s.Halt) })
	return empty{}, nil
}
