package stream

import (
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/hashicorp/yamux"
)

// Dial connects to a supervisor, and asks it for a task.
func Dial(address, secret string, open Open) (*Conn, error) {
	raw, err := net.DialTimeout("tcp", address, handshakeTimeout)
	if err != nil {
		return nil, err
	}
	c, err := clientHandshake(raw, secret)
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	if err := c.out.Encode(open); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// clientHandshake has no deadline, which would expire if the client's job were suspended meanwhile.
func clientHandshake(raw net.Conn, secret string) (*Conn, error) {
	cfg, err := tlsConfig(secret)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, cfg)
	if err := conn.Handshake(); err != nil {
		return nil, err
	}
	session, err := yamux.Client(conn, yamuxConfig())
	if err != nil {
		return nil, err
	}
	return newConn(session, session.Open)
}

// Resize sets the size of the task's terminal.
func (c *Conn) Resize(size Size) error { return c.out.Encode(size) }

// Relay copies the task's streams until it has ended, closes the connection, and returns how the task ended. stdin may
// be nil.
func (c *Conn) Relay(stdin io.Reader, stdout, stderr io.Writer) (Exit, error) {
	defer c.Close()
	go func() {
		if stdin != nil {
			_, _ = io.Copy(c.Stdin, stdin) // A task need not read all of its input.
		}
		_ = c.Stdin.Close()
	}()
	copied := make(chan error, 2)
	copyOutput := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		copied <- err
	}
	go copyOutput(stdout, c.Stdout)
	go copyOutput(stderr, c.Stderr)
	for range 2 {
		if err := <-copied; err != nil {
			return Exit{}, err
		}
	}
	var exit Exit
	if c.in.Decode(&exit) != nil {
		return Exit{}, errors.New("the connection to the job was lost")
	}
	return exit, nil
}
