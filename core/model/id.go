package model

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Values of JobID.Index that name no member.
const (
	noIndex    = -2
	wholeArray = -1
)

// JobID names a job (12), an array (12[]) or a member of one (12[3]).
type JobID struct {
	Seq   int64
	Index int
}

// PlainID names a job that is not an array.
func PlainID(seq int64) JobID { return JobID{seq, noIndex} }

// ArrayID names a whole array.
func ArrayID(seq int64) JobID { return JobID{seq, wholeArray} }

// IsPlain is true for an id without brackets.
func (id JobID) IsPlain() bool { return id.Index == noIndex }

// IsArray is true for a whole array.
func (id JobID) IsArray() bool { return id.Index == wholeArray }

// IsMember is true for one member of an array.
func (id JobID) IsMember() bool { return id.Index >= 0 }

// Covers tells whether an id that a user has typed means a job. Both 12 and 12[] mean the array and its members.
func (id JobID) Covers(job JobID) bool {
	return id == job || id.Seq == job.Seq && !id.IsMember() && !job.IsPlain()
}

// Compare orders by submission, with an array before its members.
func (id JobID) Compare(other JobID) int {
	if id.Seq != other.Seq {
		return cmp.Compare(id.Seq, other.Seq)
	}
	return cmp.Compare(id.Index, other.Index)
}

func (id JobID) String() string {
	seq := strconv.FormatInt(id.Seq, 10)
	switch id.Index {
	case noIndex:
		return seq
	case wholeArray:
		return seq + "[]"
	}
	return seq + "[" + strconv.Itoa(id.Index) + "]"
}

// On returns the id with the name of a server, such as 12.head.
func (id JobID) On(server string) string { return id.String() + "." + server }

// MarshalText gives the short form.
func (id JobID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads the short form.
func (id *JobID) UnmarshalText(text []byte) error {
	seqText, rest, hasIndex := strings.Cut(string(text), "[")
	indexText, closed := strings.CutSuffix(rest, "]")
	seq, err := strconv.ParseUint(seqText, 10, 63)
	*id = PlainID(int64(seq))
	if hasIndex {
		id.Index = wholeArray
	}
	if err != nil || hasIndex != closed {
		return Errorf(BadJobID, "%q", text)
	}
	if indexText == "" {
		return nil
	}
	index, err := strconv.ParseUint(indexText, 10, 31)
	if err != nil {
		return Errorf(BadJobID, "%q", text)
	}
	id.Index = int(index)
	return nil
}

// JobRef is a job id as a user types it, with or without the server.
type JobRef struct {
	ID     JobID
	Server string
}

// ParseJobRef reads 12, 12.head or 12.head@head.
func ParseJobRef(text string) (JobRef, error) {
	var ref JobRef
	err := ref.UnmarshalText([]byte(text))
	return ref, err
}

// UnmarshalText reads the forms that ParseJobRef describes.
func (r *JobRef) UnmarshalText(text []byte) error {
	local, via, hasVia := strings.Cut(string(text), "@")
	id, server, hasServer := strings.Cut(local, ".")
	r.Server = cmp.Or(server, via)
	if r.ID.UnmarshalText([]byte(id)) != nil || hasVia && via == "" || hasServer && server == "" {
		return Errorf(BadJobID, "%q", text)
	}
	return nil
}

// MarshalText gives the form that ParseJobRef reads.
func (r JobRef) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r JobRef) String() string {
	if r.Server == "" {
		return r.ID.String()
	}
	return r.ID.On(r.Server)
}

// IsOn tells whether the reference means a job of this server.
func (r JobRef) IsOn(server string) bool { return r.Server == "" || SameHost(r.Server, server) }

// RunID names one attempt to run a job. Numbers start at 1.
type RunID struct {
	Job    JobID
	Number int
}

// Compare orders by job, then by attempt.
func (r RunID) Compare(other RunID) int {
	return cmp.Or(r.Job.Compare(other.Job), cmp.Compare(r.Number, other.Number))
}

func (r RunID) String() string { return r.Job.String() + "." + strconv.Itoa(r.Number) }

// MarshalText gives a form such as 12[3].1.
func (r RunID) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText gives.
func (r *RunID) UnmarshalText(text []byte) (err error) {
	job, number, _ := strings.Cut(string(text), ".")
	r.Number, err = strconv.Atoi(number)
	if err != nil {
		return fmt.Errorf("%q is not the id of a run, such as 12.1", text)
	}
	return r.Job.UnmarshalText([]byte(job))
}
