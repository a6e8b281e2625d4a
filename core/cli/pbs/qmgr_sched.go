package pbs

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/hint"
)

// schedKey returns the key of [scheduler] that does the job of an attribute of OpenPBS's scheduler. It is empty if
// there is none.
func schedKey(attribute string) string {
	switch attribute {
	case "preempt_queue_prio", "preempt_order":
		return attribute
	case "preempt_prio":
		return "preempt_over_soft_limit"
	case "do_not_span_psets":
		return "node_set_policy"
	}
	return ""
}

// obsoleteOnSched names the attributes of OpenPBS's scheduler that mean nothing here.
const obsoleteOnSched = `sched_host sched_port sched_cycle_length sched_priv sched_log sched_user
	sched_preempt_enforce_resumption throughput_mode job_run_wait partition scheduler_iteration state preempt_sort
	log_events server_dyn_res_alarm opt_backfill_fuzzy attr_update_period pbs_version comment`

func isObsoleteOnSched(attribute string) bool {
	return slices.Contains(strings.Fields(obsoleteOnSched), attribute)
}

// sched returns the one scheduler, with the attributes that a statement names.
func (m *qmgrSession) sched(c model.Change) ([]object, error) {
	if len(c.Edits) == 1 && c.Edits[0].FullName() == "default" {
		c.Edits = nil
	}
	if len(c.Names) > 0 {
		return nil, model.Errorf(model.BadValue,
			"the only scheduler is default; tie nodes to queues with their queue attribute")
	}
	fields, err := m.schedFields()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, field := range fields {
		names = append(names, field.Name)
	}
	for _, edit := range c.Edits {
		name := strings.ToLower(edit.Attribute)
		if !slices.Contains(names, name) && !isObsoleteOnSched(name) && schedKey(name) == "" {
			return nil, model.Errorf(model.UnknownAttribute,
				"%s: no such attribute%s", edit.Attribute, hint.DidYouMean(name, names))
		}
	}
	fields = slices.DeleteFunc(fields, func(field dialect.Field) bool {
		namesField := func(e model.Edit) bool { return strings.EqualFold(e.Attribute, field.Name) }
		return field.Text() == "" || len(c.Edits) > 0 && !slices.ContainsFunc(c.Edits, namesField)
	})
	return []object{{name: "default", fields: fields}}, nil
}

// schedFields returns OpenPBS's attributes of a scheduler, and then the other keys of [scheduler] that are not in a
// table of their own. Some may be empty.
func (m *qmgrSession) schedFields() ([]dialect.Field, error) {
	server, err := m.Client.Status()
	if err != nil {
		return nil, err
	}
	settings, err := m.Client.Scheduler()
	if err != nil {
		return nil, err
	}
	policy, err := config.ReadScheduler(settings.TOML)
	if err != nil {
		return nil, err
	}
	order := ""
	for _, method := range policy.PreemptOrder {
		order += strings.ToUpper(string(method[:1]))
	}
	fields := []dialect.Field{
		{Name: "sched_host", Items: []string{server.Name}},
		{Name: "scheduling", Items: []string{resource.FormatBool(server.Scheduling)}, Setting: true},
		{Name: "state", Items: []string{"idle"}},
		{Name: "preempt_order", Items: []string{order}},
		{Name: "do_not_span_psets", Items: []string{resource.FormatBool(policy.NodeSetPolicy == config.RequireSet)}},
	}
	fromTOML := strings.NewReplacer(`"`, "", "[", "", "]", "", ", ", ",")
	for _, setting := range policy.Settings() {
		if len(setting.Key) != 2 {
			continue
		}
		name := setting.Key[1]
		if !slices.ContainsFunc(fields, func(field dialect.Field) bool { return field.Name == name }) {
			fields = append(fields, dialect.Field{Name: name, Items: []string{fromTOML.Replace(setting.Value)}})
		}
	}
	return fields, nil
}

// changeSched runs a statement that changes the scheduler, so that a dump from OpenPBS loads. The policy is in a file
// that only root may write, so every attribute but scheduling is skipped with a notice.
func (m *qmgrSession) changeSched(c *model.Change) error {
	if c.Verb == model.Delete {
		return model.Errorf(model.BadValue, "the scheduler is part of the head; set server scheduling = False stops it")
	}
	if _, err := m.sched(model.Change{Kind: pbstext.SchedKind, Names: c.Names, Edits: c.Edits}); err != nil {
		return err
	}
	if c.Verb == model.Create {
		m.notice("sched default already exists")
	}
	var own []model.Edit
	for _, edit := range c.Edits {
		name := strings.ToLower(edit.Attribute)
		switch {
		case name == "scheduling":
			own = append(own, edit)
		case isObsoleteOnSched(name):
			m.notice("%s has no effect in Purser; skipped", edit.Attribute)
		default:
			key := cmp.Or(schedKey(name), name)
			m.notice("%s is set in [scheduler] of purser.toml, as %s; skipped", edit.Attribute, key)
		}
	}
	if own == nil {
		return nil
	}
	return m.change(model.Change{Verb: model.Set, Kind: model.ServerKind, Edits: own})
}
