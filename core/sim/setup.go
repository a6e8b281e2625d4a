package sim

import (
	"slices"

	"purser/core/admit"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// initState fills the empty state with the site's settings, queues, nodes and reservations, and with the jobs of a
// live cluster.
func (h *head) initState() error {
	site := &h.Site
	h.commitUnchecked(state.Command{Op: &state.Init{Cluster: "simulation", Name: site.Server.Name}})
	settings := &state.Configure{Server: &site.Server, Catalog: &site.Catalog}
	for i := range site.Queues {
		settings.Queues = append(settings.Queues, &site.Queues[i])
	}
	// A new state comes with a default queue, which the site may not have.
	initial := h.state.Server.DefaultQueue
	if !slices.ContainsFunc(site.Queues, func(q model.Queue) bool { return q.Name == initial }) {
		settings.DeleteQueues = []string{initial}
	}
	// Offline nodes are created online, and are taken offline only after their running jobs have been placed on
	// them.
	afterJobs := &state.Configure{}
	for _, node := range site.Nodes {
		node.Boot = "simulated"
		online := node
		online.Offline = false
		settings.Nodes = append(settings.Nodes, &online)
		if node.Offline {
			afterJobs.Nodes = append(afterJobs.Nodes, &node)
		}
	}
	if err := h.configure(settings); err != nil {
		return err
	}
	if err := h.fillStore(); err != nil {
		return err
	}
	halfLife := int64(h.config.Scheduler.FairShare.HalfLife)
	h.commitUnchecked(state.Command{Op: &state.SetHalfLife{HalfLife: halfLife}})
	h.commitUnchecked(state.Command{Op: &state.SetBilling{Billing: h.config.Scheduler.Billing()}})
	for h.arrived < len(h.workload.Jobs) && h.workload.Jobs[h.arrived].Admitted != nil {
		if err := h.importLiveJob(h.arrived); err != nil {
			h.markNotRun(h.arrived, "refused: "+err.Error())
		}
		h.arrived++
	}
	h.trackStarts()
	afterJobs.Standing = h.reservations()
	afterJobs.ImportedUsage = h.importedUsage()
	return h.configure(afterJobs)
}

// configure commits a change of settings, based on the current revisions.
func (h *head) configure(c *state.Configure) error {
	c.Read = h.state.Revisions
	_, err := h.Commit(state.Command{Op: c})
	return err
}

// fillStore copies the site's hook store into the state.
func (h *head) fillStore() error {
	if len(h.Site.Store) == 0 {
		return nil
	}
	_, err := h.Commit(state.Command{Txn: state.Txn{Writes: h.Site.Store}})
	return err
}

// reservations returns the site's reservations. Weekly ones get windows up to a year after the last submission.
func (h *head) reservations() (all []*model.Reservation) {
	const weeksAfter = 52
	last := h.now
	if jobs := h.workload.Jobs; len(jobs) > 0 {
		last = jobs[len(jobs)-1].Submitted
	}
	for _, r := range h.Site.Reservations {
		if len(r.Weekly) > 0 {
			r.Windows = r.Weekly.Windows(h.now.Local(), int(last.SecondsSince(h.now)/model.Week)+weeksAfter)
		}
		// Jobs may be waiting for the reservation to start or to end, so the replay must not give up before then.
		if next := r.Next(); next.Seconds() < model.Endless/2 {
			h.lastActivity = max(h.lastActivity, next.End)
		}
		// A replay has no budgets.
		r.Bill = nil
		all = append(all, &r)
	}
	return all
}

// importedUsage returns the site's fair share usage, less what importing the running jobs has already charged.
func (h *head) importedUsage() (meters []state.Meter) {
	charged := map[string]float64{}
	for meter := range h.state.Meters.Values() {
		charged[meter.User] += h.state.MeterAt(meter, h.now)
	}
	for _, use := range h.Site.Usage {
		total := use.CoreSeconds * 1000
		duplicate := min(total, charged[use.User])
		charged[use.User] -= duplicate
		meters = append(meters, state.Meter{FairShareKey: use.FairShareKey(), CoreMillis: int64(total - duplicate)})
	}
	return meters
}

// importLiveJob adds the workload's job at index as the live cluster has it: with its sequence number, its place in
// the queue and, if it is running, its nodes.
func (h *head) importLiveJob(index int) error {
	job := &h.workload.Jobs[index]
	live := job.Admitted
	parentIsGone := func(d model.Dependency) bool { return h.state.Find(d.Parent) == nil }
	submit := &state.Submit{
		Settings:        h.state.Revisions.Settings,
		Spec:            new(*live.Spec),
		Holds:           live.Holds,
		Comment:         model.ParseComment(live.Comment),
		ExpectedParents: live.ExpectedParents,
		Depends:         slices.DeleteFunc(slices.Clone(live.Depends), parentIsGone),
	}
	queue := h.state.Queues.Get(live.Spec.Queue)
	if queue == nil {
		return model.Errorf(model.UnknownQueue, "there is no queue %q", live.Spec.Queue)
	}
	submit.Spec.Environment = h.blobs.Add(job.Environment)
	if job.Array != "" {
		array, err := model.ParseArray(job.Array)
		if err != nil {
			return err
		}
		submit.Array = array
	}
	if err := admit.SetShape(submit.Spec, queue); err != nil {
		return err
	}
	if err := h.configure(&state.Configure{NextJob: live.Seq}); err != nil {
		return err
	}
	if err := h.commitSubmit(index, state.Command{At: job.Submitted, Op: submit}); err != nil {
		return err
	}
	h.lastActivity = max(h.lastActivity, h.now, live.Spec.NotBefore)
	for _, run := range live.Running {
		// If a run's nodes have been removed, its start is refused, and the job is scheduled again.
		placements := placementsOf(&live.Spec.Request, run.NodeResources)
		start := &state.Start{Job: run.ID, Placements: placements, Forced: true}
		_, startErr := h.Commit(state.Command{At: run.Since, Op: start})
		h.resultOf(run.ID).Begun = startErr == nil
	}
	return nil
}

// placementsOf rebuilds the placements of a running job from its parts. A part with a single piece does not
// record its chunk, so this relies on parts being in the order of their chunks.
func placementsOf(request *resource.Request, parts []model.NodeResources) (placements []state.Placement) {
	placed := make([]int64, len(request.Chunks))
	chunk := 0
	for _, part := range parts {
		for _, copies := range part.Chunks {
			placed[copies.Chunk] += copies.Count
		}
	}
	for _, part := range parts {
		for _, copies := range part.Chunks {
			placements = append(placements, state.Placement{Chunk: copies.Chunk, Node: part.Node, Count: copies.Count})
		}
		if len(part.Chunks) == 0 {
			for chunk < len(placed)-1 && placed[chunk] == request.Chunks[chunk].Count {
				chunk++
			}
			placed[chunk]++
			placements = append(placements, state.Placement{Chunk: chunk, Node: part.Node, Count: 1})
		}
	}
	return placements
}
