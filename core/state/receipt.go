package state

import (
	"cmp"
	"strings"

	"purser/core/model"
	"purser/core/sorted"
)

// receiptSeconds is how long a client may go on retrying.
const receiptSeconds = 600

// Stopwatch is the time by which receipts age. It never goes back, and takes only short strides, so that
// neither a clock that is set nor a new leader's ends a receipt early. On a quiet cluster they last longer.
type Stopwatch struct {
	Shows model.Time `json:"shows"`
	// Clock is what the last command took the time to be.
	Clock model.Time `json:"clock"`
}

func (w Stopwatch) at(now model.Time) Stopwatch {
	const longestStride = 10_000
	if w.Clock == 0 {
		return Stopwatch{now, now}
	}
	return Stopwatch{w.Shows + min(max(now-w.Clock, 0), longestStride), now}
}

// RequestKey is an idempotency key. One user cannot use up another's.
type RequestKey struct {
	User string `json:"user"`
	Key  string `json:"key"`
}

func (k RequestKey) compare(other RequestKey) int {
	return cmp.Or(strings.Compare(k.Key, other.Key), strings.Compare(k.User, other.User))
}

// Receipt is the result of a command that had a key. At is by the Stopwatch.
type Receipt struct {
	Key    RequestKey `json:"key"`
	At     model.Time `json:"at"`
	Result Result     `json:"result"`
}

type receipts struct {
	byKey sorted.Map[RequestKey, *Receipt]
	byAge sorted.Map[*Receipt, struct{}]
}

func newReceipts() receipts {
	return receipts{
		sorted.NewMap[RequestKey, *Receipt](RequestKey.compare),
		sorted.NewMap[*Receipt, struct{}](func(a, b *Receipt) int { return cmp.Or(cmp.Compare(a.At, b.At), a.Key.compare(b.Key)) }),
	}
}

func (r receipts) clone() receipts { return receipts{r.byKey.Clone(), r.byAge.Clone()} }

func (r receipts) add(receipt *Receipt) {
	r.byKey.Set(receipt.Key, receipt)
	r.byAge.Set(receipt, struct{}{})
}

func (r receipts) expire(now model.Time) {
	for {
		oldest, _, found := r.byAge.First()
		if !found || oldest.At.Plus(receiptSeconds) > now {
			return
		}
		r.byAge.Delete(oldest)
		r.byKey.Delete(oldest.Key)
	}
}

// Receipt returns the result of an earlier command with this key.
func (s *State) Receipt(key RequestKey) (Result, bool) {
	if receipt := s.receipts.byKey.Get(key); receipt != nil {
		return receipt.Result, true
	}
	return Result{}, false
}
