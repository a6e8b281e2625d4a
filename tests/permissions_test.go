package tests

import (
	"crypto/rand"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/protocol"
	"purser/tests/harness"
)

// roles is a set of callers.
type roles uint

const (
	asOwner roles = 1 << iota
	asOther
	asOperator
	asManager
	// asNode is root on the compute node that runs the owner's jobs.
	asNode
	asHeadRoot
	// asInPerson is added for a user on a head or a login node, without a token.
	asInPerson

	// Strangers are in no set.
	asStranger roles = 0

	managers  = asManager | asHeadRoot
	operators = asOperator | managers
	owners    = asOwner | operators
	people    = asOther | owners
	everyone  = asNode | people
)

// permission is a valid request, and the callers for whom it must succeed. All others must be refused.
type permission struct {
	route   string
	granted roles
	// changes is true if the request must change the cluster's state.
	changes bool
	// body creates whatever the request acts on, and returns the request's body.
	body func(*site) any
}

// fixedBody returns a body that needs no preparation.
func fixedBody(body any) func(*site) any { return func(*site) any { return body } }

// controlOf returns a body that applies a control request to a new job.
func controlOf(job func(*site) model.JobRef, control api.ControlRequest) func(*site) any {
	return func(s *site) any {
		control.Jobs = []model.JobRef{job(s)}
		return control
	}
}

// settingOf returns a body that gives an attribute a new value.
func settingOf(kind model.Kind, name, attribute string) func(*site) any {
	return func(s *site) any {
		return model.Change{
			Verb:  model.Set,
			Kind:  kind,
			Names: []string{name},
			Edits: []model.Edit{{Attribute: attribute, Op: model.Assign, Value: s.uniqueName()}},
		}
	}
}

// dumpWithNewQueue is a body with the cluster's own settings, and one more queue.
func dumpWithNewQueue(s *site) any {
	return api.DumpRequest{Text: s.Run("qmgr -c 'print server'") + "\ncreate queue " + s.uniqueName()}
}

