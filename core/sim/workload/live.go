package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/sim"
)

// ReadLive returns the jobs that a cluster has now, and adds the hooks' store and the fair share usage to site.
// Each job runs for its whole walltime or, if it has none, for assumed seconds.
func ReadLive(c *api.Client, site *sim.Site, assumed int64) (*sim.Workload, error) {
	jobs, err := listJobs(c, api.JobQuery{Finished: api.NoFinished})
	if err != nil {
		return nil, err
	}
	members, err := runningMembers(c)
	if err != nil {
		return nil, err
	}
	shares, err := c.FairShare()
	if err != nil {
		return nil, err
	}
	store, err := c.ListStore()
	if err != nil {
		return nil, err
	}
	cluster, err := c.Cluster()
	if err != nil {
		return nil, err
	}
	site.Store = api.ModelStoreWrites(store)
	site.Usage = usageOf(shares)
	w := &sim.Workload{Now: cluster.Now}
	unlimited := 0
	for _, parent := range jobs {
		length := model.Time(0).Plus(cmp.Or(parent.Walltime, assumed))
		job := liveJob(parent, members[parent.ID.Seq], length, w.Now)
		if len(job.Runs) == 0 {
			continue
		}
		w.Jobs = append(w.Jobs, job)
		if parent.Walltime == 0 {
			unlimited += len(job.Runs)
		}
	}
	w.Notes = append(w.Notes, "each job is assumed to run for its whole walltime and to succeed, "+
		"and no new jobs arrive; the waits cover only the jobs that have not started yet")
	if unlimited > 0 {
		note := fmt.Sprintf("%s is assumed for %s with no walltime (--assume)",
			resource.FormatDuration(assumed), model.Plural(unlimited, "job"))
		w.Notes = append(w.Notes, note)
	}
	return w, nil
}

// runningMembers returns the running members of each array, by its sequence number. It finds them through the
// nodes, because listing all members of a large array is slow.
func runningMembers(c *api.Client) (map[int64][]*api.JobStatus, error) {
	nodes, err := c.Nodes()
	if err != nil {
		return nil, err
	}
	var targets []string
	for i := range nodes {
		for _, job := range nodes[i].Jobs {
			if job.ID.IsMember() && !job.Fenced {
				targets = append(targets, job.ID.String())
			}
		}
	}
	if len(targets) == 0 {
		return nil, nil
	}
	slices.Sort(targets)
	jobs, err := listJobs(c, api.JobQuery{Targets: slices.Compact(targets)})
	if err != nil {
		return nil, err
	}
	members := map[int64][]*api.JobStatus{}
	for _, job := range jobs {
		members[job.ID.Seq] = append(members[job.ID.Seq], job)
	}
	return members, nil
}

// usageOf returns each user's usage from the fair share tree.
func usageOf(shares model.FairShare) (use []api.ImportedUsage) {
	for _, branch := range shares.Branches {
		if !branch.User || branch.CoreHours == 0 {
			continue
		}
		last := len(branch.Path) - 1
		key := model.FairShareKey{User: branch.Path[last]}
		if last > 0 && shares.By == "group" {
			key.Group = branch.Path[last-1]
		} else if last > 0 && shares.By == "account" {
			key.Account = branch.Path[last-1]
		}
		use = append(use, api.NewImportedUsage(key, branch.CoreHours*3600))
	}
	return use
}

// liveJob converts a job of a live cluster. members holds the running members of an array, and length is how long
// each run lasts.
func liveJob(parent *api.JobStatus, members []*api.JobStatus, length, now model.Time) sim.Job {
	d := parent.Detail
	spec := &model.Spec{
		Options:    d.Model(),
		Owner:      parent.Owner,
		SubmitHost: d.SubmitHost,
		Resources:  d.Resources,
		Request:    d.Request,
		Tags:       d.Tags,
		Explicit:   d.Resources.Without(resource.NodeCount),
	}
	job := sim.Job{
		ID:        parent.ID.String(),
		Submitted: cmp.Or(model.WithDefault(api.QueueRank{}, d.Rank).Position.Since, d.Eligible, now),
		Request:   requestOf(parent),
		Admitted: &sim.Admitted{
			Seq:             parent.ID.Seq,
			Spec:            spec,
			Holds:           holdsOf(parent),
			Comment:         d.Comment,
			Depends:         api.ModelDependencies(d.Depends),
			ExpectedParents: d.ExpectedParents,
		},
	}
	runs := map[int]sim.Run{}
	if parent.Array == nil {
		members = []*api.JobStatus{parent}
	} else {
		for _, index := range indicesOf(parent.Array.Remaining) {
			runs[index] = sim.Run{Index: index, Length: length, Waited: -1}
		}
	}
	for _, member := range members {
		run := sim.Run{Index: member.ID.Index, Length: length, Waited: -1}
		elapsed := model.Time(0).Plus(model.WithDefault(0, member.Elapsed))
		switch member.State {
		case model.Finished, model.Exiting:
			continue
		case model.Suspended:
			run.Length = max(length-elapsed, 1)
		case model.Running:
			parts := api.ModelNodeResources(member.Detail.NodeResources)
			running := sim.Running{ID: member.ID, Since: now - elapsed, NodeResources: parts}
			job.Admitted.Running = append(job.Admitted.Running, running)
		}
		runs[run.Index] = run
	}
	job.Runs = slices.SortedFunc(maps.Values(runs), func(a, b sim.Run) int { return a.Index - b.Index })
	job.Array = arrayOf(parent, job.Runs)
	return job
}

// holdsOf returns a job's holds, without the one that is shown for a dependency. An array has holds only if all its
// members are held.
func holdsOf(job *api.JobStatus) (holds model.Holds) {
	if job.Array != nil && !job.Array.Held {
		return 0
	}
	for _, hold := range job.Detail.HeldBy {
		holds |= hold.Release
		if hold.Owner == model.HeldByBan {
			holds |= model.SystemHold
		}
	}
	return holds
}

// indicesOf expands a list of ranges, each of which may have a step.
func indicesOf(text string) (indices []int) {
	for part := range strings.SplitSeq(text, ",") {
		if array, err := model.ParseArray(part); err == nil {
			for position := range array.Members.All() {
				indices = append(indices, array.Index(position))
			}
		}
	}
	return indices
}
