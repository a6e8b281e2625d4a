package runs

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"purser/core/model"
	"purser/core/protocol"
)

// Tracker compares the runs that a node has with those that the head wants it to have, and works out what to do. It
// has no clock, does no I/O, and is not safe for concurrent use.
type Tracker struct {
	// position is that of the newest desired state.
	position protocol.LogPosition
	runs     map[model.RunID]*trackedRun
}

// trackedRun is a run that the node has launched or refused, and whose end the head has not committed.
type trackedRun struct {
	protocol.RunReport
	resources model.NodeResources
	// since is the position of the desired state that first named the run.
	since protocol.LogPosition
	// control is what was last passed on to the supervisor. It is nil for a recovered run, until the head has spoken.
	control *protocol.RunControl
}

// Actions is what a node must do to reach the desired state.
type Actions struct {
	Launch []protocol.DesiredRun
	// Update lists the runs whose RunControl has changed.
	Update []protocol.DesiredRun
	// Forget lists the ended runs that the head has committed, or does not want.
	Forget []model.RunID
	// Report is true if the node should report to the head at once.
	Report bool
}

// NewTracker returns a Tracker without runs. The position is the newest that the node has saved.
func NewTracker(position protocol.LogPosition) *Tracker {
	return &Tracker{position: position, runs: map[model.RunID]*trackedRun{}}
}

// Position returns the log position of the newest desired state.
func (t *Tracker) Position() protocol.LogPosition { return t.position }

// Recover adds a run that an earlier agent launched, at the given log position.
func (t *Tracker) Recover(last protocol.RunReport, part model.NodeResources, launched protocol.LogPosition) {
	t.runs[last.Run] = &trackedRun{RunReport: last, resources: part, since: launched}
	if t.position.Before(launched) {
		t.position = launched
	}
}

// Reconcile takes a desired state, and returns the actions that lead to it. A run that the state does not name is a
// stray, and is killed. Reconcile refuses a state that is older than any it has seen, so only one that is newer than a
// run's launch can make that run a stray.
func (t *Tracker) Reconcile(desired protocol.DesiredState) (Actions, error) {
	position := desired.Position
	if position.Cluster != t.position.Cluster || position.Before(t.position) {
		const format = "the head's state (%v) is older than the state that this node has already seen (%v)"
		return Actions{}, fmt.Errorf(format, position, t.position)
	}
	t.position = position
	var actions Actions
	wanted := make(map[model.RunID]bool, len(desired.Runs))
	for i := range desired.Runs {
		want := &desired.Runs[i]
		wanted[want.Run] = true
		if run := t.runs[want.Run]; run != nil {
			run.setControl(&want.RunControl, &actions)
		} else {
			t.add(*want, &actions)
		}
	}
	for _, id := range t.sortedIDs() {
		run := t.runs[id]
		switch {
		case wanted[id]:
		case !run.since.Before(position):
			// The run was launched at this same log position. The head may send several messages for one position, and
			// the limit on their size may have left the run out of this one, so it is not a stray.
		case run.Outcome == nil:
			run.setControl(&protocol.RunControl{Stop: true, Kill: true}, &actions)
		default:
			delete(t.runs, id)
			actions.Forget = append(actions.Forget, id)
		}
	}
	return actions, nil
}

// setControl adds an update to the actions, if the run is live and its control has changed.
func (r *trackedRun) setControl(control *protocol.RunControl, actions *Actions) {
	if r.Outcome != nil || reflect.DeepEqual(r.control, control) {
		return
	}
	r.control = new(*control)
	actions.Update = append(actions.Update, protocol.DesiredRun{Run: r.Run, RunControl: *control})
}

// add takes on a run that the node does not know. It is either launched or ended at once.
func (t *Tracker) add(want protocol.DesiredRun, actions *Actions) {
	run := &trackedRun{RunReport: protocol.RunReport{Run: want.Run}, since: t.position}
	run.Outcome = t.refusal(want)
	t.runs[want.Run] = run
	if run.Outcome != nil {
		actions.Report = true
		return
	}
	run.resources = want.Launch.OwnResources()
	run.Authority = want.Launch.Authority
	run.control = &want.RunControl
	actions.Launch = append(actions.Launch, want)
}

// refusal returns the outcome of an unknown run that must not be launched, or nil if it may be.
func (t *Tracker) refusal(want protocol.DesiredRun) *model.Outcome {
	if want.Stop {
		return &model.Outcome{Cause: model.Stopped}
	}
	if want.Launch == nil {
		return &model.Outcome{Cause: model.Lost, Detail: "the node has no record of the run"}
	}
	if other, found := t.conflict(want.Launch.OwnResources()); found {
		detail := "run " + other.String() + " is still using a core or a GPU that was allocated to this job"
		return &model.Outcome{Cause: model.Postponed, Detail: detail}
	}
	return nil
}

// conflict returns the live run with the lowest id that has one of the given cores or GPUs. A frozen run's cores
// are free.
func (t *Tracker) conflict(part model.NodeResources) (first model.RunID, found bool) {
	for id, run := range t.runs {
		if run.Outcome != nil {
			continue
		}
		hasCore := run.Frozen == 0 && len(run.resources.Slots.Intersect(part.Slots)) > 0
		hasGPU := len(run.resources.GPUs.Intersect(part.GPUs)) > 0
		if (hasCore || hasGPU) && (!found || id.Compare(first) < 0) {
			first = id
			found = true
		}
	}
	return first, found
}

// Urgency says when a change should be reported to the head.
type Urgency int

const (
	// AtHeartbeat leaves the change for the next report that is sent anyway.
	AtHeartbeat Urgency = iota
	// Soon allows a short delay, so that a short job's start and end go in one report.
	Soon
	// AtOnce allows no delay.
	AtOnce
)

// Update takes a report on a run, and returns when the head should hear of it. Once a run has an outcome, further
// reports are ignored.
func (t *Tracker) Update(report protocol.RunReport) Urgency {
	run := t.runs[report.Run]
	if run == nil || run.Outcome != nil {
		return AtHeartbeat
	}
	before := run.RunReport
	run.RunReport = report
	hasBegun := before.Session != report.Session

	// Any change but one of usage or session is urgent.
	before.Usage = report.Usage
	before.Session = report.Session
	if !reflect.DeepEqual(before, report) {
		return AtOnce
	}
	// Users watch a new job's usage. That of an old one can wait.
	const youngMillis = 30_000
	isYoung := report.Usage != nil && report.Usage.CPUMillis > 0 && report.Usage.WallMillis < youngMillis
	if hasBegun || isYoung {
		return Soon
	}
	return AtHeartbeat
}

// Runs returns the latest report on each run, in the order of their ids.
func (t *Tracker) Runs() []protocol.RunReport {
	reports := make([]protocol.RunReport, 0, len(t.runs))
	for _, id := range t.sortedIDs() {
		reports = append(reports, t.runs[id].RunReport)
	}
	return reports
}

func (t *Tracker) sortedIDs() []model.RunID {
	ids := slices.AppendSeq(make([]model.RunID, 0, len(t.runs)), maps.Keys(t.runs))
	slices.SortFunc(ids, model.RunID.Compare)
	return ids
}
