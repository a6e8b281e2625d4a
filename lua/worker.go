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
	"purser/core/resource"
)

const (
	// WaitLimit bounds the time that one call spends on commands and on the head's slow answers.
	WaitLimit = 30 * time.Second
	// watchPace is how often a call that has not returned is looked at.
	watchPace = 25 * time.Millisecond
)

// Starter starts a process, and gives a function that kills it.
type Starter func(path string, argv []string, attributes *os.ProcAttr) (kill func(), err error)

func startProcess(path string, argv []string, attributes *os.ProcAttr) (func(), error) {
	process, err := os.StartProcess(path, argv, attributes)
	if err != nil {
		return nil, err
	}
	go func() { _, _ = process.Wait() }() // Its pipes tell of its end.
	return func() { _ = process.Kill() }, nil
}

// worker is one process with a set of hooks loaded. It serves one call at a time.
type worker struct {
	*Load
	kill                 func()
	input, output, words *os.File
	out                  *gob.Encoder
	in                   *gob.Decoder
	page                 *Page
	unmap                func() error

	// calls is the page's count when it was last looked at. The durations belong to that call.
	calls         uint64
	looked        time.Time
	spent, waited time.Duration
}

func startWorker(load *Load, start Starter) (w *worker, err error) {
	fd, err := unix.MemfdCreate("hook", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	shared := os.NewFile(uintptr(fd), "page")
	defer shared.Close()
	w = &worker{Load: load, kill: func() {}}
	if w.page, w.unmap, err = MapPage(shared); err != nil {
		return nil, err
	}
	var ends [3]*os.File
	var errs [4]error
	ends[0], w.input, errs[0] = os.Pipe()
	w.output, ends[1], errs[1] = os.Pipe()
	w.words, ends[2], errs[2] = os.Pipe()
	if errors.Join(errs[:]...) == nil {
		environment := []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "GOMAXPROCS=2", "GOTRACEBACK=none"}
		if zone, set := os.LookupEnv("TZ"); set {
			environment = append(environment, "TZ="+zone)
		}
		var kill func()
		if kill, errs[3] = start("/proc/self/exe", []string{"purser", Flag}, &os.ProcAttr{Dir: "/", Env: environment, Files: append(ends[:], shared), Sys: &syscall.SysProcAttr{Setsid: true}}); kill != nil {
			w.kill = kill
		}
	}
	for _, end := range ends {
		_ = end.Close() // The child has its own.
	}
	if err := errors.Join(errs[:]...); err != nil {
		w.close()
		return nil, err
	}
	w.out, w.in = gob.NewEncoder(w.input), gob.NewDecoder(bufio.NewReaderSize(w, 64<<10))
	return w, nil
}

func (w *worker) close() {
	w.kill()
	_ = errors.Join(w.input.Close(), w.output.Close(), w.words.Close(), w.unmap()) // Nothing is lost with them.
}

type lateError time.Duration

func (e lateError) Error() string { return "ran for more than " + time.Duration(e).String() }

// charge adds the time since the last look to the call in progress.
func (w *worker) charge(waiting bool) error {
	now := time.Now()
	// A long gap means that this process was not running, and then the worker may not have been either.
	elapsed := min(now.Sub(w.looked), 4*watchPace)
	switch calls := w.page.Calls.Load(); {
	case calls != w.calls:
		w.calls, w.spent, w.waited = calls, 0, 0
	case waiting || calls == 0 || w.page.Waiting.Load():
		w.waited += now.Sub(w.looked)
	default:
		w.spent += elapsed
	}
	if w.looked = now; w.spent > w.Limits.Time {
		return lateError(w.Limits.Time)
	} else if limit := max(WaitLimit, w.Limits.Time); w.waited > limit+time.Second {
		return lateError(limit)
	}
	return nil
}

// Read gives up when the call in progress is late.
func (w *worker) Read(buffer []byte) (int, error) {
	for {
		if err := cmp.Or(w.charge(false), w.output.SetReadDeadline(time.Now().Add(watchPace))); err != nil {
			return 0, err
		}
		if n, err := w.output.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
}

// converse returns an error only if the worker cannot be used again.
func (w *worker) converse(message ToWorker, host Host) (Result, error) {
	w.looked, w.spent, w.waited = time.Now(), 0, 0
	// mistake is the first change that was refused. The hook cannot catch it, as its line is past.
	var mistake error
	for {
		var reply FromWorker
		err := cmp.Or(w.input.SetWriteDeadline(time.Now().Add(WaitLimit)), w.out.Encode(message))
		if err == nil {
			err = w.in.Decode(&reply)
		}
		if mistake == nil {
			mistake = apply(reply.Changes, host)
		}
		if err != nil || reply.Question == nil {
			if mistake != nil {
				reply.Result.Error = mistake.Error()
			}
			return reply.Result, err
		}
		_ = w.charge(false) // The next read says so if the call is late.
		answer, err := host(*reply.Question)
		if message, err = (ToWorker{Answer: &answer}), cmp.Or(mistake, err); err != nil {
			answer.Error = err.Error()
		}
		_ = w.charge(reply.Question.Topic >= AskGroups)
	}
}

func apply(changes []Change, host Host) error {
	for _, change := range changes {
		if _, err := host(change.Question); err != nil {
			return errors.New(Message(change.Place + ": " + err.Error()))
		}
	}
	return nil
}

// autopsy says where and why a worker was lost, and whether that was for passing its limit on time or memory.
func (w *worker) autopsy(err error, fallback string) (cause string, overLimit bool) {
	place := fallback
	if file := int(w.page.File.Load()); w.page.Line.Load() > 0 && file >= 0 && file < len(w.Set.Files) {
		place = fmt.Sprintf("%s:%d", SourceName(w.Set.Files[file]), w.page.Line.Load())
	}
	if late, ok := errors.AsType[lateError](err); ok {
		return place + ": the hook " + late.Error(), true
	}
	_ = w.words.SetReadDeadline(time.Now().Add(time.Second))
	words, _ := io.ReadAll(io.LimitReader(w.words, 4096))
	// The runtime does not check each of its own allocations.
	if regexp.MustCompile(`memory|allocate|stack overflow|SIGSEGV`).Match(words) {
		return place + ": the hook used more than " + resource.FormatSize(w.Limits.Memory) + " of memory", true
	}
	first, _, _ := strings.Cut(string(words), "\n")
	return place + ": the hook's worker died: " + cmp.Or(first, err.Error()), false
}

// SourceName is how messages name a file.
func SourceName(file model.HookFile) string { return "hooks/" + file.Name }
