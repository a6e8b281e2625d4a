package model

import "strings"

// Ban keeps a user from submitting jobs and making reservations, and holds the user's waiting jobs.
type Ban struct {
	User   string `json:"user"`
	By     string `json:"by"`
	Since  Time   `json:"since"`
	Reason string `json:"reason,omitempty"`
}

// Refusal returns the error for something that the banned user may not do.
func (b *Ban) Refusal() error {
	return Errorf(Forbidden, "%s; ask an operator to lift the ban", describeBan(b.User, b.By, b.Reason))
}

// Hold returns the hold that the ban puts on each of the user's waiting jobs.
func (b *Ban) Hold() HoldReason { return HoldReason{Holds: BanHold, By: b.By, Text: b.Reason} }

func describeBan(user, by, reason string) string {
	return strings.TrimSuffix(user+" is banned by "+by+": "+reason, ": ")
}

// BanHold returns the hold that a ban has put on the job. It is zero if there is none.
func (j *Job) BanHold() HoldReason {
	for _, reason := range j.HoldReasons {
		if reason.Holds == BanHold && j.AllHolds()&BanHold != 0 {
			return reason
		}
	}
	return HoldReason{}
}

// SetBanHold gives the job the hold of a ban. The zero HoldReason releases that hold.
func (j *Job) SetBanHold(reason HoldReason) {
	if j.Array == nil {
		j.Holds = j.Holds&^BanHold | reason.Holds
	} else {
		j.Array = new(*j.Array)
		j.Array.Banned = reason.Holds != 0
	}
	if reason.Holds == 0 {
		j.ForgetHolds(BanHold)
	} else {
		j.RecordHold(reason)
	}
}
