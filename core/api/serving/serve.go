// Package serving is what the head and the agent share to serve the API: the HTTP server, the form of a refusal, and
// the limiter that keeps each user to a fair share of the daemon.
package serving

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/json"
)

type connKey struct{}

// Serve answers requests until the listener fails or ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       10 * time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    2 * api.MaxQueryLength,
		WriteTimeout:      10 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Conn returns the connection on which Serve received a request.
func Conn(r *http.Request) net.Conn { return r.Context().Value(connKey{}).(net.Conn) }

// Refuse answers a request with an error, as JSON and with the HTTP status that suits its code.
func Refuse(w http.ResponseWriter, err error) {
	refusal := model.AsError(err)
	status := http.StatusBadRequest
	switch refusal.Code {
	case model.BadToken:
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", "Bearer")
	case model.Gone:
		status = http.StatusGone
	case model.Forbidden:
		status = http.StatusForbidden
	case model.UnknownJob, model.UnknownQueue, model.UnknownNode, model.UnknownProperty, model.UnknownReservation:
		status = http.StatusNotFound
	case model.WrongState, model.JobFinished, model.InUse, model.Stale, model.CannotRun:
		status = http.StatusConflict
	case model.TooLarge:
		status = http.StatusRequestEntityTooLarge
	case model.Busy:
		status = http.StatusTooManyRequests
	case model.Unavailable:
		status = http.StatusServiceUnavailable
	case model.DiskFull:
		status = http.StatusInsufficientStorage
	case model.Internal:
		status = http.StatusInternalServerError
	}
	// Otherwise the refusal would wait for the rest of the request.
	w.Header().Set("Connection", "close")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(refusal) // The client has gone.
}
