package link

import (
	"encoding/binary"
	"net"
)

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
		n, err := w.Conn.Write(append(w.header[:], part...))
		return max(n-frameHeader, 0), err
	case len(part) == frameHeader && part[1] == dataFrame && binary.BigEndian.Uint32(part[8:]) > 0:
		w.waiting = true
		return copy(w.header[:], part), nil
	}
	return w.Conn.Write(part)
}
