package migrate

// mauiRules covers the parameters of maui.cfg that have no keys.
var mauiRules = []rule{
	{
		NotNeeded,
		`SERVERHOST SERVERPORT SERVERNAME SERVERHOMEDIR SERVERCONFIGFILE RM* CLIENT* MCSOCKETPROTOCOL
		LOCKFILE TOOLSDIR CHECKPOINT* DEFAULTDOMAIN DISPLAYFLAGS USEJOBREGEX`,
		"This configured Maui's daemon, its commands or its link to the server. " +
			"Purser's scheduler is built into the head.",
	},
	{
		NotNeeded,
		"ADMINHOST ADMINHOSTS",
		"This listed the hosts that administrators could work from. " +
			"In Purser, each manager and operator is listed as user@host.",
	},
	{NotNeeded, "LOG* USESYSLOG", "This configured Maui's log. Purser logs to the systemd journal."},
	{
		NotNeeded,
		"STATDIR PLOT*",
		"This configured Maui's statistics. Purser keeps finished jobs in its history, and purser report sums them up.",
	},
	{NotNeeded, "SIM*", "This configured Maui's simulation mode. Use purser simulate instead."},
	{
		NotNeeded,
		`NODEPOLLFREQUENCY JOBAGGREGATIONTIME MAXSLEEPITERATION NODESYNCTIME JOBSYNCTIME NODEPURGETIME
		JOBPURGETIME NODEDOWNSTATEDELAYTIME RESERVATIONRETRYTIME`,
		"This tuned how Maui polled the server. Purser does not poll: it schedules whenever something changes.",
	},
	{
		NotNeeded,
		"DEFER*",
		"Maui deferred jobs that it could not start. In Purser, such a job stays queued and starts when it can.",
	},
	{
		NotNeeded,
		"ENABLEMULTIREQJOBS ENABLEMULTINODEJOBS",
		"Purser always allows jobs with several nodes, also of different kinds.",
	},
	{
		NotNeeded,
		"RESDEPTH MAXJOBPERITERATION",
		"This sized one of Maui's internal tables. Purser needs no such setting.",
	},
	{
		NotNeeded,
		"JOBPRIOACCRUALPOLICY USESYSTEMQUEUETIME",
		"This chose when a job's wait began. Purser counts it from when the job became eligible to start, " +
			"or came within MAXIJOB.",
	},
	{
		NotNeeded,
		"ENFORCERESOURCELIMITS WCVIOLATIONACTION",
		"Purser always enforces a job's walltime, cores and memory.",
	},
	{
		Unsupported,
		"RESOURCELIMITPOLICY RESLIMITPOLICY",
		"This chose what happened to jobs that exceeded their request. " +
			"Purser always enforces walltime, cores and memory. " +
			"To give jobs a margin, raise their requests in an admit hook.",
	},
	{
		Unsupported,
		"JOBMAXOVERRUN",
		"This let jobs run past their walltime. Purser ends a job at its walltime. " +
			"Set kill_delay to give jobs more time between SIGTERM and SIGKILL.",
	},
	{
		Unsupported,
		"XFMINWCLIMIT",
		"This kept the expansion factor of short jobs low. Purser always divides by the job's own walltime. " +
			"Bound the factor with XFACTORCAP, or with expansion in [scheduler.caps].",
	},
	{
		Unsupported,
		"MAXJOBPER* MAXJOBQUEUEDPER* MAXNODEPER* MAXPROCPER* MAXPEPER* MAXPROCSECONDPER* SMAX*",
		"The import does not read this old form of limit. Rewrite it in a form such as USERCFG[DEFAULT] MAXJOB=N and " +
			"import again, or set max_run or max_run_res with qmgr.",
	},
	{
		Unsupported,
		"QOS*",
		"The import does not read this old form of QoS setting. " +
			"Rewrite it as QOSCFG[NAME] KEY=VALUE, and import again.",
	},
	{
		Unsupported,
		"SYSTEMMAXPROCSECONDPERJOB",
		"This limited a job's cores times its walltime. Purser has no such limit. " +
			"An admit hook can check job.ncpus * job.walltime.",
	},
	{
		Unsupported,
		"NODEMAXLOAD NODELOADPOLICY NODEUNTRACKEDLOADFACTOR",
		"This kept jobs off heavily loaded nodes. Purser ignores the load by default. " +
			"Set ncpus = \"combined\" in [scheduler.availability], or drain such nodes in a node_health hook.",
	},
	{
		Unsupported,
		"NODECPUOVERCOMMITFACTOR NODEMEMOVERCOMMITFACTOR",
		"This overcommitted nodes by a factor. Purser has no such factor. " +
			"Raise np or resources_available.mem on the nodes.",
	},
	{
		Unsupported,
		"NODESETPRIORITYTYPE NODESETTOLERANCE",
		"This tuned the choice between node sets. Purser always takes the fullest set that has room for the job.",
	},
	{
		Unsupported,
		"RESERVATIONQOSLIST RESERVATIONTHRESHOLD*",
		"This chose which jobs got backfill reservations. Purser gives them to the first backfill_depth jobs " +
			"of each queue.",
	},
	{
		Unsupported,
		"BF* BACKFILL*",
		"This tuned Maui's backfill. Purser has no such setting, and always tries jobs in priority order.",
	},
	{
		Unsupported,
		"USEMACHINESPEED USEMACHINESPEEDFORFS FEATUREPROCSPEEDHEADER",
		"Purser does not know how fast a node is. To let jobs choose fast nodes, give those nodes a property.",
	},
	{
		Unsupported,
		"FEATUREPARTITIONHEADER FEATURENODETYPEHEADER",
		"This derived partitions or node types from the names of features. Purser does not. " +
			"To keep each job within one set of nodes, list the properties in node_sets.",
	},
	{
		Unsupported,
		"MAILPROGRAM NOTIFICATION* FEEDBACKPROGRAM",
		"This made Maui run a program on certain events. Purser has no such setting. " +
			"Run the program from a job_end or periodic hook.",
	},
	{
		Unsupported,
		"FSCONFIGFILE",
		"The import does not read this file. Copy its settings into maui.cfg as USERCFG and GROUPCFG lines, and " +
			"import again.",
	},
	{
		Unsupported,
		"ADMIN4 RESCTLPOLICY",
		"This gave more users the right to reserve nodes or run commands. " +
			"In Purser, only managers may reserve nodes by name. " +
			"To let users reserve resources, set resv_enable and acl_resv_users.",
	},
}

