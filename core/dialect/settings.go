package dialect

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// ServerTable builds the attributes of the server.
func ServerTable() Attributes[api.ServerStatus] {
	type S = api.ServerStatus
	rows := slices.Concat(
		[]attribute[S]{
			derived("server_state", func(s *S) string { return ServerState(&s.Server) }).
				means("`Active` while `scheduling` is true, and otherwise `Idle`."),
			toggle("scheduling", func(s *S) *bool { return &s.Scheduling }).forOperators().
				byDefault("True").
				means("Whether the scheduler starts jobs."),
		},
		loadRows(func(s *S) *api.Load { return &s.Load }),
		[]attribute[S]{
			list("managers", func(s *S) *[]string { return &s.Managers }, userAtHost).
				means("The users who may change every setting, as `USER@HOST`. Root on a head is always a manager."),
			list("operators", func(s *S) *[]string { return &s.Operators }, userAtHost).
				means("The users who may act on any job, drain nodes, and start and stop queues, as `USER@HOST`."),
			list("acl_roots", func(s *S) *[]string { return &s.Roots }, anyItem).
				means("Root's jobs are refused unless this list has `root`."),
			text("default_queue", func(s *S) *string { return &s.DefaultQueue }).
				byDefault("batch").
				means("The queue for a job that names none."),
			optionalToggle("query_other_jobs", func(s *S) **bool { return &s.QueryOtherJobs }).
				byDefault("False; True in a new openpbs cluster").
				means("Whether users can see other users' jobs."),
		},
		policyRows(func(s *S) *api.Policy { return &s.Policy }),
		accessRows("acl_resv_", "make reservations", func(s *S) *api.Access { return &s.ReservationAccess }),
		[]attribute[S]{
			optionalToggle("resv_enable", func(s *S) **bool { return &s.Reservations }).
				means("Whether users may make reservations. Managers always may."),
			duration("max_resv_time", func(s *S) **int64 { return &s.MaxReservedTime }).
				byDefault(inDays(model.DefaultReservedTime)).
				means("The most time that one user's reservations may last, added together."),
			list("submit_hosts", func(s *S) *[]string { return &s.SubmitHosts }, anyItem).
				means("The compute nodes on which any user may run commands such as `qsub`. An entry may be a " +
					"pattern."),
			optionalToggle("allow_node_submit", func(s *S) **bool { return &s.AllowNodeSubmit }).
				means("Whether users may run commands such as `qsub` on a compute node where they have no job."),
			optionalToggle("refuse_unrunnable", func(s *S) **bool { return &s.RefuseUnrunnable }).
				byDefault("True; False in openpbs").
				means("Whether a job that can never fit the cluster is refused. Otherwise it waits as `Can Never " +
					"Run`."),
			optionalToggle("node_group_enable", func(s *S) **bool { return &s.NodeGroups }).
				means("Turns on `node_group_key`, on the server and on every queue."),
			optionalToggle("eligible_time_enable", func(s *S) **bool { return &s.EligibleTime }).
				means("Whether a job's wait stops counting while it is at a limit of its user, group or project."),
			number("interactive_nodes", 0, func(s *S) **int64 { return &s.InteractiveNodes }).
				byDefault("0").
				means("How many usable nodes batch jobs must leave free for interactive jobs."),
			seconds("node_fail_requeue", func(s *S) **int64 { return &s.NodeFailRequeue }).
				byDefault(inSeconds(model.DefaultNodeFailRequeue)).
				means("How long a node may be unreachable before its jobs are requeued. 0 waits for ever."),
			number("quick_failure_limit", 0, func(s *S) **int64 { return &s.QuickFailureLimit }).
				byDefault(decimal(model.DefaultQuickFailureLimit)).
				means("How many jobs in a row must fail quickly on a node before it is avoided. 0 turns this off."),
			seconds("quick_failure_time", func(s *S) **int64 { return &s.QuickFailureTime }).
				byDefault(inSeconds(model.DefaultQuickFailureTime)).
				means("A job that fails within this time has failed quickly. One that runs for longer has run well."),
			number("quick_failure_drains", 0, func(s *S) **int64 { return &s.QuickFailureDrains }).
				byDefault("a tenth of the nodes, and at least 1").
				means("The most nodes that may be offline at once for quick failures. With 0, nodes are only avoided."),
			duration("job_history_duration", func(s *S) **int64 { return &s.HistoryDuration }).
				byDefault(inDays(model.DefaultHistoryDuration)).
				means("How long a finished job stays in the history."),
			number("max_job_array_size", 1, func(s *S) **int64 { return &s.MaxArraySize }).
				means("The most subjobs in one array. `limits.array_members` in `purser.toml` applies too."),
			text("default_qsub_arguments", func(s *S) *string { return &s.QsubArguments }).
				means("Options that every `qsub` starts with. Directives and the command line override them."),
			scalar("mail_from", func(s *S) *string { return &s.MailFrom }, strings.Clone, mailPart("")).
				byDefault("adm").
				means("The sender of mail about jobs."),
			scalar("mail_domain", func(s *S) *string { return &s.MailDomain }, strings.Clone, mailPart("user@")).
				means("The domain of jobs' owners, and of any mail address that has none. `never` turns mail off."),
			derived("server_name", func(s *S) string { return s.Name }).
				means("The server's name, with which job ids end."),
			derived("pbs_version", func(s *S) string { return s.Version }).
				means("The version of Purser on the head."),
			{
				name:        "next_job_number",
				show:        func(s *S) []Field { return textField(decimal(s.NextJob), false) },
				edit:        raiseNextJob,
				valueType:   NumberValue,
				defaultText: "0",
				meaning:     "The number that the next job gets. It can only be raised.",
			},
		},
	)
	return Attributes[S]{rows: rows, obsolete: obsoleteOnServer, moved: "backfill_depth"}
}

