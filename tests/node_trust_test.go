package tests

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/protocol"
	"purser/core/protocol/transfer"
	"purser/tests/harness"
)

func firstRun(job model.JobRef) model.RunID { return model.RunID{Job: job.ID, Number: 1} }

// newSiteWithRogue returns a site with one more node, rogue, which has the run own of the user bin. The run foreign is
// the site's first job, which belongs to daemon and is on the node worker.
func newSiteWithRogue(t *testing.T) (s *site, rogue *fakeHost, own, foreign model.RunID) {
	t.Helper()
	s = newSite(t)
	rogue = joinFakeHost(s.Sandbox, "rogue", "")
	rogue.report()
	job := s.submit(s.desk.as("bin"), submission("own script"))
	own = firstRun(s.start(job, "rogue"))
	foreign = model.RunID{Job: model.PlainID(0), Number: 1}
	return s, rogue, own, foreign
}

// fetchStageIn asks the head for the first file that a run stages in.
func (p *fakeHost) fetchStageIn(run model.RunID) error {
	raw, err := p.DialTransfer(context.Background())
	harness.Check(p.c.T, err)
	conn := transfer.NewConn(raw)
	defer conn.Close()
	harness.Check(p.c.T, transfer.Send(conn, transfer.Item{Run: run, Kind: transfer.StageIn}))
	return conn.ReceiveResult()
}

