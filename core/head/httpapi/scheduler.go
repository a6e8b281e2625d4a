package httpapi

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/head/httpapi/query"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/store/raftlog"
)

// schedulerInputs returns inputs with which the scheduler stops work on an explanation once the caller has gone.
func (s *Server) schedulerInputs(who caller, view *raftlog.View) sched.Inputs {
	in := s.Scheduler.Inputs(view)
	in.Abandoned = func() bool { return who.ctx.Err() != nil }
	return in
}

// checkNotAbandoned keeps a response on which the scheduler stopped work from passing for a whole one.
func checkNotAbandoned(who caller) error {
	if who.ctx.Err() != nil {
		return model.Errorf(model.Unavailable, "the request ended before its answer was ready")
	}
	return nil
}

// why explains why a job waits, or what would become of a submission.
func (s *Server) why(who caller, req *api.WhyRequest) (api.WhyResponse, error) {
	if (req.Job == nil) == (req.Submission == nil) {
		return api.WhyResponse{}, model.Errorf(model.BadSyntax, "ask about either a job or a submission")
	}
	view := s.Store.View()
	in := s.schedulerInputs(who, view)
	admitter := s.Admission.Admitter(view)
	admitter.NoSuggestions = req.NoSuggestions
	resp := api.WhyResponse{Now: in.Now}

	if req.Submission != nil {
		if who.hostRoot {
			return resp, who.forbid("submit jobs")
		}
		requester, err := s.requester(who, req.Submission.Group)
		if err != nil {
			return resp, err
		}
		explanation, err := admitter.WhyNew(in, requester, req.Submission)
		if err != nil {
			return resp, err
		}
		resp.Explanation = api.NewExplanation(explanation)
		return resp, checkNotAbandoned(who)
	}

	job, err := s.findVisibleJob(who, view, *req.Job)
	if err != nil {
		return resp, err
	}
	status, err := s.newJobDescriber(who, view).detailed(job, false)
	if err != nil {
		return resp, err
	}
	status.Detail.Environment = nil
	resp.Job = &status
	explanation := admitter.Why(in, job, s.Admission.OwnerOf(job))
	if !s.maySeeBudgetOf(who, job) {
		hideBalance(&explanation)
	}
	resp.Explanation = api.NewExplanation(explanation)
	return resp, checkNotAbandoned(who)
}

// availability says what a new job could have of each node at once, as showbf does.
func (s *Server) availability(who caller, req *api.AvailabilityRequest) (api.AvailabilityResponse, error) {
	view := s.Store.View()
	spec := &model.Spec{
		Owner:   cmp.Or(req.User, who.user),
		Options: model.Options{Queue: cmp.Or(req.Queue, view.Server.DefaultQueue), Account: req.Account},
	}
	// A routing queue stands for its first destination. The count of steps keeps a cycle from looping for ever.
	for range view.Queues.Len() {
		if queue := view.Queues.Get(spec.Queue); queue != nil && queue.Route && len(queue.Destinations) > 0 {
			spec.Queue = queue.Destinations[0]
		}
	}
	if view.Queues.Get(spec.Queue) == nil {
		return api.AvailabilityResponse{}, view.UnknownQueueError(spec.Queue)
	}
	identity, err := s.Admission.Identify(spec.Owner, "", who.host)
	if err != nil {
		return api.AvailabilityResponse{}, err
	}
	spec.Group = cmp.Or(req.Group, identity.Group)
	available := sched.NewExplainer(s.schedulerInputs(who, view)).Availability(spec)
	return api.AvailabilityResponse{User: spec.Owner, Group: spec.Group, Nodes: available}, checkNotAbandoned(who)
}

// fairShare returns the tree of shares. A caller who may not see others' jobs gets only the branches that lead to
// that caller.
func (s *Server) fairShare(who caller) (model.FairShare, error) {
	view := s.Store.View()
	tree := sched.FairShare(s.Scheduler.Inputs(view))
	if who.seesAll(view) {
		return tree, nil
	}
	ownLeaves := slices.DeleteFunc(slices.Clone(tree.Branches), func(b model.ShareBranch) bool {
		return !b.User || b.Path[len(b.Path)-1] != who.user
	})
	tree.Branches = slices.DeleteFunc(tree.Branches, func(b model.ShareBranch) bool {
		return !slices.ContainsFunc(ownLeaves, func(leaf model.ShareBranch) bool {
			return slices.Equal(leaf.Path[:min(len(b.Path), len(leaf.Path))], b.Path)
		})
	})
	tree.Targets = slices.DeleteFunc(tree.Targets, func(t model.ShareTarget) bool {
		return t.Kind != "user" || t.Name != who.user
	})
	return tree, nil
}

// schedulerSettings returns the [scheduler] in force. Only operators see the parts about users, groups and accounts.
func (s *Server) schedulerSettings(who caller) (api.SchedulerSettings, error) {
	policy := s.Config.Get().Scheduler
	if !who.operator {
		policy.Users = nil
		policy.Groups = nil
		policy.Accounts = nil
	}
	file, err := filepath.Abs(config.File(s.Config.Dir()))
	return api.SchedulerSettings{File: file, TOML: policy.Text()}, err
}

func (s *Server) timeline(who caller, wanted api.TimelineQuery) (api.Timeline, error) {
	view := s.Store.View()
	limit, err := query.PageSize(wanted.Limit)
	if err != nil {
		return api.Timeline{}, err
	}
	isVisible := func(job *model.Job) bool { return who.maySee(view, job) }
	return s.queryCluster(view).Timeline(s.Scheduler.PlannedStarts(), isVisible, limit), nil
}

// trends returns utilisation, waits and fair share over time, with only the shares that the caller may see.
func (s *Server) trends(who caller, wanted api.TrendQuery) (api.Trends, error) {
	const defaultHours = 24
	view := s.Store.View()
	hours := cmp.Or(wanted.Hours, defaultHours)
	trends, err := s.Recorder.Trends(view.State, &s.Config.Get().Scheduler, model.At(time.Now()), hours)
	if err != nil || who.seesAll(view) {
		return trends, err
	}
	visible, err := s.fairShare(who)
	if err != nil {
		return api.Trends{}, err
	}
	isHidden := func(share api.ShareUse) bool {
		return !slices.ContainsFunc(visible.Branches, func(b model.ShareBranch) bool { return b.Path[0] == share.Name })
	}
	for i, sample := range trends.Samples {
		trends.Samples[i].Shares = slices.DeleteFunc(sample.Shares, isHidden)
	}
	return trends, nil
}
