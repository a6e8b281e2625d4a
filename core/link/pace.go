package link

import (
	"math/rand/v2"
	"time"
)

// News that can wait does so for this long, in case another message can carry it.
const (
	ReportPatience = 100 * time.Millisecond
	OrdersPatience = time.Second
)

// Pace is the seconds between a node's heartbeats. Zero stands for the usual ten.
type Pace int64

// PaceFor keeps the heartbeats of a large cluster to a few hundred a second.
func PaceFor(hosts int) Pace {
	const hostsPerSecond = 200
	if hosts <= 10*hostsPerSecond {
		return 0
	}
	return Pace(hosts / hostsPerSecond)
}

// Heartbeat is the time between two.
func (p Pace) Heartbeat() time.Duration { return time.Duration(min(max(p, 10), 600)) * time.Second }

// Redial is a random wait, up to twice as long with each failure. Its bound keeps a node that was cut off from staying away once the link is back.
func (p Pace) Redial(failures int) time.Duration {
	bound := p.Heartbeat() / 20
	wait := min(bound/50*(1<<min(failures, 8)-1), bound)
	return wait/2 + rand.N(wait/2+1)
}

// Pace is that of the last orders.
func (s *Session) Pace() Pace { return Pace(s.pace.Load()) }

// SetPace is for the side that sends them.
func (s *Session) SetPace(p Pace) { s.pace.Store(int64(p)) }

// expect asks nothing of a peer whose messages come on time.
func (s *Session) expect() { s.watchdog.Reset(s.Pace().Heartbeat() + 2*time.Second) }

// check gives up a peer that answers no ping within the time for a write.
func (s *Session) check() {
	if _, err := s.Ping(); err != nil {
		_ = s.Close()
		return
	}
	s.expect()
}

// Close frees the session's memory at once, which its watchdog would otherwise keep.
func (s *Session) Close() error {
	s.watchdog.Stop()
	return s.Session.Close()
}
