package admit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"purser/core/admit/hooks"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

// These bound the tags that hooks put on a job.
const (
	maxTags      = 32
	maxTagLength = 256
)

// unstoredEnvironment takes the place of the hash of an environment that is not on disk yet.
const unstoredEnvironment = "draft"

// jobEditor answers the queries of one call of an admit handler. It applies each assignment only if that leaves the
// job valid.
type jobEditor struct {
	Admitter
	job     candidate
	context *hooks.Context
	// changed is true once an assignment has been applied.
	changed bool
	// variables names the variables that the handler has changed. Their values are hidden, as they may be secrets.
	variables []model.Difference
}

// luaJob returns the job as the handler sees it, with its assignments so far.
func (e *jobEditor) luaJob() *lua.Job {
	job := e.viewOf(e.job.currentJob())
	if e.job.environment != nil {
		job.Environment = unstoredEnvironment
	}
	return job
}

// answer is the lua.Host of the call.
func (e *jobEditor) answer(q lua.Query) (lua.Answer, error) {
	switch q.Kind {
	case lua.AskJob:
		return lua.Answer{Job: e.luaJob()}, nil
	case lua.SetField, lua.SetResource, lua.SetTag, lua.SetVariable,
		lua.SetChunkCount, lua.SetChunkProperties, lua.SetChunkResource:
		return lua.Answer{}, e.assign(q)
	case lua.AskScript:
		// The script of a submission has no hash yet.
		if q.Subject == "" {
			return lua.Answer{Script: e.job.script}, nil
		}
	case lua.AskEnvironment:
		// The subject is empty for ctx.old while a submission is routed, which has no environment on disk either.
		if q.Subject == unstoredEnvironment || q.Subject == "" {
			return lua.Answer{Words: e.job.environment.Entries()}, nil
		}
		// The handler sees no id for a finished job that is replayed, but the look-up needs one.
		q.Name = cmp.Or(q.Name, e.job.job.ID.String())
	}
	return e.context.Answer(q)
}

// assign applies one assignment to a copy of the job, and keeps the copy if it is valid. An assignment that can no
// longer take effect in a running job is ignored.
func (e *jobEditor) assign(q lua.Query) error {
	c := e.job
	isFieldOrResource := q.Kind == lua.SetField || q.Kind == lua.SetResource
	tooLate := q.Kind != lua.SetTag && (!isFieldOrResource || !slices.Contains(alterableWhileRunning, q.Name))
	if c.running() && tooLate {
		return nil
	}
	if err := e.set(&c, q); err != nil {
		return err
	}
	if err := checkOptions(&c.spec.Options); err != nil {
		return err
	}
	if err := e.checkChangedSizes(&c); err != nil {
		return err
	}
	if err := e.applyDefaults(&c); err != nil {
		return err
	}
	// Another part of the request may override the assignment, which must not fail silently.
	if q.Kind == lua.SetField && q.Name == "exclusive" && c.spec.Request.Exclusive != c.spec.Exclusive {
		return errors.New("place, naccesspolicy or size makes the job exclusive; " +
			"change that resource in job.resources, or reject the job")
	}
	if err := e.checkChunkAssigned(&c, q); err != nil {
		return err
	}
	if isFieldOrResource {
		c.hookAssigned = append(slices.Clip(c.hookAssigned), q.Name)
	}
	c.spec.NoRerun = c.spec.NoRerun || c.spec.Interactive
	e.job = c
	e.changed = true
	return nil
}

func (e *jobEditor) set(c *candidate, q lua.Query) error {
	switch q.Kind {
	case lua.SetField:
		return setField(&c.spec.Options, q.Name, q.Value)
	case lua.SetResource:
		return e.setResource(c, q.Name, q.Value)
	case lua.SetTag:
		return setTag(&c.spec, q.Name, q.Value)
	case lua.SetChunkCount, lua.SetChunkProperties, lua.SetChunkResource:
		return e.setChunk(c, q)
	}
	return e.setVariable(c, q.Name, q.Value)
}

