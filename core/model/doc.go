// Package model defines the data that the cluster stores: jobs, nodes, queues, reservations and settings.
//
// The JSON names of these types are part of the Raft log, the snapshots and the history, so they never change. A
// field that was added later has a `since` tag, which gives the first format that has it. Clients see the types of
// package api instead, and package dialect turns both into the attributes that PBS's commands print.
//
// The package also has a few types that several packages pass around but never store, such as the scheduler's
// Explanation, and small helpers for texts, times and defaults.
//
// Start with Job in job.go. Its Spec (spec.go) is what was asked for, and its NodeResources (run.go) are what it was
// given.
package model