// credentialRules covers keys of USERCFG, CLASSCFG and the other credentials.
var credentialRules = []rule{
	{
		Unsupported,
		"MAXI* OMAXI*",
		"This limited how much waiting work was eligible and gained priority. " +
			"Purser limits only the number of such jobs. Use MAXIJOB.",
	},
	{
		Unsupported,
		"MAXWC",
		"This limited the walltime that running jobs had left. Purser limits that only when it is multiplied by the " +
			"jobs' cores. Use MAXPS.",
	},
	{
		Unsupported,
		"OMAX*",
		"This let a QoS override other limits. In Purser, every limit applies. " +
			"Give the users of this QoS higher limits of their own.",
	},
	{
		Unsupported,
		"XFWEIGHT QTWEIGHT XFTARGET QTTARGET",
		"This gave a QoS its own weight or target for waiting time. Purser uses the same weights for all jobs. " +
			"Use a priority hook that reads job.qos.",
	},
	{
		Unsupported,
		"MAXPROCPERNODE MAXPROCPERNODEPERQUEUE MINPROC",
		"Purser has no such limit on cores. Check it in an admit or node_filter hook.",
	},
	{
		Unsupported,
		"OVERRUN WCOVERRUN",
		"This let jobs run past their walltime. Purser ends a job at its walltime. " +
			"Set kill_delay to give jobs more time between SIGTERM and SIGKILL.",
	},
}

// nodeKeyRules covers keys of NODECFG.
var nodeKeyRules = []rule{
	{
		Unsupported,
		"MAXJOB MAXJOBPERUSER MAXPROCPERUSER MAXPROCPERCLASS MAXPEPERJOB",
		"This limited the work on the node. Purser has no such limit. " +
			"Set the node's sharing or np, or use a node_filter hook.",
	},
	{
		Unsupported,
		"MAXLOAD",
		"This kept jobs off the node when its load was high. Purser ignores the load by default. " +
			"Set ncpus = \"combined\" in [scheduler.availability].",
	},
	{
		Unsupported,
		"PRIORITY PRIORITYF SPEED PROCSPEED",
		"This made Maui prefer some nodes. Purser's nodes have no priority or speed. Use a node_score hook.",
	},
	{NotNeeded, "FRAME SLOT NODETYPE", "This only labelled the node in Maui's reports."},
}

// standingRules covers keys of SRCFG.
var standingRules = []rule{
	{
		NotNeeded,
		"DEPTH",
		"This set how many periods Maui reserved in advance. Purser always reserves at least half a year ahead.",
	},
	{NotNeeded, "ACCESS", "In Purser, a job needs access to every reservation that overlaps its nodes and times."},
	{
		NotNeeded,
		"PRIORITY",
		"This decided which of two reservations gave way. In Purser, this reservation never gives way.",
	},
	{
		Unsupported,
		"FLAGS OWNER",
		"Purser's reservations have no flags or owner. This one stays on its nodes. " +
			"Any job with access may use it without naming it, and is not preempted for an owner.",
	},
	{
		Unsupported,
		"CHARGEACCOUNT",
		"This charged the reservation's idle time to an account. Purser charges it to nobody.",
	},
	{
		Unsupported,
		"JOBATTRLIST PROCLIMIT TASKLIMIT TIMELOGIC",
		"Purser gives access to a reservation only by user, group, account, queue, QoS or short walltime, and one " +
			"match is enough. For other conditions, use a node_filter hook.",
	},
}
