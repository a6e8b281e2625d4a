package admit

import (
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// Asker is who asks for a job to be admitted or changed.
type Asker struct {
	model.Person
	Manager, Operator bool
	// Hook is true of periodic, whose place is then in User.
	Hook bool
}

// What a hook sees in ctx.action.
const (
	submitting = "submit"
	altering   = "alter"
	moving     = "move"
	reserving  = "reserve"
)

// ticket is a job on its way into a queue. A copy can be tried and thrown away.
type ticket struct {
	// spec takes the place of that of job.
	spec   model.Spec
	job    model.Job
	origin model.Origin
	// environment is nil while it is the one that spec names.
	environment model.Environment

	asker  Asker
	owner  model.Person
	action string
	// stored is the job as the state has it, or nil for a new one. old is the job before the present action.
	stored, old *model.Job
	// trail is the routing queues that it has passed.
	trail []string
	// held and waiting jobs stay in a routing queue, unless that says otherwise.
	held, waiting bool
	// replayed jobs are from the past, and today's queued jobs do not count against them.
	replayed bool

	// The rest is what hooks have done.
	assigned []string
	holds    model.Holds
	// holdReason goes with holds.
	holdReason *model.HoldReason
	comment    string
	trace      []model.Step
	log        []string
	txn        state.Txn
}

func newTicket(asker Asker, job *model.Job) ticket {
	return ticket{spec: *job.Spec, job: *job, origin: job.Spec.AsSubmitted(), asker: asker, owner: asker.Person, action: submitting}
}

// ticketOf is for a job that exists.
func ticketOf(job *model.Job, asker Asker, owner model.Person) ticket {
	t := newTicket(asker, job)
	t.owner, t.action, t.stored, t.old = owner, altering, job, job
	return t
}

func (t *ticket) running() bool { return t.job.Phase == model.Active }

// view is the job as it is by now.
func (t *ticket) view() *model.Job {
	job := t.job
	job.Spec, job.Holds = new(t.spec), job.Holds|t.holds
	return &job
}

// finalSpec remembers the submission, if the job is no longer that.
func (t *ticket) finalSpec() *model.Spec {
	spec := t.spec
	if spec.Origin == nil && len(t.trace) > 0 {
		spec.Origin = &t.origin
	}
	return &spec
}

func (t *ticket) note(step model.Step) { t.trace = append(slices.Clip(t.trace), step) }

func (t *ticket) warn(warning string) {
	if !slices.Contains(t.spec.Warnings, warning) && len(t.spec.Warnings) < 2*maxWarnings {
		t.spec.Warnings = append(slices.Clip(t.spec.Warnings), warning)
	}
}

// choose records that the user gave a field.
func (t *ticket) choose(field string) {
	if !slices.Contains(t.spec.Chosen, field) {
		t.spec.Chosen = append(slices.Clip(t.spec.Chosen), field)
	}
}

func (t *ticket) setByHook(field string) bool { return slices.Contains(t.assigned, field) }

// lapsed is true of a value that a hook gave the job for other resources or another queue, and has not given it again.
func (t *ticket) lapsed(field, value string) bool {
	moved := t.spec.Queue != t.stored.Spec.Queue && t.trail == nil && !t.asker.Hook && !t.setByHook("queue")
	if t.asker.Operator || t.running() || t.setByHook(field) || !moved && slices.Equal(t.spec.Given, t.stored.Spec.Given) {
		return false
	}
	return t.hadFromHook(field, value)
}

func (t *ticket) hadFromHook(field, value string) bool {
	for _, step := range slices.Backward(t.stored.Trace) {
		if i := slices.IndexFunc(step.Changes, func(d model.Difference) bool { return d.Field == field }); i >= 0 {
			return step.Hook && step.Changes[i].To == value
		}
	}
	return false
}
