package supervisor

import (
	"purser/agent/cgroup"
	"purser/agent/gpu"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/users"
	"purser/core/protocol"
)

// NodeConfig is what a supervisor needs to know about its node.
type NodeConfig struct {
	Dir Dir `json:"dir"`
	// Etc is the configuration directory, which has the prologues and epilogues.
	Etc      string       `json:"etc"`
	Settings config.Agent `json:"settings"`
	// GroupName is the name of the cgroup above the jobs'.
	GroupName string `json:"group_name"`
	// Head is the head's address.
	Head          string        `json:"head"`
	GPUs          gpu.Inventory `json:"gpus"`
	Sandbox       bool          `json:"sandbox,omitempty"`
	SystemdLimits SystemdLimits `json:"baseline,omitempty"`
}

// AlwaysConfines reports whether every job gets a cgroup. That is false by default in a sandbox, which pins no
// cores, so that a job without limits would gain little from one.
func (s NodeConfig) AlwaysConfines() bool { return !s.Sandbox || s.Settings.Cgroups != "auto" }

// Assignment is all that a supervisor needs for one run.
type Assignment struct {
	NodeConfig
	protocol.Launch
	Run model.RunID `json:"run"`
	// Cookie is a random text by which the run's processes can be found.
	Cookie string `json:"cookie"`
	// Dialect decides the exit status that the site's scripts and hooks are given.
	Dialect model.Dialect `json:"dialect,omitempty"`
	// CPUs is empty if the job is not to be pinned.
	CPUs        resource.Set      `json:"cpus,omitempty"`
	Account     users.Account     `json:"account"`
	Script      []byte            `json:"script"`
	Environment model.Environment `json:"environment"`
	// Hooks is nil unless the site has a job_setup or job_cleanup hook.
	Hooks *model.NodeHooks `json:"hooks,omitempty"`
}

// Request is a message from the agent, with one field set. A supervisor may be older than its agent, so fields are
// only ever added.
type Request struct {
	// Assign gives an idle supervisor a run.
	Assign *Assignment `json:"assign,omitempty"`
	// Update is what the head now wants of the run. It names the run, because it may arrive after the supervisor
	// has finished with that.
	Update *protocol.DesiredRun `json:"tell,omitempty"`
	// Evict also names its run, for the same reason.
	Evict *Eviction `json:"evict,omitempty"`
	// LocateCgroup asks an idle supervisor where it would put jobs.
	LocateCgroup *NodeConfig `json:"survey,omitempty"`
}

// Eviction tells a supervisor to kill a run that booked no memory, at once.
type Eviction struct {
	Run model.RunID `json:"run"`
	// Resident is the memory that the run holds, in bytes.
	Resident int64 `json:"resident,omitempty"`
	// Needed is true if other jobs need what they booked, and false if the run has grown too large.
	Needed bool `json:"needed,omitempty"`
	// Warning kills nothing. It says that others have booked memory that the run holds, so that the kernel may kill it
	// through no fault of its own.
	Warning bool `json:"warning,omitempty"`
}

// locateResponse is the answer to Request.LocateCgroup.
type locateResponse struct {
	Parent *cgroup.Group `json:"parent"`
	Error  *model.Error  `json:"error"`
}
