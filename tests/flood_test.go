package tests

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"purser/tests/harness"
)

// flood repeats a request from several concurrent clients, until stop is called or the test ends.
func flood(t testing.TB, clients int, request func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			for ctx.Err() == nil {
				request()
			}
		})
	}
	stop = func() {
		cancel()
		group.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// whileRefused keeps a caller over its rate limit, and calls meanwhile once the head has begun to refuse it.
func whileRefused(t *testing.T, who caller, meanwhile func()) {
	t.Helper()
	var refusals atomic.Int64
	stop := flood(t, 2, func() {
		got := who.request("GET /v1/jobs", nil)
		if got.is(http.StatusTooManyRequests, `limit of 5 requests a second \(limits.requests_per_second\)`) {
			refusals.Add(1)
		} else if got.status != http.StatusOK {
			t.Errorf("the flood got %+v", got)
		}
	})
	defer stop()
	if !harness.Poll(func() bool { return refusals.Load() > 0 || t.Failed() }) {
		t.Fatal("the flood is never refused")
	}
	meanwhile()
}

const fewRequests = "[limits]\nrequests_per_second = 5\n"

func TestOneUsersFloodLeavesOthersServed(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, fewRequests)
	checkHeadSurvives(c, 50)
	desk := joinFakeHost(c, "desk", "--submit")
	// Neither of the other users retries, so a refusal would fail the test.
	whileRefused(t, desk.as("bin"), func() { c.Run("echo true | PURSER_TIMEOUT=0 qsub") })
	whileRefused(t, onSocket(c, "head"), func() {
		for range 10 {
			desk.as("daemon").request("POST /v1/jobs", submission("true")).expect(t, http.StatusOK, `"id"`)
		}
	})
	// A command that is over the limit waits and retries.
	c.Expect("qselect | wc -l", 0, "^11$")
}

func TestRootOnEachNodeHasItsOwnRateLimit(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, fewRequests)
	rogue := joinFakeHost(c, "rogue", "")
	honest := joinFakeHost(c, "honest", "")
	whileRefused(t, rogue.as("root"), func() {
		for _, who := range slices.Repeat([]caller{honest.as("root"), onSocket(c, "head")}, 5) {
			who.request("GET /v1/nodes", nil).expect(t, http.StatusOK, "rogue")
		}
	})
}

// exhaustConnections opens that many connections, and returns the reply to one more. leave closes the ones that it
// holds.
func exhaustConnections(t *testing.T, who caller, held int) (refusal reply, leave func()) {
	t.Helper()
	var conns []net.Conn
	for range held {
		conns = append(conns, who.open(t, ""))
	}
	return readReply(who.open(t, "")), func() {
		for _, conn := range conns {
			harness.Check(t, conn.Close())
		}
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell+"[limits]\nconnections = 64\n")
	checkHeadSurvives(c, 50)
	desk := joinFakeHost(c, "desk", "--submit")
	other := joinFakeHost(c, "other", "--submit")
	node := joinFakeHost(c, "node", "")
	held := submission("true")
	held.Hold = true
	for _, test := range []struct {
		who   caller
		limit int
		says  string
	}{
		{onSocket(c, "head"), 64, `uid \d+ has reached the limit of 64 `},
		{desk.as("bin"), 256, "desk has reached the limit of 256 "},
		{node.as("root"), 16, "node has reached the limit of 16 "},
		// One user cannot take all that the head allows a compute node.
		{onSocket(c, "node01"), 4, `uid \d+ has reached the limit of 4 `},
	} {
		refusal, leave := exhaustConnections(t, test.who, test.limit)
		refusal.expect(t, http.StatusTooManyRequests, test.says+`.*\(limits.connections\)`)
		other.as("daemon").request("POST /v1/jobs", held).expect(t, http.StatusOK, `"id"`)
		leave()
		isServed := func() bool { return test.who.request("GET /v1/nosuch", nil).status == http.StatusNotFound }
		if !harness.Poll(isServed) {
			t.Fatalf("closed connections still count against the limit: %s", test.says)
		}
	}

	// A user's requests count together, whichever hosts they come through.
	replies := make(chan reply, 65)
	for i := range cap(replies) {
		who := []*fakeHost{desk, other}[i%2].as("bin")
		conn := who.open(t, who.header("POST /v1/jobs", 100))
		go func() { replies <- readReply(conn) }()
	}
	(<-replies).expect(t, http.StatusTooManyRequests, "bin has reached the limit of 64 requests in progress")
	desk.as("daemon").request("GET /v1/jobs", nil).expect(t, http.StatusOK, `"end":true`)
}

// BenchmarkFlood times qsub on a head of 1000 jobs: alone, and while another user's 32 clients repeat a request as fast
// as they can.
func BenchmarkFlood(b *testing.B) {
	c := startHeadOnly(b, "")
	other := joinFakeHost(c, "desk", "--submit").as("bin")
	for range 1000 {
		other.request("POST /v1/jobs", submission("true")).expect(b, http.StatusOK, `"id"`)
	}
	c.Write("job", "true\n")
	floods := []struct {
		name    string
		clients int
		route   string
		body    any
	}{
		{"alone", 0, "", nil},
		{"beside-qstat", 32, "GET /v1/jobs", nil},
		{"beside-qhold", 32, "POST /v1/jobs/hold", `{"jobs": ["1"]}`},
		{"beside-garbage", 32, "POST /v1/jobs", "{"},
	}
	times := map[string][]float64{}
	for b.Loop() {
		for _, f := range floods {
			stop := flood(b, f.clients, func() { other.request(f.route, f.body) })
			for range 100 {
				began := time.Now()
				c.Run("exec qsub job")
				times[f.name] = append(times[f.name], millisecondsSince(began))
			}
			stop()
		}
	}
	for name, ms := range times {
		b.ReportMetric(median(ms), name+"-median-ms")
	}
}
