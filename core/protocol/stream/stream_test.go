package stream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const testSecret = "the run's secret"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startSupervisor accepts one client on loopback, and runs task for it. The channel gets the error of either.
func startSupervisor(t *testing.T, task func(*Conn, Open) error) (address string, result <-chan error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	done := make(chan error, 1)
	serve := func() error {
		raw, err := listener.Accept()
		if err != nil {
			return err
		}
		c, open, err := Accept(raw, testSecret)
		if err != nil {
			return err
		}
		return task(c, open)
	}
	go func() { done <- serve() }()
	return listener.Addr().String(), done
}

func TestATaskGetsItsRequestAndItsInputAndReturnsItsOutput(t *testing.T) {
	want := Open{
		Argv:        []string{"cat", "-"},
		Environment: []string{"A=b"},
		Inherited:   &Inherited{Umask: 0o27, Limits: []Limit{{Resource: 1, Soft: 2, Hard: 3}}},
		Terminal:    &Size{Rows: 24, Columns: 80},
		Rank:        3,
	}
	address, result := startSupervisor(t, func(c *Conn, got Open) error {
		defer c.Finish(Exit{Status: 7})
		if !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the request is %+v", got)
		}
		size, err := c.NextSize()
		if err != nil {
			return err
		}
		if _, err := fmt.Fprint(c.Stderr, size); err != nil {
			return err
		}
		_, err = io.Copy(c.Stdout, c.Stdin)
		return err
	})
	c, err := Dial(address, testSecret, want)
	check(t, err)
	check(t, c.Resize(Size{Rows: 50, Columns: 132}))
	// This is several times yamux's window.
	input := strings.Repeat("0123456789", 100_000)
	var stdout, stderr strings.Builder
	exit, err := c.Relay(strings.NewReader(input), &stdout, &stderr)
	check(t, errors.Join(err, <-result))
	if exit != (Exit{Status: 7}) || stdout.String() != input || stderr.String() != "{50 132}" {
		t.Errorf("got %+v, %d bytes of output, and the errors %q", exit, stdout.Len(), &stderr)
	}
}

// endless is input that never ends.
type endless struct{}

func (endless) Read(buf []byte) (int, error) { return len(buf), nil }

func TestATaskNeedNotReadItsInput(t *testing.T) {
	address, result := startSupervisor(t, func(c *Conn, _ Open) error {
		c.Finish(Exit{Status: 127, Error: "no such command"})
		return nil
	})
	c, err := Dial(address, testSecret, Open{})
	check(t, err)
	exit, err := c.Relay(endless{}, io.Discard, io.Discard)
	check(t, errors.Join(err, <-result))
	if exit != (Exit{Status: 127, Error: "no such command"}) {
		t.Errorf("got %+v", exit)
	}
}

func TestALostConnectionIsNotTakenForSuccess(t *testing.T) {
	address, result := startSupervisor(t, func(c *Conn, _ Open) error { return c.Close() })
	c, err := Dial(address, testSecret, Open{})
	check(t, err)
	exit, err := c.Relay(nil, io.Discard, io.Discard)
	check(t, <-result)
	if err == nil {
		t.Errorf("got %+v, and no error", exit)
	}
}

func TestAClientRefusesAnotherJobsSupervisor(t *testing.T) {
	address, result := startSupervisor(t, func(*Conn, Open) error { return nil })
	_, err := Dial(address, "another run's secret", Open{})
	if err == nil || !strings.Contains(err.Error(), "another job") {
		t.Errorf("the client got %v", err)
	}
	if <-result == nil {
		t.Error("the task ran")
	}
}

func TestASupervisorRefusesAClientWithoutTheSecret(t *testing.T) {
	address, result := startSupervisor(t, func(*Conn, Open) error { return nil })
	cfg, err := tlsConfig("another run's secret")
	check(t, err)
	// Without its own check the client goes on, and the supervisor's check is what is tested.
	cfg.VerifyConnection = nil
	if conn, err := tls.Dial("tcp", address, cfg); err == nil {
		defer conn.Close()
	}
	if err := <-result; err == nil || !strings.Contains(err.Error(), "another job") {
		t.Errorf("the supervisor got %v", err)
	}
}

func TestASupervisorDropsAClientThatSaysNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		start := time.Now()
		_, _, err := Accept(near, testSecret)
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != handshakeTimeout {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestResolve(t *testing.T) {
	for _, c := range []struct{ address, head, want string }{
		{"node01:7", "head:15100", "node01:7"},
		{":7", "head:15100", "head:7"},
		{":7", "[::1]:15100", "[::1]:7"},
		{":7", "", "127.0.0.1:7"},
	} {
		if got := Resolve(c.address, c.head); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestReadInheritedLeavesTheProcessAsItWas(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o27))
	var before, after syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	inherited := ReadInherited()
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &after))
	if inherited.Umask != 0o27 || len(inherited.Limits) != len(inheritedLimits) {
		t.Errorf("got %+v", inherited)
	}
	if umask := syscall.Umask(0o27); umask != 0o27 || after != before {
		t.Errorf("the umask is now %o, and the limit on files %v where it was %v", umask, after, before)
	}
}
