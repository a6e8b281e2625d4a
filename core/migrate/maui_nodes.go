package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

// importNode imports one key of NODECFG. A key of DEFAULT applies to each node that does not have its own.
func (m *mauiImporter) importNode(param parameter) {
	names := m.nodeNames()
	if target, exists := m.find(model.NodeKind, param.index); exists {
		names = []string{target.name}
	} else if param.index != mauiDefault && param.index != "GLOBAL" || len(names) == 0 {
		m.unsupported("There is no node %s. Add the list of nodes with --nodes.", param.index)
		return
	}
	if param.index == "GLOBAL" {
		m.importGlobal(param)
		return
	}
	_, m.current.Setting, _ = strings.Cut(param.Setting, "] ")
	for _, name := range names {
		m.currentNode = name
		_, hasOwn := m.last[parameterID{name: param.name, index: name, key: param.key}]
		if param.index != mauiDefault || !hasOwn || param.accumulates() {
			m.importNodeKey(object{model.NodeKind, name}, param)
		}
	}
	m.currentNode = ""
}

func (m *mauiImporter) importNodeKey(node object, param parameter) {
	set := func(name string, op model.Op, value string) {
		m.carried("Sets %s.", m.setOnNode(node, name, op, value))
	}
	switch {
	case param.key == "PARTITION", param.key == "FEATURES":
		set("properties", model.Add, strings.Join(splitList(param.value, ",:[]"), ","))
	case param.key == "ARCH":
		m.addLabels(node, resource.Arch, param.value)
	case param.key == "OS":
		m.addLabels(node, resource.OpSys, param.value)
	case param.key == "ACCESS":
		if access, known := choose(m, param, accessPolicies); known {
			set("sharing", model.Assign, string(access))
		}
	case param.key == "MAXJOB" && param.value == "1":
		set("sharing", model.Assign, string(model.SingleJob))
	case param.key == "MAXPROC":
		set("np", model.Assign, param.value)
	case param.key == "GRES":
		m.importGenericResources(param, "nh", func(name, count string) {
			set("resources_available."+name, model.Assign, count)
		})
	case !m.applyRules(nodeKeyRules, param.key):
		m.unsupported("The import does not know this key of NODECFG. " +
			"Check its spelling, or give the node a property or a resource with qmgr.")
	}
}

func (m *mauiImporter) importGlobal(param parameter) {
	if param.key != "GRES" {
		m.unsupported("The import reads only GRES from NODECFG[GLOBAL]. Set anything else on the server with qmgr.")
		return
	}
	m.importGenericResources(param, "q", func(name, count string) {
		m.carried("Sets %s.", m.set(theServer, "resources_available."+name, model.Assign, count))
	})
}

// importGenericResources parses NAME[:COUNT],..., defines the resources that are new with the given flags, and
// calls offer for each.
func (m *mauiImporter) importGenericResources(param parameter, flags string, offer func(name, count string)) {
	for _, item := range splitList(param.value, ",") {
		name, count, _ := strings.Cut(item, ":")
		if _, err := m.catalog.Lookup(name); err != nil {
			d := resource.Definition{Name: name, Type: resource.Long, Flags: flags}
			if err := d.Validate(); err != nil {
				m.fail(err)
				continue
			}
			m.define(d)
		}
		offer(name, cmp.Or(count, "1"))
	}
}

