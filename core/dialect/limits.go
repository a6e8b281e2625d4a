package dialect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// limitAttribute is a name under which limits are set.
type limitAttribute struct {
	name      string
	appliesTo model.CountedJobs
	// entityKind is whom the limit is on, for an attribute that takes a plain number, as in TORQUE. It is empty for
	// one that takes entries such as [u:bob=2], as in OpenPBS.
	entityKind model.EntityKind
	meaning    string
}

// limitAttributes lists the limits of queues and the server.
var limitAttributes = []limitAttribute{
	{"max_queuable", model.LiveJobs, model.Overall, "The most unfinished jobs in all."},
	{"max_user_queuable", model.LiveJobs, model.ByUser, "The most unfinished jobs for each user."},
	{"max_running", model.RunningJobs, model.Overall, "The most running jobs in all."},
	{"max_user_run", model.RunningJobs, model.ByUser, "The most running jobs for each user."},
	{"max_user_run_soft", model.RunningJobs, model.ByUser, "The soft form of `max_user_run`."},
	{"max_user_res", model.RunningJobs, model.ByUser, "The most of a resource in each user's running jobs."},
	{"max_user_res_soft", model.RunningJobs, model.ByUser, "The soft form of `max_user_res`."},
	{"max_group_run", model.RunningJobs, model.ByGroup, "The most running jobs for each group."},
	{"max_group_run_soft", model.RunningJobs, model.ByGroup, "The soft form of `max_group_run`."},
	{"max_group_res", model.RunningJobs, model.ByGroup, "The most of a resource in each group's running jobs."},
	{"max_group_res_soft", model.RunningJobs, model.ByGroup, "The soft form of `max_group_res`."},
	{"max_run", model.RunningJobs, "", "The most running jobs."},
	{"max_run_soft", model.RunningJobs, "", "The soft form of `max_run`."},
	{"max_run_res", model.RunningJobs, "", "The most of a resource in running jobs."},
	{"max_run_res_soft", model.RunningJobs, "", "The soft form of `max_run_res`."},
	{"max_queued", model.LiveJobs, "", "The most unfinished jobs."},
	{"max_queued_res", model.LiveJobs, "", "The most of a resource in unfinished jobs."},
	{"queued_jobs_threshold", model.PendingJobs, "", "The most jobs that have not started."},
	{"queued_jobs_threshold_res", model.PendingJobs, "", "The most of a resource in jobs not yet started."},
}

// schedulerLimitAttributes lists the limits that are kept in SchedulerLimits.
var schedulerLimitAttributes = []limitAttribute{
	{"max_idle", model.PendingJobs, "", "The most waiting jobs that may start or gain priority. 0 means no limit."},
	{"max_run_ps", model.RunningJobs, "", "The most processor-seconds that running jobs have left. 0 means no limit."},
	{"max_run_ps_soft", model.RunningJobs, "", "The soft form of `max_run_ps`."},
	{"max_run_pe", model.RunningJobs, "", "The most processor equivalents in running jobs. 0 means no limit."},
	{"max_run_pe_soft", model.RunningJobs, "", "The soft form of `max_run_pe`."},
}

// limitRows returns the attributes for the limits in a policy.
func limitRows[T any](policy func(*T) *api.Policy) []attribute[T] {
	var rows []attribute[T]
	for _, a := range limitAttributes {
		rows = append(rows, limitRow(a, func(object *T) *[]api.Limit { return &policy(object).Limits }))
	}
	for _, a := range schedulerLimitAttributes {
		rows = append(rows, limitRow(a, func(object *T) *[]api.Limit { return &policy(object).SchedulerLimits }))
	}
	return rows
}

// limitRow returns the attribute for one limit, which is kept in a list with others.
func limitRow[T any](a limitAttribute, list func(*T) *[]api.Limit) attribute[T] {
	return attribute[T]{
		name:         a.name,
		valueType:    a.valueType(),
		meaning:      a.meaning,
		hasResources: a.onResources(),
		show:         func(object *T) []Field { return a.show(api.ModelLimits(*list(object))) },
		edit: func(object *T, edit model.Edit, catalog resource.Catalog) error {
			limits, err := a.edit(api.ModelLimits(*list(object)), edit, catalog)
			if err != nil {
				return err
			}
			*list(object) = api.NewLimits(limits)
			return nil
		},
	}
}

func (a limitAttribute) valueType() ValueType {
	if a.entityKind == "" {
		return EntriesValue
	}
	return LimitValue
}

// onResources tells whether the attribute limits an amount of a resource, and not a number of jobs.
func (a limitAttribute) onResources() bool { return strings.Contains(a.name, "_res") }

func (a limitAttribute) show(limits []model.Limit) (fields []Field) {
	for _, limit := range limits {
		if limit.Attribute != a.name {
			continue
		}
		text := limit.Max.Text
		if a.entityKind == "" {
			name := cmp.Or(limit.Entity.Name, wildcard(limit.Entity.Kind))
			text = fmt.Sprintf("[%s:%s=%s]", limit.Entity.Kind, name, text)
		}
		if len(fields) == 0 || fields[len(fields)-1].Resource != limit.Max.Name {
			fields = append(fields, Field{Resource: limit.Max.Name, Setting: true})
		}
		fields[len(fields)-1].Items = append(fields[len(fields)-1].Items, text)
	}
	return fields
}

// wildcard returns OpenPBS's name for all entities of a kind.
func wildcard(kind model.EntityKind) string {
	if kind == model.Overall {
		return "PBS_ALL"
	}
	return "PBS_GENERIC"
}

