package admit

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
)

// Alter admits a job again with some changes, and returns the command that applies them. The state machine refuses the
// command as stale if the job changes meanwhile.
func (a Admitter) Alter(
	requester Requester, owner model.Identity, job *model.Job, req *api.Alteration,
) (state.Command, model.Blobs, error) {
	if err := a.checkAlterable(requester, job, req); err != nil {
		return state.Command{}, nil, err
	}
	c := candidateFor(job, requester, owner)
	if err := a.applyAlteration(&c, req); err != nil {
		return state.Command{}, nil, err
	}
	parents, err := a.alterParents(&c, req.Parents)
	if err != nil {
		return state.Command{}, nil, err
	}
	c, err = a.admitToQueue(c, c.spec.Queue)
	if err != nil {
		return state.Command{}, nil, err
	}
	alter, blobs := a.alterCommand(c)
	alter.Parents = parents
	alter.SlotLimit = req.SlotLimit
	if alter.Comment == nil && req.Comment != nil {
		alter.Comment = new(model.NoteComment(*req.Comment))
	}
	if req.Holds != nil {
		alter.Hold |= *req.Holds
		alter.Release = model.UserHold
		if requester.Operator {
			alter.Release = model.ManualHolds
		}
	}
	if !changesJob(alter, job) {
		return state.Command{}, nil, noChangeError(job, req)
	}
	return state.Command{Op: alter, Txn: c.txn}, blobs, nil
}

// alterParents gives the candidate new dependencies, for hooks to see, and returns them for the command. It returns nil
// if the request leaves them as they are.
func (a Admitter) alterParents(c *candidate, wanted *api.Parents) (*state.Submit, error) {
	if wanted == nil {
		return nil, nil
	}
	parents := &state.Submit{}
	if err := a.addDependencies(parents, wanted.Depends, wanted.ExpectedParents); err != nil {
		return nil, err
	}
	c.job.Depends = parents.Depends
	c.job.Met = nil
	c.job.ExpectedParents = parents.ExpectedParents
	return parents, nil
}

// alterCommand returns the operation that makes a stored job what the candidate is, and any new environment.
func (a Admitter) alterCommand(c candidate) (*state.Alter, model.Blobs) {
	blobs := model.Blobs{}
	if c.environment != nil {
		c.spec.Environment = blobs.Add(c.environment)
	}
	alter := &state.Alter{
		Settings:   a.State.Revisions.Settings,
		Job:        c.stored.ID,
		Read:       state.VersionOf(c.stored),
		Spec:       c.finalSpec(),
		Hold:       c.holds,
		HoldReason: c.holdReason,
		Trace:      c.trace,
	}
	if c.comment != (model.Comment{}) {
		alter.Comment = &c.comment
	}
	return alter, blobs
}

// changesJob reports whether an operation would leave a job any different.
func changesJob(alter *state.Alter, job *model.Job) bool {
	spec := alter.Spec
	old := job.Spec
	parents := alter.Parents
	switch {
	case len(spec.Differences(old)) > 0, spec.Environment != old.Environment, spec.Extension != old.Extension:
		return true
	case spec.Shape != old.Shape, !slices.Equal(spec.Resources, old.Resources):
		// The site's defaults have changed since the job was admitted.
		return true
	case job.WaitUntil != 0 && job.WaitUntil != old.NotBefore:
		// Any alteration lifts a postponement.
		return true
	case alter.Comment != nil && *alter.Comment != job.Comment:
		return true
	case parents != nil && parents.ExpectedParents != job.ExpectedParents:
		return true
	case parents != nil && !slices.Equal(parents.Depends, job.Depends):
		return true
	case job.Array == nil:
		return job.Holds&^alter.Release|alter.Hold != job.Holds
	case alter.SlotLimit != nil && *alter.SlotLimit != model.WithDefault(-1, job.Array.Limit):
		return true
	}
	array := *job.Array
	released := array.SetHolds(array.Pending, alter.Release&^alter.Hold, false)
	return released || array.SetHolds(array.Pending, alter.Hold, true)
}

// noChangeError explains why an alteration would change nothing.
func noChangeError(job *model.Job, req *api.Alteration) error {
	if req.Queue != nil && *req.Queue == job.Spec.Queue {
		return model.Errorf(model.NoChange, "the job is already in queue %s", job.Spec.Queue)
	}
	if statuses := job.HoldStatuses(); req.Holds != nil && len(statuses) > 0 {
		return model.Errorf(model.NoChange, "nothing would change: the job is %s", statuses[len(statuses)-1])
	}
	return model.Errorf(model.NoChange,
		"nothing would change: the job already has those values, or a hook has undone the change")
}

