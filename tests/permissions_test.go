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
	"purser/core/link"
	"purser/core/model"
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

// permission is a request that is valid, and those who get it granted.
type permission struct {
	route   string
	granted roles
	// changes is true if the site must look different afterwards.
	changes bool
	// body first makes whatever the request acts on.
	body func(*site) any
}

func fixed(body any) func(*site) any { return func(*site) any { return body } }

func acting(job func(*site) model.JobRef, control api.Control) func(*site) any {
	return func(s *site) any {
		control.Jobs = []model.JobRef{job(s)}
		return control
	}
}

func setting(kind model.Kind, name, attribute string) func(*site) any {
	return func(s *site) any {
		return model.Change{Verb: model.Set, Kind: kind, Names: []string{name}, Edits: []model.Edit{{Attribute: attribute, Op: model.Assign, Value: s.fresh()}}}
	}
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
	{"GET /v1/tokens", managers, false, nil},
	{"GET /v1/backup", asHeadRoot, false, nil},

	{"GET /v1/jobs?detail=true&finished=all", everyone, false, nil},
	{"GET /v1/jobs?detail=true&target=0", owners | asNode, false, nil},
	{"GET /v1/jobs/search?reasons=true", everyone, false, nil},
	{"GET /v1/jobs/search?user=daemon", owners | asNode, false, nil},
	{"GET /v1/events?after=1-0", everyone, false, nil},
	{"GET /v1/events?user=daemon", owners | asNode, false, nil},
	{"POST /v1/jobs/list", everyone, false, fixed("detail=true&user=daemon")},
	{"POST /v1/jobs/list", owners | asNode, false, fixed("detail=true&target=0")},
	{"POST /v1/jobs/wait", owners | asNode, false, func(s *site) any { return api.Wait{Job: s.after("delete", s.queued())} }},
	{"POST /v1/jobs/wait", asOwner, false, func(s *site) any { return api.Wait{Job: s.after("delete", s.interactive()), Attach: true} }},
	{"POST /v1/why", owners | asNode, false, func(s *site) any { return api.Question{Job: new(s.queued())} }},
	{"POST /v1/why", people, false, fixed(api.Question{Submission: new(submission("true"))})},
	{"POST /v1/openings", everyone, false, fixed(api.Openings{})},
	{"POST /v1/report", everyone, false, fixed(api.Report{By: model.PerUser, To: 1 << 45})},
	{"POST /v1/report", owners | asNode, false, fixed(api.Report{By: model.PerUser, To: 1 << 45, User: "daemon"})},
	{"POST /v1/profile", managers, false, fixed(api.Profiling{})},

	{"POST /v1/jobs", people, true, fixed(submission("true"))},
	{"POST /v1/jobs", asOwner, true, fixed(api.Submission{Options: model.Options{WorkDir: "/"}, User: "daemon"})},
	{"POST /v1/jobs/batch", people, true, fixed(api.Batch{Jobs: []api.Submission{submission("true")}})},
	{"POST /v1/jobs/delete", owners, true, acting((*site).running, api.Control{})},
	{"POST /v1/jobs/delete", owners, true, acting((*site).running, api.Control{Kill: true})},
	{"POST /v1/jobs/delete", operators, true, acting((*site).running, api.Control{Force: true})},
	{"POST /v1/jobs/hold", owners, true, acting((*site).queued, api.Control{})},
	{"POST /v1/jobs/hold", operators, true, acting((*site).queued, api.Control{Holds: model.SystemHold})},
	{"POST /v1/jobs/release", owners, true, acting(func(s *site) model.JobRef { return s.after("hold", s.queued()) }, api.Control{})},
	{"POST /v1/jobs/signal", owners, true, acting((*site).running, api.Control{Signal: 10})},
	{"POST /v1/jobs/message", owners, true, acting((*site).running, api.Control{Message: "hello", Streams: []model.Stream{model.Stderr}})},
	{"POST /v1/jobs/suspend", operators, true, acting((*site).running, api.Control{})},
	{"POST /v1/jobs/resume", operators, true, acting(func(s *site) model.JobRef { return s.after("suspend", s.running()) }, api.Control{})},
	{"POST /v1/jobs/rerun", operators, true, acting((*site).running, api.Control{})},
	{"POST /v1/jobs/run", operators, true, func(s *site) any { return api.Run{Job: s.queued()} }},
	{"POST /v1/jobs/order", owners, true, func(s *site) any { return api.Order{Jobs: [2]model.JobRef{s.queued(), s.queued()}} }},
	{"POST /v1/jobs/alter", owners, true, func(s *site) any { return api.Alteration{Job: s.queued(), Name: new("renamed")} }},
	{"POST /v1/jobs/alter", operators, true, func(s *site) any { return api.Alteration{Job: s.queued(), Comment: new("noted")} }},
	{"POST /v1/jobs/alter", asOwner | managers, true, func(s *site) any { return api.Alteration{Job: s.queued(), Variables: model.Environment("A=b\x00")} }},

	{"POST /v1/reservations", people, true, func(s *site) any { return s.booking() }},
	{"POST /v1/reservations", managers, true, func(s *site) any { return api.Reserve{Window: s.booking().Window, Nodes: []string{"worker"}} }},
	{"POST /v1/reservations/delete", owners, true, func(s *site) any {
		return api.Unreserve{ID: decoded[api.Reserved](s.T, s.owner.ask("POST /v1/reservations", s.booking())).ID}
	}},

	{"POST /v1/hooks/test", everyone, false, fixed(api.HookTest{Submission: new(submission("true"))})},
	{"POST /v1/hooks/test", managers, false, fixed(api.HookTest{Submission: new(submission("true")), Set: &model.HookSet{}})},
	{"POST /v1/hooks/replay", managers, false, fixed(api.HookTest{})},
	{"POST /v1/hooks/store", managers, true, func(s *site) any {
		return model.StoreWrite{Key: s.fresh(), Value: model.Datum{Kind: model.NumberDatum, Number: 1}}
	}},

	{"POST /v1/settings", managers, true, setting(model.ServerKind, "head", "acl_hosts")},
	{"POST /v1/settings", managers, true, setting(model.NodeKind, "worker", "properties")},
	{"POST /v1/settings", operators, true, setting(model.QueueKind, "batch", "comment")},
	{"POST /v1/settings", operators, true, setting(model.NodeKind, "spare", "note")},
	{"POST /v1/settings", operators | asNode, true, setting(model.NodeKind, "worker", "note")},
	{"POST /v1/import", managers, true, func(s *site) any {
		return api.Import{Changes: []model.Change{{Verb: model.Create, Kind: model.QueueKind, Names: []string{s.fresh()}}}}
	}},
	{"POST /v1/nodes/reboot", managers, true, fixed(api.Reboot{Nodes: []string{"worker"}})},
	{"POST /v1/tokens", managers, true, fixed(api.TokenRequest{Role: model.SubmitRole, Seconds: 3600})},
	{"POST /v1/tokens", asHeadRoot, true, fixed(api.TokenRequest{Role: model.HeadRole, Seconds: 3600})},
	{"POST /v1/tokens/revoke", managers, true, func(s *site) any { return api.Revocation{Token: s.Run("purser token")} }},
	{"POST /v1/user-tokens", asInPerson, true, fixed(api.UserTokenRequest{})},
	{"POST /v1/user-tokens/revoke", asOwner | managers, true, func(s *site) any { return api.Revocation{Token: s.owner.newToken(s.T)} }},
	{"POST /v1/web/link", asInPerson, true, fixed("{}")},
	{"POST /v1/web/session", 0, true, fixed("{}")},
	{"POST /v1/hosts", asHeadRoot, true, func(s *site) any {
		enrolment, err := s.worker.Enrolment("head")
		harness.Check(s.T, err)
		return enrolment
	}},
	{"POST /v1/heads/remove", managers, true, func(s *site) any {
		name := s.fresh()
		playHead(s.Sandbox, name)
		return api.Removal{Name: name}
	}},
	{stopRoute, operators, false, fixed("{}")},
}

