package tests

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"purser/tests/harness"
)

// contract checks requests and replies against the OpenAPI document that a head serves.
type contract struct {
	*testing.T
	text     string
	compiler *jsonschema.Compiler
}

func newContract(t *testing.T, who caller) *contract {
	t.Helper()
	c := &contract{T: t, text: who.request("GET /v1/openapi.json", nil).body, compiler: jsonschema.NewCompiler()}
	// Clients must tolerate fields that the document lacks, but this release must not send any.
	strict := strings.ReplaceAll(c.text, `"properties": {`+"\n     \"",
		`"additionalProperties": false, "properties": {"`)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(strict))
	harness.Check(t, err)
	harness.Check(t, c.compiler.AddResource("api.json", document))
	return c
}

// validate checks a JSON value against the schema under a JSON pointer of the document.
func (c *contract) validate(pointer string, value []byte) {
	c.Helper()
	schema, err := c.compiler.Compile("api.json#" + pointer + "/schema")
	harness.Check(c, err)
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	harness.Check(c, err)
	if err := schema.Validate(instance); err != nil {
		c.Errorf("%.300s: %v", value, err)
	}
}

// check validates a request that was granted, and its reply.
func (c *contract) check(route string, body any, got reply) {
	c.Helper()
	route, _, _ = strings.Cut(route, "?")
	method, path, _ := strings.Cut(route, " ")
	escape := strings.NewReplacer("/", "~1").Replace
	operation := "/paths/" + escape(path) + "/" + strings.ToLower(method)
	if _, isText := body.(string); body != nil && !isText {
		c.validate(operation+"/requestBody/content/application~1json", []byte(toJSON(body)))
	}
	if path == "/v1/backup" || path == "/v1/openapi.json" {
		return
	}
	for line := range strings.Lines(got.body) {
		if data, isEvent := strings.CutPrefix(line, "data: "); isEvent || got.kind != "text/event-stream" {
			c.validate(operation+"/responses/200/content/"+escape(got.kind), []byte(data))
		}
	}
}
