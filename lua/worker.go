package lua

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/core/model/resource"
)

const (
	// WaitLimit bounds the time that one call spends on commands and on the head's slow answers.
	WaitLimit = 30 * time.Second
	// checkInterval is how often the time of a call in progress is checked.
	checkInterval = 25 * time.Millisecond
)

// Starter starts a process, and returns a function that kills it.
type Starter func(path string, argv []string, attributes *os.ProcAttr) (kill func(), err error)

func startProcess(path string, argv []string, attributes *os.ProcAttr) (func(), error) {
	process, err := os.StartProcess(path, argv, attributes)
	if err != nil {
		return nil, err
	}
	go func() { _, _ = process.Wait() }() // The worker's pipes show when it ends, so this only reaps it.
	return func() { _ = process.Kill() }, nil
}

// worker is one process with a set of hooks loaded. It serves one call at a time.
type worker struct {
	*Load
	kill func()
	// input, output and stderr are this process's ends of the worker's standard streams.
	input, output, stderr *os.File
	encoder               *gob.Encoder
	decoder               *gob.Decoder
	position              *SharedPosition
	unmap                 func() error

	// calls is the shared count of calls at the last check. spent is how long that call has run, and waited how
	// long it has waited for commands and slow answers.
	calls         uint64
	checked       time.Time
	spent, waited time.Duration
}

