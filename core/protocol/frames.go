package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A yamux frame has a header with its version (1 byte), type (1), flags (2), stream (4) and length (4). Only a data
// frame has a payload after that.
const (
	frameHeaderSize = 12
	dataFrame       = 0
	pingFrame       = 2
)

func frameType(header []byte) byte     { return header[1] }
func frameLength(header []byte) uint32 { return binary.BigEndian.Uint32(header[8:]) }

// bufferPool is shared by all connections, because a head has thousands of them and most are idle.
var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// frameJoiner joins a frame's header to its payload, which yamux writes separately. That halves the number of packets
// and of system calls.
type frameJoiner struct {
	net.Conn
	// header is held back until its payload comes, if hasHeader is set.
	header    [frameHeaderSize]byte
	hasHeader bool
}

func (j *frameJoiner) Write(data []byte) (int, error) {
	if j.hasHeader {
		j.hasHeader = false
		return j.writeFrame(data)
	}
	if len(data) == frameHeaderSize && frameType(data) == dataFrame && frameLength(data) > 0 {
		j.hasHeader = true
		return copy(j.header[:], data), nil
	}
	return j.Conn.Write(data)
}

func (j *frameJoiner) writeFrame(payload []byte) (int, error) {
	buf := bufferPool.Get().(*bytes.Buffer)
	defer bufferPool.Put(buf)
	buf.Reset()
	buf.Write(j.header[:])
	buf.Write(payload)
	n, err := j.Conn.Write(buf.Bytes())
	return max(n-frameHeaderSize, 0), err
}

// A host may send maxPings in each pingPeriod. An agent sends one in two seconds, and none while one is unanswered.
const (
	maxPings   = 1000
	pingPeriod = 10 * time.Second
)

var errPingFlood = fmt.Errorf("the host sends more than the limit of %d pings in %v", maxPings, pingPeriod)

// pingLimiter follows the frames that a host sends, and fails on a flood of pings. yamux would start a goroutine for
// each of them.
type pingLimiter struct {
	net.Conn
	// header is that of the frame being read, of which headerLen bytes have come.
	header    [frameHeaderSize]byte
	headerLen int
	// payloadLeft is how much of the last frame's payload has yet to come.
	payloadLeft int64
	// pings counts the pings since periodStart.
	pings       int
	periodStart time.Time
	flooded     atomic.Bool
}

func (l *pingLimiter) Read(buf []byte) (int, error) {
	n, err := l.Conn.Read(buf)
	data := buf[:n]
	for len(data) > 0 {
		skipped := min(l.payloadLeft, int64(len(data)))
		l.payloadLeft -= skipped
		data = data[skipped:]

		copied := copy(l.header[l.headerLen:], data)
		l.headerLen += copied
		data = data[copied:]
		if l.headerLen < frameHeaderSize {
			break
		}

		l.headerLen = 0
		switch frameType(l.header[:]) {
		case dataFrame:
			l.payloadLeft = int64(frameLength(l.header[:]))
		case pingFrame:
			if !l.allowPing() {
				l.flooded.Store(true)
				return 0, errPingFlood
			}
		}
	}
	return n, err
}

// allowPing counts a ping, and tells whether it is within the limit.
func (l *pingLimiter) allowPing() bool {
	if time.Since(l.periodStart) > pingPeriod {
		l.pings = 0
		l.periodStart = time.Now()
	}
	l.pings++
	return l.pings <= maxPings
}

// cause returns errPingFlood in place of an error, if a flood is what has closed the connection. That can happen while
// the session is still being set up.
func (l *pingLimiter) cause(err error) error {
	if err != nil && l.flooded.Load() {
		return errPingFlood
	}
	return err
}
