package admit

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
)

// Alter admits a job once more, with some changes. The command is stale if the job changes meanwhile.
func (g Gate) Alter(asker Asker, owner model.Person, job *model.Job, a *api.Alteration) (state.Command, model.Blobs, error) {
	t := ticketOf(job, asker, owner)
	err := g.checkAlterable(asker, job, a)
	if err == nil {
		err = g.applyAlteration(&t, a)
	}
	if err == nil {
		t, err = g.enter(t, t.spec.Queue)
	}
	if err != nil {
		return state.Command{}, nil, err
	}
	command, blobs := g.amendment(t)
	amend := command.Amend
	if a.Parents != nil {
		amend.Parents = &state.Submit{}
		if err := g.settleDependencies(amend.Parents, &api.Submission{Depends: a.Parents.Depends, Awaits: a.Parents.Awaits}); err != nil {
			return state.Command{}, nil, err
		}
	}
	if amend.SlotLimit, amend.Comment = a.SlotLimit, cmp.Or(amend.Comment, a.Comment); a.Holds != nil {
		if amend.Hold, amend.Release = amend.Hold|*a.Holds, model.UserHold; asker.Operator {
			amend.Release |= model.SystemHold | model.OtherHold
		}
	}
	if !changes(amend, job) {
		return state.Command{}, nil, noChange(job, a)
	}
	return command, blobs, nil
}

// changes tells whether a command would leave a job any different.
func changes(amend *state.Amend, job *model.Job) bool {
	spec, old, parents := amend.Spec, job.Spec, amend.Parents
	switch {
	case len(spec.Differences(old)) > 0, spec.Environment != old.Environment, spec.Extension != old.Extension:
		return true
	case spec.Shape != old.Shape, !slices.Equal(spec.Resources, old.Resources):
		// The site's defaults have changed since the job was admitted.
		return true
	case job.WaitUntil != 0 && job.WaitUntil != old.NotBefore:
		// Any alteration lifts a postponement.
		return true
	case amend.Comment != nil && *amend.Comment != job.Comment:
		return true
	case parents != nil && (parents.Awaits != job.Awaits || !slices.Equal(parents.Depends, job.Depends)):
		return true
	case job.Array == nil:
		return job.Holds&^amend.Release|amend.Hold != job.Holds
	case amend.SlotLimit != nil && *amend.SlotLimit != model.Or(-1, job.Array.Limit):
		return true
	}
	array := *job.Array
	released := array.SetHolds(array.Pending, amend.Release&^amend.Hold, false)
	return released || array.SetHolds(array.Pending, amend.Hold, true)
}

func noChange(job *model.Job, a *api.Alteration) error {
	if a.Queue != nil && *a.Queue == job.Spec.Queue {
		return model.Errorf(model.NoChange, "the job is already in queue %s", job.Spec.Queue)
	}
	if statuses := job.HoldStatuses(); a.Holds != nil && len(statuses) > 0 {
		return model.Errorf(model.NoChange, "nothing would change: the job is %s", statuses[len(statuses)-1])
	}
	return model.Errorf(model.NoChange,
		"nothing would change: the job has those values already, or a hook has put its own back")
}

func (g Gate) amendment(t ticket) (state.Command, model.Blobs) {
	blobs := model.Blobs{}
	if t.environment != nil {
		t.spec.Environment = blobs.Add(t.environment)
	}
	amend := &state.Amend{Settings: g.State.Revisions.Settings, Job: t.stored.ID, Read: state.VersionOf(t.stored), Spec: t.finalSpec(), Hold: t.holds, Trace: t.trace}
	amend.HoldReason = t.holdReason
	if t.comment != "" {
		amend.Comment = &t.comment
	}
	return state.Command{Amend: amend, Txn: t.txn}, blobs
}

