package server

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/web"
)

const maxKey = 128

type route struct {
	effort api.Effort
	handle func(caller, api.Request) error
	// signsIn is true of the one route that takes a sign-in link, and scrapes of the one that takes a token for metrics.
	signsIn, scrapes bool
	// The OpenAPI document is made from these. Each may be nil.
	parameters, body, answer reflect.Type
}

func (s *server) handler(identify func(*http.Request) (caller, error)) http.Handler {
	mux := http.NewServeMux()
	for pattern, route := range s.routes() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			who, err := identify(r)
			if !model.HasCode(err, model.BadToken) {
				w.Header().Set(api.ServerHeader, s.store.View().Server.Name)
				w.Header().Set(api.DialectHeader, string(s.config.Get().Dialect))
			}
			// A deposed head's state may be too old to know the caller's job.
			if err != nil && s.store.Confirm() != nil {
				err = model.Errorf(model.Unavailable, "the head no longer leads")
			} else if err == nil {
				err = who.checkToken(route)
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
	return route{effort: api.Reading, answer: reflect.TypeFor[A](), handle: func(who caller, r api.Request) error {
		value, err := answer(who)
		return answerJSON(r.Answer, value, err)
	}}
}

func write[B, A any](answer func(caller, *B) (A, error)) route { return withBody(api.Writing, answer) }

func withBody[B, A any](effort api.Effort, answer func(caller, *B) (A, error)) route {
	return route{effort: effort, body: reflect.TypeFor[B](), answer: reflect.TypeFor[A](), handle: func(who caller, r api.Request) error {
		var body B
		if err := readBody(r.Content, &body); err != nil {
			return err
		}
		value, err := answer(who, &body)
		return answerJSON(r.Answer, value, err)
	}}
}

func withQuery[Q, A any](answer func(caller, Q) (A, error)) route {
	return route{effort: api.Reading, parameters: reflect.TypeFor[Q](), answer: reflect.TypeFor[A](), handle: func(who caller, r api.Request) error {
		parameters, err := api.ParseParameters[Q](r.URL.RawQuery)
		if err != nil {
			return err
		}
		value, err := answer(who, parameters)
		return answerJSON(r.Answer, value, err)
	}}
}

// stream is for a handler that reads its parameters, and writes its items, by itself.
func stream[Q, Item any](effort api.Effort, handle func(caller, api.Request) error) route {
	return route{effort: effort, parameters: reflect.TypeFor[Q](), answer: reflect.TypeFor[Item](), handle: handle}
}

func forSignIn(r route) route {
	r.signsIn = true
	return r
}

func describeAPI(_ caller, r api.Request) error {
	r.Answer.Header().Set("Content-Type", "application/json")
	_, _ = r.Answer.Write(web.OpenAPI) // The client has gone.
	return nil
}
