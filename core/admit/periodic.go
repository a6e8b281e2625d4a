package admit

import (
	"errors"
	"fmt"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/lua"
)

// jobsPerPage is how many jobs a periodic hook gets at a time while it iterates over them.
const jobsPerPage = 1000

// PeriodicHost is the cluster that a periodic hook acts on: a head, or a simulation.
type PeriodicHost interface {
	// State returns the latest state.
	State() *state.State
	// Commit applies a command. If the state machine refuses it, that is the error.
	Commit(state.Command) (state.Result, error)
	// Alter admits and commits a change to a job.
	Alter(Requester, *api.Alteration) error
	// Change sets or unsets a resource of the server or of one node.
	Change(by string, change *model.Change) error
}

// CallPeriodic calls one periodic handler. An error means that the handler's drains or its writes to the store are
// lost.
func CallPeriodic(host PeriodicHost, runner hooks.Runner, handler int, now model.Time) error {
	p := &periodicCall{
		PeriodicHost: host,
		context:      runner.NewContext(host.State(), now),
		source:       runner.Hooks.Handlers[handler].Source,
	}
	runner.Call(p.context, lua.Call{Handler: handler}, p.answer)
	var errs []error
	for _, drain := range p.context.DrainCommands() {
		if _, err := host.Commit(drain); !model.HasCode(err, model.NoChange) {
			errs = append(errs, err)
		}
	}
	if len(p.context.Txn.Writes) > 0 {
		_, err := host.Commit(state.Command{Txn: p.context.WithoutTracking()})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// periodicCall answers the queries of one call of a periodic handler. It commits each action as the handler asks
// for it.
type periodicCall struct {
	PeriodicHost
	context *hooks.Context
	// source is the file and line of the handler, which is recorded as the user of its actions.
	source string
}

// answer is the lua.Host of the call.
func (p *periodicCall) answer(q lua.Query) (lua.Answer, error) {
	p.context.State = p.State()
	switch q.Kind {
	case lua.AskJobs:
		jobs, err := p.listJobs(q)
		return lua.Answer{Jobs: jobs}, err
	case lua.HoldJob, lua.ReleaseJob, lua.MoveJob:
		// A refusal is returned to the handler as a value, and does not end the call.
		if err := p.controlJob(q); err != nil {
			return lua.Answer{Words: []string{err.Error()}}, nil
		}
		return lua.Answer{}, nil
	case lua.SetNodeResource, lua.SetServerResource:
		err := p.setAvailable(q)
		return lua.Answer{Queues: []lua.Queue{{Available: p.available(q)}}}, err
	}
	return p.context.Answer(q)
}

// listJobs returns one page of the unfinished jobs that match the query's filter, after the job that its subject names.
func (p *periodicCall) listJobs(q lua.Query) (jobs []lua.Job, _ error) {
	filter := q.Filter
	if filter.State != "" {
		if err := new(model.State).UnmarshalText([]byte(filter.State)); err != nil {
			return nil, err
		}
	}
	from := model.PlainID(0)
	if q.Subject != "" {
		if err := from.UnmarshalText([]byte(q.Subject)); err != nil {
			return nil, err
		}
		from.Index++
	}
	matches := func(wanted, value string) bool { return wanted == "" || wanted == value }
	for _, job := range p.context.State.Jobs.From(from) {
		if len(jobs) == jobsPerPage {
			break
		}
		if job.Phase == model.PhaseDone {
			continue
		}
		if !matches(filter.Owner, job.Spec.Owner) || !matches(filter.Queue, job.Spec.Queue) {
			continue
		}
		converted := p.context.JobOf(job)
		if converted.Count > 0 && matches(filter.State, converted.State) {
			jobs = append(jobs, converted)
		}
	}
	return jobs, nil
}

// controlJob holds, releases or moves a pending job. It commits nothing for a job that is already as the hook wants it.
func (p *periodicCall) controlJob(q lua.Query) error {
	ref, err := model.ParseJobRef(q.Subject)
	job := p.context.State.Jobs.Get(ref.ID)
	if err != nil || job == nil || job.Phase != model.PhasePending {
		return errors.New("the job is no longer waiting")
	}
	heldByHook := job.AllHolds()&p.context.State.HookHold() != 0
	switch {
	case q.Kind == lua.MoveJob && q.Name != job.Spec.Queue:
		hook := Requester{Identity: model.Identity{User: p.source}, Manager: true, Operator: true, Hook: true}
		return p.Alter(hook, &api.Alteration{Job: ref, Queue: &q.Name})
	case q.Kind == lua.HoldJob && !heldByHook:
		return p.commitControl(hookControl(state.Hold, job.ID, p.source, q.Name))
	case q.Kind == lua.ReleaseJob && heldByHook:
		return p.commitControl(hookControl(state.Release, job.ID, p.source, q.Name))
	case q.Kind == lua.ReleaseJob && job.IsHeld():
		return errors.New("no hook holds the job; it is " + job.HoldStatuses()[0].Reason)
	}
	return nil
}

// hookControl returns the operation that sets or releases the hook hold of a job.
func hookControl(action state.Action, job model.JobID, by, reason string) *state.Control {
	return &state.Control{
		Action:   action,
		Jobs:     []model.JobID{job},
		Holds:    model.HookHold,
		Message:  reason,
		User:     by,
		Operator: true,
	}
}

// commitControl commits an operation on one job, and returns the refusal for that job as an error.
func (p *periodicCall) commitControl(control *state.Control) error {
	result, err := p.Commit(state.Command{Op: control})
	if err != nil {
		return err
	}
	if refusal := result.Refusals[0]; refusal != nil {
		return refusal
	}
	return nil
}

// available returns the latest resources_available of the server, or of the node that a query is about.
func (p *periodicCall) available(q lua.Query) resource.List {
	if q.Kind == lua.SetServerResource {
		return p.State().Server.Available
	}
	if node := p.State().Nodes.Get(q.Subject); node != nil {
		return node.Available
	}
	return nil
}

// setAvailable sets one resource in resources_available, or unsets it for nil. It commits nothing if the value is the
// same.
func (p *periodicCall) setAvailable(q lua.Query) (err error) {
	edit := model.Edit{Attribute: "resources_available", Resource: q.Name, Op: model.Unset}
	var value resource.Value
	if q.Value.Kind != "" {
		value, err = hooks.ResourceValue(p.context.State.Catalog, q.Name, q.Value)
		if err != nil {
			return err
		}
		edit.Op = model.Assign
		edit.Value = value.Text
	}
	// A hook must not be a way to promise more cores, memory or GPUs than a node has.
	if resource.Builtin(q.Name) {
		return fmt.Errorf("%s is built in; a hook sets only the site's own resources", q.Name)
	}
	if value == p.available(q).Get(q.Name) {
		return nil
	}
	change := &model.Change{Verb: model.Set, Kind: model.ServerKind, Edits: []model.Edit{edit}}
	if q.Kind == lua.SetNodeResource {
		change.Kind = model.NodeKind
		change.Names = []string{q.Subject}
	}
	return p.Change(p.source, change)
}
