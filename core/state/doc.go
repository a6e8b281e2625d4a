// Package state is the replicated state machine, which holds the cluster's jobs, nodes, queues and settings.
//
// Every head applies the same commands from the Raft log, in the same order, through [State.Apply]. So Apply is
// deterministic: it reads no clock, does no I/O, and validates before it changes anything. A [Command] carries one
// [Operation], and each operation's apply method is next to its type. command_json.go lists them all.
//
// # The way of a job
//
// A job's phase changes like this:
//
//	Submit         Start          End              End            Archive
//	  │              │       (first node)      (last node)           │
//	  └─▶ pending ───┴─▶ running ──┴─▶ exiting ─────┴─▶ done ────────┴─▶ the history
//	         ▲                                      │
//	         └────────────── requeued ──────────────┘
//
// The operations are these:
//
//  1. [Submit] adds a job that admission has accepted, and gives it its id. The job is pending. It can start once no
//     hold, dependency or start time stands in its way.
//  2. [Start] is the scheduler's proposal to run the job on some nodes. It is checked again against the current state,
//     and the ledger grants the whole allocation or nothing. The [Result] names the nodes that must be told.
//  3. [End] is one node's report that no process of the run is left there, and frees what it held there. The last one
//     finishes the job, or requeues it if the run was lost or preempted, or never got to its script.
//  4. [Archive] removes the finished job from the state, once the history database has it.
//
// On the way, [Control] deletes, holds, signals or suspends a job, [Alter] changes it, [Preempt] takes its resources
// for another job, and [NodeLost] gives up on one of its nodes. [Tick] does what has become due with time.
//
// # Inside
//
// Stored values are never changed in place, because views from [State.Clone] share them. An operation copies a job,
// changes the copy, and hands it to putJob, which keeps the indexes, fair share, accounting and mail in step.
//
// A snapshot is the [State.Records], which a [Loader] turns back into a state. Totals and indexes are not stored, and
// [State.Audit] checks them against the jobs. Heads of different releases must get the same results, so a change of
// the rules needs a new format level: see format.go.
//
// The transcripts in testdata show the operations at work, and are a good place to start reading.
package state