var permissions = []permission{
	{"GET /v1/cluster", everyone, false, nil},
	{"GET /v1/server", everyone, false, nil},
	{"GET /v1/queues", everyone, false, nil},
	{"GET /v1/nodes", everyone, false, nil},
	{"GET /v1/resources", everyone, false, nil},
	{"GET /v1/reservations", everyone, false, nil},
	{"GET /v1/fairshare", everyone, false, nil},
	{"GET /v1/scheduler", everyone, false, nil},
	{"GET /v1/heads", everyone, false, nil},
	{"GET /v1/heads/authority", operators, false, nil},
	{"GET /v1/overview", everyone, false, nil},
	{"GET /v1/nodes/map", everyone, false, nil},
	{"GET /v1/timeline", everyone, false, nil},
	{"GET /v1/trends", everyone, false, nil},
	{"GET /v1/openapi.json", everyone, false, nil},
	{"GET /v1/me", everyone, false, nil},
	{"GET /v1/web", everyone, false, nil},
	{"GET /v1/user-tokens", everyone, false, nil},
	{"GET /v1/audit", operators | asNode, false, nil},
	{"GET /v1/hooks", operators | asNode, false, nil},
	{"GET /v1/hooks/store", operators, false, nil},
	{"GET /v1/changes", operators, false, nil},
	{"GET /v1/policy", operators, false, nil},
	{"GET /v1/policy/files", asHeadRoot, false, nil},
	{"GET /v1/tokens", managers, false, nil},
	{"GET /v1/backup", asHeadRoot, false, nil},

	{"GET /v1/jobs?detail=true&finished=all", everyone, false, nil},
	{"GET /v1/jobs?detail=true&target=0", owners | asNode, false, nil},
	{"GET /v1/jobs/search?reasons=true", everyone, false, nil},
	{"GET /v1/jobs/search?user=daemon", owners | asNode, false, nil},
	{"GET /v1/jobs/failed", everyone, false, nil},
	{"GET /v1/events?after=1-0", everyone, false, nil},
	{"GET /v1/events?user=daemon", owners | asNode, false, nil},
	{"POST /v1/jobs/list", everyone, false, fixedBody("detail=true&user=daemon")},
	{"POST /v1/jobs/list", owners | asNode, false, fixedBody("detail=true&target=0")},
	{"POST /v1/jobs/wait", owners | asNode, false, func(s *site) any {
		return api.WaitRequest{Job: s.apply("delete", s.queuedJob())}
	}},
	{"POST /v1/jobs/wait", asOwner, false, func(s *site) any {
		return api.WaitRequest{Job: s.apply("delete", s.interactiveJob()), Attach: true}
	}},
	{"POST /v1/why", owners | asNode, false, func(s *site) any { return api.WhyRequest{Job: new(s.queuedJob())} }},
	{"POST /v1/why", people, false, fixedBody(api.WhyRequest{Submission: new(submission("true"))})},
	{"POST /v1/openings", everyone, false, fixedBody(api.AvailabilityRequest{})},
	{"POST /v1/report", everyone, false, fixedBody(api.ReportRequest{By: model.PerUser, To: 1 << 45})},
	{"POST /v1/report", owners | asNode, false, func(*site) any {
		return api.ReportRequest{By: model.PerUser, To: 1 << 45, User: "daemon"}
	}},
	{"POST /v1/profile", managers, false, fixedBody(api.ProfileRequest{})},

	{"POST /v1/jobs", people, true, fixedBody(submission("true"))},
	{"POST /v1/jobs", asOwner, true, fixedBody(api.Submission{Options: api.Options{WorkDir: "/"}, User: "daemon"})},
	{"POST /v1/jobs/batch", people, true, fixedBody(api.BatchRequest{Jobs: []api.Submission{submission("true")}})},
	{"POST /v1/jobs/delete", owners, true, controlOf((*site).runningJob, api.ControlRequest{})},
	{"POST /v1/jobs/delete", owners, true, controlOf((*site).runningJob, api.ControlRequest{Kill: true})},
	{"POST /v1/jobs/delete", operators, true, controlOf((*site).runningJob, api.ControlRequest{Force: true})},
	{"POST /v1/jobs/hold", owners, true, controlOf((*site).queuedJob, api.ControlRequest{})},
	{"POST /v1/jobs/hold", operators, true, controlOf((*site).queuedJob, api.ControlRequest{Holds: model.SystemHold})},
	{"POST /v1/jobs/release", owners, true, controlOf((*site).heldJob, api.ControlRequest{})},
	{"POST /v1/jobs/signal", owners, true, controlOf((*site).runningJob, api.ControlRequest{Signal: 10})},
	{"POST /v1/jobs/message", owners, true, controlOf((*site).runningJob, api.ControlRequest{
		Message: "hello",
		Streams: []model.Stream{model.Stderr},
	})},
	{"POST /v1/jobs/suspend", operators, true, controlOf((*site).runningJob, api.ControlRequest{})},
	{"POST /v1/jobs/resume", operators, true, controlOf((*site).suspendedJob, api.ControlRequest{})},
	{"POST /v1/jobs/rerun", operators, true, controlOf((*site).runningJob, api.ControlRequest{})},
	{"POST /v1/jobs/run", operators, true, func(s *site) any { return api.RunRequest{Job: s.queuedJob()} }},
	{"POST /v1/jobs/retry", owners, true, func(s *site) any {
		return api.RetryRequest{Jobs: []model.JobRef{s.retryableJob()}}
	}},
	{"POST /v1/jobs/order", owners, true, func(s *site) any {
		return api.OrderRequest{Jobs: [2]model.JobRef{s.queuedJob(), s.queuedJob()}}
	}},
	{"POST /v1/jobs/alter", owners, true, func(s *site) any {
		return api.Alteration{Job: s.queuedJob(), Name: new("renamed")}
	}},
	{"POST /v1/jobs/alter", operators, true, func(s *site) any {
		return api.Alteration{Job: s.queuedJob(), Comment: new("noted")}
	}},
	{"POST /v1/jobs/alter", asOwner | managers, true, func(s *site) any {
		return api.Alteration{Job: s.queuedJob(), Variables: model.Environment("A=b\x00")}
	}},

	{"POST /v1/reservations", people, true, func(s *site) any { return s.reserveRequest() }},
	{"POST /v1/reservations", managers, true, func(s *site) any {
		return api.ReserveRequest{Window: s.reserveRequest().Window, Nodes: []string{"worker"}}
	}},
	{"POST /v1/reservations/delete", owners, true, func(s *site) any {
		return api.UnreserveRequest{
			ID: decodeReply[api.ReserveResponse](s.T, s.owner.request("POST /v1/reservations", s.reserveRequest())).ID,
		}
	}},

	{"GET /v1/budgets", everyone, false, nil},
	{"GET /v1/budgets?account=physics", owners, false, nil},
	{"GET /v1/budgets/statement?account=physics&charges=true", owners, false, nil},
	{"POST /v1/budgets/grant", managers, true, fixedBody(api.GrantRequest{Account: "physics", Amount: 1})},
	{"POST /v1/budgets/transfer", asOwner | managers, true,
		fixedBody(api.TransferRequest{From: "physics", To: "optics", Amount: 1})},
	{"POST /v1/budgets/transfer", managers, true,
		fixedBody(api.TransferRequest{From: "physics", To: "art", Amount: 1})},
	{"POST /v1/budgets/revoke", managers, true, func(s *site) any {
		reply := s.root.request("POST /v1/budgets/grant", api.GrantRequest{Account: "physics", Amount: 1})
		return api.RevokeGrantRequest{Grant: decodeReply[api.BudgetChange](s.T, reply).Entries[0].Number}
	}},
	{"POST /v1/budgets/refund", managers, true, func(s *site) any { return api.RefundRequest{Job: s.chargedJob()} }},

	{"POST /v1/hooks/test", people, false, fixedBody(api.HookTest{Submission: new(submission("true"))})},
	{"POST /v1/hooks/test", managers, false, func(*site) any {
		return api.HookTest{Submission: new(submission("true")), Set: &model.HookSet{}}
	}},
	{"POST /v1/hooks/test", managers, false, fixedBody(api.HookTest{Event: model.OnPeriodic})},
	{"POST /v1/hooks/test", asOwner | managers, false,
		fixedBody(api.HookTest{Submission: new(submission("true")), User: "daemon"})},
	{"POST /v1/hooks/node/store", asNode, false, fixedBody(api.NodeStoreRead{Key: "key"})},
	{"POST /v1/hooks/node/script", asNode, false, fixedBody(api.NodeScriptRead{Job: model.PlainID(0)})},
	{"POST /v1/hooks/node/drain", asNode, true, fixedBody(api.NodeDrain{By: "hooks/a.lua:1", Reason: "broken"})},
	{"POST /v1/hooks/node/drain", asNode, true, fixedBody(api.NodeDrain{By: "hooks/a.lua:1", Resume: true})},
	{"POST /v1/policy/files", asHeadRoot, true, func(s *site) any {
		notes := model.HookSet{Files: []model.HookFile{{Name: "notes.txt", Data: []byte(s.uniqueName())}}}
		return api.SitePolicy{Dialect: model.Torque, Hooks: notes}
	}},
	// This undoes the request above.
	{"POST /v1/policy/rollback", asHeadRoot, true, fixedBody(api.RollbackRequest{Version: 1})},
	{"POST /v1/hooks/replay", managers, false, fixedBody(api.HookTest{})},
	{"POST /v1/hooks/store", managers, true, func(s *site) any {
		return model.StoreWrite{Key: s.uniqueName(), Value: model.StoreValue{Kind: model.NumberValue, Number: 1}}
	}},

	{"POST /v1/settings", managers, true, settingOf(model.ServerKind, "head", "acl_hosts")},
	{"POST /v1/settings", managers, true, settingOf(model.NodeKind, "worker", "properties")},
	{"POST /v1/settings", operators, true, settingOf(model.QueueKind, "batch", "comment")},
	{"POST /v1/settings", operators, true, settingOf(model.NodeKind, "spare", "note")},
	{"POST /v1/settings", operators | asNode, true, settingOf(model.NodeKind, "worker", "note")},
	{"POST /v1/import", managers, true, func(s *site) any {
		return api.Import{
			Changes: []model.Change{{Verb: model.Create, Kind: model.QueueKind, Names: []string{s.uniqueName()}}},
		}
	}},
	{"POST /v1/import/runs", managers, true, func(s *site) any {
		run := api.ImportedRun{Job: s.uniqueName(), User: "ann", Nodes: []api.ImportedNode{{Node: "n1", Cores: 1}}}
		return api.ImportRuns{Runs: []api.ImportedRun{run}}
	}},
	{"POST /v1/config/diff", operators, false, dumpWithNewQueue},
	{"POST /v1/config/apply", managers, true, dumpWithNewQueue},
	{"GET /v1/bans", everyone, false, nil},
	{"POST /v1/bans", operators, true, func(s *site) any {
		return api.BanRequest{User: "mail", Reason: s.uniqueName()}
	}},
	{"POST /v1/bans/lift", operators, true, func(s *site) any {
		s.Run("purser ban mail")
		return api.LiftBanRequest{User: "mail"}
	}},
	{"POST /v1/nodes/reboot", managers, true, fixedBody(api.RebootRequest{Nodes: []string{"worker"}})},
	{"POST /v1/tokens", managers, true, fixedBody(api.TokenRequest{Role: model.SubmitRole, Seconds: 3600})},
	{"POST /v1/tokens", asHeadRoot, true, fixedBody(api.TokenRequest{Role: model.HeadRole, Seconds: 3600})},
	{"POST /v1/tokens/revoke", managers, true, func(s *site) any {
		return api.RevokeRequest{Token: s.Run("purser token")}
	}},
	{"POST /v1/user-tokens", asInPerson, true, fixedBody(api.UserTokenRequest{})},
	{"POST /v1/user-tokens/revoke", asOwner | managers, true, func(s *site) any {
		return api.RevokeRequest{Token: s.owner.newToken(s.T)}
	}},
	{"POST /v1/web/link", asInPerson, true, fixedBody("{}")},
	{"POST /v1/web/session", 0, true, fixedBody("{}")},
	{"POST /v1/hosts", asHeadRoot, true, func(s *site) any {
		enrolment, err := s.worker.Enrolment("head")
		harness.Check(s.T, err)
		return enrolment
	}},
	{"POST /v1/heads/remove", managers, true, func(s *site) any {
		name := s.uniqueName()
		joinFakeHead(s.Sandbox, name)
		return api.RemoveHeadRequest{Name: name}
	}},
	{stopRoute, operators, false, fixedBody("{}")},
	// This comes last, because the fake hosts do not follow a new authority.
	{"POST /v1/heads/rotate", asHeadRoot, true, func(s *site) any {
		s.Run(`for name in $(purser heads | awk '$3 == "down" {print $1}'); do purser heads remove $name; done`)
		return "{}"
	}},
}

