package sim

import (
	"cmp"
	"slices"

	"purser/core/admit"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// found brings a new state to where the replay begins.
func (h *head) found() error {
	site := &h.Site
	h.tell(state.Command{Init: &state.Init{Cluster: "simulation", Name: site.Server.Name}})
	settings := &state.Configure{Server: &site.Server, Catalog: &site.Catalog}
	for i := range site.Queues {
		settings.Queues = append(settings.Queues, &site.Queues[i])
	}
	if first := h.state.Server.DefaultQueue; !slices.ContainsFunc(site.Queues, func(q model.Queue) bool { return q.Name == first }) {
		settings.DeleteQueues = []string{first}
	}
	// Nodes go offline once they have their jobs.
	rest := &state.Configure{}
	for _, node := range site.Nodes {
		node.Boot = "simulated"
		online := node
		if online.Offline, settings.Nodes = false, append(settings.Nodes, &online); node.Offline {
			rest.Nodes = append(rest.Nodes, &node)
		}
	}
	if err := cmp.Or(h.configure(settings), h.fillStore()); err != nil {
		return err
	}
	h.tell(state.Command{Decay: &state.Decay{HalfLife: int64(h.config.Scheduler.FairShare.HalfLife)}})
	for ; h.arrived < len(h.workload.Jobs) && h.workload.Jobs[h.arrived].Admitted != nil; h.arrived++ {
		if err := h.adopt(h.arrived); err != nil {
			h.loseAll(h.arrived, "refused: "+err.Error())
		}
	}
	h.followRuns()
	rest.Standing, rest.Seeds = h.reservations(), h.earlierUse()
	return h.configure(rest)
}

func (h *head) configure(c *state.Configure) error {
	c.Read = h.state.Revisions
	_, err := h.Commit(state.Command{Configure: c})
	return err
}

func (h *head) fillStore() (err error) {
	if len(h.Site.Store) > 0 {
		_, err = h.Commit(state.Command{Txn: state.Txn{Writes: h.Site.Store}})
	}
	return err
}

// reservations gives the weekly ones windows for a year past the last submission.
func (h *head) reservations() (all []*model.Reservation) {
	const weeksAfter = 52
	last := h.now
	if jobs := h.workload.Jobs; len(jobs) > 0 {
		last = jobs[len(jobs)-1].Submitted
	}
	for _, r := range h.Site.Reservations {
		if len(r.Weekly) > 0 {
			r.Windows = r.Weekly.Windows(h.now.Clock(), int(last.SecondsSince(h.now)/model.Week)+weeksAfter)
		}
		// Jobs that wait for it, or for its end, are worth waiting for.
		if next := r.Next(); next.Seconds() < model.Endless/2 {
			h.lastHope = max(h.lastHope, next.End)
		}
		all = append(all, &r)
	}
	return all
}

// earlierUse leaves out what the adopted runs have been charged again.
func (h *head) earlierUse() (seeds []state.Meter) {
	charged := map[string]float64{}
	for meter := range h.state.Meters.Values() {
		charged[meter.User] += h.state.Reading(meter, h.now)
	}
	for _, use := range h.Site.Use {
		again := min(use.CoreSeconds*1000, charged[use.User])
		charged[use.User] -= again
		seeds = append(seeds, state.Meter{Consumer: use.Consumer, CoreMillis: int64(use.CoreSeconds*1000 - again)})
	}
	return seeds
}

// adopt gives a job of a live cluster its number, its place in the line and its nodes.
func (h *head) adopt(index int) (err error) {
	job := &h.workload.Jobs[index]
	was := job.Admitted
	submit := &state.Submit{Settings: h.state.Revisions.Settings, Spec: new(*was.Spec), Holds: was.Holds, Comment: was.Comment, Awaits: was.Awaits,
		Depends: slices.DeleteFunc(slices.Clone(was.Depends), func(d model.Dependency) bool { return h.state.Find(d.Parent) == nil })}
	queue := h.state.Queues.Get(was.Spec.Queue)
	if queue == nil {
		return model.Errorf(model.UnknownQueue, "there is no queue %q", was.Spec.Queue)
	}
	if submit.Spec.Environment = h.blobs.Add(job.Environment); job.Array != "" {
		submit.Array, err = model.ParseArray(job.Array)
	}
	if err = cmp.Or(err, admit.SetShape(submit.Spec, queue), h.configure(&state.Configure{NextJob: job.Admitted.Seq})); err != nil {
		return err
	} else if err := h.enter(index, state.Command{At: job.Submitted, Submit: submit}); err != nil {
		return err
	}
	h.lastHope = max(h.lastHope, h.now, was.Spec.NotBefore)
	for _, run := range job.Admitted.Running {
		// A run whose nodes have been taken away begins again.
		start := &state.Start{Job: run.ID, Placements: placementsOf(&was.Spec.Request, run.Shares), Forced: true}
		_, refusal := h.Commit(state.Command{At: run.Since, Start: start})
		h.fateOf(run.ID).Begun = refusal == nil
	}
	return nil
}

// placementsOf relies on the order of shares, which is that of their chunks: a share of one piece does not say whose that is.
func placementsOf(request *resource.Request, shares []model.Share) (placements []state.Placement) {
	placed, chunk := make([]int64, len(request.Chunks)), 0
	for _, share := range shares {
		for _, pieces := range share.Pieces {
			placed[pieces.Chunk] += pieces.Count
		}
	}
	for _, share := range shares {
		for _, pieces := range share.Pieces {
			placements = append(placements, state.Placement{Chunk: pieces.Chunk, Node: share.Node, Count: pieces.Count})
		}
		if len(share.Pieces) == 0 {
			for chunk < len(placed)-1 && placed[chunk] == request.Chunks[chunk].Count {
				chunk++
			}
			placed[chunk]++
			placements = append(placements, state.Placement{Chunk: chunk, Node: share.Node, Count: 1})
		}
	}
	return placements
}
