package link

import (
	"bytes"
	"encoding/binary"
	"net"
	"sync"
)

// buffers are shared, because a head has thousands of connections and most are idle.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// wholeFrames joins a frame's header to its data, which yamux writes apart. That halves the packets and the system calls.
type wholeFrames struct {
	net.Conn
	header  [frameHeader]byte
	waiting bool
}

const frameHeader, dataFrame, pingFrame = 12, 0, 2

func (w *wholeFrames) Write(part []byte) (int, error) {
	switch {
	case w.waiting:
		w.waiting = false
		frame := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(frame)
		frame.Reset()
		frame.Write(w.header[:])
		frame.Write(part)
		n, err := w.Conn.Write(frame.Bytes())
		return max(n-frameHeader, 0), err
	case len(part) == frameHeader && part[1] == dataFrame && binary.BigEndian.Uint32(part[8:]) > 0:
		w.waiting = true
		return copy(w.header[:], part), nil
	}
	return w.Conn.Write(part)
}
