package api

import "purser/core/model"

// Options are what a submitter chooses, apart from resources, arrays and dependencies.
type Options struct {
	Name  string `json:"name,omitempty"`
	Queue string `json:"queue,omitempty"`
	Group string `json:"group,omitempty"`
	// GroupChosen is true if the submitter chose the group. The head sets it.
	GroupChosen bool   `json:"group_chosen,omitempty"`
	Account     string `json:"account,omitempty"`
	Project     string `json:"project,omitempty"`
	Priority    int    `json:"priority,omitempty"`
	NoRerun     bool   `json:"no_rerun,omitempty"`
	// Exclusive keeps other jobs off this job's nodes.
	Exclusive bool       `json:"exclusive,omitempty"`
	NotBefore model.Time `json:"not_before,omitempty"`
	// WaitIfUnrunnable lets the job be queued although no node could run it, unless the server's refuse_unrunnable
	// is set.
	WaitIfUnrunnable bool `json:"patient,omitempty"`
	// Interactive jobs have a client in place of a script and output files.
	Interactive bool `json:"interactive,omitempty"`
	// Dialect is that of the command which submitted the job. The default is the site's.
	Dialect model.Dialect `json:"dialect,omitempty"`

	// WorkDir is the base of relative output paths. The job starts in InitDir, or else at home.
	WorkDir string `json:"work_dir"`
	InitDir string `json:"init_dir,omitempty"`
	// Stdout and Stderr name a directory if they end in a slash.
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
	// Join is "oe" or "eo": the first stream's file takes both.
	Join string `json:"join,omitempty"`
	// Keep holds "o" and "e" for streams that go to the home directory.
	Keep string `json:"keep,omitempty"`
	// Discard holds "o" and "e" for streams whose files are removed if the job succeeds.
	Discard string `json:"discard,omitempty"`
	// Naming is the convention for naming output files and an array's members. The default is TORQUE's (job.o12-3),
	// and "dotted" is OpenPBS's (job.o12.3).
	Naming model.Naming `json:"naming,omitempty"`
	// OutputBaseName, if set, replaces the job's name in the names of output files, so that renaming the job does
	// not rename them.
	OutputBaseName string `json:"stem,omitempty"`
	// PrivateDir starts the job in a directory of its own, which is removed with it.
	PrivateDir bool    `json:"private_dir,omitempty"`
	Umask      *int    `json:"umask,omitempty"`
	StageIn    []Stage `json:"stage_in,omitempty"`
	StageOut   []Stage `json:"stage_out,omitempty"`

	Shell string   `json:"shell,omitempty"`
	Args  []string `json:"args,omitempty"`
	// Command is true if Args is a program and its arguments, and the script only runs that.
	Command bool `json:"command,omitempty"`
	// Extension records the text of -W x=. Only the other fields have an effect.
	Extension  string   `json:"extension,omitempty"`
	KillDelay  *int64   `json:"kill_delay,omitempty"`
	MailPoints string   `json:"mail_points,omitempty"`
	MailUsers  string   `json:"mail_users,omitempty"`
	SubmitArgs string   `json:"submit_args,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// NewOptions converts the model's options.
func NewOptions(o *model.Options) Options {
	return Options{
		Name:             o.Name,
		Queue:            o.Queue,
		Group:            o.Group,
		GroupChosen:      o.GroupChosen,
		Account:          o.Account,
		Project:          o.Project,
		Priority:         o.Priority,
		NoRerun:          o.NoRerun,
		Exclusive:        o.Exclusive,
		NotBefore:        o.NotBefore,
		WaitIfUnrunnable: o.WaitIfUnrunnable,
		Interactive:      o.Interactive,
		Dialect:          o.Dialect,
		WorkDir:          o.WorkDir,
		InitDir:          o.InitDir,
		Stdout:           o.Stdout,
		Stderr:           o.Stderr,
		Join:             o.Join,
		Keep:             o.Keep,
		Discard:          o.Discard,
		Naming:           o.Naming,
		OutputBaseName:   o.OutputBaseName,
		PrivateDir:       o.PrivateDir,
		Umask:            o.Umask,
		StageIn:          NewStages(o.StageIn),
		StageOut:         NewStages(o.StageOut),
		Shell:            o.Shell,
		Args:             o.Args,
		Command:          o.Command,
		Extension:        o.Extension,
		KillDelay:        o.KillDelay,
		MailPoints:       o.MailPoints,
		MailUsers:        o.MailUsers,
		SubmitArgs:       o.SubmitArgs,
		Warnings:         o.Warnings,
	}
}

// Model converts the options to those that the cluster keeps.
func (o *Options) Model() model.Options {
	return model.Options{
		Name:             o.Name,
		Queue:            o.Queue,
		Group:            o.Group,
		GroupChosen:      o.GroupChosen,
		Account:          o.Account,
		Project:          o.Project,
		Priority:         o.Priority,
		NoRerun:          o.NoRerun,
		Exclusive:        o.Exclusive,
		NotBefore:        o.NotBefore,
		WaitIfUnrunnable: o.WaitIfUnrunnable,
		Interactive:      o.Interactive,
		Dialect:          o.Dialect,
		WorkDir:          o.WorkDir,
		InitDir:          o.InitDir,
		Stdout:           o.Stdout,
		Stderr:           o.Stderr,
		Join:             o.Join,
		Keep:             o.Keep,
		Discard:          o.Discard,
		Naming:           o.Naming,
		OutputBaseName:   o.OutputBaseName,
		PrivateDir:       o.PrivateDir,
		Umask:            o.Umask,
		StageIn:          ModelStages(o.StageIn),
		StageOut:         ModelStages(o.StageOut),
		Shell:            o.Shell,
		Args:             o.Args,
		Command:          o.Command,
		Extension:        o.Extension,
		KillDelay:        o.KillDelay,
		MailPoints:       o.MailPoints,
		MailUsers:        o.MailUsers,
		SubmitArgs:       o.SubmitArgs,
		Warnings:         o.Warnings,
	}
}

// Stage is a file or directory that is copied between a job's first node and another host.
type Stage struct {
	// Local is relative to the directory in which the job starts. Remote is relative to the job's work_dir.
	Local  string `json:"local"`
	Host   string `json:"host,omitempty"`
	Remote string `json:"remote"`
}

// NewStages converts the model's stages.
func NewStages(stages []model.Stage) []Stage {
	return convertAll(stages, func(s model.Stage) Stage { return Stage(s) })
}

// ModelStages converts stages to those that the cluster keeps.
func ModelStages(stages []Stage) []model.Stage {
	return convertAll(stages, func(s Stage) model.Stage { return model.Stage(s) })
}
