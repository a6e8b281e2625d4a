// Package stream carries a task's standard streams straight between a client and
// a job's supervisor, so that they outlive the head and the agents.
package stream

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	protocol         = "purser-stream/1"
	handshakeTimeout = 30 * time.Second
)

// Open is what a client asks for.
type Open struct {
	// Attach makes the task an interactive job's own shell, which runs Argv if that is set.
	Attach bool
	// Argv is run as it stands. With Shell, it is one line for sh.
	Argv  []string
	Shell bool
	// Environment is the caller's. The node replaces what describes itself.
	Environment []string
	// Inherited is nil if the task has the job's own umask and limits.
	Inherited *Inherited
	Terminal  *Size
	// Rank is a line of the node file, and Task counts the tasks of one call.
	Rank, Task int
	// Peers lets a node that has not heard them start tasks on the others.
	Peers []string
}

// Size is a terminal's.
type Size struct{ Rows, Columns uint16 }

// Exit is how a task ended, as a shell would give it.
type Exit struct {
	Status int
	// Error is why it did not start.
	Error string
}

// Access is a file in a job's directory that only its owner can read.
type Access struct {
	Secret string   `json:"secret"`
	Nodes  []string `json:"nodes"`
	Peers  []string `json:"peers"`
	// Head is the head's address, as this node knows it.
	Head string `json:"head"`
}

// AccessVariable names that file in a job's environment.
const AccessVariable = "PURSER_ACCESS"

// Resolve gives an address without a host that of the head.
func Resolve(address, head string) string {
	host, port, _ := net.SplitHostPort(address)
	headHost, _, _ := net.SplitHostPort(head)
	return net.JoinHostPort(cmp.Or(host, headHost, "127.0.0.1"), port)
}

// credentials derives one key from the secret. Each end proves that it holds it, and neither sends it.
func credentials(secret string) (*tls.Config, error) {
	seed := sha256.Sum256([]byte(secret))
	key := ed25519.NewKeyFromSeed(seed[:])
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// There is no chain to verify, only the key.
		InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer belongs to another job")
			}
			return nil
		},
	}, err
}

// Conn is one task's connection. Each stream has its own flow control.
type Conn struct {
	*yamux.Session
	Stdin, Stdout, Stderr net.Conn

	out *gob.Encoder
	in  *gob.Decoder
}

func connect(raw net.Conn, secret string, dialled bool) (_ *Conn, err error) {
	defer func() {
		if err != nil {
			_ = raw.Close()
		}
	}()
	settings, err := credentials(secret)
	if err != nil {
		return nil, err
	}
	secure, multiplex, next := tls.Server, yamux.Server, (*yamux.Session).Accept
	if dialled {
		secure, multiplex, next = tls.Client, yamux.Client, (*yamux.Session).Open
	}
	conn := secure(raw, settings)
	// A client may be suspended at any moment, so only the server keeps time, and only until it knows its peer.
	if !dialled {
		err = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	}
	if err := errors.Join(err, conn.Handshake(), conn.SetDeadline(time.Time{})); err != nil {
		return nil, err
	}
	// TCP's own keep-alive finds a dead host, and does not mistake a frozen peer for one.
	timeless := yamux.DefaultConfig()
	timeless.EnableKeepAlive, timeless.StreamOpenTimeout, timeless.StreamCloseTimeout = false, 0, 0
	timeless.ConnectionWriteTimeout, timeless.LogOutput = 100*365*24*time.Hour, io.Discard
	c := &Conn{}
	if c.Session, err = multiplex(conn, timeless); err != nil {
		return nil, err
	}
	var control net.Conn
	for _, stream := range []*net.Conn{&control, &c.Stdin, &c.Stdout, &c.Stderr} {
		if *stream, err = next(c.Session); err != nil {
			return nil, err
		}
	}
	c.out, c.in = gob.NewEncoder(control), gob.NewDecoder(control)
	return c, nil
}

// Accept reads a client's request.
func Accept(raw net.Conn, secret string) (c *Conn, open Open, err error) {
	if c, err = connect(raw, secret, false); err != nil {
		return nil, open, err
	}
	if err := c.in.Decode(&open); err != nil {
		return nil, open, errors.Join(err, c.Close())
	}
	return c, open, nil
}

// NextSize waits for the client's terminal to change.
func (c *Conn) NextSize() (size Size, err error) {
	err = c.in.Decode(&size)
	return size, err
}

// Finish sends the task's end. The client hangs up once it has read all.
func (c *Conn) Finish(exit Exit) {
	// A client that has gone needs none of it.
	_, _, _ = c.Stdout.Close(), c.Stderr.Close(), c.out.Encode(exit)
}

// Dial asks a supervisor for a task.
func Dial(address, secret string, open Open) (*Conn, error) {
	raw, err := net.DialTimeout("tcp", address, handshakeTimeout)
	if err != nil {
		return nil, err
	}
	c, err := connect(raw, secret, true)
	if err != nil {
		return nil, err
	}
	if err := c.out.Encode(open); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Resize tells the task's terminal of a new size.
func (c *Conn) Resize(size Size) error { return c.out.Encode(size) }

// Relay copies the streams until the task has ended. stdin may be nil.
func (c *Conn) Relay(stdin io.Reader, stdout, stderr io.Writer) (exit Exit, err error) {
	defer c.Close()
	go func() {
		if stdin != nil {
			_, _ = io.Copy(c.Stdin, stdin) // A task need not read all of its input.
		}
		_ = c.Stdin.Close()
	}()
	copied := make(chan error, 2)
	for from, to := range map[net.Conn]io.Writer{c.Stdout: stdout, c.Stderr: stderr} {
		go func() {
			_, err := io.Copy(to, from)
			copied <- err
		}()
	}
	for range 2 {
		if err := <-copied; err != nil {
			return exit, err
		}
	}
	if c.in.Decode(&exit) != nil {
		return exit, errors.New("the connection to the job was lost")
	}
	return exit, nil
}