// checkAlterable refuses an alteration that the requester may not make, or that the job's state does not allow.
func (a Admitter) checkAlterable(requester Requester, job *model.Job, req *api.Alteration) error {
	movesRunningJob := job.Phase == model.PhaseRunning && req.Queue != nil
	noPendingMembers := job.Array != nil && len(job.Array.Pending) == 0
	switch {
	case !requester.Operator && requester.User != job.Spec.Owner:
		return state.ErrNotOwner
	case job.Phase == model.PhaseDone:
		return state.ErrFinished
	case job.Phase == model.PhaseExiting, movesRunningJob, noPendingMembers:
		return model.Errorf(model.WrongState, "the job is %s", job.State())
	case a.State.Jobs.Get(job.ID) == nil:
		return model.Errorf(model.WholeArray,
			"a subjob that has not started cannot be changed by itself; change the whole array, %d[]", job.ID.Seq)
	}
	if err := a.checkNewParents(job, req.Parents); err != nil {
		return err
	}
	if req.SlotLimit != nil && (job.Array == nil || *req.SlotLimit < 0) {
		return model.Errorf(model.NotAnArray, "a slot limit must be zero or more, and can only be set on a whole array")
	}
	holds := model.WithDefault(0, req.Holds)
	needsOperator := holds&^model.UserHold != 0 || req.Comment != nil
	if needsOperator && !requester.Operator || holds&^model.ManualHolds != 0 {
		return model.Errorf(model.Forbidden, "only an operator may set the comment, or a hold other than u")
	}
	return model.CheckText(model.WithDefault("", req.Comment))
}

// checkNewParents refuses dependencies that cannot replace those of a job. parents may be nil.
func (a Admitter) checkNewParents(job *model.Job, parents *api.Parents) error {
	if parents == nil {
		return nil
	}
	if job.Phase != model.PhasePending {
		return fixedWhileRunning("depend")
	}
	limit := a.Config.Limits.Dependencies
	isBefore := func(ref api.DependencyRef) bool { return ref.Before }
	if len(parents.Depends) > limit || slices.ContainsFunc(parents.Depends, isBefore) {
		return model.Errorf(model.BadDependency,
			"a job can be given up to %d new dependencies, which must be after... or on:N, and not before...", limit)
	}
	return nil
}

// applyAlteration makes the requested changes to the candidate, checks them and records them in its trace.
func (a Admitter) applyAlteration(c *candidate, req *api.Alteration) error {
	alterOptions(c, req)
	if err := a.alterResources(c, req.Resources); err != nil {
		return err
	}
	if err := a.alterVariables(c, req.Variables); err != nil {
		return err
	}
	if err := checkOptions(&c.spec.Options); err != nil {
		return err
	}
	// Stages that were valid when the job was submitted are not checked again.
	if req.StageIn != nil || req.StageOut != nil {
		if err := a.resolveStages(&c.spec); err != nil {
			return err
		}
	}
	if err := a.checkChangedSizes(c); err != nil {
		return err
	}
	c.addTrace(alterationTrace(c, req))
	if req.Queue != nil {
		c.action = actionMove
	}
	c.held = c.stored.State() == model.Held
	c.waiting = c.spec.NotBefore > a.Now
	return nil
}

