package users

import (
	"sync"
	"time"
)

const (
	// outageGrace is how long an answer still serves after its life, while NSS gives no new one.
	outageGrace = time.Hour
	// patience is how long callers wait for a look-up, and shortPatience how long if they have a recent answer to
	// fall back on. The look-up goes on without them.
	patience      = 10 * time.Second
	shortPatience = 3 * time.Second
	// retryPause is how long a failure is given again without a new look-up.
	retryPause = time.Second
	// maxEntries is the size above which a cache keeps nothing more about names that are not known.
	maxEntries = 10_000
)

// answer is the result of one look-up. With the problem NoAnswer, value may still have a part of the truth.
type answer[V any] struct {
	value V
	err   error
	// life is how long the answer is used without asking again.
	life time.Duration
	at   time.Time
}

// isCertain tells whether the answer is a value, or the knowledge that there is none.
func (a *answer[V]) isCertain() bool {
	return a.err == nil || HasProblem(a.err, BadUser) || HasProblem(a.err, BadGroup)
}

// isWithin tells whether an answer, which may be nil, is at most some time past its life.
func (a *answer[V]) isWithin(grace time.Duration) bool {
	return a != nil && time.Since(a.at) < a.life+grace
}

// cache keeps answers, and runs one look-up at a time for each key.
type cache[V any] struct {
	mu      sync.Mutex
	entries map[string]*entry[V]
}

type entry[V any] struct {
	// known is the latest certain answer, or nil.
	known *answer[V]
	// attempt is a look-up that is under way or has failed, or nil.
	attempt *attempt[V]
}

type attempt[V any] struct {
	began time.Time
	// result is set before done is closed.
	done   chan struct{}
	result *answer[V]
}

// get returns the answer for a key. If lookUp fails or is slow, a recent answer serves in its place.
func (c *cache[V]) get(key string, lookUp func() answer[V]) (value V, err error) {
	known, attempt := c.begin(key, lookUp)
	if attempt == nil {
		return known.value, known.err
	}
	isRecent := known.isWithin(outageGrace)
	limit := patience
	if isRecent {
		limit = shortPatience
	}
	result := attempt.await(limit)
	switch {
	case result != nil && (result.isCertain() || !isRecent):
		return result.value, result.err
	case isRecent:
		return known.value, known.err
	}
	return value, errorf(NoAnswer, "NSS has given no answer for %v", patience)
}

// begin returns the latest certain answer. Unless that is fresh, it also returns a look-up to wait for.
func (c *cache[V]) begin(key string, lookUp func() answer[V]) (*answer[V], *attempt[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entry(key)
	if e.known.isWithin(0) {
		return e.known, nil
	}
	if e.attempt == nil || e.attempt.result != nil && time.Since(e.attempt.result.at) > retryPause {
		started := &attempt[V]{began: time.Now(), done: make(chan struct{})}
		e.attempt = started
		go func() { c.finish(key, started, lookUp()) }()
	}
	return e.known, e.attempt
}

func (c *cache[V]) finish(key string, attempt *attempt[V], result answer[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	result.at = time.Now()
	attempt.result = &result
	close(attempt.done)
	e := c.entry(key)
	if result.isCertain() {
		*e = entry[V]{known: &result}
	}
	// Users can ask for any number of names that do not exist.
	if len(c.entries) > maxEntries && (e.known == nil || e.known.err != nil) {
		delete(c.entries, key)
	}
}

// latest returns the latest certain answer however old it is, or nil.
func (c *cache[V]) latest(key string) *answer[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil {
		return e.known
	}
	return nil
}

// put stores a value that another look-up has found.
func (c *cache[V]) put(key string, value V, life time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entry(key).known = &answer[V]{value: value, life: life, at: time.Now()}
}

// entry returns a key's entry, which it makes if there is none. The caller holds c.mu.
func (c *cache[V]) entry(key string) *entry[V] {
	if c.entries == nil {
		c.entries = map[string]*entry[V]{}
	}
	if c.entries[key] == nil {
		c.entries[key] = &entry[V]{}
	}
	return c.entries[key]
}

// await returns the result, or nil if there is none once the look-up has run for some time.
func (a *attempt[V]) await(limit time.Duration) *answer[V] {
	select {
	case <-a.done:
	case <-time.After(time.Until(a.began.Add(limit))):
	}
	select {
	case <-a.done:
		return a.result
	default:
		return nil
	}
}
