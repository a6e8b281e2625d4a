package model

import "purser/core/model/resource"

// Options are what a submitter chooses, apart from resources, arrays and dependencies.
type Options struct {
	Name  string `json:"name,omitempty"`
	Queue string `json:"queue,omitempty"`
	Group string `json:"group,omitempty"`
	// GroupChosen is true if the submitter chose Group, and false if it is the owner's primary group.
	GroupChosen bool   `json:"group_chosen,omitempty"`
	Account     string `json:"account,omitempty"`
	Project     string `json:"project,omitempty"`
	Priority    int    `json:"priority,omitempty"`
	NoRerun     bool   `json:"no_rerun,omitempty"`
	// Exclusive keeps other jobs off this job's nodes.
	Exclusive bool `json:"exclusive,omitempty"`
	NotBefore Time `json:"not_before,omitempty"`
	// WaitIfUnrunnable lets the job be queued although no node could run it, unless refuse_unrunnable is set.
	WaitIfUnrunnable bool `json:"patient,omitempty"`
	// Interactive jobs have a client in place of a script and output files.
	Interactive bool `json:"interactive,omitempty"`

	// Dialect is that of the command which submitted the job. It is empty for a job of format 2.
	Dialect Dialect `json:"dialect,omitempty" since:"3,optional"`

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
	// Naming is how output files and an array's members are named.
	Naming Naming `json:"naming,omitempty"`
	// OutputBaseName, if set, replaces Name in the names of output files, so that renaming the job does not rename
	// them.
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
	// Extension is the text of -W x=. Its effects are stored in the other fields.
	Extension  string   `json:"extension,omitempty"`
	KillDelay  *int64   `json:"kill_delay,omitempty"`
	MailPoints string   `json:"mail_points,omitempty"`
	MailUsers  string   `json:"mail_users,omitempty"`
	SubmitArgs string   `json:"submit_args,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Spec is a submission after admission, with defaults and hooks applied. The members of an array share one.
type Spec struct {
	Options
	Owner      string           `json:"owner"`
	SubmitHost string           `json:"submit_host"`
	Resources  resource.List    `json:"resources,omitempty"`
	Request    resource.Request `json:"request"`
	// Explicit holds the resources that the user and the hooks asked for. Resources is these with the defaults added.
	Explicit resource.List `json:"given,omitempty"`
	// WholeNodeAmounts is the least that the job would occupy if it gets whole nodes. It is zero if the job shares its
	// nodes.
	WholeNodeAmounts resource.Bundle `json:"keeps,omitzero" since:"3,optional"`
	// SetByUser names the fields and resources that the user set, as opposed to a hook or a default.
	SetByUser []string `json:"chosen,omitempty"`
	// Tags are set by hooks, and written to the accounting records.
	Tags resource.List `json:"tags,omitempty"`
	// Original is what the user submitted. It is nil until a hook or an alteration changes any of that.
	Original *Submitted `json:"origin,omitempty"`
	// RequestShape is equal for jobs that ask for the same resources on the same nodes. Shape is equal for jobs
	// that the scheduler cannot tell apart at all.
	RequestShape string `json:"form"`
	Shape        string `json:"shape"`
	Script       Hash   `json:"script"`
	Environment  Hash   `json:"environment"`
}

// Walltime returns the job's time limit in seconds, or zero if it has none.
func (s *Spec) Walltime() int64 { return s.Resources.Get(resource.Walltime).Amount }

// Mem returns the job's total memory. It prefers the job-wide size, which may have lost a few bytes when it was
// split among chunks.
func (s *Spec) Mem() int64 { return max(s.Request.Total().Mem, s.Resources.Get(resource.Mem).Amount) }

// QoS returns the job's quality of service, or "" if it has none.
func (s *Spec) QoS() string { return s.Resources.Get(resource.QoS).Text }

// PendingTotals returns what a pending job counts for against limits: its request or, if that is more, the whole nodes
// that it would occupy.
func (s *Spec) PendingTotals() JobTotals {
	amounts := s.Request.Total()
	for name, kept := range s.WholeNodeAmounts.All() {
		amounts = amounts.With(name, max(kept, amounts.Get(name)))
	}
	return JobTotals{1, amounts.With(resource.NodeCount, s.Request.MinNodes())}
}

// OccupiedTotals returns what a run with these node resources makes unavailable to other jobs, including the rest of
// any whole node. Limits, fair share and reports count this.
func (s *Spec) OccupiedTotals(parts []NodeResources) JobTotals {
	amounts := s.Request.ServerResources.With(resource.NodeCount, int64(len(parts)))
	for _, part := range parts {
		amounts = amounts.Plus(WithDefault(part.Amounts, part.WholeNode), 1)
	}
	return JobTotals{1, amounts}
}

// SameEntities reports whether two jobs count against the same limits and the same fair share.
func (s *Spec) SameEntities(other *Spec) bool {
	return s.FairShareKey() == other.FairShareKey() && s.Project == other.Project
}

// AllocatedTotals returns what a run with these node resources was allocated for its own use.
func (s *Spec) AllocatedTotals(parts []NodeResources) JobTotals {
	amounts := s.Request.ServerResources.With(resource.NodeCount, int64(len(parts)))
	for _, part := range parts {
		amounts = amounts.Plus(part.Amounts, 1)
	}
	return JobTotals{1, amounts}
}
