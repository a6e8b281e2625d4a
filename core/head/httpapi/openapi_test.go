package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"purser/core/api/serving"
	"purser/core/head/dashboard"
	"purser/core/model"
)

var update = flag.Bool("update", false, "write the OpenAPI document afresh")

// summaries has one for each route.
var summaries = map[string]string{
	"GET /metrics":    "This head's figures for Prometheus. For operators, and only over HTTPS",
	"GET /v1/audit":   "Check the allocations against the jobs and the nodes. For operators",
	"GET /v1/backup":  "Take a backup. For root on a head, and never with a token",
	"GET /v1/bans":    "List the bans or, for anyone but an operator, the caller's own",
	"GET /v1/changes": "List who changed which settings. For operators",
	"GET /v1/cluster": "Name, dialect, version and time",
	"GET /v1/events": "Follow the jobs. " +
		"Each server-sent event has an id to resume from, and this object as its data",
	"GET /v1/budgets":              "The balances of the caller's accounts",
	"GET /v1/budgets/statement":    "An account's entries, and its use by month and user. For its leaders",
	"POST /v1/budgets/grant":       "Add credits to a budget. For managers",
	"POST /v1/budgets/refund":      "Give back what a finished job was charged. For managers",
	"POST /v1/budgets/revoke":      "Take back what is left of a grant. For managers",
	"POST /v1/budgets/transfer":    "Move credits between budgets. For managers and leaders",
	"GET /v1/fairshare":            "The tree of shares, and usage against targets",
	"GET /v1/heads/authority":      "Whether a rotation is due, and who is behind the last one. For operators",
	"GET /v1/heads":                "List the heads",
	"GET /v1/hooks":                "The hooks in force, with their calls and errors. For operators",
	"GET /v1/hooks/store":          "List the hooks' store. For operators",
	"GET /v1/jobs":                 "List jobs, oldest first, with this object on each line",
	"GET /v1/jobs/failed":          "The jobs that failed on broken nodes, and whether each can be retried",
	"GET /v1/jobs/search":          "Find a page of jobs, newest first",
	"GET /v1/me":                   "The caller's identity and rights",
	"GET /v1/nodes":                "List nodes, with their settings, jobs and load",
	"GET /v1/nodes/map":            "List all the nodes in brief",
	"GET /v1/openapi.json":         "This document",
	"GET /v1/overview":             "The whole cluster in brief",
	"GET /v1/policy":               "The versions of the policy, and how each head's files differ. For operators",
	"GET /v1/policy/files":         "The dialect, [scheduler] and hooks in force. For root on a head",
	"GET /v1/queues":               "List the queues, with their settings and load",
	"GET /v1/reservations":         "List the reservations",
	"GET /v1/resources":            "List the site's own resources",
	"GET /v1/scheduler":            "The [scheduler] in force",
	"GET /v1/server":               "The server's settings and load",
	"GET /v1/timeline":             "Running jobs, backfill reservations and advance reservations over time",
	"GET /v1/tokens":               "List the tokens with which hosts join. For managers",
	"GET /v1/trends":               "Utilisation, waits and fair share over time",
	"GET /v1/user-tokens":          "List the caller's tokens or, for a manager, everyone's",
	"GET /v1/web":                  "The address of the web listener, and the authority behind its certificate",
	"POST /v1/bans":                "Ban a user, and hold their waiting jobs. For operators",
	"POST /v1/bans/lift":           "Lift a ban. For operators",
	"POST /v1/config/apply":        "Give the cluster the settings of a qmgr dump, all or none. For managers",
	"POST /v1/config/diff":         "Compare a qmgr dump with the settings. For operators",
	"POST /v1/heads/rotate":        "Replace the certificate authority. Only for root on a head",
	"POST /v1/heads/remove":        "Remove a head. For managers",
	"POST /v1/hooks/node/drain":    "Drain or resume the caller's node for a hook. For root on a compute node",
	"POST /v1/hooks/node/script":   "Read the script of a job on the caller's node. For root on a compute node",
	"POST /v1/hooks/node/store":    "Read one key of the hooks' store. For root on a compute node",
	"POST /v1/hooks/replay":        "Try hooks on past jobs. For managers",
	"POST /v1/hooks/store":         "Write to the hooks' store. For managers",
	"POST /v1/hooks/test":          "Try hooks on a submission or an event, without changing anything",
	"POST /v1/hosts":               "Enrol the agent on a head's own host. Never with a token",
	"POST /v1/import":              "Make many changes of settings as one. For managers",
	"POST /v1/import/runs":         "Add runs of another batch system to the reports. For managers",
	"POST /v1/jobs":                "Submit a job. The answer comes once it is on disk",
	"POST /v1/jobs/alter":          "Change or move a job",
	"POST /v1/jobs/batch":          "Submit up to 1,000 jobs, all or none",
	"POST /v1/jobs/delete":         "Delete jobs",
	"POST /v1/jobs/hold":           "Hold jobs",
	"POST /v1/jobs/list":           "The same as GET /v1/jobs, for a query that is too long for a URL",
	"POST /v1/jobs/message":        "Add a line to running jobs' output",
	"POST /v1/jobs/order":          "Swap two jobs in the queue order",
	"POST /v1/jobs/release":        "Release held jobs",
	"POST /v1/jobs/rerun":          "Requeue running jobs. For operators",
	"POST /v1/jobs/resume":         "Resume suspended jobs. For operators",
	"POST /v1/jobs/retry":          "Submit a job again that failed on a broken node",
	"POST /v1/jobs/run":            "Start a job ahead of its turn. For operators",
	"POST /v1/jobs/signal":         "Send a signal to running jobs",
	"POST /v1/jobs/suspend":        "Suspend running jobs. For operators",
	"POST /v1/jobs/wait":           "Wait until a job has finished, or for 30 s",
	"POST /v1/nodes/reboot":        "Ask for a reboot of nodes, or cancel it. For managers",
	"POST /v1/openings":            "What a new job could get on each node without waiting",
	"POST /v1/policy/files":        "Replace the whole policy. For root on a head",
	"POST /v1/policy/rollback":     "Publish an earlier version of the policy again. For root on a head",
	"POST /v1/profile":             "Profile the leading head. For managers",
	"POST /v1/report":              "Sum up the runs that ended in a period",
	"POST /v1/reservations":        "Make a reservation",
	"POST /v1/reservations/delete": "Delete a reservation and its jobs",
	"POST /v1/server/stop":         "Stop the leading head. For operators",
	"POST /v1/settings": "Make one qmgr change, whole or not at all. " +
		"For managers and, to drain nodes or stop queues, operators",
	"POST /v1/tokens":             "Make a token with which hosts join. For managers",
	"POST /v1/tokens/revoke":      "Revoke such a token. For managers",
	"POST /v1/user-tokens":        "Make a token for the caller. Never with a token",
	"POST /v1/user-tokens/revoke": "Revoke one of the caller's tokens or, for a manager, anyone's",
	"POST /v1/web/link":           "Make a link that signs the caller in to the dashboard. Never with a token",
	"POST /v1/web/session":        "Exchange the secret of such a link, sent as the token, for a browser's token",
	"POST /v1/why":                "Explain a job, or a submission without making it",
}

