package protocol

import (
	"purser/core/model"
	"purser/core/model/resource"
)

// Job is a job's specification as it is sent to nodes. The fields mean what those of model.Spec mean. Their JSON names
// are part of the protocol, and of the run records that a node keeps.
type Job struct {
	// A node needs these to run the job, and to show it to hooks.
	Name           string           `json:"name,omitempty"`
	Queue          string           `json:"queue,omitempty"`
	Group          string           `json:"group,omitempty"`
	Account        string           `json:"account,omitempty"`
	Project        string           `json:"project,omitempty"`
	Priority       int              `json:"priority,omitempty"`
	NoRerun        bool             `json:"no_rerun,omitempty"`
	Interactive    bool             `json:"interactive,omitempty"`
	Dialect        model.Dialect    `json:"dialect,omitempty"`
	WorkDir        string           `json:"work_dir"`
	InitDir        string           `json:"init_dir,omitempty"`
	Stdout         string           `json:"stdout,omitempty"`
	Stderr         string           `json:"stderr,omitempty"`
	Join           string           `json:"join,omitempty"`
	Keep           string           `json:"keep,omitempty"`
	Discard        string           `json:"discard,omitempty"`
	Naming         model.Naming     `json:"naming,omitempty"`
	OutputBaseName string           `json:"stem,omitempty"`
	PrivateDir     bool             `json:"private_dir,omitempty"`
	Umask          *int             `json:"umask,omitempty"`
	StageIn        []model.Stage    `json:"stage_in,omitempty"`
	StageOut       []model.Stage    `json:"stage_out,omitempty"`
	Shell          string           `json:"shell,omitempty"`
	Args           []string         `json:"args,omitempty"`
	Command        bool             `json:"command,omitempty"`
	Owner          string           `json:"owner"`
	SubmitHost     string           `json:"submit_host"`
	Resources      resource.List    `json:"resources,omitempty"`
	Request        resource.Request `json:"request"`
	Chosen         []string         `json:"chosen,omitempty"`
	Tags           resource.List    `json:"tags,omitempty"`
	Script         model.Hash       `json:"script"`
	Environment    model.Hash       `json:"environment"`

	// A node only keeps these. It gives them back to a head that was restored from a backup which lacks the job.
	GroupChosen      bool             `json:"group_chosen,omitempty"`
	Exclusive        bool             `json:"exclusive,omitempty"`
	NotBefore        model.Time       `json:"not_before,omitempty"`
	WaitIfUnrunnable bool             `json:"patient,omitempty"`
	Extension        string           `json:"extension,omitempty"`
	KillDelay        *int64           `json:"kill_delay,omitempty"`
	MailPoints       string           `json:"mail_points,omitempty"`
	MailUsers        string           `json:"mail_users,omitempty"`
	SubmitArgs       string           `json:"submit_args,omitempty"`
	Warnings         []string         `json:"warnings,omitempty"`
	Given            resource.List    `json:"given,omitempty"`
	Keeps            resource.Bundle  `json:"keeps,omitzero"`
	Original         *model.Submitted `json:"origin,omitempty"`
	RequestShape     string           `json:"form"`
	Shape            string           `json:"shape"`
}

// NewJob converts the specification that the cluster keeps.
func NewJob(spec *model.Spec) *Job {
	return &Job{
		Name:             spec.Name,
		Queue:            spec.Queue,
		Group:            spec.Group,
		GroupChosen:      spec.GroupChosen,
		Account:          spec.Account,
		Project:          spec.Project,
		Priority:         spec.Priority,
		NoRerun:          spec.NoRerun,
		Exclusive:        spec.Exclusive,
		NotBefore:        spec.NotBefore,
		WaitIfUnrunnable: spec.WaitIfUnrunnable,
		Interactive:      spec.Interactive,
		Dialect:          spec.Dialect,
		WorkDir:          spec.WorkDir,
		InitDir:          spec.InitDir,
		Stdout:           spec.Stdout,
		Stderr:           spec.Stderr,
		Join:             spec.Join,
		Keep:             spec.Keep,
		Discard:          spec.Discard,
		Naming:           spec.Naming,
		OutputBaseName:   spec.OutputBaseName,
		PrivateDir:       spec.PrivateDir,
		Umask:            spec.Umask,
		StageIn:          spec.StageIn,
		StageOut:         spec.StageOut,
		Shell:            spec.Shell,
		Args:             spec.Args,
		Command:          spec.Command,
		Extension:        spec.Extension,
		KillDelay:        spec.KillDelay,
		MailPoints:       spec.MailPoints,
		MailUsers:        spec.MailUsers,
		SubmitArgs:       spec.SubmitArgs,
		Warnings:         spec.Warnings,
		Owner:            spec.Owner,
		SubmitHost:       spec.SubmitHost,
		Resources:        spec.Resources,
		Request:          spec.Request,
		Given:            spec.Explicit,
		Keeps:            spec.WholeNodeAmounts,
		Chosen:           spec.SetByUser,
		Tags:             spec.Tags,
		Original:         spec.Original,
		RequestShape:     spec.RequestShape,
		Shape:            spec.Shape,
		Script:           spec.Script,
		Environment:      spec.Environment,
	}
}

// Model converts the job back.
func (j *Job) Model() *model.Spec {
	return &model.Spec{
		Options: model.Options{
			Name:             j.Name,
			Queue:            j.Queue,
			Group:            j.Group,
			GroupChosen:      j.GroupChosen,
			Account:          j.Account,
			Project:          j.Project,
			Priority:         j.Priority,
			NoRerun:          j.NoRerun,
			Exclusive:        j.Exclusive,
			NotBefore:        j.NotBefore,
			WaitIfUnrunnable: j.WaitIfUnrunnable,
			Interactive:      j.Interactive,
			Dialect:          j.Dialect,
			WorkDir:          j.WorkDir,
			InitDir:          j.InitDir,
			Stdout:           j.Stdout,
			Stderr:           j.Stderr,
			Join:             j.Join,
			Keep:             j.Keep,
			Discard:          j.Discard,
			Naming:           j.Naming,
			OutputBaseName:   j.OutputBaseName,
			PrivateDir:       j.PrivateDir,
			Umask:            j.Umask,
			StageIn:          j.StageIn,
			StageOut:         j.StageOut,
			Shell:            j.Shell,
			Args:             j.Args,
			Command:          j.Command,
			Extension:        j.Extension,
			KillDelay:        j.KillDelay,
			MailPoints:       j.MailPoints,
			MailUsers:        j.MailUsers,
			SubmitArgs:       j.SubmitArgs,
			Warnings:         j.Warnings,
		},
		Owner:            j.Owner,
		SubmitHost:       j.SubmitHost,
		Resources:        j.Resources,
		Request:          j.Request,
		Explicit:         j.Given,
		WholeNodeAmounts: j.Keeps,
		SetByUser:        j.Chosen,
		Tags:             j.Tags,
		Original:         j.Original,
		RequestShape:     j.RequestShape,
		Shape:            j.Shape,
		Script:           j.Script,
		Environment:      j.Environment,
	}
}

// Walltime returns the job's limit in seconds, or zero if it has none.
func (j *Job) Walltime() int64 { return j.Resources.Get(resource.Walltime).Amount }
