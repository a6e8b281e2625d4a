package migrate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

// statement is one of a dump, or what a line of another file amounts to.
type statement struct {
	pbstext.Statement
	file string
}

func (s *statement) spot(setting string) Spot {
	return Spot{File: s.file, Line: s.Number, Setting: setting}
}

// dump is the state of reading statements in their order.
type dump struct {
	*planner
	active map[model.Kind][]string
	// limited has the limits that a statement has assigned.
	limited map[string]bool
	// onServer has the attributes of the server that the dump gives a value.
	onServer   map[string]bool
	statements []statement
}

func (p *planner) readDumps() {
	var statements []statement
	for _, file := range p.files.Qmgr {
		statements = append(statements, p.readQmgr(file)...)
	}
	for _, file := range p.files.Nodes {
		statements = append(statements, p.readNodes(file)...)
	}
	p.defineResources(statements)
	d := dump{planner: p, active: map[model.Kind][]string{}, limited: map[string]bool{},
		onServer: map[string]bool{}, statements: statements}
	for _, s := range statements {
		p.at = s.spot(s.Text)
		d.take(s)
		p.node = ""
	}
	p.retireFirstQueue()
	d.keepServerDefaults()
}

func (p *planner) readQmgr(file File) (statements []statement) {
	p.open(file.Name)
	all, err := pbstext.ReadQmgr(file.Text)
	if err != nil {
		p.refuse(err)
	}
	for _, s := range all {
		// The greeting of qmgr ends up in dumps that were made through its standard input.
		if s.Err == nil {
			statements = append(statements, statement{s, file.Name})
		} else if !strings.HasPrefix(s.Text, "Max open servers:") {
			p.unreadable(s.Line, s.Err)
		}
	}
	p.checkKind(len(statements))
	return statements
}

func (d *dump) take(s statement) {
	if len(s.Names) == 0 {
		s.Names = d.active[s.Kind]
	}
	switch {
	case s.Verb == pbstext.Active:
		d.active[s.Kind] = s.Names
		d.skip("the statements that follow are read as being about these")
	case s.Kind == pbstext.HookKind:
		d.isOpenPBS, d.at.Setting = true, "hook "+strings.Join(s.Names, ",")
		if !slices.ContainsFunc(d.Items, func(item Item) bool { return item.Setting == d.at.Setting }) {
			d.takeHook(s.Names)
		}
	case s.Verb != model.Create && s.Verb != model.Set && s.Verb != model.Delete:
		d.skip("it changes nothing")
	case s.Verb == model.Delete:
		d.at.restricts = true
		d.lack("an import deletes nothing that a file names; use qmgr")
	case s.Kind == model.ResourceKind:
	case s.Kind == pbstext.SchedKind:
		d.takeSched(s)
	case s.Kind == model.ServerKind:
		d.takeEdits(theServer, s.Edits)
	case len(s.Names) == 0:
		d.at.restricts = slices.ContainsFunc(s.Edits, editRestricts)
		d.failf("name a %s", s.Kind)
	default:
		for _, name := range d.expand(s) {
			d.takeObject(s, name)
		}
	}
}

func (d *dump) takeHook(names []string) {
	if slices.Contains(names, "pbs_cgroups") {
		d.skip("jobs are confined in cgroups without a hook")
	} else {
		d.at.restricts = hookRestricts(d.statements, names)
		d.lack("Python hooks do not run; rewrite it in Lua, in the hooks directory")
	}
}

func (d *dump) takeSched(s statement) {
	if d.isOpenPBS = true; len(s.Names) > 0 && s.Names[0] != "default" {
		d.lack("there is one scheduler; tie nodes to queues with their queue attribute")
		return
	} else if len(s.Edits) == 0 {
		d.skip("the scheduler is part of the head")
	}
	for _, edit := range s.Edits {
		spot := s.spot("sched " + describe(edit))
		d.addOption(option{Spot: spot, name: strings.ToLower(edit.Attribute), value: edit.Value})
	}
}

func (d *dump) expand(s statement) (names []string) {
	for _, name := range s.Names {
		switch name, _, _ = strings.Cut(name, "@"); {
		case name == "" && s.Kind == model.NodeKind:
			names = append(names, d.nodeNames()...)
		case name == "":
			names = append(names, d.executionQueues()...)
		default:
			names = append(names, name)
		}
	}
	return names
}

