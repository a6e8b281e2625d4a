package syncx

import "sync"

// Quota counts how much of something is held under each key, such as a user. Its zero value is ready for use.
type Quota struct {
	mu   sync.Mutex
	held map[string]int64
}

// Take adds an amount to a key's total until release is called, unless that would bring the total above the limit.
func (q *Quota) Take(key string, amount, limit int64) (release func(), granted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[key]+amount > limit {
		return nil, false
	}
	if q.held == nil {
		q.held = map[string]int64{}
	}
	q.held[key] += amount
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.held[key] -= amount
		if q.held[key] == 0 {
			delete(q.held, key)
		}
	}, true
}
