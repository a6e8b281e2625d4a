package server

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
)

const maxKey = 128

type route struct {
	effort api.Effort
	handle func(caller, api.Request) error
}

func (s *server) routes(identify func(*http.Request) (caller, error)) http.Handler {
	mux := http.NewServeMux()
	for pattern, route := range map[string]route{
		"GET /v1/cluster":              read(s.cluster),
		"GET /v1/server":               read(s.serverStatus),
		"GET /v1/queues":               read(s.queues),
		"GET /v1/nodes":                read(s.nodes),
		"GET /v1/resources":            read(s.resources),
		"GET /v1/audit":                read(s.audit),
		"GET /v1/jobs":                 {api.Reading, s.listJobs},
		"POST /v1/jobs/list":           {api.Reading, s.listJobs},
		"POST /v1/jobs":                write(s.submit),
		"POST /v1/jobs/batch":          write(s.submitBatch),
		"POST /v1/profile":             withBody(api.Waiting, s.profile),
		"POST /v1/jobs/delete":         write(s.control(state.Delete)),
		"POST /v1/jobs/hold":           write(s.control(state.Hold)),
		"POST /v1/jobs/release":        write(s.control(state.Release)),
		"POST /v1/jobs/signal":         write(s.control(state.Signal)),
		"POST /v1/jobs/suspend":        write(s.control(state.Suspend)),
		"POST /v1/jobs/resume":         write(s.control(state.Resume)),
		"POST /v1/jobs/rerun":          write(s.control(state.Rerun)),
		"POST /v1/jobs/message":        write(s.control(state.Say)),
		"POST /v1/report":              withBody(api.Reading, s.report),
		"POST /v1/server/stop":         write(s.halt),
		"POST /v1/jobs/wait":           withBody(api.Waiting, s.wait),
		"POST /v1/jobs/run":            write(s.runJob),
		"POST /v1/jobs/order":          write(s.orderJobs),
		"POST /v1/jobs/alter":          write(s.alter),
		"GET /v1/hooks":                read(s.listHooks),
		"POST /v1/hooks/test":          write(s.testHooks),
		"POST /v1/hooks/replay":        write(s.replayHooks),
		"GET /v1/hooks/store":          read(s.listStore),
		"POST /v1/hooks/store":         write(s.writeStore),
		"POST /v1/why":                 withBody(api.Reading, s.why),
		"POST /v1/openings":            withBody(api.Reading, s.openings),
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
		"GET /v1/backup":               {api.Waiting, s.backup},
		"POST /v1/hosts":               write(s.enrolOnHead),
		"GET /v1/heads":                read(s.heads),
		"POST /v1/heads/remove":        write(s.removeHead),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(api.ServerHeader, s.store.View().Server.Name)
			w.Header().Set(api.DialectHeader, string(s.config.Get().Dialect))
			who, err := identify(r)
			// A deposed head's state may be too old to know the caller's job.
			if err != nil && s.store.Confirm() != nil {
				err = model.Errorf(model.Unavailable, "the head no longer leads")
			}
			if key := r.Header.Get(api.KeyHeader); len(key) > maxKey {
				err = model.Errorf(model.TooLarge, "the idempotency key is longer than %d bytes", maxKey)
			} else if key != "" {
				// The route is part of it, so that a reused key never gets another kind of result.
				who.key = state.RequestKey{User: who.party(), Key: string(model.HashOf([]byte(pattern + key))[:32])}
			}
			if err == nil {
				err = s.guard.Admit(who.party(), route.effort, w, r, func(request api.Request) error { return s.answer(route, who, request) })
			}
			if err != nil {
				api.Refuse(w, err)
			}
		})
	}
	return mux
}

// answer first makes sure that no other head has acknowledged a write which this one lacks.
func (s *server) answer(route route, who caller, request api.Request) error {
	if err := s.store.Confirm(); err != nil {
		return err
	}
	connected, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer context.AfterFunc(s.reigning, cancel)()
	who.connected = connected
	return route.handle(who, request)
}

func answerJSON[A any](w http.ResponseWriter, value A, err error) error {
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // The client has gone.
	}
	return err
}

func read[A any](answer func(caller) (A, error)) route {
	return route{api.Reading, func(who caller, r api.Request) error {
		value, err := answer(who)
		return answerJSON(r.Answer, value, err)
	}}
}

func write[B, A any](answer func(caller, *B) (A, error)) route { return withBody(api.Writing, answer) }

func withBody[B, A any](effort api.Effort, answer func(caller, *B) (A, error)) route {
	return route{effort, func(who caller, r api.Request) error {
		var body B
		decoder := json.NewDecoder(bytes.NewReader(r.Content))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil {
			return model.Errorf(model.BadSyntax, "the request cannot be read: %.200s", err)
		}
		value, err := answer(who, &body)
		return answerJSON(r.Answer, value, err)
	}}
}
