package server

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"purser/core/admit"
	"purser/core/api"
	"purser/core/model"
	"purser/core/state"
	"purser/core/store"
)

func (s *server) gate(view *store.View) admit.Gate {
	return admit.Gate{State: view.State, Config: s.config.Get(), Past: s.history.Find, Advisor: s.advisor(), Now: model.At(time.Now()), Survey: &s.survey,
		Nodes: &s.nodeCache}
}

func (s *server) asker(who caller, group string) (admit.Asker, error) {
	person, err := s.person(who.user, group, who.host)
	return admit.Asker{Person: person, Manager: who.manager, Operator: who.operator}, err
}

func (s *server) alter(who caller, alteration *api.Alteration) (api.Submitted, error) {
	if who.hostRoot {
		return api.Submitted{}, who.refuse("act on jobs")
	}
	return s.alterAs(admit.Asker{Person: model.Person{User: who.user, Host: who.host}, Manager: who.manager, Operator: who.operator}, who.key, alteration)
}

// alterAs answers with the warnings that are new.
func (s *server) alterAs(asker admit.Asker, key state.RequestKey, alteration *api.Alteration) (api.Submitted, error) {
	answer := api.Submitted{ID: alteration.Job}
	_, err := s.commitAdmitted(s.reigning, asker.User, key, func(view *store.View) (command state.Command, blobs model.Blobs, err error) {
		job, err := s.findFor(caller{user: asker.User, operator: asker.Operator}, view, alteration.Job)
		if err != nil {
			return command, nil, err
		}
		owner := s.ownerOf(job)
		if alteration.Group != nil {
			owner, err = s.person(owner.User, *alteration.Group, owner.Host)
		}
		if err == nil {
			command, blobs, err = s.gate(view).Alter(asker, owner, job, alteration)
		}
		if err == nil {
			err = s.chargeScripts(job.Spec.Owner, blobs)
		}
		if err == nil {
			answer.Warnings = slices.DeleteFunc(slices.Clone(command.Amend.Spec.Warnings), func(warning string) bool { return slices.Contains(job.Spec.Warnings, warning) })
		}
		return command, blobs, err
	})
	return answer, err
}

func (s *server) person(user, groupName, host string) (model.Person, error) {
	account, err := s.users.ByName(user)
	if err != nil {
		return model.Person{}, err
	}
	group, err := s.users.GroupOf(account, groupName)
	person := s.users.Person(user, group.Name, host)
	person.Root = account.UID == 0
	return person, err
}

// ownerOf asks NSS nothing until an access list names a group.
func (s *server) ownerOf(job *model.Job) model.Person {
	return s.users.Person(job.Spec.Owner, job.Spec.Group, job.Spec.SubmitHost)
}

// noJob stands in for a reference to another server's job. No job has it.
var noJob = model.PlainID(1<<63 - 1)

func (s *server) control(action state.Action) func(caller, *api.Control) (api.Controlled, error) {
	return func(who caller, request *api.Control) (api.Controlled, error) {
		control, err := s.checkControl(who, action, request)
		if err != nil {
			return api.Controlled{}, err
		}
		// Each job takes time in the state machine, and room in the receipt.
		const jobsPerRequest = 10
		s.guard.Charge(who.party(), len(request.Jobs)/jobsPerRequest)
		if err := model.CheckText(request.Message); err != nil {
			return api.Controlled{}, err
		}
		ids := make([]model.JobID, len(request.Jobs))
		for i, ref := range request.Jobs {
			ids[i] = ref.ID
			if !ref.IsOn(s.store.View().Server.Name) {
				ids[i] = noJob
			}
		}
		bulk := &bulkControl{server: s, who: who, control: *control}
		refusals, err := bulk.runOnceEach(ids)
		if err == nil && request.All {
			err = bulk.runOnAll()
		}
		if err != nil {
			return api.Controlled{}, err
		}
		return s.explainUnknown(who, request.Jobs, refusals)
	}
}

