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

// These are in the jobs of a site's owner, so that a test can tell who sees them.
const (
	privateName     = "private-name"
	privateArgument = "private-argument"
)

// startHeadOnly starts a sandbox without nodes, which accepts jobs although it cannot run them.
func startHeadOnly(t testing.TB, toml string) *harness.Sandbox {
	t.Helper()
	c := harness.Start(t, "--nodes 0", harness.NoLoginShell+toml)
	c.Run("qmgr -c 'set server refuse_unrunnable = false'")
	return c
}

// site is a cluster in which nothing happens by itself: the scheduler is off, and every host is a fake. Its users are
// accounts that every Linux has. The user daemon owns the jobs, and bin has no special rights. The user nobody is an
// operator on desk, and a manager on office and worker.
type site struct {
	*harness.Sandbox
	// desk and office are login nodes, and worker is a compute node.
	desk, office, worker *fakeHost
	// root is whoever runs the test, on the head's socket. owner is daemon on desk.
	root, owner caller
	serial      int
}

// newSite starts a site in which job 0 is running on worker.
func newSite(t *testing.T) *site {
	t.Helper()
	return newSiteWithPolicy(t, "")
}

// newSiteWithPolicy is newSite with some text for purser.toml.
func newSiteWithPolicy(t *testing.T, toml string) *site {
	t.Helper()
	c := startHeadOnly(t, toml)
	s := &site{
		Sandbox: c,
		desk:    joinFakeHost(c, "desk", "--submit"),
		office:  joinFakeHost(c, "office", "--submit"),
		worker:  joinFakeHost(c, "worker", ""),
		root:    onSocket(c, "head"),
	}
	s.owner = s.desk.as("daemon")
	c.Run(`qmgr -c 'create node spare; set server scheduling = false, resv_enable = true, ` +
		`operators = nobody@desk, managers = "nobody@office,nobody@worker"'`)
	s.worker.report()
	s.runningJob()
	return s
}

// uniqueName returns a name that has not been used.
func (s *site) uniqueName() string {
	s.serial++
	return fmt.Sprint("new", s.serial)
}

func (s *site) submit(who caller, job api.Submission) model.JobRef {
	s.T.Helper()
	return decodeReply[api.SubmitResponse](s.T, who.request("POST /v1/jobs", job)).ID
}

// queuedJob submits a job of the owner's, with private details.
func (s *site) queuedJob() model.JobRef {
	s.T.Helper()
	job := submission("private script")
	job.Name = privateName
	job.Args = []string{privateArgument}
	job.Environment = model.Environment("PRIVATE=variable\x00")
	job.Resources = []model.ResourceText{{Name: "walltime", Value: "3600"}}
	return s.submit(s.owner, job)
}

func (s *site) interactiveJob() model.JobRef {
	s.T.Helper()
	return s.submit(s.owner, api.Submission{Options: api.Options{WorkDir: "/", Interactive: true}})
}

func (s *site) start(job model.JobRef, node string) model.JobRef {
	s.T.Helper()
	s.root.request("POST /v1/jobs/run", api.RunRequest{Job: job, Nodes: []string{node}}).expect(s.T, http.StatusOK, "")
	return job
}

func (s *site) runningJob() model.JobRef {
	s.T.Helper()
	return s.start(s.queuedJob(), "worker")
}

// chargedJob returns a finished job that the account physics has paid for.
func (s *site) chargedJob() model.JobRef {
	job := submission("true")
	job.Account = "physics"
	ref := s.start(s.submit(s.owner, job), "worker")
	s.Run("qdel -p " + ref.ID.String())
	return ref
}

func (s *site) heldJob() model.JobRef {
	s.T.Helper()
	return s.apply("hold", s.queuedJob())
}

func (s *site) suspendedJob() model.JobRef {
	s.T.Helper()
	return s.apply("suspend", s.runningJob())
}

// apply has root apply an action, such as hold or delete, to a job. It returns the job.
func (s *site) apply(action string, job model.JobRef) model.JobRef {
	s.T.Helper()
	s.root.request("POST /v1/jobs/"+action, api.ControlRequest{Jobs: []model.JobRef{job}}).
		expect(s.T, http.StatusOK, `\[null\]`)
	return job
}

// reserveRequest returns a request for one core for a minute next year. No two of them overlap.
func (s *site) reserveRequest() api.ReserveRequest {
	s.serial++
	start := model.At(time.Now().AddDate(1, 0, s.serial))
	return api.ReserveRequest{
		Window:    model.Window{Start: start, End: start.Plus(60)},
		Resources: []model.ResourceText{{Name: "ncpus", Value: "1"}},
	}
}

// These match the fields that change with time alone, such as the priority of a waiting job. They are two patterns
// because one that begins with fixed text is far quicker under the race detector.
var (
	timeFields    = regexp.MustCompile(`,"(waited|elapsed|paused)":\d+`)
	priorityField = regexp.MustCompile(`"priority":\{"total":[^\]]*\]\}`)
)

// snapshot returns, as text, all that a request can change. A head that joins or leaves shows in /v1/changes.
func (s *site) snapshot() string {
	s.T.Helper()
	var all strings.Builder
	for _, path := range []string{
		"server", "queues", "nodes", "resources", "reservations", "tokens", "user-tokens", "hooks/store", "changes",
		"budgets", "jobs?detail=true&finished=none",
	} {
		got := s.root.request("GET /v1/"+path, nil)
		got.expect(s.T, http.StatusOK, "")
		all.WriteString(got.body)
	}
	// Only imported runs ended at the time zero.
	imported := s.root.request("POST /v1/report", api.ReportRequest{By: model.PerUser, To: 1})
	imported.expect(s.T, http.StatusOK, "")
	return withoutTimeFields(all.String()) + imported.body
}

func withoutTimeFields(text string) string {
	return priorityField.ReplaceAllString(timeFields.ReplaceAllString(text, ""), "")
}