func (g Gate) checkAlterable(asker Asker, job *model.Job, a *api.Alteration) error {
	switch holds := model.Or(0, a.Holds); {
	case !asker.Operator && asker.User != job.Spec.Owner:
		return state.ErrNotOwner
	case job.Phase == model.Done:
		return state.ErrFinished
	case job.Phase == model.Closing || job.Phase == model.Active && a.Queue != nil || job.Array != nil && len(job.Array.Pending) == 0:
		return model.Errorf(model.WrongState, "the job is %s", job.State())
	case g.State.Jobs.Get(job.ID) == nil:
		return model.Errorf(model.WholeArray, "the members that have not started change together; name %d[]", job.ID.Seq)
	case a.Parents != nil && job.Phase != model.Pending:
		return model.Errorf(model.WhileRunning, "depend")
	case a.Parents != nil && (len(a.Parents.Depends) > g.Config.Limits.Dependencies || slices.ContainsFunc(a.Parents.Depends, func(d model.DependencyRef) bool { return d.Before })):
		return model.Errorf(model.BadDependency, "an alteration takes up to %d of the after conditions, and on:N", g.Config.Limits.Dependencies)
	case a.SlotLimit != nil && (job.Array == nil || *a.SlotLimit < 0):
		return model.Errorf(model.NotAnArray, "a slot limit is a number, and goes with a whole array")
	case !asker.Operator && (holds&^model.UserHold != 0 || a.Comment != nil) || holds&^model.ManualHolds != 0:
		return model.Errorf(model.Forbidden, "only an operator may set the comment, or a hold other than u")
	}
	return model.CheckText(model.Or("", a.Comment))
}

func assign[T any](t *ticket, field string, target, value *T) {
	if value != nil {
		if *target = *value; field != "" {
			t.choose(field)
		}
	}
}

func (g Gate) applyAlteration(t *ticket, a *api.Alteration) error {
	spec := &t.spec
	if a.Name != nil {
		spec.Stem = cmp.Or(spec.Stem, spec.Name)
	}
	if a.Umask != nil {
		spec.Umask = a.Umask
	}
	if a.Group != nil {
		spec.Group, spec.GroupChosen = t.owner.Group, true
	}
	assign(t, "name", &spec.Name, a.Name)
	assign(t, "exclusive", &spec.Exclusive, a.Exclusive)
	assign(t, "", &spec.StageIn, a.StageIn)
	assign(t, "", &spec.StageOut, a.StageOut)
	assign(t, "queue", &spec.Queue, a.Queue)
	assign(t, "account", &spec.Account, a.Account)
	assign(t, "project", &spec.Project, a.Project)
	assign(t, "priority", &spec.Priority, a.Priority)
	assign(t, "rerunnable", &spec.NoRerun, a.NoRerun)
	assign(t, "", &spec.NotBefore, a.NotBefore)
	for target, value := range map[*string]*string{&spec.Stdout: a.Stdout, &spec.Stderr: a.Stderr, &spec.Join: a.Join, &spec.Keep: a.Keep, &spec.Shell: a.Shell,
		&spec.Discard: a.Discard, &spec.Extension: a.Extension, &spec.MailPoints: a.MailPoints, &spec.MailUsers: a.MailUsers} {
		assign(t, "", target, value)
	}
	spec.NoRerun, spec.Name = spec.NoRerun || spec.Interactive, cmp.Or(spec.Name, "none")
	if err := cmp.Or(g.alterResources(t, a.Resources), g.alterVariables(t, a.Variables), checkOptions(&spec.Options), g.alterStages(spec, a),
		g.checkSizes(&api.Submission{Options: model.Options{Name: spec.Name}, Environment: t.environment})); err != nil {
		return err
	}
	step := model.Step{By: t.asker.User, Changes: spec.Differences(t.stored.Spec)}
	if a.Holds != nil {
		step.Changes = append(step.Changes, model.Difference{Field: "holds", To: a.Holds.String()})
	}
	if a.Parents != nil {
		step.Changes = append(step.Changes, model.Difference{Field: "depend", To: model.Plural(len(a.Parents.Depends)+a.Parents.Awaits, "job")})
	}
	if a.SlotLimit != nil {
		step.Changes = append(step.Changes, model.Difference{Field: "slot_limit", To: strconv.Itoa(*a.SlotLimit)})
	}
	if step.Text = "altered"; a.Queue != nil {
		step.Text, t.action = "moved", moving
	}
	t.note(step)
	t.held, t.waiting = t.stored.State() == model.Held, spec.NotBefore > g.Now
	return nil
}

