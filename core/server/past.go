package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/archive"
	"purser/core/history"
	"purser/core/model"
	"purser/core/state"
	"purser/core/system"
)

// laggardRounds is for how many seconds the state keeps records for a head that is behind. After that it must fetch them.
const laggardRounds = 10

// keepPast writes this head's history and accounting files, and takes its readings.
func (h *head) keepPast(ctx context.Context) {
	var lastExpiry time.Time
	var lastKeep int64
	var recent []history.Marks
	for system.Pause(ctx, time.Second); ctx.Err() == nil; system.Pause(ctx, time.Second) {
		var err error
		if !h.keeper.Complete() {
			err = h.catchUp(ctx)
		}
		// The duration is also zero until it is known.
		if keep := h.historyDuration(); keep > 0 && lastKeep == 0 || time.Since(lastExpiry) > expiryPeriod {
			lastExpiry, lastKeep, err = time.Now(), keep, errors.Join(err, h.history.Expire(model.At(time.Now()), keep))
		}
		err = errors.Join(err, h.keeper.Write())
		err = errors.Join(err, h.recorder.Read(h.store.View().State, &h.config.Get().Scheduler, model.At(time.Now())))
		trouble := model.AsError(errors.Join(err, h.keeper.Trouble()))
		if old := h.trouble.Swap(trouble); trouble != nil && (old == nil || *old != *trouble) && ctx.Err() == nil {
			h.log.Error("the history and the accounting files are behind", "error", trouble)
		}
		recent = append(recent[max(len(recent)-laggardRounds, 0):], h.keeper.Marks())
		if s := h.leading(); s != nil {
			if err := s.forgetKept(recent[0]); err != nil && h.leading() == s {
				h.log.Error("finished jobs cannot be archived", "error", err)
			}
		}
	}
}

// historyDuration is the leader's, or zero: a follower's own state may be one that it is replaying.
func (h *head) historyDuration() int64 {
	if h.leading() != nil {
		return model.Or(model.DefaultHistoryDuration, h.store.View().Server.HistoryDuration)
	}
	leader, _ := h.store.Leader()
	return h.roster.latest(leader).Keep
}

// catchUp asks the followers first.
func (h *head) catchUp(ctx context.Context) (err error) {
	heads := slices.Clone(h.roster.get().Heads)
	if leader, _ := h.store.Leader(); len(heads) > 0 && heads[0].ID == leader {
		slices.Reverse(heads)
	}
	for _, peer := range heads {
		theirs, own := h.roster.latest(peer.ID), h.keeper.Marks()
		if !theirs.isUp() || theirs.Marks.Jobs <= own.Jobs && theirs.Marks.Entries <= own.Entries {
			continue
		}
		err = h.keeper.CatchUp(func(wants archive.Wants) (io.ReadCloser, error) { return h.fetchParcel(ctx, peer.ID, wants) })
		if h.keeper.Complete() {
			h.log.Info("history fetched", "from", peer.Name, "jobs", h.keeper.Marks().Jobs-own.Jobs)
			return nil
		}
	}
	return err
}

// fetchParcel gives up on a head that falls silent, however long the parcel is.
func (h *head) fetchParcel(ctx context.Context, id string, wants archive.Wants) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && h.roster.latest(id).isUp() {
			system.Pause(ctx, time.Second)
		}
	}()
	body, err := h.ask(ctx, id, "past", wants)
	if err != nil {
		cancel()
		return nil, err
	}
	return parcel{body, cancel}, nil
}

type parcel struct {
	io.ReadCloser
	cancel func()
}

func (p parcel) Close() error {
	defer p.cancel()
	return p.ReadCloser.Close()
}

func (h *head) sendParcel(w http.ResponseWriter, r *http.Request) {
	var wants archive.Wants
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.BackupTime)) // The server's own is shorter.
	err := json.NewDecoder(r.Body).Decode(&wants)
	if err == nil {
		err = h.keeper.Pack(w, wants)
	}
	if err != nil {
		h.log.Warn("cannot send another head the history", "error", err)
	}
}

// kept is how far the state may forget: as far as this head and most voters have it on disk, and the others had time to.
func (s *server) kept(earlier history.Marks, of func(history.Marks) int64) int64 {
	own := of(s.keeper.Marks())
	through, voters := own, []int64{own}
	for _, member := range s.store.Members() {
		if member.ID == s.store.ID {
			continue
		}
		theirs := s.roster.latest(member.ID)
		if member.Voter {
			voters = append(voters, of(theirs.Marks))
		}
		if member.Voter || theirs.isUp() {
			through = min(through, max(of(theirs.Marks), of(earlier)))
		}
	}
	slices.Sort(voters)
	return min(through, voters[(len(voters)-1)/2])
}

// forgetKept lets the state forget accounting entries, and finished jobs once job_end has seen them too.
func (s *server) forgetKept(earlier history.Marks) error {
	jobs, entries := s.kept(earlier, func(m history.Marks) int64 { return m.Jobs }), s.kept(earlier, func(m history.Marks) int64 { return m.Entries })
	view := s.store.View()
	jobs, entries = min(jobs, view.Ended), min(entries, view.Entered)
	if len(s.policy.Load().For(model.OnJobEnd)) > 0 {
		jobs = min(jobs, view.Digested)
	}
	// Other commands wait while one forgets, so each takes only a part.
	const part = 4000
	for latest := view; jobs > latest.Archived || entries > latest.Accounted(); latest = s.store.View() {
		archive := &state.Archive{Through: min(jobs, latest.Archived+part)}
		account := &state.Account{Through: min(entries, latest.Accounted()+part)}
		if _, err := s.store.Commit(nil, state.Command{Archive: archive}, state.Command{Account: account}); err != nil {
			return err
		}
	}
	for number := view.Archived + 1; number <= jobs; number++ {
		s.announceEnd(view.Jobs.Get(view.Finished.Get(number)))
	}
	return nil
}

func (s *server) report(who caller, request *api.Report) (api.Reported, error) {
	only, err := who.narrow(s.store.View(), request.User)
	answer := api.Reported{Rows: []model.UsageTotals{}, Only: only}
	if err == nil {
		err = s.keeper.Write()
	}
	if err != nil {
		return answer, err
	}
	rows, err := s.history.Usage(request.By, model.Window{Start: request.From, End: request.To}, answer.Only)
	answer.Rows = append(answer.Rows, rows...)
	return answer, err
}
