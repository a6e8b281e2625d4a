package state

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/sorted"
)

// receiptSeconds is how long a client may go on retrying. A receipt lasts up to a generation longer.
const receiptSeconds, generationSeconds = 600, 60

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

// receipts has a generation for each minute, oldest first. Only the last one grows, and each is dropped whole.
type receipts []generation

type generation struct {
	began   model.Time
	results sorted.Map[RequestKey, packedResult]
}

func (r receipts) clone() receipts {
	if r = slices.Clone(r); len(r) > 0 {
		r[len(r)-1].results = r[len(r)-1].results.Clone()
	}
	return r
}

func (r *receipts) add(receipt Receipt) {
	began := receipt.At - receipt.At%model.Time(0).Plus(generationSeconds)
	i, found := slices.BinarySearchFunc(*r, began, func(g generation, t model.Time) int { return cmp.Compare(g.began, t) })
	if !found {
		*r = slices.Insert(*r, i, generation{began, sorted.NewMap[RequestKey, packedResult](RequestKey.compare)})
	}
	(*r)[i].results.Set(receipt.Key, packResult(receipt.Result))
}

func (r *receipts) expire(now model.Time) {
	*r = slices.DeleteFunc(*r, func(g generation) bool { return g.began.Plus(generationSeconds+receiptSeconds) <= now })
}

func (r receipts) all(yield func(*Receipt) bool) {
	for _, g := range r {
		for key, packed := range g.results.All() {
			if !yield(&Receipt{key, g.began, packed.unpack()}) {
				return
			}
		}
	}
}

// Receipt returns the result of an earlier command with this key.
func (s *State) Receipt(key RequestKey) (Result, bool) {
	if key == (RequestKey{}) {
		return Result{}, false
	}
	for _, g := range s.receipts {
		if packed, found := g.results.Lookup(key); found {
			return packed.unpack(), true
		}
	}
	return Result{}, false
}

// packedResult is small for a submission, of which a busy head remembers hundreds of thousands.
type packedResult struct {
	// first is the job or, with batch, the first of that many like it in a row.
	first model.JobID
	batch int
	// whole is any other result.
	whole *Result
}

func packResult(r Result) packedResult {
	if r.Job != nil {
		return packedResult{first: *r.Job}
	}
	if len(r.Batch) > 0 {
		if packed := (packedResult{first: r.Batch[0], batch: len(r.Batch)}); slices.Equal(packed.unpack().Batch, r.Batch) {
			return packed
		}
	}
	return packedResult{whole: new(r)}
}

func (p packedResult) unpack() Result {
	if p.whole != nil {
		return *p.whole
	} else if p.batch == 0 {
		return Result{Job: new(p.first)}
	}
	ids := make([]model.JobID, p.batch)
	for i := range ids {
		ids[i] = model.JobID{Seq: p.first.Seq + int64(i), Index: p.first.Index}
	}
	return Result{Batch: ids}
}