// ServerState returns PBS's word for whether the server schedules.
func ServerState(s *api.Server) string {
	if s.Scheduling {
		return "Active"
	}
	return "Idle"
}

func raiseNextJob(s *api.ServerStatus, edit model.Edit, _ resource.Catalog) error {
	next, err := strconv.ParseInt(edit.Value, 10, 48)
	if edit.Op != model.Assign || err != nil || next < s.NextJob {
		return model.Errorf(model.BadValue, "must be set with = to %d or more, because job ids never repeat", s.NextJob)
	}
	s.NextJob = next
	return nil
}

// mailPart returns a parser of text that makes a mail address when it follows prefix.
func mailPart(prefix string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !model.IsSafeAddress(prefix + text) {
			return "", model.Errorf(model.BadValue, "%q is not a plain mail address", prefix+text)
		}
		return text, nil
	}
}

func userAtHost(entry string) error {
	if user, host, _ := strings.Cut(entry, "@"); user == "" || host == "" {
		return model.Errorf(model.BadValue, "%q is not of the form user@host", entry)
	}
	return nil
}

// QueueTable builds the attributes of a queue.
func QueueTable() Attributes[api.QueueStatus] {
	type Q = api.QueueStatus
	rows := slices.Concat(
		[]attribute[Q]{
			{
				name:        "queue_type",
				show:        func(q *Q) []Field { return textField(q.Type(), true) },
				edit:        editQueueType,
				valueType:   TextValue,
				defaultText: "Execution",
				meaning:     "An `Execution` queue runs jobs. A `Route` queue passes them on to other queues.",
			},
			number("Priority", math.MinInt32, func(q *Q) **int64 { return &q.Priority }).
				byDefault("0").
				means("Jobs in a queue with a higher number start first."),
			backfillDepthRow(),
		},
		loadRows(func(q *Q) *api.Load { return &q.Load }),
		policyRows(func(q *Q) *api.Policy { return &q.Policy }),
		[]attribute[Q]{
			optionalToggle("acl_host_enable", func(q *Q) **bool { return &q.HostACL }).
				means("Turns on `acl_hosts`."),
			list("acl_hosts", func(q *Q) *[]string { return &q.Hosts }, anyItem).
				means("The hosts from which jobs may be submitted. An entry may be a pattern."),
			optionalToggle("from_route_only", func(q *Q) **bool { return &q.FromRouteOnly }).
				means("Whether the queue takes jobs only from a routing queue or a hook."),
			list("route_destinations", func(q *Q) *[]string { return &q.Destinations }, localQueue).
				means("The queues that a routing queue tries, in order."),
			optionalToggle("route_held_jobs", func(q *Q) **bool { return &q.RouteHeld }).
				means("Whether a held job is routed at once. Otherwise it is routed when it is released."),
			optionalToggle("route_waiting_jobs", func(q *Q) **bool { return &q.RouteWaiting }).
				means("Whether a job deferred with `qsub -a` is routed at once. Otherwise it is routed at that " +
					"time."),
			toggle("enabled", func(q *Q) *bool { return &q.Enabled }).forOperators().
				means("Whether the queue accepts new jobs."),
			toggle("started", func(q *Q) *bool { return &q.Started }).forOperators().
				means("Whether the queue's jobs may start. In a routing queue, whether they are routed."),
		},
	)
	return Attributes[Q]{rows: rows, obsolete: obsoleteOnQueues}
}

func editQueueType(q *api.QueueStatus, edit model.Edit, _ resource.Catalog) error {
	abbreviates := func(word string) bool { return strings.HasPrefix(word, strings.ToLower(edit.Value)) }
	q.Route = abbreviates("route")
	if edit.Op != model.Assign || q.Route == abbreviates("execution") {
		return model.Errorf(model.BadValue, "the types are Execution and Route")
	}
	return nil
}

func localQueue(name string) error {
	if !resource.ValidLabel(name) {
		return model.Errorf(model.BadValue, "%q is not the name of a queue on this server", name)
	}
	return nil
}

// liveStateCount returns the part of state_count that is about jobs that have not finished.
func liveStateCount(c model.Counts) string {
	return fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d ",
		c[model.Queued], c[model.Held], c[model.Waiting], c[model.Running], c[model.Exiting])
}