// accountsOfOwner makes the owner the one member and the leader of an account. Jobs need no account.
const accountsOfOwner = `
[scheduler]
budgets.at_zero = "run"
price.ncpus = 3600
[scheduler.accounts]
physics = { users = ["daemon"], leaders = ["daemon"] }
optics = { parent = "physics" }
art = {}
`

const stopRoute = "POST /v1/server/stop"

func TestEveryRouteHasItsPermissions(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("../core/head/httpapi/routes.go")
	harness.Check(t, err)
	var served, tried []string
	for _, match := range regexp.MustCompile(`"((?:[A-Z]+ )?/[^"]*)"`).FindAllSubmatch(source, -1) {
		served = append(served, string(match[1]))
	}
	for _, p := range permissions {
		route, _, _ := strings.Cut(p.route, "?")
		tried = append(tried, route)
	}
	slices.Sort(served)
	slices.Sort(tried)
	if !slices.Equal(served, slices.Compact(slices.Clone(tried))) {
		t.Errorf("the server has\n%q\nand the table of permissions\n%q", served, slices.Compact(tried))
	}
}

// actor is one kind of caller, with the roles that it has.
type actor struct {
	name string
	role roles
	caller
	// disconnected is true if the head must close the connection without an answer.
	disconnected bool
}

