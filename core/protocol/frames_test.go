package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// fakeConn reads from a reader, and records each write.
type fakeConn struct {
	net.Conn
	in     io.Reader
	writes [][]byte
}

func (c *fakeConn) Read(buf []byte) (int, error) { return c.in.Read(buf) }

func (c *fakeConn) Write(data []byte) (int, error) {
	c.writes = append(c.writes, bytes.Clone(data))
	return len(data), nil
}

func newHeader(kind byte, length int) []byte {
	return binary.BigEndian.AppendUint32([]byte{0, kind, 0, 0, 0, 0, 0, 1}, uint32(length))
}

func TestAFrameIsWrittenInOnePiece(t *testing.T) {
	data := newHeader(dataFrame, frameHeaderSize)
	ping := newHeader(pingFrame, 5)
	empty := newHeader(dataFrame, 0)
	conn := &fakeConn{}
	joiner := &frameJoiner{Conn: conn}
	// The second part is a payload that looks like a header.
	for _, part := range [][]byte{data, data, ping, empty} {
		if n, err := joiner.Write(part); n != len(part) || err != nil {
			t.Fatalf("Write gave %d, %v", n, err)
		}
	}
	if want := [][]byte{slices.Concat(data, data), ping, empty}; !reflect.DeepEqual(conn.writes, want) {
		t.Errorf("got the writes %v, want %v", conn.writes, want)
	}
}

func TestOnlyTooManyPingsEndAConnection(t *testing.T) {
	pings := func(count int) []byte { return bytes.Repeat(newHeader(pingFrame, 99), count) }
	payload := pings(2 * maxPings)
	for name, c := range map[string]struct {
		frames []byte
		want   error
	}{
		"at the limit": {pings(maxPings), nil},
		"above it":     {pings(maxPings + 1), errPingFlood},
		"in a payload": {slices.Concat(newHeader(dataFrame, len(payload)), payload, pings(maxPings)), nil},
		"after data":   {slices.Concat(newHeader(dataFrame, 3), []byte("abc"), pings(maxPings+1)), errPingFlood},
	} {
		// The clock stands still in here, so all the pings fall in one period.
		synctest.Test(t, func(t *testing.T) {
			for _, in := range []io.Reader{bytes.NewReader(c.frames), iotest.OneByteReader(bytes.NewReader(c.frames))} {
				if _, err := io.ReadAll(&pingLimiter{Conn: &fakeConn{in: in}}); !errors.Is(err, c.want) {
					t.Errorf("%s: got %v, want %v", name, err, c.want)
				}
			}
		})
	}
}

func TestThePingLimitBeginsAfreshInEachPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limiter pingLimiter
		for period := range 2 {
			for range maxPings {
				if !limiter.allowPing() {
					t.Fatalf("a ping was refused in period %d", period)
				}
			}
			time.Sleep(pingPeriod + time.Second)
		}
	})
}