// startWorker starts a process that has loaded nothing yet.
func startWorker(load *Load, start Starter) (*worker, error) {
	fd, err := unix.MemfdCreate("hook", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	shared := os.NewFile(uintptr(fd), "page")
	defer shared.Close()
	w := &worker{Load: load, kill: func() {}}
	w.position, w.unmap, err = MapPosition(shared)
	if err != nil {
		return nil, err
	}
	if err := w.launch(start, shared); err != nil {
		w.close()
		return nil, err
	}
	w.encoder = gob.NewEncoder(w.input)
	w.decoder = gob.NewDecoder(bufio.NewReaderSize(w, 64<<10))
	return w, nil
}

// launch starts the process on three new pipes, with the file of its SharedPosition as descriptor 3.
func (w *worker) launch(start Starter, shared *os.File) (err error) {
	// These are the child's ends, of which it gets its own copies.
	var stdin, stdout, stderr *os.File
	stdin, w.input, err = os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	w.output, stdout, err = os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	w.stderr, stderr, err = os.Pipe()
	if err != nil {
		return err
	}
	defer stderr.Close()
	kill, err := start("/proc/self/exe", []string{"purser", Flag}, &os.ProcAttr{
		Dir:   "/",
		Env:   workerEnvironment(),
		Files: []*os.File{stdin, stdout, stderr, shared},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if kill != nil {
		w.kill = kill
	}
	return err
}

// workerEnvironment has none of the daemon's variables but the time zone.
func workerEnvironment() []string {
	environment := []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"GOMAXPROCS=2",
		"GOTRACEBACK=none",
	}
	if zone, set := os.LookupEnv("TZ"); set {
		environment = append(environment, "TZ="+zone)
	}
	return environment
}

func (w *worker) close() {
	w.kill()
	_ = errors.Join(w.input.Close(), w.output.Close(), w.stderr.Close(), w.unmap()) // Nothing is lost with them.
}

// timeoutError is the time limit that a call has passed.
type timeoutError time.Duration

func (e timeoutError) Error() string { return "ran for more than " + time.Duration(e).String() }

// chargeTime adds the time since the last check to the call in progress, and returns a timeoutError if the call has
// passed a limit. waiting is true if that time went on a slow query.
func (w *worker) chargeTime(waiting bool) error {
	now := time.Now()
	// A long gap means that this process was not running, and then the worker may not have been either.
	elapsed := min(now.Sub(w.checked), 4*checkInterval)
	calls := w.position.Calls.Load()
	switch {
	case calls != w.calls:
		w.calls = calls
		w.spent = 0
		w.waited = 0
	case waiting || calls == 0 || w.position.Waiting.Load():
		w.waited += now.Sub(w.checked)
	default:
		w.spent += elapsed
	}
	w.checked = now
	if w.spent > w.Limits.Time {
		return timeoutError(w.Limits.Time)
	}
	if limit := max(WaitLimit, w.Limits.Time); w.waited > limit+time.Second {
		return timeoutError(limit)
	}
	return nil
}

// Read reads the worker's output, and gives up when the call in progress has passed its time limit.
func (w *worker) Read(buffer []byte) (int, error) {
	for {
		if err := w.chargeTime(false); err != nil {
			return 0, err
		}
		if err := w.output.SetReadDeadline(time.Now().Add(checkInterval)); err != nil {
			return 0, err
		}
		if n, err := w.output.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

// serve sends a Load or a Call, and has host answer the worker's queries until the result comes. It returns an error
// only if the worker cannot be used again.
func (w *worker) serve(message ToWorker, host Host) (Result, error) {
	w.checked = time.Now()
	w.spent = 0
	w.waited = 0
	// refused is the first change that the host refused. It fails the call, and the hook cannot catch it, because the
	// hook has already run on past the assignment.
	var refused error
	for {
		reply, err := w.roundTrip(message)
		if err != nil {
			return Result{}, err
		}
		if refused == nil {
			refused = applyChanges(reply.Changes, host)
		}
		if reply.Query == nil {
			if refused != nil {
				reply.Result.Error = refused.Error()
			}
			return reply.Result, nil
		}
		_ = w.chargeTime(false) // If the call has passed its limit, the next read says so.
		answer, err := host(*reply.Query)
		if refused != nil {
			answer.Error = refused.Error()
		} else if err != nil {
			answer.Error = err.Error()
			answer.LookupFailed = model.HasCode(err, model.Unavailable)
		}
		message = ToWorker{Answer: &answer}
		_ = w.chargeTime(reply.Query.Kind >= AskGroups)
	}
}

func (w *worker) roundTrip(message ToWorker) (reply FromWorker, err error) {
	if err := w.input.SetWriteDeadline(time.Now().Add(WaitLimit)); err != nil {
		return reply, err
	}
	if err := w.encoder.Encode(message); err != nil {
		return reply, err
	}
	err = w.decoder.Decode(&reply)
	return reply, err
}

// applyChanges has the host make a hook's changes, and stops at the first that it refuses.
func applyChanges(changes []Change, host Host) error {
	for _, change := range changes {
		if _, err := host(change.Query); err != nil {
			return errors.New(Message(change.Place + ": " + err.Error()))
		}
	}
	return nil
}

// explainLoss says where and why a worker was lost, and whether that was for passing its limit on time or memory.
// fallback is the place to name if the worker noted none.
func (w *worker) explainLoss(err error, fallback string) (cause string, overLimit bool) {
	place := fallback
	file := int(w.position.File.Load())
	line := w.position.Line.Load()
	if line > 0 && file >= 0 && file < len(w.Set.Files) {
		place = fmt.Sprintf("%s:%d", SourceName(w.Set.Files[file]), line)
	}
	if timeout, ok := errors.AsType[timeoutError](err); ok {
		return place + ": the hook " + timeout.Error(), true
	}
	_ = w.stderr.SetReadDeadline(time.Now().Add(time.Second))
	stderr, _ := io.ReadAll(io.LimitReader(w.stderr, 4096))
	// The Go runtime does not check each of its own allocations, so lack of memory may also show as SIGSEGV.
	if regexp.MustCompile(`memory|allocate|stack overflow|SIGSEGV`).Match(stderr) {
		return place + ": the hook used more than " + resource.FormatSize(w.Limits.Memory) + " of memory", true
	}
	first, _, _ := strings.Cut(string(stderr), "\n")
	return place + ": the hook's worker died: " + cmp.Or(first, err.Error()), false
}

// SourceName returns the name by which messages refer to a file.
func SourceName(file model.HookFile) string { return "hooks/" + file.Name }

// alive tells whether an idle worker is still running. Its pipe becomes readable only when it dies.
func (w *worker) alive() (alive bool) {
	conn, err := w.output.SyscallConn()
	if err != nil {
		return false
	}
	_ = conn.Control(func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		alive = ready <= 0
	})
	return alive
}
