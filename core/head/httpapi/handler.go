package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/state"
)

// maxKeyLength bounds an idempotency key.
const maxKeyLength = 128

// route is how one method and path is served.
type route struct {
	class  serving.RequestClass
	handle func(caller, serving.Request) error
	// takesSignInLink is true of the one route for which a sign-in link is a token.
	takesSignInLink bool
	// takesMetricsToken is true of the one route that a token for metrics may use.
	takesMetricsToken bool
	// The OpenAPI document is made from these types. Each may be nil.
	parameters, body, response reflect.Type
}

// empty is the response to a request that has nothing to tell.
type empty struct{}

// newHandler returns a handler of all routes, which learns from identify who each request is from.
func (s *Server) newHandler(identify func(*http.Request) (caller, error)) http.Handler {
	mux := http.NewServeMux()
	for pattern, route := range s.routes() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			who, err := s.authorize(w, r, route, identify)
			if err != nil {
				serving.Refuse(w, err)
				return
			}
			if key := r.Header.Get(api.KeyHeader); key != "" {
				// The route is part of the key, so that a reused key never gets another kind of result.
				who.key = state.RequestKey{User: who.quotaName(), Key: string(model.HashOf([]byte(pattern + key))[:32])}
			}
			err = s.Limiter.Admit(who.quotaName(), route.class, w, r, func(req serving.Request) error {
				return s.serve(route, who, req)
			})
			if err != nil {
				serving.Refuse(w, err)
			}
		})
	}
	return mux
}

// authorize identifies the caller, and checks the request's headers. Each handler checks the caller's rights itself.
func (s *Server) authorize(
	w http.ResponseWriter, r *http.Request, route route, identify func(*http.Request) (caller, error),
) (caller, error) {
	who, err := identify(r)
	if !model.HasCode(err, model.BadToken) {
		w.Header().Set(api.ServerHeader, s.Store.View().Server.Name)
		w.Header().Set(api.DialectHeader, string(s.Config.Get().Dialect))
	}
	if len(r.Header.Get(api.KeyHeader)) > maxKeyLength {
		return who, model.Errorf(model.TooLarge, "the idempotency key is longer than %d bytes", maxKeyLength)
	}
	if err == nil {
		return who, who.checkToken(route)
	}
	// A deposed head's state may be too old to know the caller's job or token.
	if s.Store.VerifyLeader() != nil {
		return who, model.Errorf(model.Unavailable, "this head is no longer the leader")
	}
	return who, err
}

// serve runs a route's handler. It first makes sure that no other head has acknowledged a write which this one lacks.
func (s *Server) serve(route route, who caller, req serving.Request) error {
	if err := s.Store.VerifyLeader(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(s.leadership, cancel)()
	who.ctx = ctx
	return route.handle(who, req)
}

// read makes a route that has no parameters and changes nothing.
func read[Response any](handle func(caller) (Response, error)) route {
	return route{
		class:    serving.Reading,
		response: reflect.TypeFor[Response](),
		handle: func(who caller, r serving.Request) error {
			resp, err := handle(who)
			if err != nil {
				return err
			}
			writeJSON(r.Writer, resp)
			return nil
		},
	}
}

// write makes a route that has a JSON body and changes something.
func write[Body, Response any](handle func(caller, *Body) (Response, error)) route {
	return withBody(serving.Writing, handle)
}

// withBody makes a route that has a JSON body.
func withBody[Body, Response any](class serving.RequestClass, handle func(caller, *Body) (Response, error)) route {
	return route{
		class:    class,
		body:     reflect.TypeFor[Body](),
		response: reflect.TypeFor[Response](),
		handle: func(who caller, r serving.Request) error {
			var body Body
			if err := decodeBody(r.Content, &body); err != nil {
				return err
			}
			resp, err := handle(who, &body)
			if err != nil {
				return err
			}
			writeJSON(r.Writer, resp)
			return nil
		},
	}
}

// withQuery makes a route that has parameters in its URL and changes nothing.
func withQuery[Query, Response any](handle func(caller, Query) (Response, error)) route {
	return route{
		class:      serving.Reading,
		parameters: reflect.TypeFor[Query](),
		response:   reflect.TypeFor[Response](),
		handle: func(who caller, r serving.Request) error {
			parameters, err := api.ParseParameters[Query](r.URL.RawQuery)
			if err != nil {
				return err
			}
			resp, err := handle(who, parameters)
			if err != nil {
				return err
			}
			writeJSON(r.Writer, resp)
			return nil
		},
	}
}

// stream makes a route whose handler reads its parameters, and writes its items, by itself.
func stream[Query, Item any](class serving.RequestClass, handle func(caller, serving.Request) error) route {
	return route{class: class, parameters: reflect.TypeFor[Query](), response: reflect.TypeFor[Item](), handle: handle}
}

// forSignIn marks the route that takes a sign-in link.
func forSignIn(r route) route {
	r.takesSignInLink = true
	return r
}

// decodeBody reads a request's JSON strictly, after any byte order mark.
func decodeBody(content []byte, body any) error {
	err := json.UnmarshalStrict(bytes.TrimPrefix(content, []byte("\ufeff")), body)
	if err == nil {
		return nil
	}
	reason := err.Error()
	if input, ok := errors.AsType[*json.InputError](err); ok && model.HasCode(input.Err, model.BadJobID) {
		reason = fmt.Sprintf("at %q: %v is not a job id", input.Pointer, input.Err)
	}
	return model.Errorf(model.BadSyntax, "the request cannot be read: %.200s", reason)
}

// writeJSON sends a response. That fails only if the client has gone, so it returns no error.
func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
