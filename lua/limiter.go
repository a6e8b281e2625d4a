package lua

import "sync"

const (
	// maxAdmitting bounds the number of users who are in an admit hook at once.
	maxAdmitting = 16
	// maxExtra bounds the workers that all users together may have beyond one each.
	maxExtra = 2
)

// admitLimiter shares the workers for admit between users. Each user has one slot that nobody else can take. A user's
// further calls wait for that slot or for one of a few extra ones, and so never delay another user's first call.
type admitLimiter struct {
	admitting, extra chan struct{}

	mu  sync.Mutex
	own map[string]chan struct{}
}

func newAdmitLimiter() *admitLimiter {
	return &admitLimiter{
		admitting: make(chan struct{}, maxAdmitting),
		extra:     make(chan struct{}, maxExtra),
		own:       map[string]chan struct{}{},
	}
}

// acquire waits for a slot for a user, and returns the function that frees it.
func (t *admitLimiter) acquire(user string) (done func()) {
	own := t.ownSlot(user)
	select {
	case own <- struct{}{}:
	default:
		select {
		case own <- struct{}{}:
		case t.extra <- struct{}{}:
			return func() { <-t.extra }
		}
	}
	t.admitting <- struct{}{}
	return func() {
		<-t.admitting
		<-own
	}
}

func (t *admitLimiter) ownSlot(user string) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.own[user] == nil {
		t.own[user] = make(chan struct{}, 1)
	}
	return t.own[user]
}
