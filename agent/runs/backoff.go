package runs

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"purser/core/model"
)

const (
	maxPrologueFailures = 5
	backoffTime         = 5 * time.Minute
)

// prologueBackoff takes a node out of service for backoffTime once its prologue has put off maxPrologueFailures starts
// in a row. They must be of more than one user, so that one user's jobs cannot drain the node.
type prologueBackoff struct {
	// owners has the owner of each run that was put off since the last one that started.
	owners map[model.RunID]string
	until  time.Time
}

func (b *prologueBackoff) recordSuccess() { clear(b.owners) }

func (b *prologueBackoff) recordFailure(run model.RunID, owner string, now time.Time) {
	if b.owners == nil {
		b.owners = map[model.RunID]string{}
	}
	b.owners[run] = owner
	distinct := slices.Compact(slices.Sorted(maps.Values(b.owners)))
	if len(b.owners) >= maxPrologueFailures && len(distinct) > 1 {
		b.until = now.Add(backoffTime)
		clear(b.owners)
		return
	}
	if len(b.owners) > maxPrologueFailures {
		delete(b.owners, run) // One user's failures must not fill memory.
	}
}

// healthError says why the node is out of service. It returns "" if it is not.
func (b *prologueBackoff) healthError(now time.Time) string {
	if now.After(b.until) {
		return ""
	}
	until := b.until.Format(time.TimeOnly)
	return fmt.Sprintf("the prologue failed for %d jobs in a row; the node will try again at %s",
		maxPrologueFailures, until)
}
