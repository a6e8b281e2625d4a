package migrate

// serverAndQueueRules covers the attributes that both the server and a queue may have.
var serverAndQueueRules = []rule{
	{
		NotNeeded,
		"acl_group_sloppy",
		"This made access lists check a user's secondary groups too. Purser always checks them.",
	},
	{
		Unsupported,
		"max_slot_limit",
		"This limited how many subjobs of one array ran at once. Purser has no such limit. " +
			"Use max_user_run to limit each user, or an admit hook to reject arrays that have no %N limit.",
	},
	{
		Unsupported,
		"disallowed_types",
		"This kept kinds of job, such as interactive ones, out of the queue. Purser has no such setting. " +
			"Write an admit hook that rejects them.",
	},
	{
		Unsupported,
		"required_login_property features_required",
		"This tied jobs to nodes with a feature. Purser has no such setting. " +
			"Write an admit hook that adds the feature to jobs, or rejects jobs without it.",
	},
	{
		Unsupported,
		"req_information_*",
		"This set limits and defaults for -L requests only. " +
			"Use resources_min, resources_max and resources_default, which apply to every request.",
	},
}

// serverRules covers attributes of the server.
var serverRules = []rule{
	{
		NotNeeded,
		"acl_hosts acl_host_enable acl_host_moms_enable",
		"This controlled which hosts could connect to the server. " +
			"Purser accepts only hosts that have joined with a token. " +
			"Join each login node with a token from purser token --submit.",
	},
	{
		NotNeeded,
		"allow_proxy_user",
		"This let users submit jobs as other users. In Purser, a job always runs as the user who submitted it.",
	},
	{
		Unsupported,
		"accounting_keep_days",
		"This deleted old accounting files. Purser never deletes them. Use tmpfiles.d or cron.",
	},
	{
		NotNeeded,
		"flatuid",
		"This said whether a user name means the same user on every host. In Purser it always does.",
	},
	{
		NotNeeded,
		"auto_node_np",
		"This set np from the hardware. Purser's agents always report their cores. A node's np overrides the report.",
	},
	{
		NotNeeded,
		"job_history_enable",
		"This turned the job history on or off. Purser always keeps finished jobs, for job_history_duration.",
	},
	{
		NotNeeded,
		"scheduler_iteration",
		"This set the time between scheduling cycles. Purser schedules whenever something changes.",
	},
	{NotNeeded, "max_job_sequence_id", "This set where job numbers wrapped round. Purser's job numbers never wrap."},
	{
		NotNeeded,
		"node_pack",
		"This chose between packing and spreading jobs. In Purser, set node_order in [scheduler] in purser.toml.",
	},
	{
		NotNeeded,
		"down_on_error note_append_on_error",
		"This said what happens when a health check fails. Purser always drains the node and records the reason " +
			"in its note.",
	},
	{
		NotNeeded,
		"job_force_cancel_time",
		"This removed jobs whose node did not answer. Purser stops waiting for a lost node after " +
			"node_fail_requeue seconds.",
	},
	{
		NotNeeded,
		"mailer sendmail_path",
		"This named the mail program. Purser uses /usr/sbin/sendmail. " +
			"To use another, set sendmail in [server] in purser.toml.",
	},
	{
		Unsupported,
		"default_qdel_arguments",
		"This added options to every qdel. Purser's qdel has no site defaults, so users must give the options.",
	},
	{
		Unsupported,
		"default_node",
		"This chose the nodes for jobs that requested none. Purser has no such setting. " +
			"Use resources_default, or an admit hook.",
	},
	{
		Unsupported,
		"np_default",
		"This gave every node the same np. In Purser, each node offers the cores that its agent finds. " +
			"To override that, set np on the nodes.",
	},
	{
		Unsupported,
		"default_gpu_mode",
		"This set the compute mode of a job's GPUs. Purser does not change the mode. " +
			"A job_setup hook can run nvidia-smi.",
	},
	{
		Unsupported,
		"display_job_server_suffix",
		"This could hide the server's name in job ids. Purser's ids always end in the head's name, but commands also " +
			"accept the bare number.",
	},
	{
		Unsupported,
		"jobscript_max_size",
		"This limited the size of job scripts. The import does not copy the limit. " +
			"Set script in [limits] in purser.toml.",
	},
	{
		Unsupported,
		"idle_slot_limit",
		"This limited how many subjobs of an array were queued at once. Purser queues them all. " +
			"Use max_queued to limit queued jobs.",
	},
	{
		Unsupported,
		"mail_subject_fmt mail_body_fmt",
		"This changed the text of job mail. Purser's mail has a fixed format. " +
			"A job_end hook can send mail of your own.",
	},
	{
		Unsupported,
		"automatic_requeue_exit_code",
		"This requeued jobs that ended with this exit status. Purser has no such setting. " +
			"A job_end hook can submit the job again with qsub.",
	},
	{
		Unsupported,
		"acl_resv_host_enable acl_resv_hosts",
		"This limited the hosts from which users could make reservations. Purser has no such list. " +
			"Use acl_resv_users with user@host entries.",
	},
	{
		Unsupported,
		"extra_resc",
		"This declared extra resources. The import does not create them. Run qmgr -c 'create resource NAME' for each.",
	},
	{
		Unsupported,
		"job_suffix_alias",
		"This changed the ending of job ids. Purser's ids end in the head's name. " +
			"Set name in purser.toml before the head first starts.",
	},
	{
		Unsupported,
		"job_sort_formula_threshold",
		"This kept jobs with a low priority from starting. Purser has no such threshold. " +
			"A before_run hook can postpone those jobs.",
	},
	{
		Unsupported,
		"restrict_res_to_release_on_suspend",
		"This chose which resources a suspended job releases. In Purser, it releases only its cores.",
	},
}

