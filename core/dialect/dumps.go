package dialect

import (
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// These are the attributes and values in other systems' dumps that Purser skips. Most are about those systems' own
// daemons, logs and licences.
const (
	obsoleteOnServer = `acl_host_enable acl_hosts acl_host_moms_enable acl_group_sloppy auto_node_np
		automatic_requeue_exit_code cgroup_per_task clear_topjob_estimates_enable clone_batch_delay clone_batch_size
		default_node disable_server_id_check display_job_server_suffix down_on_error
		email_batch_seconds flatuid ghost_array_recovery idle_slot_limit interactive_jobs_can_roam
		job_force_cancel_time job_history_enable job_log_file_max_size job_log_file_roll_depth job_log_keep_days
		job_nanny job_requeue_timeout job_start_timeout job_stat_rate job_sync_timeout jobscript_max_size
		legacy_vmem license_count lock_file lock_file_check_time lock_file_update_time log_events log_file_max_size
		log_file_roll_depth log_keep_days log_level mailer max_concurrent_provision max_job_sequence_id max_threads
		min_threads moab_array_compatible mom_job_sync net_counter no_mail_force node_check_rate node_pack
		node_ping_rate note_append_on_error nppcu owner_purge pass_cpuclock pbs_license_file_location
		pbs_license_info pbs_license_linger_time pbs_license_max pbs_license_min poll_jobs power_provisioning
		python_gc_min_interval python_restart_max_hooks python_restart_max_objects python_restart_min_interval
		record_job_info record_job_script resend_term_delay reserve_retry_cutoff reserve_retry_init
		reserve_retry_time resv_post_processing_time rpp_highwater rpp_max_pkt_check rpp_retry scheduler_iteration
		sendmail_path server_host single_signon_password_enable tcp_incoming_timeout tcp_timeout thread_idle_seconds
		timeout_for_job_delete timeout_for_job_requeue use_jobs_subdirs`
	obsoleteOnQueues = `mtime hasnodes route_retry_time acl_group_sloppy checkpoint_min checkpoint_defaults
		ghost_queue`
	dumpedOnNodes = `resv_enable license last_state_change_time last_used_time in_multivnode_host total_sockets
		total_numa_nodes total_cores total_threads dedicated_sockets dedicated_numa_nodes dedicated_cores
		dedicated_threads gpu_status`
	// The agent reports these, or they follow from the node's name.
	reportedResources = "arch host vnode vmem"
	// These states follow from a node's agent and jobs.
	transientStates = `down busy job-busy job-exclusive job-sharing resv-exclusive reserve state-unknown unknown
		stale unresolvable provisioning wait-provisioning sleep`
)

// hasWord tells whether a list of lower-case words, separated by spaces, has a word in any case.
func hasWord(words, word string) bool {
	return slices.Contains(strings.Fields(words), strings.ToLower(word))
}

// FromDump adapts an edit from another system's dump. It takes out what only describes the state that a node was in
// when it was dumped. If nothing is left, it returns a notice, and the edit must be skipped.
func FromDump(kind model.Kind, edit model.Edit) (_ model.Edit, notice string) {
	switch attribute := strings.ToLower(edit.Attribute); {
	case kind == model.ResourceKind && attribute == "flag":
		// It tells OpenPBS to send the resource to the nodes, which get every one.
		edit.Value = strings.ReplaceAll(edit.Value, "m", "")
	case kind != model.NodeKind:
	case attribute == "resources_available" && strings.EqualFold(edit.Resource, resource.Arch) && namesOtherArch(edit):
		return model.Edit{Attribute: "properties", Op: model.Add, Value: edit.Value}, ""
	case hasWord(dumpedOnNodes, attribute),
		attribute == "resources_available" && hasWord(reportedResources, edit.Resource):
		return edit, edit.FullName() + " has no effect in Purser; skipped"
	case attribute == "state" && edit.Op == model.Assign && edit.Value != "":
		isTransient := func(state string) bool { return hasWord(transientStates, state) }
		states := slices.DeleteFunc(strings.Split(edit.Value, ","), isTransient)
		if len(states) == 0 {
			return edit, "state " + edit.Value + " is reported by the node, and cannot be set; skipped"
		}
		edit.Value = strings.Join(states, ",")
	}
	return edit, ""
}

// namesOtherArch tells whether an edit sets an architecture other than linux. A node has that only as a property.
func namesOtherArch(edit model.Edit) bool {
	return edit.Op == model.Assign && edit.Value != "" && !strings.EqualFold(edit.Value, "linux")
}

// Summed turns += or -= of an amount into =. It leaves any other edit as it is.
func (t Attributes[T]) Summed(object *T, edit model.Edit, catalog resource.Catalog) model.Edit {
	row, _ := t.find(edit.Attribute)
	if edit.Op != model.Add && edit.Op != model.Remove || row.edit == nil {
		return edit
	}
	// A list takes the edit as it is, even if it holds one number.
	trial := *object
	if row.edit(&trial, edit, catalog) == nil {
		return edit
	}
	for _, field := range row.show(object) {
		if !strings.EqualFold(field.Resource, edit.Resource) {
			continue
		}
		for _, kind := range []resource.Type{resource.Long, resource.Size, resource.Duration} {
			old, oldErr := kind.Parse("", strings.TrimPrefix(field.Text(), "-"))
			more, err := kind.Parse("", edit.Value)
			if oldErr != nil || err != nil {
				continue
			}
			if strings.HasPrefix(field.Text(), "-") {
				old.Amount = -old.Amount
			}
			if edit.Op == model.Remove {
				more.Amount = -more.Amount
			}
			edit.Op = model.Assign
			edit.Value = strconv.FormatInt(old.Amount+more.Amount, 10)
			if old.Amount+more.Amount >= 0 {
				edit.Value = kind.Format(old.Amount + more.Amount)
			}
			return edit
		}
	}
	return edit
}
