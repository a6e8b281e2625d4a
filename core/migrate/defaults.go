package migrate

import (
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

// This file handles the old systems' defaults: what they do when their files say nothing, where Purser's default
// differs.

// Only one of the two systems has each of these attributes, so they show which one a dump came from.
const (
	onlyInOpenPBS = `default_chunk* pbs_license_* license_count resv_enable acl_resv_* max_array_size flatuid
		eligible_time_enable max_concurrent_provision job_history_* node_group_* job_sort_formula backfill_depth
		resources_available.vnode`
	onlyInTorque = `next_job_number mom_job_sync node_check_rate tcp_timeout job_stat_rate poll_jobs
		moab_array_compatible nppcu auto_node_np`
)

// fromOpenPBS reports whether the files are from OpenPBS. A sign of TORQUE wins, because its own scheduler also has
// a sched_config. With no sign of either, the head's dialect decides.
func (p *planner) fromOpenPBS() bool {
	return !p.isTorque && (p.isOpenPBS || p.site.Dialect == model.OpenPBS)
}

// beginImplied makes the current setting one that follows from the dump as a whole.
func (p *planner) beginImplied(setting string) {
	p.current = Source{File: p.files.Qmgr[0].Name, Setting: setting}
}

// importServerDefaults handles the attributes that a dump of the server leaves out when they have their default.
func (d *dumpImporter) importServerDefaults() {
	if len(d.files.Qmgr) == 0 || len(d.serverSets) == 0 {
		return
	}
	if !d.serverSets["resv_enable"] && d.server.Reservations == nil {
		d.beginImplied("no resv_enable")
		if d.fromOpenPBS() {
			made := d.set(theServer, "resv_enable", model.Assign, "True")
			d.carried("Sets %s, because OpenPBS lets users make reservations by default.", made)
		} else {
			d.carried("Only managers may make reservations, as with TORQUE.")
		}
	}
	// A complete dump always sets scheduling. Only in such a dump does a missing attribute mean its default.
	showsOthersJobs := model.WithDefault(false, d.server.QueryOtherJobs)
	if d.serverSets["scheduling"] && !d.serverSets["query_other_jobs"] && showsOthersJobs {
		d.beginImplied("no query_other_jobs")
		made := d.set(theServer, "query_other_jobs", model.Assign, "False")
		d.carried("Sets %s, because the old server showed users only their own jobs.", made)
	}
}

// onlyDump reports whether the old server is being imported without its scheduler's file.
func (p *planner) onlyDump() bool {
	return len(p.files.Qmgr) > 0 && p.files.Maui == nil && p.files.SchedConfig == nil
}

// importDefaultOrder turns off Purser's fair share and ageing if there is no scheduler's file, because none of the
// old schedulers has them by default. A fair share weight that is not Purser's default was chosen by an admin or an
// earlier import, and stays.
func (p *planner) importDefaultOrder() {
	if !p.onlyDump() {
		return
	}
	weights := &p.policy.Weights
	defaults := config.DefaultScheduler().Weights
	p.beginImplied("no scheduler configuration given")
	if weights.FairShare == defaults.FairShare {
		weights.FairShare = 0
		if weights.Wait == defaults.Wait {
			weights.Wait = 0
		}
	}
	if weights.FairShare == 0 && weights.Wait == 0 {
		p.carried("Sets weights.fair_share = 0 and weights.wait = 0, because the old schedulers use neither fair " +
			"share nor waiting time by default.")
	} else {
		p.notNeeded("purser.toml already has its own priority weights. The import leaves them alone.")
	}
	p.note("The queue order, backfill and preemption are set in the old scheduler's configuration file. "+
		"To import them, add %s.",
		pick(p.fromOpenPBS(), "--sched-config", "--maui or --sched-config"))
}

// warnOfQueueHosts warns a TORQUE site that has not given maui.cfg of queues whose acl_hosts Maui would have taken
// as their nodes.
func (p *planner) warnOfQueueHosts() {
	if !p.onlyDump() || p.fromOpenPBS() {
		return
	}
	for _, name := range p.executionQueues() {
		queue := p.queues[name]
		isImported := p.changed[object{model.QueueKind, name}] != nil
		isKept := slices.Contains(splitList(queue.Defaults.Get(resource.NeedNodes).Text, ":"), name+"_hosts")
		if isImported && !isKept && len(queue.Hosts) > 0 && !model.WithDefault(false, queue.HostACL) {
			p.beginImplied("acl_hosts of queue " + name)
			p.current.restricts = true
			p.unsupported("acl_host_enable is off, so the list is not an access list. " +
				"Maui still ran the queue's jobs only on these nodes. If you ran Maui, add --maui to keep that rule.")
		}
	}
}

// importIgnoredResources lets jobs go on asking for the built-in resources that the old system recorded but did not
// act on. If sched_config has a "resources" line, importResources has done that for all but qos and other.
func (p *planner) importIgnoredResources(hasResourcesLine bool) {
	if len(p.files.Qmgr) == 0 && p.files.Maui == nil || p.onlyDump() && len(p.site.Scheduler.IgnoredResources) > 0 {
		return
	}
	var names []string
	switch {
	case !p.fromOpenPBS():
		names = []string{resource.Other}
		// Maui treats software= as a request for a generic resource, if there are any.
		if slices.ContainsFunc(p.catalog, resource.Definition.Counted) {
			p.policy.IgnoredResources = slices.DeleteFunc(p.policy.IgnoredResources, isSoftware)
		} else {
			names = append(names, resource.Software)
		}
	case !hasResourcesLine:
		for _, name := range appendUnique(p.redefined, resource.Software) {
			placesJobs := slices.Contains(p.offered, name) || len(p.queuesTiedBy(name)) > 0
			if !placesJobs && name != resource.Arch {
				names = append(names, name)
			}
		}
	default:
		names = slices.DeleteFunc(slices.Clone(p.redefined), isLabel)
	}
	if len(p.policy.QoS) > 0 {
		names = slices.DeleteFunc(names, func(name string) bool { return name == resource.QoS })
	}
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		p.policy.IgnoredResources = appendUnique(p.policy.IgnoredResources, name)
	}
	p.current = Source{File: p.fileOrder[0], Setting: "jobs that request " + strings.Join(names, " or ")}
	p.carried("The old system recorded such requests without acting on them. " +
		"Adds them to ignored_resources, so that these jobs still run.")
}

// queuesTiedBy returns the queues that have a default for a resource.
func (p *planner) queuesTiedBy(name string) []string {
	return slices.DeleteFunc(p.executionQueues(), func(queue string) bool {
		return !p.queues[queue].Chunk.Has(name) && !p.queues[queue].Defaults.Has(name)
	})
}

func isSoftware(name string) bool { return name == resource.Software }
