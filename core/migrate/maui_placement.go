package migrate

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

// accessPolicies maps the values of NODEACCESSPOLICY to the ways in which a node is shared.
var accessPolicies = map[string]model.Sharing{
	"SHARED":     model.Shared,
	"SINGLEJOB":  model.SingleJob,
	"SINGLETASK": model.SingleJob,
	"DEDICATED":  model.SingleJob,
	"SINGLEUSER": model.SingleUser,
}

// matchPolicies lists the values of JOBNODEMATCHPOLICY.
var matchPolicies = map[string]struct{}{
	"EXACTNODE": {}, "EXACTPROC": {}, "NONE": {}, "EXACTNODE EXACTPROC": {}, "EXACTPROC EXACTNODE": {},
}

// nodeOrders maps the values of NODEALLOCATIONPOLICY to the nearest node order. For any other, that is best fit.
var nodeOrders = map[string]config.NodeOrder{
	"FIRSTAVAILABLE": config.FirstFit,
	"CONTIGUOUS":     config.FirstFit,
	"CPULOAD":        config.Spread,
}

// importPlacement imports a parameter about the choice of nodes. It returns false for any other.
func (m *mauiImporter) importPlacement(param parameter) bool {
	policy := m.policy
	word := strings.ToUpper(param.value)
	switch param.name {
	case "JOBNODEMATCHPOLICY":
		if _, known := choose(m, param, matchPolicies); known {
			m.carried("Sets nodes_are_tasks = %t.", policy.NodesAreTasks)
		}
		if strings.Contains(word, "EXACTPROC") {
			m.unsupported("EXACTPROC ran a job only on nodes with exactly the requested cores. " +
				"Purser may also use larger nodes. A node_filter hook can compare the cores.")
		}
	case "NODEALLOCATIONPOLICY":
		policy.NodeOrder = cmp.Or(nodeOrders[word], config.BestFit)
		if slices.Contains([]string{"FIRSTAVAILABLE", "LASTAVAILABLE", "MINRESOURCE", "CPULOAD"}, word) {
			m.carried("Sets node_order = %q.", policy.NodeOrder)
		} else {
			m.unsupported("Purser has no such way to choose nodes. The import sets the closest, node_order = %q. "+
				"For any other order, use a node_score hook.", policy.NodeOrder)
		}
	case "NODEACCESSPOLICY":
		if access, known := choose(m, param, accessPolicies); known {
			policy.NodeAccess = access
			m.carried("Sets node_access = %q.", access)
		}
	case "NODEAVAILABILITYPOLICY":
		m.importAvailability(param)
	case "NODESETLIST", "NODESETPOLICY", "NODESETATTRIBUTE", "NODESETDELAY":
		m.importNodeSets(param)
	default:
		return false
	}
	return true
}

func (m *mauiImporter) importAvailability(param parameter) {
	a := &m.policy.Availability
	targetsByName := map[string][]*config.Basis{
		"":      {&a.Cores, &a.Mem, &a.Swap},
		"proc":  {&a.Cores},
		"procs": {&a.Cores},
		"mem":   {&a.Mem},
		"swap":  {&a.Swap},
		"disk":  nil,
	}
	bases := []config.Basis{config.Dedicated, config.Utilized, config.Combined}
	for _, item := range splitList(strings.ToLower(param.value), ",") {
		basis, name, _ := strings.Cut(item, ":")
		targets, known := targetsByName[name]
		if !known || !slices.Contains(bases, config.Basis(basis)) {
			m.failf("NODEAVAILABILITYPOLICY: %q is not a value such as DEDICATED, UTILIZED:MEM or COMBINED:PROCS", item)
			return
		}
		for _, target := range targets {
			*target = config.Basis(basis)
		}
	}
	m.carried("Sets ncpus = %q, mem = %q and swap = %q in [scheduler.availability]. "+
		"Each affects only the jobs that request that resource. Purser does not measure disk space.",
		a.Cores, a.Mem, a.Swap)
}

func (m *mauiImporter) importNodeSets(param parameter) {
	if param.name == "NODESETDELAY" {
		m.duration(param)
	}
	delay, _ := resource.ParseDuration(m.lastUpper("NODESETDELAY"))
	sets := splitList(m.last[parameterID{name: "NODESETLIST"}].value, ",:")
	setPolicy := m.lastUpper("NODESETPOLICY")
	isOneOfFeatures := m.lastUpper("NODESETATTRIBUTE") == "FEATURE" && (setPolicy == "ONEOF" || setPolicy == "FIRSTOF")
	switch {
	case setPolicy == "" || setPolicy == "NONE":
		m.notNeeded("This has no effect, because NODESETPOLICY is not set.")
	case !isOneOfFeatures || len(sets) == 0:
		m.unsupported("The import reads only node sets with NODESETPOLICY ONEOF, NODESETATTRIBUTE FEATURE and a " +
			"NODESETLIST. Give each set of nodes a property, and list the properties in node_sets.")
	case slices.ContainsFunc(sets, func(set string) bool { return !resource.ValidLabel(set) }):
		if param.name == "NODESETLIST" {
			m.failf("NODESETLIST: %q is not a list of properties", param.value)
		}
	default:
		// Maui requires a set whenever there is a delay, however long the job has waited.
		m.policy.NodeSets = sets
		m.policy.NodeSetPolicy = pick(delay > 0, config.RequireSet, config.PreferSet)
		m.carried("Sets node_sets, and node_set_policy = %q. A job goes to the fullest set that has room for it.",
			m.policy.NodeSetPolicy)
	}
}
