package state

import (
	"cmp"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/platform/sorted"
)

const (
	// receiptSeconds is how long a client may go on retrying. A receipt lasts up to a generation longer.
	receiptSeconds    = 600
	generationSeconds = 60
)

// MonotonicClock is the time by which receipts age. It never goes back, and advances at most ten seconds with each
// command, so that neither a clock that is set nor a new leader's clock ends a receipt early. On a quiet cluster,
// receipts last longer.
type MonotonicClock struct {
	Now model.Time `json:"shows"`
	// Wall is the time of the last command.
	Wall model.Time `json:"clock"`
}

// advancedTo returns the clock after a command at the wall time now.
func (clock MonotonicClock) advancedTo(now model.Time) MonotonicClock {
	const maxStepMillis = 10_000
	if clock.Wall == 0 {
		return MonotonicClock{now, now}
	}
	return MonotonicClock{clock.Now + min(max(now-clock.Wall, 0), maxStepMillis), now}
}

// RequestKey is an idempotency key. It includes the user, so that users' keys cannot collide.
type RequestKey struct {
	User string `json:"user"`
	Key  string `json:"key"`
}

func (k RequestKey) compare(other RequestKey) int {
	return cmp.Or(strings.Compare(k.Key, other.Key), strings.Compare(k.User, other.User))
}

// Receipt is the remembered result of a command that had an idempotency key. At is a time of the MonotonicClock.
type Receipt struct {
	Key    RequestKey `json:"key"`
	At     model.Time `json:"at"`
	Result Result     `json:"result"`
}

// receipts has a generation for each minute, oldest first. Only the last one grows, and each is dropped whole.
type receipts []generation

// generation holds the receipts of one minute.
type generation struct {
	began   model.Time
	results sorted.Map[RequestKey, packedResult]
}

func (r receipts) clone() receipts {
	r = slices.Clone(r)
	if len(r) > 0 {
		r[len(r)-1].results = r[len(r)-1].results.Clone()
	}
	return r
}

func (r *receipts) add(receipt Receipt) {
	began := receipt.At - receipt.At%model.Time(0).Plus(generationSeconds)
	i, found := slices.BinarySearchFunc(*r, began, func(g generation, t model.Time) int {
		return cmp.Compare(g.began, t)
	})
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

// packedResult is a Result in a form that is small for a submission, of which a busy head remembers hundreds of
// thousands.
type packedResult struct {
	// first is the submitted job or, if batch is set, the first of that many with consecutive numbers.
	first model.JobID
	batch int
	// other is set for any other result.
	other *Result
}

func packResult(r Result) packedResult {
	if r.Job != nil {
		return packedResult{first: *r.Job}
	}
	if len(r.Batch) > 0 {
		packed := packedResult{first: r.Batch[0], batch: len(r.Batch)}
		if slices.Equal(packed.unpack().Batch, r.Batch) {
			return packed
		}
	}
	return packedResult{other: new(r)}
}

func (p packedResult) unpack() Result {
	if p.other != nil {
		return *p.other
	}
	if p.batch == 0 {
		return Result{Job: new(p.first)}
	}
	ids := make([]model.JobID, p.batch)
	for i := range ids {
		ids[i] = model.JobID{Seq: p.first.Seq + int64(i), Index: p.first.Index}
	}
	return Result{Batch: ids}
}
