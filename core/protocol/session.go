package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"purser/core/platform/json"
)

const (
	// These bound the length of one message in each direction.
	maxReportBytes       = 16 << 20
	maxDesiredStateBytes = 1 << 30
	// maxReportValues bounds the memory that a report can take once it is decoded.
	maxReportValues = 1_000_000
)

// Session is an agent's connection to the leader, which yamux divides into streams. The first stream carries a line of
// JSON for each message: NodeReport one way, and DesiredState the other. A later stream is a user's request that the
// agent relays or, if the head opened it, a file transfer.
type Session struct {
	*yamux.Session
	// Peer describes the agent's host. It is set only on the head's side.
	Peer
	// Address is the leader's address. It is set only on the agent's side.
	Address string

	// control is the first stream, and lines reads it.
	control net.Conn
	lines   *bufio.Scanner
	pings   *pingLimiter
	timing  atomic.Int64
	// watchdog pings the other end if a heartbeat is overdue.
	watchdog *time.Timer
}

func yamuxConfig() *yamux.Config {
	cfg := yamux.DefaultConfig()
	// The watchdog takes the place of the keep-alive, and sends nothing while messages come on time.
	cfg.EnableKeepAlive = false
	cfg.ConnectionWriteTimeout = 20 * time.Second
	cfg.LogOutput = io.Discard
	return cfg
}

// newAgentSession begins the agent's side of a session.
func newAgentSession(conn net.Conn) (*Session, error) {
	mux, err := yamux.Client(&frameJoiner{Conn: conn}, yamuxConfig())
	if err != nil {
		return nil, err
	}
	control, err := mux.Open()
	if err != nil {
		return nil, errors.Join(err, mux.Close())
	}
	// An agent trusts the head, so nothing is read through its limiter.
	return newSession(mux, control, new(pingLimiter), maxDesiredStateBytes), nil
}

// newHeadSession begins the head's side of a session. It waits for the agent to open the first stream.
func newHeadSession(conn net.Conn) (*Session, error) {
	pings := &pingLimiter{Conn: conn}
	mux, err := yamux.Server(&frameJoiner{Conn: pings}, yamuxConfig())
	if err != nil {
		return nil, err
	}
	control, err := mux.Accept()
	if err != nil {
		return nil, errors.Join(pings.cause(err), mux.Close())
	}
	return newSession(mux, control, pings, maxReportBytes), nil
}

func newSession(mux *yamux.Session, control net.Conn, pings *pingLimiter, maxLineBytes int) *Session {
	s := &Session{Session: mux, control: control, lines: bufio.NewScanner(control), pings: pings}
	s.lines.Buffer(nil, maxLineBytes)
	// The callback uses the field, so the timer is set going only after that has been assigned.
	s.watchdog = time.AfterFunc(time.Duration(math.MaxInt64), s.checkAlive)
	s.resetWatchdog()
	return s
}

// Timing returns the timing in the last DesiredState.
func (s *Session) Timing() Timing { return Timing(s.timing.Load()) }

// SetTiming records the timing in a DesiredState. The head calls it when it sends one, and Receive does for the agent.
func (s *Session) SetTiming(t Timing) { s.timing.Store(int64(t)) }

// resetWatchdog gives the other end until a little after its next heartbeat is due.
func (s *Session) resetWatchdog() { s.watchdog.Reset(s.Timing().Heartbeat() + 2*time.Second) }

// checkAlive closes the session unless the other end answers a ping within the timeout for a write.
func (s *Session) checkAlive() {
	if _, err := s.Ping(); err != nil {
		_ = s.Close()
		return
	}
	s.resetWatchdog()
}

// Close ends the session. It stops the watchdog, which would otherwise keep the session in memory.
func (s *Session) Close() error {
	s.watchdog.Stop()
	return s.Session.Close()
}

// Send writes one message. Only one goroutine may send.
func Send[M NodeReport | DesiredState](s *Session, message M) error {
	// For each connection, yamux keeps a buffer as large as its largest write.
	const maxWrite = 8 << 10
	buf := bufferPool.Get().(*bytes.Buffer)
	defer bufferPool.Put(buf)
	buf.Reset()
	if err := json.NewEncoder(buf).Encode(&message); err != nil {
		return err
	}
	for chunk := range slices.Chunk(buf.Bytes(), maxWrite) {
		if _, err := s.control.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// Receive reads one message. Only one goroutine may receive.
func Receive[M NodeReport | DesiredState](s *Session) (message M, err error) {
	switch target := any(&message).(type) {
	case *NodeReport:
		err = s.receiveReport(target)
	case *DesiredState:
		err = s.receiveDesiredState(target)
	}
	return message, err
}

func (s *Session) receiveReport(report *NodeReport) error {
	line, err := s.readLine()
	if errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("the report is longer than the limit of %d bytes", maxReportBytes)
	}
	if err != nil {
		return err
	}
	if bytes.Count(line, []byte(",")) > maxReportValues {
		return fmt.Errorf("the report has more than the limit of %d values", maxReportValues)
	}
	// The runs are counted first, so that their slice is allocated only once.
	report.Runs = make([]RunReport, 0, bytes.Count(line, []byte(`,{"run":`))+1)
	err = json.Unmarshal(line, report)
	s.resetWatchdog()
	return err
}

func (s *Session) receiveDesiredState(desired *DesiredState) error {
	line, err := s.readLine()
	if err != nil {
		return err
	}
	err = json.Unmarshal(line, desired)
	s.SetTiming(desired.Timing)
	s.resetWatchdog()
	return err
}

// readLine returns the next message's text, which is valid until the next call.
func (s *Session) readLine() ([]byte, error) {
	scanned := s.lines.Scan()
	err := s.lines.Err()
	switch {
	// After ErrTooLong, a Scanner would return the beginning of the line as if it were a whole one.
	case errors.Is(err, bufio.ErrTooLong):
		return nil, err
	case scanned:
		return s.lines.Bytes(), nil
	case err == nil:
		err = io.EOF
	}
	return nil, s.pings.cause(err)
}