func (d *dump) takeObject(s statement, name string) {
	if host, _, isPart := strings.Cut(name, "["); isPart && s.Kind == model.NodeKind {
		d.node, d.at.Setting = host, "its vnodes"
		d.at.restricts = slices.ContainsFunc(s.Edits, tiesVnode)
		d.lack("a host is one node, whose agent reports its size and keeps jobs within NUMA nodes; set other resources on the host")
		return
	}
	target, exists := d.find(s.Kind, name)
	d.at.restricts = slices.ContainsFunc(s.Edits, editRestricts)
	if d.at.Setting = "create " + target.String(); s.Kind == model.NodeKind {
		d.node, d.at.Setting = target.name, "create"
	}
	if s.Verb == model.Create {
		if _, err := d.create(s.Kind, name); err != nil {
			d.fail(err)
			return
		}
		d.carry("")
	} else if !exists {
		d.at.Setting = s.Text
		d.failf("there is no %s; no line before this one creates it", target)
		return
	}
	d.takeEdits(target, s.Edits)
}

func describe(edit model.Edit) string {
	if edit.Op == model.Unset {
		return edit.FullName() + " (unset)"
	}
	return edit.FullName() + " " + string(edit.Op) + " " + edit.Value
}

func (d *dump) takeEdits(target object, edits []model.Edit) {
	for _, edit := range edits {
		if d.at.Setting = describe(edit); target.kind != model.NodeKind {
			d.at.Setting = target.String() + " " + d.at.Setting
		}
		d.at.restricts = editRestricts(edit)
		if target == theServer {
			d.onServer[strings.ToLower(edit.Attribute)] = edit.Op != model.Unset
		}
		if !d.takeSpecial(target, edit) {
			d.takeEdit(target, edit)
		}
	}
}

// takeSpecial is false for an edit that means here what it meant there.
func (d *dump) takeSpecial(target object, edit model.Edit) bool {
	name := strings.ToLower(edit.FullName())
	d.isOpenPBS = d.isOpenPBS || matches(onlyInOpenPBS, name)
	d.isTorque = d.isTorque || matches(onlyInTorque, name)
	switch {
	case target == theServer && d.takeOnServer(name, edit):
	case matches("default_chunk.partition default_chunk.opsys default_chunk.software", name):
		// These are built in here, and hold for a whole job.
		edit.Attribute = "resources_default"
		d.takeEdit(target, edit)
	case target.kind == model.QueueKind && name == "acl_hosts":
		// TORQUE and Maui also take a plus between two hosts.
		edit.Value = regexp.MustCompile(`(\w)\+`).ReplaceAllString(edit.Value, "$1,")
		d.takeEdit(target, edit)
	case (name == "resources_available.nodect" || name == "resources_available.nodes") && (d.files.Maui != nil || len(edit.Value) >= len("99999")):
		d.skip("it only let TORQUE accept more nodes= than there are hosts; a request is checked against the nodes themselves")
	case (name == "resources_max.nodes" || name == "resources_min.nodes") && strings.Contains(edit.Value, ":"):
		edit.Value, _, _ = strings.Cut(edit.Value, ":")
		d.takeEdit(target, edit)
		d.lack("only the number of nodes is a bound; bound the cores with ncpus, or ppn in an admit hook")
	case target.kind == model.NodeKind:
		return d.takeOnNode(target, name, edit)
	default:
		return d.rule(policyRulings, name) || target == theServer && d.rule(serverRulings, name) || target != theServer && d.rule(queueRulings, name)
	}
	return true
}

// takeOnServer is takeSpecial for the attributes that only the server has.
func (d *dump) takeOnServer(name string, edit model.Edit) bool {
	switch name {
	case "next_job_number":
		next, err := strconv.ParseUint(edit.Value, 10, 47)
		if err != nil {
			d.lack("%q is not a job number", edit.Value)
			return true
		}
		d.Request.NextJob = max(d.Request.NextJob, int64(next))
		d.carry("job numbers go on from there, and never go back")
		return true
	case "default_qsub_arguments":
		err := new(pbstext.Qsub).ReadDefaults(edit.Value)
		if err != nil {
			d.fail(err)
		}
		return err != nil
	case "backfill_depth", "job_sort_formula":
		d.addOption(option{Spot: d.at, name: name, value: edit.Value})
		return true
	}
	return false
}

