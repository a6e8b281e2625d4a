package system

import "sync"

// Quota counts what each of many parties holds. Its zero value is ready for use.
type Quota struct {
	mu   sync.Mutex
	held map[string]int64
}

// Take refuses what would bring a party above a limit.
func (q *Quota) Take(party string, amount, limit int64) (release func(), granted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[party]+amount > limit {
		return nil, false
	} else if q.held == nil {
		q.held = map[string]int64{}
	}
	q.held[party] += amount
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.held[party] -= amount; q.held[party] == 0 {
			delete(q.held, party)
		}
	}, true
}
