package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/head/httpapi/query"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/syncx"
	"purser/core/store/raftlog"
)

const (
	// maxStreamTime is below the time after which a daemon that relays a response cuts it off.
	maxStreamTime = 9 * time.Minute
	// keepAliveInterval is how often an idle stream repeats its cursor. That makes proxies keep it open, and keeps a
	// reader whose filter matches nothing from falling behind.
	keepAliveInterval = 15 * time.Second
	// streamInterval is the least time between two looks for new events.
	streamInterval = 50 * time.Millisecond
	// maxUserStreams bounds the streams that one user has open.
	maxUserStreams = 16
)

// eventStream is one stream of server-sent events.
type eventStream struct {
	filter    api.EventQuery
	who       caller
	cursor    query.Cursor
	out       *bufio.Writer
	lastWrite time.Time
}

// streamEvents sends the events of jobs as they happen. Once it has begun, it ends the stream without an error
// whatever goes wrong. The reader then resumes from its cursor, and that request gets the error.
func (s *Server) streamEvents(who caller, r serving.Request) error {
	release, granted := s.streams.Take(who.quotaName(), 1, maxUserStreams)
	if !granted {
		return model.Errorf(model.Busy, "%s has reached the limit of %d open event streams",
			who.quotaName(), maxUserStreams)
	}
	defer release()
	es, err := s.newEventStream(who, r)
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Content-Type", "text/event-stream")
	ctx, cancel := context.WithTimeout(who.ctx, maxStreamTime)
	defer cancel()
	serverAtStart := s.Store.View().Server
	for ctx.Err() == nil {
		changed := s.changes.subscribe()
		view := s.Store.View()
		// Rights are worked out when a stream begins, so it must end if they may have changed.
		if who.token != nil && !s.tokenStillWorks(view, who.token) || !sameRights(serverAtStart, view.Server) {
			break
		}
		events, err := query.Events(view.State, s.History, es.cursor)
		if err != nil {
			break
		}
		es.write(view, events)
		if es.out.Flush() != nil || http.NewResponseController(r.Writer).Flush() != nil {
			break
		}
		if es.cursor.Number < view.LastEntry {
			continue
		}
		select {
		case <-changed:
		case <-time.After(keepAliveInterval):
		case <-ctx.Done():
		}
		syncx.Sleep(ctx, streamInterval)
	}
	return nil
}

func (s *Server) tokenStillWorks(view *raftlog.View, token *model.UserToken) bool {
	return isValidToken(view, token) && s.checkTokenAccount(token) == nil
}

func sameRights(a, b *model.Server) bool {
	return slices.Equal(a.Managers, b.Managers) && slices.Equal(a.Operators, b.Operators)
}

// newEventStream checks a request's filter and cursor.
func (s *Server) newEventStream(who caller, r serving.Request) (*eventStream, error) {
	view := s.Store.View()
	filter, err := api.ParseParameters[api.EventQuery](r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	filter.User, err = who.userFilter(view, filter.User)
	if err != nil {
		return nil, err
	}
	if filter.Job != nil && !filter.Job.IsOn(view.Server.Name) {
		return nil, model.Errorf(model.UnknownJob, "no such job")
	}
	cursor, err := query.ParseCursor(view.State, cmp.Or(r.Header.Get("Last-Event-ID"), filter.After))
	if err != nil {
		return nil, err
	}
	// This fails if the events after the cursor have been deleted.
	if _, err := query.Events(view.State, s.History, cursor); err != nil {
		return nil, err
	}
	out := bufio.NewWriterSize(r.Writer, serving.ResponsePart)
	return &eventStream{filter: filter, who: who, cursor: cursor, out: out}, nil
}

// write buffers the events that the reader wants, and moves the cursor past them all. Flush reports any error.
func (es *eventStream) write(view *raftlog.View, events []model.JobEvent) {
	for _, event := range events {
		es.cursor.Number = event.Number
		if es.wants(view, &event) {
			// An event has no type that can fail to encode.
			data, _ := json.Marshal(api.NewJobEvent(&event))
			_, _ = fmt.Fprintf(es.out, "id: %s\ndata: %s\n\n", es.cursor, data)
			es.lastWrite = time.Now()
		}
	}
	if time.Since(es.lastWrite) >= keepAliveInterval {
		_, _ = fmt.Fprintf(es.out, "id: %s\n\n", es.cursor)
		es.lastWrite = time.Now()
	}
}

// wants tells whether the reader may see an event, and has asked for it.
func (es *eventStream) wants(view *raftlog.View, e *model.JobEvent) bool {
	filter := &es.filter
	switch {
	case e.Type == "":
		// That is an accounting entry of a reservation.
		return false
	case e.Owner != es.who.user && !es.who.seesAll(view):
		return false
	case filter.User != "" && filter.User != e.Owner, filter.Queue != "" && filter.Queue != e.Queue:
		return false
	case filter.Job == nil || filter.Job.ID == e.Job:
		return true
	}
	// An array has its members' events too. A member has its array's, which stand for it until it starts.
	id := filter.Job.ID
	return e.Job.Seq == id.Seq && (!id.IsMember() || e.Job.IsArray())
}
