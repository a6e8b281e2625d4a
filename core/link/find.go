package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"slices"
	"time"
)

const (
	// askAgain is how long a head may be silent before the others are asked as well.
	askAgain = 400 * time.Millisecond
	// leaderless is how long a silent head is waited for when no other says that it leads.
	leaderless = 2 * time.Second
)

// Referral is the answer of a head that does not lead.
type Referral struct {
	// Leader is an address, or empty if there is none.
	Leader string `json:"leader,omitempty"`
	Why    string `json:"why"`
}

func (r *Referral) Error() string { return r.Why }

type attempt struct {
	address string
	conn    *tls.Conn
	err     error
}

// search is one look for the leader.
type search struct {
	dial    func(context.Context, string) (*tls.Conn, error)
	results chan attempt
	// pending is false of an address that has been tried.
	pending   map[string]bool
	referrals map[string]*Referral
	failure   error
}

// findLeader tries the first address, and the others if that fails or is slow: a head that hangs still accepts connections.
func findLeader(ctx context.Context, addresses []string, dial func(context.Context, string) (*tls.Conn, error)) (*tls.Conn, string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := search{dial: dial, results: make(chan attempt), pending: map[string]bool{}, referrals: map[string]*Referral{}}
	began, ticker := time.Now(), time.NewTicker(askAgain)
	defer ticker.Stop()
	for s.try(ctx, addresses[:1], false); s.isPending(); {
		select {
		case a := <-s.results:
			if s.pending[a.address] = false; a.err == nil {
				return a.conn, a.address, nil
			}
			next := addresses
			if referral := s.note(a); referral != nil && referral.Leader != "" {
				next = []string{referral.Leader}
			}
			if s.try(ctx, next, false); !s.isPending() {
				s.try(ctx, addresses, false)
			}
		case <-ticker.C:
			if waited := time.Since(began); waited > handshakeTimeout+askAgain || waited > leaderless && len(s.referrals) > 0 && !s.awaitsLeader() {
				return nil, "", s.verdict()
			}
			s.try(ctx, addresses, true)
		case <-ctx.Done():
			return nil, "", ctx.Err()
		}
	}
	return nil, "", s.verdict()
}

func (s *search) try(ctx context.Context, addresses []string, again bool) {
	for _, address := range addresses {
		if pending, tried := s.pending[address]; pending || tried && !again {
			continue
		}
		s.pending[address] = true
		go func() {
			conn, err := s.dial(ctx, address)
			select {
			case s.results <- attempt{address, conn, err}:
			case <-ctx.Done():
				if err == nil {
					_ = conn.Close()
				}
			}
		}()
	}
}

func (s *search) note(a attempt) *Referral {
	referral, referred := errors.AsType[*Referral](a.err)
	if delete(s.referrals, a.address); referred {
		s.referrals[a.address] = referral
	} else if s.failure == nil {
		s.failure = a.err
	}
	return referral
}

func (s *search) isPending() bool {
	return slices.Contains(slices.Collect(maps.Values(s.pending)), true)
}

func (s *search) awaitsLeader() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.referrals)), func(r *Referral) bool { return s.pending[r.Leader] })
}

// verdict prefers a head's own word.
func (s *search) verdict() error {
	if heads := slices.Sorted(maps.Keys(s.referrals)); len(heads) > 0 {
		return s.referrals[heads[0]]
	}
	return cmp.Or(s.failure, context.DeadlineExceeded)
}
