package migrate

// mauiAliases are the older names, and the short ones that people type.
var mauiAliases = map[string]string{
	"ADMINS": "ADMIN1", "DIRECTSPECWEIGHT": "CREDWEIGHT", "SERVWEIGHT": "SERVICEWEIGHT", "TARGWEIGHT": "TARGETWEIGHT", "RESOURCEWEIGHT": "RESWEIGHT",
	"UFSWEIGHT": "FSUSERWEIGHT", "GFSWEIGHT": "FSGROUPWEIGHT", "AFSWEIGHT": "FSACCOUNTWEIGHT", "BACKFILLTYPE": "BACKFILLPOLICY",
}

var mauiRulings = []ruling{
	{NotNeeded, `SERVERHOST SERVERPORT SERVERNAME SERVERHOMEDIR SERVERCONFIGFILE RM* CLIENT* MCSOCKETPROTOCOL LOCKFILE TOOLSDIR CHECKPOINT* DEFAULTDOMAIN
		DISPLAYFLAGS USEJOBREGEX`, "the scheduler is part of the head"},
	{NotNeeded, "ADMINHOST ADMINHOSTS", "managers and operators are named with their hosts"},
	{NotNeeded, "LOG* USESYSLOG", "the head logs to the journal"},
	{NotNeeded, "STATDIR PLOT*", "finished jobs are kept in the history"},
	{NotNeeded, "SIM*", "it is for Maui's simulation mode"},
	{NotNeeded, "NODEPOLLFREQUENCY JOBAGGREGATIONTIME MAXSLEEPITERATION NODESYNCTIME JOBSYNCTIME NODEPURGETIME JOBPURGETIME NODEDOWNSTATEDELAYTIME RESERVATIONRETRYTIME",
		"the scheduler wakes on each event, and does not poll"},
	{NotNeeded, "DEFER*", "no job is deferred: it waits, says why, and starts when it can"},
	{NotNeeded, "ENABLEMULTIREQJOBS ENABLEMULTINODEJOBS", "a job may always have several nodes, of different kinds"},
	{NotNeeded, "RESDEPTH MAXJOBPERITERATION", "there is no such table to size"},
	{NotNeeded, "JOBPRIOACCRUALPOLICY USESYSTEMQUEUETIME", "a job's wait counts from when it first could have started"},
	{NotNeeded, "ENFORCERESOURCELIMITS WCVIOLATIONACTION", "each node holds its jobs to their walltime, cores and memory"},
	{Unsupported, "RESOURCELIMITPOLICY RESLIMITPOLICY", "each node always holds its jobs to the walltime, cores and memory that they ask for; an admit hook can raise a request"},
	{Unsupported, "JOBMAXOVERRUN", "a job is ended at its walltime; kill_delay gives it time between TERM and KILL"},
	{Unsupported, "AMCFG BANK* DEFAULTACCOUNT", "there is no link to an allocation manager; the project-budget example keeps budgets in a hook"},
	{Unsupported, "*CAP XFMINWCLIMIT", "factors have no bounds; a priority hook can bound them"},
	{Unsupported, "MAXJOBPER* MAXJOBQUEUEDPER* MAXNODEPER* MAXPROCPER* MAXPEPER* MAXPROCSECONDPER* SMAX*", "write it as USERCFG[DEFAULT] MAXJOB=N or the like, or set max_run and max_run_res with qmgr"},
	{Unsupported, "QOS*", "write it as QOSCFG[NAME] KEY=VALUE"},
	{Unsupported, "SYSTEMMAXPROCSECONDPERJOB", "an admit hook can compare job.ncpus * job.walltime"},
	{Unsupported, "NODEMAXLOAD NODELOADPOLICY NODEUNTRACKEDLOADFACTOR", `set ncpus = "combined" in [scheduler.availability], or drain the node in a node_health hook`},
	{Unsupported, "NODECPUOVERCOMMITFACTOR NODEMEMOVERCOMMITFACTOR", "raise np or resources_available.mem on the nodes"},
	{Unsupported, "NODESETPRIORITYTYPE NODESETTOLERANCE", "the fullest set that has room is taken"},
	{Unsupported, "RESERVATIONQOSLIST RESERVATIONTHRESHOLD*", "backfill_depth keeps places for the first jobs of each queue"},
	{Unsupported, "BF* BACKFILL*", "backfill takes jobs in the order of their priority"},
	{Unsupported, "USEMACHINESPEED USEMACHINESPEEDFORFS FEATUREPROCSPEEDHEADER", "nodes have no speed; give them properties"},
	{Unsupported, "FEATUREPARTITIONHEADER FEATURENODETYPEHEADER", "list the properties in node_sets"},
	{Unsupported, "MAILPROGRAM NOTIFICATION* FEEDBACKPROGRAM", "a job_end or a periodic hook can run a program"},
	{Unsupported, "FSCONFIGFILE", "put its lines into maui.cfg as USERCFG and GROUPCFG"},
	{Unsupported, "ADMIN4 RESCTLPOLICY", "managers make reservations of nodes, and acl_resv_users says who makes others"},
}

var credentialRulings = []ruling{
	{Unsupported, "MAXI* OMAXI*", "waiting jobs all gain priority; queued_jobs_threshold refuses more than a number of them"},
	{Unsupported, "MAXPE MAXPS MAXWC", "limits count jobs, cores, memory, GPUs and nodes; use MAXPROC, or a before_run hook"},
	{Unsupported, "OMAX*", "a QoS lifts no limit; give its users limits of their own"},
	{Unsupported, "ALIST ADEF", "an admit hook can set job.account, and users in [scheduler.accounts.NAME] says who may charge one"},
	{Unsupported, "XFWEIGHT QTWEIGHT XFTARGET QTTARGET", "a priority hook can weigh the wait by job.qos"},
	{Unsupported, "MAXPROCPERNODE MAXPROCPERNODEPERQUEUE MINPROC", "an admit hook or a node_filter hook can check it"},
	{Unsupported, "OVERRUN WCOVERRUN", "a job is ended at its walltime; kill_delay gives it time between TERM and KILL"},
}

var nodeKeyRulings = []ruling{
	{Unsupported, "MAXJOB MAXJOBPERUSER MAXPROCPERUSER MAXPROCPERCLASS MAXPEPERJOB", "set the node's sharing or np, or use a node_filter hook"},
	{Unsupported, "MAXLOAD", `set ncpus = "combined" in [scheduler.availability]`},
	{Unsupported, "PRIORITY PRIORITYF SPEED PROCSPEED", "a node_score hook can prefer nodes"},
	{NotNeeded, "FRAME SLOT NODETYPE", "it only labels the node in Maui's reports"},
}

var standingRulings = []ruling{
	{NotNeeded, "DEPTH", "its times are kept for at least half a year ahead"},
	{NotNeeded, "ACCESS", "where reservations overlap, a job must be a guest of each"},
	{NotNeeded, "PRIORITY", "it never has to make way for another"},
	{Unsupported, "FLAGS OWNER", "it stays on its nodes, any guest may use it unasked, and its guests are not preempted"},
	{Unsupported, "CHARGEACCOUNT", "idle time is charged to nobody"},
	{Unsupported, "JOBATTRLIST PROCLIMIT TASKLIMIT TIMELOGIC", "its guests are users, groups, accounts, queues, QoS or short jobs, and one match is enough"},
}
