package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Holds is a set of holds. Each has one owner, and releasing one leaves the others in place.
type Holds uint8

const (
	// UserHold is the only hold that a job's owner may set or release.
	UserHold Holds = 1 << iota
	// SystemHold is set by an operator.
	SystemHold
	// OtherHold is a second hold for operators.
	OtherHold
	// HookHold is set by the site's hooks.
	HookHold
	// RestoreHold keeps a job that may have run since the backup from running again.
	RestoreHold
	// ServerHold is set when a job has failed to start too often.
	ServerHold
	// LimitHold marks a member that is beyond its array's slot limit. It is shown to users, and never stored.
	LimitHold
	// BanHold is on each waiting job of a user who is banned. It is never set or released by itself.
	BanHold
)

const (
	// ManualHolds are those that qhold and qalter can set.
	ManualHolds = UserHold | SystemHold | OtherHold
	// AutomaticHolds are set without a person asking. PBS's commands show them as system holds.
	AutomaticHolds = HookHold | RestoreHold | ServerHold

	holdLetters   = "usohrflb"
	settableHolds = 6
)

// ParseHolds reads letters from u, s and o, or n for none.
func ParseHolds(text string) (Holds, error) {
	var holds Holds
	if err := holds.UnmarshalText([]byte(text)); err != nil || holds&^ManualHolds != 0 {
		return 0, Errorf(BadValue, "%q is not a hold type; use the letters u, o and s, or n for none", text)
	}
	return holds, nil
}

// PBSHoldTypes returns the holds as PBS's Hold_Types shows them, with each automatic hold and a ban as a system hold.
func (h Holds) PBSHoldTypes() Holds {
	const unknownToPBS = AutomaticHolds | BanHold
	if h&unknownToPBS == 0 {
		return h
	}
	return h&^unknownToPBS | SystemHold
}

func (h Holds) String() string {
	if h == 0 {
		return "n"
	}
	var letters []byte
	for i := range holdLetters {
		if h&(1<<i) != 0 {
			letters = append(letters, holdLetters[i])
		}
	}
	return string(letters)
}

// MarshalText gives the letters.
func (h Holds) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads the letters.
func (h *Holds) UnmarshalText(text []byte) error {
	*h = 0
	if string(text) == "n" {
		return nil
	}
	if len(text) == 0 || strings.Trim(string(text), holdLetters) != "" {
		return Errorf(BadValue, "%q is not a list of holds", text)
	}
	for _, letter := range text {
		*h |= 1 << strings.IndexByte(holdLetters, letter)
	}
	return nil
}

// HoldReason records who set some holds, and why.
type HoldReason struct {
	Holds Holds `json:"holds"`
	// By is a user, or the file and line of a hook.
	By   string `json:"by,omitempty"`
	Text string `json:"text,omitempty"`
}

// RecordHold stores the reason for some holds, in place of any earlier reason for them.
func (j *Job) RecordHold(reason HoldReason) {
	j.ForgetHolds(reason.Holds)
	j.HoldReasons = append(slices.Clip(j.HoldReasons), reason)
}

// ForgetHolds removes the reasons for some holds.
func (j *Job) ForgetHolds(holds Holds) {
	var kept []HoldReason
	for _, reason := range j.HoldReasons {
		reason.Holds &^= holds
		if reason.Holds != 0 {
			kept = append(kept, reason)
		}
	}
	j.HoldReasons = kept
}

// AllHolds gives the holds on a job. For an array it gives the holds on any member that has not started.
func (j *Job) AllHolds() Holds {
	if j.Array == nil {
		return j.Holds &^ LimitHold
	}
	return j.Array.HoldsOn(j.Array.Pending)
}

// HoldsWithMembers returns AllHolds and, for an array, also the holds on members that wait to run again.
func (j *Job) HoldsWithMembers() Holds {
	holds := j.AllHolds()
	for i := 0; j.Array != nil && i < settableHolds; i++ {
		if j.Array.MembersUnder[i] > 0 {
			holds |= 1 << i
		}
	}
	return holds
}

// HoldOwner is who may release a hold.
type HoldOwner string

