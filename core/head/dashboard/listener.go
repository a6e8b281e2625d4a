package dashboard

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"purser/core/api/serving"
	"purser/core/config"
	"purser/core/platform/syncx"
	"purser/core/platform/system"
	"purser/core/protocol"
)

// These bound the connections from one address and from all. Anyone may connect, and must not use up the file
// descriptors that the head needs for its nodes.
const hostConnections, allConnections = 512, 4096

// Listener is a head's HTTPS listener.
type Listener struct {
	net.Listener
	certificates *certificates
	connections  syncx.Quota
	log          *slog.Logger
}

// Listen opens the listener. It fails if the site has a certificate of its own that cannot be read.
func Listen(cfg *config.Config, authority *protocol.Keyring, log *slog.Logger) (*Listener, error) {
	l := &Listener{certificates: &certificates{cfg: cfg, authority: authority, log: log}, log: log}
	if cfg.Web.Certificate != "" {
		if _, err := l.certificates.get(nil); err != nil {
			return nil, fmt.Errorf("[web]: %w", err)
		}
	}
	listener, err := net.Listen("tcp", cfg.Web.Listen)
	if err != nil {
		return nil, fmt.Errorf("[web]: %w", err)
	}
	l.Listener = listener
	return l, nil
}

// Accept returns the next connection that is within the limits, and closes any that is not.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if release, granted := l.admit(conn); granted {
			return system.OnClose(conn, release), nil
		}
		_ = conn.Close()
	}
}

// admit counts a connection against the limit of its address and against that of all.
func (l *Listener) admit(conn net.Conn) (release func(), granted bool) {
	releaseOwn, granted := l.connections.Take(conn.RemoteAddr().(*net.TCPAddr).IP.String(), 1, hostConnections)
	if !granted {
		return nil, false
	}
	releaseAll, granted := l.connections.Take("", 1, allConnections)
	if !granted {
		releaseOwn()
		return nil, false
	}
	return func() {
		releaseOwn()
		releaseAll()
	}, true
}

// Serve serves the dashboard's files and the routes until ctx ends.
func (l *Listener) Serve(ctx context.Context, routes http.Handler) {
	secure := tls.NewListener(l, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: l.certificates.get})
	if err := serving.Serve(ctx, secure, Handler(routes), slog.New(withoutHandshakes{l.log.Handler()})); err != nil {
		l.log.Error("the web listener has failed", "error", err)
	}
}

// withoutHandshakes is a log handler that drops the errors of TLS handshakes, so that strangers cannot fill the
// log.
type withoutHandshakes struct{ slog.Handler }

func (h withoutHandshakes) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "http: TLS handshake error") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
