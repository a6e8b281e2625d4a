package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// The verdicts are c for carried over, n for not needed and u for unsupported.

const dumpForms = `
set server scheduling = True | c | scheduling = True
set server default_queue = q | c | default_queue = q
set server mail_from = adm | c | mail_from = adm
set server mail_domain = never | c | mail_domain = never
set server managers = root@*\nset server managers += ann@*.example.org | c | managers = root@*, managers += ann@*.example.org
set server operators += root@head\nset server operators += root@head | c | operators += root@head
set server query_other_jobs = true | c | query_other_jobs = true
s s allow_node_submit=t | c | allow_node_submit = t
set server submit_hosts = Login\nset server submit_hosts += login | c | submit_hosts = Login, submit_hosts += login
set server acl_hosts = Head\nset server acl_hosts += *.example.org | n | token
set server acl_users = ann@*, acl_roots = root@* | c | acl_users = ann@*, acl_roots = root@*
set server default_chunk.ncpus = 1 | c | default_chunk.ncpus = 1
set server max_array_size = 10000 | c | max_array_size = 10000
set server node_fail_requeue = 310 | c | node_fail_requeue = 310
set server resv_enable = True | c | resv_enable = True
set server keep_completed = 300, kill_delay = 10, max_running = 50 | c | keep_completed = 300, kill_delay = 10, max_running = 50
set server backfill_depth = 5 | c | backfill_depth = 5
set server max_queued = [u:PBS_GENERIC=50]\nset server max_queued += "[o:PBS_ALL=10000]" | c | max_queued += [o:PBS_ALL=10000]
set server max_run = [u:ann=3]\nset server max_run = [u:ben=4] | c | max_run = [u:ann=3], max_run += [u:ben=4]
set server node_group_enable = True, node_group_key = Rack | c | node_group_key = Rack
set server resources_default.ncpus = 1, resources_default.mem = 1gb, resources_default.walltime = 3600 | c | resources_default.walltime = 3600
set server resources_default.place = scatter:excl | c | place = scatter:excl
set server resources_default.kind = cpu | c | resources_default.kind = cpu
set server resources_max.ncpus = 64, resources_max.nodes = 8 | c | resources_max.nodes = 8
set server resources_max.nodes = 2:ppn=8 | cu | resources_max.nodes = 2
set server display_job_server_suffix = False | u | bare number
create node v\nset node v resources_available.mem = 0kb | n | the agent reports
set server resources_available.nodect = 999999 | n | more nodes= than there are hosts
set server resources_available.nodes = 12, resources_available.ncpus = 96 | c | resources_available.ncpus = 96
set server resources_available.matlab = 10 | c | create resource matlab type = long, flag = q
set server next_job_number = 1234 | c | next 1234
set server pbs_version = 2.5.13 | n
set server license_count = Avail_Global:0 Avail_Local:0 Used:0 High_Use:0 | n
set server job_sort_formula = 10*ncpus + eligible_time/3600 - (0.5*walltime) | c | weights.walltime = -0.5
set server job_sort_formula = "ncpus * walltime" | u | priority hook
set server default_qdel_arguments = -Wforce | u | admit hook
set server schedulin = True | u | the nearest is scheduling
set queue q queue_type = Execution, enabled = True, started = t | c | queue_type = Execution, enabled = True, started = t
set queue q queue_type = execution | c
set queue q queue_type=e | c
create queue r queue_type=Route,route_destinations=q,enabled=true | c | create queue r queue_type = Route, route_destinations = q
set queue q route_destinations = far@other | u | on this server
set queue q Priority = 10\nset queue q priority = -5 | c | priority = -5
set queue q acl_user_enable = True, acl_users = ann,ben, acl_group_enable = True | c | acl_users = ann,ben
set queue q from_route_only = True, kill_delay = 30, keep_completed = 60 | c | from_route_only = True
set queue q max_queued = [u:ann=5], max_run = [u:PBS_GENERIC=2] | c | max_run = [u:PBS_GENERIC=2]
set queue q max_run_res.mem = [u:PBS_GENERIC=1tb], max_run_res.ncpus = [g:x=8], max_run_res.ngpus = [o:PBS_ALL=4] | c | max_run_res.mem = [u:PBS_GENERIC=1tb]
set queue q max_run_res.walltime = [u:PBS_GENERIC=10:00:00] | u | is not counted
set queue q max_running = 4, max_queuable = 100, max_user_queuable = 10 | c | max_user_queuable = 10
set queue q default_chunk.Qlist = q, default_chunk.ngpus = 1 | c | default_chunk.Qlist = q
set queue q default_chunk.model = broadwell | c | create resource model type = string, flag = h
set queue q resources_available.permitted_groups = a\nset queue q resources_available.permitted_groups += b | c | permitted_groups type = string_array
set queue q resources_available.nodect = 16 | c | resources_available.nodect = 16
set queue q resources_available.ncpus = 128 | c | resources_available.ncpus = 128
set queue q resources_available.place = excl | u | resources_default.place
set queue q resources_default.nodes = 1, resources_default.nodect = 1, resources_default.place = excl | c | resources_default.nodect = 1
set queue q resources_default.neednodes = 1:ppn=1 | c | neednodes = 1:ppn=1
set queue q resources_default.preempt_targets = queue=x | c | preempt_targets = queue=x
set queue q resources_default.pcput = 01:00:00, resources_max.pcput = 02:00:00, resources_max.walltime = 168:00:00 | c | resources_max.pcput = 02:00:00
set queue q resources_min.ncpus = 2, resources_min.nodect = 2 | c | resources_min.nodect = 2
set queue q resources_max.mppwidth = 2 | u | no such resource
set queue q acl_host_enable = True, acl_hosts = a.local+b.local | c | acl_hosts = a.local,b.local
set queue q backfill_depth = 2 | u | for each queue
unset queue q comment | c | unset
active queue q\nset queue max_running = 7 | c | create queue q max_running = 7
create resource a\nset resource a type = boolean\nset resource a flag = h | c | create resource a type = boolean, flag = h
create resource a\nset resource a flag = hn\nset resource a type = size | c | type = size, flag = hn
create resource a type=float, flag=q | c | type = float, flag = q
create resource a type=long,flag=i | c | flag = i
create resource a type=string, flag=hr | c | flag = hr
create resource a type=long, flag=hnm | c | flag = hn
create resource ngpus type=long, flag=hn | n | built in
create hook route | u | Lua
create hook pbs_cgroups | n | cgroups
set sched preempt_queue_prio = 100 | c | preempt_queue_prio = 100
set sched default do_not_span_psets = True | c | node_set_policy = "require"
set sched sched_cycle_length = 00:20:00 | n
create sched second | u | one scheduler
delete queue q | u | use qmgr
p s | n
`

