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
	"purser/core/link"
	"purser/core/model"
	"purser/tests/harness"
)

// withstands checks, when the test ends, that the head still takes a job, has not panicked, and never grew by more than some megabytes.
func withstands(c *harness.Sandbox, megabytes int) {
	t, pid := c.T, c.Daemon("head")
	// The race detector keeps several bytes for each of the program's, and for each goroutine.
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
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
		if t.Logf("the head grew by %d MiB", grown); grown > megabytes {
			t.Errorf("that is more than %d MiB", megabytes)
		}
		c.Submit("-h", "true")
		c.Expect(`grep -c panic "$PURSER_SANDBOX/head.log"`, 1, "^0$")
	})
}

// doors are the ways in to the API: the head's socket, and its port.
func doors(c *harness.Sandbox) []caller {
	return []caller{onSocket(c, "head"), play(c, "desk", "--submit").as("bin")}
}

func emptyObjects(count int) string { return "[" + strings.Repeat("{},", count-1) + "{}]" }

const chunked = "POST /v1/jobs HTTP/1.1\r\nHost: purser\r\nPurser-User: bin\r\nTransfer-Encoding: chunked\r\n\r\n"

func TestOversizedRequestsAreRefusedByName(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "[limits]\nscript = '64kb'\nenvironment = '4kb'\n")
	withstands(c, 150)
	const tooLarge = http.StatusRequestEntityTooLarge
	megabyte, wordy := strings.Repeat("x", 1<<20), submission("true")
	wordy.Environment = model.Environment("A=" + megabyte[:4<<10] + "\x00")
	for _, who := range doors(c) {
		// No body follows, so this refusal cannot have waited for one.
		who.send(who.header("POST /v1/jobs", 1<<40)).expect(t, tooLarge, `larger than \d+ bytes \(limits.script and limits.environment`)
		who.send(append([]string{chunked + "40000000\r\n"}, slices.Repeat([]string{megabyte}, 1<<10)...)...).expect(t, tooLarge, "limits.script and")
		who.ask("POST /v1/jobs", submission(megabyte[:64<<10+1])).expect(t, tooLarge, `64kb \(limits.script\)`)
		who.ask("POST /v1/jobs", wordy).expect(t, tooLarge, `4kb \(limits.environment\)`)
		who.ask("POST /v1/jobs", `{"resources":`+emptyObjects(600_000)+"}").expect(t, tooLarge, "limit of 500000 values")
		who.ask("POST /v1/jobs/list", strings.Repeat("target=&", 600_000)).expect(t, tooLarge, "limit of 500000 values")
		who.send("GET /v1/jobs HTTP/1.1\r\nHost: purser\r\nIdempotency-Key: "+megabyte[:129]+"\r\n\r\n").expect(t, tooLarge, "longer than 128 bytes")
		who.ask("GET /v1/jobs?target="+megabyte, nil).expect(t, http.StatusRequestHeaderFieldsTooLarge, "Header Fields Too Large")
	}
	c.Expect("qstat", 0, `\A\z`)
	c.Submit("-h", megabyte[:64<<10-1])
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	withstands(s.Sandbox, 100)
	link := path.Base(s.Run("purser web"))
	before, nested := s.look(), strings.Repeat("[", 20_000)
	for _, who := range []caller{s.root, s.office.as("nobody")} {
		for _, text := range []string{"\x16\x03\x01\x00\r\n\r\n", "GET\r\n\r\n", "GET /v1/jobs HTTP/1.1\r\nno colon\r\n\r\n", who.header("POST /v1/jobs", -1)} {
			who.send(text).expect(t, http.StatusBadRequest, "Bad Request")
		}
		who.send(strings.Replace(chunked, "bin", "nobody", 1)+"not hex\r\n").expect(t, http.StatusBadRequest, "cannot be read")
		who.ask("GET /v1/jobs?target=%zz", nil).expect(t, http.StatusBadRequest, "cannot be read")
		for query, fault := range map[string]string{"finished=true": "neither none nor all", "members=yes": "neither true nor false", "users=ann": "not one of the parameters"} {
			who.ask("GET /v1/jobs?"+query, nil).expect(t, http.StatusBadRequest, fault)
		}
		who.ask("GET /v1/nosuch", nil).expect(t, http.StatusNotFound, "")
		who.ask("DELETE /v1/jobs", nil).expect(t, http.StatusMethodNotAllowed, "")
		for _, p := range permissions {
			if !strings.HasPrefix(p.route, "POST") || p.route == "POST /v1/jobs/list" {
				continue
			}
			asker := who
			if p.route == "POST /v1/web/session" {
				asker = onWeb(s.Sandbox, "head", link)
			}
			for _, body := range []string{"", "{", "[]", `"text"`, "\xff\x00", `{"nosuch": 1}`, nested} {
				asker.ask(p.route, body).expect(t, http.StatusBadRequest, `"bad_syntax".*cannot be read`)
			}
		}
	}
	// These can be read, and lack all that a handler needs. The two that need nothing would make a token.
	for _, p := range permissions {
		if p.route == "POST /v1/user-tokens" || p.route == "POST /v1/web/link" {
			continue
		} else if got := s.desk.as("bin").ask(p.route, "null"); got.status == 0 || got.status >= http.StatusInternalServerError {
			t.Errorf("%s null: %+v", p.route, got)
		}
	}
	if after := s.look(); after != before {
		t.Errorf("malformed requests changed\n%s\nto\n%s", before, after)
	}
}

