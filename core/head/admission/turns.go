package admission

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/api/serving"
)

// turnLength is the longest that other requests wait for one that is being admitted again.
const turnLength = 75 * time.Millisecond

// retryTurns lets a request whose hooks read something that then changed try again while the others wait.
// Many requests that want one key of the hooks' store each get through that way. A turn ends after turnLength even
// if the request has not finished, so a slow hook never holds up another user for longer.
type retryTurns struct {
	// taken has an item during a turn. A channel serves those who wait in order.
	taken chan struct{}
	// ended is closed when the latest turn ends.
	ended atomic.Pointer[chan struct{}]
	// byUser has a chan struct{} for each user, so that each has only one request waiting for a turn.
	byUser sync.Map
}

// waitForCurrent waits for the end of the turn that is under way, if there is one.
func (t *retryTurns) waitForCurrent() {
	if ended := t.ended.Load(); ended != nil {
		<-*ended
	}
}

// run calls work once it is the user's turn. It fails if ctx ends first.
func (t *retryTurns) run(ctx context.Context, user string, work func()) error {
	entry, _ := t.byUser.LoadOrStore(user, make(chan struct{}, 1))
	own := entry.(chan struct{})
	if err := acquire(ctx, own); err != nil {
		return err
	}
	defer func() { <-own }()
	if err := acquire(ctx, t.taken); err != nil {
		return err
	}
	ended := make(chan struct{})
	t.ended.Store(&ended)
	end := sync.OnceFunc(func() {
		close(ended)
		<-t.taken
	})
	defer end()
	timer := time.AfterFunc(turnLength, end)
	defer timer.Stop()
	work()
	return nil
}

func acquire(ctx context.Context, semaphore chan struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return serving.ErrCanceled
	}
}
