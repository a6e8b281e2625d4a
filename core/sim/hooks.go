package sim

import (
	"maps"
	"slices"
	"time"

	"purser/core/admit"
	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
)

// counsellor keeps the answers of the scheduler's hooks. Unlike a real one it is never behind, because no time passes while they work.
type counsellor struct {
	// advice is nil if there are no such hooks.
	advice   *sched.Advice
	counsels map[model.JobID]sched.Counsel
	touched  []model.JobID
	// The whole queue was last gone through at renewed, under revisions.
	renewed   model.Time
	revisions state.Revisions
	volatile  bool
}

func (h *head) advise() {
	if h.advice == nil {
		return
	}
	in, ids := h.inputs(), h.touched
	isOld := time.Duration(h.now-h.renewed)*time.Millisecond >= hooks.Refresh
	if h.touched = nil; h.revisions != h.state.Revisions || isOld && h.volatile {
		h.renewed, h.revisions, h.volatile = h.now, h.state.Revisions, in.Policy.Weights.FollowTime()
		h.advisor.Round++
		h.advice, ids = sched.NewAdvice(), slices.AppendSeq(ids, maps.Keys(h.counsels))
		clear(h.counsels)
	} else if isOld && in.Policy.HelpStarvingJobs {
		// The hooks would say the same again, but a job that has begun to starve moves up.
		h.renewed = h.now
		for _, counsel := range h.counsels {
			h.advice.Set(&in, counsel)
		}
	}
	slices.SortFunc(ids, model.JobID.Compare)
	var jobs []*model.Job
	for _, id := range slices.Compact(ids) {
		if job := h.state.Jobs.Get(id); job == nil || job.Startable() == 0 {
			h.advice.Drop(id)
			delete(h.counsels, id)
		} else if !h.advice.Has(job) {
			jobs = append(jobs, job)
		}
	}
	const batch = 1000
	for len(jobs) > 0 {
		counsels, volatile := h.advisor.Advise(in, jobs[:min(len(jobs), batch)], hooks.SchedulerEvents...)
		for _, counsel := range counsels {
			h.counsels[counsel.Job.ID] = counsel
			h.advice.Set(&in, counsel)
		}
		h.volatile, jobs = h.volatile || volatile, jobs[len(counsels):]
	}
}

// digest shows job_end the jobs that have finished, notes their fates, and lets the state forget them.
func (h *head) digest() {
	if h.state.Archived == h.state.Ended {
		return
	}
	for number := h.state.Archived + 1; number <= h.state.Ended; number++ {
		h.conclude(h.state.Jobs.Get(h.state.Finished.Get(number)))
		if len(h.advisor.Hooks.For(model.OnJobEnd)) > 0 {
			desk := h.advisor.Desk(h.state, h.now)
			if h.advisor.JobEnd(desk, number); len(desk.Txn.Writes) > 0 {
				_, err := h.Commit(state.Command{Txn: desk.Blind()})
				h.noteLostWrite(err)
			}
		}
	}
	h.tell(state.Command{Archive: &state.Archive{Through: h.state.Ended}})
}

func (h *head) callPeriodic() {
	for _, number := range h.advisor.Hooks.For(model.OnPeriodic) {
		if h.isDue(h.periodic[number]) {
			h.periodic[number] = h.now.Plus(h.advisor.Hooks.Handlers[number].Every)
			h.noteLostWrite(admit.CallPeriodic(h, h.advisor, number, h.now))
		}
	}
}

func (h *head) noteLostWrite(err error) {
	if err != nil {
		h.lostWrite = err
	}
}

// State is for periodic.
func (h *head) State() *state.State { return h.state }

// Alter is for periodic, which has found the job.
func (h *head) Alter(asker admit.Asker, alteration *api.Alteration) error {
	job := h.state.Jobs.Get(alteration.Job.ID)
	command, blobs, err := h.gate().Alter(asker, h.ownerOf(job), job, alteration)
	if err == nil {
		maps.Copy(h.blobs, blobs)
		_, err = h.Commit(command)
	}
	return err
}

// Change is for periodic.
func (h *head) Change(_ string, change *model.Change) (err error) {
	configure := &state.Configure{Read: h.state.Revisions}
	if change.Kind == model.ServerKind {
		server := model.ServerStatus{Server: *h.state.Server}
		_, err = model.ServerTable().Apply(&server, change.Edits[0], h.state.Catalog)
		configure.Server = &server.Server
	} else {
		node := model.NodeStatus{Node: *h.state.Nodes.Get(change.Names[0])}
		_, err = model.NodeTable().Apply(&node, change.Edits[0], h.state.Catalog)
		configure.Nodes = []*model.Node{&node.Node}
	}
	if err == nil {
		_, err = h.Commit(state.Command{Configure: configure})
	}
	return err
}

func groupsOf(w *Workload) map[string][]string {
	groups := map[string][]string{}
	for i := range w.Jobs {
		if job := &w.Jobs[i]; !slices.Contains(groups[job.User], job.Group) {
			groups[job.User] = append(groups[job.User], job.Group)
		}
	}
	return groups
}

func (h *head) groupsOf(user string) []string {
	groups := slices.Clone(h.groups[user])
	if h.Site.Groups != nil {
		groups = append(groups, h.Site.Groups(user)...)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (h *head) person(user, group, host string) model.Person {
	return model.Person{User: user, Group: group, Host: host, AlsoIn: func(other string) bool { return slices.Contains(h.groupsOf(user), other) }}
}

func (h *head) ownerOf(job *model.Job) model.Person {
	return h.person(job.Spec.Owner, job.Spec.Group, job.Spec.SubmitHost)
}
