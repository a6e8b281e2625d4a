package serving

import (
	"fmt"
	"net"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/platform/users"
)

// Streams is a host's multiplexed connection, in which each request is a stream.
type Streams interface {
	net.Listener
	NumStreams() int
	IsClosed() bool
}

// Socket bounds each user's connections to a Unix socket. It takes four users to fill the share of a host.
func (l *Limiter) Socket(listener net.Listener, role model.Role) net.Listener {
	return limitedListener{listener, func(conn net.Conn) (func(), error) {
		uid, err := users.PeerUID(conn)
		if err != nil {
			return nil, err
		}
		return l.count(&l.connections, fmt.Sprint("uid ", uid), hostFactor(role)/4)
	}}
}

// Relay bounds the requests that a host passes on to the head.
func (l *Limiter) Relay(streams Streams, host string, role model.Role) net.Listener {
	factor := hostFactor(role)
	throttled := throttledStreams{streams, func() int64 { return l.connectionLimit(factor) }}
	return limitedListener{throttled, func(net.Conn) (func(), error) { return l.count(&l.connections, host, factor) }}
}

// hostFactor returns how many requests a host may pass on at once, as a multiple of limits.connections.
func hostFactor(role model.Role) float64 {
	if role == model.ComputeRole {
		return 0.25
	}
	return 4
}

func (l *Limiter) connectionLimit(factor float64) int64 {
	return int64(float64(l.limits().Connections) * factor)
}

// count takes one unit of a quota whose limit is a multiple of limits.connections.
func (l *Limiter) count(quota *syncx.Quota, name string, factor float64) (release func(), err error) {
	limit := l.connectionLimit(factor)
	release, granted := quota.Take(name, 1, limit)
	if !granted {
		return nil, model.Errorf(model.Busy,
			"%s has reached the limit of %d requests in progress (limits.connections)", name, limit)
	}
	return release, nil
}

// limitedListener answers 429 on the connections that admit refuses, and hands on the rest.
type limitedListener struct {
	net.Listener
	admit func(net.Conn) (release func(), err error)
}

func (l limitedListener) Accept() (net.Conn, error) {
	const tooMany = "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\n" +
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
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
		_, _ = fmt.Fprintf(conn, tooMany, len(body), body)
		_ = conn.Close()
	}
}

// throttledStreams accepts no more streams while there are too many, because a closed stream keeps its buffer until
// the host closes it too.
type throttledStreams struct {
	Streams
	limit func() int64
}

func (s throttledStreams) Accept() (net.Conn, error) {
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