// setField sets an option, and checks the type of its value. Only the account and the project may be empty or nil.
func setField(o *model.Options, field string, value model.StoreValue) error {
	wanted := model.TextValue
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
		o.Priority = int(min(max(value.Number, math.MinInt32), math.MaxInt32))
		wanted = model.NumberValue
		if float64(o.Priority) != value.Number {
			return fmt.Errorf("job.priority takes a whole number from -1024 to 1023, not %s", value)
		}
	case "rerunnable":
		o.NoRerun = value.Number == 0
		wanted = model.BoolValue
	case "exclusive":
		o.Exclusive = value.Number != 0
		wanted = model.BoolValue
	}
	optional := field == "account" || field == "project"
	rightKind := value.Kind == wanted || optional && value.Kind == ""
	missing := wanted == model.TextValue && value.Text == "" && !optional
	if !rightKind || missing || !utf8.ValidString(value.Text) {
		return fmt.Errorf("job.%s takes a %s, not %q", field, wanted, cmp.Or(value.String(), "nil"))
	}
	return nil
}

// setResource sets a resource, or unsets it for nil. A hook may set resources that users may not, but not those that
// are only ever computed.
func (e *jobEditor) setResource(c *candidate, name string, value model.StoreValue) error {
	spec := &c.spec
	switch name {
	case resource.NodeCount, resource.CoreCount:
		return fmt.Errorf("%s is computed from the request; set nodes or select instead", name)
	case resource.MemLimit:
		return fmt.Errorf("%s is computed from resources_max; set mem or vmem instead", name)
	case resource.GPUs:
		spec.Explicit = spec.Explicit.Without(resource.TorqueGPUs)
	}
	if value.Kind == "" {
		spec.Explicit = spec.Explicit.Without(name)
		return nil
	}
	// If the job kept its memory per core as well, the larger of the two would count.
	if name == resource.Mem {
		spec.Explicit = spec.Explicit.Without(resource.MemPerCore)
	}
	parsed, err := hooks.ResourceValue(e.State.Catalog, name, value)
	if err != nil {
		return err
	}
	// An equal amount in another unit is no change.
	if old := spec.Explicit.Get(name); old.Name != "" && parsed.Type.Numeric() && old.Amount == parsed.Amount {
		return nil
	}
	layout := spec.Explicit.Layout().Name
	keepLayout := slices.Contains(spec.SetByUser, layout) || c.setByHook(layout)
	spec.Explicit, err = e.rules(spec.Queue).Change(spec.Explicit, resource.List{parsed}, keepLayout)
	return err
}

// setTag sets a tag, or removes it for nil.
func setTag(spec *model.Spec, name string, value model.StoreValue) error {
	spec.Tags = spec.Tags.Without(name)
	if value.Kind == "" {
		return nil
	}
	spec.Tags = spec.Tags.With(resource.Value{Name: name, Type: resource.String, Text: value.String()})
	slices.SortFunc(spec.Tags, func(a, b resource.Value) int { return cmp.Compare(a.Name, b.Name) })
	validText := value.String() != "" && len(value.Text) <= maxTagLength && utf8.ValidString(value.Text)
	if !resource.ValidLabel(name) || !validText || len(spec.Tags) > maxTags {
		const rule = "a job may have %d tags; a tag's name uses letters, digits, _, . " +
			"and -, and its value has 1 to %d bytes"
		return fmt.Errorf(rule, maxTags, maxTagLength)
	}
	return model.CheckText(value.Text)
}

// setVariable sets an environment variable, or unsets it for nil.
func (e *jobEditor) setVariable(c *candidate, name string, value model.StoreValue) error {
	if err := e.loadEnvironment(c); err != nil {
		return err
	}
	changed, err := c.environment.With(name, value)
	if err != nil || string(changed) == string(c.environment) {
		return err
	}
	c.environment = changed
	change := model.Difference{Field: "env." + name, To: "(hidden)"}
	if value.Kind == "" {
		change = model.Difference{Field: "env." + name, From: "(hidden)"}
	}
	e.variables = slices.DeleteFunc(e.variables, func(d model.Difference) bool { return d.Field == change.Field })
	e.variables = append(e.variables, change)
	return nil
}