func (d *dump) takeOnNode(target object, name string, edit model.Edit) bool {
	offered, isOffer := strings.CutPrefix(name, "resources_available.")
	switch value := strings.ToLower(edit.Value); {
	case isOffer && isLabel(offered) && (edit.Op == model.Assign || edit.Op == model.Add):
		d.offerLabels(target, offered, edit.Value)
	case name == "status":
		d.takeStatus(target, edit.Value)
	case name == "state" && !strings.Contains(value, "offline"):
		d.at.Setting = name
		d.skip("it follows from the node's agent and jobs")
	case name == "mom" && !model.SameHost(value, target.name):
		d.lack("a node has the name of its host; set name = %q in purser.toml on %s", target.name, edit.Value)
	case name == "resv_enable" && slices.Contains([]string{"false", "f", "0"}, value):
		d.lack("any node can be reserved; tie it to a queue, or limit who reserves with acl_resv_users")
	case name == "sharing" && strings.HasPrefix(value, "default_excl"):
		d.carry("%s; no job can ask to share it", strings.TrimPrefix(d.set(target, name, model.Assign, string(model.SingleJob)), target.String()+" "))
	case name == "sharing" && value == "ignore_excl":
		d.lack("a job can always ask for a whole node; an admit hook can clear job.exclusive")
	case isOffer && strings.HasPrefix(value, "@"):
		d.lack("no amount is shared between nodes; offer it on the server, as a resource with the flag q")
	case slices.Contains([]string{"resources_available.ncpus", "resources_available.mem", "resources_available.ngpus"}, name) && strings.TrimRight(value, "kmgb") == "0":
		d.skip("the agent reports what the host has")
	case name == "queue" && edit.Op == model.Assign && !slices.Contains(d.executionQueues(), edit.Value):
		d.failf("there is no execution queue %q; give the server's dump with --qmgr", edit.Value)
	default:
		return d.rule(nodeRulings, name)
	}
	return true
}

// takeStatus keeps what a MOM's own config said of its host, which TORQUE shows only there.
func (d *dump) takeStatus(node object, status string) {
	for field := range strings.SplitSeq(status, ",") {
		name, value, _ := strings.Cut(field, "=")
		if name == resource.Arch || name == resource.OpSys {
			d.at.Setting = "status " + field
			d.offerLabels(node, name, value)
		}
	}
	d.at.Setting = "status"
	d.skip("Purser works it out")
}

func (d *dump) takeEdit(target object, edit model.Edit) {
	// OpenPBS may print each entry of a limit with =.
	if key := target.String() + " " + strings.ToLower(edit.FullName()); isLimit(edit) && edit.Op == model.Assign {
		if d.limited[key] {
			edit.Op = model.Add
		}
		d.limited[key] = true
	}
	edit, notice := model.FromDump(target.kind, edit)
	var err error
	if notice == "" {
		notice, err = d.edit(target, edit)
	}
	if notice != "" && target.kind == model.NodeKind {
		d.at.Setting = edit.FullName()
	}
	switch {
	case strings.Contains(notice, "read-only"):
		d.skip("Purser works it out")
	case notice != "":
		d.skip("it is about the old system's own daemons, logs or licences")
	case err == nil:
		d.carry("")
	default:
		d.lack("%s", strings.TrimPrefix(err.Error(), edit.FullName()+": "))
	}
}

// retireFirstQueue closes what would be a way round every queue of the site.
func (p *planner) retireFirstQueue() {
	target, queue := object{model.QueueKind, firstQueue}, p.queues[firstQueue]
	if queue == nil || p.changed[target] != nil || p.server.DefaultQueue == firstQueue || p.changed[theServer] == nil || len(p.queues) == 1 {
		return
	}
	p.at = Spot{File: p.order[0], Setting: "no queue " + firstQueue}
	untouched := slices.EqualFunc(settingsOf(queue), settingsOf(&NewSite("", p.site.Now).Queues[0]), strings.EqualFold)
	used := queue.Counts.Total() > 0 || slices.ContainsFunc(p.nodeNames(), func(name string) bool { return p.nodes[name].Queue == firstQueue })
	if !slices.ContainsFunc(p.changed[theServer].Edits, func(e model.Edit) bool { return strings.EqualFold(e.Attribute, "default_queue") }) || !untouched {
		return
	} else if used {
		p.note("Queue %s is not in the files, and has no limits. It is in use, so delete it with qmgr when it is not.", firstQueue)
		return
	}
	delete(p.queues, firstQueue)
	p.change(target).Verb = model.Delete
	p.carry("the queue %s of a new cluster is deleted", firstQueue)
}

func settingsOf(queue *model.QueueStatus) (settings []string) {
	for _, field := range model.QueueTable().Fields(queue, model.Torque) {
		if field.Setting {
			settings = append(settings, field.FullName()+"="+field.Text())
		}
	}
	return settings
}