const stopRoute = "POST /v1/server/stop"

func TestEveryRouteHasItsPermissions(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("../core/server/routes.go")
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
	if slices.Sort(tried); !slices.Equal(served, slices.Compact(slices.Clone(tried))) {
		t.Errorf("the server has\n%q\nand the table of permissions\n%q", served, slices.Compact(tried))
	}
}

type actor struct {
	name string
	role roles
	caller
	// shutOut is true of one who gets no answer at all.
	shutOut bool
}

func (s *site) actors() []actor {
	bare, foreign := s.office.doubles()
	web := onWeb(s.Sandbox, "head", "")
	return []actor{
		{"the owner", asOwner | asInPerson, s.owner, false},
		{"the owner, on the job's node", asOwner, s.worker.as("daemon"), false},
		{"another user", asOther | asInPerson, s.desk.as("bin"), false},
		{"an operator", asOperator | asInPerson, s.desk.as("nobody"), false},
		{"a manager", asManager | asInPerson, s.office.as("nobody"), false},
		{"root on a node", asNode, s.worker.as("root"), false},
		{"root on the head", asHeadRoot | asInPerson, s.root, false},
		{"the owner's token", asOwner, web.with(s.owner.newToken(s.T)), false},
		{"another user's token", asOther, web.with(s.desk.as("bin").newToken(s.T)), false},
		{"an operator's token", asOperator, web.with(s.desk.as("nobody").newToken(s.T)), false},
		{"the token of root on the head", asManager, web.with(s.root.newToken(s.T)), false},
		{"a request with no token", asStranger, web, false},
		{"a token that was made up", asStranger, web.with("purser_" + rand.Text()), false},
		{"a token for hosts", asStranger, web.with(s.Run("purser token")), false},
		{"a manager, on a node that may not vouch for them", asStranger, s.worker.as("nobody"), false},
		{"a host with no certificate", asStranger, bare.as("nobody"), true},
		{"a host of another cluster", asStranger, foreign.as("nobody"), true},
		{"a head with no certificate", asStranger, bare.speaking(link.HeadProtocol, "root"), true},
		{"a node that poses as a head", asStranger, s.worker.speaking(link.HeadProtocol, "root"), true},
	}
}

