package admit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/model"
	"purser/core/resource"
	"purser/core/state"
	"purser/lua"
)

const maxTags = 32

func (g Gate) withoutHooks() Gate {
	g.Hooks, g.unhooked = nil, true
	return g
}

// facts hides the id of a job that has none yet.
func (t *ticket) facts(job *model.Job) *lua.Job {
	if job == nil {
		return nil
	}
	facts := lua.JobOf(job)
	if t.stored == nil {
		facts.ID = ""
	}
	return &facts
}

// consult calls each admit hook in turn, with the job as the one before left it.
func (g Gate) consult(t ticket) (ticket, error) {
	for _, number := range g.Hooks.For(model.OnAdmit) {
		handler := g.Hooks.Handlers[number]
		e := &editor{Gate: g, t: t, desk: &hooks.Desk{Outside: g.Outside, State: g.State, Now: g.Now, Txn: t.txn}}
		result := g.Call(e.desk, lua.Call{Handler: number, Job: e.facts(), Old: t.facts(t.old), Action: t.action, By: t.asker.User, Manager: t.asker.Manager}, e.answer)
		step := model.Step{By: handler.Place, Hook: true, Admitting: t.stored == nil}
		switch t.log = append(slices.Clip(t.log), result.Log...); {
		case result.Error != "" && handler.Strict && (result.Interrupted || e.unanswered):
			return t, model.Errorf(model.Unavailable, "the site's policy cannot be asked now: %s", result.Error)
		case result.Error != "" && handler.Strict:
			return t, model.Errorf(model.Rejected, "the site's policy has failed: %s", result.Error)
		case result.Verdict == lua.Reject:
			return t, model.Errorf(model.Rejected, "%s", result.Reason)
		case result.Error != "":
			step.Text = "skipped: " + result.Error
			t.note(step)
			continue
		}
		if e.edited {
			step.Changes = append(e.t.spec.Differences(&t.spec), e.variables...)
		}
		e.t.log, e.t.txn = t.log, e.desk.Txn
		t = e.t
		var said []string
		for _, warning := range result.Warnings {
			t.warn(warning)
			said = append(said, "warned: "+warning)
		}
		if result.Verdict == lua.Hold {
			t.holds, t.comment = model.HookHold, state.HeldBecause+result.Reason
			t.holdReason = &model.HoldReason{Holds: model.HookHold, By: handler.Place, Text: result.Reason}
			said = append(said, "held: "+result.Reason)
		}
		if step.Text = strings.Join(said, "; "); step.Text != "" || len(step.Changes) > 0 {
			t.note(step)
		}
	}
	return t, nil
}

// editor makes one handler's changes, each only if it leaves the job valid.
type editor struct {
	Gate
	t      ticket
	desk   *hooks.Desk
	edited bool
	// unanswered is true if the handler has asked something that the head could not find out for now.
	unanswered bool
	// variables names those that it has changed. Their values are the owner's secret.
	variables []model.Difference
}

// drafted stands for an environment that is not yet on disk.
const drafted = "draft"

func (e *editor) facts() *lua.Job {
	facts := e.t.facts(e.t.view())
	if e.t.environment != nil {
		facts.Environment = drafted
	}
	return facts
}

func (e *editor) answer(q lua.Question) (_ lua.Answer, err error) {
	t := e.t
	if t.running() && (q.Topic == lua.SetVariable || (q.Topic == lua.SetField || q.Topic == lua.SetResource) && !slices.Contains(liveFields, q.Name)) {
		return lua.Answer{}, nil
	}
	switch q.Topic {
	case lua.AskJob:
		return lua.Answer{Job: e.facts()}, nil
	case lua.SetField:
		err = setField(&t.spec.Options, q.Name, q.Value)
	case lua.SetResource:
		err = e.setResource(&t, q.Name, q.Value)
	case lua.SetTag:
		err = setTag(&t.spec, q.Name, q.Value)
	case lua.SetVariable:
		err = e.setVariable(&t, q.Name, q.Value)
	default:
		// The job before a move within one submission has no environment on disk either.
		if q.Topic == lua.AskEnvironment && (q.Subject == drafted || q.Subject == "") {
			return lua.Answer{Words: t.environment.Entries()}, nil
		} else if q.Topic == lua.AskEnvironment {
			// A finished job that is rehearsed shows the hook no id.
			q.Name = cmp.Or(q.Name, t.job.ID.String())
		}
		answer, err := e.desk.Answer(q)
		e.unanswered = e.unanswered || model.HasCode(err, model.Unavailable)
		return answer, err
	}
	if err == nil {
		err = cmp.Or(checkOptions(&t.spec.Options), e.checkSizes(&api.Submission{Options: model.Options{Name: t.spec.Name}, Environment: t.environment}), e.settle(&t))
	}
	if err = cmp.Or(err, checkEffect(&t.spec, q)); err != nil {
		return lua.Answer{}, err
	}
	if q.Topic == lua.SetField || q.Topic == lua.SetResource {
		t.assigned = append(slices.Clip(t.assigned), q.Name)
	}
	t.spec.NoRerun = t.spec.NoRerun || t.spec.Interactive
	e.t, e.edited = t, true
	return lua.Answer{}, nil
}

