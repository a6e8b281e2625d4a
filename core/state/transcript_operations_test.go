package state_test

import (
	"fmt"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/state"
	"purser/tests/datadriven"
	"purser/tests/statetest"
)

// operations has the commands of a transcript that apply an operation. A JOB is such as 1, 2[] or 2[3], and a RUN is a
// job with the number of the attempt, such as 1.1. The user is ann unless user=NAME is given, and root is an operator.
// Underscores in a text stand for spaces.
var operations = map[string]func(*cluster, *datadriven.Command) state.Operation{
	// submit [nodes=N] [cores=N] [gpus=N] [licences=N] [exclusive=true] [queue=NAME] [array=RANGE] [holds=LETTERS]
	// [hook_hold=TEXT] [depend=afterok:JOB,...] [awaits=N] [before=afterok:JOB,...] [not_before=TIME] [norerun=true]
	// [mail=POINTS] [settings=REVISION] [account=NAME] [walltime=DURATION]
	"submit": func(c *cluster, cmd *datadriven.Command) state.Operation { return c.submit(cmd) },
	// batch size=N, with the options of submit
	"batch": func(c *cluster, cmd *datadriven.Command) state.Operation {
		var batch state.Batch
		for range cmd.Int("size", 1) {
			batch = append(batch, state.BatchItem{Submit: c.submit(cmd)})
		}
		return &batch
	},
	// alter JOB [name=NAME] [slot_limit=N] [depend=...] [hook_hold=TEXT] [read_revision=N] [walltime=DURATION]
	"alter": (*cluster).alter,

	// Each of these is ACTION JOB... [holds=LETTERS] [indices=RANGE] [message=TEXT].
	"delete":  control,
	"purge":   control,
	"kill":    control,
	"hold":    control,
	"release": control,
	"suspend": control,
	"resume":  control,
	"rerun":   control,
	"evict":   control,

	// start JOB NODE... [forced=true] places one piece of the request on each node.
	"start": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		start := &state.Start{Job: jobID(cmd, cmd.Args[0]), Forced: cmd.Bool("forced")}
		for _, node := range cmd.Args[1:] {
			start.Placements = append(start.Placements, state.Placement{Node: node, Count: 1})
		}
		return start
	},
	// postpone JOB DURATION reason=TEXT
	"postpone": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		why := model.TraceEntry{By: "hook", Text: text(cmd, "reason")}
		return &state.Postpone{Job: jobID(cmd, cmd.Args[0]), Seconds: cmd.Seconds(cmd.Args[1]), Why: why}
	},
	// preempt JOB RUN... method=suspend|requeue|delete
	"preempt": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		preempt := &state.Preempt{For: jobID(cmd, cmd.Args[0])}
		method := model.Preemption(cmd.Option("method", ""))
		for _, run := range cmd.Args[1:] {
			preempt.Victims = append(preempt.Victims, state.Victim{Run: runID(cmd, run), Method: method})
		}
		return preempt
	},
	// resume_preempted RUN
	"resume_preempted": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.ResumePreempted{Run: runID(cmd, cmd.Args[0])}
	},
	"tick": func(*cluster, *datadriven.Command) state.Operation { return &state.Tick{} },
	// archive removes all finished jobs.
	"archive": func(c *cluster, _ *datadriven.Command) state.Operation {
		return &state.Archive{Through: c.state.Ended}
	},

	// begin RUN
	"begin": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.ScriptStarted{Run: runID(cmd, cmd.Args[0])}
	},
	// script_ended RUN
	"script_ended": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.ScriptEnded{Run: runID(cmd, cmd.Args[0])}
	},
	// end RUN NODE [cause=CAUSE] [code=N] [detail=TEXT] [ran=DURATION]
	"end": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.End{Run: runID(cmd, cmd.Args[0]), Node: cmd.Args[1], Outcome: outcome(cmd)}
	},
	// abort RUN [fence=true], with the options of end
	"abort": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.AbortRun{Run: runID(cmd, cmd.Args[0]), Outcome: outcome(cmd), Fence: cmd.Bool("fence")}
	},
	// frozen RUN NODE [suspension=N]
	"frozen": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.Frozen{Run: runID(cmd, cmd.Args[0]), Node: cmd.Args[1], Count: int(cmd.Int("suspension", 1))}
	},
	// register NODE boot=ID
	"register": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		hardware := model.Hardware{Cores: 4, GPUs: 1}
		return &state.RegisterNode{Node: cmd.Args[0], Boot: cmd.Option("boot", ""), Hardware: hardware}
	},
	// health NODE [error=TEXT]
	"health": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.SetHealth{Node: cmd.Args[0], HealthError: text(cmd, "error")}
	},
	// node_lost NODE
	"node_lost": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		return &state.NodeLost{Node: cmd.Args[0]}
	},

	// server [max_running=N] [max_queued=N] [licences=N] replaces the limits for each user, and the pool of licences.
	"server": (*cluster).configureServer,
	// delete_node NODE
	"delete_node": func(c *cluster, cmd *datadriven.Command) state.Operation {
		return &state.Configure{Read: c.state.Revisions, DeleteNodes: cmd.Args}
	},
	// reserve NODE windows=TIME-TIME,... [cores=N] [charged=true] [account=NAME] [denied=TEXT]
	"reserve": (*cluster).reserve,
	// unreserve ID
	"unreserve": func(_ *cluster, cmd *datadriven.Command) state.Operation {
		user := cmd.Option("user", "ann")
		return &state.Unreserve{ID: cmd.Args[0], User: user, Host: "head", Operator: user == "root"}
	},

	// billing [rates=RESOURCE:N,...] [queues=QUEUE:FACTOR,...] [accounts=NAME[:PARENT],...] [at_zero=CHOICE]
	"billing": setBilling,
	// grant ACCOUNT AMOUNT [from=TIME] [until=TIME]
	"grant": grant,
	// transfer FROM TO AMOUNT
	"transfer": transfer,
	// revoke GRANT
	"revoke": revoke,
	// refund JOB [refunded_members=N]
	"refund": refund,

	// restore [next_job=N] loads the backup.
	"restore": func(c *cluster, cmd *datadriven.Command) state.Operation {
		return &state.Restore{Epoch: c.state.Epoch + 1, NextJob: cmd.Int("next_job", 0)}
	},
	// reconcile NODE RUN... reports all the runs that a node has.
	"reconcile": func(c *cluster, cmd *datadriven.Command) state.Operation {
		reconcile := &state.Reconcile{Node: cmd.Args[0]}
		for _, run := range cmd.Args[1:] {
			reconcile.Runs = append(reconcile.Runs, c.launches[runID(cmd, run)])
		}
		return reconcile
	},
}

