package migrate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

// statement is a qmgr statement from a dump, or one that is equivalent to a line of a nodes file.
type statement struct {
	pbstext.Statement
	file string
}

// source returns the Source of a setting in this statement.
func (s *statement) source(setting string) Source {
	return Source{File: s.file, Line: s.Number, Setting: setting}
}

// dumpImporter imports qmgr statements, in their order.
type dumpImporter struct {
	*planner
	// active holds the names from the last "active" statement of each kind.
	active map[model.Kind][]string
	// assignedLimits holds the limit attributes that a statement has already set with =.
	assignedLimits map[string]bool
	// serverSets holds the attributes of the server to which the dump gives a value.
	serverSets map[string]bool
	statements []statement
}

// readDumps imports the qmgr dumps and the nodes files.
func (p *planner) readDumps() {
	var statements []statement
	for _, file := range p.files.Qmgr {
		statements = append(statements, p.readQmgr(file)...)
	}
	for _, file := range p.files.Nodes {
		statements = append(statements, p.readNodes(file)...)
	}
	p.defineResources(statements)
	d := dumpImporter{
		planner:        p,
		active:         map[model.Kind][]string{},
		assignedLimits: map[string]bool{},
		serverSets:     map[string]bool{},
		statements:     statements,
	}
	for _, s := range statements {
		p.current = s.source(s.Text)
		d.importStatement(s)
		p.currentNode = ""
	}
	p.deleteInitialQueue()
	d.importServerDefaults()
}

// readQmgr parses a qmgr dump, and reports its unreadable lines.
func (p *planner) readQmgr(file File) (statements []statement) {
	p.beginFile(file.Name)
	all, err := pbstext.ReadQmgr(file.Text)
	if err != nil {
		p.rejectFile(err)
	}
	for _, s := range all {
		// A dump that was made through qmgr's standard input begins with its banner, which is not an error.
		if s.Err == nil {
			statements = append(statements, statement{s, file.Name})
		} else if !strings.HasPrefix(s.Text, "Max open servers:") {
			p.unreadable(s.Line, s.Err)
		}
	}
	p.rejectIfUnreadable(len(statements))
	return statements
}

func (d *dumpImporter) importStatement(s statement) {
	if len(s.Names) == 0 {
		s.Names = d.active[s.Kind]
	}
	switch {
	case s.Verb == pbstext.Active:
		d.active[s.Kind] = s.Names
		d.notNeeded("This only selects the objects that later statements apply to.")
	case s.Kind == pbstext.HookKind:
		d.isOpenPBS = true
		d.current.Setting = "hook " + strings.Join(s.Names, ",")
		if !slices.ContainsFunc(d.Items, func(item Item) bool { return item.Setting == d.current.Setting }) {
			d.importHook(s.Names)
		}
	case s.Verb != model.Create && s.Verb != model.Set && s.Verb != model.Delete:
		d.notNeeded("This statement changes no setting.")
	case s.Verb == model.Delete:
		d.current.restricts = true
		d.unsupported("The import does not run delete statements. Run this one with qmgr.")
	case s.Kind == model.ResourceKind:
		// defineResources has handled it.
	case s.Kind == pbstext.SchedKind:
		d.importSched(s)
	case s.Kind == model.ServerKind:
		d.importEdits(theServer, s.Edits)
	case len(s.Names) == 0:
		d.current.restricts = slices.ContainsFunc(s.Edits, editRestricts)
		d.failf("the statement does not say which %s it is about", s.Kind)
	default:
		for _, name := range d.targetNames(s) {
			d.importObject(s, name)
		}
	}
}

func (d *dumpImporter) importHook(names []string) {
	if slices.Contains(names, "pbs_cgroups") {
		d.notNeeded("This hook put jobs in cgroups. Purser does that itself.")
	} else {
		d.current.restricts = hookRestricts(d.statements, names)
		d.unsupported("Purser does not run Python hooks. Rewrite this hook in Lua, and put it in /etc/purser/hooks.")
	}
}

