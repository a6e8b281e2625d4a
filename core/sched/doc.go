// Package sched decides which jobs start on which nodes, and explains why the others wait.
//
// It reads no clock and does no I/O. [Scheduler.Plan] takes a snapshot of the state and the time, and returns commands.
// Those are only proposals: the state machine checks each one again when it applies it.
//
// # A pass
//
// A pass (pass.go) takes the waiting jobs in priority order (priority.go), one job in each step. The job starts if it
// fits now. If it does not, it may preempt other jobs (preempt.go), or get a backfill reservation, which keeps nodes
// for it from the earliest time at which it will fit (backfill.go). Otherwise the pass skips it.
//
// Jobs that the scheduler cannot tell apart have the same shape. A pass looks only at the first job of each shape, and
// goes on to the second only if the first got a start. So its cost depends on the number of shapes, not of jobs. Where
// the site's hooks treat the jobs of one shape differently, the shape is divided into classes (hooks.go).
//
// # Timelines
//
// Every node, pool (resources_available of a queue or the server) and limit has a timeline of claims (timeline.go).
// A claim is some resources for some window of time. Running jobs and advance reservations make claims, and so does
// every start and backfill reservation that the pass has decided so far. Backfill therefore needs no code of its own:
// a job of low priority fits only if it does not overlap the claims of the jobs before it.
//
// One function, judge (judge.go), decides whether a job fits a window on those timelines. Starts, backfill, preemption,
// advance reservations, qrun, estimates and explanations all call it, so they cannot disagree. It calls place
// (place.go) to choose the nodes.
//
// The limits on processor-seconds and processor equivalents have claims of their own (load_limits.go), and a limit on
// idle jobs counts the jobs of the earlier steps (idle_limits.go).
//
// The time that a job spends at a limit may be left out of its wait (eligible_time.go).
//
// Prime, non-prime and dedicated time (calendar.go) make no claims. They limit the windows that judge accepts.
//
// Each claim records the step that made it. An [Explainer] runs one pass, and can then ask about any job with the
// later claims hidden, which is exactly what the pass saw when it reached that job.
//
// # Shortcuts
//
// These make a pass fast on a large cluster, and do not change the plan:
//
//   - Node timelines are kept between passes, and rebuilt only where the ledger has changed (refresh.go).
//   - A shape that could not start even on an idle cluster is left out until the cluster changes (feasibility.go).
//   - Of identical empty nodes, only as many are tried as the job could use (node_index.go).
//   - A request is not tried if a smaller one has already failed in this pass (failed_requests.go).
//   - The search for a later start begins at a lower bound that is cheap to compute (lower_bound.go).
//
// Two more can delay a change of order briefly: the order of a long queue is cached for some seconds (order_cache.go),
// and a large fair share tree for one second (fairshare.go).
//
// The transcripts in testdata show the behaviour by example.
package sched