func TestFormsOfDumps(t *testing.T) {
	base := texts{"qmgr": "create resource rack type=string,flag=h\ncreate resource Qlist type=string_array,flag=h\ncreate resource kind\ncreate queue q\n"}
	rows := dumpForms
	for name := range strings.FieldsSeq(`scheduler_iteration log_events eligible_time_enable max_concurrent_provision mom_job_sync node_check_rate
		pbs_license_linger_time pbs_license_max pbs_license_min tcp_timeout flatuid pbs_license_info acl_host_enable auto_node_np job_force_cancel_time
		moab_array_compatible rpp_retry job_stat_rate poll_jobs log_level log_file_max_size log_file_roll_depth log_keep_days owner_purge job_start_timeout
		nppcu node_pack down_on_error note_append_on_error timeout_for_job_delete timeout_for_job_requeue mailer resend_term_delay max_job_sequence_id`) {
		rows += "set server " + name + " = 1 | n\n"
	}
	checkForms(t, base, "qmgr", rows)
}

func TestAHookIsNamedOnce(t *testing.T) {
	plan := texts{"qmgr": `create hook route
set hook route type = site, enabled = true, event = queuejob
set hook route event += modifyjob
set hook route user = pbsadmin, alarm = 30, freq = 120, order = 1, debug = false, fail_action = none
import hook route application/x-python default /root/route.py
import hook route application/x-config base64 -
eyJhIjogMX0=

set server scheduling = False
`}.must(t)
	ofLines := slices.DeleteFunc(slices.Clone(plan.Items), func(item Item) bool { return item.Line == 0 })
	if len(ofLines) != 2 || plan.Items[0].Verdict != Unsupported || !strings.Contains(outcome(plan), "scheduling = False") {
		t.Error(plan.Items)
	}
}

