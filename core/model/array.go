package model

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"purser/core/model/resource"
)

// Array is the state of a job array. It stands for all the members that have no Job record of their own; a member
// gets one when it starts.
//
// Its sets hold positions, not indices, so that a range with a step is still one span.
type Array struct {
	// Text is the range as the user wrote it.
	Text string `json:"text"`
	// The member at position p has the index Offset + p*Step.
	Offset  int          `json:"offset,omitempty"`
	Step    int          `json:"step"`
	Members resource.Set `json:"members"`
	Limit   *int         `json:"limit,omitempty"`

	Pending resource.Set `json:"pending,omitempty"`
	// Dropped members ended while they were pending.
	Dropped resource.Set `json:"dropped,omitempty"`
	// DeletedBeforeAlter counts the dropped members that ended before the array was last altered, grouped by the Spec
	// that they had.
	DeletedBeforeAlter []DeletedMembers `json:"earlier,omitempty"`
	// Held has the pending members under each hold, in the order of the bits of Holds.
	Held [settableHolds]resource.Set `json:"held"`
	// Banned puts every pending member under BanHold.
	Banned bool `json:"banned,omitempty" since:"3"`

	// Live counts the members that have their own record and have not ended. Running counts those that hold
	// resources.
	Live     int      `json:"live,omitempty"`
	Running  int      `json:"running,omitempty"`
	Progress Progress `json:"progress"`
	// HeldMembers counts the live members that wait under a hold.
	HeldMembers int `json:"held_members,omitempty" since:"3,optional"`
	// MembersUnder counts the live members that wait under each hold, in the order of the bits of Holds.
	MembersUnder [settableHolds]int `json:"members_under,omitzero" since:"3,optional"`
	// Failures names the members that had their own record and failed.
	Failures []MemberFailure `json:"failures,omitempty" since:"3,optional"`
	// Began is when the first member started.
	Began Time `json:"began,omitempty"`
}

// DeletedMembers is a number of members that ended while they were pending, and the Spec that they had.
type DeletedMembers struct {
	Count int   `json:"count"`
	Spec  *Spec `json:"spec"`
}

// DeletedMembers returns all of an array's dropped members, grouped by Spec.
func (j *Job) DeletedMembers() []DeletedMembers {
	latest := DeletedMembers{j.Array.Dropped.Len(), j.Spec}
	for _, earlier := range j.Array.DeletedBeforeAlter {
		latest.Count -= earlier.Count
	}
	if latest.Count == 0 {
		return j.Array.DeletedBeforeAlter
	}
	return append(slices.Clip(j.Array.DeletedBeforeAlter), latest)
}

// Hashes returns the hashes of the script and the environments that must be stored while the job is.
func (j *Job) Hashes() []Hash {
	hashes := []Hash{j.Spec.Script, j.Spec.Environment}
	if j.Array != nil {
		for _, earlier := range j.Array.DeletedBeforeAlter {
			hashes = append(hashes, earlier.Spec.Environment)
		}
	}
	return hashes
}

// ParseArray reads 1,3,5-9 or 1-9:2, with an optional slot limit such as %4.
func ParseArray(text string) (*Array, error) {
	array := Array{Text: text, Step: 1}
	indices, limitText, hasLimit := strings.Cut(text, "%")
	if hasLimit {
		limit, err := strconv.ParseUint(limitText, 10, 31)
		if err != nil {
			return nil, Errorf(BadArray, "the slot limit %q is not a number", limitText)
		}
		array.Limit = new(int(limit))
	}
	indices, stepText, hasStep := strings.Cut(indices, ":")
	members, err := resource.ParseSet(indices)
	if err != nil {
		return nil, Errorf(BadArray, "%v", err)
	}
	if hasStep {
		step, err := strconv.ParseUint(stepText, 10, 31)
		if err != nil || step == 0 || strings.Contains(indices, ",") {
			return nil, Errorf(BadArray, "%q is not one range and a step, such as 1-9:2", text)
		}
		array.Step = int(step)
		array.Offset = members[0].Low % array.Step
		members = array.Positions(members)
	}
	array.Members = members
	array.Pending = members
	array.Progress.Total = members.Len()
	return &array, nil
}

// Index returns the index of the member at a position.
func (a *Array) Index(position int) int { return a.Offset + position*a.Step }

// Positions converts indices to positions, leaving out those that fall between steps.
func (a *Array) Positions(indices resource.Set) resource.Set {
	var spans []resource.Span
	for _, span := range indices {
		if span.High >= a.Offset {
			low := (max(span.Low-a.Offset, 0) + a.Step - 1) / a.Step
			spans = append(spans, resource.Range(low, (span.High-a.Offset)/a.Step)...)
		}
	}
	return resource.NewSet(spans)
}

// Position returns the position of an index, and whether the array has such a member.
func (a *Array) Position(index int) (int, bool) {
	position := (index - a.Offset) / a.Step
	return position, a.Index(position) == index && a.Members.Has(position)
}

// Unheld returns the positions of the pending members that have no hold.
func (a *Array) Unheld() resource.Set {
	if a.Banned {
		return nil
	}
	unheld := a.Pending
	for _, held := range a.Held {
		if len(held) > 0 {
			unheld = unheld.Minus(held)
		}
	}
	return unheld
}

