package migrate

import (
	"slices"
	"strings"

	"purser/core/config"
	"purser/core/model"
	"purser/core/resource"
)

// This file has what the old system did where its files say nothing, and Purser's own default differs.

// Only one of the two systems has each of these attributes of the server.
const (
	onlyInOpenPBS = `default_chunk* pbs_license_* license_count resv_enable acl_resv_* max_array_size flatuid
		eligible_time_enable max_concurrent_provision job_history_* node_group_* job_sort_formula backfill_depth
		resources_available.vnode`
	onlyInTorque = `next_job_number mom_job_sync node_check_rate tcp_timeout job_stat_rate poll_jobs moab_array_compatible
		nppcu auto_node_np`
)

// fromOpenPBS tells which system the files are from. A sign of TORQUE wins, because its own scheduler has a
// sched_config too. Files with no sign of either are taken to be from the system that the head speaks as.
func (p *planner) fromOpenPBS() bool {
	return !p.isTorque && (p.isOpenPBS || p.site.Dialect == model.OpenPBS)
}

// implied names what follows from the dump as a whole.
func (p *planner) implied(setting string) { p.at = Spot{File: p.files.Qmgr[0].Name, Setting: setting} }

// keepServerDefaults is for the attributes that a dump of the server leaves out when they have their default.
func (d *dump) keepServerDefaults() {
	if len(d.files.Qmgr) == 0 || len(d.onServer) == 0 {
		return
	}
	if !d.onServer["resv_enable"] && d.server.Reservations == nil {
		d.implied("no resv_enable")
		if d.fromOpenPBS() {
			d.carry("%s, because OpenPBS then lets users reserve", d.set(theServer, "resv_enable", model.Assign, "True"))
		} else {
			d.carry("only managers may reserve, as with TORQUE")
		}
	}
	// Every whole dump says whether the server schedules.
	if d.onServer["scheduling"] && !d.onServer["query_other_jobs"] && model.Or(false, d.server.QueryOtherJobs) {
		d.implied("no query_other_jobs")
		made := d.set(theServer, "query_other_jobs", model.Assign, "False")
		d.carry("%s, because users then saw only their own jobs", made)
	}
}

// onlyDump is true if the old server is imported without the file of its scheduler.
func (p *planner) onlyDump() bool {
	return len(p.files.Qmgr) > 0 && p.files.Maui == nil && p.files.SchedConfig == nil
}

// keepShippedOrder turns off Purser's fair share and ageing, which none of the old schedulers has as it is shipped.
// A weight of fair share that is not Purser's default was chosen by an admin or an earlier import, and stays.
func (p *planner) keepShippedOrder() {
	if !p.onlyDump() {
		return
	}
	weights, defaults := &p.policy.Weights, config.DefaultScheduler().Weights
	p.implied("no file of the scheduler")
	if weights.FairShare == defaults.FairShare {
		weights.FairShare = 0
		if weights.Wait == defaults.Wait {
			weights.Wait = 0
		}
	}
	if weights.FairShare == 0 && weights.Wait == 0 {
		p.carry("weights.fair_share = 0 and weights.wait = 0, because the old scheduler was shipped with neither")
	} else {
		p.skip("purser.toml has weights of its own, which stay")
	}
	p.note("The order of jobs, backfill and preemption are in the scheduler's file. Give it with %s.",
		pick(p.fromOpenPBS(), "--sched-config", "--maui or --sched-config"))
}

// warnOfQueueHosts is for a TORQUE site that leaves out maui.cfg. Only Maui takes a queue's acl_hosts for its nodes.
func (p *planner) warnOfQueueHosts() {
	if !p.onlyDump() || p.fromOpenPBS() {
		return
	}
	for _, name := range p.executionQueues() {
		queue := p.queues[name]
		isImported := p.changed[object{model.QueueKind, name}] != nil
		isKept := slices.Contains(words(queue.Defaults.Get(resource.NeedNodes).Text, ":"), name+"_hosts")
		if isImported && !isKept && len(queue.Hosts) > 0 && !model.Or(false, queue.HostACL) {
			p.implied("the acl_hosts of queue " + name)
			p.at.restricts = true
			p.lack("it is not enabled, but Maui keeps the queue's jobs to those nodes; if you ran Maui, give --maui")
		}
	}
}

// keepIgnored lets jobs go on naming the built-in resources that the old system recorded and did not act on.
// With a line "resources:" in sched_config, that has been settled for all but qos and other.
func (p *planner) keepIgnored(hasResourcesLine bool) {
	if len(p.files.Qmgr) == 0 && p.files.Maui == nil || p.onlyDump() && len(p.site.Scheduler.IgnoredResources) > 0 {
		return
	}
	var names []string
	switch {
	case !p.fromOpenPBS():
		names = []string{resource.Other}
		// Maui takes software= for a generic resource, if there are any.
		if slices.ContainsFunc(p.catalog, resource.Definition.Counted) {
			p.policy.IgnoredResources = slices.DeleteFunc(p.policy.IgnoredResources, isSoftware)
		} else {
			names = append(names, resource.Software)
		}
	case !hasResourcesLine:
		for _, name := range include(p.redefined, resource.Software) {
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
		p.policy.IgnoredResources = include(p.policy.IgnoredResources, name)
	}
	p.at = Spot{File: p.order[0], Setting: "jobs that ask for " + strings.Join(names, " or ")}
	p.carry("ignored_resources, because the old system only recorded that")
}

// queuesTiedBy lists the queues whose defaults have a resource.
func (p *planner) queuesTiedBy(name string) []string {
	return slices.DeleteFunc(p.executionQueues(), func(queue string) bool {
		return !p.queues[queue].Chunk.Has(name) && !p.queues[queue].Defaults.Has(name)
	})
}

func isSoftware(name string) bool { return name == resource.Software }

// isLabel is true of the built-in resources that a node meets by having a property.
func isLabel(name string) bool {
	return slices.Contains([]string{resource.Arch, resource.OpSys, resource.Partition, resource.Software}, name)
}

// offerLabels gives a node the properties by which it meets a resource such as arch.
func (p *planner) offerLabels(node object, name, values string) {
	labels := words(values, ",")
	if name == resource.Arch || name == resource.OpSys {
		labels = slices.DeleteFunc(labels, func(label string) bool { return strings.EqualFold(label, "linux") })
	}
	if len(labels) == 0 {
		p.skip("every node meets %s=linux", name)
		return
	}
	p.offered = include(p.offered, name)
	made := p.set(node, "properties", model.Add, strings.Join(labels, ","))
	p.carry("%s, which %s= asks for", strings.TrimPrefix(made, node.String()+" "), name)
}