// The owners of holds. Nobody releases a dependency's hold: it ends when the dependency is met. A ban's hold
// ends when the ban is lifted.
const (
	HeldByUser       HoldOwner = "user"
	HeldByOperator   HoldOwner = "operator"
	HeldByHook       HoldOwner = "hook"
	HeldByRestore    HoldOwner = "restore"
	HeldByServer     HoldOwner = "server"
	HeldByDependency HoldOwner = "dependency"
	HeldByBan        HoldOwner = "ban"
)

// HoldOwners returns every HoldOwner.
func HoldOwners() []HoldOwner {
	return []HoldOwner{HeldByUser, HeldByOperator, HeldByHook, HeldByRestore, HeldByServer, HeldByDependency, HeldByBan}
}

// holdKinds describes each hold that can be set, in the order of the bits of Holds.
var holdKinds = [settableHolds]struct {
	owner HoldOwner
	who   string
}{
	{HeldByUser, "its owner"},
	{HeldByOperator, "an operator"},
	{HeldByOperator, "an operator"},
	{HeldByHook, "a hook"},
	{HeldByRestore, "a restore"},
	{HeldByServer, "the server"},
}

// HoldStatus is one hold on a job.
type HoldStatus struct {
	Owner HoldOwner `json:"owner"`
	// Release is the letter that releases this hold and no other. A dependency or a ban has none.
	Release Holds `json:"release,omitempty"`
	// Reason says who set the hold and why, as in "held by a hook (hooks/quota.lua:3): over quota".
	Reason string `json:"reason"`
	// Text is the hook's or the server's own words, which Reason ends with.
	Text string `json:"text,omitempty"`
}

// String gives the reason, and how to release the hold.
func (h HoldStatus) String() string {
	switch h.Owner {
	case HeldByDependency:
		return h.Reason + "; change that with qalter -W depend="
	case HeldByBan:
		return h.Reason + "; an operator can lift the ban with purser ban --lift"
	case HeldByUser:
		return h.Reason + "; release it with qrls JOB"
	}
	return fmt.Sprintf("%s; an operator can release it with qrls -h %s", h.Reason, h.Release)
}

// HoldStatuses lists a job's holds. A ban's comes first, and a dependency's last.
func (j *Job) HoldStatuses() []HoldStatus {
	if j.Phase == PhaseDone {
		return nil
	}
	var statuses []HoldStatus
	if ban := j.BanHold(); ban.Holds != 0 {
		reason := "held because " + describeBan(j.Spec.Owner, ban.By, ban.Text)
		statuses = append(statuses, HoldStatus{Owner: HeldByBan, Reason: reason, Text: ban.Text})
	}
	holds := j.HoldsWithMembers()
	for i := range holdKinds {
		if holds&(1<<i) != 0 {
			statuses = append(statuses, j.holdStatus(i))
		}
	}
	if j.Dependent() {
		reason := "held by a dependency: it waits for " + Plural(j.UnmetCount()+j.ExpectedParents, "other job")
		statuses = append(statuses, HoldStatus{Owner: HeldByDependency, Reason: reason})
	}
	return statuses
}

// holdStatus describes the hold with a bit number.
func (j *Job) holdStatus(bit int) HoldStatus {
	kind := holdKinds[bit]
	status := HoldStatus{Owner: kind.owner, Release: 1 << bit, Reason: "held by " + kind.who}
	i := slices.IndexFunc(j.HoldReasons, func(r HoldReason) bool { return r.Holds&status.Release != 0 })
	if i < 0 {
		return status
	}
	recorded := j.HoldReasons[i]
	switch {
	case kind.owner == HeldByUser:
		status.Reason = "held by " + cmp.Or(recorded.By, kind.who)
	case recorded.By != "":
		status.Reason += " (" + recorded.By + ")"
	}
	if recorded.Text != "" {
		status.Text = recorded.Text
		status.Reason += ": " + recorded.Text
	}
	return status
}

// ShownHolds gives the job's holds as PBS shows them. An array shows its members' only if none of them may start.
func (j *Job) ShownHolds() Holds {
	if j.Array != nil && (j.IsHeld() || j.State() == Held) {
		return j.HoldsWithMembers().PBSHoldTypes()
	}
	return j.Holds.PBSHoldTypes()
}