// loadRows returns the read-only attributes that sum up the jobs of a queue or the server.
func loadRows[T any](load func(*T) *api.Load) []attribute[T] {
	return []attribute[T]{
		{
			name:    "total_jobs",
			meaning: "How many jobs there are. Each subjob of an array counts as a job.",
			showInDialect: func(o *T, t *Table) []Field {
				total := t.JobCounts(load(o)).Total()
				return []Field{{Items: []string{strconv.Itoa(total)}, Type: NumberField}}
			},
		},
		{
			name:          "state_count",
			meaning:       "How many jobs are in each state.",
			showInDialect: func(o *T, t *Table) []Field { return textField(t.stateCount(load(o)), false) },
		},
		derivedResources("resources_assigned", func(o *T) resource.List { return load(o).Assigned }).
			means("How much of a resource is allocated to running jobs."),
		derivedResources("resources_fenced", func(o *T) resource.List { return load(o).Fenced }).
			means("How much of a resource waits for a node to confirm that an old job's processes have gone."),
	}
}

// policyRows returns the settings that queues and the server have in common.
func policyRows[T any](policy func(*T) *api.Policy) []attribute[T] {
	type List = resource.List
	return slices.Concat(
		limitRows(policy),
		accessRows("acl_", "submit jobs", func(o *T) *api.Access { return &policy(o).Access }),
		[]attribute[T]{
			amounts("resources_max", func(o *T) *List { return &policy(o).Max }, comparableOnly).
				means("The most that one job may request."),
			amounts("resources_min", func(o *T) *List { return &policy(o).Min }, comparableOnly).
				means("The least that one job may request."),
			resources("resources_default", func(o *T) *List { return &policy(o).Defaults }, resource.Catalog.Check).
				means("The value for a job that does not request the resource."),
			amounts("default_chunk", func(o *T) *List { return &policy(o).Chunk }, resource.Catalog.CheckInChunk).
				means("The value for each chunk that does not request the resource."),
			amounts("resources_available", func(o *T) *List { return &policy(o).Available }, poolsOnly).
				means("How much of a counted resource the running jobs may have together."),
			nodeGroupKey(policy).
				means("Resources such as `rack`. Each job runs on nodes that have the same value of one of them."),
			seconds("keep_completed", func(o *T) **int64 { return &policy(o).KeepCompleted }).
				byDefault(inSeconds(model.DefaultKeepCompleted)).
				means("How long `qstat` lists a finished job, in the `torque` dialect."),
			seconds("kill_delay", func(o *T) **int64 { return &policy(o).KillDelay }).
				byDefault(inSeconds(model.DefaultKillDelay)).
				means("The time from TERM to KILL when a job is stopped."),
			text("comment", func(o *T) *string { return &policy(o).Comment }).forOperators().
				means("A note for people. Purser does not act on it."),
		},
	)
}

// nodeGroupKey returns the setting node_group_key. It takes the resources that place=group= takes, and spells them as
// the catalog does.
func nodeGroupKey[T any](policy func(*T) *api.Policy) attribute[T] {
	row := list("node_group_key", func(o *T) *[]string { return &policy(o).NodeGroupKeys }, anyItem)
	editList := row.edit
	row.edit = func(o *T, edit model.Edit, catalog resource.Catalog) error {
		keys := splitItems(edit.Value)
		for i, key := range keys {
			place := resource.List{{Name: resource.Place, Type: resource.String, Text: "group=" + key}}
			request, err := catalog.Build(place, false)
			if err != nil || strings.Contains(key, ":") {
				return model.Errorf(model.BadValue, "%q is not a string resource with the flag h", key)
			}
			keys[i] = request.Group
		}
		edit.Value = strings.Join(keys, ",")
		return editList(o, edit, catalog)
	}
	return row
}

// comparableOnly refuses a resource whose values have no order.
func comparableOnly(_ resource.Catalog, value resource.Value) error {
	if !value.Type.Numeric() {
		return model.Errorf(model.BadValue, "a %s has no minimum or maximum", value.Type)
	}
	return nil
}

// poolsOnly refuses a resource that a queue or the server cannot offer.
func poolsOnly(catalog resource.Catalog, value resource.Value) error {
	d := catalog.Definition(value.Name)
	if d.Name != resource.PreemptTargets && !d.Counted() && (resource.Builtin(d.Name) || d.OnNodes()) {
		return model.Errorf(model.BadValue,
			"a queue or the server can only have counted resources, and custom resources without the flag h")
	}
	return nil
}

// ResourceTable builds the attributes of a site's resource.
func ResourceTable() Attributes[resource.Definition] {
	type D = resource.Definition
	return Attributes[D]{rows: []attribute[D]{
		text("type", func(d *D) *string { return (*string)(&d.Type) }).
			byDefault("string").
			means("One of `long`, `float`, `size`, `boolean`, `string` and `string_array`."),
		text("flag", func(d *D) *string { return &d.Flags }).
			means("Letters that say where the resource is offered and counted: `h`, `n`, `f`, `q`, `r` and `i`."),
	}}
}
