package tests

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"purser/core/model"
	"purser/tests/harness"
)

// eventStream is an open response of GET /v1/events.
type eventStream struct {
	*testing.T
	lines *bufio.Scanner
}

// openEvents opens the stream of events with a query and extra headers. It returns once the head has answered.
func openEvents(t *testing.T, who caller, query string, headers ...string) eventStream {
	t.Helper()
	extra := strings.Join(append(headers, ""), "\r\n")
	text := strings.Replace(who.header("GET /v1/events?"+query, 0), "\r\n", "\r\n"+extra, 1)
	conn := who.open(t, text)
	harness.Check(t, conn.SetReadDeadline(time.Now().Add(harness.Timeout)))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Check(t, err)
	t.Cleanup(func() {
		_ = conn.Close()
		_ = response.Body.Close()
	})
	if response.StatusCode != http.StatusOK {
		t.Fatalf("the stream is refused: %s", response.Status)
	}
	return eventStream{t, bufio.NewScanner(response.Body)}
}

// next reads one event. The id is empty if the head has ended the stream.
func (s eventStream) next() (id string, event model.JobEvent) {
	s.Helper()
	for s.lines.Scan() {
		if text, is := strings.CutPrefix(s.lines.Text(), "id: "); is {
			id = text
		} else if data, is := strings.CutPrefix(s.lines.Text(), "data: "); is {
			return id, decodeReply[model.JobEvent](s, reply{status: http.StatusOK, body: data})
		}
	}
	harness.Check(s, s.lines.Err())
	return "", event
}

// expect checks the types of the next events, and returns the id of the last.
func (s eventStream) expect(types ...model.JobEventType) (id string) {
	s.Helper()
	for _, wanted := range types {
		var event model.JobEvent
		id, event = s.next()
		if event.Type != wanted {
			s.Fatalf("the event is %+v, and not %s", event, wanted)
		}
	}
	return id
}

func TestEventsFollowAJobAndCanBeResumed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	web := onWeb(c, "head", c.Run("purser web token"))
	stream := openEvents(t, web, "")
	ofSecond := openEvents(t, web, "job=1")
	ofArray := openEvents(t, web, "job=2[]")
	job := c.Submit("-h", untilGo)
	first := stream.expect("queued")
	c.Run("qalter -N renamed " + job + "; qrls " + job)
	seen := stream.expect("altered", "released", "started")
	c.PID(job + ".pid")

	c.Run("qhold " + c.Submit("-l nodes=1:ppn=8", "true") + "; qdel 1")
	ofSecond.expect("queued", "held", "deleted", "ended")
	c.Await(c.Submit("-t 1-2%1", "true"), "C")
	ofArray.expect("queued", "started", "ended", "started", "ended", "ended")

	// The state forgets an event when the accounting files have it, so these come from the history.
	c.Until(`cat "$PURSER_SANDBOX"/state/head/accounting/* | grep -c ';E;'`, "^2$")
	c.Kill("head")
	c.Run("touch go")
	c.Restart("head")
	resumed := openEvents(t, web, "job=0&after="+first, "Last-Event-ID: "+seen)
	_, event := resumed.next()
	if event.Type != model.WasEnded || event.Name != "renamed" || !event.Outcome.Succeeded() {
		t.Errorf("after the restart comes %+v", event)
	}
	all := openEvents(t, web, "after=1-0")
	for number := range int64(15) {
		if _, event := all.next(); event.Number != number+1 {
			t.Fatalf("event %d is %+v", number+1, event)
		}
	}

	web.request("GET /v1/events?after=52", nil).expect(t, http.StatusBadRequest, "not an event's id")
	web.request("GET /v1/events?after=1-99", nil).expect(t, http.StatusBadRequest, "no event 1-99")
	c.Run("purser web revoke " + web.token + "; echo true | qsub")
	if id, event := all.next(); id != "" {
		t.Errorf("a revoked token still receives %+v", event)
	}
}

func TestEventsOfAnArrayCoverItsWaitingMembers(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1 --cores 1", harness.NoLoginShell)
	web := onWeb(c, "head", c.Run("purser web token"))
	ofMember := openEvents(t, web, "job=0[5]")
	c.Await(c.Submit("-t 1-9", "sleep 600"), "R")
	if got := searchJobs(t, web, "state=queued"); len(got) != 1 {
		t.Errorf("the queued jobs are %s", got)
	}
	c.Run("qdel -t 1,4-6 '0[]'")
	ofMember.expect("queued")
	if _, event := ofMember.next(); event.Type != model.WasDeleted || event.Members != "4-6" {
		t.Errorf("the event is %+v", event)
	}
}

func TestEventsCannotBeResumedAcrossDeletedHistory(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	c.Run("qmgr -c 'set server job_history_duration = 1'; qdel " + c.Submit("-h", "true"))
	// A head deletes old events when it starts, and then only once an hour.
	if !harness.Poll(func() bool {
		c.Kill("head")
		c.Restart("head")
		mark := c.Submit("-h", "true")
		c.Until(`cat "$PURSER_SANDBOX"/state/head/accounting/*`, ";Q;"+mark)
		return onSocket(c, "head").request("GET /v1/events?after=1-0", nil).is(http.StatusGone, "no longer kept")
	}) {
		t.Error("a stream resumes across a gap")
	}
}
