package lua

import "sync"

const (
	// maxAdmitting bounds the users who are in an admit hook at once.
	maxAdmitting = 16
	// maxExtra bounds the workers that all of them together may have beyond one each.
	maxExtra = 2
)

// turns shares the workers for admit between users. Each user has one turn that nobody else can take.
// A user's further calls wait for it, or for one of a few extra turns, and so never delay another user's first call.
type turns struct {
	admitting, extra chan struct{}

	mu  sync.Mutex
	own map[string]chan struct{}
}

func newTurns() *turns {
	return &turns{
		admitting: make(chan struct{}, maxAdmitting),
		extra:     make(chan struct{}, maxExtra),
		own:       map[string]chan struct{}{},
	}
}

// await returns when the user may make a call.
func (t *turns) await(user string) (done func()) {
	own := t.ownTurn(user)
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

func (t *turns) ownTurn(user string) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.own[user] == nil {
		t.own[user] = make(chan struct{}, 1)
	}
	return t.own[user]
}
