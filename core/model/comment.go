package model

import (
	"strings"

	"purser/core/platform/json"
)

// Comment is the last thing that happened to a job which its owner should know of. The state keeps the facts, and
// String words them for qstat, mail and the accounting files. The zero Comment says nothing.
type Comment struct {
	Kind CommentKind `json:"kind"`
	// Subject is the user who acted, or the full id of the other job that is the cause.
	Subject string `json:"subject,omitempty"`
	// Text is a user's, a hook's or a node's own words.
	Text string `json:"text,omitempty"`
	// Remarks are what the job's nodes reported as its run ended, such as a failed epilogue.
	Remarks string `json:"remarks,omitempty"`
}

// CommentKind says what a Comment is about. It is empty for a comment of format 2, which has only its Text.
type CommentKind string

// The kinds of comments.
const (
	// CommentNote has free text, such as an operator sets with qalter.
	CommentNote CommentKind = "note"
	// CommentHeld has the reason for a hold, and is removed when the job is released.
	CommentHeld CommentKind = "held"
	// CommentPostponed has the reason for which a hook has put off the job's start. Its subject is the version of that
	// hook.
	CommentPostponed CommentKind = "postponed"
	// CommentRequeued says why the last run was given up.
	CommentRequeued CommentKind = "requeued"
	// CommentDeleted has the user who deleted the job, and that user's message.
	CommentDeleted CommentKind = "deleted"
	// CommentDeletedByPreemption has the job that this one was deleted for.
	CommentDeletedByPreemption CommentKind = "deleted_by_preemption"
	// CommentDependencyFailed has the parent as its subject, and the condition as its text.
	CommentDependencyFailed CommentKind = "dependency_failed"
	// CommentSuspended has the user who suspended the job.
	CommentSuspended CommentKind = "suspended"
	// CommentSuspendedByPreemption has the job that this one was suspended for.
	CommentSuspendedByPreemption CommentKind = "suspended_by_preemption"
	// CommentFoundSuspended is on a job that a restored head found suspended.
	CommentFoundSuspended CommentKind = "found_suspended"
	// CommentResuming is on a suspended job that waits for its cores.
	CommentResuming CommentKind = "resuming"
	// CommentPartialArray is on an array of which a restored head knows only the running members.
	CommentPartialArray CommentKind = "partial_array"
)

// These begin the comments whose kind the state machine acts on.
const (
	heldPrefix      = "Held: "
	postponedPrefix = "Postponed: "
	deletedPrefix   = "Job deleted at request of "
)

// These begin and end the comment of a job whose dependency has failed.
const (
	dependencyPrefix = "Job deleted as result of dependency on job "
	dependencySuffix = " can no longer be met"
)

// ParseFailedDependency returns the parent and the condition that a comment names. found is false if the comment is
// about anything else.
func ParseFailedDependency(sentence string) (parent string, on Condition, found bool) {
	rest, found := strings.CutPrefix(sentence, dependencyPrefix)
	parent, condition, _ := strings.Cut(strings.TrimSuffix(rest, dependencySuffix), ": ")
	on = Condition(condition)
	return parent, on, found && on.Valid()
}

// NoteComment returns a comment that has only free text.
func NoteComment(text string) Comment {
	if text == "" {
		return Comment{}
	}
	return Comment{Kind: CommentNote, Text: text}
}

// HeldComment returns the comment of a job that is held for a reason.
func HeldComment(reason string) Comment { return Comment{Kind: CommentHeld, Text: reason} }

// WithRemark returns the comment with a node's remark added.
func (c Comment) WithRemark(remark string) Comment {
	c.Remarks = joinRemarks(c.Remarks, remark)
	return c
}

func joinRemarks(first, second string) string { return strings.Trim(first+"; "+second, "; ") }

// String words the comment as users see it.
func (c Comment) String() string {
	if c.Remarks == "" {
		return c.sentence()
	}
	return joinRemarks(c.sentence(), c.Remarks)
}

// sentence words the comment without its remarks.
func (c Comment) sentence() string {
	switch c.Kind {
	case CommentHeld:
		return heldPrefix + c.Text
	case CommentPostponed:
		return postponedPrefix + c.Text
	case CommentRequeued:
		return "Requeued: " + c.Text
	case CommentDeleted:
		return strings.TrimSuffix(deletedPrefix+c.Subject+": "+c.Text, ": ")
	case CommentDeletedByPreemption:
		return "Job deleted: preempted by job " + c.Subject
	case CommentDependencyFailed:
		return dependencyPrefix + c.Subject + ": " + c.Text + dependencySuffix
	case CommentSuspended:
		return "Suspended by " + c.Subject
	case CommentSuspendedByPreemption:
		return "Suspended: preempted by job " + c.Subject + "; it resumes when its cores are free"
	case CommentFoundSuspended:
		return "Found suspended after a restore; qsig -s resume lets it go on"
	case CommentResuming:
		return "Resuming as soon as its cores are free"
	case CommentPartialArray:
		return "Only the members that were running at a restore are known"
	}
	return c.Text
}

// ParseComment reads a comment of format 2, which stored only the sentence.
func ParseComment(sentence string) Comment {
	if reason, found := strings.CutPrefix(sentence, heldPrefix); found {
		return HeldComment(reason)
	}
	if reason, found := strings.CutPrefix(sentence, postponedPrefix); found {
		return Comment{Kind: CommentPostponed, Text: reason}
	}
	if rest, found := strings.CutPrefix(sentence, deletedPrefix); found {
		rest, remarks, _ := strings.Cut(rest, "; ")
		user, message, _ := strings.Cut(rest, ": ")
		return Comment{Kind: CommentDeleted, Subject: user, Text: message, Remarks: remarks}
	}
	return Comment{Text: sentence}
}

// storedComment is a Comment without its JSON methods.
type storedComment Comment

// MarshalJSON writes a comment that has only its text as a string, which is how format 2 stores all of them.
func (c Comment) MarshalJSON() ([]byte, error) {
	if c == (Comment{Text: c.Text}) {
		return json.Marshal(c.Text)
	}
	return json.Marshal(storedComment(c))
}

// UnmarshalJSON reads both forms.
func (c *Comment) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.UnmarshalKnown(data, (*storedComment)(c))
	}
	var sentence string
	err := json.Unmarshal(data, &sentence)
	*c = ParseComment(sentence)
	return err
}