func TestABodyTakesEffectAsWrittenOrNamesItsFault(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const job = `"script": "dHJ1ZQ==", "work_dir": "/"`
	before := s.look()
	for body, fault := range map[string]string{
		`{"jobs": [{` + job + `}]} {"jobs": [{` + job + `}]}`:        `after top-level value, after byte \d+`,
		`{"jobs": [{` + job + `, "name": "a", "name": "b"}]}`:        `duplicate .*/jobs/0/name`,
		`{"jobs": [{` + job + `, "name": "caf` + "\xe9" + `"}]}`:     `invalid UTF-8.*/jobs/0/name`,
		`{"jobs": [{` + job + `}, {` + job + `, "nosuch": "typo"}]}`: `there is no field ..?/jobs/1/nosuch`,
		`{"jobs": [{` + job + `, "priority": "high"}]}`:              `at ..?/jobs/0/priority..?: the value is of the wrong type`,
		`{"jobs": [{"script": "#!/bin/sh"}]}`:                        `at ..?/jobs/0/script..?: illegal base64`,
	} {
		s.root.ask("POST /v1/jobs/batch", body).expect(t, http.StatusBadRequest, fault)
	}
	for jobs, fault := range map[string]string{`"0"`: "too few", `"0", "1", "2"`: "too many", `"0", "x"`: "/jobs/1.*is not a job id"} {
		s.root.ask("POST /v1/jobs/order", `{"jobs": [`+jobs+`]}`).expect(t, http.StatusBadRequest, fault)
	}
	if after := s.look(); after != before {
		t.Errorf("faulty requests changed\n%s\nto\n%s", before, after)
	}
	// As an editor on Windows saves it, with the script from base64(1).
	s.root.ask("POST /v1/jobs", "\ufeff{\r\n"+`"script": "dHJ1\nZQ==\n", "work_dir": "/tmp"`+"\r\n}\r\n").expect(t, http.StatusOK, `"id"`)
}

