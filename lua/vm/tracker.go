package vm

import (
	"context"

	glua "github.com/yuin/gopher-lua"

	"purser/lua"
)

const (
	// exactSteps is how many instructions of a call are each noted. After those, one in sampleSteps is.
	exactSteps  = 1000
	sampleSteps = 251
)

// tracker notes on the shared page which line runs. It poses as a context
// because the interpreter asks that for Done before every instruction.
type tracker struct {
	context.Context
	state *glua.LState
	page  *lua.Page
	files map[string]int32
	// exact counts down the instructions that are each noted, and skipped those since the last sample.
	exact, skipped int
}

func (t *tracker) Done() <-chan struct{} {
	if t.exact > 0 {
		t.exact--
	} else if t.skipped++; t.skipped < sampleSteps {
		return nil
	}
	t.skipped = 0
	if frame, running := t.state.GetStack(0); running {
		if _, err := t.state.GetInfo("Sl", frame, glua.LNil); err == nil {
			t.page.File.Store(t.files[frame.Source])
			t.page.Line.Store(int32(frame.CurrentLine))
		}
	}
	return nil
}

// begin starts a call's clock.
func (t *tracker) begin(exact int) {
	t.exact = exact
	t.page.Line.Store(0)
	t.page.Calls.Add(1)
}