func jobID(cmd *datadriven.Command, text string) (id model.JobID) {
	cmd.Scan(text, &id)
	return id
}

func runID(cmd *datadriven.Command, text string) (run model.RunID) {
	cmd.Scan(text, &run)
	return run
}

func holds(cmd *datadriven.Command, fallback string) (holds model.Holds) {
	cmd.Scan(cmd.Option("holds", fallback), &holds)
	return holds
}

func text(cmd *datadriven.Command, key string) string {
	return strings.ReplaceAll(cmd.Option(key, ""), "_", " ")
}

func outcome(cmd *datadriven.Command) model.Outcome {
	cause := model.Cause(cmd.Option("cause", string(model.Exited)))
	outcome := model.Outcome{Cause: cause, Code: int(cmd.Int("code", 0)), Detail: text(cmd, "detail")}
	if ran := cmd.Option("ran", ""); ran != "" {
		outcome.Usage = &model.Usage{WallMillis: cmd.Seconds(ran) * 1000}
		outcome.Usage.StopMillis = cmd.Seconds(cmd.Option("stopping", "0s")) * 1000
	}
	return outcome
}

// dependencies reads a list of CONDITION:JOB, or of CONDITION:ARRAY:COUNT.
func dependencies(cmd *datadriven.Command, key string) (list []model.Dependency) {
	for _, item := range cmd.List(key) {
		parts := strings.Split(item, ":")
		dependency := model.Dependency{On: model.Condition(parts[0]), Parent: jobID(cmd, parts[1])}
		if len(parts) > 2 {
			dependency.Count = statetest.Must(strconv.Atoi(parts[2]))
		}
		list = append(list, dependency)
	}
	return list
}

func newSpec(cmd *datadriven.Command) *model.Spec {
	each := resource.Bundle{Cores: cmd.Int("cores", 1), GPUs: cmd.Int("gpus", 0)}
	spec := &model.Spec{
		Owner: cmd.Option("user", "ann"),
		Options: model.Options{
			Queue:      cmd.Option("queue", "batch"),
			Account:    cmd.Option("account", ""),
			NoRerun:    cmd.Bool("norerun"),
			MailPoints: cmd.Option("mail", "n"),
		},
		Resources: withWalltime(nil, cmd),
		Request: resource.Request{
			Chunks:          []resource.Chunk{{Count: cmd.Int("nodes", 1), Each: each}},
			Arrangement:     resource.Scatter,
			Exclusive:       cmd.Bool("exclusive"),
			ServerResources: resource.Bundle{}.With("licence", cmd.Int("licences", 0)),
		},
	}
	if notBefore := cmd.Option("not_before", ""); notBefore != "" {
		spec.NotBefore = startOfDay.Plus(cmd.Seconds(notBefore))
	}
	spec.Shape = fmt.Sprint(spec.Owner, spec.Queue, spec.Request)
	return spec
}

