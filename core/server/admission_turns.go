package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"purser/core/model"
	"purser/core/state"
)

// turnLength is the longest that other requests wait for one that is being admitted again.
const turnLength = 75 * time.Millisecond

var errCutShort = model.Errorf(model.Unavailable, "the request was cut short")

// admissionTurns lets a request whose hooks read something that then changed try again while the others wait.
// Many requests that want one key of the hooks' store each get through that way. A turn ends after turnLength even
// if the request has not finished, so a slow hook never holds up another user for longer.
type admissionTurns struct {
	// taken has an item during a turn. A channel serves those who wait in order.
	taken chan struct{}
	// ended is closed when the latest turn ends.
	ended atomic.Pointer[chan struct{}]
	// byUser has a chan struct{} for each user, so that each has only one request in line.
	byUser sync.Map
}

// awaitEnd waits for the turn that is under way, if there is one.
func (t *admissionTurns) awaitEnd() {
	if ended := t.ended.Load(); ended != nil {
		<-*ended
	}
}

// inTurn runs work once it is the user's turn.
func (t *admissionTurns) inTurn(ctx context.Context, user string, work func()) error {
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
	defer time.AfterFunc(turnLength, end).Stop()
	work()
	return nil
}

func acquire(ctx context.Context, semaphore chan struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errCutShort
	}
}

// commitAdmitted tries once beside other admissions, and after that in turn with those that must also try again.
func (s *server) commitAdmitted(ctx context.Context, user string, key state.RequestKey, prepare preparer) (state.Result, error) {
	s.admitting.awaitEnd()
	result, err := s.attempt(key, prepare)
	for tries := 0; model.HasCode(err, model.Stale); tries++ {
		if tries == staleRetries {
			return result, model.Errorf(model.Unavailable, "the settings or the hooks' store keep changing")
		}
		if gone := s.admitting.inTurn(ctx, user, func() { result, err = s.attempt(key, prepare) }); gone != nil {
			return result, gone
		}
	}
	return result, err
}
