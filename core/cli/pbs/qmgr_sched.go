package pbs

import (
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

// schedKeys gives the key of [scheduler] for those attributes of OpenPBS's scheduler that have one.
var schedKeys = map[string]string{"preempt_queue_prio": "preempt_queue_prio", "preempt_order": "preempt_order",
	"preempt_prio": "preempt_over_soft_limit", "do_not_span_psets": "node_set_policy"}

const obsoleteOnSched = `sched_host sched_port sched_cycle_length sched_priv sched_log sched_user sched_preempt_enforce_resumption throughput_mode job_run_wait
	partition scheduler_iteration state preempt_sort log_events server_dyn_res_alarm opt_backfill_fuzzy attr_update_period pbs_version comment`

func checkSched(names []string) error {
	if len(names) > 0 {
		return model.Errorf(model.BadValue, "the only scheduler is default; tie nodes to queues with their queue attribute")
	}
	return nil
}

// sched has OpenPBS's attributes, and then the other keys of [scheduler] that are not in a table.
func (m *manager) sched(c model.Change) ([]object, error) {
	if len(c.Edits) == 1 && c.Edits[0].FullName() == "default" {
		c.Edits = nil
	}
	if err := checkSched(c.Names); err != nil {
		return nil, err
	}
	server, err := m.Client.Status()
	if err != nil {
		return nil, err
	}
	settings, err := m.Client.Scheduler()
	if err != nil {
		return nil, err
	}
	policy, err := config.ReadScheduler(settings.TOML)
	var fields []model.Field
	var names []string
	add := func(name, value string, setting bool) {
		if names = append(names, name); value != "" && (len(c.Edits) == 0 || slices.ContainsFunc(c.Edits, func(e model.Edit) bool { return strings.EqualFold(e.Attribute, name) })) {
			fields = append(fields, model.Field{Name: name, Items: []string{value}, Setting: setting})
		}
	}
	order := ""
	for _, method := range policy.PreemptOrder {
		order += strings.ToUpper(string(method[:1]))
	}
	add("sched_host", server.Name, false)
	add("scheduling", resource.FormatBool(server.Scheduling), true)
	add("state", "idle", false)
	add("preempt_order", order, false)
	add("do_not_span_psets", resource.FormatBool(policy.NodeSetPolicy == config.RequireSet), false)
	for _, setting := range policy.Settings() {
		if len(setting.Key) == 2 && !slices.Contains(names, setting.Key[1]) {
			add(setting.Key[1], strings.NewReplacer(`"`, "", "[", "", "]", "", ", ", ",").Replace(setting.Value), false)
		}
	}
	for _, edit := range c.Edits {
		if name := strings.ToLower(edit.Attribute); !slices.Contains(names, name) && !slices.Contains(strings.Fields(obsoleteOnSched), name) && schedKeys[name] == "" {
			return nil, model.Errorf(model.UnknownAttribute, "%s: no such attribute; the nearest is %s", edit.Attribute, resource.Nearest(name, names))
		}
	}
	return []object{{"default", fields}}, err
}

// changeSched lets a dump load. The policy is in a file that only root may write, so all but scheduling is skipped with a notice.
func (m *manager) changeSched(c *model.Change) error {
	if c.Verb == model.Delete {
		return model.Errorf(model.BadValue, "the scheduler is part of the head; set server scheduling = False stops it")
	} else if _, err := m.sched(model.Change{Kind: pbstext.SchedKind, Names: c.Names, Edits: c.Edits}); err != nil {
		return err
	} else if c.Verb == model.Create {
		m.notice("sched default already exists")
	}
	var own []model.Edit
	for _, edit := range c.Edits {
		switch name := strings.ToLower(edit.Attribute); {
		case name == "scheduling":
			own = append(own, edit)
		case slices.Contains(strings.Fields(obsoleteOnSched), name):
			m.notice("%s has no effect in Purser; skipped", edit.Attribute)
		default:
			m.notice("%s is set in [scheduler] of purser.toml, as %s; skipped", edit.Attribute, pick(schedKeys[name] != "", schedKeys[name], name))
		}
	}
	if own == nil {
		return nil
	}
	return m.change(model.Change{Verb: model.Set, Kind: model.ServerKind, Edits: own})
}
