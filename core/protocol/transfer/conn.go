package transfer

import (
	"bufio"
	"io"
	"net"
	"sync/atomic"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
)

// Timeout is how long a transfer may make no progress.
const Timeout = 60 * time.Second

// Conn is the connection for one transfer. A read or a write fails if it makes no progress within Timeout.
type Conn struct {
	raw net.Conn
	in  *bufio.Reader
	// writes counts the calls of Write that have returned.
	writes atomic.Int64
}

// deadlineReader renews a connection's deadline before each read.
type deadlineReader struct{ net.Conn }

func (r deadlineReader) Read(data []byte) (int, error) {
	_ = r.SetDeadline(time.Now().Add(Timeout)) // If the connection is closed, the read fails too.
	return r.Conn.Read(data)
}

// NewConn takes over a connection.
func NewConn(raw net.Conn) *Conn {
	return &Conn{raw: raw, in: bufio.NewReaderSize(deadlineReader{raw}, 1<<20)}
}

// Read implements io.Reader.
func (c *Conn) Read(data []byte) (int, error) { return c.in.Read(data) }

// Write implements io.Writer.
func (c *Conn) Write(data []byte) (int, error) {
	_ = c.raw.SetDeadline(time.Now().Add(Timeout)) // If the connection is closed, the write fails too.
	defer c.writes.Add(1)
	return c.raw.Write(data)
}

// Close closes the connection.
func (c *Conn) Close() error { return c.raw.Close() }

// message is what Send and Receive carry.
type message interface {
	Item | Request | helperRequest | *model.Error
}

// Send writes a message as one line of JSON.
func Send[M message](c *Conn, m M) error {
	return json.NewEncoder(c).Encode(m)
}

// Receive reads a message that Send wrote. It refuses one that is longer than the connection's buffer.
func Receive[M message](c *Conn) (m M, err error) {
	line, err := c.in.ReadSlice('\n')
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(line, &m)
	return m, err
}

// SendResult tells the other end whether a step has failed, and returns that result. If the step succeeded and the
// other end cannot be told, it returns an error with the code model.Unavailable.
func (c *Conn) SendResult(result error) error {
	sendErr := Send(c, model.AsError(result))
	if result == nil && sendErr != nil {
		return interruptedError(sendErr)
	}
	return result
}

// ReceiveResult returns the result that the other end has sent. If none comes, it returns an error with the code
// model.Unavailable.
func (c *Conn) ReceiveResult() error {
	result, err := Receive[*model.Error](c)
	if err != nil {
		return interruptedError(err)
	}
	if result == nil {
		return nil
	}
	return result
}

// interruptedError marks a failure of the connection, after which the transfer is worth repeating.
func interruptedError(err error) error {
	return model.Errorf(model.Unavailable, "the transfer was interrupted: %v", err)
}

// Splice copies between two connections, in both directions, until either is closed.
func Splice(a, b *Conn) {
	done := make(chan struct{}, 2)
	forward := func(to, from *Conn) {
		_, _ = io.Copy(to, from) // The two ends find out for themselves whether the transfer is complete.
		done <- struct{}{}
	}
	go forward(a, b)
	go forward(b, a)
	<-done
}
