package migrate

// schedRules covers options of OpenPBS's scheduler.
var schedRules = []rule{
	{
		Unsupported,
		"round_robin",
		"This took one job from each queue in turn. Purser orders queues by Priority, and mixes the jobs of equal " +
			"queues. Set max_run on a queue to limit its share.",
	},
	{
		Unsupported,
		"load_balancing",
		"This kept jobs off heavily loaded nodes. Purser ignores the load by default. " +
			"Set ncpus = \"combined\" in [scheduler.availability].",
	},
	{
		Unsupported,
		"fairshare_enforce_no_shares",
		"This kept users with no shares from running. In Purser, their jobs come last but still run. " +
			"An admit hook can reject them.",
	},
	{
		Unsupported,
		"only_explicit_psets",
		"This left nodes without the grouping resource out of all placement sets. " +
			"In Purser, those nodes form one set together.",
	},
	{
		Unsupported,
		"server_dyn_res mom_resources",
		"This read the amount of a resource from a script or a MOM. Purser has no such setting. " +
			"Set the amount from a periodic hook, as the example hook licence-count does.",
	},
	{Unsupported, "peer_queue", "This pulled jobs from another server. Purser does not move jobs between servers."},
	{
		Unsupported,
		"job_sort_formula_threshold",
		"This kept jobs with a low priority from starting. Purser has no such threshold. " +
			"A before_run hook can postpone those jobs.",
	},
	{NotNeeded, "provision_policy", "Purser does not provision nodes."},
	{
		NotNeeded,
		`sched_* scheduler_iteration throughput_mode job_run_wait partition state log_events log_filter
		server_dyn_res_alarm pbs_version comment opt_backfill_fuzzy attr_update_period sync_time
		max_job_check update_comments`,
		"This configured OpenPBS's scheduler daemon. Purser's scheduler is built into the head, and runs whenever " +
			"something changes.",
	},
}