func TestManyQueuesAndNodes(t *testing.T) {
	files := texts{"qmgr": "create resource Qlist type=string_array,flag=h\n"}
	for i := range 72 {
		files["qmgr"] += fmt.Sprintf("create queue q%d\nset queue q%[1]d default_chunk.Qlist = q%[1]d\n", i)
	}
	for i := range 720 {
		files["nodes"] += fmt.Sprintf("create node n%03d\nset node n%03[1]d resources_available.Qlist = q%d\nset node n%03[1]d resources_available.vnode = n%03[1]d\n", i, i/10)
	}
	const fromSilence = 2 // The order of jobs, and software=.
	// A setting that many nodes share is one line of the plan.
	if plan := files.must(t); len(plan.Request.Changes) != 1+72+720 || len(plan.Items) != 1+2*72+1+72+1+fromSilence {
		t.Errorf("%d changes and %d items", len(plan.Request.Changes), len(plan.Items))
	}
}

const nodeForms = `
n1 np=8 | c | create node n1 np = 8
N1.Example.org np=8 # rack 4 | c | create node n1.example.org np = 8
n1 np=8 gpus=2 fast ib | c | np = 8, gpus = 2, properties = fast,ib
n1 np=8\nn1.example.org gpus=1 np=4 | c | create node n1 np = 8, gpus = 1, np = 4
n1 | c | the cores that its agent finds
n1:ts np=2 | c | create node n1 np
n[08-10] np=2 | c | create node n10 np = 2
n1 np=2 mom_service_port=30010 num_node_boards=2 | cn
n1 np=2 mics=1 | cu | create a resource
create node n1 Mom=n1.example.org,Port=15002 | cn | create node n1
create node n1 Mom=other | cu | name of its host
create node n1\nset node n1 resources_available.ncpus = 8 | c | resources_available.ncpus = 8
create node n1\nset node n1 resources_available.mem = 263846400kb | c | resources_available.mem = 263846400kb
create node n1\nset node n1 resources_available.vnode = n1 | n
create node n1\nset node n1 resources_available.scratch = 800gb | c | create resource scratch type = size, flag = nh
create node n1\nset node n1 resources_available.ib = True | c | create resource ib type = boolean, flag = h
create node n1\nset node n1 resources_available.ngpus = @n2 | u | shared
create node n1\nset node n1 resv_enable = True | n
create node n1\nset node n1 resources_available.arch = linux | n | every node
create node n1\nset node n1 resources_available.arch = aarch64 | c | create node n1 properties += aarch64
create node n1\nset node n1 resources_available.software = gauss,vasp | c | properties += gauss,vasp
n1\n     state = free\n     status = opsys=sles15,ncpus=8,arch=ppc64le | cn | properties += sles15, properties += ppc64le
create node n1\nset node n1 resv_enable = False | u
create node n1\nset node n1 comment = bad disk, see the log | c | comment = bad disk,see the log
create node n1\nset node n1 state = job-exclusive | n
create node n1\nset node n1 state = unresolvable | n
create node n1\nset node n1 state = offline | c | state = offline
create node n1\nset node n1 state = "state-unknown,offline" | c | state = offline
create node n1\nset node n1 sharing = default_excl | c | sharing = singlejob
create node n1\nset node n1 status += uname=Linux n1 6.1.0 #1 SMP | n
create node n1\ncreate node n1[0] Mom=n1 | u | NUMA
n1\n     Mom = n1\n     resources_assigned.ncpus = 4\n     comment = see #12 | c | comment = see #12
n1\n     state = free\n     np = 4\n\nn2\n     state = down,offline | c | create node n2 state = offline
`

