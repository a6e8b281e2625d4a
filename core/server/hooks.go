package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"purser/core/admit/hooks"
	"purser/core/config"
	"purser/core/model"
	"purser/core/system"
	"purser/lua"
)

// hookPace is how often the hooks directory is looked at. A change counts once it has stood for one such time.
const hookPace = 300 * time.Millisecond

// policy is the hooks in force. A change makes a new one.
type policy struct {
	*lua.Hooks
	forNodes *model.NodeHooks
	loaded   model.Time
	// complaint is why the files on disk are not these.
	complaint string
	// unwatched counts the jobs that ended while there was no job_end.
	unwatched int64
}

func (s *server) advisor() hooks.Advisor {
	return hooks.Advisor{Hooks: s.policy.Load().Hooks, Round: s.advising.round.Load(), Outside: hooks.Outside{
		Dialect: s.config.Get().Dialect, Groups: s.users.GroupNames, Environment: s.environment,
		Sighting: func(node string) (bool, *model.Telemetry) {
			seen := s.agents.seen(node)
			return seen.Up, seen.Telemetry
		}}}
}

func (s *server) environment(job model.JobID, hash model.Hash) ([]byte, error) {
	if data, err := s.store.Blob(hash); err == nil {
		return data, nil
	}
	return s.history.Environment(job, hash)
}

// openHooks runs them, under root, as a user who can do nothing else.
func (h *head) openHooks(set model.HookSet) (*lua.Hooks, error) {
	settings := h.config.Get()
	load := lua.Load{Set: set, Limits: settings.Limits.HookLimits(false), Simulated: settings.Server.IsRehearsal()}
	if os.Geteuid() == 0 && slices.ContainsFunc(set.Files, lua.IsHook) {
		account, err := h.users.ByName(settings.Server.HookUser)
		if err != nil || account.UID == 0 || account.GID == 0 {
			return nil, errors.Join(errors.New("server.hook_user must be a user other than root"), err)
		}
		load.User = &lua.Identity{UID: int(account.UID), GID: int(account.GID)}
	}
	return lua.Open(load, nil, h.log)
}

// lastGood is the stored form of a set.
type lastGood struct {
	Format int `json:"format"`
	model.HookSet
}

const lastGoodFormat = 1

func (h *head) lastGoodPath() string { return filepath.Join(h.config.Get().HeadDir(), "hooks.json") }

func (h *head) readLastGood() (_ model.HookSet, found bool) {
	var last lastGood
	text, err := os.ReadFile(h.lastGoodPath())
	found = err == nil && json.Unmarshal(text, &last) == nil && last.Format == lastGoodFormat
	return last.HookSet, found
}

// startHooks falls back on the last good set, lest a restart turn a bad edit into no policy at all.
func (h *head) startHooks() error {
	err := h.reloadHooks()
	if err == nil {
		return nil
	}
	if last, found := h.readLastGood(); !found || h.adoptHooks(last) != nil {
		return err
	}
	h.complainOfHooks(err)
	return nil
}

func (h *head) reloadHooks() error {
	dir := config.HooksDir(h.config.Dir())
	if last, _ := h.readLastGood(); !system.IsDir(dir) && slices.ContainsFunc(last.Files, lua.IsHook) {
		return fmt.Errorf("%s is missing; for no hooks, make an empty directory", dir)
	}
	set, err := config.ReadHooks(dir, true)
	if err == nil {
		err = h.adoptHooks(set)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(lastGood{lastGoodFormat, set})
	if err = errors.Join(err, system.WriteFile(h.lastGoodPath(), text)); err != nil {
		h.log.Error("cannot keep a copy of the hooks", "error", err)
	}
	return nil
}

func (h *head) adoptHooks(set model.HookSet) error {
	old, limits := h.policy.Load(), h.config.Get().Limits
	if old != nil && old.Version == set.Version() && old.Limits == limits.HookLimits(false) && old.forNodes.Limits == limits.HookLimits(true) {
		h.policy.Store(&policy{Hooks: old.Hooks, forNodes: old.forNodes, loaded: old.loaded, unwatched: old.unwatched})
		return nil
	}
	opened, err := h.openHooks(set)
	if err != nil {
		return err
	}
	next := &policy{Hooks: opened, loaded: model.At(time.Now()), forNodes: &model.NodeHooks{Version: opened.Version, Limits: limits.HookLimits(true)}}
	for _, handler := range opened.Handlers {
		if handler.Event.OnNodes() {
			next.forNodes.HookSet, next.forNodes.Events = set, append(next.forNodes.Events, handler.Event)
		}
	}
	if old != nil {
		if next.unwatched = old.unwatched; len(old.For(model.OnJobEnd)) == 0 {
			next.unwatched = h.store.View().Ended
		}
	}
	if h.policy.Store(next); old != nil {
		old.Close()
	}
	if old != nil || len(opened.Handlers) > 0 {
		h.log.Info("hooks loaded", "version", opened.Version, "handlers", len(opened.Handlers))
	}
	h.reconsider()
	return nil
}

func (h *head) complainOfHooks(err error) {
	next := *h.policy.Load()
	next.complaint = err.Error()
	h.policy.Store(&next)
	h.log.Error("keeping the last good hooks", "error", err)
}

func (h *head) hooksSignature() string {
	return fmt.Sprint(h.config.Get().Limits, config.HooksSignature(config.HooksDir(h.config.Dir())))
}

// watchHooks waits for the files to stand still, so that a set which is being copied in is taken whole.
func (h *head) watchHooks(ctx context.Context, tried string) {
	for last := tried; ctx.Err() == nil; system.Pause(ctx, hookPace) {
		now := h.hooksSignature()
		if now == last && now != tried {
			if err := h.reloadHooks(); err != nil {
				h.complainOfHooks(err)
			}
			tried = now
		}
		last = now
	}
}
