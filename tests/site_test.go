package tests

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

const (
	privateName     = "private-name"
	privateArgument = "private-argument"
)

// headAlone takes jobs, and has nowhere to run them.
func headAlone(t testing.TB, toml string) *harness.Sandbox {
	t.Helper()
	c := harness.Start(t, "--nodes 0", harness.Quick+toml)
	c.Run("qmgr -c 'set server refuse_unrunnable = false'")
	return c
}

// site is a cluster in which nothing happens by itself: the scheduler is off, and the test plays every host.
// Its users are the accounts that every Linux has. daemon owns the jobs, and nobody's rights depend on the host.
type site struct {
	*harness.Sandbox
	desk, office, worker *played
	root, owner          caller
	serial               int
}

func newSite(t *testing.T) *site {
	t.Helper()
	c := headAlone(t, "")
	s := &site{Sandbox: c, desk: play(c, "desk", "--submit"), office: play(c, "office", "--submit"), worker: play(c, "worker", ""), root: onSocket(c, "head")}
	s.owner = s.desk.as("daemon")
	c.Run(`qmgr -c 'create node spare; set server scheduling = false, resv_enable = true, operators = nobody@desk, managers = "nobody@office,nobody@worker"'`)
	s.worker.report()
	s.running()
	return s
}

func (s *site) fresh() string {
	s.serial++
	return fmt.Sprint("new", s.serial)
}

func (s *site) submit(who caller, job api.Submission) model.JobRef {
	s.T.Helper()
	return decoded[api.Submitted](s.T, who.ask("POST /v1/jobs", job)).ID
}

func (s *site) queued() model.JobRef {
	s.T.Helper()
	job := submission("private script")
	job.Name, job.Args, job.Environment = privateName, []string{privateArgument}, model.Environment("PRIVATE=variable\x00")
	job.Resources = []model.ResourceText{{Name: "walltime", Value: "3600"}}
	return s.submit(s.owner, job)
}

func (s *site) interactive() model.JobRef {
	s.T.Helper()
	return s.submit(s.owner, api.Submission{Options: model.Options{WorkDir: "/", Interactive: true}})
}

func (s *site) start(job model.JobRef, node string) model.JobRef {
	s.T.Helper()
	s.root.ask("POST /v1/jobs/run", api.Run{Job: job, Nodes: []string{node}}).expect(s.T, http.StatusOK, "")
	return job
}

func (s *site) running() model.JobRef {
	s.T.Helper()
	return s.start(s.queued(), "worker")
}

func (s *site) after(action string, job model.JobRef) model.JobRef {
	s.T.Helper()
	s.root.ask("POST /v1/jobs/"+action, api.Control{Jobs: []model.JobRef{job}}).expect(s.T, http.StatusOK, `\[null\]`)
	return job
}

// booking is a core for a minute of its own, next year.
func (s *site) booking() api.Reserve {
	s.serial++
	start := model.At(time.Now().AddDate(1, 0, s.serial))
	return api.Reserve{Window: model.Window{Start: start, End: start.Plus(60)}, Resources: []model.ResourceText{{Name: "ncpus", Value: "1"}}}
}

// These change with no request. A priority rises as its job waits.
// They are apart because a pattern that begins with fixed text is far quicker under the race detector.
var (
	driftingTimes    = regexp.MustCompile(`,"(waited|elapsed|paused)":\d+`)
	driftingPriority = regexp.MustCompile(`"priority":\{"total":[^\]]*\]\}`)
)

// look is all that a request can change. A head that joins or leaves is in the record of changes.
func (s *site) look() string {
	s.T.Helper()
	var all strings.Builder
	for _, path := range []string{"server", "queues", "nodes", "resources", "reservations", "tokens", "user-tokens", "hooks/store", "changes", "jobs?detail=true&finished=none"} {
		got := s.root.ask("GET /v1/"+path, nil)
		got.expect(s.T, http.StatusOK, "")
		all.WriteString(got.body)
	}
	return withoutDrift(all.String())
}

func withoutDrift(text string) string {
	return driftingPriority.ReplaceAllString(driftingTimes.ReplaceAllString(text, ""), "")
}
