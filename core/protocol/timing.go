package protocol

import (
	"math/rand/v2"
	"time"
)

// News that is not urgent waits for this long, in case another message can carry it.
const (
	ReportDelay       = 100 * time.Millisecond
	DesiredStateDelay = time.Second
)

const (
	minHeartbeatSeconds = 10
	maxHeartbeatSeconds = 600
)

// Timing is the number of seconds between a node's heartbeats, which the leader chooses. Zero stands for the usual ten.
type Timing int64

// TimingFor returns the timing that keeps the heartbeats of a cluster to a few hundred a second.
func TimingFor(hosts int) Timing {
	const hostsPerSecond = 200
	if hosts <= minHeartbeatSeconds*hostsPerSecond {
		return 0
	}
	return Timing(hosts / hostsPerSecond)
}

// Heartbeat returns the time between two heartbeats.
func (t Timing) Heartbeat() time.Duration {
	return time.Duration(min(max(t, minHeartbeatSeconds), maxHeartbeatSeconds)) * time.Second
}

// Redial returns a random time to wait before dialling again, which about doubles with each failure. It is at most a
// twentieth of the heartbeat, so that a node that was cut off returns soon after its link does.
func (t Timing) Redial(failures int) time.Duration {
	longest := t.Heartbeat() / 20
	step := longest / 50
	wait := min(step*(1<<min(failures, 8)-1), longest)
	return wait/2 + rand.N(wait/2+1)
}
