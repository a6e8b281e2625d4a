package protocol

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"slices"
	"time"
)

const (
	// redialInterval is how long a head may be silent before the others are dialled as well.
	redialInterval = 400 * time.Millisecond
	// noLeaderTimeout is how long a silent head is waited for, if another has answered and none names it as the leader.
	noLeaderTimeout = 2 * time.Second
)

// Redirect is the answer of a head that does not lead.
type Redirect struct {
	// Leader is the leader's address, or is empty if there is no leader.
	Leader string `json:"leader,omitempty"`
	Why    string `json:"why"`
}

func (r *Redirect) Error() string { return r.Why }

// dialFunc connects to the head at an address. Its error is a *Redirect if that head does not lead.
type dialFunc func(ctx context.Context, address string) (*tls.Conn, error)

// dialResult is how one dial ended.
type dialResult struct {
	address string
	conn    *tls.Conn
	err     error
}

// leaderSearch is the state of one call of findLeader.
type leaderSearch struct {
	dial    dialFunc
	results chan dialResult
	// dialled has every address that has been dialled, and pending those whose dial has not ended.
	dialled map[string]bool
	pending map[string]bool
	// redirects has the latest answer of each head that does not lead.
	redirects map[string]*Redirect
	// firstErr is the first error that was not a redirect.
	firstErr error
}

// findLeader connects to the leader, and returns its address too. It dials the first address and follows redirects. It
// dials the other addresses if that fails or is slow, because a head that hangs still accepts connections.
func findLeader(ctx context.Context, addresses []string, dial dialFunc) (*tls.Conn, string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &leaderSearch{
		dial:      dial,
		results:   make(chan dialResult),
		dialled:   map[string]bool{},
		pending:   map[string]bool{},
		redirects: map[string]*Redirect{},
	}
	start := time.Now()
	ticker := time.NewTicker(redialInterval)
	defer ticker.Stop()
	s.dialNew(ctx, addresses[0])
	for len(s.pending) > 0 {
		select {
		case result := <-s.results:
			if result.err == nil {
				return result.conn, result.address, nil
			}
			if _, replaced := errors.AsType[*ReplacedError](result.err); replaced {
				// No head that this host trusts can still be part of the cluster.
				return nil, "", result.err
			}
			leader := s.recordFailure(result)
			if leader != "" {
				s.dialNew(ctx, leader)
			}
			if leader == "" || len(s.pending) == 0 {
				s.dialNew(ctx, addresses...)
			}
		case <-ticker.C:
			if s.shouldGiveUp(time.Since(start)) {
				return nil, "", s.err()
			}
			s.dialAgain(ctx, addresses)
		case <-ctx.Done():
			return nil, "", ctx.Err()
		}
	}
	return nil, "", s.err()
}

// dialNew dials those of the addresses that have never been dialled.
func (s *leaderSearch) dialNew(ctx context.Context, addresses ...string) {
	for _, address := range addresses {
		if !s.dialled[address] {
			s.startDial(ctx, address)
		}
	}
}

// dialAgain dials those of the addresses that are not being dialled now.
func (s *leaderSearch) dialAgain(ctx context.Context, addresses []string) {
	for _, address := range addresses {
		if !s.pending[address] {
			s.startDial(ctx, address)
		}
	}
}

func (s *leaderSearch) startDial(ctx context.Context, address string) {
	s.dialled[address] = true
	s.pending[address] = true
	go func() {
		conn, err := s.dial(ctx, address)
		select {
		case s.results <- dialResult{address: address, conn: conn, err: err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close() // The search is over.
			}
		}
	}()
}

// recordFailure notes a dial that did not reach the leader. It returns the leader's address if the head there gave one.
func (s *leaderSearch) recordFailure(result dialResult) (leader string) {
	delete(s.pending, result.address)
	if redirect, ok := errors.AsType[*Redirect](result.err); ok {
		s.redirects[result.address] = redirect
		return redirect.Leader
	}
	delete(s.redirects, result.address)
	if s.firstErr == nil {
		s.firstErr = result.err
	}
	return ""
}

// shouldGiveUp tells whether the pending dials are no longer worth waiting for.
func (s *leaderSearch) shouldGiveUp(waited time.Duration) bool {
	if waited > handshakeTimeout+redialInterval {
		return true
	}
	if waited <= noLeaderTimeout || len(s.redirects) == 0 {
		return false
	}
	for _, redirect := range s.redirects {
		if s.pending[redirect.Leader] {
			return false
		}
	}
	return true
}

// err returns why the search failed. It prefers a head's own explanation to a network error.
func (s *leaderSearch) err() error {
	if len(s.redirects) > 0 {
		return s.redirects[slices.Min(slices.Collect(maps.Keys(s.redirects)))]
	}
	if s.firstErr != nil {
		return s.firstErr
	}
	return context.DeadlineExceeded
}
