package admit

import (
	"cmp"
	"slices"

	"purser/core/admit/hooks"
	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/sched"
	"purser/lua"
)

// sampleWalltime is the seconds for which a job without a walltime is taken to have run.
const sampleWalltime = 3600

// Trial says on what the handlers of the events other than admit are tried.
type Trial struct {
	// Events are the events to try.
	Events []model.Event
	// Node is the node to try them on, or "" to have one chosen.
	Node string
	// Inputs give the job its priority.
	Inputs sched.Inputs
}

// trialRun calls handlers as if a job went through its life. It commits nothing, and the handlers run no commands.
// Each handler sees what the earlier ones would have written to the store, and which nodes they would have drained.
type trialRun struct {
	Admitter
	Trial
	context *hooks.Context
	// job and editor are nil if there is no job. The editor answers for the job's script and environment.
	job    *model.Job
	editor *jobEditor
	// priority is the job's priority after the handlers so far.
	priority float64
	// refused has the nodes that node_filter has ruled out.
	refused map[string]bool
	// effects collects what the handler that is being called would do.
	effects []string
}

// TryEvents admits a submission, which may be nil, and then tries the handlers of other events. Those that need a job
// are left out unless it is accepted. The hooks' workers must not be in use for anything else, because they cache what
// they see.
func (a Admitter) TryEvents(who Requester, s *api.Submission, trial Trial) (result api.DryRunResult, _ error) {
	a.Dry = true
	a.Shared = nil
	t := &trialRun{Admitter: a, Trial: trial, context: a.NewContext(a.State, a.Now), refused: map[string]bool{}}
	if trial.Node != "" {
		node := a.State.FindNode(trial.Node)
		if node == nil {
			return result, a.State.UnknownNodeError(trial.Node)
		}
		t.Node = node.Name
	}
	if s != nil {
		c, _, err := a.prepare(who, s)
		if err != nil {
			return result, err
		}
		c, result = a.dryRun(c, s.Queue)
		if result.Verdict == api.Accepted || result.Verdict == api.Held {
			t.setJob(c)
		}
	}
	for _, event := range trial.Events {
		if event == model.OnAdmit || event.HasJob() && t.job == nil {
			continue
		}
		for _, number := range a.Hooks.For(event) {
			result.Handlers = append(result.Handlers, t.try(number))
		}
	}
	return result, nil
}

// setJob makes the job that the handlers see: the one that was admitted, once nothing holds it any more.
func (t *trialRun) setJob(c candidate) {
	t.context.Txn = c.txn
	t.editor = &jobEditor{Admitter: t.Admitter, job: c, context: t.context}
	t.job = &model.Job{ID: c.job.ID, Spec: c.finalSpec()}
	t.job.Phase = model.PhasePending
	t.job.Created = t.Now
	t.job.Position.Since = t.Now
	if array := c.job.Array; array != nil {
		t.job.ID.Index = array.Index(array.Members[0].Low)
	}
	t.priority = sched.Priorities(t.Inputs)(t.job)
}

// try calls one handler, and describes what it would do.
func (t *trialRun) try(number int) api.HandlerTrial {
	handler := t.Hooks.Handlers[number]
	trial := api.HandlerTrial{Event: handler.Event, Source: handler.Source}
	nodes := t.sampleNodes()
	needsNode := handler.Event != model.OnPriority && handler.Event != model.OnPeriodic
	if needsNode && len(nodes) == 0 {
		trial.Error = "there is no node to try it on; name one with --node"
		return trial
	}
	t.effects = nil
	writes := t.context.Txn.Writes
	call, host := t.newCall(handler, nodes)
	call.Handler = number
	call.Simulated = true
	result := t.Call(t.context, call, host)
	t.describeScheduling(handler.Event, &result)
	t.describeVerdict(handler.Event, &result)
	for _, text := range result.Output {
		t.addEffect("add to the output: %s", text)
	}
	if handler.Event.OnNodes() {
		trial.Node = nodes[0]
	}
	trial.Error = result.Error
	trial.Effects = t.effects
	trial.Commands = result.Commands
	trial.Log = result.Log
	isOld := func(w model.StoreWrite) bool { return slices.Contains(writes, w) }
	newWrites := slices.DeleteFunc(slices.Clone(t.context.Txn.Writes), isOld)
	trial.Writes = api.NewStoreWrites(changedWrites(writes, newWrites))
	return trial
}

