// Package vm is a worker: the process in which hooks run, and the API that they see.
package vm

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	glua "github.com/yuin/gopher-lua"
	"golang.org/x/sys/unix"

	"purser/core/model"
	"purser/lua"
)

// machine is the interpreter with a set of hooks loaded.
type machine struct {
	*glua.LState
	settings lua.Load
	in       *gob.Decoder
	out      *gob.Encoder
	tracker  tracker
	objects  *glua.LTable

	handlers []handler
	compiled map[string]*glua.LFunction
	modules  map[string]glua.LValue
	data     map[string]glua.LValue
	memory   nodeMemory
	groups   groupMemory

	// The rest belongs to the call in progress. event is empty while the files load.
	event  model.Event
	call   *lua.Call
	result lua.Result
	users  map[string]*object
	waited time.Duration
	// changes have not been sent yet, and outdated is true until the job has been fetched again.
	changes  []lua.Change
	outdated bool
}

// Main serves the parent on the standard streams until that closes them.
func Main() error {
	_ = os.WriteFile("/proc/self/comm", []byte("purser-hook"), 0) // Otherwise ps shows "exe".
	shared := os.NewFile(3, "page")
	page, _, err := lua.MapPage(shared)
	if err = errors.Join(err, shared.Close()); err != nil {
		return err
	}
	go leaveWithParent(os.Getppid())
	m := &machine{in: gob.NewDecoder(bufio.NewReaderSize(os.Stdin, 64<<10)), out: gob.NewEncoder(os.Stdout), tracker: tracker{page: page}}
	for {
		var message lua.ToWorker
		if err := m.in.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if m.result = (lua.Result{}); message.Load == nil {
			m.serve(message.Call)
		} else if err := m.load(*message.Load); err != nil {
			m.result.Error = err.Error()
		}
		if err := m.out.Encode(lua.FromWorker{Changes: m.takeChanges(), Result: m.result}); err != nil {
			return err
		}
	}
}

// leaveWithParent ends a worker whose hook is too busy to notice that its pipes have closed.
func leaveWithParent(parent int) {
	for os.Getppid() == parent {
		time.Sleep(2 * time.Second)
	}
	os.Exit(1)
}

func (m *machine) confine() error {
	// A hook's memory comes on top of what the program starts with.
	var size, resident, shared, text, library, data int64
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &size, &resident, &shared, &text, &library, &data)
	}
	debug.SetMemoryLimit(m.settings.Limits.Memory / 2)
	debug.SetGCPercent(400)
	if err = errors.Join(err, limitData(uint64(m.settings.Limits.Memory+data*int64(os.Getpagesize())))); err != nil || m.settings.User == nil {
		return err
	}
	return errors.Join(syscall.Setgroups(nil), syscall.Setgid(m.settings.User.GID), syscall.Setuid(m.settings.User.UID))
}

// limitData leaves the hard limit, so that commands can be started without this one.
func limitData(bytes uint64) error {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_DATA, &limit)
	limit.Cur = min(bytes, limit.Max)
	return errors.Join(err, unix.Setrlimit(unix.RLIMIT_DATA, &limit))
}

func (m *machine) takeChanges() (changes []lua.Change) {
	changes, m.changes = m.changes, nil
	return changes
}

// ask raises the host's refusal in Lua.
func (m *machine) ask(question lua.Question) *lua.Answer {
	var reply lua.ToWorker
	if m.out.Encode(lua.FromWorker{Changes: m.takeChanges(), Question: &question}) != nil || m.in.Decode(&reply) != nil {
		os.Exit(1)
	}
	if reply.Answer == nil {
		return &lua.Answer{}
	} else if reply.Answer.Error != "" {
		m.RaiseError("%s", reply.Answer.Error)
	}
	return reply.Answer
}
