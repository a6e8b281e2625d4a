package model

import (
	"cmp"
	"strconv"
	"strings"

	"purser/core/resource"
)

// Options are what a submitter chooses, apart from resources, arrays and dependencies.
type Options struct {
	Name  string `json:"name,omitempty"`
	Queue string `json:"queue,omitempty"`
	Group string `json:"group,omitempty"`
	// GroupChosen is true if Group is not the owner's by default.
	GroupChosen bool   `json:"group_chosen,omitempty"`
	Account     string `json:"account,omitempty"`
	Project     string `json:"project,omitempty"`
	Priority    int    `json:"priority,omitempty"`
	NoRerun     bool   `json:"no_rerun,omitempty"`
	// Exclusive keeps other jobs off this job's nodes.
	Exclusive bool `json:"exclusive,omitempty"`
	NotBefore Time `json:"not_before,omitempty"`
	// Patient jobs wait although no node could run them, unless refuse_unrunnable says otherwise.
	Patient bool `json:"patient,omitempty"`
	// Interactive jobs have a client in place of a script and output files.
	Interactive bool `json:"interactive,omitempty"`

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
	// Stem, if set, stands for Name in the names of output files, which a new name does not change.
	Stem string `json:"stem,omitempty"`
	// PrivateDir starts the job in a directory of its own, which is removed with it.
	PrivateDir bool    `json:"private_dir,omitempty"`
	Umask      *int    `json:"umask,omitempty"`
	StageIn    []Stage `json:"stage_in,omitempty"`
	StageOut   []Stage `json:"stage_out,omitempty"`

	Shell string   `json:"shell,omitempty"`
	Args  []string `json:"args,omitempty"`
	// Command is true if Args is a program and its arguments, and the script only runs that.
	Command bool `json:"command,omitempty"`
	// Extension is what -W x= said. Its effect is in the other fields.
	Extension  string   `json:"extension,omitempty"`
	KillDelay  *int64   `json:"kill_delay,omitempty"`
	MailPoints string   `json:"mail_points,omitempty"`
	MailUsers  string   `json:"mail_users,omitempty"`
	SubmitArgs string   `json:"submit_args,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Spec is an admitted submission. An array's members share one.
type Spec struct {
	Options
	Owner      string           `json:"owner"`
	SubmitHost string           `json:"submit_host"`
	Resources  resource.List    `json:"resources,omitempty"`
	Request    resource.Request `json:"request"`
	// Given is the resources before defaults were added.
	Given resource.List `json:"given,omitempty"`
	// Keeps is the least that the job would keep from others on whole nodes. It is zero if the job shares its nodes.
	Keeps resource.Bundle `json:"keeps,omitzero"`
	// Chosen names the fields and resources that came from the user, and not from a hook or a default.
	Chosen []string `json:"chosen,omitempty"`
	// Tags are the hooks', for accounting.
	Tags resource.List `json:"tags,omitempty"`
	// Origin is set once anything in it has been changed.
	Origin *Origin `json:"origin,omitempty"`
	// Form is equal for jobs that ask the same of the same nodes, and Shape for those that the scheduler cannot tell apart at all.
	Form        string `json:"form"`
	Shape       string `json:"shape"`
	Script      Hash   `json:"script"`
	Environment Hash   `json:"environment"`
}

// Walltime is zero for a job that has no limit.
func (s *Spec) Walltime() int64 { return s.Resources.Get(resource.Walltime).Amount }

// Mem is the job's in all. A job-wide size may have lost a few bytes when it was split.
func (s *Spec) Mem() int64 { return max(s.Request.Total().Mem, s.Resources.Get(resource.Mem).Amount) }

// QoS is empty for a job that has none.
func (s *Spec) QoS() string { return s.Resources.Get(resource.QoS).Text }

// Asked is what one waiting job counts for in a limit: its request or, if that is more, what it would keep.
func (s *Spec) Asked() Tally {
	amounts := s.Request.Total()
	for name, kept := range s.Keeps.All() {
		amounts = amounts.With(name, max(kept, amounts.Get(name)))
	}
	return Tally{1, amounts.With(resource.NodeCount, s.Request.FewestNodes())}
}

// Kept is what a run keeps from other jobs. Limits, fair share and reports count it.
func (s *Spec) Kept(shares []Share) Tally {
	amounts := s.Request.Tokens.With(resource.NodeCount, int64(len(shares)))
	for _, share := range shares {
		amounts = amounts.Plus(Or(share.Amounts, share.Kept), 1)
	}
	return Tally{1, amounts}
}

// CountsWith tells whether two jobs count in all the same limits and shares.
func (s *Spec) CountsWith(other *Spec) bool {
	return s.Consumer() == other.Consumer() && s.Project == other.Project
}

// Granted is what a run has been given for its own use.
func (s *Spec) Granted(shares []Share) Tally {
	amounts := s.Request.Tokens.With(resource.NodeCount, int64(len(shares)))
	for _, share := range shares {
		amounts = amounts.Plus(share.Amounts, 1)
	}
	return Tally{1, amounts}
}

// Place is where a job stands among those of equal priority. qorder exchanges it.
type Place struct {
	// Since is when the job first could have started, and is zero until then.
	Since Time  `json:"since,omitempty"`
	Seq   int64 `json:"seq"`
}

// Compare puts the earlier first.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Since, other.Since), cmp.Compare(p.Seq, other.Seq))
}

// KeptBack is the time for which a job's owner has kept it from starting, after it had joined the line.
type KeptBack struct {
	// Since is zero unless the job is kept back now.
	Since Time `json:"since,omitempty"`
	// Millis has yet to be taken off its wait.
	Millis int64 `json:"ms,omitempty"`
}

// Phase is how far a job has come.
type Phase string

// A job goes through these in order, and back to Pending if it is requeued.
const (
	Pending Phase = "pending"
	Active  Phase = "active"
	Closing Phase = "closing"
	Done    Phase = "done"
)

// Job is a plain job, an array, or a member that has started. A change makes a new one.
type Job struct {
	ID    JobID `json:"id"`
	Spec  *Spec `json:"spec"`
	Phase Phase `json:"phase"`
	Holds Holds `json:"holds,omitempty"`
	// HoldReasons says who set the holds, and why. An array keeps the latest reason for each kind of hold.
	HoldReasons []HoldReason `json:"hold_reasons,omitempty"`
	// WaitUntil is cleared by the command that finds it past.
	WaitUntil Time `json:"wait_until,omitempty"`
	// Depends is emptied once all are met. Until then it includes those that Met marks, so read it through Unmet.
	Depends []Dependency `json:"depends,omitempty"`
	// Met has a bit for each of Depends.
	Met []byte `json:"met,omitempty"`
	// Awaits is how many jobs have yet to name this one in a "before" dependency.
	Awaits   int      `json:"awaits,omitempty"`
	Array    *Array   `json:"array,omitempty"`
	Created  Time     `json:"created"`
	Modified Time     `json:"modified"`
	Eligible Time     `json:"eligible,omitempty"`
	Place    Place    `json:"place"`
	KeptBack KeptBack `json:"kept_back,omitzero"`
	// Runs counts attempts, and Losses those that vanished with a node or a supervisor.
	Runs   int `json:"runs,omitempty"`
	Losses int `json:"losses,omitempty"`
	// Drained counts the nodes that went offline on failing to start the job.
	Drained int `json:"drained,omitempty"`
	// FailedStarts counts the runs in a row that ended before the script began.
	FailedStarts int `json:"failed_starts,omitempty"`
	// HasPreempted is true once other jobs have been preempted for this one's next start, or for a member of its array.
	HasPreempted bool `json:"has_preempted,omitempty"`
	// WastedPreemptions counts the failed starts for which other jobs had been preempted.
	WastedPreemptions int `json:"wasted_preemptions,omitempty"`
	// Begun is true once a node has confirmed that the script started. That is logged only if a job waits for it.
	Begun bool `json:"begun,omitempty"`
	// Started and Shares describe the present or final run.
	Started  Time             `json:"started,omitempty"`
	Shares   []Share          `json:"shares,omitempty"`
	Pause    Pause            `json:"pause,omitzero"`
	Signals  Backlog[int]     `json:"signals,omitzero"`
	Messages Backlog[Message] `json:"messages,omitzero"`
	// EarlierMillis is the time of the runs that were requeued.
	EarlierMillis int64 `json:"earlier_ms,omitempty"`
	// Wrote is true once a run may have left output, to which the next adds.
	Wrote bool `json:"wrote,omitempty"`
	// Spent is the usage of the nodes that have finished with the run.
	Spent *Usage `json:"spent,omitempty"`
	// Ending is how the script ended, while its node waits for the others.
	Ending *Outcome `json:"ending,omitempty"`
	// Deleted is remembered from qdel until the nodes confirm it.
	Deleted bool `json:"deleted,omitempty"`
	// Grace, if set, is the seconds between TERM and KILL that qdel asked for.
	Grace *int64 `json:"grace,omitempty"`
	// Quiet jobs send no mail about their end.
	Quiet   bool     `json:"quiet,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
	Ended   Time     `json:"ended,omitempty"`
	Comment string   `json:"comment,omitempty"`
	// Revision counts the changes to Spec.
	Revision int    `json:"revision,omitempty"`
	Trace    []Step `json:"trace,omitempty"`
}

