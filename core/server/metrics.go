package server

import (
	"net/http"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/monitor"
	"purser/core/system"
)

// serveMetrics is each head's own, and needs no quorum. Only the leader adds the cluster's figures, so that sums over the heads are right.
func (h *head) serveMetrics(w http.ResponseWriter, r *http.Request) {
	who, err := h.webCaller(r)
	if err == nil {
		err = who.checkToken(route{effort: api.Reading, scrapes: true})
	}
	if err == nil && !who.operator {
		err = who.refuse("read the metrics")
	}
	if err == nil {
		err = h.guard.Admit(who.party(), api.Reading, w, r, func(request api.Request) error {
			var page monitor.Exposition
			h.exposeHead(&page)
			if s := h.leading(); s != nil {
				s.exposeCluster(&page)
			}
			w.Header().Set("Content-Type", monitor.ContentType)
			_, _ = page.WriteTo(request.Answer) // The client has gone.
			return nil
		})
	}
	if err != nil {
		api.Refuse(w, err)
	}
}

func (h *head) exposeHead(page *monitor.Exposition) {
	view, bit := h.store.View(), monitor.Bit
	leader, _ := h.store.Leader()
	page.Gauge("build_info", "The head's version.")(1, monitor.Label{Name: "version", Value: system.Version()})
	page.Gauge("raft_leading", "Whether this head leads.")(bit(h.leading() != nil))
	page.Gauge("raft_has_leader", "Whether this head knows of a leader.")(bit(leader != ""))
	page.Gauge("raft_term", "The term of the last log entry that this head has applied. It rises with each election.")(float64(view.Term))
	page.Gauge("raft_applied_index", "The index of that entry.")(float64(view.Index))
	page.Histogram("raft_commit_seconds", "From proposing a log entry until it is on disk and applied.", h.recorder.Commits)
	up := page.Gauge("head_up", "Whether this head hears from a head.")
	for _, peer := range h.roster.get().Heads {
		up(bit(peer.ID == h.store.ID || h.roster.latest(peer.ID).isUp()), monitor.Label{Name: "head", Value: peer.Name})
	}
	page.Gauge("head_trouble", "Whether this head's disk is full, or its history is behind.")(bit(h.greeting().Health.Trouble != "" || !h.keeper.Complete()))
	page.Gauge("hook_load_failed", "Whether this head's hook files are not those in force, because they do not load.")(bit(h.policy.Load().complaint != ""))
}

func (s *server) exposeCluster(page *monitor.Exposition) {
	page.Cluster(s.clusterIn(s.store.View()))
	page.Recorded(s.recorder)
	page.Hooks(s.recorder, s.hookList)
	page.Gauge("audit_findings", "What purser audit finds.")(float64(s.lastAudit.findings(s.auditNow)))
}

// auditCache keeps audits for scrapes to a hundredth of a core.
type auditCache struct {
	mu    sync.Mutex
	count int
	until time.Time
}

func (c *auditCache) findings(audit func() api.Audit) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); began.After(c.until) {
		c.count = len(audit().Findings)
		c.until = began.Add(100 * time.Since(began))
	}
	return c.count
}
