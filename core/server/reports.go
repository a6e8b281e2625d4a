package server

import (
	"fmt"
	"time"

	"purser/core/api"
	"purser/core/history"
	"purser/core/ledger"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/store"
	"purser/core/system"
)

func (s *server) cluster(who caller) (api.Cluster, error) {
	settings := s.config.Get()
	return api.Cluster{Name: s.store.View().Server.Name, Dialect: settings.Dialect, Version: system.Version(), Host: who.host, OnHead: who.head != nil, MaxScript: int64(settings.Limits.Script),
		Now: model.At(time.Now())}, nil
}

func (s *server) resources(caller) (resource.Catalog, error) {
	return append(resource.Catalog{}, s.store.View().Catalog...), nil
}

func load(view *store.View, counts model.Counts, totals ledger.Totals) model.Load {
	return model.Load{Counts: counts, Assigned: view.Catalog.Amounts(totals.Assigned), Fenced: view.Catalog.Amounts(totals.Fenced)}
}

func (s *server) queues(caller) ([]model.QueueStatus, error) { return s.queuesIn(s.store.View()) }

func (s *server) queuesIn(view *store.View) ([]model.QueueStatus, error) {
	now, unarchived := model.At(time.Now()), map[string]int{}
	for id := range view.Finished.Values() {
		if job := view.Jobs.Get(id); job.Ended > keptSince(view, job.Spec.Queue, now) {
			unarchived[job.Spec.Queue] += history.Tally(job)
		}
	}
	queues, begun := []model.QueueStatus{}, begunArrays(view)
	for name, queue := range view.Queues.All() {
		archived, err := s.history.Count(name, keptSince(view, name, now), view.Archived)
		if err != nil {
			return nil, err
		}
		counts := view.Counts(name)
		counts[model.Finished] = archived + unarchived[name]
		status := model.QueueStatus{Queue: *queue, Load: load(view, counts, view.Ledger.Queue(name))}
		status.Begun, status.OverSlotLimit = begun[name].Begun, begun[name].OverSlotLimit
		queues = append(queues, status)
	}
	return queues, nil
}

// begunArrays counts, by queue, the arrays that have a member running.
func begunArrays(view *store.View) map[string]model.Load {
	seen, begun := map[int64]bool{}, map[string]model.Load{}
	for allocation := range view.Ledger.Allocations() {
		if id := allocation.Run.Job; id.IsMember() && allocation.Status != ledger.Fenced && !seen[id.Seq] {
			array := view.Jobs.Get(model.ArrayID(id.Seq))
			load := begun[array.Spec.Queue]
			load.Begun, load.OverSlotLimit = load.Begun+1, load.OverSlotLimit+max(array.Array.Unheld().Len()-array.Array.Room(), 0)
			seen[id.Seq], begun[array.Spec.Queue] = true, load
		}
	}
	return begun
}

func (s *server) serverStatus(caller) (model.ServerStatus, error) {
	view := s.store.View()
	status := model.ServerStatus{Server: *view.Server, Load: load(view, view.TotalCounts(), view.Ledger.Total()), NextJob: view.NextJob, Version: system.Version()}
	status.Assigned = status.Assigned.With(resource.Number(resource.WholeNodes, resource.Long, int64(view.Ledger.NodeCounts().Batch)))
	queues, err := s.queuesIn(view)
	for _, queue := range queues {
		status.Counts[model.Finished] += queue.Counts[model.Finished]
		status.Begun, status.OverSlotLimit = status.Begun+queue.Begun, status.OverSlotLimit+queue.OverSlotLimit
	}
	return status, err
}

func (s *server) nodes(_ caller, wanted api.NodeQuery) ([]model.NodeStatus, error) {
	view, nodes := s.store.View(), []model.NodeStatus{}
	chosen, err := s.clusterIn(view).Choose(wanted)
	reserved := map[string][]string{}
	for r := range view.Reservations.Values() {
		for _, plot := range r.Plots {
			reserved[plot.Node] = append(reserved[plot.Node], r.ID)
		}
	}
	for _, node := range chosen {
		name := node.Name
		use, seen := view.Ledger.Node(name), s.agents.seen(name)
		status := model.NodeStatus{
			Node: *node, Server: view.Server.Name, Up: seen.Up, Connected: seen.Connected, Telemetry: seen.Telemetry, Assigned: view.Catalog.Amounts(use.Assigned),
			Reservations: reserved[name], Taken: view.Catalog.Amounts(use.Taken()), Exclusive: use.Exclusive, Unreconciled: node.Boot != "" && view.Unreconciled(name),
			Full: use.IsFull(node.Capacity()),
		}
		status.Heard = seen.Heard
		for _, h := range use.Holdings {
			status.Jobs = append(status.Jobs, model.NodeJob{ID: h.Run.Job, Slots: h.Share.Slots, Fenced: h.Status == ledger.Fenced, Lent: h.Lent, Interactive: h.Interactive})
		}
		for _, run := range seen.Runs {
			if h, held := use.Find(run.Run); run.Outcome == nil {
				status.Reported = append(status.Reported, model.ReportedJob{ID: run.Run.Job, Session: run.Session, Stray: !held || h.Status == ledger.Fenced, Interactive: h.Interactive})
			}
		}
		nodes = append(nodes, status)
	}
	return nodes, err
}

// launchSeconds is how long after its start a run must be in its node's reports.
const launchSeconds = 5

func (s *server) audit(who caller) (api.Audit, error) {
	if !who.operator && !who.hostRoot {
		return api.Audit{}, who.refuse("audit the books")
	}
	return s.auditNow(), nil
}

// auditNow recomputes the books, and compares them with what the agents last reported.
func (s *server) auditNow() api.Audit {
	view := s.store.View()
	audit := api.Audit{Jobs: view.TotalCounts().Total(), Nodes: view.Nodes.Len(), Findings: append([]string{}, view.Audit()...)}
	report := func(format string, args ...any) {
		audit.Findings = append(audit.Findings, fmt.Sprintf(format, args...))
	}
	for range view.Ledger.Allocations() {
		audit.Allocations++
	}
	for name, node := range view.Nodes.All() {
		use, seen := view.Ledger.Node(name), s.agents.seen(name)
		if times, scarcest := use.Taken().FitsIn(node.Capacity()); times < 1 {
			report("%s has more %s in use than it now offers", name, scarcest)
		}
		for _, stray := range seen.Strays {
			if _, held := use.Find(stray); !held && seen.Connected {
				report("%s runs %s, which is not in the ledger", name, stray)
			}
		}
		for _, holding := range use.Holdings {
			switch run := s.agents.seen.Run(name, holding.Run); {
			case holding.Status == ledger.Fenced && run.Stuck != nil:
				report("run %s is fenced on %s, where %s", holding.Run, name, model.OneLine(run.Stuck.Detail))
			case holding.Status == ledger.Fenced:
				report("run %s is fenced on %s, which has not confirmed that it is gone", holding.Run, name)
			case !seen.Connected:
				report("run %s on %s cannot be checked, because the node is unreachable", holding.Run, name)
			case run.Run != holding.Run && seen.Heard.SecondsSince(view.Jobs.Get(holding.Run.Job).Started) > launchSeconds:
				report("run %s is in the ledger, and %s does not run it", holding.Run, name)
			}
		}
	}
	return audit
}