// alterStages leaves alone those that were good when the job was submitted.
func (g Gate) alterStages(spec *model.Spec, a *api.Alteration) error {
	if a.StageIn == nil && a.StageOut == nil {
		return nil
	}
	return g.settleStages(spec)
}

// alterResources unsets the resources that have no value, and sets the others.
func (g Gate) alterResources(t *ticket, items []model.ResourceText) error {
	if len(items) == 0 {
		return nil
	}
	spec, rules := &t.spec, g.rules(t.spec.Queue)
	before, given := spec.Given, spec.Given
	var assigned []model.ResourceText
	for _, item := range items {
		d, err := g.State.Catalog.Lookup(item.Name)
		switch {
		case err != nil:
			return err
		case d.Restricted():
			return model.Errorf(model.ReadOnly, "%s cannot be asked for directly", d.Name)
		case item.Value == "":
			given = given.Without(d.Name)
		default:
			assigned = append(assigned, item)
		}
	}
	values, err := g.parse(spec, assigned)
	if err != nil {
		return err
	}
	if values.Has(resource.Select) {
		given = rules.BeforeNewSelect(given)
	}
	spec.Given, err = rules.Change(given, values, slices.Contains(spec.Chosen, given.Layout().Name))
	if err != nil {
		// What a hook or a routing queue added gives way to the user's own words. Hooks then have their say again.
		given = slices.DeleteFunc(slices.Clone(given), func(v resource.Value) bool {
			return resource.Locates(v.Name) && !slices.Contains(spec.Chosen, v.Name)
		})
		spec.Given, err = rules.Change(given, values, true)
	}
	spec.Chosen = slices.DeleteFunc(slices.Clone(spec.Chosen), func(name string) bool {
		return before.Has(name) && !spec.Given.Bounded().Has(name)
	})
	for _, value := range values.Bounded() {
		t.choose(value.Name)
	}
	return err
}

func (g Gate) alterVariables(t *ticket, variables model.Environment) error {
	if len(variables) == 0 {
		return nil
	} else if t.asker.User != t.spec.Owner && !t.asker.Manager {
		return model.Errorf(model.Forbidden, "only the owner or a manager may change a job's variables")
	}
	err := g.loadEnvironment(t)
	t.environment = model.NewEnvironment(t.environment.Entries(), variables.Entries())
	return err
}

// liveFields can still take effect in a running job.
var liveFields = []string{"name", "priority", "rerunnable", "mail_points", "mail_users", resource.Walltime}

// checkRunning lets through only what can still take effect. An operator may pass the bounds on walltime.
func (g Gate) checkRunning(t ticket, queue *model.Queue) error {
	old := t.stored.Spec
	for _, change := range t.spec.Differences(old) {
		if !slices.Contains(liveFields, change.Field) && !strings.HasPrefix(change.Field, "tags.") {
			return model.Errorf(model.WhileRunning, "%s", change.Field)
		}
	}
	switch longer := cmp.Or(t.spec.Walltime(), math.MaxInt64) > cmp.Or(old.Walltime(), math.MaxInt64); {
	case t.environment != nil && model.HashOf(t.environment) != old.Environment:
		return model.Errorf(model.WhileRunning, "variables")
	case old.Given.Has(resource.Walltime) && !t.spec.Given.Has(resource.Walltime):
		return model.Errorf(model.WhileRunning, "walltime cannot be unset")
	case longer && !t.asker.Operator:
		return model.Errorf(model.Forbidden, "only an operator may give a running job more time")
	}
	return SetShape(&t.spec, queue)
}
