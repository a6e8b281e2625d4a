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

// flood repeats a request from some clients at once, until it is stopped.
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
	stop = func() { cancel(); group.Wait() }
	t.Cleanup(stop)
	return stop
}

// whileRefused calls a function while a caller is kept over the limit of its rate.
func whileRefused(t *testing.T, who caller, meanwhile func()) {
	t.Helper()
	var refusals atomic.Int64
	defer flood(t, 2, func() {
		if got := who.ask("GET /v1/jobs", nil); got.is(http.StatusTooManyRequests, `limit of 5 requests a second \(limits.requests_per_second\)`) {
			refusals.Add(1)
		} else if got.status != http.StatusOK {
			t.Errorf("the flood got %+v", got)
		}
	})()
	if !harness.Poll(func() bool { return refusals.Load() > 0 || t.Failed() }) {
		t.Fatal("the flood is never refused")
	}
	meanwhile()
}

const fewRequests = "[limits]\nrequests_per_second = 5\n"

func TestOneUsersFloodLeavesOthersServed(t *testing.T) {
	t.Parallel()
	c := headAlone(t, fewRequests)
	withstands(c, 50)
	desk := play(c, "desk", "--submit")
	// Neither tries twice, so a refusal would show.
	whileRefused(t, desk.as("bin"), func() { c.Run("echo true | PURSER_TIMEOUT=0 qsub") })
	whileRefused(t, onSocket(c, "head"), func() {
		for range 10 {
			desk.as("daemon").ask("POST /v1/jobs", submission("true")).expect(t, http.StatusOK, `"id"`)
		}
	})
	// A command waits for its turn.
	c.Expect("qselect | wc -l", 0, "^11$")
}

func TestRootOnANodeHasAShareOfItsOwn(t *testing.T) {
	t.Parallel()
	c := headAlone(t, fewRequests)
	rogue, honest := play(c, "rogue", ""), play(c, "honest", "")
	whileRefused(t, rogue.as("root"), func() {
		for _, who := range slices.Repeat([]caller{honest.as("root"), onSocket(c, "head")}, 5) {
			who.ask("GET /v1/nodes", nil).expect(t, http.StatusOK, "rogue")
		}
	})
}

// crowd holds connections open, and gives the refusal of the next.
func crowd(t *testing.T, who caller, held int) (refusal reply, leave func()) {
	t.Helper()
	var conns []net.Conn
	for range held {
		conns = append(conns, who.begin(t, ""))
	}
	return hear(who.begin(t, "")), func() {
		for _, conn := range conns {
			harness.Check(t, conn.Close())
		}
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.Quick+"[limits]\nconnections = 64\n")
	withstands(c, 50)
	desk, other, node := play(c, "desk", "--submit"), play(c, "other", "--submit"), play(c, "node", "")
	held := submission("true")
	held.Hold = true
	for _, door := range []struct {
		who   caller
		limit int
		says  string
	}{
		{onSocket(c, "head"), 64, `uid \d+ has the limit of 64 `},
		{desk.as("bin"), 256, "desk has the limit of 256 "},
		{node.as("root"), 16, "node has the limit of 16 "},
		// One user cannot take all that the head allows a compute node.
		{onSocket(c, "node01"), 4, `uid \d+ has the limit of 4 `},
	} {
		refusal, leave := crowd(t, door.who, door.limit)
		refusal.expect(t, http.StatusTooManyRequests, door.says+`.*\(limits.connections\)`)
		other.as("daemon").ask("POST /v1/jobs", held).expect(t, http.StatusOK, `"id"`)
		leave()
		if !harness.Poll(func() bool { return door.who.ask("GET /v1/nosuch", nil).status == http.StatusNotFound }) {
			t.Fatalf("the places of %s never come back", door.says)
		}
	}

	// A user's requests count together, whichever hosts they come through.
	replies := make(chan reply, 65)
	for i := range cap(replies) {
		who := []*played{desk, other}[i%2].as("bin")
		conn := who.begin(t, who.header("POST /v1/jobs", 100))
		go func() { replies <- hear(conn) }()
	}
	(<-replies).expect(t, http.StatusTooManyRequests, "bin has the limit of 64 requests under way")
	desk.as("daemon").ask("GET /v1/jobs", nil).expect(t, http.StatusOK, `"end":true`)
}

// BenchmarkFlood times qsub on a head of 1000 jobs: alone, and while another user's 32 clients repeat a request as fast as they can.
func BenchmarkFlood(b *testing.B) {
	c := headAlone(b, "")
	other := play(c, "desk", "--submit").as("bin")
	for range 1000 {
		other.ask("POST /v1/jobs", submission("true")).expect(b, http.StatusOK, `"id"`)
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
			stop := flood(b, f.clients, func() { other.ask(f.route, f.body) })
			for range 100 {
				began := time.Now()
				c.Run("exec qsub job")
				times[f.name] = append(times[f.name], milliseconds(began))
			}
			stop()
		}
	}
	for name, ms := range times {
		b.ReportMetric(median(ms), name+"-median-ms")
	}
}
