// Package vm is the worker process in which hooks run: the Lua interpreter, and the API that hooks see.
//
// Package lua starts the worker and is the other end of its pipes. The table purser is built in library.go, and the
// fields of jobs and nodes are in job.go and node.go. etc/types/purser.lua describes the same API to sites.
package vm

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"time"

	glua "github.com/yuin/gopher-lua"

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
	// objectMetatable is the metatable of every object.
	objectMetatable *glua.LTable

	handlers  []handler
	compiled  map[string]*glua.LFunction
	modules   map[string]glua.LValue
	data      map[string]glua.LValue
	nodeCache nodeCache
	groups    groupCache

	// The remaining fields belong to the call in progress. event is empty while the files load.
	event  model.Event
	call   *lua.Call
	result lua.Result
	users  map[string]*object
	waited time.Duration
	// changes are the assignments to the job that have not been sent yet. outdated is true from an assignment until
	// the job has been fetched again.
	changes  []lua.Change
	outdated bool
}

// Main serves the parent process on the standard streams, until the parent closes them.
func Main() error {
	_ = os.WriteFile("/proc/self/comm", []byte("purser-hook"), 0) // Otherwise ps shows "exe".
	shared := os.NewFile(3, "page")
	position, _, err := lua.MapPosition(shared)
	if err != nil {
		return err
	}
	if err := shared.Close(); err != nil {
		return err
	}
	go exitWithParent(os.Getppid())
	m := &machine{
		in:      gob.NewDecoder(bufio.NewReaderSize(os.Stdin, 64<<10)),
		out:     gob.NewEncoder(os.Stdout),
		tracker: tracker{position: position},
	}
	for {
		var message lua.ToWorker
		err := m.in.Decode(&message)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		m.result = lua.Result{}
		if message.Load == nil {
			m.serve(message.Call)
		} else if err := m.load(*message.Load); err != nil {
			m.result.Error = err.Error()
		}
		if err := m.send(lua.FromWorker{Result: m.result}); err != nil {
			return err
		}
	}
}

// exitWithParent ends this process once its parent has gone, in case a hook is too busy to notice that the pipes
// have closed.
func exitWithParent(parent int) {
	for os.Getppid() == parent {
		time.Sleep(2 * time.Second)
	}
	os.Exit(1)
}

// send writes a message to the parent, with the changes that have not been sent yet.
func (m *machine) send(message lua.FromWorker) error {
	message.Changes = m.changes
	m.changes = nil
	return m.out.Encode(message)
}

// ask sends a query to the host and waits for the answer. A refusal is raised as a Lua error.
func (m *machine) ask(query lua.Query) *lua.Answer {
	// A broken pipe means that the parent has gone. A Lua error would not do, because the hook could catch it.
	if err := m.send(lua.FromWorker{Query: &query}); err != nil {
		os.Exit(1)
	}
	var reply lua.ToWorker
	if err := m.in.Decode(&reply); err != nil {
		os.Exit(1)
	}
	if reply.Answer == nil {
		return &lua.Answer{}
	}
	if reply.Answer.LookupFailed {
		m.result.LookupFailed = true
	}
	if reply.Answer.Error != "" {
		m.RaiseError("%s", reply.Answer.Error)
	}
	return reply.Answer
}