// matchHosts returns the nodes that a HOSTLIST matches. As in Maui, its items are regular expressions that may
// match anywhere in a name. If it returns nil, it has recorded the reason.
func (m *mauiImporter) matchHosts(list string) (nodes []string) {
	var patterns []*regexp.Regexp
	for _, item := range regexp.MustCompile(`(?:\[[^\]]*\]|\{[^}]*\}|[^,\s])+`).FindAllString(list, -1) {
		if strings.EqualFold(item, "ALL") {
			item = ""
		}
		pattern, err := regexp.Compile("(?i)" + item)
		if err != nil {
			m.failf("HOSTLIST is a regular expression, and %q is not a valid one; for node08 to node15, write "+
				"node(0[89]|1[0-5])",
				item)
			return nil
		}
		patterns = append(patterns, pattern)
	}
	nodes = slices.DeleteFunc(m.nodeNames(), func(name string) bool {
		return !slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool {
			return pattern.MatchString(name) || pattern.MatchString(shortName(name))
		})
	})
	if class := regexp.MustCompile(`\[[^\]]*(\d\d-\d|\d-\d\d)[^\]]*\]`).FindString(list); class != "" {
		m.note("%s: HOSTLIST is a regular expression, so %s matches one character, not a range of numbers. "+
			"As in Maui, the list matches %s. Check that you meant this.",
			m.current.Place(), class, cmp.Or(model.NameRanges(nodes), "no node"))
	}
	if len(nodes) == 0 {
		m.unsupported("This HOSTLIST matches no node. Correct it, or add the list of nodes with --nodes.")
		return nil
	}
	return nodes
}

// restrictQueueTo gives the nodes a property that every job of the queue needs, and describes the change. Other queues
// can still use those nodes.
func (m *mauiImporter) restrictQueueTo(queue, suffix string, nodes []string) string {
	property := queue + "_" + suffix
	for _, name := range m.nodeNames() {
		op := pick(slices.Contains(nodes, name), model.Add, model.Remove)
		m.set(object{model.NodeKind, name}, "properties", op, property)
	}
	needed := appendUnique(splitList(m.queues[queue].Defaults.Get(resource.NeedNodes).Text, ":"), property)
	target := object{model.QueueKind, queue}
	made := m.set(target, "resources_default.neednodes", model.Assign, strings.Join(needed, ":"))
	return fmt.Sprintf("%s, and gives the property %s to %s", made, property, model.NameRanges(nodes))
}

// partitions returns the partition of each node that has one.
func (m *mauiImporter) partitions() map[string]string {
	partitions := map[string]string{}
	for _, param := range m.params {
		if param.name != "NODECFG" || param.key != "PARTITION" {
			continue
		}
		if target, exists := m.find(model.NodeKind, param.index); exists {
			partitions[target.name] = param.value
		}
	}
	if others := m.last[parameterID{name: "NODECFG", index: mauiDefault, key: "PARTITION"}].value; others != "" {
		for _, name := range m.nodeNames() {
			partitions[name] = cmp.Or(partitions[name], others)
		}
	}
	return partitions
}

// allowedPartitions returns the partitions that a class may use. limited is false if it may use all. Maui adds the
// class's list to the system's, which by default holds every partition, unless the class's list ends in &.
func (m *mauiImporter) allowedPartitions(queue string) (allowed []string, limited bool) {
	classValue := func(key string) string {
		own := m.last[parameterID{name: "CLASSCFG", index: queue, key: key}]
		inherited := m.last[parameterID{name: "CLASSCFG", index: mauiDefault, key: key}]
		return cmp.Or(own, inherited).value
	}
	if only, exclusive := strings.CutSuffix(classValue("PLIST"), "&"); exclusive {
		return splitList(only, ",:"), true
	}
	system, hasSystemList := m.last[parameterID{name: "SYSCFG", key: "PLIST"}]
	allowed = splitList(classValue("PLIST")+","+classValue("PDEF")+","+system.value, ",:")
	return allowed, hasSystemList && len(allowed) > 0 && !slices.Contains(allowed, "ALL")
}

// importPartitionList gives a verdict on a PLIST or PDEF key. importPartitions applies them.
func (m *mauiImporter) importPartitionList(c credential, param parameter) {
	_, limited := m.allowedPartitions(c.name)
	switch {
	case param.value == "":
		m.notNeeded("This has no effect, because it names no partition.")
	case c.table != "queues":
		// Unless SYSCFG has a PLIST or this list ends in &, Maui opened every partition to them anyway.
		_, hasSystemList := m.last[parameterID{name: "SYSCFG", key: "PLIST"}]
		m.current.restricts = hasSystemList || strings.HasSuffix(param.value, "&")
		m.unsupported("Partitions become node properties, and Purser can confine only queues to them. "+
			"To confine %s, use a node_filter hook.", c.table)
	case limited:
		m.carried("Queue %s may use only the nodes in its partitions.", c.name)
	case param.key == "PLIST":
		m.notNeeded("This had no effect: SYSCFG has no PLIST, so Maui opened every partition to every job. " +
			"To confine the queue, end the list with & and import again.")
	default:
		m.unsupported("This made the queue prefer a partition. Purser has no such preference. "+
			"Confine the queue with PLIST=%s&, or use a node_score hook.",
			param.value)
	}
}

