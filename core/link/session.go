package link

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// maxReport and maxOrders bound one message in each direction.
	maxReport = 16 << 20
	maxOrders = 1 << 30
	// maxReportValues bounds what a report can grow to when it is decoded.
	maxReportValues = 1_000_000
)

// Session is an agent's connection to the head. Its first stream carries
// Reports one way and Orders the other; each later one is a relayed request,
// or a file if the head opened it.
type Session struct {
	*yamux.Session
	// Peer is set on the head's side.
	Peer
	// Address is the one that was dialled, on the agent's side.
	Address string

	control net.Conn
	lines   *bufio.Scanner
	meter   *pingMeter
}

func newSession(conn net.Conn, dialled bool) (*Session, error) {
	// A peer that answers no ping is given up after at most the sum of these two.
	settings := yamux.DefaultConfig()
	settings.KeepAliveInterval, settings.ConnectionWriteTimeout, settings.LogOutput = 10*time.Second, 20*time.Second, io.Discard
	multiplex, firstStream, limit := yamux.Server, (*yamux.Session).Accept, maxReport
	meter := &pingMeter{Conn: conn}
	if dialled {
		multiplex, firstStream, limit = yamux.Client, (*yamux.Session).Open, maxOrders
	} else {
		conn = meter
	}
	mux, err := multiplex(conn, settings)
	if err != nil {
		return nil, err
	}
	control, err := firstStream(mux)
	if err != nil {
		return nil, errors.Join(err, mux.Close())
	}
	s := &Session{Session: mux, control: control, lines: bufio.NewScanner(control), meter: meter}
	s.lines.Buffer(nil, limit)
	return s, nil
}

// Send writes one message. Only one goroutine may send.
func Send[M Report | Orders](s *Session, message M) error {
	return json.NewEncoder(s.control).Encode(message)
}

// Receive reads one message. Only one goroutine may receive.
func Receive[M Report | Orders](s *Session) (message M, err error) {
	_, isReport := any(message).(Report)
	switch scanned := s.lines.Scan(); {
	case isReport && errors.Is(s.lines.Err(), bufio.ErrTooLong):
		return message, fmt.Errorf("the report is longer than the limit of %d bytes", maxReport)
	case !scanned && s.meter.flooded.Load():
		return message, errFlood
	case !scanned:
		return message, cmp.Or(s.lines.Err(), io.EOF)
	case isReport && bytes.Count(s.lines.Bytes(), []byte(",")) > maxReportValues:
		return message, fmt.Errorf("the report has more than the limit of %d values", maxReportValues)
	}
	err = json.Unmarshal(s.lines.Bytes(), &message)
	return message, err
}