var policyRulings = []ruling{
	{NotNeeded, "acl_group_sloppy", "an access list always counts every group that a user is in"},
	{Unsupported, "max_slot_limit", "an admit hook can refuse an array that has no %N, and max_user_run bounds each user"},
	{Unsupported, "required_login_property disallowed_types features_required", "an admit hook can refuse such jobs, or add a feature to them"},
	{Unsupported, "req_information_*", "use resources_min, resources_max and resources_default"},
}

var serverRulings = []ruling{
	{NotNeeded, "acl_hosts acl_host_enable acl_host_moms_enable", "a host is believed by the token that it joined with; join login nodes with purser token --submit"},
	{NotNeeded, "allow_proxy_user", "a job runs as the user who submitted it, and a user has one name on every host"},
	{Unsupported, "accounting_keep_days", "accounting files are never deleted; use tmpfiles.d or cron"},
	{NotNeeded, "flatuid", "a user has one name on every host"},
	{NotNeeded, "auto_node_np", "agents report their cores, and np beats that"},
	{NotNeeded, "job_history_enable", "finished jobs are always kept, for job_history_duration"},
	{NotNeeded, "eligible_time_enable", "a job's wait always counts from when it first could have started"},
	{NotNeeded, "scheduler_iteration", "the scheduler wakes on each event"},
	{NotNeeded, "max_job_sequence_id", "job numbers never wrap"},
	{NotNeeded, "node_pack", "node_order in [scheduler] chooses among nodes"},
	{NotNeeded, "down_on_error note_append_on_error", "a node that fails its health check is drained, with a note"},
	{NotNeeded, "job_force_cancel_time", "jobs on a lost node are given up after node_fail_requeue"},
	{NotNeeded, "mailer sendmail_path", "set sendmail in [server] of purser.toml, unless it is /usr/sbin/sendmail"},
	{Unsupported, "default_qdel_arguments default_node np_default default_gpu_mode", "use resources_default, or an admit hook"},
	{Unsupported, "display_job_server_suffix", "ids always end in the head's name; commands also take the bare number"},
	{Unsupported, "jobscript_max_size", "set script in [limits] of purser.toml"},
	{Unsupported, "idle_slot_limit", "all of an array's members can wait; max_queued bounds them"},
	{Unsupported, "mail_subject_fmt mail_body_fmt", "mail has one form; a job_end hook can send another"},
	{Unsupported, "automatic_requeue_exit_code", "a job_end hook can run qsub"},
	{Unsupported, "acl_resv_host_enable acl_resv_hosts", "use acl_resv_users, whose entries may be user@host"},
	{Unsupported, "extra_resc", "create each with qmgr's create resource"},
	{Unsupported, "job_suffix_alias", "ids end in the head's name, which is name in purser.toml at its first start"},
	{Unsupported, "job_sort_formula_threshold", "a before_run hook can postpone jobs"},
	{Unsupported, "restrict_res_to_release_on_suspend", "a suspended job lends only its cores"},
}

var queueRulings = []ruling{
	{Unsupported, "backfill_depth", "backfill_depth in [scheduler] counts for each queue"},
	{Unsupported, "max_array_size max_job_array_size", "set it on the server, or check it in an admit hook"},
	{Unsupported, "partition", "there is one scheduler; tie nodes to queues with their queue attribute"},
	{Unsupported, "route_lifetime alt_router", "a job waits in a routing queue until a destination takes it"},
	{Unsupported, "is_transit", "jobs are not routed between servers"},
	{Unsupported, "resources_available.place", "use resources_default.place, or an admit hook"},
}

var nodeRulings = []ruling{
	{NotNeeded, "resources_available.vmem", "vmem limits a running job, and keeps none waiting"},
	{Unsupported, "priority", "a node_score hook can prefer nodes"},
	{Unsupported, "max_running max_user_run max_group_run no_multinode_jobs", "set its sharing, or use a node_filter hook"},
	{Unsupported, "partition", "there is one scheduler; tie nodes to queues with their queue attribute"},
	{Unsupported, "provision_enable current_aoe current_eoe power_provisioning poweroff_eligible", "nodes are not provisioned or powered off; purser reboot restarts them"},
	{NotNeeded, "num_node_boards num_numa_nodes numa_board_str numa_gpu_node_str", "a host is one node, whose agent keeps jobs within NUMA nodes"},
	{Unsupported, "mics", "create a resource with the flag nh"},
	{Unsupported, "ttl acl requestid", "use setres, or a node_filter hook"},
}
