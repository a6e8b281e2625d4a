package tests

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"purser/core/link"
	"purser/tests/harness"
)

// The kinds and flags of yamux's frames.
const (
	dataFrame, windowFrame, pingFrame = 0, 1, 2
	opening                           = 1
)

func frame(kind, flags byte, stream, length uint32) string {
	return string(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{0, kind, 0, flags}, stream), length))
}

func TestBadReportsEndTheConnection(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	withstands(c, 150)
	node, long := play(c, "node", ""), strings.Repeat("x", 1<<20)
	for _, bad := range []struct{ report, logged string }{
		{"not JSON", "invalid character"},
		{`{"boot": "b", "runs": [{"run": "1"}]}`, "names no run"},
		{`{"boot": "b", "hardware": {"cores": -1}}`, "hardware, address or boot id is out of range"},
		{`{"boot": "b", "runs": [{"run": "1.1"}, {"run": "1.1"}]}`, "repeated or out of order"},
		{strings.Repeat(long, 17), "longer than the limit of 16777216 bytes"},
		{`{"boot": "b", "runs":` + emptyObjects(2_000_000) + "}", "more than the limit of 1000000 values"},
		// The head would keep these, and show them to everyone.
		{`{"boot": "b", "telemetry": {"uname": "` + long + `"}}`, "telemetry is longer than the limit"},
		{`{"boot": "b", "hooks": {"stats":` + emptyObjects(20_000) + "}}", "limit of 100000 runs or 10000 hooks"},
	} {
		control := node.control()
		_, _ = io.WriteString(control, bad.report+"\n") // The head need not read it all.
		if said := untilHangUp(t, control); said != "" {
			t.Fatalf("%.80s is answered with %.200s", bad.report, said)
		}
		c.Until(`grep "agent left" "$PURSER_SANDBOX/head.log" | tail -n 1`, bad.logged)
	}
	node.report()
}

func TestBadFramesEndTheConnection(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	withstands(c, 50)
	node, control := play(c, "node", ""), frame(windowFrame, opening, 1, 0)
	bare, _ := node.doubles()
	port := caller{dial: func() (net.Conn, error) { return net.Dial("tcp", node.Head) }}
	untilHangUp(t, port.begin(t, "GET / HTTP/1.1\r\n\r\n"))
	untilHangUp(t, bare.speaking(link.JoinProtocol, "").begin(t, "not JSON"))
	untilHangUp(t, bare.speaking(link.JoinProtocol, "").begin(t, `{"name": "`+strings.Repeat("x", 1<<20)))
	c.Until(`cat "$PURSER_SANDBOX/head.log"`, "(?s)does not look like a TLS handshake.*invalid character.*unexpected EOF")
	for _, item := range []string{"not JSON\n", strings.Repeat("x", 2<<20)} {
		untilHangUp(t, node.speaking(link.CarryProtocol, "").begin(t, item))
	}
	for _, frames := range []string{"not a frame at all", control + control, control + frame(9, 0, 1, 0), control + frame(dataFrame, 0, 1, 1<<31)} {
		untilHangUp(t, node.speaking(link.AgentProtocol, "").begin(t, frames))
	}
	// Each ping costs the head a goroutine until its answer has gone out.
	untilHangUp(t, node.speaking(link.AgentProtocol, "").begin(t, control+strings.Repeat(frame(pingFrame, opening, 0, 0), 200_000)))
	c.Until(`cat "$PURSER_SANDBOX/head.log"`, "more than the limit of 1000 pings")
	node.report()
}

func TestAbandonedStreamsAreBounded(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "[limits]\nconnections = 16\n")
	withstands(c, 130)
	node := play(c, "node", "")
	// Each is given more than the head reads, and never closed. One that the head has closed stays in its memory.
	conn, filling := node.speaking(link.AgentProtocol, "").begin(t, frame(windowFrame, opening, 1, 0)), strings.Repeat("x", 32<<10)
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	for i := range uint32(5000) {
		_, err := io.WriteString(conn, frame(dataFrame, opening, 3+2*i, uint32(len(filling)))+filling)
		harness.Check(t, err)
	}
	harness.Check(t, conn.Close())
	c.Until(`cat "$PURSER_SANDBOX/head.log"`, "agent left")
	// The old connection's requests count against the node until the head has closed each.
	var answer reply
	harness.Poll(func() bool {
		answer = node.as("root").ask("GET /v1/nodes", nil)
		return answer.status != http.StatusTooManyRequests
	})
	answer.expect(t, http.StatusOK, `"node"`)
}

func TestStrangersCannotFillThePort(t *testing.T) {
	t.Parallel()
	c := headAlone(t, "")
	withstands(c, 50)
	desk := play(c, "desk", "--submit")
	port := caller{dial: func() (net.Conn, error) { return net.Dial("tcp", desk.Head) }}
	const strangers, places, logged = 400, 256, 60
	for range strangers {
		port.begin(t, "")
	}
	desk.as("bin").ask("POST /v1/jobs", submission("true")).expect(t, http.StatusOK, `"id"`)
	// The host came last, so all the strangers have been accepted by now.
	c.Expect(fmt.Sprintf(`test $(ls -l /proc/%d/fd | grep -c socket:) -lt %d`, c.Daemon("head"), places+10), 0, "")
	c.Until(`grep -c "connection refused" "$PURSER_SANDBOX/head.log"`, fmt.Sprintf("^%d$", logged))
}
