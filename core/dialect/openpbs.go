package dialect

import (
	"fmt"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// openPBS is the dialect of OpenPBS and PBS Professional.
var openPBS = Table{
	Name: model.OpenPBS,

	QueryOtherJobs:        new(true),
	PreferSelect:          true,
	FirstDirectiveWins:    true,
	DefaultQueueMustExist: true,

	jobAttributes: openPBSJobAttributes,
	JobState:      openPBSJobState,
	JobComment:    openPBSJobComment,
	ExecHost:      openPBSExecHost,
	ResourceList: func(d *api.JobDetail) resource.List {
		return sortedByName(d.Request.ShownInOpenPBS(d.Resources))
	},
	ResourcesUsed:      openPBSResourcesUsed,
	LaunchFailedPrefix: "PBS: ",
	KilledPrefix:       "=>> PBS: job killed: ",
	exitStatuses: []causeStatus{
		{model.BadLaunch, -2},
		{model.Postponed, -3},
		{model.NodeFault, -3},
		{model.Preempted, -11},
		{model.Lost, -20},
		{model.OverMemory, -27},
		{model.OverCPUTime, -28},
		{model.OverWalltime, -29},
		{model.BadShell, 254},
	},

	aliases: []alias{
		{canonical: "max_job_array_size", name: "max_array_size"},
		{canonical: "note", name: "comment"},
	},
	NodeAttributes: openPBSNodeAttributes,
	NodeSetting:    openPBSNodeSetting,
	NodeState:      openPBSNodeState,
	JobCounts:      openPBSJobCounts,
	stateCount:     openPBSStateCount,

	accountingIDs:  openPBSAccountingIDs,
	accountingText: openPBSAccountingText,

	refusals:          openPBSRefusals,
	wrapRefusal:       openPBSWrapRefusal,
	submitErrorFormat: "%w",
	operandMessage:    openPBSOperandMessage,
	qmgrFailure:       openPBSQmgrFailure,
	ExitCodes: ExitCodes{
		QstatUnavailable:   255,
		QmgrUnavailable:    162,
		TracejobUnknownJob: 1,
	},

	Texts: Texts{
		// The workflow tool Toil tells the dialects apart by the word PBSPro.
		Version:            "pbs_version = PBSPro_%s (Purser)\n",
		UnknownQueue:       "Unknown queue %s",
		TracejobUnknownJob: "Couldn't find Job Id %s in the history",
		TracejobTime:       "01/02/2006 15:04:05 ",
		WrapWidth:          78,
		QmgrIndent:         "    ",
		QmgrValues:         openPBSQmgrValues,
	},
}

// openPBSJobCounts leaves out finished jobs, and counts an array's members that are over its slot limit as queued.
func openPBSJobCounts(load *api.Load) model.Counts {
	counts := load.Counts
	counts[model.Queued] += load.OverSlotLimit
	counts[model.Held] -= load.OverSlotLimit
	counts[model.Finished] = 0
	return counts
}

func openPBSStateCount(load *api.Load) string {
	return liveStateCount(openPBSJobCounts(load)) + fmt.Sprintf("Begun:%d ", load.RunningArrays)
}

// openPBSQmgrValues gives each entry of a limit, such as [u:bob=2], a line of its own.
func openPBSQmgrValues(field Field) []string {
	text := field.Text()
	if strings.HasPrefix(text, "[") {
		return field.Items
	}
	return []string{text}
}