// mediaTypes has the answers that are not one JSON value.
var mediaTypes = map[string]string{
	"GET /metrics":       "text/plain",
	"GET /v1/backup":     "application/gzip",
	"GET /v1/events":     "text/event-stream",
	"GET /v1/jobs":       "application/jsonl",
	"POST /v1/jobs/list": "application/jsonl",
}

const preamble = `"openapi": "3.1.0",
"info": {"title": "Purser", "version": "1",
	"description": "Moments are milliseconds since 1970, and sizes are bytes. ` +
	`Later releases may add routes, fields and values, and take none away."},
"servers": [{"url": "/"}],
"security": [{"token": []}]`

const fixedComponents = `"securitySchemes": {"token": {"type": "http", "scheme": "bearer",
	"description": "From purser web token. The Unix socket needs none."}},
"parameters": {"key": {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 128},
	"description": "For ten minutes, ` +
	`a submission, an action on jobs or a change of settings with the same key takes effect once."}},
"responses": {"refusal": {"description": "A refusal. After 429 or 503, try again.",
	"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}}}`

type (
	operation struct {
		ID         string              `json:"operationId"`
		Summary    string              `json:"summary"`
		Parameters []parameter         `json:"parameters,omitempty"`
		Body       *message            `json:"requestBody,omitempty"`
		Responses  map[string]*message `json:"responses"`
	}
	parameter struct {
		Ref         string  `json:"$ref,omitempty"`
		Name        string  `json:"name,omitempty"`
		In          string  `json:"in,omitempty"`
		Description string  `json:"description,omitempty"`
		Schema      *schema `json:"schema,omitempty"`
	}
	message struct {
		Ref         string           `json:"$ref,omitempty"`
		Description string           `json:"description,omitempty"`
		Required    bool             `json:"required,omitempty"`
		Content     map[string]media `json:"content,omitempty"`
	}
	media struct {
		Schema *schema `json:"schema,omitempty"`
	}
)

