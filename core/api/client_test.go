package api_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/api/serving"
	"purser/core/model"
	"purser/core/platform/json"
	"purser/core/platform/system"
)

// request is what the test's server has received.
type request struct {
	method, path, query, key, body string
}

// server is a daemon's HTTP server on a Unix socket. It records each request.
type server struct {
	mu       sync.Mutex
	requests []request
}

func (s *server) received() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// newClient returns a client for a socket in a temporary directory, at which nobody listens yet.
func newClient(t *testing.T) *api.Client {
	return &api.Client{Socket: filepath.Join(t.TempDir(), "socket"), RetryFor: time.Minute}
}

// serve answers a client's requests with the handlers in turn. The last handler answers all that follow.
func serve(t *testing.T, client *api.Client, handlers ...http.HandlerFunc) *server {
	t.Helper()
	listener, err := system.Listen(client.Socket, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	s := &server{}
	record := func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		s.mu.Lock()
		handler := handlers[min(len(s.requests), len(handlers)-1)]
		key := r.Header.Get(api.KeyHeader)
		s.requests = append(s.requests, request{r.Method, r.URL.Path, r.URL.RawQuery, key, string(body)})
		s.mu.Unlock()
		handler(w, r)
	}
	stopped := make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		stopped <- serving.Serve(ctx, listener, http.HandlerFunc(record), slog.New(slog.DiscardHandler))
	}()
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return s
}

func respond(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, body) }
}

func refuse(code model.Code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { serving.Refuse(w, model.Errorf(code, "%s", message)) }
}

// hangUp closes the connection without a response, as a daemon does when it is killed.
func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// staySilent says nothing until the client has gone.
func staySilent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func expectError(t *testing.T, err error, code model.Code, words string) {
	t.Helper()
	if !model.HasCode(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %+v, want %s with %q", model.AsError(err), code, words)
	}
}

func TestRetriesRepeatTheRequestUnderOneKey(t *testing.T) {
	client := newClient(t)
	s := serve(t, client,
		refuse(model.Unavailable, "no leader"),
		refuse(model.Busy, "slow down"),
		hangUp,
		respond(`{"id":"7.he`),
		respond(`{"id":"7.head"}`),
	)
	resp, err := client.Submit(api.Submission{Script: []byte("true")})
	if err != nil || resp.ID.String() != "7.head" {
		t.Fatalf("got %v, %v", resp, err)
	}
	tries := s.received()
	if len(tries) != 5 || len(slices.Compact(slices.Clone(tries))) != 1 || tries[0].key == "" {
		t.Fatalf("the server received %+v, want five equal requests with a key", tries)
	}

	if _, err := client.Submit(api.Submission{Script: []byte("true")}); err != nil {
		t.Fatal(err)
	}
	if s.received()[5].key == tries[0].key {
		t.Error("a second submission has the key of the first, so the head would take it for a retry")
	}
}

func TestARefusalIsReturnedWithoutARetry(t *testing.T) {
	for _, code := range []model.Code{model.BadValue, model.Forbidden, model.UnknownJob, model.Stale, model.Internal} {
		client := newClient(t)
		s := serve(t, client, refuse(code, "the reason"))
		_, err := client.Cluster()
		expectError(t, err, code, "the reason")
		if n := len(s.received()); n != 1 {
			t.Errorf("%s: the request was sent %d times", code, n)
		}
	}
}

func TestAFailureThatIsNotJSONGivesItsStatus(t *testing.T) {
	client := newClient(t)
	serve(t, client, http.NotFound)
	_, err := client.Cluster()
	expectError(t, err, model.Internal, "the server answered 404 Not Found")
}

func TestRetriesEndWithTheLastError(t *testing.T) {
	tests := []struct {
		code  model.Code
		words string
	}{
		{model.Unavailable, "cannot connect to server (errno=111) Connection refused: try later"},
		{model.Busy, "try later"},
	}
	for _, test := range tests {
		client := newClient(t)
		client.RetryFor = 20 * time.Millisecond
		serve(t, client, refuse(test.code, "try later"))
		_, err := client.Cluster()
		if !model.HasCode(err, test.code) || err.Error() != test.words {
			t.Errorf("got %+v, want %s: %s", model.AsError(err), test.code, test.words)
		}
	}
}

func TestDeadlineEndsTheRetries(t *testing.T) {
	client := newClient(t)
	client.RetryFor = time.Hour
	client.Deadline = time.Now().Add(20 * time.Millisecond)
	_, err := client.Cluster()
	expectError(t, err, model.Unavailable, "Connection refused")
}

func TestATimeOutIsNotCalledARefusal(t *testing.T) {
	client := newClient(t)
	serve(t, client, staySilent)
	client.Deadline = time.Now().Add(50 * time.Millisecond)
	_, err := client.Cluster()
	expectError(t, err, model.Unavailable, "Connection timed out")
	if err != nil && strings.Contains(err.Error(), "refused") {
		t.Errorf("the error is %v", err)
	}
}

