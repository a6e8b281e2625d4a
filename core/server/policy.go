package server

import (
	"cmp"
	"slices"

	"purser/core/api"
	"purser/core/model"
	"purser/core/sched"
	"purser/core/state"
	"purser/core/store"
)

// done is the answer to a request that has nothing to tell.
type done struct{}

func (s *server) why(who caller, question *api.Question) (answer api.Why, err error) {
	view := s.store.View()
	in, gate := s.inputsFor(who, view), s.gate(view)
	gate.NoSuggestions = question.NoSuggestions
	switch answer.Now = in.Now; {
	case (question.Job == nil) == (question.Submission == nil):
		return answer, model.Errorf(model.BadSyntax, "ask about either a job or a submission")
	case question.Submission != nil && who.hostRoot:
		return answer, who.refuse("submit jobs")
	case question.Submission != nil:
		person, err := s.asker(who, question.Submission.Group)
		if err != nil {
			return answer, err
		}
		answer.Explanation, err = gate.WhyNew(in, person, question.Submission)
		if err != nil {
			return answer, err
		}
		return answer, cutShort(who)
	}
	job, err := s.findFor(who, view, *question.Job)
	if err != nil {
		return answer, err
	}
	status, err := s.newListing(who, view, api.JobQuery{Detail: true}).status(job)
	if err != nil {
		return answer, err
	}
	status.Detail.Environment = nil
	answer.Job, answer.Explanation = &status, gate.Why(in, job, s.ownerOf(job))
	return answer, cutShort(who)
}

// inputsFor lets the scheduler stop work on an answer once its caller has gone.
func (s *server) inputsFor(who caller, view *store.View) sched.Inputs {
	in := s.inputs(view)
	if who.connected != nil {
		in.Abandoned = func() bool { return who.connected.Err() != nil }
	}
	return in
}

// cutShort keeps an answer whose work was stopped from passing for a whole one.
func cutShort(who caller) error {
	if who.connected != nil && who.connected.Err() != nil {
		return model.Errorf(model.Unavailable, "the request ended before its answer was ready")
	}
	return nil
}

func (s *server) openings(who caller, ask *api.Openings) (api.Opened, error) {
	view := s.store.View()
	spec := &model.Spec{Owner: cmp.Or(ask.User, who.user), Options: model.Options{Queue: cmp.Or(ask.Queue, view.Server.DefaultQueue), Account: ask.Account}}
	// Behind a routing queue, the nodes that its first destination would use.
	for range view.Queues.Len() {
		if queue := view.Queues.Get(spec.Queue); queue != nil && queue.Route && len(queue.Destinations) > 0 {
			spec.Queue = queue.Destinations[0]
		}
	}
	if view.Queues.Get(spec.Queue) == nil {
		return api.Opened{}, model.Errorf(model.UnknownQueue, "there is no queue %q", spec.Queue)
	}
	person, err := s.person(spec.Owner, "", who.host)
	spec.Group = cmp.Or(ask.Group, person.Group)
	if err != nil {
		return api.Opened{}, err
	}
	nodes := sched.NewExplainer(s.inputsFor(who, view)).Openings(spec)
	return api.Opened{User: spec.Owner, Group: spec.Group, Nodes: nodes}, cutShort(who)
}

// fairShare shows the branches that do not lead to the caller only to those who may see others' jobs.
func (s *server) fairShare(who caller) (model.FairShare, error) {
	view := s.store.View()
	tree := sched.FairShare(s.inputs(view))
	if who.maySee(view, &model.Job{Spec: &model.Spec{}}) {
		return tree, nil
	}
	leaves := slices.DeleteFunc(slices.Clone(tree.Branches), func(b model.ShareBranch) bool {
		return !b.User || b.Path[len(b.Path)-1] != who.user
	})
	tree.Branches = slices.DeleteFunc(tree.Branches, func(b model.ShareBranch) bool {
		return !slices.ContainsFunc(leaves, func(own model.ShareBranch) bool {
			return slices.Equal(own.Path[:min(len(b.Path), len(own.Path))], b.Path)
		})
	})
	tree.Targets = slices.DeleteFunc(tree.Targets, func(t model.ShareTarget) bool {
		return t.Kind != "user" || t.Name != who.user
	})
	return tree, nil
}

func (s *server) runJob(who caller, request *api.Run) (done, error) {
	if !who.operator {
		return done{}, who.refuse("force a job to run")
	}
	s.planning.turn.Lock()
	defer s.planning.turn.Unlock()
	_, err := s.commitFresh(who.key, func(view *store.View) (command state.Command, _ model.Blobs, err error) {
		var hosts []string
		for _, name := range request.Nodes {
			node := view.FindNode(name)
			if node == nil {
				return command, nil, model.Errorf(model.UnknownNode, "there is no node %q", name)
			}
			hosts = append(hosts, node.Name)
		}
		job, err := s.findFor(who, view, request.Job)
		if err == nil && job.Phase == model.Done {
			err = state.ErrFinished
		} else if err == nil {
			command.Start, err = sched.Force(s.inputs(view), job.Unheld(), hosts)
		}
		return command, nil, err
	})
	if err == nil {
		s.log.Info("job forced to run", "job", request.Job, "by", who.user+"@"+who.host)
	}
	return done{}, err
}

func (s *server) orderJobs(who caller, request *api.Order) (done, error) {
	if who.hostRoot {
		return done{}, who.refuse("act on jobs")
	}
	_, err := s.commitFresh(who.key, func(view *store.View) (state.Command, model.Blobs, error) {
		reorder := &state.Reorder{User: who.user, Operator: who.operator}
		for i, ref := range request.Jobs {
			job, err := s.findFor(who, view, ref)
			if err != nil {
				return state.Command{}, nil, model.Errorf(model.AsError(err).Code, "%s: %v", ref, err)
			} else if job.Phase == model.Done {
				return state.Command{}, nil, state.ErrFinished
			}
			reorder.Jobs[i] = job.ID
		}
		return state.Command{Reorder: reorder}, nil, nil
	})
	return done{}, err
}
