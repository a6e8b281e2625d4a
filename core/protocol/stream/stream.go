// Package stream carries a task's standard streams directly between a client and a job's supervisor.
//
// No head or agent is on the way, so a task or an interactive shell outlives them. The two ends authenticate each other
// with the run's secret.
package stream

import (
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
	protocolName     = "purser-stream/1"
	handshakeTimeout = 30 * time.Second
)

// ErrWrongSecret means that the two ends of a connection have different secrets.
var ErrWrongSecret = errors.New("the peer belongs to another job")

// Open is a client's request for a task. It travels as gob, so its fields and those of Size, Exit and Inherited must
// keep their names.
type Open struct {
	// Attach makes the task the shell of an interactive job. That shell runs Argv, if Argv is set.
	Attach bool
	// Argv is the command and its arguments. If Shell is set, it is instead one command line for sh.
	Argv  []string
	Shell bool
	// Environment is the caller's. The node replaces the variables that describe the node.
	Environment []string
	// Inherited is nil if the task is to have the job's own umask and limits.
	Inherited *Inherited
	// Terminal, if set, asks for a pseudo-terminal of that size.
	Terminal *Size
	// Rank is the task's line in the node file, and Task numbers the tasks that one command starts.
	Rank, Task int
	// Peers has the addresses of the run's supervisors, so that a node that was not told them can start tasks too.
	Peers []string
}

// Size is the size of a terminal.
type Size struct{ Rows, Columns uint16 }

// Exit says how a task ended.
type Exit struct {
	// Status is the exit status as a shell would give it.
	Status int
	// Error, if set, says why the task did not start.
	Error string
}

// Conn is the connection for one task. Each of its streams has its own flow control.
type Conn struct {
	*yamux.Session
	Stdin, Stdout, Stderr net.Conn

	// out and in use the control stream. The client sends an Open and then any number of Sizes, and gets an Exit.
	out *gob.Encoder
	in  *gob.Decoder
}

// tlsConfig returns the configuration of both ends. They derive the same key from the secret. Each proves that it
// holds that key, and neither sends it.
func tlsConfig(secret string) (*tls.Config, error) {
	seed := sha256.Sum256([]byte(secret))
	key := ed25519.NewKeyFromSeed(seed[:])
	public := key.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{protocolName},
		SessionTicketsDisabled: true,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// There is no chain to verify. VerifyConnection checks the key instead.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrWrongSecret
			}
			return nil
		},
	}, nil
}

// yamuxConfig has no timeouts, because a job may be suspended at any moment. TCP's own keep-alive finds a dead host,
// and does not mistake a frozen process for one.
func yamuxConfig() *yamux.Config {
	cfg := yamux.DefaultConfig()
	cfg.EnableKeepAlive = false
	cfg.StreamOpenTimeout = 0
	cfg.StreamCloseTimeout = 0
	cfg.ConnectionWriteTimeout = 100 * 365 * 24 * time.Hour
	cfg.LogOutput = io.Discard
	return cfg
}

// newConn gets a session's four streams from next, in the order on which both ends agree.
func newConn(session *yamux.Session, next func() (net.Conn, error)) (*Conn, error) {
	c := &Conn{Session: session}
	var control net.Conn
	for _, stream := range []*net.Conn{&control, &c.Stdin, &c.Stdout, &c.Stderr} {
		var err error
		*stream, err = next()
		if err != nil {
			return nil, err
		}
	}
	c.out = gob.NewEncoder(control)
	c.in = gob.NewDecoder(control)
	return c, nil
}