// A list and an action on jobs have the status 200, and a refusal for each job.
var (
	anyRefusal = regexp.MustCompile(`"code":"|"denied":"`)
	forbidden  = regexp.MustCompile(`"code":"(forbidden|bad_user|bad_token)"`)
)

func TestWhoMayUseEachRoute(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	actors, contract := s.actors(), newContract(t, s.root)
	for _, p := range permissions {
		prepare := func() (body any) {
			if p.body != nil {
				body = p.body(s)
			}
			return body
		}
		body := prepare()
		before := s.look()
		for _, a := range slices.DeleteFunc(slices.Clone(actors), func(a actor) bool { return a.role&p.granted != 0 }) {
			got := a.ask(p.route, body)
			if a.shutOut && got.status != 0 || !a.shutOut && !forbidden.MatchString(got.body) {
				t.Errorf("%s %+v: %s is not refused: %d %.300s", p.route, body, a.name, got.status, got.body)
			}
			a.checkDiscretion(t, p.route, got)
		}
		if after := s.look(); after != before {
			t.Fatalf("%s %+v: a refusal changed\n%s\nto\n%s", p.route, body, before, after)
		}
		for _, a := range slices.DeleteFunc(slices.Clone(actors), func(a actor) bool { return a.role&p.granted == 0 }) {
			got := a.ask(p.route, body)
			if got.status != http.StatusOK || anyRefusal.MatchString(got.body) {
				t.Errorf("%s %+v: %s is refused: %d %.300s", p.route, body, a.name, got.status, got.body)
			}
			a.checkDiscretion(t, p.route, got)
			contract.check(p.route, body, got)
			if p.route == stopRoute {
				harness.AwaitDeath(t, s.Daemon("head"))
				s.Revive("head")
			} else if changed := s.look() != before; changed != p.changes {
				t.Errorf("%s %+v: for %s, a change is %t", p.route, body, a.name, changed)
			} else if changed {
				body = prepare()
				before = s.look()
			}
		}
	}
}

// checkDiscretion looks for what the owner's jobs have and the actor may not see.
func (a actor) checkDiscretion(t *testing.T, route string, got reply) {
	t.Helper()
	if route == "GET /v1/openapi.json" {
		return // It has the names of fields, and is the same on every cluster.
	}
	for secret, readers := range map[string]roles{privateName: owners | asNode, privateArgument: asOwner | managers, `"environment"`: asOwner | managers} {
		has, may := strings.Contains(got.body, secret), a.role&readers != 0
		// The other user's own jobs have environments, but are submitted after the listings.
		if has && !may || !has && may && strings.HasSuffix(route, "target=0") {
			t.Errorf("%s: that %s sees %s is %t: %.300s", route, a.name, secret, has, got.body)
		}
	}
}
