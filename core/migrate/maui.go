package migrate

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

// mauiImporter imports maui.cfg. Some parameters mean nothing without others, so it parses the whole file first.
type mauiImporter struct {
	*planner
	// params lists the parameters in the order of the file, and last holds the last one with each id.
	params []parameter
	last   map[parameterID]parameter
	// badStandingLines maps the index of a standing reservation to a line where it has a bad value.
	badStandingLines map[string]int
	// defaultAccounts has the default account that the file gives each user.
	defaultAccounts map[string]string
}

// readMaui imports maui.cfg, if it was given.
func (p *planner) readMaui() {
	if p.files.Maui == nil {
		return
	}
	m := mauiImporter{
		planner:          p,
		last:             map[parameterID]parameter{},
		badStandingLines: map[string]int{},
		defaultAccounts:  map[string]string{},
	}
	m.parse(p.files.Maui)
	m.setDefaults()
	// Nodes come first, because other parameters may name their features and partitions. DEFAULT comes before the
	// entries that override it.
	importOrder := func(a, b parameter) int {
		return cmp.Or(
			model.TrueFirst(a.name == "NODECFG", b.name == "NODECFG"),
			model.TrueFirst(a.index == mauiDefault, b.index == mauiDefault),
		)
	}
	var standing []parameter
	for _, param := range slices.SortedStableFunc(slices.Values(m.params), importOrder) {
		m.current = param.Source
		m.schedSetting = param.Source
		last := m.last[param.parameterID]
		switch {
		case param != last && !param.accumulates():
			m.notNeeded("Line %d overrides this setting.", last.Line)
		case param.name == "SRCFG":
			standing = append(standing, param)
		case param.name == "NODECFG":
			m.importNode(param)
		case credentialKinds[param.name] != "":
			m.importCredential(param)
		case param.isAboutAllocationManager():
			m.importAllocationManager(param)
		default:
			m.importParameter(param)
		}
	}
	m.schedSetting = Source{}
	m.closeUnlistedQoS()
	m.admitToDefaultAccounts()
	m.importPartitions()
	m.importStandingReservations(standing)
}

// mauiDefault is the index of the entry that applies to all who have none of their own. It is also the name of
// Maui's default partition.
const mauiDefault = "DEFAULT"

// setDefaults gives the policy Maui's defaults, and the values that each depend on several parameters.
func (m *mauiImporter) setDefaults() {
	policy := m.policy
	m.setWeights()
	policy.Caps = nil
	policy.StrictOrdering = false
	policy.BackfillDepth = 1
	policy.NodeAccess = model.Shared
	policy.NodeSets = nil
	if m.fairShareOn() {
		m.setDecay()
	}
	m.current = Source{File: m.files.Maui.Name, Setting: "Maui's default priority"}
	m.carried("As in Maui, factors with no weight in this file are off, and qsub -p does not move a job ahead of "+
		"other users' jobs. Sets weights.wait = %g, the points for each minute of waiting.", policy.Weights.Wait)
	policy.NodesAreTasks = !strings.Contains(m.lastUpper("JOBNODEMATCHPOLICY"), "EXACTNODE")
	if policy.NodesAreTasks {
		m.current.Setting = "no JOBNODEMATCHPOLICY EXACTNODE"
		m.carried("Sets nodes_are_tasks = true. As in Maui, nodes=N means N tasks, which may share a node.")
	}
}

// importParameter imports a parameter that is not about a credential, a node or a standing reservation.
func (m *mauiImporter) importParameter(param parameter) {
	if param.index != "" {
		if !m.applyRules(mauiRules, param.name) {
			m.unsupported("This applied only to [%s]. Purser imports only the form without brackets, which applies "+
				"to the whole cluster.", param.index)
		}
		return
	}
	known := m.importWeight(param) || m.importCap(param) || m.importFairShare(param) || m.importPlacement(param) ||
		m.importBackfill(param) || m.importServer(param) || m.applyRules(mauiRules, param.name)
	if !known {
		m.unsupported("The import does not know this parameter. Check its spelling, or look for an equivalent under " +
			"[scheduler] in purser.toml.")
	}
}

