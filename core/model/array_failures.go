package model

import (
	"slices"

	"purser/core/model/resource"
)

// An array lists the members that failed only up to these limits, although it counts all of them.
const (
	maxFailureKinds  = 16
	maxFailureRanges = 100
)

// MemberFailure groups the members of an array that failed in the same way.
type MemberFailure struct {
	Outcome Outcome `json:"outcome"`
	Count   int     `json:"count"`
	// Indices may list fewer members than Count.
	Indices resource.Set `json:"indices"`
}

// RecordFailure adds a member that has failed.
func (a *Array) RecordFailure(member *Job) {
	outcome := *member.Outcome.WithoutUsage()
	i := slices.IndexFunc(a.Failures, func(f MemberFailure) bool { return f.Outcome == outcome })
	if i < 0 && len(a.Failures) == maxFailureKinds {
		return
	}
	a.Failures = slices.Clone(a.Failures)
	if i < 0 {
		i = len(a.Failures)
		a.Failures = append(a.Failures, MemberFailure{Outcome: outcome})
	}
	failure := &a.Failures[i]
	failure.Count++
	if indices := failure.Indices.Union(resource.One(member.ID.Index)); len(indices) <= maxFailureRanges {
		failure.Indices = indices
	}
}