// Run names the latest attempt.
func (j *Job) Run() RunID { return RunID{j.ID, j.Runs} }

// Elapsed is the seconds for which the run has counted towards its walltime.
func (j *Job) Elapsed(now Time) int64 {
	return cmp.Or(j.Pause.Since, now).SecondsSince(j.Started + j.Pause.Before)
}

// Name may carry the index of a member.
func (j *Job) Name() string {
	if j.ID.IsMember() && j.Spec.Naming == Dashed {
		return j.Spec.Name + "-" + strconv.Itoa(j.ID.Index)
	}
	return j.Spec.Name
}

// Unheld is the job as qrun sees it: with no holds, and no time to wait for.
func (j Job) Unheld() *Job {
	j.Holds, j.WaitUntil = 0, 0
	return &j
}

// Dependent tells whether the job waits for other jobs.
func (j *Job) Dependent() bool { return len(j.Depends) > 0 || j.Awaits > 0 }

// IsHeld is true of an array if none of its waiting members may start.
func (j *Job) IsHeld() bool {
	if a := j.Array; a != nil {
		return len(a.Pending) > 0 && (j.Dependent() || len(a.Unheld()) == 0)
	}
	return j.State() == Held
}

// Startable is how many runs the scheduler may start from this record now.
func (j *Job) Startable() int {
	if j.Phase != Pending {
		return 0
	}
	return j.Counts()[Queued]
}

