package query

import (
	"fmt"
	"strconv"
	"strings"

	"purser/core/history"
	"purser/core/model"
	"purser/core/state"
)

// Cursor is a place in the stream of events. A restore uses numbers again, in a new epoch.
type Cursor struct {
	Epoch  uint64
	Number int64
}

func (c Cursor) String() string { return fmt.Sprint(c.Epoch, "-", c.Number) }

// ParseCursor takes no text for now.
func ParseCursor(live *state.State, text string) (Cursor, error) {
	if text == "" {
		return Cursor{live.Epoch, live.Entered}, nil
	}
	first, second, _ := strings.Cut(text, "-")
	epoch, badEpoch := strconv.ParseUint(first, 10, 63)
	number, badNumber := strconv.ParseUint(second, 10, 63)
	switch {
	case badEpoch != nil || badNumber != nil:
		return Cursor{}, model.Errorf(model.BadValue, "%.50q is not an event's id, such as 1-52", text)
	case epoch != live.Epoch:
		return Cursor{}, model.Errorf(model.Gone, "the cluster has been restored since event %s; begin a new stream, and list the jobs afresh", text)
	case int64(number) > live.Entered:
		return Cursor{}, model.Errorf(model.BadValue, "there has been no event %s", text)
	}
	return Cursor{epoch, int64(number)}, nil
}

// Events gives some that follow a cursor without a gap, or none if it is the latest.
func Events(live *state.State, past *history.History, after Cursor) (events []model.JobEvent, err error) {
	const most = 1000
	if after.Number < live.Accounted() {
		if events, err = past.Events(after.Epoch, after.Number); err == nil && len(events) == 0 {
			err = model.Errorf(model.Gone, "the events after %s are no longer kept; begin a new stream, and list the jobs afresh", after)
		}
		return events, err
	}
	for _, entry := range live.Entries.From(after.Number + 1) {
		if events = append(events, entry.Event()); len(events) == most {
			break
		}
	}
	return events, nil
}
