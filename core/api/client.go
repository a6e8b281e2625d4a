package api

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"purser/core/model"
	"purser/core/resource"
	"purser/core/system"
)

// answerTimeout bounds the wait for a daemon that accepts a request and then says nothing.
const answerTimeout = 60 * time.Second

// Client talks to the daemon on this host.
type Client struct {
	Socket string
	// Patience is how long to go on retrying while the head cannot be reached.
	Patience time.Duration
	// Deadline, if set, ends a request even while the head is still to answer it.
	Deadline time.Time
	// Server is the server's name, known after any answer.
	Server string
	// Head is where this host reaches the head, known after any answer. It is empty on the head.
	Head string

	dialect model.Dialect
}

// NewClient follows PURSER_SOCKET, PURSER_DIALECT and PURSER_TIMEOUT.
func NewClient() (*Client, error) {
	client := &Client{Socket: Socket(), Patience: 30 * time.Second, dialect: model.Dialect(os.Getenv("PURSER_DIALECT"))}
	if err := cmp.Or(client.dialect, model.Torque).Check(); err != nil {
		return nil, errors.New("PURSER_DIALECT: " + err.Error())
	}
	if text := os.Getenv("PURSER_TIMEOUT"); text != "" {
		seconds, err := strconv.ParseFloat(text, 32)
		if err != nil || !(seconds >= 0 && seconds < 1e9) {
			return nil, fmt.Errorf("PURSER_TIMEOUT=%s is not a number of seconds", text)
		}
		client.Patience = time.Duration(seconds * float64(time.Second))
	}
	return client, nil
}

// call repeats a request under one idempotency key until it has a whole answer.
func (c *Client) call(method, path string, body []byte, read func(io.Reader) error) error {
	key, deadline := rand.Text(), time.Now().Add(c.Patience)
	deadline = c.bounded(deadline)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := c.try(method, path, key, body, read)
		refusal, refused := errors.AsType[*model.Error](err)
		if err == nil || refused && refusal.Code != model.Unavailable && (refusal.Code != model.Busy || time.Now().After(deadline)) {
			return err
		}
		if errors.Is(err, os.ErrPermission) || time.Now().After(deadline) {
			return unavailable(err)
		}
		time.Sleep(pause)
	}
}

// unavailable words a failure to get an answer. Workflow tools look for "cannot connect to server".
func unavailable(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return model.Errorf(model.Unavailable, "cannot connect to server (errno=110) Connection timed out: "+
			"it took the request and has not answered, and may still carry it out")
	}
	return model.Errorf(model.Unavailable, "cannot connect to server (errno=111) Connection refused: %v", err)
}

// bounded gives the earlier of a time and the client's Deadline.
func (c *Client) bounded(t time.Time) time.Time {
	if !c.Deadline.IsZero() && c.Deadline.Before(t) {
		return c.Deadline
	}
	return t
}

// try uses a connection of its own, which costs a command less than a Transport would.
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
	if err := conn.SetDeadline(c.bounded(time.Now().Add(max(c.Patience, answerTimeout)))); err != nil {
		return err
	}
	// A daemon may refuse, and say why, before it has read the whole request.
	writeErr := request.Write(conn)
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 64<<10), request)
	if err != nil {
		return errors.Join(writeErr, err)
	}
	defer response.Body.Close()
	c.Server, c.Head = response.Header.Get(ServerHeader), response.Header.Get(HeadHeader)
	c.dialect = cmp.Or(c.dialect, model.Dialect(response.Header.Get(DialectHeader)))
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	text, err := io.ReadAll(response.Body)
	if refusal := new(model.Error); err == nil && json.Unmarshal(text, refusal) == nil {
		return refusal
	} else if err == nil {
		return model.Errorf(model.Internal, "the server answered %s", response.Status)
	}
	return err
}

func get[T any](c *Client, path string) (answer T, err error) {
	err = c.call(http.MethodGet, path, nil, func(r io.Reader) error { return json.NewDecoder(r).Decode(&answer) })
	return answer, err
}

func post[T, B any](c *Client, path string, request B) (answer T, err error) {
	body, err := json.Marshal(request)
	if err == nil {
		err = c.call(http.MethodPost, path, body, func(r io.Reader) error { return json.NewDecoder(r).Decode(&answer) })
	}
	return answer, err
}

// Cluster describes the cluster.
func (c *Client) Cluster() (Cluster, error) { return get[Cluster](c, "cluster") }

// Status gives the server's settings and load.
func (c *Client) Status() (model.ServerStatus, error) { return get[model.ServerStatus](c, "server") }

// Queues lists every queue.
func (c *Client) Queues() ([]model.QueueStatus, error) { return get[[]model.QueueStatus](c, "queues") }

// Nodes lists every node.
func (c *Client) Nodes() ([]model.NodeStatus, error) { return get[[]model.NodeStatus](c, "nodes") }

// Resources lists the site's own resources.
func (c *Client) Resources() (resource.Catalog, error) { return get[resource.Catalog](c, "resources") }

// Audit checks the books.
func (c *Client) Audit() (Audit, error) { return get[Audit](c, "audit") }

// Submit returns once the job is on the head's disk.
func (c *Client) Submit(s Submission) (Submitted, error) { return post[Submitted](c, "jobs", s) }

// Wait may return before the job is as wanted.
func (c *Client) Wait(wait Wait) (Waited, error) { return post[Waited](c, "jobs/wait", wait) }

// Control takes an action such as "delete" or "hold". A long list goes in parts.
func (c *Client) Control(action string, control Control) (answer Controlled, err error) {
	for part, rest := control, control.Jobs; ; {
		count := min(len(rest), MaxControlled)
		part.Jobs, rest = rest[:count], rest[count:]
		part.All = control.All && len(rest) == 0
		done, err := post[Controlled](c, "jobs/"+action, part)
		if answer.Refusals = append(answer.Refusals, done.Refusals...); err != nil || len(rest) == 0 {
			return answer, err
		}
	}
}

// Change alters settings.
func (c *Client) Change(change model.Change) (Changed, error) {
	return post[Changed](c, "settings", change)
}

// Token makes an enrolment token.
func (c *Client) Token(request TokenRequest) (Token, error) { return post[Token](c, "tokens", request) }

// Enrol admits the agent on the head's own host.
func (c *Client) Enrol(e Enrolment) (Membership, error) { return post[Membership](c, "hosts", e) }
