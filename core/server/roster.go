package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/history"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

const (
	greetingPace = time.Second
	// A head is down when it has not been heard for downAfter.
	downAfter = 4 * greetingPace
)

// greeting is what heads tell each other, with or without a leader.
type greeting struct {
	link.Roster
	Address string         `json:"address"`
	Health  api.HeadHealth `json:"health"`
	Marks   history.Marks  `json:"marks"`
	Now     model.Time     `json:"now"`
	// Keep is the leader's job_history_duration.
	Keep int64 `json:"keep,omitempty"`
}

type heard struct {
	greeting
	at time.Time
}

func (h heard) isUp() bool { return time.Since(h.at) < downAfter }

// roster is this head's seat, and what it has heard of the others.
type roster struct {
	dir   string
	mu    sync.Mutex
	seat  link.Seat
	saved link.Seat
	heard map[string]heard
}

func (r *roster) get() link.Roster {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seat.Roster
}

func (r *roster) latest(id string) heard {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heard[id]
}

// find takes a head's own word for where it is.
func (r *roster) find(id string) (model.Head, bool) {
	head := r.get().Heads.ByID(id)
	if head == nil {
		return model.Head{}, false
	}
	found := *head
	if last := r.latest(id); last.isUp() {
		found.Address = cmp.Or(last.Address, found.Address)
	}
	return found, true
}

// adopt takes a newer roster. One that cannot be saved is tried again with the next.
func (r *roster) adopt(next link.Roster) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next.Revision > r.seat.Revision {
		r.seat.Roster = next
	}
	if slices.Equal(r.seat.Heads, r.saved.Heads) && r.seat.Retired == r.saved.Retired {
		return nil
	}
	err := r.seat.Save(r.dir)
	if err == nil {
		r.saved = r.seat
	}
	return err
}

func (h *head) retirement(why string) error {
	return fmt.Errorf("%w for good: %s; to make it a head again, move %s away and run purser join --head", ErrHalted, why, h.config.Get().HeadDir())
}

func (h *head) retire(why string) {
	h.roster.mu.Lock()
	h.roster.seat.Retired = why
	h.roster.mu.Unlock()
	_ = h.roster.adopt(link.Roster{}) // If it starts again, it is told again.
	h.stop(h.retirement(why))
}

// advertised is where others reach a head that is configured thus, and was last known at a host.
func advertised(settings config.Server, known string) string {
	_, port, _ := net.SplitHostPort(settings.Listen)
	if host := cmp.Or(settings.Address, known); host != "" {
		return link.WithPort(host, port)
	}
	return ""
}

func (h *head) policyDigest() api.Policy { return digestOf(h.config.Get(), h.policy.Load().Version) }

func digestOf(settings *config.Config, hooks string) api.Policy {
	offset := func(month time.Month) string {
		return time.Date(time.Now().Year(), month, 1, 0, 0, 0, 0, time.Local).Format("-0700")
	}
	return api.Policy{Settings: string(model.HashOf(fmt.Append(nil, settings.Dialect, settings.Limits, settings.Scheduler.Text()))[:12]),
		Hooks: hooks, Zone: offset(time.January) + "/" + offset(time.July)}
}

func (h *head) greeting() greeting {
	g := greeting{Roster: h.roster.get(), Marks: h.keeper.Marks(), Now: model.At(time.Now()),
		Health: api.HeadHealth{Version: system.Version(), Policy: h.policyDigest(), Index: h.store.View().Index, Complete: h.keeper.Complete()}}
	known, _, _ := net.SplitHostPort(model.Or(model.Head{}, g.Heads.ByID(h.store.ID)).Address)
	g.Address = advertised(h.config.Get().Server, known)
	if trouble := cmp.Or(model.AsError(h.store.CheckSpace()), h.trouble.Load()); trouble != nil {
		g.Health.Trouble = trouble.Message
	}
	if h.leading() != nil {
		g.Keep = h.historyDuration()
	}
	return g
}

func (h *head) hear(id string, g greeting) {
	_ = h.roster.adopt(g.Roster) // The disk's trouble is told in the greeting.
	heads := h.roster.get().Heads
	if heads.ByID(h.store.ID) == nil && len(heads) > 0 {
		h.retire("this head has been removed from the cluster")
	}
	if peer := heads.ByID(id); peer != nil {
		if !h.roster.latest(id).isUp() {
			h.log.Info("head answers", "head", peer.Name)
		}
		g.Health.Ahead = int64(g.Now - model.At(time.Now()))
		h.roster.mu.Lock()
		defer h.roster.mu.Unlock()
		h.roster.heard[id] = heard{g, time.Now()}
	}
}

func (h *head) answerGreeting(w http.ResponseWriter, r *http.Request) {
	var g greeting
	if json.NewDecoder(r.Body).Decode(&g) == nil {
		h.hear(peerOf(r), g)
		_ = json.NewEncoder(w).Encode(h.greeting()) // It will greet again.
	}
}

// greetAll keeps one greeting under way to each other head.
func (h *head) greetAll(ctx context.Context) {
	var greeters sync.WaitGroup
	defer greeters.Wait()
	var busy system.Quota
	for ; ctx.Err() == nil; system.Pause(ctx, greetingPace) {
		for _, peer := range h.roster.get().Heads {
			if peer.ID == h.store.ID {
				continue
			} else if release, granted := busy.Take(peer.ID, 1, 1); granted {
				greeters.Go(func() {
					defer release()
					h.greet(ctx, peer)
				})
			}
		}
	}
}

func (h *head) greet(ctx context.Context, peer model.Head) {
	wasUp := h.roster.latest(peer.ID).isUp()
	asking, cancel := context.WithTimeout(ctx, downAfter)
	defer cancel()
	var g greeting
	body, err := h.ask(asking, peer.ID, "greet", h.greeting())
	if err == nil {
		err = cmp.Or(json.NewDecoder(body).Decode(&g), body.Close())
	}
	if err == nil {
		h.hear(peer.ID, g)
	} else if wasUp && ctx.Err() == nil {
		h.log.Warn("head does not answer", "head", peer.Name, "error", err)
	}
}
