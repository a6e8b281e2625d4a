package migrate

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/pbstext"
)

// A restriction is a setting that says who may run jobs, how much they may have, or on which nodes.
// A plan that drops one lets jobs do what the old system forbade, so it is applied only on request.
// Settings about the order of jobs, logs and mail are no restrictions.
const (
	// qmgrRestrictions are attributes of the server, a queue or a node.
	qmgrRestrictions = `acl* from_route_only route_destinations queue_type enabled started query_other_jobs resv_enable
		resources_* default_chunk* default_node max_* queued_jobs_threshold* req_information_* node_group_*
		required_login_property disallowed_types features_required no_multinode_jobs job_sort_formula_threshold
		queue partition properties sharing state np gpus ttl`
	// defaultAmounts only size a job that names none, and any user can name another amount.
	defaultAmounts = `walltime cput pcput mem pmem vmem pvmem file nice ncpus mpiprocs ompthreads preempt_targets`
	// hostFacts are the resources that describe a host, and tie no job to it.
	hostFacts = `arch host vnode ncpus mem vmem ngpus`

	mauiRestrictions = `NODEACCESSPOLICY JOBNODEMATCHPOLICY NODESETLIST NODESETPOLICY NODESETATTRIBUTE NODESETDELAY
		SYSTEMMAX* MAXJOBPERUSER* MAXJOBPERGROUP* MAXJOBPERACCOUNT* MAXNODEPER* MAXPROCPER* MAXPEPER* MAXPROCSECONDPER*
		FEATUREPARTITIONHEADER REJECTNEGPRIOJOBS BANKTYPE`
	// mauiKeyRestrictions are keys of USERCFG, CLASSCFG, NODECFG and their like.
	mauiKeyRestrictions = `MAX* MIN* *LIST *FEATURES *ACCESS* PARTITION GRES ARCH OS REQUIRED* EXCL*`

	schedRestrictions = `do_not_span_psets only_explicit_psets fairshare_enforce_no_shares job_sort_formula_threshold
		server_dyn_res mom_resources dedicated_prefix primetime_prefix nonprimetime_prefix`
)

// matches tells whether a name is among some patterns, which may have a star at either end or within.
func matches(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		// A pattern has no character but the star that Match gives a meaning to.
		if found, _ := path.Match(pattern, name); found {
			return true
		}
	}
	return false
}

func editRestricts(edit model.Edit) bool {
	attribute := strings.ToLower(edit.Attribute)
	isDefault := attribute == "resources_default" || attribute == "default_chunk"
	if isDefault && matches(defaultAmounts, strings.ToLower(edit.Resource)) {
		return false
	}
	return matches(qmgrRestrictions, attribute)
}

// tiesVnode is true of an edit that keeps a part of a host for some jobs, or from all.
func tiesVnode(edit model.Edit) bool {
	switch strings.ToLower(edit.Attribute) {
	case "queue", "partition":
		return true
	case "state":
		return strings.Contains(edit.Value, "offline")
	case "resources_available":
		return !matches(hostFacts, strings.ToLower(edit.Resource))
	}
	return false
}

// hookRestricts is true of an enabled Python hook at an event where it can refuse a job or choose its place.
func hookRestricts(statements []statement, names []string) bool {
	gate := regexp.MustCompile(`(?i)\bevent\s*\+?=.*\b(queuejob|modifyjob|movejob|runjob|resvsub)\b`)
	enabled := regexp.MustCompile(`(?i)\benabled\s*=\s*"?(\w+)`)
	isGate, isEnabled := false, true
	for _, s := range statements {
		if s.Kind != pbstext.HookKind || !slices.Equal(s.Names, names) {
			continue
		}
		isGate = isGate || gate.MatchString(s.Text)
		if match := enabled.FindStringSubmatch(s.Text); match != nil {
			on, err := parseSwitch(match[1])
			isEnabled = on || err != nil
		}
	}
	return isGate && isEnabled
}

func (m parameter) isRestriction() bool {
	value := strings.ToUpper(m.value)
	switch {
	case m.name == "SRCFG":
		return m.key != "CHARGEACCOUNT"
	case m.name == "AMCFG":
		// The file that Maui ships has TYPE=NONE.
		return !strings.Contains(value, "NONE")
	case m.key == "":
		return matches(mauiRestrictions, m.name) && value != "NONE"
	case m.key == "FSTARGET":
		// These make it a cap, which stops jobs.
		return strings.HasSuffix(value, "^") || strings.HasSuffix(value, "%")
	case strings.HasSuffix(m.key, "FLAGS"):
		return regexp.MustCompile(`DEDICATED|ADVRES|USERESERVED|BYNAME`).MatchString(value)
	case strings.HasPrefix(m.key, "MAXI"), m.key == "MAXLOAD":
		// The first only says how many waiting jobs gain priority, and the second is about a passing state.
		return false
	}
	return matches(mauiKeyRestrictions, m.key)
}

// DroppedRestrictions lists the unsupported settings that restrict access or placement.
func (p *Plan) DroppedRestrictions() []Item {
	return slices.DeleteFunc(slices.Clone(p.Items), func(item Item) bool { return !item.Restricts })
}
