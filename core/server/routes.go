package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

const (
	maxKey = 128
	// bodySlack is room for all of a request but its script and environment.
	bodySlack = 8 << 20
)

type handler func(caller, http.ResponseWriter, *http.Request) error

func (s *server) routes(identify func(*http.Request) (caller, error)) http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /v1/cluster":              read(s.cluster),
		"GET /v1/server":               read(s.serverStatus),
		"GET /v1/queues":               read(s.queues),
		"GET /v1/nodes":                read(s.nodes),
		"GET /v1/resources":            read(s.resources),
		"GET /v1/audit":                read(s.audit),
		"GET /v1/jobs":                 s.listJobs,
		"POST /v1/jobs":                write(s.submit),
		"POST /v1/jobs/delete":         write(s.control(state.Delete)),
		"POST /v1/jobs/hold":           write(s.control(state.Hold)),
		"POST /v1/jobs/release":        write(s.control(state.Release)),
		"POST /v1/jobs/signal":         write(s.control(state.Signal)),
		"POST /v1/jobs/suspend":        write(s.control(state.Suspend)),
		"POST /v1/jobs/resume":         write(s.control(state.Resume)),
		"POST /v1/jobs/rerun":          write(s.control(state.Rerun)),
		"POST /v1/jobs/message":        write(s.control(state.Say)),
		"POST /v1/report":              write(s.report),
		"POST /v1/server/stop":         write(s.halt),
		"POST /v1/jobs/wait":           write(s.wait),
		"POST /v1/jobs/run":            write(s.runJob),
		"POST /v1/jobs/order":          write(s.orderJobs),
		"POST /v1/jobs/alter":          write(s.alter),
		"GET /v1/hooks":                read(s.listHooks),
		"POST /v1/hooks/test":          write(s.testHooks),
		"POST /v1/hooks/replay":        write(s.replayHooks),
		"GET /v1/hooks/store":          read(s.listStore),
		"POST /v1/hooks/store":         write(s.writeStore),
		"POST /v1/why":                 write(s.why),
		"POST /v1/openings":            write(s.openings),
		"GET /v1/fairshare":            read(s.fairShare),
		"GET /v1/reservations":         read(s.reservations),
		"POST /v1/reservations":        write(s.reserve),
		"POST /v1/reservations/delete": write(s.unreserve),
		"POST /v1/settings":            write(s.change),
		"GET /v1/scheduler":            read(s.schedulerSettings),
		"POST /v1/import":              write(s.importSite),
		"POST /v1/tokens":              write(s.token),
		"GET /v1/tokens":               read(s.tokens),
		"POST /v1/tokens/revoke":       write(s.revoke),
		"POST /v1/nodes/reboot":        write(s.reboot),
		"GET /v1/changes":              read(s.changes),
		"GET /v1/backup":               s.backup,
		"POST /v1/hosts":               write(s.enrolOnHead),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(api.ServerHeader, s.store.View().Server.Name)
			w.Header().Set(api.DialectHeader, string(s.config.Get().Dialect))
			who, err := identify(r)
			who.connected = r.Context()
			if key := r.Header.Get(api.KeyHeader); len(key) > maxKey {
				err = model.Errorf(model.TooLarge, "the idempotency key is longer than %d bytes", maxKey)
			} else if key != "" {
				// The route is part of it, so that a reused key never gets another kind of result.
				who.key = state.RequestKey{User: who.user, Key: string(model.HashOf([]byte(pattern + key))[:32])}
			}
			if limits := s.config.Get().Limits; err == nil {
				r.Body = http.MaxBytesReader(w, r.Body, int64(limits.Script+limits.Environment)*4/3+bodySlack)
				err = handle(who, w, r)
			}
			if err != nil {
				api.Refuse(w, err)
			}
		})
	}
	return mux
}

func read[A any](answer func(caller) (A, error)) handler {
	return func(who caller, w http.ResponseWriter, _ *http.Request) error {
		value, err := answer(who)
		if err == nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // The client has gone.
		}
		return err
	}
}

func write[B, A any](answer func(caller, *B) (A, error)) handler {
	return func(who caller, w http.ResponseWriter, r *http.Request) error {
		var body B
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil {
			if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
				return model.Errorf(model.TooLarge, "the request is larger than %d bytes (limits.script and limits.environment)", tooLarge.Limit)
			}
			return model.Errorf(model.BadSyntax, "the request cannot be read: %v", err)
		}
		// The server notices a caller who hangs up only once the body has been read to its end.
		_, _ = io.Copy(io.Discard, r.Body)
		return read(func(who caller) (A, error) { return answer(who, &body) })(who, w, r)
	}
}
