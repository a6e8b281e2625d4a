package tests

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"purser/core/api"
	"purser/core/model"
	"purser/core/protocol"
	"purser/tests/harness"
)

// checkHeadSurvives checks, when the test ends, that the head still takes a job, has not panicked, and never grew by
// more than that many megabytes.
func checkHeadSurvives(c *harness.Sandbox, megabytes int) {
	t := c.T
	pid := c.Daemon("head")
	// The race detector multiplies the memory that a program uses.
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		megabytes *= 8
	}
	peak := func() int {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		match := regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)
		if match == nil {
			t.Fatal("the head has died", err)
		}
		kilobytes, _ := strconv.Atoi(string(match[1]))
		return kilobytes >> 10
	}
	before := peak()
	t.Cleanup(func() {
		grown := peak() - before
		t.Logf("the head grew by %d MiB", grown)
		if grown > megabytes {
			t.Errorf("that is more than %d MiB", megabytes)
		}
		c.Submit("-h", "true")
		c.Expect(`grep -c panic "$PURSER_SANDBOX/head.log"`, 1, "^0$")
	})
}

// apiCallers returns a caller for each way to the API: the head's Unix socket, and its port through a login node.
func apiCallers(c *harness.Sandbox) []caller {
	return []caller{onSocket(c, "head"), joinFakeHost(c, "desk", "--submit").as("bin")}
}

// emptyObjects returns a JSON array of that many empty objects.
func emptyObjects(count int) string { return "[" + strings.Repeat("{},", count-1) + "{}]" }

// chunkedHeader is the header of a submission whose length is not declared.
const chunkedHeader = "POST /v1/jobs HTTP/1.1\r\nHost: purser\r\nPurser-User: bin\r\nTransfer-Encoding: chunked\r\n\r\n"

func TestOversizedRequestsAreRefusedByName(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "[limits]\nscript = '64kb'\nenvironment = '4kb'\n")
	checkHeadSurvives(c, 150)
	const tooLarge = http.StatusRequestEntityTooLarge
	megabyte := strings.Repeat("x", 1<<20)
	wordy := submission("true")
	wordy.Environment = model.Environment("A=" + megabyte[:4<<10] + "\x00")
	for _, who := range apiCallers(c) {
		// No body follows, so this refusal cannot have waited for one.
		who.send(who.header("POST /v1/jobs", 1<<40)).
			expect(t, tooLarge, `larger than \d+ bytes \(limits.script and limits.environment`)
		who.send(append([]string{chunkedHeader + "40000000\r\n"}, slices.Repeat([]string{megabyte}, 1<<10)...)...).
			expect(t, tooLarge, "limits.script and")
		who.request("POST /v1/jobs", submission(megabyte[:64<<10+1])).expect(t, tooLarge, `64kb \(limits.script\)`)
		who.request("POST /v1/jobs", wordy).expect(t, tooLarge, `4kb \(limits.environment\)`)
		who.request("POST /v1/jobs", `{"resources":`+emptyObjects(600_000)+"}").
			expect(t, tooLarge, "limit of 500000 values")
		who.request("POST /v1/jobs/list", strings.Repeat("target=&", 600_000)).
			expect(t, tooLarge, "limit of 500000 values")
		who.send("GET /v1/jobs HTTP/1.1\r\nHost: purser\r\nIdempotency-Key: "+megabyte[:129]+"\r\n\r\n").
			expect(t, tooLarge, "longer than 128 bytes")
		who.request("GET /v1/jobs?target="+megabyte, nil).
			expect(t, http.StatusRequestHeaderFieldsTooLarge, "Header Fields Too Large")
	}
	c.Expect("qstat", 0, `\A\z`)
	c.Submit("-h", megabyte[:64<<10-1])
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	checkHeadSurvives(s.Sandbox, 100)
	link := path.Base(s.Run("purser web"))
	before := s.snapshot()
	nested := strings.Repeat("[", 20_000)
	for _, who := range []caller{s.root, s.office.as("nobody")} {
		for _, text := range []string{
			"\x16\x03\x01\x00\r\n\r\n",
			"GET\r\n\r\n",
			"GET /v1/jobs HTTP/1.1\r\nno colon\r\n\r\n",
			who.header("POST /v1/jobs", -1),
		} {
			who.send(text).expect(t, http.StatusBadRequest, "Bad Request")
		}
		who.send(strings.Replace(chunkedHeader, "bin", "nobody", 1)+"not hex\r\n").
			expect(t, http.StatusBadRequest, "cannot be read")
		who.request("GET /v1/jobs?target=%zz", nil).expect(t, http.StatusBadRequest, "cannot be read")
		for query, fault := range map[string]string{
			"finished=true": "neither none nor all",
			"members=yes":   "neither true nor false",
			"users=ann":     "not one of the parameters",
		} {
			who.request("GET /v1/jobs?"+query, nil).expect(t, http.StatusBadRequest, fault)
		}
		who.request("GET /v1/nosuch", nil).expect(t, http.StatusNotFound, "")
		who.request("DELETE /v1/jobs", nil).expect(t, http.StatusMethodNotAllowed, "")
		for _, p := range permissions {
			if !strings.HasPrefix(p.route, "POST") || p.route == "POST /v1/jobs/list" {
				continue
			}
			asker := who
			if p.route == "POST /v1/web/session" {
				asker = onWeb(s.Sandbox, "head", link)
			}
			for _, body := range []string{"", "{", "[]", `"text"`, "\xff\x00", `{"nosuch": 1}`, nested} {
				asker.request(p.route, body).expect(t, http.StatusBadRequest, `"bad_syntax".*cannot be read`)
			}
		}
	}
	// A body of null parses, but lacks all that a handler needs. Two routes need nothing, and would make a token.
	for _, p := range permissions {
		if p.route == "POST /v1/user-tokens" || p.route == "POST /v1/web/link" {
			continue
		}
		got := s.desk.as("bin").request(p.route, "null")
		if got.status == 0 || got.status >= http.StatusInternalServerError {
			t.Errorf("%s null: %+v", p.route, got)
		}
	}
	if after := s.snapshot(); after != before {
		t.Errorf("malformed requests changed\n%s\nto\n%s", before, after)
	}
}

