package users

import (
	"testing"
	"testing/synctest"
	"time"
)

// source is a directory with one key, whose answer and speed a test sets.
type source struct {
	t     *testing.T
	cache cache[string]
}

// expect asks while a look-up would give next after a delay. It checks the result, and how long that took.
func (s *source) expect(next answer[string], delay time.Duration, want string, wait time.Duration) {
	s.t.Helper()
	began := time.Now()
	got, err := s.cache.get("key", func() answer[string] {
		time.Sleep(delay)
		return next
	})
	if err != nil {
		got = err.Error()
	}
	if took := time.Since(began); got != want || took != wait {
		s.t.Fatalf("got %q after %v, want %q after %v", got, took, want, wait)
	}
}

func found(value string) answer[string] { return answer[string]{value: value, life: answerLife} }

func TestARecentAnswerServesThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := source{t: t}
		down := answer[string]{err: errorf(NoAnswer, "down")}
		s.expect(found("first"), 0, "first", 0)
		s.expect(found("second"), 0, "first", 0)
		time.Sleep(answerLife)
		s.expect(down, 0, "first", 0)
		time.Sleep(outageGrace)
		s.expect(down, 0, "down", 0)
		s.expect(found("second"), 0, "down", 0)
		time.Sleep(2 * retryPause)
		s.expect(found("second"), 0, "second", 0)
	})
}

func TestARemovedEntryDoesNotComeBackInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := source{t: t}
		s.expect(found("first"), 0, "first", 0)
		time.Sleep(answerLife)
		s.expect(answer[string]{err: errorf(BadUser, "gone")}, 0, "gone", 0)
		s.expect(answer[string]{err: errorf(NoAnswer, "down")}, 0, "gone", 0)
	})
}

func TestOnlyTheFirstCallerWaitsForASlowLookUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := source{t: t}
		const slow, none = 30 * time.Second, "NSS has given no answer for 10s"
		s.expect(found("first"), slow, none, patience)
		s.expect(found("other"), 0, none, 0)
		time.Sleep(slow)
		s.expect(found("other"), 0, "first", 0)
		time.Sleep(answerLife)
		s.expect(found("second"), slow, "first", shortPatience)
		s.expect(found("other"), 0, "first", 0)
		time.Sleep(slow)
		s.expect(found("other"), 0, "second", 0)
	})
}
