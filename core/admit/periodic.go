package admit

import (
	"errors"
	"fmt"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/lua"
)

const jobsPage = 1000

// Office is a cluster as periodic can change it: a head, or a simulation.
type Office interface {
	// State is the latest.
	State() *state.State
	// Commit gives a refusal as an error.
	Commit(state.Command) (state.Result, error)
	Alter(Asker, *api.Alteration) error
	// Change sets or unsets a resource of the server or of one node.
	Change(by string, change *model.Change) error
}

// CallPeriodic calls one handler. Its error means that what the handler wrote to the store is lost.
func CallPeriodic(office Office, advisor hooks.Advisor, handler int, now model.Time) (err error) {
	c := &caretaker{Office: office, desk: advisor.Desk(office.State(), now), place: advisor.Hooks.Handlers[handler].Place}
	if advisor.Call(c.desk, lua.Call{Handler: handler}, c.answer); len(c.desk.Txn.Writes) > 0 {
		_, err = office.Commit(state.Command{Txn: c.desk.Blind()})
	}
	return err
}

// caretaker carries out what one call of periodic asks for, as it asks.
type caretaker struct {
	Office
	desk  *hooks.Desk
	place string
}

func (c *caretaker) answer(q lua.Question) (a lua.Answer, err error) {
	c.desk.State = c.State()
	switch q.Topic {
	case lua.AskJobs:
		a.Jobs, err = c.list(q)
	case lua.HoldJob, lua.ReleaseJob, lua.MoveJob:
		if refusal := c.act(q); refusal != nil {
			a.Words = []string{refusal.Error()}
		}
	case lua.SetNodeResource, lua.SetServerResource:
		var offered lua.Queue
		offered.Available, err = c.offer(q)
		a.Queues = []lua.Queue{offered}
	default:
		return c.desk.Answer(q)
	}
	return a, err
}

func (c *caretaker) list(q lua.Question) (jobs []lua.Job, err error) {
	var state model.State
	if q.Filter.State != "" {
		err = state.UnmarshalText([]byte(q.Filter.State))
	}
	from := model.PlainID(0)
	if q.Subject != "" {
		err = errors.Join(err, from.UnmarshalText([]byte(q.Subject)))
		from.Index++
	}
	for _, job := range c.desk.State.Jobs.From(from) {
		if err != nil || len(jobs) == jobsPage {
			break
		}
		if job.Phase == model.Done || q.Filter.Owner != "" && q.Filter.Owner != job.Spec.Owner || q.Filter.Queue != "" && q.Filter.Queue != job.Spec.Queue {
			continue
		}
		if facts := lua.JobOf(job); facts.Count > 0 && (q.Filter.State == "" || q.Filter.State == facts.State) {
			jobs = append(jobs, facts)
		}
	}
	return jobs, err
}

// act commits nothing for a job that is already as wanted.
func (c *caretaker) act(q lua.Question) error {
	ref, err := model.ParseJobRef(q.Subject)
	job := c.desk.State.Jobs.Get(ref.ID)
	if err != nil || job == nil || job.Phase != model.Pending {
		return errors.New("the job no longer waits")
	}
	held := job.AllHolds()&model.HookHold != 0
	control := &state.Control{Action: state.Hold, Jobs: []model.JobID{job.ID}, Holds: model.HookHold, Message: q.Name, User: c.place, Operator: true}
	switch {
	case q.Topic == lua.MoveJob && q.Name != job.Spec.Queue:
		return c.Alter(Asker{Person: model.Person{User: c.place}, Manager: true, Operator: true, Hook: true}, &api.Alteration{Job: ref, Queue: &q.Name})
	case q.Topic == lua.ReleaseJob && !held && job.IsHeld():
		return errors.New("no hook holds the job; it is " + job.HoldStatuses()[0].Reason)
	case q.Topic == lua.MoveJob || held == (q.Topic == lua.HoldJob):
		return nil
	case q.Topic == lua.ReleaseJob:
		control.Action = state.Release
	}
	result, err := c.Commit(state.Command{Control: control})
	if err == nil && result.Refusals[0] != nil {
		return result.Refusals[0]
	}
	return err
}

// offer sets one of resources_available, and gives them all. It commits nothing if the value is the same.
func (c *caretaker) offer(q lua.Question) (_ resource.List, err error) {
	change := &model.Change{Verb: model.Set, Kind: model.ServerKind, Edits: []model.Edit{{Attribute: "resources_available", Resource: q.Name, Op: model.Unset}}}
	offered := func() resource.List { return c.State().Server.Available }
	if q.Topic == lua.SetNodeResource {
		change.Kind, change.Names = model.NodeKind, []string{q.Subject}
		offered = func() resource.List { return model.Or(model.Node{}, c.State().Nodes.Get(q.Subject)).Available }
	}
	var value resource.Value
	if q.Value.Kind != "" {
		value, err = hooks.ResourceValue(c.desk.State.Catalog, q.Name, q.Value)
		change.Edits[0].Op, change.Edits[0].Value = model.Assign, value.Text
	}
	// A hook must not be a way to promise more cores, memory or GPUs than a node has.
	if err == nil && resource.Builtin(q.Name) {
		err = fmt.Errorf("%s is built in; a hook sets only the site's own resources", q.Name)
	}
	if err == nil && value != offered().Get(q.Name) {
		err = c.Change(c.place, change)
	}
	return offered(), err
}