func TestABodyTakesEffectAsWrittenOrNamesItsFault(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const job = `"script": "dHJ1ZQ==", "work_dir": "/"`
	before := s.snapshot()
	for _, bad := range []struct{ body, fault string }{
		{`{"jobs": [{` + job + `}]} {"jobs": [{` + job + `}]}`, `after top-level value, after byte \d+`},
		{`{"jobs": [{` + job + `, "name": "a", "name": "b"}]}`, `duplicate .*/jobs/0/name`},
		{`{"jobs": [{` + job + `, "name": "caf` + "\xe9" + `"}]}`, `invalid UTF-8.*/jobs/0/name`},
		{`{"jobs": [{` + job + `}, {` + job + `, "nosuch": "typo"}]}`, `there is no field ..?/jobs/1/nosuch`},
		{`{"jobs": [{` + job + `, "priority": "high"}]}`, `at ..?/jobs/0/priority..?: the value is of the wrong type`},
		{`{"jobs": [{"script": "#!/bin/sh"}]}`, `at ..?/jobs/0/script..?: illegal base64`},
	} {
		s.root.request("POST /v1/jobs/batch", bad.body).expect(t, http.StatusBadRequest, bad.fault)
	}
	for jobs, fault := range map[string]string{
		`"0"`:           "too few",
		`"0", "1", "2"`: "too many",
		`"0", "x"`:      "/jobs/1.*is not a job id",
	} {
		s.root.request("POST /v1/jobs/order", `{"jobs": [`+jobs+`]}`).expect(t, http.StatusBadRequest, fault)
	}
	if after := s.snapshot(); after != before {
		t.Errorf("faulty requests changed\n%s\nto\n%s", before, after)
	}
	// This body is as an editor on Windows saves it, and its script has the line breaks of base64(1).
	s.root.request("POST /v1/jobs", "\ufeff{\r\n"+`"script": "dHJ1\nZQ==\n", "work_dir": "/tmp"`+"\r\n}\r\n").
		expect(t, http.StatusOK, `"id"`)
}

// All the connections are opened first, so that the head's time limits of 10 and 15 seconds run concurrently.
func TestSlowRequestsAreCutOff(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	checkHeadSurvives(c, 50)
	node := joinFakeHost(c, "node", "")
	ways := apiCallers(c)
	bare, _ := node.withBadCertificates()
	port := caller{dial: func() (net.Conn, error) { return net.Dial("tcp", node.Head) }}
	silent := []net.Conn{
		port.open(t, ""),
		port.open(t, "\x16\x03\x01\x10\x00half a hello"),
		bare.rawCaller(protocol.JoinProtocol, "").open(t, `{"name":`),
		node.rawCaller(protocol.AgentProtocol, "").open(t, ""),
	}
	var bodies []net.Conn
	for _, who := range ways {
		silent = append(silent, who.open(t, ""), who.open(t, "GET /v1/jobs HTTP/1.1\r\nHost: "))
		// These are more than the writes that a user may have under way. A slow request must not count as one.
		for range 40 {
			bodies = append(bodies, who.open(t, who.header("POST /v1/jobs", 100)+"{"))
		}
		who.request("POST /v1/jobs", submission("true")).expect(t, http.StatusOK, `"id"`)
	}
	for _, conn := range bodies {
		readReply(conn).expect(t, http.StatusServiceUnavailable, "did not arrive within 10s")
	}
	for _, conn := range silent {
		readUntilClosed(t, conn)
	}
}

