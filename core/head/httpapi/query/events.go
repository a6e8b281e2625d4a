package query

import (
	"fmt"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store/history"
)

// Cursor is a position in the stream of events. It includes the epoch, because numbers are used again after a
// restore.
type Cursor struct {
	Epoch  uint64
	Number int64
}

func (c Cursor) String() string { return fmt.Sprint(c.Epoch, "-", c.Number) }

// ParseCursor reads an event's id. An empty text stands for the latest event.
func ParseCursor(live *state.State, text string) (Cursor, error) {
	if text == "" {
		return Cursor{live.Epoch, live.LastEntry}, nil
	}
	first, second, _ := strings.Cut(text, "-")
	epoch, badEpoch := strconv.ParseUint(first, 10, 63)
	number, badNumber := strconv.ParseUint(second, 10, 63)
	switch {
	case badEpoch != nil || badNumber != nil:
		return Cursor{}, model.Errorf(model.BadValue, "%.50q is not an event's id, such as 1-52", text)
	case epoch != live.Epoch:
		return Cursor{}, model.Errorf(model.Gone,
			"the cluster has been restored since event %s; start a new stream, and list the jobs again", text)
	case int64(number) > live.LastEntry:
		return Cursor{}, model.Errorf(model.BadValue, "there has been no event %s", text)
	}
	return Cursor{epoch, int64(number)}, nil
}

// Events returns some of the events that follow a cursor, without a gap. It returns none if the cursor is at the
// latest.
func Events(live *state.State, hist *history.History, after Cursor) (events []model.JobEvent, err error) {
	const maxEvents = 1000
	if after.Number < live.Accounted() {
		events, err = hist.Events(after.Epoch, after.Number)
		if err == nil && len(events) == 0 {
			return nil, model.Errorf(model.Gone,
				"the events after %s are no longer kept; start a new stream, and list the jobs again", after)
		}
		return events, err
	}
	for _, entry := range live.Entries.From(after.Number + 1) {
		events = append(events, entry.Event())
		if len(events) == maxEvents {
			break
		}
	}
	return events, nil
}