func TestFormsOfNodes(t *testing.T) { checkForms(t, texts{}, "nodes", nodeForms) }

var mauiSite = texts{"qmgr": "create queue q\ncreate queue r\n", "nodes": "n0 np=8 a\nn1 np=8 a\nn2 np=8 b\nn13 np=8 b\n", "maui": "FSPOLICY DEDICATEDPS\n"}

const mauiForms = `
ADMIN1 root | n
ADMIN1 root maui | c | managers += maui@head
ADMIN2 ann | c | operators += ann@head
ADMIN3 ALL | c | query_other_jobs = True
ADMIN3	all | c | query_other_jobs = True
ADMIN3 ann | u
SERVERMODE NORMAL | n
SERVERMODE TEST | u
RMCFG[base] TYPE=PBS | n
RMHOST[0] head | n
AMCFG[bank] TYPE=NONE | u | budgets
BACKFILLPOLICY FIRSTFIT | c
BACKFILLPOLICY ON | c
BACKFILLPOLICY NONE | c | strict_ordering = true
BACKFILLPOLICY BESTFIT | u
BACKFILLDEPTH 0 | c
BACKFILLDEPTH 100 | u
RESERVATIONPOLICY CURRENTHIGHEST | c
RESERVATIONPOLICY NEVER | c | backfill_depth = 0
RESERVATIONDEPTH 5 | c | backfill_depth = 5
RESERVATIONDEPTH[0] 3 | c | backfill_depth = 3
NODEALLOCATIONPOLICY MINRESOURCE | c
NODEALLOCATIONPOLICY CPULOAD | c | node_order = "spread"
NODEALLOCATIONPOLICY MAXBALANCE | u | node_score
NODEACCESSPOLICY SHARED | c | nodes_are_tasks = true
NODEACCESSPOLICY SINGLETASK | c | node_access = "singlejob"
JOBNODEMATCHPOLICY EXACTNODE | c | nodes_are_tasks = false
NODEAVAILABILITYPOLICY DEDICATED:PROCS COMBINED:MEM | c | availability.mem = "combined"
NODESETPOLICY ONEOF\nNODESETATTRIBUTE FEATURE\nNODESETLIST a b | c | node_sets = ["a", "b"]
NODESETPOLICY ONEOF\nNODESETATTRIBUTE FEATURE\nNODESETLIST a:b\nNODESETDELAY 0:00:00 | c | node_set_policy = "prefer"
NODESETPOLICY ONEOF\nNODESETATTRIBUTE FEATURE\nNODESETLIST a,b\nNODESETDELAY 1:00:00 | c | node_set_policy = "require"
NODESETPOLICY ONEOF\nNODESETATTRIBUTE PROCSPEED | u
ENABLENEGJOBPRIORITY TRUE | n
REJECTNEGPRIOJOBS FALSE | n
REJECTNEGPRIOJOBS true | u
FSPOLICY DEDICATEDPES | u | DEDICATEDPS
FSPOLICY PSDEDICATED\nFSUSERWEIGHT 2 | c | weights.user_target = 2
FSPOLICY NONE\nFSUSERWEIGHT 2 | n | off
FSDECAY 0.5\nFSDEPTH 1\nFSINTERVAL 24:00:00 | c | half_life is 16:38:08
FSDECAY 0.5\nFSDEPTH 2\nFSINTERVAL 1:00:00:00 | c | half_life is 24:57:12
FSDECAY 1\nFSDEPTH 4\nFSINTERVAL 168:00:00 | c | half_life is 465:47:42
FSWEIGHT 10\nFSUSERWEIGHT 3 | c | weights.user_target = 30
FSGROUPWEIGHT 3\nFSWEIGHT 10 | c | weights.group_target = 30
FSACCOUNTWEIGHT 3 | c | weights.account_target = 3
FSCLASSWEIGHT 3 | c | weights.queue_target = 3
FSQOSWEIGHT 3 | c | weights.qos_target = 3
QUEUETIMEWEIGHT 1\nSERVICEWEIGHT 2\nQUEUETIMEWEIGHT	10   # later | c | weights.wait = 20
XFACTORWEIGHT 3 | c | weights.expansion = 3
CREDWEIGHT 5\nUSERWEIGHT 2 | c | weights.user = 10
GROUPWEIGHT 2 | c | weights.group = 2
ACCOUNTWEIGHT 2 | c | weights.account = 2
CLASSWEIGHT 2 | c | weights.queue = 2
QOSWEIGHT 2 | c | weights.qos = 2
RESWEIGHT 2\nNODEWEIGHT -3 | c | weights.nodes = -6
PROCWEIGHT 1\nMEMWEIGHT 2\nWALLTIMEWEIGHT -1 | c | weights.mem = 2
ATTRWEIGHT 1 | n
TARGWEIGHT 1 | n
USAGEWEIGHT 1 | n
BYPASSWEIGHT 0 | n
BYPASSWEIGHT 10 | u | priority hook
FSCAP 100 | u
USERCFG[DEFAULT] FSTARGET=25.0 | c | users."*".target = "25"
USERCFG[ann] FSTARGET=80+\nUSERCFG[ben] FSTARGET=70- | c | users.ben.target = "70-"
USERCFG[ann] PRIORITY=-1000 | c | users.ann.priority = -1000
USERCFG[ann] PRIORITY=1\nUSERCFG[ann] MAXJOB=2\nUSERCFG[ann] PRIORITY=3 | c | users.ann.priority = 3
USERCFG[j.doe] PRIORITY=1 | c | users."j.doe".priority
USERCFG[DEFAULT] MAXJOB=5,10 | c | max_run += [u:PBS_GENERIC=10], max_run_soft += [u:PBS_GENERIC=5]
USERCFG[ann] MAXJOB=20\nUSERCFG[DEFAULT] MAXJOB=5,10 | c | max_run += [u:ann=20], max_run_soft += [u:ann=20]
USERCFG[ann] MAXPROC[CLASS:q]=16 | c | create queue q max_run_res.ncpus += [u:ann=16]
USERCFG[ann] MAXMEM=1024 MAXNODE=2 | c | max_run_res.mem += [u:ann=1024mb], max_run_res.nodect += [u:ann=2]
USERCFG[ann] MAXIJOB=4 | u
USERCFG[ann] PLIST=p | u
GROUPCFG[staff] MAXPROC=64,128 FSTARGET=40 | c | max_run_res_soft.ncpus += [g:staff=64]
GROUPCFG[staff] MAXPROC[USER]=8 | u
GROUPCFG[staff] QDEF=hi QLIST=hi:lo | c | groups.staff.qos = "hi"
ACCOUNTCFG[p] MAXNODES=4 PRIORITY=7 | c | max_run_res.nodect += [a:p=4]
QOSCFG[hi] PRIORITY=1000 MAXJOB=4 | c | max_run += [q:hi=4]
QOSCFG[hi] PRIORITY=1000 | c | qos.hi.users = ["-*"]
PREEMPTPOLICY SUSPEND\nQOSCFG[hi] QFLAGS=PREEMPTOR:NOBF | cu | preempt_order = ["suspend"]
CLASSCFG[q] FLAGS=PREEMPTEE | c | queues.q.preemptible = true
CLASSCFG[q] PRIORITY=-50 FSTARGET=30 | c | create queue q Priority = -50
CLASSCFG[r] PRIORITY=2\nCLASSCFG[DEFAULT] PRIORITY=1 | c | create queue r Priority = 2
CLASSCFG[q] MAXPROC[USER:ann]=192 | c | max_run_res.ncpus += [u:ann=192]
CLASSCFG[q] MAXJOB=9 MAXNODEPERUSER=4 | c | max_run += [o:PBS_ALL=9], max_run_res.nodect += [u:PBS_GENERIC=4]
CLASSCFG[q] HOSTLIST=n0,n2 | c | a property of n[0,2]
CLASSCFG[gone] PRIORITY=1 | u | no execution queue
SYSCFG PLIST= | c
NODECFG[n0] PARTITION=p\nCLASSCFG[q] PLIST=p | n | every partition
NODECFG[n0] PARTITION=p\nSYSCFG PLIST=\nCLASSCFG[q] PLIST=p PDEF=p | c | create queue q resources_default.neednodes = q_partitions
CLASSCFG[q] PLIST= PDEF=p | nu
NODECFG[n0] PARTITION=p | c | node_set_policy = "require"
NODECFG[n0] PARTITION=p | c | node_sets = ["p", "DEFAULT"]
NODECFG[n0] PARTITION=p | c | create node n1 np = 8, properties = a, properties += DEFAULT
NODECFG[n0] PARTITION=p\nNODECFG[DEFAULT] PARTITION=rest | c | node_sets = ["p", "rest"]
NODECFG[n0] ARCH=aarch64 OS=rhel9 | c | properties += aarch64, properties += rhel9
NODECFG[DEFAULT] MAXLOAD=8 | u
NODECFG[GLOBAL] GRES=matlab:4 | c | resources_available.matlab = 4
SRCFG[s] PERIOD=INFINITY\nSRCFG[s] HOSTLIST=n0,n2\nSRCFG[s] CLASSLIST=q,r | c | Queues:[q r] QoS:[] Walltime:0} Nodes:[{Node:n0 Cores:0} {Node:n2 Cores:0}] Weekly:[]
SRCFG[s] HOSTLIST=n[0-13] PERIOD=INFINITY ACCESS=DEDICATED | cn | [0-13] is one character and not a range of numbers, as it was for Maui. It matches n[0-1,13]
SRCFG[s] HOSTLIST=^n1$ | c | keeps n1, at all times
SRCFG[s] TASKCOUNT=3 RESOURCES=PROCS:4 NODEFEATURES=a | c | keeps n1 and 4 cores of n0
SRCFG[s] HOSTLIST=n2 TASKCOUNT=1 RESOURCES=PROCS=2;MEM=500 | cu | keeps 2 cores of n2
SRCFG[s] TASKCOUNT=1 DAYS=SAT STARTTIME=22:00:00 ENDTIME=6:00:00 MAXTIME=30:00 | c | keeps n2, Sat 22:00 to Sun 06:00
SRCFG[s] HOSTLIST=ALL PERIOD=WEEK STARTTIME=5:18:00:00 ENDTIME=1:08:00:00 | c | Fri 18:00 to Mon 08:00
SRHOSTLIST[0] n0\nSRNAME[0] old\nSRSTARTTIME[0] 8:00:00 | c | {Name:old
SRCFG[s] CLASSLIST=q | u | neither a HOSTLIST nor a TASKCOUNT
SRCFG[s] HOSTLIST=nosuch | u | no node
SRCFG[s] HOSTLIST=n0 USERLIST=!ann | cu
SRCFG[s] HOSTLIST=n0 USERLIST=ALL | u | every job is its guest
USERCFG[DEFAULT] MAXJOB=5\nUSERCFG[bob] MAXJOB=0 | c | [u:bob=2147483647]
RESOURCELIMITPOLICY MEM:ALWAYS:CANCEL | u | an admit hook
FROBNICATE 1 | u | no such parameter
`

