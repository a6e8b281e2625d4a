package web

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"purser/core/api"
	"purser/core/config"
	"purser/core/link"
	"purser/core/system"
)

// Anyone may connect, and must not use up the files that the nodes need.
const hostConnections, allConnections = 512, 4096

// Listener is a head's.
type Listener struct {
	net.Listener
	certificates *certificates
	connections  system.Quota
	log          *slog.Logger
}

// Listen fails if the site's own certificate cannot be read.
func Listen(settings *config.Config, authority *link.Authority, log *slog.Logger) (*Listener, error) {
	l := &Listener{certificates: &certificates{settings: settings, authority: authority, log: log}, log: log}
	var err error
	if settings.Web.Certificate != "" {
		_, err = l.certificates.get(nil)
	}
	if err == nil {
		l.Listener, err = net.Listen("tcp", settings.Web.Listen)
	}
	if err != nil {
		return nil, fmt.Errorf("[web]: %w", err)
	}
	return l, nil
}

// Accept hangs up on those that are too many.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if own, granted := l.connections.Take(conn.RemoteAddr().(*net.TCPAddr).IP.String(), 1, hostConnections); granted {
			if all, granted := l.connections.Take("", 1, allConnections); granted {
				return system.OnClose(conn, func() { own(); all() }), nil
			}
			own()
		}
		_ = conn.Close()
	}
}

// Serve answers until ctx ends.
func (l *Listener) Serve(ctx context.Context, routes http.Handler) {
	secure := tls.NewListener(l, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: l.certificates.get})
	if err := api.Serve(ctx, secure, Handler(routes), slog.New(withoutHandshakes{l.log.Handler()})); err != nil {
		l.log.Error("the web listener has failed", "error", err)
	}
}

// withoutHandshakes keeps strangers from filling the log.
type withoutHandshakes struct{ slog.Handler }

func (h withoutHandshakes) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "http: TLS handshake error") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}