func (c *cluster) submit(cmd *datadriven.Command) *state.Submit {
	submit := &state.Submit{
		Settings:        uint64(cmd.Int("settings", int64(c.state.Revisions.Settings))),
		Spec:            newSpec(cmd),
		Holds:           holds(cmd, "n"),
		Depends:         dependencies(cmd, "depend"),
		ExpectedParents: int(cmd.Int("awaits", 0)),
		Before:          dependencies(cmd, "before"),
	}
	if array := cmd.Option("array", ""); array != "" {
		submit.Array = statetest.Must(model.ParseArray(array))
	}
	if reason := text(cmd, "hook_hold"); reason != "" {
		submit.Holds |= model.HookHold
		submit.HoldReason = &model.HoldReason{Holds: model.HookHold, Text: reason}
		submit.Comment = model.HeldComment(reason)
	}
	return submit
}

func (c *cluster) alter(cmd *datadriven.Command) state.Operation {
	job := c.state.Jobs.Get(jobID(cmd, cmd.Args[0]))
	alter := &state.Alter{Settings: c.state.Revisions.Settings, Job: job.ID, Read: state.VersionOf(job)}
	alter.Read.Revision = int(cmd.Int("read_revision", int64(job.Revision)))
	alter.Spec = new(*job.Spec)
	alter.Spec.Name = cmd.Option("name", job.Spec.Name)
	alter.Spec.Resources = withWalltime(job.Spec.Resources, cmd)
	if limit := cmd.Int("slot_limit", -1); limit >= 0 {
		alter.SlotLimit = new(int(limit))
	}
	if depends := dependencies(cmd, "depend"); depends != nil {
		alter.Parents = &state.Submit{Depends: depends}
	}
	if reason := text(cmd, "hook_hold"); reason != "" {
		alter.Hold = model.HookHold
		alter.HoldReason = &model.HoldReason{Holds: model.HookHold, Text: reason}
		alter.Comment = new(model.HeldComment(reason))
	}
	return alter
}

func control(_ *cluster, cmd *datadriven.Command) state.Operation {
	user := cmd.Option("user", "ann")
	op := &state.Control{
		Action:   state.Action(cmd.Name),
		Message:  text(cmd, "message"),
		User:     user,
		Operator: user == "root",
	}
	op.DownNodes = cmd.List("down")
	for _, job := range cmd.Args {
		op.Jobs = append(op.Jobs, jobID(cmd, job))
	}
	if op.Action == state.Hold || op.Action == state.Release {
		op.Holds = holds(cmd, "u")
	}
	if indices := cmd.Option("indices", ""); indices != "" {
		op.Indices = statetest.Must(resource.ParseSet(indices))
	}
	return op
}

func (c *cluster) configureServer(cmd *datadriven.Command) state.Operation {
	server := *c.state.Server
	server.Limits = nil
	server.Available = nil
	for _, limit := range []model.Limit{
		{Attribute: "max_running", AppliesTo: model.RunningJobs},
		{Attribute: "max_queued", AppliesTo: model.LiveJobs},
	} {
		if most := cmd.Int(limit.Attribute, 0); most > 0 {
			limit.Entity = model.Entity{Kind: model.ByUser}
			limit.Max = resource.Number("", resource.Long, most)
			server.Limits = append(server.Limits, limit)
		}
	}
	if licences := cmd.Int("licences", 0); licences > 0 {
		server.Available = resource.List{resource.Number("licence", resource.Long, licences)}
	}
	return &state.Configure{Read: c.state.Revisions, Server: &server}
}

func (c *cluster) reserve(cmd *datadriven.Command) state.Operation {
	r := &model.Reservation{
		Owner:   cmd.Option("user", "ann"),
		Host:    "head",
		Request: &resource.Request{},
		Nodes:   []model.NodeReservation{{Node: cmd.Args[0], Amounts: resource.Bundle{Cores: cmd.Int("cores", 4)}}},
	}
	for _, window := range cmd.List("windows") {
		start, end, _ := strings.Cut(window, "-")
		r.Windows = append(r.Windows, model.Window{
			Start: startOfDay.Plus(cmd.Seconds(start)),
			End:   startOfDay.Plus(cmd.Seconds(end)),
		})
	}
	if cmd.Bool("charged") {
		r.Charge = &model.Charge{User: r.Owner, Account: cmd.Option("account", ""), Queue: "batch"}
	}
	return &state.Reserve{Settings: c.state.Revisions.Settings, Reservation: r, Denied: text(cmd, "denied")}
}