// checkEffect finds an assignment that another part of the request outweighs.
func checkEffect(spec *model.Spec, q lua.Question) error {
	if q.Topic == lua.SetField && q.Name == "exclusive" && spec.Request.Exclusive != spec.Exclusive {
		return errors.New("the job is exclusive by its place, naccesspolicy or size; change that in job.resources, or reject it")
	}
	return nil
}

func setField(o *model.Options, field string, value model.Datum) error {
	wanted := model.TextDatum
	switch field {
	case "name":
		o.Name = value.Text
	case "queue":
		o.Queue = value.Text
	case "account":
		o.Account = value.Text
	case "project":
		o.Project = value.Text
	case "priority":
		if o.Priority, wanted = int(min(max(value.Number, math.MinInt32), math.MaxInt32)), model.NumberDatum; float64(o.Priority) != value.Number {
			return fmt.Errorf("job.priority takes a whole number from -1024 to 1023, not %s", value)
		}
	case "rerunnable":
		o.NoRerun, wanted = value.Number == 0, model.BoolDatum
	case "exclusive":
		o.Exclusive, wanted = value.Number != 0, model.BoolDatum
	}
	optional := field == "account" || field == "project"
	if value.Kind != wanted && (value.Kind != "" || !optional) || wanted == model.TextDatum && value.Text == "" && !optional || !utf8.ValidString(value.Text) {
		return fmt.Errorf("job.%s takes a %s, not %q", field, wanted, cmp.Or(value.String(), "nil"))
	}
	return nil
}

// setResource lets a hook set what users may not, but not what is only ever worked out.
func (g Gate) setResource(t *ticket, name string, value model.Datum) error {
	spec := &t.spec
	switch name {
	case resource.NodeCount, resource.CoreCount:
		return fmt.Errorf("%s follows from the rest; set nodes or select", name)
	case resource.MemLimit:
		return fmt.Errorf("%s follows from resources_max; set mem or vmem", name)
	case resource.GPUs:
		spec.Given = spec.Given.Without(resource.TorqueGPUs)
	}
	if value.Kind == "" {
		spec.Given = spec.Given.Without(name)
		return nil
	}
	// The larger of the two would count.
	if name == resource.Mem {
		spec.Given = spec.Given.Without(resource.MemPerCore)
	}
	parsed, err := hooks.ResourceValue(g.State.Catalog, name, value)
	if err != nil {
		return err
	}
	// An equal amount in another unit is no change.
	if old := spec.Given.Get(name); old.Name != "" && parsed.Type.Numeric() && old.Amount == parsed.Amount {
		return nil
	}
	layout := spec.Given.Layout().Name
	keepLayout := slices.Contains(spec.Chosen, layout) || t.setByHook(layout)
	spec.Given, err = g.rules(spec.Queue).Change(spec.Given, resource.List{parsed}, keepLayout)
	return err
}

func setTag(spec *model.Spec, name string, value model.Datum) error {
	const maxTag = 256
	if spec.Tags = spec.Tags.Without(name); value.Kind == "" {
		return nil
	}
	spec.Tags = spec.Tags.With(resource.Value{Name: name, Type: resource.String, Text: value.String()})
	slices.SortFunc(spec.Tags, func(a, b resource.Value) int { return cmp.Compare(a.Name, b.Name) })
	if !resource.ValidLabel(name) || len(spec.Tags) > maxTags || value.String() == "" || len(value.Text) > maxTag || !utf8.ValidString(value.Text) {
		return fmt.Errorf("a job has up to %d tags, each a name of letters, digits, _, . and -, and a text of 1 to %d bytes", maxTags, maxTag)
	}
	return model.CheckText(value.Text)
}

// loadEnvironment makes the job's variables the ticket's to change.
func (g Gate) loadEnvironment(t *ticket) error {
	if t.environment != nil {
		return nil
	}
	stored, err := g.Environment(t.job.ID, t.spec.Environment)
	t.environment = append(model.Environment{}, stored...)
	return err
}

func (e *editor) setVariable(t *ticket, name string, value model.Datum) error {
	if err := e.loadEnvironment(t); err != nil {
		return err
	}
	changed, err := t.environment.With(name, value)
	if err != nil || string(changed) == string(t.environment) {
		return err
	}
	change := model.Difference{Field: "env." + name, To: "(hidden)"}
	if t.environment = changed; value.Kind == "" {
		change.From, change.To = change.To, ""
	}
	e.variables = append(slices.DeleteFunc(e.variables, func(d model.Difference) bool { return d.Field == change.Field }), change)
	return nil
}
