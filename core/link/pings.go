package link

import (
	"encoding/binary"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// An agent sends one ping in two seconds, and another only when that has been answered.
const maxPings, pingPeriod = 1000, 10 * time.Second

// pingMeter follows yamux's frames and fails on a flood of pings, for each of which yamux would start a goroutine.
type pingMeter struct {
	net.Conn
	// header has the version, kind, flags, stream and length of a frame. filled is how much of it has come.
	header [frameHeader]byte
	filled int
	// payload is what is still to come of the last frame.
	payload int64
	pings   int
	since   time.Time
	flooded atomic.Bool
}

var errFlood = fmt.Errorf("the host sends more than the limit of %d pings in %v", maxPings, pingPeriod)

func (m *pingMeter) Read(buffer []byte) (int, error) {
	n, err := m.Conn.Read(buffer)
	for data := buffer[:n]; len(data) > 0; {
		skipped := min(m.payload, int64(len(data)))
		copied := copy(m.header[m.filled:], data[skipped:])
		data, m.payload = data[skipped+int64(copied):], m.payload-skipped
		if m.filled += copied; m.filled < len(m.header) {
			continue
		}
		switch m.filled = 0; m.header[1] {
		case dataFrame:
			m.payload = int64(binary.BigEndian.Uint32(m.header[8:]))
		case pingFrame:
			if time.Since(m.since) > pingPeriod {
				m.pings, m.since = 0, time.Now()
			}
			if m.pings++; m.pings > maxPings {
				m.flooded.Store(true)
				return 0, errFlood
			}
		}
	}
	return n, err
}

// blame names a flood as the cause of an error, for one can close the connection while that is still being set up.
func (m *pingMeter) blame(err error) error {
	if err != nil && m.flooded.Load() {
		return errFlood
	}
	return err
}
