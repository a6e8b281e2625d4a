package server

import (
	"cmp"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/query"
	"purser/core/store"
)

func (s *server) clusterIn(view *store.View) query.Cluster {
	return query.Cluster{State: view.State, Up: s.agents.isUp, Now: model.At(time.Now())}
}

// narrow gives the one user whose jobs a query is about, or none for everyone's.
func (c caller) narrow(view *store.View, user string) (string, error) {
	if c.seesAll(view) {
		return user, nil
	} else if cmp.Or(user, c.user) != c.user {
		return "", c.refuse("see other users' jobs, because query_other_jobs is off")
	}
	return c.user, nil
}

func (s *server) search(who caller, wanted api.Search) (answer api.JobPage, err error) {
	view := s.store.View()
	if wanted.User, err = who.narrow(view, wanted.User); err != nil {
		return answer, err
	}
	page, err := query.Search(view.State, s.history, wanted)
	answer = api.JobPage{Jobs: make([]api.FoundJob, len(page.Jobs)), Next: page.Next, Unfinished: page.Unfinished}
	l := s.newListing(who, view, api.JobQuery{})
	for i, job := range page.Jobs {
		status, _ := l.status(job) // Only its detail can fail.
		status.State = query.ListedState(job)
		found := api.FoundJob{JobStatus: status, Created: job.Created, Outcome: job.Outcome}
		if len(job.Shares) > 0 {
			found.FirstNode = job.Shares[0].Node
		}
		if wanted.Reasons {
			found.Reason = l.explainer.Explain(job)
		}
		answer.Jobs[i] = found
	}
	return answer, err
}

func (s *server) overview(caller) (api.Overview, error) {
	return s.clusterIn(s.store.View()).Overview(), nil
}

func (s *server) nodeMap(caller) ([]api.NodeTile, error) {
	return s.clusterIn(s.store.View()).Map(), nil
}

func (s *server) timeline(who caller, wanted api.TimelineQuery) (api.Timeline, error) {
	view := s.store.View()
	limit, err := query.PageSize(wanted.Limit)
	if err != nil {
		return api.Timeline{}, err
	}
	return s.clusterIn(view).Timeline(model.Or(nil, s.planning.promises.Load()), func(job *model.Job) bool { return who.maySee(view, job) }, limit), nil
}

// trends has only the branches of the tree of shares that the caller may see.
func (s *server) trends(who caller, wanted api.TrendQuery) (api.Trends, error) {
	view := s.store.View()
	trends, err := s.recorder.Trends(view.State, &s.config.Get().Scheduler, model.At(time.Now()), cmp.Or(wanted.Hours, 24))
	if err != nil || who.seesAll(view) {
		return trends, err
	}
	own, err := s.fairShare(who)
	for i, sample := range trends.Samples {
		trends.Samples[i].Shares = slices.DeleteFunc(sample.Shares, func(share model.ShareUse) bool {
			return !slices.ContainsFunc(own.Branches, func(b model.ShareBranch) bool { return b.Path[0] == share.Name })
		})
	}
	return trends, err
}
