package sim

import (
	"slices"

	"purser/core/model"
)

// groupsByUser returns, for each user, the groups that the user's jobs have.
func groupsByUser(w *Workload) map[string][]string {
	groups := map[string][]string{}
	for i := range w.Jobs {
		job := &w.Jobs[i]
		if !slices.Contains(groups[job.User], job.Group) {
			groups[job.User] = append(groups[job.User], job.Group)
		}
	}
	return groups
}

// groupsOf returns a user's groups, from both the workload and the site, in sorted order.
func (h *head) groupsOf(user string) []string {
	groups := slices.Clone(h.groups[user])
	if h.Site.Groups != nil {
		groups = append(groups, h.Site.Groups(user)...)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (h *head) identity(user, group, host string) model.Identity {
	return model.Identity{
		User:  user,
		Group: group,
		Host:  host,
		AlsoIn: func(others ...string) bool {
			isMember := func(other string) bool { return slices.Contains(h.groupsOf(user), other) }
			return slices.ContainsFunc(others, isMember)
		},
	}
}

func (h *head) ownerOf(job *model.Job) model.Identity {
	return h.identity(job.Spec.Owner, job.Spec.Group, job.Spec.SubmitHost)
}
