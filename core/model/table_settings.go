package model

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/resource"
)

// The tables are built on demand, because every command pays for package start-up.

// ServerTable is the attributes of the server.
func ServerTable() Table[ServerStatus] {
	type S = ServerStatus
	return Table[S]{
		rows: slices.Concat([]attribute[S]{
			derived("server_state", func(s *S) string { return s.State() }),
			toggle("scheduling", func(s *S) *bool { return &s.Scheduling }).forOperators(),
		}, loadRows(func(s *S) *Load { return &s.Load }), []attribute[S]{
			list("managers", func(s *S) *[]string { return &s.Managers }, userAtHost),
			list("operators", func(s *S) *[]string { return &s.Operators }, userAtHost),
			list("acl_roots", func(s *S) *[]string { return &s.Roots }, anyItem),
			text("default_queue", func(s *S) *string { return &s.DefaultQueue }),
			optionalToggle("query_other_jobs", func(s *S) **bool { return &s.QueryOtherJobs }),
		}, policyRows(func(s *S) *Policy { return &s.Policy }), accessRows("acl_resv_", func(s *S) *Access { return &s.Reservers }), []attribute[S]{
			optionalToggle("resv_enable", func(s *S) **bool { return &s.Reservations }),
			optional("max_resv_time", func(s *S) **int64 { return &s.ReservedTime }, resource.FormatDuration, resource.ParseDuration),
			list("submit_hosts", func(s *S) *[]string { return &s.SubmitHosts }, anyItem),
			optionalToggle("allow_node_submit", func(s *S) **bool { return &s.AllowNodeSubmit }),
			optionalToggle("refuse_unrunnable", func(s *S) **bool { return &s.RefuseUnrunnable }),
			optionalToggle("node_group_enable", func(s *S) **bool { return &s.NodeGroups }),
			number("interactive_nodes", 0, func(s *S) **int64 { return &s.InteractiveNodes }),
			seconds("node_fail_requeue", func(s *S) **int64 { return &s.NodeFailRequeue }),
			optional("job_history_duration", func(s *S) **int64 { return &s.HistoryDuration }, resource.FormatDuration, resource.ParseDuration),
			number("max_job_array_size", 1, func(s *S) **int64 { return &s.MaxArraySize }).alias("max_array_size"),
			text("default_qsub_arguments", func(s *S) *string { return &s.QsubArguments }),
			scalar("mail_from", func(s *S) *string { return &s.MailFrom }, strings.Clone, mailPart("")),
			scalar("mail_domain", func(s *S) *string { return &s.MailDomain }, strings.Clone, mailPart("user@")),
			derived("server_name", func(s *S) string { return s.Name }),
			derived("pbs_version", func(s *S) string { return s.Version }),
			{torque: "next_job_number", show: func(s *S) []Field { return one(decimal(s.NextJob), false) }, edit: raiseNextJob},
		}),
		obsolete: obsoleteOnServer,
		moved:    "backfill_depth",
	}
}

// Names lists a table's attributes, in both dialects.
func (t Table[T]) Names() (names []string) {
	for _, row := range t.rows {
		if names = append(names, row.torque); row.openPBS != "" {
			names = append(names, row.openPBS)
		}
	}
	return names
}

// State is PBS's word for whether the server schedules.
func (s *Server) State() string {
	if s.Scheduling {
		return "Active"
	}
	return "Idle"
}

func raiseNextJob(s *ServerStatus, edit Edit, _ resource.Catalog) error {
	next, err := strconv.ParseInt(edit.Value, 10, 48)
	if edit.Op != Assign || err != nil || next < s.NextJob {
		return Errorf(BadValue, "takes = and a number from %d up, because job ids never repeat", s.NextJob)
	}
	s.NextJob = next
	return nil
}

// mailPart reads what makes an address after a prefix.
func mailPart(prefix string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !PlainAddress(prefix + text) {
			return "", Errorf(BadValue, "%q is not a plain mail address", prefix+text)
		}
		return text, nil
	}
}

func userAtHost(entry string) error {
	if user, host, _ := strings.Cut(entry, "@"); user == "" || host == "" {
		return Errorf(BadValue, "%q is not of the form user@host", entry)
	}
	return nil
}

// QueueTable is the attributes of a queue.
func QueueTable() Table[QueueStatus] {
	type Q = QueueStatus
	return Table[Q]{
		rows: slices.Concat([]attribute[Q]{
			{torque: "queue_type", show: func(q *Q) []Field { return one(q.Type(), true) }, edit: editQueueType},
			number("Priority", math.MinInt32, func(q *Q) **int64 { return &q.Priority }),
		}, loadRows(func(q *Q) *Load { return &q.Load }), policyRows(func(q *Q) *Policy { return &q.Policy }), []attribute[Q]{
			optionalToggle("acl_host_enable", func(q *Q) **bool { return &q.HostACL }),
			list("acl_hosts", func(q *Q) *[]string { return &q.Hosts }, anyItem),
			optionalToggle("from_route_only", func(q *Q) **bool { return &q.FromRouteOnly }),
			list("route_destinations", func(q *Q) *[]string { return &q.Destinations }, localQueue),
			optionalToggle("route_held_jobs", func(q *Q) **bool { return &q.RouteHeld }),
			optionalToggle("route_waiting_jobs", func(q *Q) **bool { return &q.RouteWaiting }),
			toggle("enabled", func(q *Q) *bool { return &q.Enabled }).forOperators(),
			toggle("started", func(q *Q) *bool { return &q.Started }).forOperators(),
		}),
		obsolete: obsoleteOnQueues,
		moved:    "backfill_depth",
	}
}

