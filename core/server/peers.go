package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/link"
	"purser/core/model"
	"purser/core/system"
)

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
	asLeader := func(routes func(*server) http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if s := h.leading(); s != nil {
				routes(s).ServeHTTP(w, r)
			} else {
				api.Refuse(w, model.Errorf(model.Unavailable, "%s", h.refer().Why))
			}
		}
	}
	mux.Handle("/v1/", asLeader(func(s *server) http.Handler { return s.forwarded }))
	mux.Handle(webPrefix+"/v1/", http.StripPrefix(webPrefix, asLeader(func(s *server) http.Handler { return s.remote })))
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