func expectCode(t *testing.T, err error, code model.Code) {
	t.Helper()
	if !model.HasCode(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func TestANodeReportsOnlyOnItsOwnRuns(t *testing.T) {
	t.Parallel()
	s, rogue, own, foreign := newSiteWithRogue(t)
	s.worker.report(protocol.RunReport{Run: foreign, Session: 111, Usage: &model.Usage{Mem: 1 << 20}})
	victim := func() string {
		got := s.root.request("GET /v1/jobs?detail=true&target=0", nil)
		got.expect(t, http.StatusOK, `"session":111`)
		return withoutTimeFields(got.body)
	}
	before := victim()
	ended := &model.Outcome{Cause: model.Exited, Code: 9}
	for _, report := range []protocol.RunReport{
		{Outcome: ended},
		{UnkillableOutcome: ended},
		{ScriptEnded: true},
		{Session: 666, Port: 666, Usage: &model.Usage{Mem: 1 << 40}},
	} {
		report.Run = foreign
		rogue.report(report)
		if victim() != before {
			t.Fatalf("%+v from another node changed\n%s\nto\n%s", report, before, victim())
		}
	}
	s.Expect("purser audit", 1, `rogue is running 0\.1, which the head has not allocated to it`)

	// The same report takes effect when the run is the node's own.
	rogue.report(protocol.RunReport{Run: own, Outcome: ended})
	s.Finish(own.Job.String(), "9")
	s.Await("0", "R")
}

func TestANodeLearnsOnlyOfItsOwnRuns(t *testing.T) {
	t.Parallel()
	s, rogue, own, foreign := newSiteWithRogue(t)
	rogue.report(protocol.RunReport{Run: foreign}, protocol.RunReport{Run: own})
	// The same user's job on another node is not this node's either.
	script := []byte("later script")
	later := firstRun(s.start(s.submit(s.desk.as("bin"), submission(string(script))), "worker"))
	s.worker.awaitDesiredState(func(o protocol.DesiredState) bool { return o.Blobs[model.HashOf(script)] != nil })
	rogue.report(protocol.RunReport{Run: own})
	// The desired state with this run is sent after any response to the false report.
	last := firstRun(s.start(s.submit(s.desk.as("bin"), submission("own script")), "rogue"))
	received := rogue.awaitDesiredState(func(desired protocol.DesiredState) bool {
		return slices.ContainsFunc(desired.Runs, func(r protocol.DesiredRun) bool { return r.Run == last })
	})
	for _, desired := range received {
		for _, run := range desired.Runs {
			if run.Run != own && run.Run != last {
				t.Errorf("the node is told of %+v", run)
			}
		}
		for _, blob := range desired.Blobs {
			if len(blob) > 0 && string(blob) != "own script" {
				t.Errorf("the node is sent %q", blob)
			}
		}
	}
	expectCode(t, rogue.fetchStageIn(foreign), model.Forbidden)
	expectCode(t, rogue.fetchStageIn(later), model.Forbidden)
	// Its own run gets as far as the list of files, which is empty.
	expectCode(t, rogue.fetchStageIn(own), model.BadValue)
}

func TestANodeActsOnlyForUsersWithAJobOnIt(t *testing.T) {
	t.Parallel()
	s, rogue, own, _ := newSiteWithRogue(t)
	const route = "GET /v1/jobs"
	rogue.as("bin").request(route, nil).expect(t, http.StatusOK, `"owner":"bin"`)
	for _, user := range []string{"daemon", "nobody", "", "0", "Root", "bin,daemon"} {
		rogue.as(user).request(route, nil).expect(t, http.StatusForbidden, "has no job")
	}
	// getent would take a number for a uid.
	s.desk.as("0").request(route, nil).expect(t, http.StatusBadRequest, "no user is called")
	s.desk.as("root").
		request("POST /v1/jobs", submission("true")).
		expect(t, http.StatusBadRequest, "root may submit only on the head")

	// A purged run gives the node no rights, although the node still holds it.
	s.Run("qdel -p " + own.Job.String())
	rogue.as("bin").request(route, nil).expect(t, http.StatusForbidden, "has no job")
	expectCode(t, rogue.fetchStageIn(own), model.Forbidden)

	s.Run("qmgr -c 'set server submit_hosts = rogue'")
	rogue.as("daemon").request(route, nil).expect(t, http.StatusOK, `"owner":"daemon"`)
	s.worker.as("bin").request(route, nil).expect(t, http.StatusForbidden, "has no job")
}

func TestANodeCannotImpersonateAHead(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	node := joinFakeHost(c, "node", "")
	login := joinFakeHost(c, "desk", "--submit")
	bare, foreign := node.withBadCertificates()
	for why, hosts := range map[string][]*fakeHost{
		"the peer is not a head":           {node, login},
		"the peer is not an enrolled host": {bare},
		"unknown authority":                {foreign},
	} {
		protocols := []protocol.Protocol{protocol.RaftProtocol, protocol.HeadProtocol, protocol.DeliverProtocol}
		for _, protocol := range protocols {
			for _, host := range hosts {
				if said := readUntilClosed(t, host.rawCaller(protocol, "").open(t, "")); said != "" {
					t.Errorf("in %s the head said %q", protocol, said)
				}
			}
		}
		c.Until(`grep -c '`+why+`' "$PURSER_SANDBOX/head.log"`, fmt.Sprintf("^%d$", len(hosts)*len(protocols)))
	}

	for _, options := range []string{"", "--submit"} {
		_, err := requestJoinAsHead(c, "usurper", c.Run("purser token "+options))
		expectCode(t, err, model.Forbidden)
	}
	// A certificate does not stand in for a token.
	application := `{"head": {"id": "abc", "name": "usurper", "address": "` + node.Head + `"}}`
	said := readUntilClosed(t, node.rawCaller(protocol.JoinProtocol, "").open(t, application))
	if !forbidden.MatchString(said) {
		t.Errorf("the head said %s", said)
	}
	c.Expect("purser heads | awk 'NR > 1 {print $1}'", 0, `\Ahead\n\z`)
}

func TestADeletedNodeIsRefused(t *testing.T) {
	t.Parallel()
	s, rogue, own, _ := newSiteWithRogue(t)
	isRefusal := func(o protocol.DesiredState) bool { return o.Refusal != "" }
	// A login node need never send a report, so the head may have no occasion to close its connection.
	s.owner.request("GET /v1/jobs", nil).expect(t, http.StatusOK, privateName)
	s.Run("qdel -p " + own.Job.String() + "; qmgr -c 'delete node rogue; delete node desk'")
	s.owner.request("GET /v1/jobs", nil).expect(t, http.StatusForbidden, "no longer enrolled")
	rogue.awaitDesiredState(isRefusal)

	// The old certificate is still valid, and has the name of the node that replaces it.
	replacement := joinFakeHost(s.Sandbox, "rogue", "")
	replacement.report()
	run := firstRun(s.start(s.submit(s.office.as("bin"), submission("true")), "rogue"))
	before := s.snapshot()
	// The head may hang up before a dial has returned, and an agent then dials again.
	var session *protocol.Session
	var err error
	harness.Poll(func() bool {
		session, err = rogue.Dial(context.Background(), []string{rogue.Head})
		return err == nil
	})
	harness.Check(t, err)
	defer session.Close()
	report := protocol.NodeReport{
		Boot: "second",
		Runs: []protocol.RunReport{{Run: run, Outcome: &model.Outcome{Cause: model.Exited}}},
	}
	_ = protocol.Send(session, report) // The head may close the connection first.
	desired, _ := protocol.Receive[protocol.DesiredState](session)
	if !isRefusal(desired) || len(desired.Runs) > 0 {
		t.Errorf("a deleted node is told %+v", desired)
	}
	if got := rogue.as("bin").request("GET /v1/jobs", nil); got.status != 0 {
		t.Errorf("a deleted node is answered %+v", got)
	}
	expectCode(t, rogue.fetchStageIn(run), model.Forbidden)
	if after := s.snapshot(); after != before {
		t.Errorf("a deleted node changed\n%s\nto\n%s", before, after)
	}
}

func TestARemovedHeadIsRefused(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	head := joinFakeHead(c, "second")
	token := api.TokenRequest{Role: model.HeadRole, Seconds: 60}
	head.request("POST /v1/tokens", token).expect(t, http.StatusOK, "purser1")
	head.request("POST /heads/past", "{}").expect(t, http.StatusOK, "(?s).")

	c.Run("purser heads remove second")
	for _, route := range []string{"POST /v1/tokens", "GET /v1/backup", "GET /v1/jobs"} {
		head.request(route, token).expect(t, http.StatusForbidden, "no longer a head")
	}
	head.request("POST /heads/past", "{}").expect(t, http.StatusOK, `\A\z`)
}
