package server

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/query"
	"purser/core/store"
	"purser/core/system"
)

const (
	// streamLength is below the time after which a daemon that relays an answer cuts it off.
	streamLength = 9 * time.Minute
	// An idle stream repeats its place, so that proxies keep it open and a filter's reader falls no further behind.
	streamSilence = 15 * time.Second
	streamPace    = 50 * time.Millisecond
	userStreams   = 16
)

// follower is one stream of server-sent events.
type follower struct {
	api.EventQuery
	who    caller
	cursor query.Cursor
	out    *bufio.Writer
	spoke  time.Time
}

func (f *follower) wants(view *store.View, e *model.JobEvent) bool {
	// That is an entry of a reservation.
	if e.Type == "" {
		return false
	}
	// Until a member starts, its array speaks for it.
	isOfJob := f.Job == nil || e.Job == f.Job.ID || e.Job.Seq == f.Job.ID.Seq && (f.Job.ID.IsArray() || f.Job.ID.IsMember() && e.Job.IsArray())
	return isOfJob && (e.Owner == f.who.user || f.who.seesAll(view)) && cmp.Or(f.User, e.Owner) == e.Owner && cmp.Or(f.Queue, e.Queue) == e.Queue
}

// write leaves errors for Flush to find.
func (f *follower) write(view *store.View, events []model.JobEvent) {
	for _, event := range events {
		if f.cursor.Number = event.Number; f.wants(view, &event) {
			data, _ := json.Marshal(event) // Its types cannot fail.
			_, _ = fmt.Fprintf(f.out, "id: %s\ndata: %s\n\n", f.cursor, data)
			f.spoke = time.Now()
		}
	}
	if time.Since(f.spoke) >= streamSilence {
		_, _ = fmt.Fprintf(f.out, "id: %s\n\n", f.cursor)
		f.spoke = time.Now()
	}
}

func (s *server) newFollower(who caller, r api.Request) (f *follower, err error) {
	view := s.store.View()
	f = &follower{who: who, out: bufio.NewWriterSize(r.Answer, api.AnswerPart)}
	if f.EventQuery, err = api.ParseParameters[api.EventQuery](r.URL.RawQuery); err != nil {
		return nil, err
	} else if f.User, err = who.narrow(view, f.User); err != nil {
		return nil, err
	} else if f.Job != nil && !f.Job.IsOn(view.Server.Name) {
		return nil, model.Errorf(model.UnknownJob, "no such job")
	}
	if f.cursor, err = query.ParseCursor(view.State, cmp.Or(r.Header.Get("Last-Event-ID"), f.After)); err == nil {
		_, err = query.Events(view.State, s.history, f.cursor)
	}
	return f, err
}

// follow ends a stream without a word. Its reader resumes, and then hears of anything that is wrong.
func (s *server) follow(who caller, r api.Request) error {
	release, granted := s.streams.Take(who.party(), 1, userStreams)
	if !granted {
		return model.Errorf(model.Busy, "%s has the limit of %d streams of events", who.party(), userStreams)
	}
	defer release()
	f, err := s.newFollower(who, r)
	if err != nil {
		return err
	}
	r.Answer.Header().Set("Content-Type", "text/event-stream")
	ctx, cancel := context.WithTimeout(who.connected, streamLength)
	defer cancel()
	// Rights are judged when a stream begins, so a change of the managers or operators has them judged anew.
	for rights := s.store.View().Server; ctx.Err() == nil; {
		changed, view := s.waiters.next(), s.store.View()
		events, err := query.Events(view.State, s.history, f.cursor)
		if err != nil || who.token != nil && !isValid(view, who.token) || !sameRights(rights, view.Server) {
			break
		}
		if f.write(view, events); f.out.Flush() != nil || http.NewResponseController(r.Answer).Flush() != nil {
			break
		} else if f.cursor.Number < view.Entered {
			continue
		}
		select {
		case <-changed:
		case <-time.After(streamSilence):
		case <-ctx.Done():
		}
		system.Pause(ctx, streamPace)
	}
	return nil
}

func sameRights(a, b *model.Server) bool {
	return slices.Equal(a.Managers, b.Managers) && slices.Equal(a.Operators, b.Operators)
}
