package serving

import (
	"context"
	"errors"
	"net/http"
)

// ResponsePart is the size of all but the last write of a long response.
const ResponsePart = 32 << 10

// yieldingWriter gives up its request's semaphore during each write, so that a client which is slow to read holds up
// no other request.
type yieldingWriter struct {
	http.ResponseWriter
	ctx       context.Context
	semaphore chan struct{}
	held      bool
	// longResponses, if it is set, replaces semaphore once a whole part of the response has gone out.
	longResponses chan struct{}
}

func (w *yieldingWriter) acquire() error {
	select {
	case w.semaphore <- struct{}{}:
		w.held = true
		return nil
	case <-w.ctx.Done():
		return ErrCanceled
	}
}

func (w *yieldingWriter) release() {
	if w.held {
		<-w.semaphore
		w.held = false
	}
}

func (w *yieldingWriter) Write(data []byte) (int, error) {
	w.release()
	n, err := w.ResponseWriter.Write(data)
	if w.longResponses != nil && len(data) == ResponsePart {
		w.semaphore = w.longResponses
	}
	return n, errors.Join(err, w.acquire())
}
