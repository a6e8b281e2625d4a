package system

import (
	"net"
	"sync"
)

// Handoff is a listener for connections that were accepted elsewhere.
type Handoff struct {
	name   string
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewHandoff has a name as its address.
func NewHandoff(name string) *Handoff {
	return &Handoff{name: name, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Hand returns when the connection or the listener is closed.
func (h *Handoff) Hand(conn net.Conn) {
	done := make(chan struct{})
	select {
	case h.conns <- OnClose(conn, func() { close(done) }):
	case <-h.closed:
	}
	select {
	case <-done:
	case <-h.closed:
	}
}

// Accept waits for a call of Hand.
func (h *Handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

// Close may be repeated.
func (h *Handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

// Addr is the name.
func (h *Handoff) Addr() net.Addr { return &net.UnixAddr{Name: h.name} }

type watchedConn struct {
	net.Conn
	closed func()
}

// OnClose calls a function once, when the result is closed.
func OnClose(conn net.Conn, closed func()) net.Conn { return &watchedConn{conn, sync.OnceFunc(closed)} }

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// Beneath undoes OnClose.
func Beneath(conn net.Conn) net.Conn {
	if watched, is := conn.(*watchedConn); is {
		return Beneath(watched.Conn)
	}
	return conn
}
