package server

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"os"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/model"
)

const (
	// ownerHeader says that a forwarded request is from the user that its head runs as.
	ownerHeader = "Purser-Owner"
	// webPrefix marks a forwarded request for which the head does not vouch, and whose token the leader must check.
	webPrefix = "/web"
)

// serveLocal answers this host's socket: as the leader, or by passing the request on to that.
func (h *head) serveLocal(w http.ResponseWriter, r *http.Request) {
	if s := h.leading(); s != nil {
		s.local.ServeHTTP(w, r)
		return
	}
	account, err := h.users.Peer(api.Conn(r))
	if err == nil {
		err = h.guard.Pace(account.Name)
	}
	switch leader, _ := h.store.Leader(); {
	case err != nil:
		api.Refuse(w, err)
	case leader == "" && r.Method == http.MethodGet && r.URL.Path == "/v1/heads":
		_ = answerJSON(w, h.listHeads(), nil) // It has no error.
	default:
		h.forward(w, r, func(out *http.Request) {
			out.Header.Set(api.UserHeader, account.Name)
			out.Header.Set(ownerHeader, strconv.FormatBool(int(account.UID) == os.Geteuid()))
		})
	}
}

// serveWeb does the same for the web listener.
func (h *head) serveWeb(w http.ResponseWriter, r *http.Request) {
	var err error
	// Only a quorum can say for sure that a token is bad, so those that are not known here share one allowance.
	if tokenOf(h.store.View(), r) == nil {
		err = h.guard.Pace("whoever has no valid token")
	}
	switch s := h.leading(); {
	case err != nil:
		api.Refuse(w, err)
	case r.Method == http.MethodGet && r.URL.Path == "/metrics":
		h.serveMetrics(w, r)
	case s != nil:
		s.remote.ServeHTTP(w, r)
	default:
		h.forward(w, r, func(out *http.Request) { out.URL.Path, out.URL.RawPath = webPrefix+out.URL.Path, "" })
	}
}

func (h *head) forward(w http.ResponseWriter, r *http.Request, mark func(out *http.Request)) {
	id, lasting := h.store.Leader()
	leader, known := h.roster.find(id)
	if !strings.HasPrefix(r.URL.Path, "/v1/") {
		http.NotFound(w, r)
		return
	} else if !known || id == h.store.ID {
		api.Refuse(w, model.Errorf(model.Unavailable, "%s", h.refer().Why))
		return
	}
	// A leader that hangs is left as soon as there is another.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(lasting, cancel)()
	if r.URL.Path == "/v1/backup" {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(api.BackupTime)) // The server's own is shorter.
	}
	w.Header().Set(api.HeadHeader, leader.Address)
	(&httputil.ReverseProxy{
		Transport: h.peers,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", id
			mark(r.Out)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			api.Refuse(w, model.Errorf(model.Unavailable, "the leading head, %s, does not answer: %v", leader.Name, err))
		},
		ErrorLog: slog.NewLogLogger(h.log.Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r.WithContext(ctx))
}
