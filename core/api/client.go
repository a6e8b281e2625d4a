package api

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// responseTimeout bounds the wait for a daemon that accepts a request and then says nothing.
const responseTimeout = 60 * time.Second

// Client calls the API through the daemon on this host. It is not safe for concurrent use.
type Client struct {
	Socket string
	// RetryFor is how long to go on retrying while the head cannot be reached.
	RetryFor time.Duration
	// Deadline, if set, ends a request even while the head is still to answer it.
	Deadline time.Time
	// Server is the server's name. It is set by every response.
	Server string
	// Head is the address at which this host reaches the head. It is set by every response, and is empty on a head.
	Head string

	dialect model.Dialect
}

// NewClient returns a client that is configured by PURSER_SOCKET, PURSER_DIALECT and PURSER_TIMEOUT.
func NewClient() (*Client, error) {
	client := &Client{Socket: Socket(), RetryFor: 30 * time.Second, dialect: model.Dialect(os.Getenv("PURSER_DIALECT"))}
	if err := cmp.Or(client.dialect, model.Torque).Check(); err != nil {
		return nil, errors.New("PURSER_DIALECT: " + err.Error())
	}
	if text := os.Getenv("PURSER_TIMEOUT"); text != "" {
		seconds, err := strconv.ParseFloat(text, 32)
		if err != nil || !(seconds >= 0 && seconds < 1e9) {
			return nil, fmt.Errorf("PURSER_TIMEOUT=%s is not a number of seconds", text)
		}
		client.RetryFor = time.Duration(seconds * float64(time.Second))
	}
	return client, nil
}

// call sends a request, and passes the body of a successful response to read. It retries under one idempotency key
// while the head is unreachable or busy, or read fails, until RetryFor has passed.
func (c *Client) call(method, path string, body []byte, read func(io.Reader) error) error {
	key := rand.Text()
	deadline := c.bounded(time.Now().Add(c.RetryFor))
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := c.try(method, path, key, body, read)
		if err == nil {
			return nil
		}
		expired := time.Now().After(deadline)
		if refusal, ok := errors.AsType[*model.Error](err); ok && refusal.Code != model.Unavailable {
			if refusal.Code != model.Busy || expired {
				return err
			}
		}
		if expired || errors.Is(err, os.ErrPermission) {
			return c.unavailable(err)
		}
		time.Sleep(pause)
	}
}

// unavailable returns the error for a request that got no response. Workflow tools look for the words "cannot
// connect to server".
func (c *Client) unavailable(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return model.Errorf(model.Unavailable, "cannot connect to server (errno=110) Connection timed out: "+
			"the head accepted the request but has not answered, and may still carry it out")
	}
	const format = "cannot connect to server (errno=111) Connection refused: %s"
	return model.Errorf(model.Unavailable, format, c.explain(err))
}

// explain says in plain words why a request got no response.
func (c *Client) explain(err error) string {
	if refusal, ok := errors.AsType[*model.Error](err); ok {
		return refusal.Message
	}
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, os.ErrPermission):
		return "you have no permission to open the socket " + c.Socket
	case errors.Is(err, os.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTDIR):
		return "no Purser daemon answers at " + c.Socket + "; run purser doctor to find out why"
	case IsConnectionLost(err):
		return "the connection closed before the answer arrived, so the request may or may not have been carried out"
	case isErrno:
		return c.Socket + ": " + errno.Error()
	}
	return "the answer cannot be read; run purser doctor to check that this command and the head are of one release"
}

// IsConnectionLost tells whether an error means that the other end closed a connection too early.
func IsConnectionLost(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EPIPE) ||
		errors.Is(err, syscall.ECONNRESET)
}

// bounded returns the earlier of t and the client's Deadline.
func (c *Client) bounded(t time.Time) time.Time {
	if !c.Deadline.IsZero() && c.Deadline.Before(t) {
		return c.Deadline
	}
	return t
}

// try sends a request once. It opens a connection of its own, which costs a short-lived command less than an
// http.Transport would.
func (c *Client) try(method, path, key string, body []byte, read func(io.Reader) error) error {
	request, err := http.NewRequest(method, "http://purser/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set(KeyHeader, key)
	conn, err := system.Dial(c.Socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(c.bounded(time.Now().Add(max(c.RetryFor, responseTimeout)))); err != nil {
		return err
	}
	// A daemon may refuse, and say why, before it has read the whole request.
	writeErr := request.Write(conn)
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 64<<10), request)
	if err != nil {
		return errors.Join(writeErr, err)
	}
	defer response.Body.Close()
	c.Server = response.Header.Get(ServerHeader)
	c.Head = response.Header.Get(HeadHeader)
	c.dialect = cmp.Or(c.dialect, model.Dialect(response.Header.Get(DialectHeader)))
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	return readError(response)
}

// readError returns the error that an unsuccessful response holds.
func readError(response *http.Response) error {
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	refusal := new(model.Error)
	if json.Unmarshal(text, refusal) != nil {
		return model.Errorf(model.Internal, "the server answered %s", response.Status)
	}
	return refusal
}

// get sends a GET request, and decodes the response.
func get[T any](c *Client, path string) (resp T, err error) {
	err = c.call(http.MethodGet, path, nil, func(r io.Reader) error { return json.NewDecoder(r).Decode(&resp) })
	return resp, err
}

// post sends a request as JSON, and decodes the response.
func post[T, B any](c *Client, path string, request B) (resp T, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return resp, err
	}
	err = c.call(http.MethodPost, path, body, func(r io.Reader) error { return json.NewDecoder(r).Decode(&resp) })
	return resp, err
}

// Socket returns the path of the local daemon's socket.
func Socket() string { return cmp.Or(os.Getenv("PURSER_SOCKET"), "/run/purser/purser.sock") }

const (
	// KeyHeader carries an idempotency key.
	KeyHeader = "Idempotency-Key"
	// ServerHeader carries the server's name in every response.
	ServerHeader = "Purser-Server"
	// DialectHeader carries the site's dialect in every response.
	DialectHeader = "Purser-Dialect"
	// HeadHeader is added by an agent: the address at which its host reaches the head.
	HeadHeader = "Purser-Head"
	// UserHeader names the caller whom an agent has authenticated. The head accepts it only from agents.
	UserHeader = "Purser-User"
)