func (s *server) checkControl(who caller, action state.Action, r *api.Control) (*state.Control, error) {
	control := &state.Control{Action: action, Indices: r.Indices, Message: r.Message, Signal: r.Signal, Streams: r.Streams, Grace: r.Grace, Quiet: r.Quiet,
		User: who.user, Host: who.host, Operator: who.operator}
	const highestSignal = 64
	deleting, holding, saying := action == state.Delete, action == state.Hold || action == state.Release, action == state.Say
	longest := max(model.Or(0, s.store.View().Server.KillDelay), admit.MaxKillDelay)
	for _, rule := range []struct {
		broken bool
		code   model.Code
		text   string
	}{
		{who.hostRoot, model.Forbidden, who.refuse("act on jobs").Error()},
		{len(r.Jobs) > api.MaxControlled, model.TooLarge, fmt.Sprintf("the request names more than the limit of %d jobs", api.MaxControlled)},
		{r.Signal < 0 || r.Signal > highestSignal || r.Signal != 0 && action != state.Signal, model.BadSignal, "a signal is from 0 to 64, and goes only with the action signal"},
		{!deleting && (r.All || r.Kill || r.Quiet || r.Grace != nil), model.BadValue, "all, kill, quiet and grace go only with delete"},
		{!deleting && (r.Force && action != state.Rerun || r.Message != "" && !saying), model.BadValue, "force goes only with delete and rerun, and a message with delete and message"},
		{!holding && r.Holds != 0 || r.Holds&model.LimitHold != 0, model.BadValue, "the holds u, o and s go only with hold and release"},
		{action != state.Release && r.Holds&model.AutomaticHolds != 0, model.BadValue, "the holds h, r and f can only be released"},
		{saying != slices.Contains([]string{"[o]", "[e]", "[o e]", "[e o]"}, fmt.Sprint(r.Streams)), model.BadValue, "a message, and nothing else, names the streams o, e or both"},
		{model.Or(0, r.Grace) < 0 || model.Or(0, r.Grace) > longest && !who.operator, model.OverLimit, fmt.Sprintf("the delay is not from 0 to the limit of %d seconds (kill_delay)", longest)},
	} {
		if rule.broken {
			return nil, model.Errorf(rule.code, "%s", rule.text)
		}
	}
	switch {
	case r.Force && deleting:
		control.Action = state.Purge
	case r.Force:
		control.Action = state.Evict
	case r.Kill:
		control.Action = state.Kill
	case holding:
		control.Holds = cmp.Or(r.Holds, model.UserHold)
	}
	return control, nil
}

// explainUnknown tells a job that has moved to the history from one that never was.
func (s *server) explainUnknown(who caller, refs []model.JobRef, refusals []*model.Error) (api.Controlled, error) {
	answer := api.Controlled{Refusals: append([]*model.Error{}, refusals...)}
	for i, refusal := range refusals[:min(len(refusals), len(refs))] {
		if refusal == nil || refusal.Code != model.UnknownJob {
			continue
		}
		switch job, err := s.find(s.store.View(), refs[i]); {
		case err != nil:
			return answer, err
		case job == nil || job.Phase != model.Done:
		case who.operator || who.owns(job):
			answer.Refusals[i] = model.AsError(state.ErrFinished)
		default:
			answer.Refusals[i] = model.AsError(state.ErrNotOwner)
		}
	}
	return answer, nil
}

// find is nil for an unknown job. The history is written before the state
// forgets a job, so looking in this order cannot miss one.
func (s *server) find(view *store.View, ref model.JobRef) (*model.Job, error) {
	if !ref.IsOn(view.Server.Name) {
		return nil, nil
	}
	if job := view.Find(ref.ID); job != nil {
		return job, nil
	}
	return s.history.Find(ref.ID)
}

// findFor is find for a job that must exist, and that the caller must be allowed to see.
func (s *server) findFor(who caller, view *store.View, ref model.JobRef) (*model.Job, error) {
	switch job, err := s.find(view, ref); {
	case err != nil:
		return nil, err
	case job == nil:
		return nil, model.Errorf(model.UnknownJob, "no such job")
	case !who.maySee(view, job):
		return nil, model.Errorf(model.Forbidden, "the job belongs to another user, and query_other_jobs is off")
	default:
		return job, nil
	}
}