// The head's own time limits, of 10 and 15 seconds, run side by side.
func TestSlowRequestsAreCutOff(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	withstands(c, 50)
	node, ways := play(c, "node", ""), doors(c)
	bare, _ := node.doubles()
	port := caller{dial: func() (net.Conn, error) { return net.Dial("tcp", node.Head) }}
	silent := []net.Conn{port.begin(t, ""), port.begin(t, "\x16\x03\x01\x10\x00half a hello"),
		bare.speaking(link.JoinProtocol, "").begin(t, `{"name":`), node.speaking(link.AgentProtocol, "").begin(t, "")}
	var bodies []net.Conn
	for _, who := range ways {
		silent = append(silent, who.begin(t, ""), who.begin(t, "GET /v1/jobs HTTP/1.1\r\nHost: "))
		// More than a user has places for writing, none of which a slow request may take.
		for range 40 {
			bodies = append(bodies, who.begin(t, who.header("POST /v1/jobs", 100)+"{"))
		}
		who.ask("POST /v1/jobs", submission("true")).expect(t, http.StatusOK, `"id"`)
	}
	for _, conn := range bodies {
		hear(conn).expect(t, http.StatusServiceUnavailable, "did not arrive within 10s")
	}
	for _, conn := range silent {
		untilHangUp(t, conn)
	}
}

func TestLargeRequestsShareABudget(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	withstands(c, 150)
	desk := play(c, "desk", "--submit")
	const size, tries = 16 << 20, 20
	// Two fit, and wait for a body that never comes.
	replies := make(chan reply, tries)
	for who := range slices.Values(slices.Repeat([]caller{desk.as("bin")}, tries)) {
		conn := who.begin(t, who.header("POST /v1/jobs", size))
		go func() { replies <- hear(conn) }()
	}
	for range tries - 2 {
		(<-replies).expect(t, http.StatusTooManyRequests, `bin has the limit of \d+ bytes of requests under way`)
	}
	desk.as("daemon").ask("POST /v1/jobs", submission(strings.Repeat("#", 1<<20))).expect(t, http.StatusOK, `"id"`)
}

func TestSmallRequestsCannotGrowLarge(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	withstands(c, 200)
	// Each three bytes become a struct of seventy, before anyone asks who may import.
	who, body := play(c, "desk", "--submit").as("bin"), `{"changes":`+emptyObjects(250_000)+"}"
	var group sync.WaitGroup
	for range 32 {
		group.Go(func() {
			if got := who.ask("POST /v1/import", body); !got.is(http.StatusForbidden, "may not") && !got.is(http.StatusTooManyRequests, "bytes of requests under way") {
				t.Errorf("got %+v", got)
			}
		})
	}
	group.Wait()
}

func TestARangeOfNamesCannotGrowLarge(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	withstands(s.Sandbox, 100)
	// Each passes for a full name of the node's own.
	long := strings.Repeat("x", 4000)
	for _, name := range []string{"worker." + long + "[1-99999]", "worker.[1-99999]" + long, "worker." + strings.Repeat("[1]", 20_000)} {
		s.worker.as("root").ask("POST /v1/settings", setting(model.NodeKind, name, "note")(s)).expect(t, http.StatusBadRequest, "longer than the limit of 255")
	}
}

func TestAListOfJobsCostsByItsLength(t *testing.T) {
	t.Parallel()
	// At this rate, paying off one list takes longer than a test may wait.
	c := headAlone(t, "[limits]\nrequests_per_second = 10\n")
	withstands(c, 100)
	who := play(c, "desk", "--submit").as("bin")
	unknown := func(count int) api.Control {
		return api.Control{Jobs: slices.Repeat([]model.JobRef{{ID: model.PlainID(99)}}, count)}
	}
	// The state keeps each refusal for ten minutes, in case the request is repeated.
	who.ask("POST /v1/jobs/hold", unknown(10_001)).expect(t, http.StatusRequestEntityTooLarge, "limit of 10000 jobs")
	who.ask("POST /v1/jobs/hold", unknown(10_000)).expect(t, http.StatusOK, "unknown_job")
	who.ask("POST /v1/jobs/hold", unknown(10_000)).expect(t, http.StatusTooManyRequests, "limits.requests_per_second")
}

func TestCommandsTakeAnyNumberOfJobs(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	first, last := c.Submit("", "true"), c.Submit("", "true")
	c.Expect("qhold $(yes "+first+" | head -n 10000) 99 "+last+" 2>&1 | cat", 0, `\A.*Unknown Job Id.* 99\S*\n\z`)
	c.Expect("qselect -s H", 0, `\A`+first+`\n`+last+`\n\z`)
}