// importSched queues the attributes of OpenPBS's sched object, to be imported together with sched_config.
func (d *dumpImporter) importSched(s statement) {
	d.isOpenPBS = true
	if len(s.Names) > 0 && s.Names[0] != "default" {
		d.unsupported("This is for a second scheduler, and Purser has only one. " +
			"To dedicate nodes to a queue, set their queue attribute.")
		return
	}
	if len(s.Edits) == 0 {
		d.notNeeded("Purser's scheduler is built into the head, so there is none to create.")
	}
	for _, edit := range s.Edits {
		source := s.source("sched " + describeEdit(edit))
		d.addOption(schedOption{Source: source, name: strings.ToLower(edit.Attribute), value: edit.Value})
	}
}

// targetNames returns the queues or nodes that a statement is about. A bare @SERVER means all of them.
func (d *dumpImporter) targetNames(s statement) (names []string) {
	for _, name := range s.Names {
		name, _, _ = strings.Cut(name, "@")
		switch {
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

// importObject applies a create or set statement to one queue or node.
func (d *dumpImporter) importObject(s statement, name string) {
	if host, _, isPart := strings.Cut(name, "["); isPart && s.Kind == model.NodeKind {
		d.currentNode = host
		d.current.Setting = "vnodes"
		d.current.restricts = slices.ContainsFunc(s.Edits, tiesVnode)
		d.unsupported("OpenPBS split this host into vnodes. Purser treats a host as one node: its agent reports its " +
			"size and keeps jobs within NUMA nodes. Set any other resources on the host itself.")
		return
	}
	target, exists := d.find(s.Kind, name)
	d.current.restricts = slices.ContainsFunc(s.Edits, editRestricts)
	d.current.Setting = "create " + target.String()
	if s.Kind == model.NodeKind {
		d.currentNode = target.name
		d.current.Setting = "create"
	}
	if s.Verb == model.Create {
		if _, err := d.create(s.Kind, name); err != nil {
			d.fail(err)
			return
		}
		d.carried("")
	} else if !exists {
		d.current.Setting = s.Text
		d.failf("there is no %s, because no earlier line creates it", target)
		return
	}
	d.importEdits(target, s.Edits)
}

func describeEdit(edit model.Edit) string {
	if edit.Op == model.Unset {
		return edit.FullName() + " (unset)"
	}
	return edit.FullName() + " " + string(edit.Op) + " " + edit.Value
}

func (d *dumpImporter) importEdits(target object, edits []model.Edit) {
	for _, edit := range edits {
		d.current.Setting = describeEdit(edit)
		if target.kind != model.NodeKind {
			d.current.Setting = target.String() + " " + d.current.Setting
		}
		d.current.restricts = editRestricts(edit)
		if target == theServer {
			d.serverSets[strings.ToLower(edit.Attribute)] = edit.Op != model.Unset
		}
		if !d.importSpecial(target, edit) {
			d.importEdit(target, edit)
		}
	}
}

// importSpecial imports an edit that needs translating, or that a rule covers. It returns false for one that means
// the same in Purser.
func (d *dumpImporter) importSpecial(target object, edit model.Edit) bool {
	name := strings.ToLower(edit.FullName())
	d.isOpenPBS = d.isOpenPBS || matchesAny(onlyInOpenPBS, name)
	d.isTorque = d.isTorque || matchesAny(onlyInTorque, name)
	if target == theServer && d.importServerAttribute(name, edit) {
		return true
	}
	isNodeCount := name == "resources_available.nodect" || name == "resources_available.nodes"
	switch {
	case matchesAny("default_chunk.partition default_chunk.opsys default_chunk.software", name):
		// These resources are built into Purser, where they apply to a whole job and not to a chunk.
		edit.Attribute = "resources_default"
		d.importEdit(target, edit)
	case target.kind == model.QueueKind && name == "backfill_depth" && edit.Op == model.Assign:
		d.queueDepths = append(d.queueDepths, queueDepth{d.current, target, edit.Value})
	case target.kind == model.QueueKind && name == "acl_hosts":
		// TORQUE and Maui also accept a plus sign between two hosts.
		edit.Value = regexp.MustCompile(`(\w)\+`).ReplaceAllString(edit.Value, "$1,")
		d.importEdit(target, edit)
	case isNodeCount && (d.files.Maui != nil || len(edit.Value) >= len("99999")):
		d.notNeeded("This made TORQUE accept a nodes= count above the number of hosts. " +
			"Purser checks each request against the real nodes.")
	case (name == "resources_max.nodes" || name == "resources_min.nodes") && strings.Contains(edit.Value, ":"):
		edit.Value, _, _ = strings.Cut(edit.Value, ":")
		d.importEdit(target, edit)
		d.unsupported("Purser imports the number of nodes, but not the part after the colon. " +
			"Limit cores with ncpus, or check ppn in an admit hook.")
	case target.kind == model.NodeKind:
		return d.importNodeAttribute(target, name, edit)
	case target == theServer:
		return d.applyRules(serverAndQueueRules, name) || d.applyRules(serverRules, name)
	default:
		return d.applyRules(serverAndQueueRules, name) || d.applyRules(queueRules, name)
	}
	return true
}

// importServerAttribute is importSpecial for the attributes that only the server has.
func (d *dumpImporter) importServerAttribute(name string, edit model.Edit) bool {
	switch name {
	case "next_job_number":
		next, err := strconv.ParseUint(edit.Value, 10, 47)
		if err != nil {
			d.unsupported("Skipped until you correct it: %q is not a job number", edit.Value)
			return true
		}
		d.Request.NextJob = max(d.Request.NextJob, int64(next))
		d.carried("Job numbers continue from here. An import never lowers the next job number.")
		return true
	case "default_qsub_arguments":
		err := new(pbstext.Qsub).ReadDefaults(edit.Value)
		if err != nil {
			d.fail(err)
		}
		return err != nil
	case "backfill_depth", "job_sort_formula":
		d.addOption(schedOption{Source: d.current, name: name, value: edit.Value})
		return true
	}
	return false
}

// importNodeAttribute is importSpecial for the attributes of a node.
func (d *dumpImporter) importNodeAttribute(target object, name string, edit model.Edit) bool {
	offered, isOffer := strings.CutPrefix(name, "resources_available.")
	value := strings.ToLower(edit.Value)
	isHardware := isOffer && slices.Contains([]string{"ncpus", "mem", "ngpus"}, offered)
	switch {
	case isOffer && isLabel(offered) && (edit.Op == model.Assign || edit.Op == model.Add):
		d.addLabels(target, offered, edit.Value)
	case name == "status":
		d.importStatus(target, edit.Value)
	case name == "state" && !strings.Contains(value, "offline"):
		d.current.Setting = name
		d.notNeeded("Purser works out a node's state from its agent and its jobs.")
	case name == "mom" && !model.SameHost(value, target.name):
		d.unsupported("This node's MOM ran on a host with another name. Purser names a node after its host. "+
			"To keep the node's name, set name = %q in purser.toml on %s.", target.name, edit.Value)
	case name == "resv_enable" && slices.Contains([]string{"false", "f", "0"}, value):
		d.unsupported("This kept reservations off the node. In Purser, any node can be reserved. " +
			"Tie the node to a queue, or limit who may reserve with acl_resv_users.")
	case name == "sharing" && strings.HasPrefix(value, "default_excl"):
		made := d.setOnNode(target, name, model.Assign, string(model.SingleJob))
		d.carried("Sets %s. Unlike in OpenPBS, a job cannot ask to share the node.", made)
	case name == "sharing" && value == "ignore_excl":
		d.unsupported("This ignored requests for exclusive use of the node. Purser always honours them. " +
			"An admit hook can set job.exclusive = false.")
	case isOffer && strings.HasPrefix(value, "@"):
		d.unsupported("This resource was shared with another node. Purser's nodes cannot share resources. " +
			"Create it with flag = q, and set its amount on the server.")
	case isHardware && strings.TrimRight(value, "kmgb") == "0":
		d.notNeeded("The amount is zero. The node's agent reports the real amount.")
	case name == "queue" && edit.Op == model.Assign && !slices.Contains(d.executionQueues(), edit.Value):
		d.failf("there is no execution queue %q; add the server's dump with --qmgr", edit.Value)
	default:
		return d.applyRules(nodeRules, name)
	}
	return true
}

// importStatus imports arch and opsys from a node's status. They come from the MOM's own configuration, and TORQUE
// shows them nowhere else.
func (d *dumpImporter) importStatus(node object, status string) {
	for field := range strings.SplitSeq(status, ",") {
		name, value, _ := strings.Cut(field, "=")
		if name == resource.Arch || name == resource.OpSys {
			d.current.Setting = "status " + field
			d.addLabels(node, name, value)
		}
	}
	d.current.Setting = "status"
	d.notNeeded("This is status, not a setting. Purser works it out itself.")
}

// importEdit applies an edit as qmgr would, and gives it a verdict.
func (d *dumpImporter) importEdit(target object, edit model.Edit) {
	// OpenPBS may print each entry of a limit with =, so every entry after the first is added to it.
	key := target.String() + " " + strings.ToLower(edit.FullName())
	if isLimit(edit) && edit.Op == model.Assign {
		if d.assignedLimits[key] {
			edit.Op = model.Add
		}
		d.assignedLimits[key] = true
	}
	edit, notice := dialect.FromDump(target.kind, edit)
	var err error
	if notice == "" {
		notice, err = d.edit(target, edit)
	}
	if notice != "" && target.kind == model.NodeKind {
		d.current.Setting = edit.FullName()
	}
	switch {
	case strings.Contains(notice, "read-only"):
		d.notNeeded("This is status, not a setting. Purser works it out itself.")
	case notice != "":
		d.notNeeded("This configured the old system's daemons, logs or licences. It does not apply to Purser.")
	case err == nil:
		d.carried("")
	default:
		d.unsupported("Purser does not accept this setting: %s", strings.TrimPrefix(err.Error(), edit.FullName()+": "))
	}
}

// deleteInitialQueue deletes the queue of a new cluster, which has no limits and would let users bypass the imported
// queues. It does so only if the dump names another default queue, and nobody has changed or is using this one.
func (p *planner) deleteInitialQueue() {
	target := object{model.QueueKind, initialQueue}
	queue := p.queues[initialQueue]
	if queue == nil || p.changed[target] != nil || len(p.queues) == 1 {
		return
	}
	if p.server.DefaultQueue == initialQueue || p.changed[theServer] == nil {
		return
	}
	p.current = Source{File: p.fileOrder[0], Setting: "no queue " + initialQueue}
	setsDefaultQueue := func(e model.Edit) bool { return strings.EqualFold(e.Attribute, "default_queue") }
	original := &NewSite("", p.site.Now).Queues[0]
	untouched := slices.EqualFunc(settingsOf(queue), settingsOf(original), strings.EqualFold)
	if !untouched || !slices.ContainsFunc(p.changed[theServer].Edits, setsDefaultQueue) {
		return
	}
	belongsToQueue := func(node string) bool { return p.nodes[node].Queue == initialQueue }
	if queue.Counts.Total() > 0 || slices.ContainsFunc(p.nodeNames(), belongsToQueue) {
		p.note("Queue %s is not in the old system's files, and has no limits. "+
			"The import keeps it because it is in use. Delete it with qmgr once it has no jobs or nodes.",
			initialQueue)
		return
	}
	delete(p.queues, initialQueue)
	p.change(target).Verb = model.Delete
	p.carried("Deletes queue %s, which every new cluster starts with. "+
		"It has no limits, and the old system did not have it.", initialQueue)
}

// settingsOf returns a queue's settings as NAME=VALUE, for comparing with another's.
func settingsOf(queue *api.QueueStatus) (settings []string) {
	for _, field := range dialect.QueueTable().Fields(queue, model.Torque) {
		if field.Setting {
			settings = append(settings, field.FullName()+"="+field.Text())
		}
	}
	return settings
}
