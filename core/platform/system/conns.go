package system

import (
	"net"
	"sync"
)

// ConnListener is a listener for connections that were accepted elsewhere.
type ConnListener struct {
	name   string
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewConnListener returns a listener that gives name as its address.
func NewConnListener(name string) *ConnListener {
	return &ConnListener{name: name, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Deliver passes a connection to Accept, and returns when the connection or the listener is closed.
func (l *ConnListener) Deliver(conn net.Conn) {
	done := make(chan struct{})
	select {
	case l.conns <- OnClose(conn, func() { close(done) }):
	case <-l.closed:
	}
	select {
	case <-done:
	case <-l.closed:
	}
}

// Accept waits for the next connection that is delivered.
func (l *ConnListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close stops the listener. It may be called more than once.
func (l *ConnListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr returns the listener's name as an address.
func (l *ConnListener) Addr() net.Addr { return &net.UnixAddr{Name: l.name} }

type watchedConn struct {
	net.Conn
	closed func()
}

// OnClose wraps a connection so that a function is called the first time that it is closed.
func OnClose(conn net.Conn, closed func()) net.Conn { return &watchedConn{conn, sync.OnceFunc(closed)} }

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// Unwrap returns the connection that OnClose has wrapped, or conn itself if it is not wrapped.
func Unwrap(conn net.Conn) net.Conn {
	if watched, ok := conn.(*watchedConn); ok {
		return Unwrap(watched.Conn)
	}
	return conn
}