// FreeSlots returns how many more members the slot limit allows to start.
func (a *Array) FreeSlots() int {
	if a.Limit == nil {
		return math.MaxInt
	}
	return max(*a.Limit-a.Live, 0)
}

// Startable returns the positions of the members that may start now: the lowest that have no hold, up to the slot
// limit.
func (a *Array) Startable() resource.Set {
	return a.Unheld().Lowest(min(a.FreeSlots(), a.Progress.Total))
}

// holdsOnAll gives the holds that every pending member has, although Held does not list them.
func (a *Array) holdsOnAll() Holds {
	if a.Banned {
		return BanHold
	}
	return 0
}

// HoldsAt gives the holds on one pending member.
func (a *Array) HoldsAt(position int) Holds {
	holds := a.holdsOnAll()
	for i, held := range a.Held {
		if held.Has(position) {
			holds |= 1 << i
		}
	}
	return holds
}

// HoldsOn returns the union of the holds on some pending members.
func (a *Array) HoldsOn(positions resource.Set) Holds {
	holds := a.holdsOnAll()
	for i, held := range a.Held {
		if len(held) > 0 && len(held.Intersect(positions)) > 0 {
			holds |= 1 << i
		}
	}
	return holds
}

// RangesAfter returns an upper bound on the number of ranges in any of the array's sets after some members are
// held, released or removed.
func (a *Array) RangesAfter(positions resource.Set) int {
	ranges := len(a.Pending.Minus(positions))
	for _, held := range a.Held {
		ranges = max(ranges, len(held.Union(positions)), len(held.Minus(positions)))
	}
	return ranges
}

// CountHeld counts a live member that waits under some holds. A sign of -1 takes it off the count.
func (a *Array) CountHeld(holds Holds, sign int) {
	a.HeldMembers += sign
	for i := range a.MembersUnder {
		if holds&(1<<i) != 0 {
			a.MembersUnder[i] += sign
		}
	}
}

// PendingUnder returns the positions of the pending members that are under one hold.
func (a *Array) PendingUnder(hold Holds) resource.Set {
	return a.Held[bits.TrailingZeros8(uint8(hold))]
}

// SetHolds sets or clears holds on pending members, and tells whether any changed.
func (a *Array) SetHolds(positions resource.Set, holds Holds, on bool) (changed bool) {
	for i, held := range a.Held {
		switch {
		case holds&(1<<i) == 0:
		case on:
			a.Held[i] = held.Union(positions.Intersect(a.Pending))
		default:
			a.Held[i] = held.Minus(positions)
		}
		changed = changed || a.Held[i].Len() != held.Len()
	}
	return changed
}

// RemovePending removes members from the pending set, with their holds.
func (a *Array) RemovePending(positions resource.Set) {
	a.Pending = a.Pending.Minus(positions)
	a.SetHolds(positions, ManualHolds|AutomaticHolds, false)
}

// Member describes a pending or dropped member as if it had its own record.
// It returns nil for a member that has one. Pass Array.Next as next.
func (j *Job) Member(position int, next resource.Set) *Job {
	member := *j
	member.ID.Index = j.Array.Index(position)
	member.Array = nil
	member.Trace = nil
	switch {
	case j.Array.Pending.Has(position):
		member.Holds = j.Array.HoldsAt(position)
		if member.Holds == 0 && !next.Has(position) {
			member.Holds = LimitHold
		}
	case j.Array.Dropped.Has(position):
		member.Phase = PhaseDone
		member.Ended = j.Modified
		member.Depends = nil
		member.Met = nil
		member.ExpectedParents = 0
		if j.Outcome == nil || j.Outcome.Cause != DependencyFailed {
			member.Outcome = &Outcome{Cause: Stopped}
			member.Comment = Comment{}
		}
	default:
		return nil
	}
	return &member
}

// FormatIndices formats the indices at some positions in the syntax of qsub -t.
func (a *Array) FormatIndices(positions resource.Set) string {
	var ranges []string
	for _, span := range positions {
		text := resource.Range(a.Index(span.Low), a.Index(span.High)).String()
		ranges = append(ranges, text+textIf(a.Step > 1 && span.High > span.Low, ":"+strconv.Itoa(a.Step)))
	}
	return strings.Join(ranges, ",")
}

// ParseMembers reads some members of an array, such as 12[3-7:2].head. For any other id, members is nil.
func ParseMembers(text string) (ref JobRef, members *Array, err error) {
	seq, rest, _ := strings.Cut(text, "[")
	if indices, server, closed := strings.Cut(rest, "]"); closed && strings.ContainsAny(indices, "-,") {
		members, err = ParseArray(indices)
		if err != nil || members.Limit != nil {
			return ref, nil, Errorf(BadJobID, "%q", text)
		}
		text = seq + "[]" + server
	}
	ref, err = ParseJobRef(text)
	return ref, members, err
}

// Indices returns the indices of all the members. It refuses a very large range with a step, which needs a span for
// each.
func (a *Array) Indices() (resource.Set, error) {
	const most = 100_000
	if a.Step == 1 {
		return a.Members, nil
	}
	if a.Members.Len() > most {
		return nil, Errorf(TooLarge, "a range with a step may have at most %d subjobs", most)
	}
	var spans []resource.Span
	for position := range a.Members.All() {
		spans = append(spans, resource.One(a.Index(position))...)
	}
	return resource.NewSet(spans), nil
}