// edit returns the limits that an edit makes of old, sorted by compareLimits.
func (a limitAttribute) edit(old []model.Limit, edit model.Edit, catalog resource.Catalog) ([]model.Limit, error) {
	counted, err := a.counted(edit, catalog)
	if err != nil {
		return nil, err
	}
	limits := slices.Clone(old)
	remove := func(entity *model.Entity) {
		limits = slices.DeleteFunc(limits, func(l model.Limit) bool {
			return l.Attribute == a.name && (edit.Resource == "" || l.Max.Name == counted.Name) &&
				(entity == nil || l.Entity == *entity)
		})
	}
	entries := []limitEntry{{model.Entity{Kind: a.entityKind}, edit.Value}}
	switch {
	case edit.Op == model.Unset:
		entries = nil
	case a.entityKind != "" && edit.Op != model.Assign:
		return nil, model.Errorf(model.BadValue, "can only be set with =, not with %s", edit.Op)
	case a.entityKind == "":
		entries, err = parseLimitEntries(edit.Value)
		if err != nil {
			return nil, err
		}
	}
	if edit.Op == model.Assign || edit.Op == model.Unset {
		remove(nil)
	}
	for _, entry := range entries {
		before := len(limits)
		remove(&entry.entity)
		if edit.Op == model.Remove && len(limits) == before {
			return nil, model.Errorf(model.BadValue, "%s is not in the list", edit.Value)
		}
		if edit.Op == model.Remove {
			continue
		}
		most, err := a.parseMax(counted, entry.value)
		if err != nil {
			return nil, err
		}
		limit := model.Limit{
			Attribute: a.name,
			AppliesTo: a.appliesTo,
			Soft:      strings.HasSuffix(a.name, "_soft"),
			Entity:    entry.entity,
			Max:       most,
		}
		at, _ := slices.BinarySearchFunc(limits, limit, compareLimits)
		limits = slices.Insert(limits, at, limit)
	}
	return limits, nil
}

// parseMax reads the maximum of one entry.
func (a limitAttribute) parseMax(counted resource.Definition, text string) (resource.Value, error) {
	most, err := counted.Type.Parse(cmp.Or(counted.Name, "jobs"), text)
	most.Name = counted.Name
	if err == nil && a.name == string(model.IdleJobs) && most.Amount > model.MaxIdleJobs {
		err = model.Errorf(model.BadValue, "must be at most %d, or 0 for no limit", model.MaxIdleJobs)
	}
	return most, err
}

func compareLimits(a, b model.Limit) int {
	return cmp.Or(cmp.Compare(a.Name(), b.Name()), a.Entity.Compare(b.Entity))
}

// counted returns the resource that an edit limits. For a limit on the number of jobs, that has no name.
func (a limitAttribute) counted(edit model.Edit, catalog resource.Catalog) (resource.Definition, error) {
	if edit.Resource == "" && a.onResources() && edit.Op != model.Unset {
		return resource.Definition{}, model.Errorf(model.BadSyntax, "needs a resource name after a dot")
	}
	if edit.Resource == "" {
		return resource.Definition{Type: resource.Long}, nil
	}
	d, err := catalog.Lookup(amountName(edit.Resource))
	if err != nil {
		return d, err
	}
	if !d.Counted() {
		return d, model.Errorf(model.BadValue,
			"%s is not counted; a limit takes ncpus, mem, ngpus, nodect or a resource with the flag n or q", d.Name)
	}
	return d, nil
}

// limitEntry is one entry such as [u:bob=2].
type limitEntry struct {
	entity model.Entity
	value  string
}

func parseLimitEntries(text string) (entries []limitEntry, err error) {
	if err := model.CheckText(text); err != nil {
		return nil, err
	}
	for item := range strings.SplitSeq(text, ",") {
		entry, ok := parseLimitEntry(item)
		if !ok {
			return nil, model.Errorf(model.BadValue,
				"%q is not like [u:bob=2], [g:PBS_GENERIC=8] or [o:PBS_ALL=20]; the letters are u, g, a, p, q and o",
				item)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// parseLimitEntry reads one entry. A wildcard becomes an entity without a name.
func parseLimitEntry(item string) (_ limitEntry, ok bool) {
	inner, opened := strings.CutPrefix(strings.TrimSpace(item), "[")
	inner, closed := strings.CutSuffix(inner, "]")
	letter, rest, _ := strings.Cut(inner, ":")
	name, value, _ := strings.Cut(rest, "=")
	name = strings.Trim(name, ` "'`)
	kind := model.EntityKind(strings.TrimSpace(letter))
	kinds := []model.EntityKind{
		model.ByUser, model.ByGroup, model.ByAccount, model.ByProject, model.ByQoS, model.Overall,
	}
	switch {
	case !opened, !closed, name == "", !slices.Contains(kinds, kind):
		return limitEntry{}, false
	case name == wildcard(kind):
		name = ""
	case kind == model.Overall, name == wildcard(model.Overall):
		return limitEntry{}, false
	}
	return limitEntry{entity: model.Entity{Kind: kind, Name: name}, value: strings.TrimSpace(value)}, true
}

// backfillDepthRow returns the attribute backfill_depth of a queue.
func backfillDepthRow() attribute[api.QueueStatus] {
	parse := func(text string) (int64, error) {
		depth, err := atLeast(0)(text)
		if err == nil && depth > model.MaxBackfillDepth {
			return 0, model.Errorf(model.BadValue, "must be at most %d", model.MaxBackfillDepth)
		}
		return depth, err
	}
	field := func(q *api.QueueStatus) **int64 { return &q.BackfillDepth }
	return optional("backfill_depth", field, decimal, parse).numeric().ofType(NumberValue).
		means("How many of the queue's waiting jobs get a backfill reservation. It overrides `purser.toml`.")
}