func (s *site) actors() []actor {
	bare, foreign := s.office.withBadCertificates()
	web := onWeb(s.Sandbox, "head", "")
	return []actor{
		{"the owner", asOwner | asInPerson, s.owner, false},
		{"the owner, on the job's node", asOwner, s.worker.as("daemon"), false},
		{"another user", asOther | asInPerson, s.desk.as("bin"), false},
		{"an operator", asOperator | asInPerson, s.desk.as("nobody"), false},
		{"a manager", asManager | asInPerson, s.office.as("nobody"), false},
		{"root on a node", asNode, s.worker.as("root"), false},
		{"root on the head", asHeadRoot | asInPerson, s.root, false},
		{"the owner's token", asOwner, web.withToken(s.owner.newToken(s.T)), false},
		{"another user's token", asOther, web.withToken(s.desk.as("bin").newToken(s.T)), false},
		{"an operator's token", asOperator, web.withToken(s.desk.as("nobody").newToken(s.T)), false},
		{"the token of root on the head", asManager, web.withToken(s.root.newToken(s.T)), false},
		{"a request with no token", asStranger, web, false},
		{"a token that was made up", asStranger, web.withToken("purser_" + rand.Text()), false},
		{"a token for hosts", asStranger, web.withToken(s.Run("purser token")), false},
		{"a manager, on a node that may not vouch for them", asStranger, s.worker.as("nobody"), false},
		{"a host with no certificate", asStranger, bare.as("nobody"), true},
		{"a host of another cluster", asStranger, foreign.as("nobody"), true},
		{"a head with no certificate", asStranger, bare.rawCaller(protocol.HeadProtocol, "root"), true},
		{"a node that poses as a head", asStranger, s.worker.rawCaller(protocol.HeadProtocol, "root"), true},
	}
}

