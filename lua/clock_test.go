package lua

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"purser/core/model"
)

// periodicHooks returns a set, without workers, whose one file has a periodic handler for each period in seconds.
func periodicHooks(content string, periods ...int64) *Hooks {
	hooks := &Hooks{}
	hooks.Set.Files = []model.HookFile{{Name: "site.lua", Data: []byte(content)}}
	for _, every := range periods {
		handler := model.Handler{Event: model.OnPeriodic, Source: "hooks/site.lua:1", Every: every}
		hooks.Handlers = append(hooks.Handlers, handler)
	}
	return hooks
}

// callTimes runs a Clock for a minute, and returns the seconds at which each handler was called. A call of handler i
// lasts lengths[i].
func callTimes(hooks func(elapsed time.Duration) *Hooks, lengths ...time.Duration) [][]int {
	var clock Clock
	var mu sync.Mutex
	times := make([][]int, len(lengths))
	start := time.Now()
	call := func(number int) {
		mu.Lock()
		times[number] = append(times[number], int(time.Since(start)/time.Second))
		mu.Unlock()
		time.Sleep(lengths[number])
	}
	end := time.After(59 * time.Second)
	for {
		select {
		case <-clock.Tick(hooks(time.Since(start)), model.OnPeriodic, call):
		case <-end:
			clock.Stop()
			return times
		}
	}
}

func TestEachPeriodicHandlerKeepsItsOwnPaceAndNeverOverlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hooks := periodicHooks("", 20, 10)
		got := callTimes(func(time.Duration) *Hooks { return hooks }, time.Second, 25*time.Second)
		want := [][]int{{0, 20, 40}, {0, 25, 50}}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("the calls are at %v, not %v", got, want)
		}
	})
}

func TestAnEditedFileWaitsForItsRunningCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := periodicHooks("before", 100, 100)
		after := periodicHooks("after", 100, 100)
		hooks := func(elapsed time.Duration) *Hooks {
			if elapsed == 0 {
				return before
			}
			return after
		}
		got := callTimes(hooks, time.Second, 25*time.Second)
		want := [][]int{{0, 25}, {0, 25}}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("the calls are at %v, not %v", got, want)
		}
	})
}
