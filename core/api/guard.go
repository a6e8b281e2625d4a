package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"

	"purser/core/config"
	"purser/core/model"
	"purser/core/system"
	"purser/core/users"
)

const (
	// burstSeconds of a user's requests may come at once.
	burstSeconds = 5
	// A body must arrive within bodyTime, and a second more for each megabyte.
	bodyTime = 10 * time.Second
	// maxValues bounds what a body can grow to when it is decoded.
	maxValues = 500_000
	// valueBytes is about what each value then takes.
	valueBytes = 128
	// A user may have userBodies of the largest bodies in memory, and all together allBodies.
	userBodies, allBodies = 2, 16
	// maxListings bounds the answers that one user can leave half read.
	maxListings = 64
	userWrites  = 32
)

// Guard keeps each user to a share of a daemon.
type Guard struct {
	config                          *config.Live
	connections, requests, listings system.Quota
	bodies                          system.Quota
	// longAnswers is shared by all users, so that their listings leave cores for submissions and starts.
	longAnswers chan struct{}

	mu     sync.Mutex
	shares map[string]*share
}

type share struct {
	tokens float64
	filled time.Time
	// A request is worked on only while it has a place in one of these, so that a flood queues behind itself.
	reads, writes chan struct{}
}

// NewGuard follows [limits].
func NewGuard(settings *config.Live) *Guard {
	return &Guard{config: settings, shares: map[string]*share{}, longAnswers: make(chan struct{}, halfTheCores())}
}

func halfTheCores() int { return max(1, runtime.GOMAXPROCS(0)/2) }

type limitedListener struct {
	net.Listener
	admit func(net.Conn) (release func(), err error)
}

func (l limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		release, err := l.admit(conn)
		if err == nil {
			return system.OnClose(conn, release), nil
		}
		body, _ := json.Marshal(model.AsError(err)) // It has only strings.
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
		_ = conn.Close()
	}
}

// hostShare is the requests that a host may pass on at once, as a multiple of limits.connections.
func hostShare(role model.Role) float64 {
	if role == model.ComputeRole {
		return 0.25
	}
	return 4
}

// Socket bounds each user's connections to a Unix socket. It takes four users to fill the share of a host.
func (g *Guard) Socket(listener net.Listener, role model.Role) net.Listener {
	return limitedListener{listener, func(conn net.Conn) (func(), error) {
		uid, err := users.PeerUID(conn)
		if err != nil {
			return nil, err
		}
		return g.count(&g.connections, fmt.Sprint("uid ", uid), hostShare(role)/4)
	}}
}

// Streams is a host's connection, in which each request is a stream.
type Streams interface {
	net.Listener
	NumStreams() int
	IsClosed() bool
}

// patientStreams accepts no more while there are too many, because a closed stream keeps its buffer until the host closes it too.
type patientStreams struct {
	Streams
	limit func() int64
}

func (s patientStreams) Accept() (net.Conn, error) {
	// This is above the 256 that may wait to be accepted, which are counted too.
	const spare = 320
	for int64(s.NumStreams()) > s.limit()+spare && !s.IsClosed() {
		time.Sleep(10 * time.Millisecond)
	}
	conn, err := s.Streams.Accept()
	if err != nil {
		// The connection has gone. net/http would take a timeout for temporary, and try for ever.
		return nil, net.ErrClosed
	}
	return conn, nil
}

// Relay bounds the requests that a host passes on.
func (g *Guard) Relay(streams Streams, host string, role model.Role) net.Listener {
	listener := patientStreams{streams, func() int64 { return g.connectionLimit(hostShare(role)) }}
	return limitedListener{listener, func(net.Conn) (func(), error) { return g.count(&g.connections, host, hostShare(role)) }}
}

func (g *Guard) connectionLimit(times float64) int64 {
	return int64(float64(g.config.Get().Limits.Connections) * times)
}

func (g *Guard) count(quota *system.Quota, party string, times float64) (func(), error) {
	limit := g.connectionLimit(times)
	if release, granted := quota.Take(party, 1, limit); granted {
		return release, nil
	}
	return nil, model.Errorf(model.Busy, "%s has the limit of %d requests under way (limits.connections)", party, limit)
}

func (g *Guard) pace(user string) (*share, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s, now, rate := g.shares[user], time.Now(), float64(g.config.Get().Limits.Requests)
	if s == nil {
		s = &share{reads: make(chan struct{}, halfTheCores()), writes: make(chan struct{}, userWrites)}
		g.shares[user] = s
	}
	if s.tokens, s.filled = min(s.tokens+now.Sub(s.filled).Seconds()*rate, burstSeconds*rate), now; s.tokens < 1 {
		return nil, model.Errorf(model.Busy, "%s makes more than the limit of %.0f requests a second (limits.requests_per_second)", user, rate)
	}
	s.tokens--
	return s, nil
}

// Pace is all that a daemon asks before it passes a request on.
func (g *Guard) Pace(user string) error {
	_, err := g.pace(user)
	return err
}

