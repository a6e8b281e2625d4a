package tests

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"purser/core/api"
	"purser/core/carry"
	"purser/core/link"
	"purser/core/model"
	"purser/tests/harness"
)

func firstRun(job model.JobRef) model.RunID { return model.RunID{Job: job.ID, Number: 1} }

// withRogue adds a node that runs a job of bin's. The site's first job, daemon's, runs on the other.
func withRogue(t *testing.T) (s *site, rogue *played, own, foreign model.RunID) {
	t.Helper()
	s = newSite(t)
	rogue = play(s.Sandbox, "rogue", "")
	rogue.report()
	return s, rogue, firstRun(s.start(s.submit(s.desk.as("bin"), submission("own script")), "rogue")), model.RunID{Job: model.PlainID(0), Number: 1}
}

// fetch asks for a run's first file to stage in.
func (p *played) fetch(run model.RunID) error {
	raw, err := p.DialCarry(context.Background())
	harness.Check(p.c.T, err)
	conn := carry.NewConn(raw)
	defer conn.Close()
	harness.Check(p.c.T, carry.Tell(conn, carry.Item{Run: run, Kind: carry.StageIn}))
	return conn.AwaitVerdict()
}

func expectCode(t *testing.T, err error, code model.Code) {
	t.Helper()
	if !model.HasCode(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func TestANodeSpeaksOnlyForItsOwnRuns(t *testing.T) {
	t.Parallel()
	s, rogue, own, foreign := withRogue(t)
	s.worker.report(link.RunReport{Run: foreign, Session: 111, Usage: &model.Usage{Mem: 1 << 20}})
	victim := func() string {
		got := s.root.ask("GET /v1/jobs?detail=true&target=0", nil)
		got.expect(t, http.StatusOK, `"session":111`)
		return withoutDrift(got.body)
	}
	before, ended := victim(), &model.Outcome{Cause: model.Exited, Code: 9}
	for _, lie := range []link.RunReport{{Outcome: ended}, {Stuck: ended}, {WindingUp: true}, {Session: 666, Port: 666, Usage: &model.Usage{Mem: 1 << 40}}} {
		lie.Run = foreign
		if rogue.report(lie); victim() != before {
			t.Fatalf("%+v from another node changed\n%s\nto\n%s", lie, before, victim())
		}
	}
	s.Expect("purser audit", 1, `rogue runs 0\.1, which is not in the ledger`)

	// The same words count when the run is its own.
	rogue.report(link.RunReport{Run: own, Outcome: ended})
	s.Finish(own.Job.String(), "9")
	s.Await("0", "R")
}

func TestANodeLearnsOnlyOfItsOwnRuns(t *testing.T) {
	t.Parallel()
	s, rogue, own, foreign := withRogue(t)
	rogue.report(link.RunReport{Run: foreign}, link.RunReport{Run: own})
	// The same user's job on another node is not this node's either.
	script := []byte("later script")
	later := firstRun(s.start(s.submit(s.desk.as("bin"), submission(string(script))), "worker"))
	s.worker.told(func(o link.Orders) bool { return o.Blobs[model.HashOf(script)] != nil })
	rogue.report(link.RunReport{Run: own})
	// Orders for this run come after any answer to the false claim.
	last := firstRun(s.start(s.submit(s.desk.as("bin"), submission("own script")), "rogue"))
	for _, orders := range rogue.told(func(o link.Orders) bool {
		return slices.ContainsFunc(o.Runs, func(r link.Order) bool { return r.Run == last })
	}) {
		for _, order := range orders.Runs {
			if order.Run != own && order.Run != last {
				t.Errorf("the node is told of %+v", order)
			}
		}
		for _, blob := range orders.Blobs {
			if len(blob) > 0 && string(blob) != "own script" {
				t.Errorf("the node is sent %q", blob)
			}
		}
	}
	expectCode(t, rogue.fetch(foreign), model.Forbidden)
	expectCode(t, rogue.fetch(later), model.Forbidden)
	// Its own run gets as far as the list of files, which is empty.
	expectCode(t, rogue.fetch(own), model.BadValue)
}

func TestANodeVouchesOnlyForUsersWithAJobOnIt(t *testing.T) {
	t.Parallel()
	s, rogue, own, _ := withRogue(t)
	const route = "GET /v1/jobs"
	rogue.as("bin").ask(route, nil).expect(t, http.StatusOK, `"owner":"bin"`)
	for _, user := range []string{"daemon", "nobody", "", "0", "Root", "bin,daemon"} {
		rogue.as(user).ask(route, nil).expect(t, http.StatusForbidden, "has no job")
	}
	// getent would take a number for a uid.
	s.desk.as("0").ask(route, nil).expect(t, http.StatusBadRequest, "no user is called")
	s.desk.as("root").ask("POST /v1/jobs", submission("true")).expect(t, http.StatusBadRequest, "root may submit only on the head")

	// A run that the head has given up counts no longer, though the node still holds it.
	s.Run("qdel -p " + own.Job.String())
	rogue.as("bin").ask(route, nil).expect(t, http.StatusForbidden, "has no job")
	expectCode(t, rogue.fetch(own), model.Forbidden)

	s.Run("qmgr -c 'set server submit_hosts = rogue'")
	rogue.as("daemon").ask(route, nil).expect(t, http.StatusOK, `"owner":"daemon"`)
	s.worker.as("bin").ask(route, nil).expect(t, http.StatusForbidden, "has no job")
}

func TestANodeCannotPassForAHead(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	node, login := play(c, "node", ""), play(c, "desk", "--submit")
	bare, foreign := node.doubles()
	for why, hosts := range map[string][]*played{"the peer is not a head": {node, login}, "the peer is not an enrolled host": {bare}, "unknown authority": {foreign}} {
		protocols := []link.Protocol{link.RaftProtocol, link.HeadProtocol, link.DeliverProtocol}
		for _, protocol := range protocols {
			for _, host := range hosts {
				if said := untilHangUp(t, host.speaking(protocol, "").begin(t, "")); said != "" {
					t.Errorf("in %s the head said %q", protocol, said)
				}
			}
		}
		c.Until(`grep -c '`+why+`' "$PURSER_SANDBOX/head.log"`, fmt.Sprintf("^%d$", len(hosts)*len(protocols)))
	}

	for _, options := range []string{"", "--submit"} {
		_, err := applyAsHead(c, "usurper", c.Run("purser token "+options))
		expectCode(t, err, model.Forbidden)
	}
	// A certificate does not stand in for a token.
	application := `{"head": {"id": "abc", "name": "usurper", "address": "` + node.Head + `"}}`
	if said := untilHangUp(t, node.speaking(link.JoinProtocol, "").begin(t, application)); !forbidden.MatchString(said) {
		t.Errorf("the head said %s", said)
	}
	c.Expect("purser heads | awk 'NR > 1 {print $1}'", 0, `\Ahead\n\z`)
}

func TestADeletedNodeIsShutOut(t *testing.T) {
	t.Parallel()
	s, rogue, own, _ := withRogue(t)
	isRefusal := func(o link.Orders) bool { return o.Refusal != "" }
	// A login node need never report, and so may never be hung up on.
	s.owner.ask("GET /v1/jobs", nil).expect(t, http.StatusOK, privateName)
	s.Run("qdel -p " + own.Job.String() + "; qmgr -c 'delete node rogue; delete node desk'")
	s.owner.ask("GET /v1/jobs", nil).expect(t, http.StatusForbidden, "no longer enrolled")
	rogue.told(isRefusal)

	// The old certificate is still valid, and has the name of the node that replaces it.
	heir := play(s.Sandbox, "rogue", "")
	heir.report()
	run := firstRun(s.start(s.submit(s.office.as("bin"), submission("true")), "rogue"))
	before := s.look()
	// The head may hang up before a dial has returned, and an agent then dials again.
	var session *link.Session
	var err error
	harness.Poll(func() bool {
		session, err = rogue.Dial(context.Background(), []string{rogue.Head})
		return err == nil
	})
	harness.Check(t, err)
	defer session.Close()
	_ = link.Send(session, link.Report{Boot: "second", Runs: []link.RunReport{{Run: run, Outcome: &model.Outcome{Cause: model.Exited}}}}) // It may be cut off first.
	if orders, _ := link.Receive[link.Orders](session); !isRefusal(orders) || len(orders.Runs) > 0 {
		t.Errorf("a deleted node is told %+v", orders)
	}
	if got := rogue.as("bin").ask("GET /v1/jobs", nil); got.status != 0 {
		t.Errorf("a deleted node is answered %+v", got)
	}
	expectCode(t, rogue.fetch(run), model.Forbidden)
	if after := s.look(); after != before {
		t.Errorf("a deleted node changed\n%s\nto\n%s", before, after)
	}
}

func TestARemovedHeadIsShutOut(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	head, token := playHead(c, "second"), api.TokenRequest{Role: model.HeadRole, Seconds: 60}
	head.ask("POST /v1/tokens", token).expect(t, http.StatusOK, "purser1")
	head.ask("POST /heads/past", "{}").expect(t, http.StatusOK, "(?s).")

	c.Run("purser heads remove second")
	for _, route := range []string{"POST /v1/tokens", "GET /v1/backup", "GET /v1/jobs"} {
		head.ask(route, token).expect(t, http.StatusForbidden, "a head no longer")
	}
	head.ask("POST /heads/past", "{}").expect(t, http.StatusOK, `\A\z`)
}