func TestEvenARefusalNamesTheServer(t *testing.T) {
	client := newClient(t)
	serve(t, client, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.ServerHeader, "cluster")
		w.Header().Set(api.HeadHeader, "head:15100")
		w.Header().Set(api.DialectHeader, "openpbs")
		refuse(model.Forbidden, "no")(w, r)
	})
	_, err := client.Cluster()
	expectError(t, err, model.Forbidden, "no")
	if client.Server != "cluster" || client.Head != "head:15100" || client.Dialect() != model.OpenPBS {
		t.Errorf("the client has learnt %q, %q and %q", client.Server, client.Head, client.Dialect())
	}
}

func TestABackupIsNotRetried(t *testing.T) {
	client := newClient(t)
	s := serve(t, client, respond(`{}`), refuse(model.Unavailable, "no leader"))
	err := client.Backup(func(io.Reader) error { return nil })
	expectError(t, err, model.Unavailable, "no leader")
	if requests := s.received(); len(requests) != 2 || requests[1].path != "/v1/backup" {
		t.Errorf("the server received %+v", requests)
	}
}

func jobRefs(count int) []model.JobRef {
	refs := make([]model.JobRef, count)
	for i := range refs {
		refs[i].ID = model.PlainID(int64(i))
	}
	return refs
}

func TestControlSendsALongListInParts(t *testing.T) {
	client := newClient(t)
	s := serve(t, client,
		respond(`{"refusals":[null`+strings.Repeat(",null", api.MaxControlJobs-1)+`]}`),
		respond(`{"refusals":[{"code":"unknown_job","message":"gone"}]}`),
	)
	jobs := jobRefs(api.MaxControlJobs + 1)
	resp, err := client.Control("delete", api.ControlRequest{Jobs: jobs, All: true, Message: "bye"})
	if err != nil || len(resp.Refusals) != len(jobs) {
		t.Fatalf("got %d entries for %d jobs, and %v", len(resp.Refusals), len(jobs), err)
	}
	if last := resp.Refusals[api.MaxControlJobs]; last == nil || last.Code != model.UnknownJob {
		t.Errorf("the entry of the last job is %v", last)
	}

	requests := s.received()
	if len(requests) != 2 || requests[0].key == requests[1].key {
		t.Fatalf("got %d requests, want two with different keys", len(requests))
	}
	var sent []model.JobRef
	for i, r := range requests {
		var part api.ControlRequest
		if err := json.Unmarshal([]byte(r.body), &part); err != nil {
			t.Fatal(err)
		}
		// An earlier part with All would delete the jobs of the later ones, which would then be refused.
		if r.path != "/v1/jobs/delete" || part.Message != "bye" || part.All != (i == 1) {
			t.Errorf("part %d went to %s with the message %q and all=%t", i, r.path, part.Message, part.All)
		}
		sent = append(sent, part.Jobs...)
	}
	if !slices.Equal(sent, jobs) {
		t.Error("the parts do not add up to the list")
	}
}

func TestControlStopsAtAPartThatFails(t *testing.T) {
	client := newClient(t)
	s := serve(t, client, refuse(model.Forbidden, "not yours"))
	_, err := client.Control("hold", api.ControlRequest{Jobs: jobRefs(api.MaxControlJobs + 1)})
	expectError(t, err, model.Forbidden, "not yours")
	if n := len(s.received()); n != 1 {
		t.Errorf("%d parts were sent", n)
	}
}

func TestNewClientReadsTheEnvironment(t *testing.T) {
	tests := []struct {
		dialect, timeout string
		retryFor         time.Duration
		err              string
	}{
		{retryFor: 30 * time.Second},
		{dialect: "openpbs", timeout: "0.5", retryFor: 500 * time.Millisecond},
		{timeout: "0", retryFor: 0},
		{dialect: "lsf", err: "PURSER_DIALECT"},
		{timeout: "-1", err: "PURSER_TIMEOUT"},
		{timeout: "NaN", err: "PURSER_TIMEOUT"},
		{timeout: "1m", err: "PURSER_TIMEOUT"},
	}
	socket := filepath.Join(t.TempDir(), "socket")
	t.Setenv("PURSER_SOCKET", socket)
	for _, test := range tests {
		t.Setenv("PURSER_DIALECT", test.dialect)
		t.Setenv("PURSER_TIMEOUT", test.timeout)
		client, err := api.NewClient()
		if test.err != "" {
			expectError(t, err, model.Internal, test.err)
		} else if err != nil || client.Socket != socket || client.RetryFor != test.retryFor {
			t.Errorf("%+v gave %+v, %v", test, client, err)
		}
	}
}

func TestABrokenAnswerIsExplainedInPlainWords(t *testing.T) {
	for body, want := range map[string]string{
		`{"name": "he`: "the connection closed before the answer arrived",
		"<html>":       "the answer cannot be read",
	} {
		client := newClient(t)
		client.RetryFor = 0
		serve(t, client, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		_, err := client.Cluster()
		expectError(t, err, model.Unavailable, want)
	}
}
