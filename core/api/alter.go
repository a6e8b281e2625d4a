package api

import "purser/core/model"

// Alteration is the body of POST /v1/jobs/alter. Fields that are left out stay as they are. Setting the queue moves
// the job.
type Alteration struct {
	Job        model.JobRef `json:"job"`
	Name       *string      `json:"name,omitempty"`
	Queue      *string      `json:"queue,omitempty"`
	Account    *string      `json:"account,omitempty"`
	Project    *string      `json:"project,omitempty"`
	Priority   *int         `json:"priority,omitempty"`
	NoRerun    *bool        `json:"no_rerun,omitempty"`
	NotBefore  *model.Time  `json:"not_before,omitempty"`
	Stdout     *string      `json:"stdout,omitempty"`
	Stderr     *string      `json:"stderr,omitempty"`
	Join       *string      `json:"join,omitempty"`
	Keep       *string      `json:"keep,omitempty"`
	Shell      *string      `json:"shell,omitempty"`
	MailPoints *string      `json:"mail_points,omitempty"`
	MailUsers  *string      `json:"mail_users,omitempty"`
	Discard    *string      `json:"discard,omitempty"`
	Extension  *string      `json:"extension,omitempty"`
	Group      *string      `json:"group,omitempty"`
	Umask      *int         `json:"umask,omitempty"`
	Exclusive  *bool        `json:"exclusive,omitempty"`
	StageIn    *[]Stage     `json:"stage_in,omitempty"`
	StageOut   *[]Stage     `json:"stage_out,omitempty"`
	// Parents replaces all of the job's dependencies.
	Parents *Parents `json:"parents,omitempty"`
	// Resources are set, or unset if their value is empty.
	Resources []model.ResourceText `json:"resources,omitempty"`
	// Variables are added to the job's environment.
	Variables model.Environment `json:"variables,omitempty"`
	// Holds replaces those of the job's holds that the caller may set.
	Holds     *model.Holds `json:"holds,omitempty"`
	SlotLimit *int         `json:"slot_limit,omitempty"`
	Comment   *string      `json:"comment,omitempty"`
}

// Parents is the dependencies of a job.
type Parents struct {
	Depends []DependencyRef `json:"depends,omitempty"`
	// ExpectedParents is how many jobs have yet to name this one in a "before" dependency, as in -W depend=on:N.
	ExpectedParents int `json:"awaits,omitempty"`
}

// Alter changes or moves a job.
func (c *Client) Alter(a Alteration) (SubmitResponse, error) {
	return post[SubmitResponse](c, "jobs/alter", a)
}