// State is what qstat shows.
type State int

// In the order of a Counts, where a suspended job counts as running.
const (
	Queued State = iota
	Held
	Waiting
	Running
	Exiting
	Finished
	Suspended
)

var stateNames = [...]string{"queued", "held", "waiting", "running", "exiting", "finished", "suspended"}

func (s State) String() string { return stateNames[s] }

// Letter is TORQUE's.
func (s State) Letter() string { return "QHWRECS"[s : s+1] }

// MarshalText gives the name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the name.
func (s *State) UnmarshalText(text []byte) error {
	for state, name := range stateNames {
		if name == string(text) {
			*s = State(state)
			return nil
		}
	}
	return Errorf(BadValue, "%q is not one of %s", text, strings.Join(stateNames[:], ", "))
}

// allMembersHeld is true of an array whose unfinished members are all held.
func (j *Job) allMembersHeld() bool {
	a := j.Array
	if len(a.Pending) == 0 {
		return a.Live > 0 && a.HeldMembers == a.Live
	}
	return a.HeldMembers == a.Live && j.IsHeld()
}

// State sums up an array by its members: running if any is, held if all are, and else queued.
func (j *Job) State() State {
	switch {
	case j.Phase == Done:
		return Finished
	case j.Phase == Closing:
		return Exiting
	case j.Phase == Active && j.Pause.Since != 0:
		return Suspended
	case j.Phase == Active || j.Array != nil && j.Array.Running > 0:
		return Running
	case j.Array == nil && (j.Holds != 0 || j.Dependent()), j.Array != nil && j.allMembersHeld():
		return Held
	case j.WaitUntil != 0:
		return Waiting
	}
	return Queued
}

// Counts is a number of jobs for each State.
type Counts [Finished + 1]int

// Plus adds other a number of times, which may be negative.
func (c Counts) Plus(other Counts, times int) Counts {
	for state, n := range other {
		c[state] += n * times
	}
	return c
}

// Total adds up all states.
func (c Counts) Total() int {
	total := 0
	for _, n := range c {
		total += n
	}
	return total
}

// Counts gives the live jobs that this record stands for. For an array those
// are the members that have no record of their own.
func (j *Job) Counts() Counts {
	var counts Counts
	switch {
	case j.Phase == Done:
	case j.Phase == Active:
		counts[Running] = 1
	case j.Array == nil:
		counts[j.State()] = 1
	default:
		free := j.Array.Unheld().Len()
		if j.Dependent() {
			free = 0
		}
		free = min(free, j.Array.Room())
		counts[Held] = j.Array.Pending.Len() - free
		if j.WaitUntil != 0 {
			counts[Waiting] = free
		} else {
			counts[Queued] = free
		}
	}
	return counts
}
