package dialect

import (
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// torque is the dialect of TORQUE. Its attribute names are the canonical ones.
var torque = Table{
	Name: model.Torque,

	jobAttributes: torqueJobAttributes,
	JobState:      func(j *api.JobStatus) string { return StateLetter(j.State) },
	JobComment:    func(j *api.JobStatus) string { return j.Detail.FullComment() },
	ExecHost: func(d *api.JobDetail) string {
		return model.ExecHost(api.ModelNodeResources(d.NodeResources))
	},
	ResourceList:       func(d *api.JobDetail) resource.List { return d.Request.ShownInTorque(d.Resources) },
	ResourcesUsed:      measuredUsage,
	LaunchFailedPrefix: "PBS: ",
	KilledPrefix:       "=>> PBS: job killed: ",
	exitStatuses: []causeStatus{
		{model.BadLaunch, -2},
		{model.Postponed, -3},
		{model.NodeFault, -3},
		{model.Lost, -4},
		{model.OverMemory, -10},
		{model.OverWalltime, -11},
		{model.OverCPUTime, -12},
		{model.BadShell, 254},
	},
	failedDependencyStatus: terminatedStatus,

	NodeAttributes: NodeTable,
	NodeSetting:    func(field Field) Field { return field },
	NodeState:      func(n *api.NodeStatus) string { return strings.Join(n.States(), ",") },
	JobCounts:      func(load *api.Load) model.Counts { return load.Counts },
	stateCount:     torqueStateCount,

	accountingIDs:  torqueAccountingIDs,
	accountingText: torqueAccountingText,

	refusals:          torqueRefusals,
	wrapRefusal:       torqueWrapRefusal,
	submitErrorFormat: "submit error (%w)",
	operandMessage:    torqueOperandMessage,
	qmgrFailure:       torqueQmgrFailure,
	ExitCodes: ExitCodes{
		QstatUnavailable:   111,
		QmgrUnavailable:    2,
		QmgrCommand:        2,
		TracejobUnknownJob: 153,
	},

	Texts: Texts{
		Version:            "Version: %s\n",
		UnknownQueue:       "Unknown queue MSG=cannot locate queue %s",
		TracejobUnknownJob: "Unknown Job Id Error %s",
		TracejobTime:       "01/02/2006 15:04:05.000",
		WrapWidth:          77,
		QmgrIndent:         "\t",
		QmgrValues:         func(field Field) []string { return []string{field.Text()} },
	},
}

// StateLetter returns TORQUE's letter for a state.
func StateLetter(s model.State) string { return "QHWRECS"[s : s+1] }

func torqueStateCount(load *api.Load) string {
	return liveStateCount(load.Counts) + fmt.Sprintf("Complete:%d ", load.Counts[model.Finished])
}
