package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"os"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/model"
)

const (
	// ownerHeader says whether a forwarded request is from the user that the forwarding head runs as.
	ownerHeader = "Purser-Owner"
	// webPrefix marks a forwarded request for which the head does not vouch, and whose token the leader must check.
	webPrefix = "/web"
)

// ServeLocal answers a request on this host's socket, or forwards it to the leader.
func (f *Frontend) ServeLocal(w http.ResponseWriter, r *http.Request) {
	if s := f.Leader(); s != nil {
		s.local.ServeHTTP(w, r)
		return
	}
	account, err := f.Users.Peer(serving.Conn(r))
	if err != nil {
		serving.Refuse(w, err)
		return
	}
	if err := f.Limiter.CheckRate(account.Name); err != nil {
		serving.Refuse(w, err)
		return
	}
	leader, _ := f.Store.Leader()
	if leader == "" && r.Method == http.MethodGet && r.URL.Path == "/v1/heads" {
		// An admin needs this list most when there is no leader.
		writeJSON(w, f.Peers.Describe())
		return
	}
	f.forward(w, r, func(out *http.Request) {
		out.Header.Set(api.UserHeader, account.Name)
		out.Header.Set(ownerHeader, strconv.FormatBool(int(account.UID) == os.Geteuid()))
	})
}

// ServeWeb answers a request on this head's web listener, or forwards it to the leader.
func (f *Frontend) ServeWeb(w http.ResponseWriter, r *http.Request) {
	// Only a quorum can say for sure that a token is bad, so those that are not known here share one rate limit.
	if tokenOf(f.Store.View(), r) == nil {
		if err := f.Limiter.CheckRate("whoever has no valid token"); err != nil {
			serving.Refuse(w, err)
			return
		}
	}
	if r.Method == http.MethodGet && r.URL.Path == "/metrics" {
		if err := f.serveMetrics(w, r); err != nil {
			serving.Refuse(w, err)
		}
		return
	}
	if s := f.Leader(); s != nil {
		s.web.ServeHTTP(w, r)
		return
	}
	f.forward(w, r, func(out *http.Request) {
		out.URL.Path = webPrefix + out.URL.Path
		out.URL.RawPath = ""
	})
}

// HandleForwarded adds the paths on which other heads forward requests. Only heads may reach mux.
func (f *Frontend) HandleForwarded(mux *http.ServeMux) {
	ifLeading := func(handlerOf func(*Server) http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			s := f.Leader()
			if s == nil {
				f.refuseAsFollower(w)
				return
			}
			handlerOf(s).ServeHTTP(w, r)
		}
	}
	mux.Handle("/v1/", ifLeading(func(s *Server) http.Handler { return s.forwarded }))
	mux.Handle(webPrefix+"/v1/", http.StripPrefix(webPrefix, ifLeading(func(s *Server) http.Handler { return s.web })))
}

func (f *Frontend) refuseAsFollower(w http.ResponseWriter) {
	serving.Refuse(w, model.Errorf(model.Unavailable, "%s", f.Peers.Redirect().Why))
}

// forward proxies a request to the leader. rewrite adds what the leader needs to identify the caller.
func (f *Frontend) forward(w http.ResponseWriter, r *http.Request, rewrite func(out *http.Request)) {
	if !strings.HasPrefix(r.URL.Path, "/v1/") {
		http.NotFound(w, r)
		return
	}
	id, sameLeader := f.Store.Leader()
	leader, known := f.Peers.Find(id)
	if !known || id == f.Store.ID {
		f.refuseAsFollower(w)
		return
	}
	// A request to a leader that hangs is given up as soon as there is another.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(sameLeader, cancel)()
	if r.URL.Path == "/v1/backup" {
		allowBackupTime(w)
	}
	w.Header().Set(api.HeadHeader, leader.Address)
	proxy := &httputil.ReverseProxy{
		Transport: f.Peers.Transport(),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = id
			rewrite(r.Out)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			err = model.Errorf(model.Unavailable, "the leading head, %s, does not answer: %v", leader.Name, err)
			serving.Refuse(w, err)
		},
		ErrorLog: slog.NewLogLogger(f.Log.Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}
