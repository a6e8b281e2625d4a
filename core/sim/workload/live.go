package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/sim"
)

// ReadLive gives the jobs that a cluster has now, and adds to its site the hooks' store and the use for fair share.
// Each job runs for its whole walltime or, if it has none, for assumed seconds.
func ReadLive(c *api.Client, site *sim.Site, assumed int64) (*sim.Workload, error) {
	jobs, badJobs := listJobs(c, api.JobQuery{Finished: api.NoFinished})
	members, badMembers := runningMembers(c)
	shares, badShares := c.FairShare()
	store, badStore := c.Stored()
	cluster, badCluster := c.Cluster()
	if err := cmp.Or(badJobs, badMembers, badShares, badStore, badCluster); err != nil {
		return nil, err
	}
	site.Store, site.Use = store, useOf(shares)
	w, unlimited := &sim.Workload{Now: cluster.Now}, 0
	for _, whole := range jobs {
		job := present(whole, members[whole.ID.Seq], model.Time(0).Plus(cmp.Or(whole.Walltime, assumed)), w.Now)
		if len(job.Runs) == 0 {
			continue
		} else if w.Jobs = append(w.Jobs, job); whole.Walltime == 0 {
			unlimited += len(job.Runs)
		}
	}
	w.Notes = append(w.Notes, "each job is taken to run for its whole walltime and to succeed, and no more are submitted; the waits are of those that have not started")
	if unlimited > 0 {
		w.Notes = append(w.Notes, fmt.Sprintf("%s is assumed for %s with no walltime (--assume)", resource.FormatDuration(assumed), model.Plural(unlimited, "job")))
	}
	return w, nil
}

// runningMembers has those of each array. Listing all members would take long for a large one.
func runningMembers(c *api.Client) (map[int64][]*model.JobStatus, error) {
	nodes, err := c.Nodes()
	var targets []string
	for i := range nodes {
		for _, job := range nodes[i].Jobs {
			if job.ID.IsMember() && !job.Fenced {
				targets = append(targets, job.ID.String())
			}
		}
	}
	if slices.Sort(targets); err != nil || len(targets) == 0 {
		return nil, err
	}
	jobs, err := listJobs(c, api.JobQuery{Targets: slices.Compact(targets)})
	members := map[int64][]*model.JobStatus{}
	for _, job := range jobs {
		members[job.ID.Seq] = append(members[job.ID.Seq], job)
	}
	return members, err
}

func useOf(shares model.FairShare) (use []api.Usage) {
	for _, branch := range shares.Branches {
		if !branch.User || branch.CoreHours == 0 {
			continue
		}
		last := len(branch.Path) - 1
		consumer := model.Consumer{User: branch.Path[last]}
		if last > 0 && shares.By == "group" {
			consumer.Group = branch.Path[last-1]
		} else if last > 0 && shares.By == "account" {
			consumer.Account = branch.Path[last-1]
		}
		use = append(use, api.Usage{Consumer: consumer, CoreSeconds: branch.CoreHours * 3600})
	}
	return use
}

func present(whole *model.JobStatus, members []*model.JobStatus, length, now model.Time) sim.Job {
	d := whole.Detail
	spec := &model.Spec{Options: d.Options, Owner: whole.Owner, SubmitHost: d.SubmitHost, Resources: d.Resources, Request: d.Request, Tags: d.Tags,
		Given: d.Resources.Without(resource.NodeCount)}
	job := sim.Job{ID: whole.ID.String(), Submitted: cmp.Or(model.Or(model.Standing{}, d.Standing).Place.Since, d.Eligible, now), Request: requestOf(whole),
		Admitted: &sim.Admitted{Seq: whole.ID.Seq, Spec: spec, Holds: holdsOf(whole), Comment: d.Comment, Depends: d.Depends, Awaits: d.Awaits}}
	runs := map[int]sim.Run{}
	if whole.Array == nil {
		members = []*model.JobStatus{whole}
	} else {
		for _, index := range indicesOf(whole.Array.Remaining) {
			runs[index] = sim.Run{Index: index, Length: length, Waited: -1}
		}
	}
	for _, member := range members {
		run, elapsed := sim.Run{Index: member.ID.Index, Length: length, Waited: -1}, model.Time(0).Plus(model.Or(0, member.Elapsed))
		switch member.State {
		case model.Finished, model.Exiting:
			continue
		case model.Suspended:
			run.Length = max(length-elapsed, 1)
		case model.Running:
			job.Admitted.Running = append(job.Admitted.Running, sim.Running{ID: member.ID, Since: now - elapsed, Shares: member.Detail.Shares})
		}
		runs[run.Index] = run
	}
	job.Runs = slices.SortedFunc(maps.Values(runs), func(a, b sim.Run) int { return a.Index - b.Index })
	job.Array = arrayOf(whole, job.Runs)
	return job
}

// holdsOf leaves out the one that is shown for a dependency. An array has its members' only if all of them are held.
func holdsOf(job *model.JobStatus) (holds model.Holds) {
	if job.Array != nil && !job.Array.Held {
		return 0
	}
	for _, hold := range job.Detail.HeldBy {
		holds |= hold.Release
	}
	return holds
}

// indicesOf reads ranges, each of which may have a step.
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
