package httpapi

import (
	"net/http"

	"purser/core/api/serving"
	"purser/core/head/metrics"
	"purser/core/platform/system"
)

// serveMetrics answers a scrape. Each head answers for itself, and needs no quorum. Only the leader adds the cluster's
// figures, so that sums over the heads are right.
func (f *Frontend) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	who, err := f.webCaller(r)
	if err != nil {
		return err
	}
	if err := who.checkToken(route{class: serving.Reading, takesMetricsToken: true}); err != nil {
		return err
	}
	if !who.operator {
		return who.forbid("read the metrics")
	}
	return f.Limiter.Admit(who.quotaName(), serving.Reading, w, r, func(req serving.Request) error {
		var page metrics.Exposition
		f.addHeadMetrics(&page)
		if s := f.Leader(); s != nil {
			s.addClusterMetrics(&page)
		}
		w.Header().Set("Content-Type", metrics.ContentType)
		// This fails only if the client has gone.
		_, _ = page.WriteTo(req.Writer)
		return nil
	})
}

func (f *Frontend) addHeadMetrics(page *metrics.Exposition) {
	gauge := func(name, help string, value float64) { page.Gauge(name, help)(value) }
	view := f.Store.View()
	leader, _ := f.Store.Leader()
	health := f.Peers.OwnStatus().Health

	page.Gauge("build_info", "The head's version.")(1, metrics.Label{Name: "version", Value: system.Version()})
	gauge("raft_leading", "Whether this head leads.", metrics.Bit(f.Leader() != nil))
	gauge("raft_has_leader", "Whether this head knows of a leader.", metrics.Bit(leader != ""))
	gauge("raft_term", "The term of the last log entry that this head has applied. It rises with each election.",
		float64(view.Term))
	gauge("raft_applied_index", "The index of that entry.", float64(view.Index))
	page.Histogram("raft_commit_seconds", "From proposing a log entry until it is on disk and applied.",
		f.Recorder.Commits)
	headUp := page.Gauge("head_up", "Whether this head hears from a head.")
	for _, peer := range f.Peers.List().Heads {
		isUp := peer.ID == f.Store.ID || f.Peers.LastStatus(peer.ID).IsUp()
		headUp(metrics.Bit(isUp), metrics.Label{Name: "head", Value: peer.Name})
	}
	gauge("head_trouble", "Whether this head's disk is full, or its history is behind.",
		metrics.Bit(health.Problem != "" || !health.Complete))
	gauge("hook_load_failed", "Whether this head's hook files are not those in force, because they do not load.",
		metrics.Bit(f.Hooks.Current().LoadError != ""))
}

func (s *Server) addClusterMetrics(page *metrics.Exposition) {
	page.Cluster(s.queryCluster(s.Store.View()))
	page.Recorded(s.Recorder)
	page.Hooks(s.Recorder, s.hookList)
	page.Gauge("audit_findings", "What purser audit finds.")(float64(s.auditCache.countFindings(s.runAudit)))
}
