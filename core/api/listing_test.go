package api_test

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"purser/core/api"
	"purser/core/model"
)

const (
	firstJob  = `{"job":{"id":"1"}}` + "\n"
	secondJob = `{"job":{"id":"2"}}` + "\n"
	endOfList = `{"end":true}` + "\n"
)

func TestAListingThatIsCutShortIsReadAgainFromItsStart(t *testing.T) {
	client := newClient(t)
	serve(t, client, respond(firstJob), respond(firstJob+secondJob[:9]), respond(firstJob+secondJob+endOfList))
	lines, err := client.Jobs(api.JobQuery{})
	if err != nil || len(lines) != 3 || lines[0].Job.ID.Seq != 1 || lines[1].Job.ID.Seq != 2 || !lines[2].End {
		t.Errorf("got %+v, %v", lines, err)
	}
}

func TestAListingWithoutItsLastLineIsAnError(t *testing.T) {
	client := newClient(t)
	client.RetryFor = 0
	serve(t, client, respond(firstJob+secondJob))
	_, err := client.Jobs(api.JobQuery{})
	expectError(t, err, model.Unavailable, "cannot connect to server")
}

func TestAnErrorAboutOneTargetDoesNotEndTheListing(t *testing.T) {
	client := newClient(t)
	const unknown = `{"error":{"code":"unknown_job","message":"9"},"target":"9"}` + "\n"
	serve(t, client, respond(unknown+firstJob+endOfList))
	lines, err := client.Jobs(api.JobQuery{Targets: []string{"9", "1"}})
	if err != nil || len(lines) != 3 || lines[0].Error.Code != model.UnknownJob || lines[1].Job == nil {
		t.Errorf("got %+v, %v", lines, err)
	}
}

func TestALeanListingSharesDetails(t *testing.T) {
	client := newClient(t)
	serve(t, client, respond(`
		{"job":{"id":"1[1]","detail":{"account":"physics"}}}
		{"job":{"id":"1[2]"},"same_detail":true}
		{"job":{"id":"1[3]"},"same_detail":true}
		{"job":{"id":"2"}}
		{"end":true}`))
	lines, err := client.Jobs(api.JobQuery{Lean: true})
	if err != nil || len(lines) != 5 {
		t.Fatalf("got %+v, %v", lines, err)
	}
	for _, line := range lines[:3] {
		if detail := line.Job.Detail; detail == nil || detail.Account != "physics" {
			t.Errorf("job %s has the detail %+v", line.Job.ID, detail)
		}
	}
	if detail := lines[3].Job.Detail; detail != nil {
		t.Errorf("a job that came without a detail has %+v", detail)
	}
}

func TestAListingIsRetriedWithoutWhatAnOlderHeadRefuses(t *testing.T) {
	for _, query := range []api.JobQuery{{Lean: true, Detail: true}, {Placed: true, Detail: true}} {
		client := newClient(t)
		s := serve(t, client, refuse(model.BadSyntax, "not one of the parameters"), respond(firstJob+endOfList))
		lines, err := client.Jobs(query)
		if err != nil || len(lines) != 2 {
			t.Fatalf("%+v gave %+v, %v", query, lines, err)
		}
		retry := s.received()[1].query
		if strings.Contains(retry, "lean") || strings.Contains(retry, "placed") {
			t.Errorf("the retry still has a new parameter: %s", retry)
		}
		if !strings.Contains(retry, "detail=true") {
			t.Errorf("the retry has lost the rest of the query: %s", retry)
		}
	}
}

func TestAPlainListingThatIsRefusedIsNotRetried(t *testing.T) {
	client := newClient(t)
	s := serve(t, client, refuse(model.BadSyntax, "unreadable"))
	_, err := client.Jobs(api.JobQuery{})
	expectError(t, err, model.BadSyntax, "unreadable")
	if n := len(s.received()); n != 1 {
		t.Errorf("the request was sent %d times", n)
	}
}

func TestTheHeadParsesTheQueryThatTheClientSends(t *testing.T) {
	query := api.JobQuery{
		Targets:  []string{"12[3].head", "a&b=c"},
		Users:    []string{"ann", "ben"},
		Members:  true,
		Arrays:   true,
		Detail:   true,
		Finished: api.AllFinished,
		Lean:     true,
		Placed:   true,
		Since:    1_800_000_000_000,
	}
	client := newClient(t)
	s := serve(t, client, respond(endOfList))
	if _, err := client.Jobs(query); err != nil {
		t.Fatal(err)
	}
	r := s.received()[0]
	parsed, err := api.ParseJobQuery(r.query)
	if r.method != http.MethodGet || err != nil || !reflect.DeepEqual(parsed, query) {
		t.Errorf("%s %s was parsed as %+v, %v", r.method, r.query, parsed, err)
	}
}

func TestALongQueryGoesInTheBody(t *testing.T) {
	// This is also more parameters than url.ParseQuery takes.
	var query api.JobQuery
	for i := range 12_000 {
		query.Targets = append(query.Targets, fmt.Sprint(i))
	}
	client := newClient(t)
	s := serve(t, client, respond(endOfList))
	if _, err := client.Jobs(query); err != nil {
		t.Fatal(err)
	}
	r := s.received()[0]
	if r.method != http.MethodPost || r.path != "/v1/jobs/list" || r.query != "" {
		t.Errorf("the request was %s %s?%.50s", r.method, r.path, r.query)
	}
	parsed, err := api.ParseJobQuery(r.body)
	if err != nil || !slices.Equal(parsed.Targets, query.Targets) {
		t.Errorf("the body has %d targets, and the error %v", len(parsed.Targets), err)
	}
}