func (d *describer) operation(pattern string, r route) operation {
	method, path, _ := strings.Cut(pattern, " ")
	op := operation{
		ID:        strings.ToLower(method),
		Summary:   summaries[pattern],
		Responses: map[string]*message{"default": {Ref: "#/components/responses/refusal"}},
	}
	for _, word := range strings.FieldsFunc(strings.TrimPrefix(path, "/v1"), func(c rune) bool { return c < 'a' }) {
		op.ID += strings.ToUpper(word[:1]) + word[1:]
	}
	op.Responses["200"] = &message{
		Description: "The answer.",
		Content:     map[string]media{cmp.Or(mediaTypes[pattern], "application/json"): {d.describe(r.response)}},
	}
	switch {
	case r.body != nil:
		op.Body = &message{Required: true, Content: map[string]media{"application/json": {d.describe(r.body)}}}
	case r.parameters != nil && method == "POST":
		op.Body = &message{
			Required: true,
			Content:  map[string]media{"application/x-www-form-urlencoded": {d.describe(r.parameters)}},
		}
	case r.parameters != nil:
		for _, f := range d.fields(r.parameters) {
			p := parameter{Name: f.name, In: "query", Description: f.comment, Schema: d.describe(f.kind)}
			op.Parameters = append(op.Parameters, p)
		}
	}
	if r.class == serving.Writing {
		op.Parameters = append(op.Parameters, parameter{Ref: "#/components/parameters/key"})
	}
	return op
}

func TestTheOpenAPIDocumentHasEveryRouteAndField(t *testing.T) {
	routes := new(Server).routes()
	d := newDescriber(t)
	paths := map[string]map[string]operation{}
	routes["GET /metrics"] = route{}
	patterns := slices.Sorted(maps.Keys(routes))
	if described := slices.Sorted(maps.Keys(summaries)); !slices.Equal(patterns, described) {
		t.Fatalf("the routes are\n%q\nand the summaries are of\n%q", patterns, described)
	}
	// A request may leave out any field, so its types are described first, with none required.
	for _, pattern := range patterns {
		d.describe(routes[pattern].body)
	}
	d.inResponses = true
	d.describe(reflect.TypeFor[model.Error]())
	for _, pattern := range patterns {
		method, path, _ := strings.Cut(pattern, " ")
		if paths[path] == nil {
			paths[path] = map[string]operation{}
		}
		paths[path][strings.ToLower(method)] = d.operation(pattern, routes[pattern])
	}
	pathsText, _ := json.Marshal(paths)
	schemasText, _ := json.Marshal(d.schemas)
	compact := fmt.Appendf(nil, `{%s, "paths": %s, "components": {%s, "schemas": %s}}`+"\n",
		preamble, pathsText, fixedComponents, schemasText)
	var document bytes.Buffer
	if err := json.Indent(&document, compact, "", " "); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("../dashboard/openapi.json", document.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	if !bytes.Equal(document.Bytes(), dashboard.OpenAPI) {
		t.Error("core/head/dashboard/openapi.json differs from the routes; " +
			"run go test ./core/head/httpapi -update, and check that nothing has been taken away")
	}
}
