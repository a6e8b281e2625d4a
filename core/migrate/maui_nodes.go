package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
)

func (m *maui) takeNode(given parameter) {
	names := m.nodeNames()
	if target, exists := m.find(model.NodeKind, given.index); exists {
		names = []string{target.name}
	} else if given.index != everyone && given.index != "GLOBAL" || len(names) == 0 {
		m.lack("there is no node %s; give the nodes with --nodes", given.index)
		return
	}
	if given.index == "GLOBAL" {
		m.takeGlobal(given)
		return
	}
	_, m.at.Setting, _ = strings.Cut(given.Setting, "] ")
	for _, m.node = range names {
		if own := m.last[[4]string{given.name, m.node, given.key}]; given.index != everyone || own.name == "" || given.addsUp() {
			m.takeNodeKey(object{model.NodeKind, m.node}, given)
		}
	}
	m.node = ""
}

func (m *maui) takeNodeKey(node object, given parameter) {
	set := func(name string, op model.Op, value string) {
		m.carry("%s", strings.TrimPrefix(m.set(node, name, op, value), node.String()+" "))
	}
	switch {
	case given.key == "PARTITION", given.key == "FEATURES":
		set("properties", model.Add, strings.Join(words(given.value, ",:[]"), ","))
	case given.key == "ARCH":
		m.offerLabels(node, resource.Arch, given.value)
	case given.key == "OS":
		m.offerLabels(node, resource.OpSys, given.value)
	case given.key == "ACCESS":
		if access, known := choose(m, given, accessPolicies); known {
			set("sharing", model.Assign, string(access))
		}
	case given.key == "MAXJOB" && given.value == "1":
		set("sharing", model.Assign, string(model.SingleJob))
	case given.key == "MAXPROC":
		set("np", model.Assign, given.value)
	case given.key == "GRES":
		m.takeGeneric(given, "nh", func(name, count string) { set("resources_available."+name, model.Assign, count) })
	case !m.rule(nodeKeyRulings, given.key):
		m.lack("no such key is known for NODECFG; give the node properties or resources with qmgr")
	}
}

func (m *maui) takeGlobal(given parameter) {
	if given.key != "GRES" {
		m.lack("only GRES is read for GLOBAL, as resources of the server")
		return
	}
	m.takeGeneric(given, "q", func(name, count string) {
		m.carry("%s", m.set(theServer, "resources_available."+name, model.Assign, count))
	})
}

