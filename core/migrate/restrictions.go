package migrate

import (
	"regexp"
	"slices"
	"strings"

	"purser/core/dialect/pbstext"
	"purser/core/model"
)

// A restriction is a setting that says who may run jobs, how much they may use, or on which nodes. A plan that
// drops one lets jobs do what the old system forbade, so it is applied only if the admin asks for that. Settings
// about the order of jobs, logs and mail are not restrictions.
const (
	// qmgrRestrictions are attributes of the server, a queue or a node.
	qmgrRestrictions = `acl* from_route_only route_destinations queue_type enabled started query_other_jobs resv_enable
		resources_* default_chunk* default_node max_* queued_jobs_threshold* req_information_* node_group_*
		required_login_property disallowed_types features_required no_multinode_jobs job_sort_formula_threshold
		queue partition properties sharing state np gpus ttl`
	// defaultAmounts are the resources whose defaults restrict nothing, because any user can ask for another
	// amount.
	defaultAmounts = `walltime cput pcput mem pmem vmem pvmem file nice ncpus mpiprocs ompthreads preempt_targets`
	// hostFacts are the resources that describe a host without tying any job to it.
	hostFacts = `arch host vnode ncpus mem vmem ngpus`

	mauiRestrictions = `NODEACCESSPOLICY JOBNODEMATCHPOLICY NODESETLIST NODESETPOLICY NODESETATTRIBUTE NODESETDELAY
		SYSTEMMAX* MAXJOBPERUSER* MAXJOBPERGROUP* MAXJOBPERACCOUNT* MAXNODEPER* MAXPROCPER* MAXPEPER* MAXPROCSECONDPER*
		FEATUREPARTITIONHEADER REJECTNEGPRIOJOBS`
	// mauiKeyRestrictions are keys of USERCFG, CLASSCFG, NODECFG and their like.
	mauiKeyRestrictions = `MAX* MIN* *LIST *FEATURES *ACCESS* PARTITION GRES ARCH OS REQUIRED* EXCL*`

	schedRestrictions = `do_not_span_psets only_explicit_psets fairshare_enforce_no_shares job_sort_formula_threshold
		server_dyn_res mom_resources dedicated_prefix primetime_prefix nonprimetime_prefix backfill_prime`
)

// editRestricts reports whether an edit is a restriction.
func editRestricts(edit model.Edit) bool {
	attribute := strings.ToLower(edit.Attribute)
	isDefault := attribute == "resources_default" || attribute == "default_chunk"
	if isDefault && matchesAny(defaultAmounts, strings.ToLower(edit.Resource)) {
		return false
	}
	return matchesAny(qmgrRestrictions, attribute)
}

// tiesVnode reports whether an edit of a vnode keeps that part of a host for some jobs, or from all.
func tiesVnode(edit model.Edit) bool {
	switch strings.ToLower(edit.Attribute) {
	case "queue", "partition":
		return true
	case "state":
		return strings.Contains(edit.Value, "offline")
	case "resources_available":
		return !matchesAny(hostFacts, strings.ToLower(edit.Resource))
	}
	return false
}

// hookRestricts reports whether a Python hook is enabled at an event where it can refuse a job or choose where it
// runs.
func hookRestricts(statements []statement, names []string) bool {
	gate := regexp.MustCompile(`(?i)\bevent\s*\+?=.*\b(queuejob|modifyjob|movejob|runjob|resvsub)\b`)
	enabled := regexp.MustCompile(`(?i)\benabled\s*=\s*"?(\w+)`)
	isGate := false
	isEnabled := true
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

// isRestriction reports whether a parameter of maui.cfg is a restriction.
func (param parameter) isRestriction() bool {
	value := strings.ToUpper(param.value)
	switch {
	case param.name == "SRCFG":
		return param.key != "CHARGEACCOUNT"
	case param.isAboutAllocationManager():
		return param.namesAllocationManager()
	case param.key == "":
		return matchesAny(mauiRestrictions, param.name) && value != "NONE"
	case param.key == "FSTARGET":
		// These suffixes make the target a cap, which stops jobs.
		return strings.HasSuffix(value, "^") || strings.HasSuffix(value, "%")
	case strings.HasSuffix(param.key, "FLAGS"):
		return regexp.MustCompile(`DEDICATED|ADVRES|USERESERVED|BYNAME`).MatchString(value)
	case strings.HasPrefix(param.key, "MAXI"), param.key == "MAXLOAD":
		// MAXI* only limits how many waiting jobs gain priority, and MAXLOAD is about a temporary condition.
		return false
	}
	return matchesAny(mauiKeyRestrictions, param.key)
}

// DroppedRestrictions lists the unsupported settings that restrict access or placement.
func (p *Plan) DroppedRestrictions() []Item {
	return slices.DeleteFunc(slices.Clone(p.Items), func(item Item) bool { return !item.Restricts })
}
