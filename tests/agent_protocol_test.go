package tests

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"purser/core/protocol"
	"purser/tests/harness"
)

// The types of yamux's frames.
const (
	dataFrame   = 0
	windowFrame = 1
	pingFrame   = 2
)

// synFlag is yamux's flag for a frame that opens a stream.
const synFlag = 1

// frame returns the header of a yamux frame.
func frame(kind, flags byte, stream, length uint32) string {
	header := []byte{0, kind, 0, flags}
	header = binary.BigEndian.AppendUint32(header, stream)
	header = binary.BigEndian.AppendUint32(header, length)
	return string(header)
}

func TestBadReportsEndTheConnection(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	checkHeadSurvives(c, 150)
	node := joinFakeHost(c, "node", "")
	long := strings.Repeat("x", 1<<20)
	for _, bad := range []struct{ report, logged string }{
		{"not JSON", "invalid character"},
		{`{"boot": "b", "runs": [{"run": "1"}]}`, "is not the id of a run"},
		{`{"boot": "b", "hardware": {"cores": -1}}`, "hardware, address or boot id is out of range"},
		{`{"boot": "b", "runs": [{"run": "1.1"}, {"run": "1.1"}]}`, "repeated or out of order"},
		{strings.Repeat(long, 17), "longer than the limit of 16777216 bytes"},
		{`{"boot": "b", "runs":` + emptyObjects(2_000_000) + "}", "more than the limit of 1000000 values"},
		// The head would keep these, and show them to everyone.
		{`{"boot": "b", "telemetry": {"uname": "` + long + `"}}`, "telemetry is longer than the limit"},
		{`{"boot": "b", "hooks": {"stats":` + emptyObjects(20_000) + "}}", "limit of 100000 runs or 10000 hooks"},
	} {
		control := node.openReportStream()
		_, _ = io.WriteString(control, bad.report+"\n") // The head need not read it all.
		if said := readUntilClosed(t, control); said != "" {
			t.Fatalf("%.80s is answered with %.200s", bad.report, said)
		}
		c.Until(`grep "agent left" "$PURSER_SANDBOX/head.log" | tail -n 1`, bad.logged)
	}
	node.report()
}

func TestBadFramesEndTheConnection(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	checkHeadSurvives(c, 50)
	node := joinFakeHost(c, "node", "")
	control := frame(windowFrame, synFlag, 1, 0)
	bare, _ := node.withBadCertificates()
	port := caller{dial: func() (net.Conn, error) { return net.Dial("tcp", node.Head) }}
	readUntilClosed(t, port.open(t, "GET / HTTP/1.1\r\n\r\n"))
	readUntilClosed(t, bare.rawCaller(protocol.JoinProtocol, "").open(t, "not JSON"))
	readUntilClosed(t, bare.rawCaller(protocol.JoinProtocol, "").open(t, `{"name": "`+strings.Repeat("x", 1<<20)))
	c.Until(`cat "$PURSER_SANDBOX/head.log"`,
		"(?s)does not look like a TLS handshake.*invalid character.*unexpected EOF")
	for _, item := range []string{"not JSON\n", strings.Repeat("x", 2<<20)} {
		readUntilClosed(t, node.rawCaller(protocol.TransferProtocol, "").open(t, item))
	}
	agent := node.rawCaller(protocol.AgentProtocol, "")
	for _, frames := range []string{
		"not a frame at all",
		control + control,
		control + frame(9, 0, 1, 0),
		control + frame(dataFrame, 0, 1, 1<<31),
	} {
		readUntilClosed(t, agent.open(t, frames))
	}
	// Each ping costs the head a goroutine until its answer has gone out.
	pings := strings.Repeat(frame(pingFrame, synFlag, 0, 0), 200_000)
	readUntilClosed(t, agent.open(t, control+pings))
	c.Until(`cat "$PURSER_SANDBOX/head.log"`, "more than the limit of 1000 pings")
	node.report()
}

func TestAbandonedStreamsAreBounded(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "[limits]\nconnections = 16\n")
	checkHeadSurvives(c, 130)
	node := joinFakeHost(c, "node", "")
	// Each stream is sent more than the head reads, and is never closed from this end. yamux keeps such a stream in
	// memory even after the head has closed it.
	conn := node.rawCaller(protocol.AgentProtocol, "").open(t, frame(windowFrame, synFlag, 1, 0))
	filling := strings.Repeat("x", 32<<10)
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	for i := range uint32(5000) {
		_, err := io.WriteString(conn, frame(dataFrame, synFlag, 3+2*i, uint32(len(filling)))+filling)
		harness.Check(t, err)
	}
	harness.Check(t, conn.Close())
	c.Until(`cat "$PURSER_SANDBOX/head.log"`, "agent left")
	// The old connection's requests count against the node until the head has closed each.
	var answer reply
	harness.Poll(func() bool {
		answer = node.as("root").request("GET /v1/nodes", nil)
		return answer.status != http.StatusTooManyRequests
	})
	answer.expect(t, http.StatusOK, `"node"`)
}

func TestUnauthenticatedConnectionsCannotFillThePort(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	checkHeadSurvives(c, 50)
	desk := joinFakeHost(c, "desk", "--submit")
	port := caller{dial: func() (net.Conn, error) { return net.Dial("tcp", desk.Head) }}
	const (
		idleConnections = 400
		limit           = 256
		logged          = 60
	)
	for range idleConnections {
		port.open(t, "")
	}
	desk.as("bin").request("POST /v1/jobs", submission("true")).expect(t, http.StatusOK, `"id"`)
	// The enrolled host connected last, so the head has accepted all the idle connections by now.
	c.Expect(fmt.Sprintf(`test $(ls -l /proc/%d/fd | grep -c socket:) -lt %d`, c.Daemon("head"), limit+10), 0, "")
	c.Until(`grep -c "connection refused" "$PURSER_SANDBOX/head.log"`, fmt.Sprintf("^%d$", logged))
}