// alterOptions copies the options that an alteration sets into the candidate.
func alterOptions(c *candidate, req *api.Alteration) {
	spec := &c.spec
	if req.Name != nil {
		// The output files keep the job's first name.
		spec.OutputBaseName = cmp.Or(spec.OutputBaseName, spec.Name)
	}
	setChosen(c, "name", &spec.Name, req.Name)
	setChosen(c, "exclusive", &spec.Exclusive, req.Exclusive)
	setChosen(c, "queue", &spec.Queue, req.Queue)
	setChosen(c, "account", &spec.Account, req.Account)
	setChosen(c, "project", &spec.Project, req.Project)
	setChosen(c, "priority", &spec.Priority, req.Priority)
	setChosen(c, "rerunnable", &spec.NoRerun, req.NoRerun)
	spec.Name = cmp.Or(spec.Name, "none")
	spec.NoRerun = spec.NoRerun || spec.Interactive

	spec.NotBefore = model.WithDefault(spec.NotBefore, req.NotBefore)
	spec.Stdout = model.WithDefault(spec.Stdout, req.Stdout)
	spec.Stderr = model.WithDefault(spec.Stderr, req.Stderr)
	spec.Join = model.WithDefault(spec.Join, req.Join)
	spec.Keep = model.WithDefault(spec.Keep, req.Keep)
	spec.Discard = model.WithDefault(spec.Discard, req.Discard)
	spec.Shell = model.WithDefault(spec.Shell, req.Shell)
	spec.Extension = model.WithDefault(spec.Extension, req.Extension)
	spec.MailPoints = model.WithDefault(spec.MailPoints, req.MailPoints)
	spec.MailUsers = model.WithDefault(spec.MailUsers, req.MailUsers)
	if req.Umask != nil {
		spec.Umask = req.Umask
	}
	if req.Group != nil {
		// The caller has already resolved the group that the alteration names.
		spec.Group = c.owner.Group
		spec.GroupChosen = true
	}
	if req.StageIn != nil {
		spec.StageIn = api.ModelStages(*req.StageIn)
	}
	if req.StageOut != nil {
		spec.StageOut = api.ModelStages(*req.StageOut)
	}
}

// setChosen sets a field that hooks can also set, if the alteration has a value for it, and marks it as the user's.
func setChosen[T any](c *candidate, field string, target, value *T) {
	if value != nil {
		*target = *value
		c.markChosen(field)
	}
}

// alterationTrace returns the trace entry for an alteration that has been applied to the candidate.
func alterationTrace(c *candidate, req *api.Alteration) model.TraceEntry {
	entry := model.TraceEntry{By: c.requester.User, Text: "altered", Changes: c.spec.Differences(c.stored.Spec)}
	add := func(field, value string) {
		entry.Changes = append(entry.Changes, model.Difference{Field: field, To: value})
	}
	if req.Queue != nil {
		entry.Text = "moved"
	}
	if req.Holds != nil {
		add("holds", req.Holds.String())
	}
	if req.Parents != nil {
		add("depend", model.Plural(len(req.Parents.Depends)+req.Parents.ExpectedParents, "job"))
	}
	if req.SlotLimit != nil {
		add("slot_limit", strconv.Itoa(*req.SlotLimit))
	}
	return entry
}

// alterVariables adds variables to the job's environment.
func (a Admitter) alterVariables(c *candidate, variables model.Environment) error {
	if len(variables) == 0 {
		return nil
	}
	if c.requester.User != c.spec.Owner && !c.requester.Manager {
		return model.Errorf(model.Forbidden, "only the owner or a manager may change a job's variables")
	}
	if err := a.loadEnvironment(c); err != nil {
		return err
	}
	c.environment = model.NewEnvironment(c.environment.Entries(), variables.Entries())
	return nil
}

// alterableWhileRunning names the fields whose change can still take effect in a running job.
var alterableWhileRunning = []string{
	"name", "priority", "rerunnable", "mail_points", "mail_users", resource.Walltime, resource.SoftWalltime,
}

// fixedWhileRunning returns the refusal to change a field of a running job.
func fixedWhileRunning(field string) error {
	return model.Errorf(model.WhileRunning,
		"%s (once a job runs, only its name, priority, holds, walltime, -r and mail options can change)", field)
}

// checkRunning refuses a change to a running job that can no longer take effect. It replaces the checks of the queue's
// bounds, so an operator may extend the walltime beyond them.
func checkRunning(c *candidate) error {
	old := c.stored.Spec
	for _, change := range c.spec.Differences(old) {
		if !slices.Contains(alterableWhileRunning, change.Field) && !strings.HasPrefix(change.Field, "tags.") {
			return fixedWhileRunning(change.Field)
		}
	}
	longer := cmp.Or(c.spec.Walltime(), math.MaxInt64) > cmp.Or(old.Walltime(), math.MaxInt64)
	switch {
	case c.environment != nil && model.HashOf(c.environment) != old.Environment:
		return fixedWhileRunning("variables")
	case old.Explicit.Has(resource.Walltime) && !c.spec.Explicit.Has(resource.Walltime):
		return model.Errorf(model.WhileRunning, "walltime cannot be unset")
	case longer && !c.requester.Operator:
		return model.Errorf(model.Forbidden, "only an operator may give a running job more time")
	}
	return nil
}
