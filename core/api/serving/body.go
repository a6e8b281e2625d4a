package serving

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"time"

	"purser/core/model"
)

const (
	// A body must arrive within bodyTimeout, and a second more for each megabyte.
	bodyTimeout = 10 * time.Second
	// maxValues bounds what a body can grow to when it is decoded.
	maxValues = 500_000
	// valueBytes is about what each value then takes.
	valueBytes = 128
	// A user may have userBodies of the largest bodies in memory, and all users together allBodies.
	userBodies, allBodies = 2, 16
)

// readBody reads a whole body. The memory that it takes, decoded too, counts against the user until release is called.
func (l *Limiter) readBody(
	user string, w http.ResponseWriter, r *http.Request,
) (content []byte, release func(), err error) {
	// Beside the script and the environment, in base64, there is room for all else.
	limits := l.limits()
	limit := int64(limits.Script+limits.Environment)*4/3 + 8<<20
	size := r.ContentLength
	switch {
	case size > limit:
		return nil, nil, errTooLarge(limit)
	case size == 0:
		return nil, func() {}, nil
	case size < 0:
		size = limit
	}
	releaseBytes, err := l.reserveBytes(user, size, limit)
	if err != nil {
		return nil, nil, err
	}
	content, values, err := receive(w, r, size, limit)
	if err != nil {
		releaseBytes()
		return nil, nil, err
	}
	// Counting no more than the limit lets a request that is alone always fit.
	releaseValues, err := l.reserveBytes(user, min(values*valueBytes, limit), limit)
	if err != nil {
		releaseBytes()
		return nil, nil, err
	}
	release = func() {
		releaseBytes()
		releaseValues()
	}
	return content, release, nil
}

// receive reads a body of about the given size, and estimates how many values it has.
func receive(w http.ResponseWriter, r *http.Request, size, limit int64) (content []byte, values int64, err error) {
	timeout := bodyTimeout + time.Duration(size>>20)*time.Second
	// If this fails, the server's own longer deadline still holds.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(timeout))
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err = buffer.ReadFrom(io.LimitReader(r.Body, limit+1))
	content = buffer.Bytes()
	values = int64(bytes.Count(content, []byte(",")) + bytes.Count(content, []byte("&")))
	switch {
	case os.IsTimeout(err):
		return nil, 0, model.Errorf(model.Unavailable, "the request did not arrive within %v", timeout)
	case err != nil:
		return nil, 0, model.Errorf(model.BadSyntax, "the request cannot be read: %v", err)
	case int64(len(content)) > limit:
		return nil, 0, errTooLarge(limit)
	case values > maxValues:
		return nil, 0, model.Errorf(model.TooLarge, "the request has more than the limit of %d values", maxValues)
	}
	return content, values, nil
}

func errTooLarge(limit int64) error {
	return model.Errorf(model.TooLarge,
		"the request is larger than %d bytes (limits.script and limits.environment)", limit)
}

// reserveBytes counts memory against a user. Only large bodies also count towards the total of all users, so that a
// few users cannot shut out the rest.
func (l *Limiter) reserveBytes(user string, size, limit int64) (release func(), err error) {
	const small = 256 << 10
	releaseOwn, granted := l.bodyBytes.Take(user, size, userBodies*limit)
	if !granted {
		return nil, model.Errorf(model.Busy,
			"%s has reached the limit of %d bytes of requests in progress", user, userBodies*limit)
	}
	if size <= small {
		return releaseOwn, nil
	}
	releaseTotal, granted := l.bodyBytes.Take("", size, allBodies*limit)
	if !granted {
		releaseOwn()
		return nil, model.Errorf(model.Busy,
			"the head has reached the limit of %d bytes of large requests in progress", allBodies*limit)
	}
	return func() {
		releaseOwn()
		releaseTotal()
	}, nil
}