func TestAUsersLargeRequestsShareAByteLimit(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	checkHeadSurvives(c, 150)
	desk := joinFakeHost(c, "desk", "--submit")
	const size = 16 << 20
	const tries = 20
	// Two fit, and wait for a body that never comes.
	replies := make(chan reply, tries)
	who := desk.as("bin")
	for range tries {
		conn := who.open(t, who.header("POST /v1/jobs", size))
		go func() { replies <- readReply(conn) }()
	}
	for range tries - 2 {
		(<-replies).expect(t, http.StatusTooManyRequests,
			`bin has reached the limit of \d+ bytes of requests in progress`)
	}
	desk.as("daemon").request("POST /v1/jobs", submission(strings.Repeat("#", 1<<20))).expect(t, http.StatusOK, `"id"`)
}

func TestDecodingRequestsUsesBoundedMemory(t *testing.T) {
	t.Parallel()
	shell := harness.NewShell(t)
	// A head normally lets up to 320 MiB of garbage build up. Its peak would then depend on when it collects that.
	shell.Env = append(shell.Env, "GOGC=50")
	c := shell.Sandbox("--nodes 0")
	checkHeadSurvives(c, 150)
	// Each three bytes of JSON decode into a struct of some seventy, before the head checks who may import.
	who := joinFakeHost(c, "desk", "--submit").as("bin")
	body := `{"changes":` + emptyObjects(250_000) + "}"
	var group sync.WaitGroup
	for range 32 {
		group.Go(func() {
			got := who.request("POST /v1/import", body)
			if !got.is(http.StatusForbidden, "may not") &&
				!got.is(http.StatusTooManyRequests, "bytes of requests in progress") {
				t.Errorf("got %+v", got)
			}
		})
	}
	group.Wait()
}

func TestExpandingARangeOfNamesUsesBoundedMemory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	checkHeadSurvives(s.Sandbox, 100)
	// Each name looks like a fully qualified name of the calling node, which may edit itself.
	long := strings.Repeat("x", 4000)
	for _, name := range []string{
		"worker." + long + "[1-99999]",
		"worker.[1-99999]" + long,
		"worker." + strings.Repeat("[1]", 20_000),
	} {
		s.worker.as("root").
			request("POST /v1/settings", settingOf(model.NodeKind, name, "note")(s)).
			expect(t, http.StatusBadRequest, "longer than the limit of 255")
	}
}

func TestAListOfJobsCountsAgainstTheRateLimitByItsLength(t *testing.T) {
	t.Parallel()
	// At this rate, the allowance that one long list uses up does not come back during the test.
	c := startHeadOnly(t, "[limits]\nrequests_per_second = 10\n")
	checkHeadSurvives(c, 100)
	who := joinFakeHost(c, "desk", "--submit").as("bin")
	unknown := func(count int) api.ControlRequest {
		return api.ControlRequest{Jobs: slices.Repeat([]model.JobRef{{ID: model.PlainID(99)}}, count)}
	}
	// The state keeps each refusal for ten minutes, in case the request is repeated.
	who.request("POST /v1/jobs/hold", unknown(10_001)).
		expect(t, http.StatusRequestEntityTooLarge, "limit of 10000 jobs")
	who.request("POST /v1/jobs/hold", unknown(10_000)).expect(t, http.StatusOK, "unknown_job")
	who.request("POST /v1/jobs/hold", unknown(10_000)).
		expect(t, http.StatusTooManyRequests, "limits.requests_per_second")
}

func TestCommandsTakeAnyNumberOfJobs(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	first := c.Submit("", "true")
	last := c.Submit("", "true")
	c.Expect("qhold $(yes "+first+" | head -n 10000) 99 "+last+" 2>&1 | cat", 0, `\A.*Unknown Job Id.* 99\S*\n\z`)
	c.Expect("qselect -s H", 0, `\A`+first+`\n`+last+`\n\z`)
}
