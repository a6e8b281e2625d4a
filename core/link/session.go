package link

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/goccy/go-json"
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

	control  net.Conn
	lines    *bufio.Scanner
	meter    *pingMeter
	pace     atomic.Int64
	watchdog *time.Timer
}

func newSession(conn net.Conn, dialled bool) (*Session, error) {
	settings := yamux.DefaultConfig()
	settings.EnableKeepAlive, settings.ConnectionWriteTimeout, settings.LogOutput = false, 20*time.Second, io.Discard
	multiplex, firstStream, limit := yamux.Server, (*yamux.Session).Accept, maxReport
	meter := &pingMeter{Conn: conn}
	if dialled {
		multiplex, firstStream, limit = yamux.Client, (*yamux.Session).Open, maxOrders
	} else {
		conn = meter
	}
	mux, err := multiplex(&wholeFrames{Conn: conn}, settings)
	if err != nil {
		return nil, err
	}
	control, err := firstStream(mux)
	if err != nil {
		return nil, errors.Join(meter.blame(err), mux.Close())
	}
	s := &Session{Session: mux, control: control, lines: bufio.NewScanner(control), meter: meter}
	s.lines.Buffer(nil, limit)
	s.watchdog = time.AfterFunc(time.Duration(math.MaxInt64), s.check)
	s.expect()
	return s, nil
}

// Send writes one message. Only one goroutine may send.
func Send[M Report | Orders](s *Session, message M) error {
	// yamux keeps for each connection a buffer as large as its largest write.
	const part = 8 << 10
	text := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(text)
	text.Reset()
	err := json.NewEncoder(text).Encode(&message)
	for piece := range slices.Chunk(text.Bytes(), part) {
		if err == nil {
			_, err = s.control.Write(piece)
		}
	}
	return err
}

// Receive reads one message. Only one goroutine may receive.
func Receive[M Report | Orders](s *Session) (message M, err error) {
	_, isReport := any(message).(Report)
	switch scanned := s.lines.Scan(); {
	case isReport && errors.Is(s.lines.Err(), bufio.ErrTooLong):
		return message, fmt.Errorf("the report is longer than the limit of %d bytes", maxReport)
	case !scanned:
		return message, s.meter.blame(cmp.Or(s.lines.Err(), io.EOF))
	case isReport && bytes.Count(s.lines.Bytes(), []byte(",")) > maxReportValues:
		return message, fmt.Errorf("the report has more than the limit of %d values", maxReportValues)
	}
	if orders, isOrders := any(&message).(*Orders); isOrders {
		err = json.Unmarshal(s.lines.Bytes(), orders)
		s.SetPace(orders.Pace)
	} else {
		report := any(&message).(*Report)
		report.Runs = slices.Grow(report.Runs, bytes.Count(s.lines.Bytes(), []byte(`,{"run":`))+1)
		err = Decode(s.lines.Bytes(), report)
	}
	s.expect()
	return message, err
}
