package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// Event is something for which a site can have hooks.
type Event string

// The last three happen on nodes.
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

// HookSet is a whole hooks directory, in the order of its names.
type HookSet struct {
	Files []HookFile `json:"files,omitempty"`
}

// Version is equal for equal sets.
func (s HookSet) Version() string {
	text, _ := json.Marshal(s.Files) // Strings and bytes cannot fail.
	return string(HashOf(text)[:12])
}

// NodeHooks is what the head hands to the agents. It has no files if no hook is for them.
type NodeHooks struct {
	Version string `json:"version"`
	HookSet
	Limits HookLimits `json:"limits"`
	Events []Event    `json:"events,omitempty"`
}

// Has is false for nil.
func (h *NodeHooks) Has(event Event) bool { return h != nil && slices.Contains(h.Events, event) }

// Handler is one function that a file has given to purser.on.
type Handler struct {
	Event Event `json:"event"`
	// Place is such as hooks/route.lua:3.
	Place string `json:"place"`
	// Strict ones stop the job, or the node, when they fail. The others are skipped.
	Strict bool `json:"strict,omitempty"`
	// Every is the seconds between calls of those that run by the clock.
	Every int64 `json:"every,omitempty"`
}

// HookStats is how a handler has fared since its set was loaded.
type HookStats struct {
	Handler
	Calls   int64         `json:"calls"`
	Time    time.Duration `json:"time_ns"`
	Longest time.Duration `json:"longest_ns"`
	Errors  int64         `json:"errors"`
	// LastError happened at ErrorAt.
	LastError string `json:"last_error,omitempty"`
	ErrorAt   Time   `json:"error_at,omitempty"`
}

// Plus adds up two counts of one handler.
func (s HookStats) Plus(other HookStats) HookStats {
	s.Calls, s.Time, s.Longest, s.Errors = s.Calls+other.Calls, s.Time+other.Time, max(s.Longest, other.Longest), s.Errors+other.Errors
	if other.ErrorAt >= s.ErrorAt {
		s.LastError, s.ErrorAt = cmp.Or(other.LastError, s.LastError), other.ErrorAt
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

// DatumKind is empty for nil.
type DatumKind string

// As Lua names them.
const (
	NumberDatum DatumKind = "number"
	TextDatum   DatumKind = "string"
	BoolDatum   DatumKind = "boolean"
)

// Datum is a plain Lua value: what the hooks' store holds, and what a hook assigns to a field.
type Datum struct {
	Kind DatumKind `json:"kind,omitempty"`
	// Number is 1 for true.
	Number float64 `json:"number,omitempty"`
	Text   string  `json:"text,omitempty"`
}

func (d Datum) String() string {
	switch d.Kind {
	case NumberDatum:
		return strconv.FormatFloat(d.Number, 'f', -1, 64)
	case BoolDatum:
		return strconv.FormatBool(d.Number != 0)
	}
	return d.Text
}

// The bounds of the hooks' store.
const (
	MaxStoreKeys   = 100_000
	maxStoreKey    = 256
	maxStoreNumber = 1e18
)

// StoreWrite sets a key, removes it if the value is nil, or adds to its number.
type StoreWrite struct {
	Key   string `json:"key"`
	Value Datum  `json:"value"`
	Add   bool   `json:"add,omitempty"`
}

// Check refuses what the store cannot hold.
func (w StoreWrite) Check() error {
	switch {
	case w.Key == "" || len(w.Key) > maxStoreKey:
		return Errorf(BadValue, "a key of the store is from 1 to %d bytes", maxStoreKey)
	case !(math.Abs(w.Value.Number) <= maxStoreNumber):
		return Errorf(BadValue, "the store takes numbers up to %g, not %g", maxStoreNumber, w.Value.Number)
	case !slices.Contains([]DatumKind{"", NumberDatum, TextDatum, BoolDatum}, w.Value.Kind) || w.Add && w.Value.Kind != NumberDatum:
		return Errorf(BadValue, "the store takes numbers, strings and booleans, and adds only numbers")
	}
	return cmp.Or(CheckText(w.Key), checkUTF8(w.Key+w.Value.Text))
}

// Onto is the value after the write.
func (w StoreWrite) Onto(old Datum) Datum {
	if w.Add {
		return Datum{Kind: NumberDatum, Number: old.Number + w.Value.Number}
	}
	return w.Value
}

// checkUTF8 refuses what the log could not hold as it is.
func checkUTF8(text string) error {
	if len(text) > maxStoreKey+maxText || !utf8.ValidString(text) {
		return fmt.Errorf("a string in the store is UTF-8, of up to %d bytes", maxText)
	}
	return nil
}