func TestFormsOfMaui(t *testing.T) {
	rows := mauiForms
	for name := range strings.FieldsSeq(`LOGFILE LOGFILEMAXSIZE LOGLEVEL LOGFILEROLLDEPTH RMPOLLINTERVAL SERVERHOST SERVERPORT ADMINHOST ADMINHOSTS DEFERTIME
		DEFERCOUNT ENABLEMULTIREQJOBS RESDEPTH RMSERVER RMTYPE STATDIR SIMSTOPITERATION SIMWORKLOADTRACEFILE ENFORCERESOURCELIMITS
		JOBAGGREGATIONTIME JOBPRIOACCRUALPOLICY NODEPOLLFREQUENCY`) {
		rows += name + " 1 | n\n"
	}
	checkForms(t, mauiSite, "maui", rows)
}

const schedForms = `
round_robin: False all | n
round_robin: True all | u
by_queue: True prime\nby_queue: True non_prime | n
by_queue: False ALL | c | weights.queue = 0
fair_share: true prime\nfair_share: false non_prime | u | prime time
strict_ordering: false ALL | c | backfill_depth = 0
strict_ordering: true ALL\nbackfill: false ALL | c | strict_ordering = true
help_starving_jobs:	true	ALL\nmax_starve: 12:00:00 | c | max_starve = "43200"
job_sort_key: "walltime LOW" ALL | c | weights.walltime = -1
job_sort_key: "job_priority HIGH"\njob_sort_key: "ncpus HIGH" | u | first key
node_sort_key: "sort_priority HIGH"	ALL | c | node_order = "first_fit"
node_sort_key: "ncpus HIGH unused" ALL | c | node_order = "spread"
smp_cluster_dist: pack | c
resources: "ncpus, mem, arch, host, vnode, aoe, eoe, Qlist" | c | ignored_resources = ["kind", "software"]
fairshare_entity: egroup | c | fair_share.by = "group"
fairshare_entity: queue | u
fairshare_decay_time: 24:00:00\nfairshare_decay_factor: 0.25 | c | half_life = "43200"
fair_share: true ALL\nfairshare_usage_res: cput | u | ncpus*walltime
fairshare_usage_res: "ncpus * walltime" | c
preemptive_sched: true ALL | c | preempt_order = ["suspend", "requeue"]
preemptive_sched: true ALL\npreempt_order: "RD" | c | preempt_order = ["requeue", "delete"]
preemptive_sched: true ALL\npreempt_prio: "express_queue, normal_jobs, server_softlimits" | c | preempt_over_soft_limit = true
server_dyn_res: "licence !/usr/local/bin/count" | u | periodic hook
provision_policy: "aggressive_provision" | n
dedicated_prefix: ded | n
help_starving_jobs	true	ALL | c | help_starving_jobs = true
resources: "ncpus, mem, software, Qlist, kind" | c | ignored_resources = ["arch"]
backfill_prime: false ALL | n
`

