package admit

import (
	"slices"

	"purser/core/model"
	"purser/core/state"
)

// The actions that an admit hook sees in ctx.action.
const (
	actionSubmit  = "submit"
	actionAlter   = "alter"
	actionMove    = "move"
	actionReserve = "reserve"
)

// candidate is a job that is being admitted to a queue.
//
// It is passed by value, so that a queue or a change can be tried on a copy, which is then thrown away. Copies share
// their slices, so code must clip a slice before it appends, and clone it before it changes an element.
type candidate struct {
	// spec is the Spec that is being built. It replaces job.Spec, which is the one that admission started from.
	spec model.Spec
	job  model.Job
	// submitted is what the user first submitted.
	submitted model.Submitted
	// environment is nil for a stored job until loadEnvironment is called.
	environment model.Environment
	// script is the script of a submission. A stored job has only its hash.
	script []byte

	requester Requester
	owner     model.Identity
	action    string
	// stored is the job as the state has it, or nil for a new job.
	stored *model.Job
	// previous is the job before the current action, which hooks see as ctx.old. It is nil for a submission.
	previous *model.Job
	// routedThrough lists the routing queues that the job has passed during this admission.
	routedThrough []string
	// A held or waiting job stays in a routing queue, unless the queue routes such jobs.
	held, waiting bool
	// replayed is true for a job from the past, against which today's queued jobs must not count.
	replayed bool

	// The remaining fields record what hooks have done. hookAssigned names the fields and resources that they set.
	hookAssigned []string
	holds        model.Holds
	holdReason   *model.HoldReason
	comment      model.Comment
	trace        []model.TraceEntry
	log          []string
	txn          state.Txn
}

// newCandidate returns the candidate for a job that its owner is submitting.
func newCandidate(requester Requester, job *model.Job) candidate {
	return candidate{
		spec:      *job.Spec,
		job:       *job,
		submitted: job.Spec.AsSubmitted(),
		requester: requester,
		owner:     requester.Identity,
		action:    actionSubmit,
	}
}

// candidateFor returns the candidate for a change to a job that exists.
func candidateFor(job *model.Job, requester Requester, owner model.Identity) candidate {
	c := newCandidate(requester, job)
	c.owner = owner
	c.action = actionAlter
	c.stored = job
	c.previous = job
	return c
}

func (c *candidate) running() bool { return c.job.Phase == model.PhaseRunning }

// currentJob returns a copy of the job with the changes that have been made so far.
func (c *candidate) currentJob() *model.Job {
	job := c.job
	job.Spec = new(c.spec)
	job.Holds |= c.holds
	if c.holdReason != nil {
		job.RecordHold(*c.holdReason)
	}
	return &job
}

// finalSpec returns the Spec to store. If admission has changed the job, the Spec remembers what was submitted.
func (c *candidate) finalSpec() *model.Spec {
	spec := c.spec
	if spec.Original == nil && len(c.trace) > 0 {
		spec.Original = &c.submitted
	}
	return &spec
}

func (c *candidate) addTrace(entry model.TraceEntry) { c.trace = append(slices.Clip(c.trace), entry) }

// addWarning adds a hook's warning, unless the job has it already or has too many.
func (c *candidate) addWarning(warning string) {
	if !slices.Contains(c.spec.Warnings, warning) && len(c.spec.Warnings) < 2*maxWarnings {
		c.spec.Warnings = append(slices.Clip(c.spec.Warnings), warning)
	}
}

// markChosen records that the user has set a field or a resource.
func (c *candidate) markChosen(field string) {
	if !slices.Contains(c.spec.SetByUser, field) {
		c.spec.SetByUser = append(slices.Clip(c.spec.SetByUser), field)
	}
}

// setByHook reports whether a hook has set a field or a resource during this admission.
func (c *candidate) setByHook(field string) bool { return slices.Contains(c.hookAssigned, field) }

// userChoseQueue reports whether the job's queue comes from the request, and not from routing or from a hook.
func (c *candidate) userChoseQueue() bool {
	return c.routedThrough == nil && !c.requester.Hook && !c.setByHook("queue")
}

// isStaleHookValue reports whether a stored job has a value only because a hook gave it for other resources or another
// queue, and no hook has given it again. Otherwise users could get a favour for a small job, and then enlarge it.
func (c *candidate) isStaleHookValue(field, value string) bool {
	if c.requester.Operator || c.running() || c.setByHook(field) {
		return false
	}
	moved := c.spec.Queue != c.stored.Spec.Queue && c.userChoseQueue()
	if !moved && slices.Equal(c.spec.Explicit, c.stored.Spec.Explicit) {
		return false
	}
	return c.hadFromHook(field, value)
}

// hadFromHook reports whether the last change to a field of the stored job was a hook's setting it to value.
func (c *candidate) hadFromHook(field, value string) bool {
	for _, entry := range slices.Backward(c.stored.Trace) {
		if i := slices.IndexFunc(entry.Changes, func(d model.Difference) bool { return d.Field == field }); i >= 0 {
			return entry.Hook && entry.Changes[i].To == value
		}
	}
	return false
}

// loadEnvironment reads a stored job's variables into the candidate, so that they can be changed.
func (a Admitter) loadEnvironment(c *candidate) error {
	if c.environment != nil {
		return nil
	}
	stored, err := a.Environment(c.job.ID, c.spec.Environment)
	if err != nil {
		return err
	}
	c.environment = append(model.Environment{}, stored...)
	return nil
}