// sampleNodes returns the nodes on which the job is taken to run: the one that was named, and then the first that its
// first chunk could use. Without a job it returns one node.
func (t *trialRun) sampleNodes() (names []string) {
	wanted := 1
	if t.job != nil {
		wanted = int(t.job.Spec.Request.MinNodes())
	}
	if t.Node != "" {
		names = append(names, t.Node)
	}
	for name, node := range t.State.Nodes.All() {
		if len(names) >= wanted {
			break
		}
		if name != t.Node && !t.refused[name] && t.couldUse(node) {
			names = append(names, name)
		}
	}
	return names
}

func (t *trialRun) couldUse(node *model.Node) bool {
	if t.job == nil {
		return true
	}
	spec := t.job.Spec
	chunk := &spec.Request.Chunks[0]
	for name, amount := range chunk.Each.All() {
		if amount > node.Capacity().Get(name) {
			return false
		}
	}
	_, lacks := node.MissingRequirement(chunk)
	return !lacks && (node.Queue == "" || node.Queue == spec.Queue)
}

// newCall returns the arguments of a handler, and the host that answers it.
func (t *trialRun) newCall(handler model.Handler, nodes []string) (lua.Call, lua.Host) {
	switch handler.Event {
	case model.OnPeriodic:
		periodic := &periodicCall{PeriodicHost: dryHost{t}, context: t.context, source: handler.Source}
		return lua.Call{}, t.noteDrains(periodic.answer)
	case model.OnNodeHealth:
		node := t.context.Nodes(nodes[:1])[0]
		node.Drained = ""
		return lua.Call{Node: &node}, t.nodeHost(nil, nodes[0])
	}
	job := t.viewAt(handler.Event, nodes)
	switch handler.Event {
	case model.OnJobSetup, model.OnJobCleanup:
		return lua.Call{Job: job}, t.nodeHost(job, nodes[0])
	case model.OnBeforeRun:
		return lua.Call{Job: job, Nodes: t.context.Nodes(nodes)}, t.noteDrains(t.editor.answer)
	case model.OnJobEnd:
		return lua.Call{Job: job}, t.noteDrains(t.editor.answer)
	}
	job.Priority = t.priority
	return lua.Call{Batch: []lua.Job{*job}}, t.editor.answer
}

// viewAt returns the job as it would be at an event. It ends successfully, after its whole walltime.
func (t *trialRun) viewAt(event model.Event, nodes []string) *lua.Job {
	job := *t.job
	view := t.context.JobOf(&job)
	price := view.Price
	hasPrice := view.HasPrice
	switch event {
	case model.OnJobCleanup, model.OnJobEnd:
		seconds := cmp.Or(job.Spec.Walltime(), sampleWalltime)
		job.Phase = model.PhaseDone
		job.Started = t.Now
		job.Ended = t.Now.Plus(seconds)
		usage := model.Usage{WallMillis: seconds * 1000, CPUMillis: seconds * 1000 * view.Request.Total().Cores}
		job.Outcome = &model.Outcome{Cause: model.Exited, Usage: &usage}
		price = t.State.RatesFor(job.Spec).Hourly(view.Kept).OverSeconds(seconds)
		hasPrice = true
	case model.OnJobSetup:
		job.Phase = model.PhaseRunning
		job.Started = t.Now
	}
	view = lua.JobOf(&job, dialect.Of(t.Dialect))
	view.Environment = unstoredEnvironment
	if !slices.Contains(hooks.SchedulerEvents, event) {
		view.Nodes = nodes
	}
	if event.OnNodes() {
		view.Node = nodes[0]
		view.TmpDir = "/tmp/" + job.ID.String()
	} else {
		view.Price = price
		view.HasPrice = hasPrice
	}
	return &view
}

// nodeHost returns a host that answers only what a node would. job is nil for node_health.
func (t *trialRun) nodeHost(job *lua.Job, node string) lua.Host {
	return func(q lua.Query) (lua.Answer, error) {
		switch q.Kind {
		case lua.AskGroups, lua.ReadStore:
			return t.context.Answer(q)
		case lua.AskEnvironment, lua.AskScript:
			return t.editor.answer(q)
		case lua.AskJob:
			return lua.Answer{Job: job}, nil
		case lua.SetVariable:
			return lua.Answer{}, t.setVariable(q)
		case lua.DrainNode, lua.ResumeNode:
			q.Subject = node
			return t.noteDrains(t.context.Answer)(q)
		}
		return lua.Answer{}, lua.ErrOnlyOnHead
	}
}

func (t *trialRun) setVariable(q lua.Query) error {
	changed, err := t.editor.job.environment.With(q.Name, q.Value)
	if err != nil {
		return err
	}
	t.editor.job.environment = changed
	value := cmp.Or(q.Value.String(), `""`)
	if q.Value.Kind == "" {
		value = "nil"
	}
	t.addEffect("set env.%s = %s", q.Name, value)
	return nil
}