// Charge counts a request that has been let in as several more. The user's next ones wait until that is paid off.
func (g *Guard) Charge(user string, requests int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s := g.shares[user]; s != nil {
		s.tokens -= float64(requests)
	}
}

// Effort is what a request keeps busy.
type Effort int

// Reading takes a core, Writing mostly waits for the disk, and Waiting takes nothing.
const (
	Reading Effort = iota
	Writing
	Waiting
)

// Request is one that has been let in, with its whole body.
type Request struct {
	*http.Request
	Content []byte
	Answer  http.ResponseWriter
}

// Admit runs a handler when it is the user's turn.
func (g *Guard) Admit(user string, effort Effort, w http.ResponseWriter, r *http.Request, handle func(Request) error) error {
	s, err := g.pace(user)
	if err != nil {
		return err
	}
	leave, err := g.count(&g.requests, user, 1)
	if err != nil {
		return err
	}
	defer leave()
	content, free, err := g.readBody(user, w, r)
	if err != nil {
		return err
	}
	defer free()
	t := &turn{ResponseWriter: w, places: s.writes, ctx: r.Context()}
	switch effort {
	case Waiting:
		return handle(Request{r, content, w})
	case Reading:
		release, granted := g.listings.Take(user, 1, maxListings)
		if !granted {
			return model.Errorf(model.Busy, "%s has the limit of %d queries under way", user, maxListings)
		}
		defer release()
		t.places, t.later = s.reads, g.longAnswers
	}
	if err := t.take(); err != nil {
		return err
	}
	defer t.give()
	return handle(Request{r, content, t})
}

func (g *Guard) readBody(user string, w http.ResponseWriter, r *http.Request) (content []byte, free func(), err error) {
	// Beside the script and the environment, in base64, there is room for all else.
	limits := g.config.Get().Limits
	limit := int64(limits.Script+limits.Environment)*4/3 + 8<<20
	tooLarge := model.Errorf(model.TooLarge, "the request is larger than %d bytes (limits.script and limits.environment)", limit)
	size := r.ContentLength
	switch {
	case size > limit:
		return nil, nil, tooLarge
	case size == 0:
		return nil, func() {}, nil
	case size < 0:
		size = limit
	}
	if free, err = g.reserve(user, size, limit); err != nil {
		return nil, nil, err
	}
	allowed := bodyTime + time.Duration(size>>20)*time.Second
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(allowed)) // The server has a longer one of its own.
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err = buffer.ReadFrom(io.LimitReader(r.Body, limit+1))
	values := int64(bytes.Count(buffer.Bytes(), []byte(",")) + bytes.Count(buffer.Bytes(), []byte("&")))
	switch {
	case os.IsTimeout(err):
		err = model.Errorf(model.Unavailable, "the request did not arrive within %v", allowed)
	case err != nil:
		err = model.Errorf(model.BadSyntax, "the request cannot be read: %v", err)
	case int64(buffer.Len()) > limit:
		err = tooLarge
	case values > maxValues:
		err = model.Errorf(model.TooLarge, "the request has more than the limit of %d values", maxValues)
	default:
		// A request that is alone always fits.
		var freeValues func()
		freeBody := free
		if freeValues, err = g.reserve(user, min(values*valueBytes, limit), limit); err == nil {
			return buffer.Bytes(), func() { freeBody(); freeValues() }, nil
		}
	}
	free()
	return nil, nil, err
}

// reserve counts only large bodies towards the total, so that a few users cannot shut out the rest.
func (g *Guard) reserve(user string, size, limit int64) (free func(), err error) {
	const small = 256 << 10
	own, granted := g.bodies.Take(user, size, userBodies*limit)
	if !granted {
		return nil, model.Errorf(model.Busy, "%s has the limit of %d bytes of requests under way", user, userBodies*limit)
	} else if size <= small {
		return own, nil
	}
	all, granted := g.bodies.Take("", size, allBodies*limit)
	if !granted {
		own()
		return nil, model.Errorf(model.Busy, "the head has the limit of %d bytes of large requests under way", allBodies*limit)
	}
	return func() { own(); all() }, nil
}

// AnswerPart is the size of all but the last write of a long answer.
const AnswerPart = 32 << 10

// turn is given up while the caller is slow to read.
type turn struct {
	http.ResponseWriter
	// later, if it is set, takes the place of places once a part of the answer has gone out.
	places, later chan struct{}
	ctx           context.Context
	held          bool
}

func (t *turn) take() error {
	select {
	case t.places <- struct{}{}:
		t.held = true
		return nil
	case <-t.ctx.Done():
		return model.Errorf(model.Unavailable, "the request was cut short")
	}
}

func (t *turn) give() {
	if t.held {
		<-t.places
		t.held = false
	}
}

func (t *turn) Write(data []byte) (int, error) {
	t.give()
	n, err := t.ResponseWriter.Write(data)
	if t.later != nil && len(data) == AnswerPart {
		t.places = t.later
	}
	return n, errors.Join(err, t.take())
}