// queueRules covers attributes of a queue.
var queueRules = []rule{
	{
		Unsupported,
		"max_array_size max_job_array_size",
		"This limited the size of arrays in this queue. Purser has one limit for all queues. " +
			"Set max_job_array_size on the server, or check job.array_size in an admit hook.",
	},
	{
		Unsupported,
		"partition",
		"Partitions divided the cluster between schedulers, and Purser has only one. " +
			"To dedicate nodes to a queue, set their queue attribute.",
	},
	{
		Unsupported,
		"route_lifetime",
		"This aborted jobs that stayed too long in a routing queue. " +
			"In Purser, a job waits there until a destination accepts it.",
	},
	{
		Unsupported,
		"alt_router",
		"This ran the site's own routing code. Purser tries the destinations in order. " +
			"An admit hook can choose the queue instead.",
	},
	{
		Unsupported,
		"is_transit",
		"This let the queue route jobs between servers. Purser routes jobs only within one cluster.",
	},
	{
		Unsupported,
		"resources_available.place",
		"Purser has no resources_available.place. Set resources_default.place, or check place in an admit hook.",
	},
}

// nodeRules covers attributes of a node.
var nodeRules = []rule{
	{
		NotNeeded,
		"resources_available.vmem",
		"This let the scheduler allocate virtual memory. Purser limits a running job's vmem, but never makes a job " +
			"wait for it.",
	},
	{
		Unsupported,
		"priority",
		"This made the scheduler prefer some nodes. Purser's nodes have no priority. Use a node_score hook.",
	},
	{
		Unsupported,
		"max_running max_user_run max_group_run no_multinode_jobs",
		"This limited the jobs on the node. Purser has no such limit. " +
			"Set the node's sharing attribute, or use a node_filter hook.",
	},
	{
		Unsupported,
		"partition",
		"Partitions divided the cluster between schedulers, and Purser has only one. " +
			"To dedicate nodes to a queue, set their queue attribute.",
	},
	{
		Unsupported,
		"provision_enable current_aoe current_eoe power_provisioning poweroff_eligible",
		"Purser does not provision nodes or power them off. It can only restart them, with purser reboot.",
	},
	{
		NotNeeded,
		"num_node_boards num_numa_nodes numa_board_str numa_gpu_node_str",
		"This split the host into NUMA boards. Purser treats a host as one node, and its agent keeps jobs " +
			"within NUMA nodes.",
	},
	{
		Unsupported,
		"mics",
		"This counted the node's Xeon Phi cards. Purser has no such attribute. " +
			"Create a resource with flag = nh, and set its amount on the node.",
	},
	{
		Unsupported,
		"ttl acl requestid",
		"This limited who could use the node, or until when. Purser has no such attribute. " +
			"Reserve the node with setres, or use a node_filter hook.",
	},
}
