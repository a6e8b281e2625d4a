package httpapi

import (
	"cmp"
	"slices"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/hint"
	"purser/core/store/raftlog"
)

// testHooks shows what hooks would do, and commits nothing.
func (s *Server) testHooks(who caller, test *api.HookTest) (api.DryRunResult, error) {
	events, err := eventsToTry(who, test)
	if err != nil {
		return api.DryRunResult{}, err
	}
	view := s.Store.View()
	requester, err := s.testRequester(who, view, test)
	if err != nil {
		return api.DryRunResult{}, err
	}
	current := s.Hooks.Current()
	if test.Set == nil && current.Handles(events...) {
		// The test gets workers of its own, so that those in use keep their variables and their caches as they are.
		test.Set = &current.Set
	}
	admitter, release, err := s.testAdmitter(who, view, test)
	if err != nil {
		return api.DryRunResult{}, err
	}
	defer release()
	if test.Set == nil {
		events = nil
	}
	trial := admit.Trial{Events: events, Node: test.Node, Inputs: s.Scheduler.Inputs(view)}
	result, err := admitter.TryEvents(requester, test.Submission, trial)
	if err != nil {
		return api.DryRunResult{}, err
	}
	result.Steps = visibleTrace(who, admitter.State, result.Steps)
	if !who.manager {
		result.Log = nil
		result.Writes = nil
	}
	return result, nil
}

// eventsToTry returns the events, other than admit, that a test is about. Only a manager may try those, because their
// handlers can show other users' jobs and the hooks' store.
func eventsToTry(who caller, test *api.HookTest) ([]model.Event, error) {
	all := model.Events()
	switch {
	case test.Event != "" && !slices.Contains(all, test.Event):
		var names []string
		for _, event := range all {
			names = append(names, string(event))
		}
		return nil, model.Errorf(model.BadValue, "there is no event %.80q%s",
			test.Event, hint.Choices(string(test.Event), "events", names))
	case test.Submission == nil && test.Event.HasJob():
		return nil, model.Errorf(model.BadSyntax, "there is no submission to test")
	case test.Event == model.OnAdmit, test.Event == "" && test.Node == "" && !who.manager:
		return nil, nil
	case !who.manager:
		return nil, who.forbid("test other events than admit; purser sandbox gives a cluster of your own")
	case test.Event != "":
		return []model.Event{test.Event}, nil
	}
	return slices.DeleteFunc(all, func(event model.Event) bool { return event == model.OnAdmit }), nil
}

// testRequester returns who is taken to submit the job of a test. Another user has the rights that they would have on
// the caller's host, and not the caller's.
func (s *Server) testRequester(who caller, view *raftlog.View, test *api.HookTest) (admit.Requester, error) {
	user := cmp.Or(test.User, who.user)
	if user != who.user && !who.manager {
		return admit.Requester{}, who.forbid("test the hooks as another user")
	}
	if test.Submission == nil {
		return admit.Requester{}, nil
	}
	if who.hostRoot {
		return admit.Requester{}, errHostRoot
	}
	if user == who.user {
		return s.requester(who, test.Submission.Group)
	}
	other := newCaller(view, user, who.host)
	if who.head != nil {
		var err error
		other, err = s.callerOnHead(who.head.ID, user, false)
		if err != nil {
			return admit.Requester{}, err
		}
	}
	return s.requester(other, test.Submission.Group)
}