func TestFormsOfSchedConfig(t *testing.T) {
	checkForms(t, texts{"qmgr": "create resource Qlist type=string_array,flag=h\ncreate resource kind\n"}, "sched", schedForms)
}

func TestAResourceThatTiesQueuesIsNotIgnoredUnseen(t *testing.T) {
	site := texts{"qmgr": "create resource pool flag=hr\ncreate queue q default_chunk.pool = a\n"}
	pasted := site.with("sched", "resources: \"mem,\u00a0pool,\u00a0arch, software\"\n").must(t)
	if ignored := pasted.Scheduler.IgnoredResources; len(ignored) > 0 {
		t.Errorf("no-break spaces leave out %v", ignored)
	}
	checkForms(t, site, "sched", "resources: mem | c | leaves out pool, so its default keeps no job of q to any nodes")
}

func TestTreeOfShares(t *testing.T) {
	for entity, want := range map[string][]string{
		"euser":  {`users."*".parent = "unknown"`, "users.ann.shares = 2.0\nusers.ann.parent = \"science\"", "departments.science.shares = 30", "departments.unknown.shares = 5"},
		"egroup": {`groups."*".parent = "unknown"`, `groups.ann.parent = "science"`, "groups.science.shares = 30", "groups.unknown.shares = 5"},
	} {
		got := outcome(openPBSSample.with("sched", "fairshare_entity: "+entity).must(t))
		for _, line := range want {
			if !strings.Contains(got, line) {
				t.Errorf("%s lacks %s:\n%s", entity, line, got)
			}
		}
	}
}

func TestMauiTakesAQueuesHostsForItsNodes(t *testing.T) {
	site := maps.Clone(mauiSite)
	site["qmgr"] += "\nset queue q acl_hosts = n2\n"
	checkForms(t, site, "maui", "LOGLEVEL 1 | n | create node n2 np = 8, properties = b,")
}
