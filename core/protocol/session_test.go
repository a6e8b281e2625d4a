package protocol

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
)

func TestMessagesArriveWholeAndInOrder(t *testing.T) {
	agent, head := newSessions(t)
	// This is longer than a write, and than yamux's window.
	reports := []NodeReport{{Boot: "first", HealthError: strings.Repeat("line\n", 100_000)}, {Boot: "second"}}
	sent := make(chan error, 1)
	go func() { sent <- errors.Join(Send(agent, reports[0]), Send(agent, reports[1])) }()
	for _, want := range reports {
		got, err := Receive[NodeReport](head)
		check(t, err)
		if got.Boot != want.Boot || got.HealthError != want.HealthError {
			t.Errorf("got %s with %d bytes, want %s", got.Boot, len(got.HealthError), want.Boot)
		}
	}
	check(t, <-sent)

	check(t, Send(head, DesiredState{Position: LogPosition{Index: 7}, Timing: 25}))
	desired, err := Receive[DesiredState](agent)
	check(t, err)
	if desired.Position.Index != 7 || agent.Timing().Heartbeat() != 25*time.Second {
		t.Errorf("got %+v, and the heartbeat is %v", desired, agent.Timing().Heartbeat())
	}

	check(t, agent.Close())
	if _, err := Receive[NodeReport](head); !errors.Is(err, io.EOF) {
		t.Errorf("the end of the session gave %v", err)
	}
}

func TestTheLimitsOnAReport(t *testing.T) {
	ofLength := func(length int) string {
		const empty = `{"boot":""}` + "\n"
		return `{"boot":"` + strings.Repeat("x", length-len(empty)) + `"}` + "\n"
	}
	for name, c := range map[string]struct{ line, wantErr string }{
		"longest":       {ofLength(maxReportBytes), ""},
		"too long":      {ofLength(maxReportBytes + 1), "longer than the limit"},
		"many values":   {`{"runs":[` + strings.Repeat("{},", maxReportValues+1) + "{}]}\n", "1000000 values"},
		"not JSON":      {"hello\n", "invalid character"},
		"unknown field": {`{"boot":"b","from_a_later_release":1}` + "\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			agent, head := newSessions(t)
			go func() { _, _ = io.WriteString(agent.control, c.line) }() // The head may stop reading.
			_, err := Receive[NodeReport](head)
			if c.wantErr == "" {
				check(t, err)
			} else {
				checkError(t, err, c.wantErr)
			}
		})
	}
}

func TestTheWatchdogClosesOnlyASessionWhosePeerHangs(t *testing.T) {
	idle, _ := newSessions(t)
	idle.checkAlive()
	if idle.IsClosed() {
		t.Error("a session whose peer answers was closed")
	}

	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }() // The peer reads, and never answers.
	cfg := yamuxConfig()
	cfg.ConnectionWriteTimeout = 10 * time.Millisecond
	mux, err := yamux.Client(near, cfg)
	check(t, err)
	hung := newSession(mux, nil, new(pingLimiter), maxDesiredStateBytes)
	hung.checkAlive()
	if !hung.IsClosed() {
		t.Error("a session whose peer hangs is still open")
	}
}

func TestTiming(t *testing.T) {
	for hosts, want := range map[int]time.Duration{0: 10, 2000: 10, 10_000: 50, 1_000_000: 600} {
		if got := TimingFor(hosts).Heartbeat(); got != want*time.Second {
			t.Errorf("%d hosts have a heartbeat of %v", hosts, got)
		}
	}
	for failures, longest := range map[int]time.Duration{0: 0, 1: 10, 3: 70, 6: 500, 1000: 500} {
		longest *= time.Millisecond
		if wait := Timing(0).Redial(failures); wait < longest/2 || wait > longest {
			t.Errorf("the wait after %d failures is %v", failures, wait)
		}
	}
}

func TestLogPositionsAreOrderedByEpochThenTermThenIndex(t *testing.T) {
	ordered := []LogPosition{{Term: 1, Index: 8}, {Term: 1, Index: 9}, {Term: 2, Index: 1}, {Epoch: 1}}
	for i, a := range ordered {
		for j, b := range ordered {
			if a.Before(b) != (i < j) {
				t.Errorf("%+v is before %+v: %v", a, b, a.Before(b))
			}
		}
	}
}