func editQueueType(q *QueueStatus, edit Edit, _ resource.Catalog) error {
	abbreviates := func(word string) bool { return strings.HasPrefix(word, strings.ToLower(edit.Value)) }
	if q.Route = abbreviates("route"); edit.Op != Assign || q.Route == abbreviates("execution") {
		return Errorf(BadValue, "the types are Execution and Route")
	}
	return nil
}

func localQueue(name string) error {
	if !resource.ValidLabel(name) {
		return Errorf(BadValue, "%q is not the name of a queue on this server", name)
	}
	return nil
}

func loadRows[T any](load func(*T) *Load) []attribute[T] {
	return []attribute[T]{
		derived("total_jobs", func(o *T) string { return strconv.Itoa(load(o).Counts.Total()) }).numeric().
			inOpenPBS(derived("", func(o *T) string { return strconv.Itoa(load(o).CountsIn(OpenPBS).Total()) }).numeric()),
		derived("state_count", func(o *T) string {
			c := load(o).Counts
			return fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d Complete:%d ",
				c[Queued], c[Held], c[Waiting], c[Running], c[Exiting], c[Finished])
		}).inOpenPBS(derived("", func(o *T) string {
			c := load(o).CountsIn(OpenPBS)
			return fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d Begun:%d ", c[Queued], c[Held], c[Waiting], c[Running], c[Exiting], load(o).Begun)
		})),
		derivedResources("resources_assigned", func(o *T) resource.List { return load(o).Assigned }),
		derivedResources("resources_fenced", func(o *T) resource.List { return load(o).Fenced }),
	}
}

func policyRows[T any](policy func(*T) *Policy) []attribute[T] {
	return slices.Concat(limitRows(policy), accessRows("acl_", func(o *T) *Access { return &policy(o).Access }), []attribute[T]{
		resources("resources_max", func(o *T) *resource.List { return &policy(o).Max }, true, comparableOnly),
		resources("resources_min", func(o *T) *resource.List { return &policy(o).Min }, true, comparableOnly),
		resources("resources_default", func(o *T) *resource.List { return &policy(o).Defaults }, false, resource.Catalog.Check),
		resources("default_chunk", func(o *T) *resource.List { return &policy(o).Chunk }, true, resource.Catalog.CheckInChunk),
		resources("resources_available", func(o *T) *resource.List { return &policy(o).Available }, true, poolsOnly),
		nodeGroupKey(policy),
		seconds("keep_completed", func(o *T) **int64 { return &policy(o).KeepCompleted }),
		seconds("kill_delay", func(o *T) **int64 { return &policy(o).KillDelay }),
		text("comment", func(o *T) *string { return &policy(o).Comment }).forOperators(),
	})
}

// nodeGroupKey takes the resources that place=group= does, and spells them as the catalog does.
func nodeGroupKey[T any](policy func(*T) *Policy) attribute[T] {
	row := list("node_group_key", func(o *T) *[]string { return &policy(o).NodeGroupKeys }, anyItem)
	editList := row.edit
	row.edit = func(o *T, edit Edit, catalog resource.Catalog) error {
		keys := strings.FieldsFunc(edit.Value, func(r rune) bool { return r == ',' || r == ' ' })
		for i, key := range keys {
			request, err := catalog.Build(resource.List{{Name: resource.Place, Type: resource.String, Text: "group=" + key}}, false)
			if keys[i] = request.Group; err != nil || strings.Contains(key, ":") {
				return Errorf(BadValue, "%q is not a string resource with the flag h", key)
			}
		}
		edit.Value = strings.Join(keys, ",")
		return editList(o, edit, catalog)
	}
	return row
}

func comparableOnly(_ resource.Catalog, value resource.Value) error {
	if !value.Type.Numeric() {
		return Errorf(BadValue, "a %s has no minimum or maximum", value.Type)
	}
	return nil
}

func poolsOnly(catalog resource.Catalog, value resource.Value) error {
	if d := catalog.Definition(value.Name); d.Name != resource.PreemptTargets && !d.Counted() && (resource.Builtin(d.Name) || d.OnNodes()) {
		return Errorf(BadValue, "queues and the server offer only counted resources, and site resources without the flag h")
	}
	return nil
}

// ResourceTable is the attributes of a site's resource.
func ResourceTable() Table[resource.Definition] {
	type D = resource.Definition
	return Table[D]{rows: []attribute[D]{
		text("type", func(d *D) *string { return (*string)(&d.Type) }),
		text("flag", func(d *D) *string { return &d.Flags }),
	}}
}
