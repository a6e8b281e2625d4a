package vm

import (
	"context"

	glua "github.com/yuin/gopher-lua"

	"purser/lua"
)

const (
	// exactSteps is how many instructions at the start of a call are each noted. After those, one in every
	// sampleSteps is.
	exactSteps  = 1000
	sampleSteps = 251
)

// tracker notes in the shared position which line is running. It implements context.Context, because the
// interpreter calls Done before every instruction.
type tracker struct {
	context.Context
	state    *glua.LState
	position *lua.SharedPosition
	files    map[string]int32
	// exact counts down the instructions that are each noted. skipped counts those since the last sample.
	exact, skipped int
}

// Done notes the current line, and never cancels.
func (t *tracker) Done() <-chan struct{} {
	if t.exact > 0 {
		t.exact--
	} else {
		t.skipped++
		if t.skipped < sampleSteps {
			return nil
		}
	}
	t.skipped = 0
	t.notePosition()
	return nil
}

func (t *tracker) notePosition() {
	frame, running := t.state.GetStack(0)
	if !running {
		return
	}
	if _, err := t.state.GetInfo("Sl", frame, glua.LNil); err != nil {
		return
	}
	t.position.File.Store(t.files[frame.Source])
	t.position.Line.Store(int32(frame.CurrentLine))
}

// begin tells the parent that a call starts, which resets its clock. The first exact instructions are each noted.
func (t *tracker) begin(exact int) {
	t.exact = exact
	t.position.Line.Store(0)
	t.position.Calls.Add(1)
}