// importQueueHosts restricts a queue to the nodes in its acl_hosts. Maui reads the list that way when it is not
// enabled as an access list.
func (m *mauiImporter) importQueueHosts(queue string) {
	access := m.queues[queue].Access
	if len(access.Hosts) == 0 || model.WithDefault(false, access.HostACL) {
		return
	}
	nodes := slices.DeleteFunc(m.nodeNames(), func(name string) bool {
		return !slices.ContainsFunc(access.Hosts, func(host string) bool { return model.HostMatches(host, name) })
	})
	m.current = Source{File: m.files.Maui.Name, Setting: "acl_hosts of class " + queue, restricts: true}
	if len(nodes) == 0 {
		m.unsupported("Maui ran the queue's jobs only on these hosts, but none of them is a known node. " +
			"Add the list of nodes with --nodes.")
	} else {
		m.carried("Sets %s.", m.restrictQueueTo(queue, "hosts", nodes))
	}
}

// fillDefaultPartition puts the nodes that are in no partition into DEFAULT, as Maui does.
func (m *mauiImporter) fillDefaultPartition(partitions map[string]string) {
	m.current = Source{File: m.files.Maui.Name, Setting: "no PARTITION"}
	for _, name := range m.nodeNames() {
		node := object{model.NodeKind, name}
		partitions[name] = cmp.Or(partitions[name], mauiDefault)
		if partitions[name] != mauiDefault {
			m.set(node, "properties", model.Remove, mauiDefault)
			continue
		}
		m.set(node, "properties", model.Add, mauiDefault)
		m.currentNode = name
		m.carried("Sets properties += %s, the name of Maui's default partition.", mauiDefault)
		m.currentNode = ""
	}
}

// importPartitions restricts each queue to its hosts and partitions, and turns the partitions into node sets so
// that no job spans two.
func (m *mauiImporter) importPartitions() {
	partitions := m.partitions()
	if len(partitions) > 0 {
		m.fillDefaultPartition(partitions)
		m.note("Each partition becomes a node property. Jobs still request one with -l partition=NAME.")
	}
	for _, queue := range m.executionQueues() {
		m.importQueueHosts(queue)
		if allowed, limited := m.allowedPartitions(queue); limited {
			nodes := slices.DeleteFunc(m.nodeNames(), func(name string) bool {
				return !slices.Contains(allowed, cmp.Or(partitions[name], mauiDefault))
			})
			m.current = Source{File: m.files.Maui.Name, Setting: "partitions of class " + queue, restricts: true}
			if len(nodes) == 0 {
				m.unsupported("No known node is in partition %s. Add the list of nodes with --nodes.",
					strings.Join(allowed, " or "))
			} else {
				m.carried("Sets %s.", m.restrictQueueTo(queue, "partitions", nodes))
			}
		}
	}
	var sets []string
	for _, name := range m.nodeNames() {
		if resource.ValidLabel(partitions[name]) {
			sets = appendUnique(sets, partitions[name])
		}
	}
	m.current = Source{File: m.files.Maui.Name, Setting: "Maui's rule that no job spans partitions", restricts: true}
	if sets != nil && m.policy.NodeSets != nil {
		m.unsupported("Purser has one list of node sets, and NODESETLIST already fills it. " +
			"A job may therefore span partitions. To prevent that, list the partitions in node_sets instead.")
	} else if sets != nil {
		m.policy.NodeSets = sets
		m.policy.NodeSetPolicy = config.RequireSet
		m.carried(`Lists the partitions in node_sets, and sets node_set_policy = "require".`)
	}
}
