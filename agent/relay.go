package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/model"
)

// newProxy returns a handler that passes a request to the head, as the user whom its api.UserHeader names.
func (a *agent) newProxy() http.Handler {
	return &httputil.ReverseProxy{
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				if session := a.session.Load(); session != nil {
					return session.Open()
				}
				return nil, errors.New("no connection")
			},
		},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "purser"
			r.Out.Header.Set(api.UserHeader, r.In.Header.Get(api.UserHeader))
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			why := cmp.Or(model.WithDefault("", a.connectionError.Load()), err.Error())
			const format = "the agent on %s cannot reach the head at %s: %v"
			serving.Refuse(w, model.Errorf(model.Unavailable, format, a.identity.Name, a.leaderAddress(), why))
		},
		ErrorLog: slog.NewLogLogger(a.log.Handler(), slog.LevelDebug),
	}
}

// relay returns the handler that passes the requests of local commands to the head, and vouches for who made them.
func (a *agent) relay(limiter *serving.Limiter) http.Handler {
	proxy := a.newProxy()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		account, err := a.users.Peer(serving.Conn(r))
		if err != nil {
			serving.Refuse(w, err)
			return
		}
		if err := limiter.CheckRate(account.Name); err != nil {
			serving.Refuse(w, err)
			return
		}
		if account.UID == 0 {
			account.Name = "root"
		}
		w.Header().Set(api.HeadHeader, a.leaderAddress())
		r.Header.Set(api.UserHeader, account.Name)
		proxy.ServeHTTP(w, r)
	})
}