// A listing or an action on jobs has the status 200 even if it is refused, with the refusal of each job in its body.
var (
	anyRefusal = regexp.MustCompile(`"code":"|"denied":"`)
	forbidden  = regexp.MustCompile(`"code":"(forbidden|bad_user|bad_token)"`)
)

func TestEachRouteServesOnlyThoseWithPermission(t *testing.T) {
	t.Parallel()
	s := newSiteWithPolicy(t, accountsOfOwner)
	s.Run("purser budget grant physics 1000")
	actors := s.actors()
	contract := newContract(t, s.root)
	for _, p := range permissions {
		prepare := func() (body any) {
			if p.body != nil {
				body = p.body(s)
			}
			return body
		}
		body := prepare()
		before := s.snapshot()
		for _, a := range actors {
			if a.role&p.granted != 0 {
				continue
			}
			got := a.request(p.route, body)
			if a.disconnected && got.status != 0 || !a.disconnected && !forbidden.MatchString(got.body) {
				t.Errorf("%s %+v: %s is not refused: %d %.300s", p.route, body, a.name, got.status, got.body)
			}
			a.checkPrivacy(t, p.route, got)
		}
		if after := s.snapshot(); after != before {
			t.Fatalf("%s %+v: a refusal changed\n%s\nto\n%s", p.route, body, before, after)
		}
		for _, a := range actors {
			if a.role&p.granted == 0 {
				continue
			}
			got := a.request(p.route, body)
			if got.status != http.StatusOK || anyRefusal.MatchString(got.body) {
				t.Errorf("%s %+v: %s is refused: %d %.300s", p.route, body, a.name, got.status, got.body)
			}
			a.checkPrivacy(t, p.route, got)
			contract.check(p.route, body, got)
			if p.route == stopRoute {
				harness.AwaitDeath(t, s.Daemon("head"))
				s.Restart("head")
			} else if changed := s.snapshot() != before; changed != p.changes {
				t.Errorf("%s %+v: for %s, a change is %t", p.route, body, a.name, changed)
			} else if changed {
				body = prepare()
				before = s.snapshot()
			}
		}
	}
}

// checkPrivacy checks that a reply shows the private details of the owner's jobs only to those who may see them.
func (a actor) checkPrivacy(t *testing.T, route string, got reply) {
	t.Helper()
	if route == "GET /v1/openapi.json" {
		return // It has the names of fields, and is the same on every cluster.
	}
	for secret, readers := range map[string]roles{
		privateName:     owners | asNode,
		privateArgument: asOwner | managers,
		`"environment"`: asOwner | managers,
	} {
		has := strings.Contains(got.body, secret)
		may := a.role&readers != 0
		// The other user's own jobs have environments, but are submitted after the listings.
		if has && !may || !has && may && strings.HasSuffix(route, "target=0") {
			t.Errorf("%s: that %s sees %s is %t: %.300s", route, a.name, secret, has, got.body)
		}
	}
}
