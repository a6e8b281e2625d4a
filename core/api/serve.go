package api

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"purser/core/model"
)

// maxQuery is the longest that goes in a URL.
const maxQuery = 4 << 10

type connKey struct{}

// Serve answers requests until the listener fails or ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       10 * time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    2 * maxQuery,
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

// Conn is the connection on which Serve received a request.
func Conn(r *http.Request) net.Conn { return r.Context().Value(connKey{}).(net.Conn) }

// Refuse answers with an error.
func Refuse(w http.ResponseWriter, err error) {
	refusal, status := model.AsError(err), http.StatusBadRequest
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
