package model

import (
	"cmp"
	"slices"
	"time"

	"purser/core/platform/json"
)

// Event is a point at which Purser calls a site's hooks.
type Event string

// The events. The hooks of the last three run on nodes, and the others on the head.
const (
	OnAdmit      Event = "admit"
	OnPriority   Event = "priority"
	OnNodeFilter Event = "node_filter"
	OnNodeScore  Event = "node_score"
	OnBeforeRun  Event = "before_run"
	OnJobEnd     Event = "job_end"
	OnPeriodic   Event = "periodic"
	OnNodeHealth Event = "node_health"
	OnJobSetup   Event = "job_setup"
	OnJobCleanup Event = "job_cleanup"
)

// Events returns every event: those of a job in the order of its life, and then the others.
func Events() []Event {
	return []Event{
		OnAdmit, OnPriority, OnNodeFilter, OnNodeScore, OnBeforeRun, OnJobSetup, OnJobCleanup, OnJobEnd,
		OnPeriodic, OnNodeHealth,
	}
}

// HasJob tells whether the event's handlers are called for a job.
func (e Event) HasJob() bool { return e != OnPeriodic && e != OnNodeHealth }

// OnNodes tells whether the agents run the event's hooks.
func (e Event) OnNodes() bool { return e == OnNodeHealth || e == OnJobSetup || e == OnJobCleanup }

// HookFile is a file below the hooks directory.
type HookFile struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// HookLimits bound one call of a hook.
type HookLimits struct {
	Time   time.Duration `json:"time"`
	Memory int64         `json:"memory"`
}

// HookSet holds all the files of a hooks directory, sorted by name.
type HookSet struct {
	Files []HookFile `json:"files,omitempty"`
}

// Version returns a short hash of the files' names and contents.
func (s HookSet) Version() string {
	text, _ := json.Marshal(s.Files) // Strings and bytes cannot fail.
	return string(HashOf(text)[:12])
}

// NodeHooks is the hooks as the head sends them to agents. It has no files if no hook runs on nodes.
type NodeHooks struct {
	Version string `json:"version"`
	HookSet
	Limits HookLimits `json:"limits"`
	Events []Event    `json:"events,omitempty"`
}

// Has reports whether there is a hook for an event. The receiver may be nil.
func (h *NodeHooks) Has(event Event) bool { return h != nil && slices.Contains(h.Events, event) }

// Handler is one function that a hook file has registered with purser.on.
type Handler struct {
	Event Event `json:"event"`
	// Source is the file and line of the registration, such as hooks/route.lua:3.
	Source string `json:"place"`
	// Strict is true if a failure of the handler stops the job or the node. Otherwise a failed handler is skipped.
	Strict bool `json:"strict,omitempty"`
	// Every is the number of seconds between calls of a handler that runs on a timer.
	Every int64 `json:"every,omitempty"`
}

// HookStats counts a handler's calls, time and errors since the hooks were loaded.
type HookStats struct {
	Handler
	Calls   int64         `json:"calls"`
	Time    time.Duration `json:"time_ns"`
	Longest time.Duration `json:"longest_ns"`
	Errors  int64         `json:"errors"`
	// LastError is the latest error, which happened at ErrorAt.
	LastError string `json:"last_error,omitempty"`
	ErrorAt   Time   `json:"error_at,omitempty"`
}

// Plus returns the sum of two sets of statistics for one handler.
func (s HookStats) Plus(other HookStats) HookStats {
	s.Calls += other.Calls
	s.Time += other.Time
	s.Longest = max(s.Longest, other.Longest)
	s.Errors += other.Errors
	if other.ErrorAt >= s.ErrorAt {
		s.LastError = cmp.Or(other.LastError, s.LastError)
		s.ErrorAt = other.ErrorAt
	}
	return s
}

// AddStats returns all with more added to the counts of the same handlers.
func AddStats(all, more []HookStats) []HookStats {
	all = slices.Clone(all)
	for _, stats := range more {
		if i := slices.IndexFunc(all, func(s HookStats) bool { return s.Handler == stats.Handler }); i >= 0 {
			all[i] = all[i].Plus(stats)
		} else {
			all = append(all, stats)
		}
	}
	return all
}
