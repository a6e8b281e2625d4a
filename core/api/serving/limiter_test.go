package serving

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"purser/core/config"
)

func testLimiter(perSecond int) (*Limiter, *config.Limits) {
	limits := &config.Limits{Requests: perSecond, Connections: 10}
	return newLimiter(func() *config.Limits { return limits }), limits
}

// expectAllowed makes requests until one is refused, and checks how many were not.
func expectAllowed(t *testing.T, l *Limiter, user string, want int) {
	t.Helper()
	got := 0
	for got <= want && l.CheckRate(user) == nil {
		got++
	}
	if got != want {
		t.Fatalf("%s was allowed %d requests, not %d", user, got, want)
	}
}

func TestEachUserGetsABurstAndThenTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, limits := testLimiter(10)
		expectAllowed(t, l, "ann", 50)
		expectAllowed(t, l, "bob", 50)
		time.Sleep(time.Second)
		expectAllowed(t, l, "ann", 10)

		limits.Requests = 2
		expectAllowed(t, l, "bob", 10)
		time.Sleep(time.Second)
		expectAllowed(t, l, "bob", 2)
	})
}

func TestAChargeLargerThanTheBurstIsPaidOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := testLimiter(10)
		expectAllowed(t, l, "ann", 50)
		l.Charge("ann", 1230)
		time.Sleep(122 * time.Second)
		expectAllowed(t, l, "ann", 0)
		time.Sleep(2 * time.Second)
		expectAllowed(t, l, "ann", 10)
	})
}

func TestOnlyIdleUsersAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := testLimiter(10)
		expectAllowed(t, l, "departed", 50)
		expectAllowed(t, l, "indebted", 50)
		l.Charge("indebted", 10_000)
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		err := l.Admit("waiting", Waiting, httptest.NewRecorder(), request, func(Request) error {
			time.Sleep(2 * sweepInterval)
			return l.CheckRate("new")
		})
		if err != nil {
			t.Fatal(err)
		}
		kept := slices.Sorted(maps.Keys(l.users))
		if !slices.Equal(kept, []string{"indebted", "new", "waiting"}) {
			t.Errorf("the limiter keeps %q", kept)
		}
	})
}