// takeGeneric reads NAME[:COUNT],... and defines the resources that are new.
func (m *maui) takeGeneric(given parameter, flags string, offer func(name, count string)) {
	for _, item := range words(given.value, ",") {
		name, count, _ := strings.Cut(item, ":")
		if _, unknown := m.catalog.Lookup(name); unknown != nil {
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

// matchHosts reads a HOSTLIST as Maui does: as regular expressions that may match anywhere in a name. If it is nil, it has said why.
func (m *maui) matchHosts(list string) (nodes []string) {
	var patterns []*regexp.Regexp
	for _, item := range regexp.MustCompile(`(?:\[[^\]]*\]|\{[^}]*\}|[^,\s])+`).FindAllString(list, -1) {
		if strings.EqualFold(item, "ALL") {
			item = ""
		}
		pattern, err := regexp.Compile("(?i)" + item)
		if err != nil {
			m.failf("HOSTLIST is a regular expression, and %q is none; for node08 to node15 write node(0[89]|1[0-5])", item)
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
		m.note("%s: in HOSTLIST, %s is one character and not a range of numbers, as it was for Maui. It matches %s.", m.at.Place(), class, cmp.Or(model.NameRanges(nodes), "no node"))
	}
	if len(nodes) == 0 {
		m.lack("it matches no node; give the nodes with --nodes")
		return nil
	}
	return nodes
}

// keepQueueTo gives some nodes a property that every job of a queue needs. Other queues still use them.
func (m *maui) keepQueueTo(queue, why string, nodes []string) string {
	property := queue + "_" + why
	for _, name := range m.nodeNames() {
		m.set(object{model.NodeKind, name}, "properties", pick(slices.Contains(nodes, name), model.Add, model.Remove), property)
	}
	needed := include(words(m.queues[queue].Defaults.Get(resource.NeedNodes).Text, ":"), property)
	return fmt.Sprintf("%s, a property of %s", m.set(object{model.QueueKind, queue}, "resources_default.neednodes", model.Assign, strings.Join(needed, ":")), model.NameRanges(nodes))
}

// partitions gives each node's, if it has one.
func (m *maui) partitions() map[string]string {
	partitions := map[string]string{}
	for _, given := range m.all {
		if target, exists := m.find(model.NodeKind, given.index); exists && given.name == "NODECFG" && given.key == "PARTITION" {
			partitions[target.name] = given.value
		}
	}
	if others := m.last[[4]string{"NODECFG", everyone, "PARTITION"}].value; others != "" {
		for _, name := range m.nodeNames() {
			partitions[name] = cmp.Or(partitions[name], others)
		}
	}
	return partitions
}

// plist is the partitions that a class may use, unless it may use all. Maui adds a class's to the system's, which has all unless it says otherwise.
func (m *maui) plist(queue string) (allowed []string, limited bool) {
	own, system := cmp.Or(m.last[[4]string{"CLASSCFG", queue, "PLIST"}], m.last[[4]string{"CLASSCFG", everyone, "PLIST"}]), m.last[[4]string{"SYSCFG", "", "PLIST"}]
	if only, exclusive := strings.CutSuffix(own.value, "&"); exclusive {
		return words(only, ",:"), true
	}
	first := cmp.Or(m.last[[4]string{"CLASSCFG", queue, "PDEF"}], m.last[[4]string{"CLASSCFG", everyone, "PDEF"}])
	allowed = words(strings.Join([]string{own.value, first.value, system.value}, ","), ",:")
	return allowed, system.name != "" && len(allowed) > 0 && !slices.Contains(allowed, "ALL")
}

func (m *maui) judgePartitions(c credential, given parameter) {
	switch _, limited := m.plist(c.name); {
	case given.value == "":
		m.skip("it names no partition")
	case c.table != "queues":
		// Without a list of the system's, or an &, Maui opened every partition to them anyway.
		hasSystemList := m.last[[4]string{"SYSCFG", "", "PLIST"}].name != ""
		m.at.restricts = hasSystemList || strings.HasSuffix(given.value, "&")
		m.lack("only a class is kept to partitions, which are now properties of nodes; a node_filter hook can keep %s to them", c.table)
	case limited:
		m.carry("queue %s is kept to its partitions", c.name)
	case given.key == "PLIST":
		m.skip("SYSCFG has no PLIST, so Maui opened every partition to every job; end the list with & to keep the queue to it")
	default:
		m.lack("a queue prefers no partition; keep it to one with PLIST=%s&, or use a node_score hook", given.value)
	}
}

// settleHosts follows Maui, which takes a queue's acl_hosts for its nodes unless the list is enabled.
func (m *maui) settleHosts(queue string) {
	access := m.queues[queue].Access
	if len(access.Hosts) == 0 || model.Or(false, access.HostACL) {
		return
	}
	nodes := slices.DeleteFunc(m.nodeNames(), func(name string) bool {
		return !slices.ContainsFunc(access.Hosts, func(host string) bool { return model.HostMatches(host, name) })
	})
	m.at = Spot{File: m.files.Maui.Name, Setting: "the acl_hosts of class " + queue, restricts: true}
	if len(nodes) == 0 {
		m.lack("Maui kept the queue to those hosts, and none is a node; give the nodes with --nodes")
	} else {
		m.carry("%s", m.keepQueueTo(queue, "hosts", nodes))
	}
}

// fillDefaultPartition puts the nodes that are in no partition into DEFAULT, as Maui does.
func (m *maui) fillDefaultPartition(partitions map[string]string) {
	m.at = Spot{File: m.files.Maui.Name, Setting: "no PARTITION"}
	for _, name := range m.nodeNames() {
		node := object{model.NodeKind, name}
		partitions[name] = cmp.Or(partitions[name], everyone)
		if partitions[name] != everyone {
			m.set(node, "properties", model.Remove, everyone)
			continue
		}
		m.set(node, "properties", model.Add, everyone)
		m.node = name
		m.carry("properties += %s", everyone)
		m.node = ""
	}
}

func (m *maui) settlePartitions() {
	partitions := m.partitions()
	if len(partitions) > 0 {
		m.fillDefaultPartition(partitions)
		m.note("Partitions are now properties of nodes, which -l partition=NAME asks for.")
	}
	for _, queue := range m.executionQueues() {
		m.settleHosts(queue)
		if allowed, limited := m.plist(queue); limited {
			nodes := slices.DeleteFunc(m.nodeNames(), func(name string) bool { return !slices.Contains(allowed, cmp.Or(partitions[name], everyone)) })
			m.at = Spot{File: m.files.Maui.Name, Setting: "the partitions of class " + queue, restricts: true}
			if len(nodes) == 0 {
				m.lack("no node is in %s; give the nodes with --nodes", strings.Join(allowed, " or "))
			} else {
				m.carry("%s", m.keepQueueTo(queue, "partitions", nodes))
			}
		}
	}
	var sets []string
	for _, name := range m.nodeNames() {
		if resource.ValidLabel(partitions[name]) {
			sets = include(sets, partitions[name])
		}
	}
	m.at = Spot{File: m.files.Maui.Name, Setting: "no job spans partitions", restricts: true}
	if sets != nil && m.policy.NodeSets != nil {
		m.lack("node_sets has the NODESETLIST, and a job may span those as its policy allows")
	} else if sets != nil {
		m.policy.NodeSets, m.policy.NodeSetPolicy = sets, config.RequireSet
		m.carry(`node_sets, with node_set_policy = "require"`)
	}
}
