package lua

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestBusyUsersDoNotDelayAnotherUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newAdmitLimiter()
		finish := make(chan struct{})
		var calling atomic.Int64
		call := func(user string) {
			defer limiter.acquire(user)()
			calling.Add(1)
			<-finish
		}
		const busy, callsOfEach = 5, 20
		for i := range busy * callsOfEach {
			go call(fmt.Sprint("user", i%busy))
		}
		synctest.Wait()
		if got := calling.Load(); got != busy+maxExtra {
			t.Errorf("%d users hold %d workers", busy, got)
		}
		go call("newcomer")
		synctest.Wait()
		if calling.Load() != busy+maxExtra+1 {
			t.Error("the newcomer waits")
		}
		close(finish)
		synctest.Wait()
		if got := calling.Load(); got != busy*callsOfEach+1 {
			t.Errorf("only %d calls were made", got)
		}
	})
}
