package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"strconv"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

// ownerHeader says that a forwarded request is from the user that its head runs as.
const ownerHeader = "Purser-Owner"

func (h *head) connectPeers() {
	h.store.Connect(func(ctx context.Context, id string) (net.Conn, error) { return h.dialHead(ctx, id, link.RaftProtocol) })
	h.peers = &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		id, _, _ := net.SplitHostPort(address)
		return h.dialHead(ctx, id, link.HeadProtocol)
	}}
}

func (h *head) dialHead(ctx context.Context, id string, protocol link.Protocol) (net.Conn, error) {
	peer, known := h.roster.find(id)
	if !known {
		return nil, errors.New("its address is not known yet")
	}
	conn, err := h.link.Dial(ctx, peer, protocol)
	if errors.Is(err, link.ErrSuperseded) {
		h.retire(link.ErrSuperseded.Error())
	}
	return conn, err
}

// ask gives the body of another head's answer.
func (h *head) ask(ctx context.Context, id, topic string, question any) (io.ReadCloser, error) {
	body, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+id+"/heads/"+topic, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := h.peers.RoundTrip(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode != http.StatusOK {
		return nil, errors.Join(errors.New(response.Status), response.Body.Close())
	}
	return response.Body, nil
}

// peerOf is the id of the head that sent a request.
func peerOf(r *http.Request) string { return system.Beneath(api.Conn(r)).(*link.Arrival).HeadID }

func (h *head) peerRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /heads/greet", h.answerGreeting)
	mux.HandleFunc("POST /heads/past", func(w http.ResponseWriter, r *http.Request) {
		if _, known := h.roster.find(peerOf(r)); known {
			h.sendParcel(w, r)
		}
	})
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		if s := h.leading(); s != nil {
			s.forwarded.ServeHTTP(w, r)
		} else {
			api.Refuse(w, model.Errorf(model.Unavailable, "%s", h.refer().Why))
		}
	})
	return mux
}

// refer says who leads, or why no one does.
func (h *head) refer() link.Referral {
	id, _ := h.store.Leader()
	if leader, known := h.roster.find(id); id == h.store.ID {
		return link.Referral{Why: "a head has been chosen, and is getting ready to lead"}
	} else if known {
		return link.Referral{Leader: leader.Address, Why: fmt.Sprintf("the leading head is %s, at %s, which does not answer", leader.Name, leader.Address)}
	}
	var silent []string
	voters := 0
	for _, member := range h.store.Members() {
		if !member.Voter {
			continue
		}
		if voters++; member.ID != h.store.ID && !h.roster.latest(member.ID).isUp() {
			peer, _ := h.roster.find(member.ID)
			silent = append(silent, peer.Name)
		}
	}
	self, _ := h.roster.find(h.store.ID)
	if voters == 0 {
		return link.Referral{Why: self.Name + " has not yet heard from a leading head"}
	} else if 2*(voters-len(silent)) > voters {
		return link.Referral{Why: "the heads are choosing a leader"}
	}
	return link.Referral{Why: fmt.Sprintf("the heads have no quorum: %d of %d are needed, and %s cannot reach %s. Running jobs go on. "+
		"Start the missing heads or, if they are gone for good, see purser heads --help", voters/2+1, voters, self.Name, strings.Join(silent, " or "))}
}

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
	id, lasting := h.store.Leader()
	leader, known := h.roster.find(id)
	switch {
	case err != nil:
		api.Refuse(w, err)
		return
	case !known || id == h.store.ID || !strings.HasPrefix(r.URL.Path, "/v1/"):
		if id == "" && r.Method == http.MethodGet && r.URL.Path == "/v1/heads" {
			_ = answerJSON(w, h.listHeads(), nil) // It has no error.
		} else {
			api.Refuse(w, model.Errorf(model.Unavailable, "%s", h.refer().Why))
		}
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
			r.Out.Header.Set(api.UserHeader, account.Name)
			r.Out.Header.Set(ownerHeader, strconv.FormatBool(int(account.UID) == os.Geteuid()))
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			api.Refuse(w, model.Errorf(model.Unavailable, "the leading head, %s, does not answer: %v", leader.Name, err))
		},
		ErrorLog: slog.NewLogLogger(h.log.Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r.WithContext(ctx))
}
