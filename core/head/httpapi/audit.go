package httpapi

import (
	"fmt"
	"sync"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/state/ledger"
	"purser/core/store/raftlog"
)

// launchSeconds is how long after its start a run must be in its node's reports.
const launchSeconds = 5

func (s *Server) audit(who caller) (api.Audit, error) {
	if !who.operator && !who.hostRoot {
		return api.Audit{}, who.forbid("run an audit")
	}
	return s.runAudit(), nil
}

// runAudit recomputes the ledger's totals, and compares the ledger with what the agents last reported.
func (s *Server) runAudit() api.Audit {
	view := s.Store.View()
	audit := api.Audit{
		Jobs:     view.TotalCounts().Total(),
		Nodes:    view.Nodes.Len(),
		Findings: append([]string{}, view.Audit()...),
	}
	for range view.Ledger.Allocations() {
		audit.Allocations++
	}
	for node := range view.Nodes.Values() {
		audit.Findings = append(audit.Findings, s.auditNode(view, node)...)
	}
	audit.Findings = append(audit.Findings, s.auditBudgets()...)
	return audit
}

func (s *Server) auditNode(view *raftlog.View, node *model.Node) (findings []string) {
	found := func(format string, args ...any) { findings = append(findings, fmt.Sprintf(format, args...)) }
	name := node.Name
	usage := view.Ledger.Node(name)
	reported := s.Agents.Status(name)
	if times, scarcest := usage.Taken().FitsIn(node.Capacity()); times < 1 {
		found("%s has more %s in use than it now offers", name, scarcest)
	}
	for _, stray := range reported.Strays {
		if _, held := usage.Find(stray); !held && reported.Connected {
			found("%s is running %s, which the head has not allocated to it", name, stray)
		}
	}
	for _, allocation := range usage.Allocations {
		id := allocation.Run
		run := s.Agents.Status.Run(name, id)
		switch {
		case allocation.Status == ledger.Fenced && run.UnkillableOutcome != nil:
			found("run %s still holds its allocation on %s (fenced): %s",
				id, name, model.OneLine(run.UnkillableOutcome.Detail))
		case allocation.Status == ledger.Fenced:
			found(
				"run %s still holds its allocation on %s (fenced): the node has not confirmed that the run has stopped",
				id, name)
		case !reported.Connected:
			found("run %s on %s cannot be checked, because the node is unreachable", id, name)
		case run.Run != id && reported.LastReport.SecondsSince(view.Jobs.Get(id.Job).Started) > launchSeconds:
			found("run %s is allocated to %s, but the node is not running it", id, name)
		}
	}
	return findings
}

// auditCache remembers how many findings the last audit had, so that scrapes of the metrics use at most a hundredth
// of a core for audits.
type auditCache struct {
	mu       sync.Mutex
	findings int
	expires  time.Time
}

func (c *auditCache) countFindings(audit func() api.Audit) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); began.After(c.expires) {
		c.findings = len(audit().Findings)
		c.expires = began.Add(100 * time.Since(began))
	}
	return c.findings
}
