// Package failures finds the nodes on which jobs fail quickly because the node is broken. Such a node is always free,
// so the scheduler would otherwise give it the whole queue.
//
// A [Detector] is told how runs end, and returns commands. It reads no clock and does no I/O.
//
// An exit status cannot tell a broken node from a broken script, and a user can write a script that fails on one host.
// So there are three steps, and each needs more evidence than the one before:
//
//  1. When some like jobs fail on a node several times in a row, they avoid it for a while. One user's evidence can do
//     this much, because it affects only that user. The jobs then run elsewhere, which shows what is to blame. If they
//     fail there too, they are to blame, and count for nothing.
//  2. When enough failures remain without those of any one user, all jobs try the node last.
//  3. When that is still so for the failures whose like jobs have run well elsewhere, the node is drained.
//
// The evidence is only in the leader's memory, and the decisions are in the state. A new leader keeps those decisions
// until they expire, and collects evidence afresh.
package failures