// importBackfill imports a parameter about backfill or preemption. It returns false for any other.
func (m *mauiImporter) importBackfill(param parameter) bool {
	policy := m.policy
	word := strings.ToUpper(param.value)
	switch param.name {
	case "BACKFILLPOLICY":
		isStrict := map[string]bool{
			"NONE": true, "OFF": true, "ON": false, "FIRSTFIT": false, "BESTFIT": false, "GREEDY": false,
		}
		policy.StrictOrdering, _ = choose(m, param, isStrict)
		if word == "BESTFIT" || word == "GREEDY" {
			m.unsupported("This backfilled the jobs that fitted best. " +
				"Backfill stays on, but Purser tries jobs in priority order, as FIRSTFIT does.")
		} else {
			m.carried("Sets strict_ordering = %t, so backfill is %s.", policy.StrictOrdering,
				pick(policy.StrictOrdering, "off", "on"))
		}
	case "RESERVATIONPOLICY":
		isNever := map[string]bool{"NEVER": true, "CURRENTHIGHEST": false, "DEFAULT": false, "HIGHEST": false}
		if never, _ := choose(m, param, isNever); never {
			policy.BackfillDepth = 0
			m.carried("Sets backfill_depth = 0, so no job gets a backfill reservation.")
		} else if word == "HIGHEST" {
			m.unsupported("This let a job keep its backfill reservation after other jobs overtook it. " +
				"Purser reserves nodes for the jobs that are currently first, as CURRENTHIGHEST does. " +
				"Set help_starving_jobs to keep old jobs first.")
		} else {
			m.carried("Purser too reserves nodes for the jobs that currently have the highest priority.")
		}
	case "RESERVATIONDEPTH":
		depth := m.number(param)
		if m.lastUpper("RESERVATIONPOLICY") == "NEVER" {
			m.notNeeded("This has no effect, because RESERVATIONPOLICY is NEVER.")
		} else {
			policy.BackfillDepth = int(min(max(depth, 0), 1000))
			m.carried("Sets backfill_depth = %d, which applies to each queue separately.", policy.BackfillDepth)
		}
	case "BACKFILLDEPTH":
		if m.number(param) == 0 {
			m.carried("Purser too tries every waiting job for backfill.")
		} else {
			m.unsupported("This limited how many jobs backfill tried. Purser tries every waiting job. " +
				"That is cheap, because it checks identical requests only once.")
		}
	case "PREEMPTPOLICY":
		_, known := choose(m, param, preemptPolicies)
		if word == "CHECKPOINT" {
			m.unsupported("Purser cannot checkpoint jobs. It requeues preempted jobs instead.")
		} else if known {
			m.carried("Sets preempt_order, provided that a class or a QoS has the flag PREEMPTOR or PREEMPTEE.")
		}
	default:
		return false
	}
	return true
}

var preemptPolicies = map[string]model.Preemption{
	"REQUEUE":    model.ByRequeuing,
	"CHECKPOINT": model.ByRequeuing,
	"SUSPEND":    model.BySuspending,
	"CANCEL":     model.ByDeleting,
}

// importServer imports a parameter about the server as a whole. It returns false for any other.
func (m *mauiImporter) importServer(param parameter) bool {
	switch param.name {
	case "ADMIN1", "ADMIN2", "ADMIN3":
		m.importAdmins(param)
	case "DEFAULTACCOUNT":
		if own := m.last[parameterID{name: "USERCFG", index: mauiDefault, key: "ADEF"}]; own.value != "" {
			m.notNeeded("Line %d overrides this setting.", own.Line)
		} else {
			m.importDefaultAccount(config.Others, param)
		}
	case "SERVERMODE":
		if strings.EqualFold(param.value, "NORMAL") {
			m.notNeeded("Purser's scheduler always runs in normal mode.")
		} else {
			m.unsupported("In this mode, Maui started no real jobs. Purser's scheduler has no such mode. " +
				"Try a policy with purser sandbox or purser simulate.")
		}
	case "SYSTEMMAXJOBWALLTIME":
		made := m.set(theServer, "resources_max.walltime", model.Assign, resource.FormatDuration(m.duration(param)))
		m.carried("Sets %s. A queue's own maximum overrides it.", made)
	case "SYSTEMMAXPROCPERJOB":
		made := m.set(theServer, "resources_max.ncpus", model.Assign, param.value)
		m.carried("Sets %s. A queue's own maximum overrides it.", made)
	case "ENABLENEGJOBPRIORITY", "REJECTNEGPRIOJOBS":
		on, err := parseSwitch(param.value)
		switch {
		case err != nil:
			m.failf("%s: %v", param.name, err)
		case on == (param.name == "ENABLENEGJOBPRIORITY"):
			m.notNeeded("Purser always allows negative priorities, and runs such jobs in their turn.")
		default:
			m.unsupported("Purser allows negative priorities, and runs such jobs in their turn. " +
				"It does not reject them or raise their priority to 1. A before_run hook can postpone them.")
		}
	default:
		return false
	}
	return true
}

// importAdmins turns ADMIN1 into managers, ADMIN2 into operators, and ADMIN3 ALL into query_other_jobs.
func (m *mauiImporter) importAdmins(param parameter) {
	users := slices.DeleteFunc(splitList(param.value, ","), func(user string) bool { return user == "root" })
	all := slices.ContainsFunc(users, func(user string) bool { return strings.EqualFold(user, "ALL") })
	switch {
	case len(users) == 0:
		m.notNeeded("Root on the head node is always a manager.")
	case param.name == "ADMIN3" && all:
		m.carried("Sets %s.", m.set(theServer, "query_other_jobs", model.Assign, "True"))
	case param.name == "ADMIN3":
		m.unsupported("This gave these users read-only access to all jobs. Purser has no such role. " +
			"Make them operators, or set query_other_jobs so that everyone sees all jobs.")
	case all:
		m.unsupported("This made every user an administrator. The import does not do that. " +
			"Add each administrator to the server's managers or operators with qmgr.")
	default:
		attribute := pick(param.name == "ADMIN1", "managers", "operators")
		var made []string
		for _, user := range users {
			made = append(made, m.set(theServer, attribute, model.Add, user+"@"+m.server.Name))
		}
		m.carried("Sets %s.", strings.Join(made, ", "))
	}
}
