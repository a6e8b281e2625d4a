package model

import "strings"

// State is a job's state as qstat shows it.
type State int

func (s State) String() string { return stateNames[s] }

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

// The states. All but Suspended are indices of Counts, where a suspended job counts as running.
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

// State returns the job's state. An array is running if any member is, held if all are, and otherwise waiting or
// queued.
func (j *Job) State() State {
	switch {
	case j.Phase == PhaseDone:
		return Finished
	case j.Phase == PhaseExiting:
		return Exiting
	case j.Phase == PhaseRunning && j.Suspension.Since != 0:
		return Suspended
	case j.Phase == PhaseRunning || j.Array != nil && j.Array.Running > 0:
		return Running
	case j.Array == nil && (j.Holds != 0 || j.Dependent()), j.Array != nil && j.allMembersHeld():
		return Held
	case j.WaitUntil != 0:
		return Waiting
	}
	return Queued
}

// allMembersHeld is true of an array whose unfinished members are all held.
func (j *Job) allMembersHeld() bool {
	a := j.Array
	if len(a.Pending) == 0 {
		return a.Live > 0 && a.HeldMembers == a.Live
	}
	return a.HeldMembers == a.Live && j.IsHeld()
}

// IsHeld reports whether the job is held. An array is held if it has pending members and none of them may start.
func (j *Job) IsHeld() bool {
	if a := j.Array; a != nil {
		return len(a.Pending) > 0 && (j.Dependent() || len(a.Unheld()) == 0)
	}
	return j.State() == Held
}

// Startable returns how many runs the scheduler may start from this record now.
func (j *Job) Startable() int {
	if j.Phase != PhasePending {
		return 0
	}
	return j.Counts()[Queued]
}

// Counts is a number of jobs for each State.
type Counts [Finished + 1]int

// Plus returns c with other added a number of times, which may be negative.
func (c Counts) Plus(other Counts, times int) Counts {
	for state, n := range other {
		c[state] += n * times
	}
	return c
}

// Total returns the number of jobs in all states.
func (c Counts) Total() int {
	total := 0
	for _, n := range c {
		total += n
	}
	return total
}

// Counts counts the unfinished jobs that this record stands for, by state. For an array those are its pending
// members.
func (j *Job) Counts() Counts {
	var counts Counts
	switch {
	case j.Phase == PhaseDone:
	case j.Phase == PhaseRunning:
		counts[Running] = 1
	case j.Array == nil:
		counts[j.State()] = 1
	default:
		free := j.Array.Unheld().Len()
		if j.Dependent() {
			free = 0
		}
		free = min(free, j.Array.FreeSlots())
		counts[Held] = j.Array.Pending.Len() - free
		if j.WaitUntil != 0 {
			counts[Waiting] = free
		} else {
			counts[Queued] = free
		}
	}
	return counts
}
