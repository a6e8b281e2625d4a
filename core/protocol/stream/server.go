package stream

import (
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// Accept authenticates a client, and reads its request. After an error the connection is closed.
func Accept(raw net.Conn, secret string) (*Conn, Open, error) {
	c, err := serverHandshake(raw, secret)
	if err != nil {
		_ = raw.Close()
		return nil, Open{}, err
	}
	var open Open
	if err := c.in.Decode(&open); err != nil {
		return nil, Open{}, errors.Join(err, c.Close())
	}
	return c, open, nil
}

func serverHandshake(raw net.Conn, secret string) (*Conn, error) {
	cfg, err := tlsConfig(secret)
	if err != nil {
		return nil, err
	}
	conn := tls.Server(raw, cfg)
	// A client may be suspended at any moment, so the deadline lasts only until the client is known to be the job's.
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	if err := conn.Handshake(); err != nil {
		return nil, err
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return nil, err
	}
	session, err := yamux.Server(conn, yamuxConfig())
	if err != nil {
		return nil, err
	}
	return newConn(session, session.Accept)
}

// NextSize waits for the client's terminal to change its size.
func (c *Conn) NextSize() (size Size, err error) {
	err = c.in.Decode(&size)
	return size, err
}

// Finish ends the task's output, and tells the client how the task ended. The client hangs up once it has read it all.
func (c *Conn) Finish(exit Exit) {
	// These fail only if the client has gone.
	_ = c.Stdout.Close()
	_ = c.Stderr.Close()
	_ = c.out.Encode(exit)
}
