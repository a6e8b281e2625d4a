package httpapi

import (
	"time"

	"purser/core/api"
	"purser/core/head/httpapi/query"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/system"
	"purser/core/state/ledger"
	"purser/core/store/history"
	"purser/core/store/raftlog"
)

// queryCluster returns a view together with which nodes are up.
func (s *Server) queryCluster(view *raftlog.View) query.Cluster {
	return query.Cluster{State: view.State, Up: s.Agents.IsUp, Now: model.At(time.Now())}
}

func (s *Server) cluster(who caller) (api.Cluster, error) {
	cfg := s.Config.Get()
	return api.Cluster{
		Name:      s.Store.View().Server.Name,
		Dialect:   cfg.Dialect,
		Version:   system.Version(),
		Host:      who.host,
		OnHead:    who.head != nil,
		MaxScript: int64(cfg.Limits.Script),
		Now:       model.At(time.Now()),
	}, nil
}

func (s *Server) overview(caller) (api.Overview, error) {
	return s.queryCluster(s.Store.View()).Overview(), nil
}

func (s *Server) nodeMap(caller) ([]api.NodeSummary, error) {
	return s.queryCluster(s.Store.View()).NodeSummaries(), nil
}

func (s *Server) listResources(caller) (resource.Catalog, error) {
	return append(resource.Catalog{}, s.Store.View().Catalog...), nil
}

func newLoad(view *raftlog.View, counts model.Counts, totals ledger.Totals) api.Load {
	return api.Load{
		Counts:   counts,
		Assigned: view.Catalog.Amounts(totals.Assigned),
		Fenced:   view.Catalog.Amounts(totals.Fenced),
	}
}

func (s *Server) serverStatus(caller) (api.ServerStatus, error) {
	view := s.Store.View()
	queues, err := s.queueStatuses(view)
	if err != nil {
		return api.ServerStatus{}, err
	}
	status := api.ServerStatus{
		Server:  api.NewServer(view.Server),
		Load:    newLoad(view, view.TotalCounts(), view.Ledger.Total()),
		NextJob: view.NextJob,
		Version: system.Version(),
	}
	wholeNodes := resource.Number(resource.WholeNodes, resource.Long, int64(view.Ledger.NodeCounts().Batch))
	status.Assigned = status.Assigned.With(wholeNodes)
	for _, queue := range queues {
		status.Counts[model.Finished] += queue.Counts[model.Finished]
		status.RunningArrays += queue.RunningArrays
		status.OverSlotLimit += queue.OverSlotLimit
	}
	return status, nil
}

func (s *Server) listQueues(caller) ([]api.QueueStatus, error) {
	return s.queueStatuses(s.Store.View())
}

// queueStatuses describes every queue. Finished jobs are counted for as long as keep_completed has them listed.
func (s *Server) queueStatuses(view *raftlog.View) ([]api.QueueStatus, error) {
	now := model.At(time.Now())
	unarchived := map[string]int{}
	for id := range view.Finished.Values() {
		if job := view.Jobs.Get(id); job.Ended > keepCompletedCutoff(view, job.Spec.Queue, now) {
			unarchived[job.Spec.Queue] += history.CountJobs(job)
		}
	}
	queues := []api.QueueStatus{}
	arrays := countRunningArrays(view)
	for name, queue := range view.Queues.All() {
		archived, err := s.History.Count(name, keepCompletedCutoff(view, name, now), view.Archived)
		if err != nil {
			return nil, err
		}
		counts := view.Counts(name)
		counts[model.Finished] = archived + unarchived[name]
		status := api.QueueStatus{Queue: api.NewQueue(queue), Load: newLoad(view, counts, view.Ledger.Queue(name))}
		status.RunningArrays = arrays[name].RunningArrays
		status.OverSlotLimit = arrays[name].OverSlotLimit
		queues = append(queues, status)
	}
	return queues, nil
}

// countRunningArrays counts, by queue, the arrays that have a member running, and those of their members that only the
// slot limit holds back.
func countRunningArrays(view *raftlog.View) map[string]api.Load {
	counted := map[int64]bool{}
	byQueue := map[string]api.Load{}
	for allocation := range view.Ledger.Allocations() {
		id := allocation.Run.Job
		if !id.IsMember() || allocation.Status == ledger.Fenced || counted[id.Seq] {
			continue
		}
		counted[id.Seq] = true
		array := view.Jobs.Get(model.ArrayID(id.Seq))
		load := byQueue[array.Spec.Queue]
		load.RunningArrays++
		load.OverSlotLimit += max(array.Array.Unheld().Len()-array.Array.FreeSlots(), 0)
		byQueue[array.Spec.Queue] = load
	}
	return byQueue
}

func (s *Server) listNodes(_ caller, wanted api.NodeQuery) ([]api.NodeStatus, error) {
	view := s.Store.View()
	chosen, err := s.queryCluster(view).NodePage(wanted)
	if err != nil {
		return nil, err
	}
	reservations := map[string][]string{}
	for r := range view.Reservations.Values() {
		for _, reserved := range r.Nodes {
			reservations[reserved.Node] = append(reservations[reserved.Node], r.ID)
		}
	}
	list := []api.NodeStatus{}
	for _, node := range chosen {
		status := s.nodeStatus(view, node)
		status.Reservations = reservations[node.Name]
		list = append(list, status)
	}
	return list, nil
}

// nodeStatus describes a node by its settings, the ledger and its last report.
func (s *Server) nodeStatus(view *raftlog.View, node *model.Node) api.NodeStatus {
	usage := view.Ledger.Node(node.Name)
	reported := s.Agents.Status(node.Name)
	status := api.NodeStatus{
		Node:         api.NewNode(node),
		Server:       view.Server.Name,
		Up:           reported.Up,
		Connected:    reported.Connected,
		Telemetry:    api.NewTelemetry(reported.Telemetry),
		Assigned:     view.Catalog.Amounts(usage.Assigned),
		Taken:        view.Catalog.Amounts(usage.Taken()),
		Exclusive:    usage.Exclusive,
		Unreconciled: node.Boot != "" && view.Unreconciled(node.Name),
		Full:         usage.IsFull(node.Capacity()),
		Suspicion:    api.NewSuspicion(view.Suspicions.Get(node.Name)),
	}
	status.LastReport = reported.LastReport
	for _, allocation := range usage.Allocations {
		status.Jobs = append(status.Jobs, api.NodeJob{
			ID:          allocation.Run.Job,
			Slots:       allocation.Resources.Slots,
			Fenced:      allocation.Status == ledger.Fenced,
			Lent:        allocation.Lent,
			Interactive: allocation.Interactive,
		})
	}
	for _, run := range reported.Runs {
		if run.Outcome != nil {
			continue
		}
		allocation, held := usage.Find(run.Run)
		status.Reported = append(status.Reported, api.ReportedJob{
			ID:          run.Run.Job,
			Session:     run.Session,
			Stray:       !held || allocation.Status == ledger.Fenced,
			Interactive: allocation.Interactive,
		})
	}
	return status
}
