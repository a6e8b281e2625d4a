package lua

import (
	"time"

	"purser/core/model"
)

// Clock keeps the time for handlers that run every so often. Each is first due when its set is new.
type Clock struct {
	hooks *Hooks
	due   map[int]time.Time
}

// Due lists the handlers of an event that are to be called now. next fires when more are, and is nil if there are none.
func (c *Clock) Due(h *Hooks, event model.Event) (numbers []int, next <-chan time.Time) {
	if c.hooks != h || c.due == nil {
		c.hooks, c.due = h, map[int]time.Time{}
	}
	var soonest time.Time
	for _, number := range h.For(event) {
		if now := time.Now(); !now.Before(c.due[number]) {
			numbers, c.due[number] = append(numbers, number), now.Add(time.Duration(h.Handlers[number].Every)*time.Second)
		}
		if soonest.IsZero() || c.due[number].Before(soonest) {
			soonest = c.due[number]
		}
	}
	if soonest.IsZero() {
		return nil, nil
	}
	return numbers, time.After(time.Until(soonest))
}
