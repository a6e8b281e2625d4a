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
	"purser/core/model"
)

// relay passes local requests to the head, and vouches for who made them.
func (a *agent) relay(guard *api.Guard) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			if session := a.session.Load(); session != nil {
				return session.Open()
			}
			return nil, errors.New("no connection")
		}},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "purser"
			r.Out.Header.Set(api.UserHeader, r.In.Header.Get(api.UserHeader))
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			api.Refuse(w, model.Errorf(model.Unavailable, "the agent on %s cannot reach the head at %s: %v", a.identity.Name, a.head(), cmp.Or(model.Or("", a.complaint.Load()), err.Error())))
		},
		ErrorLog: slog.NewLogLogger(a.log.Handler(), slog.LevelDebug),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		account, err := a.users.Peer(api.Conn(r))
		if err == nil {
			err = guard.Pace(account.Name)
		}
		if err != nil {
			api.Refuse(w, err)
			return
		}
		if account.UID == 0 {
			account.Name = "root"
		}
		w.Header().Set(api.HeadHeader, a.head())
		r.Header.Set(api.UserHeader, account.Name)
		proxy.ServeHTTP(w, r)
	})
}
