package raftlog

import (
	"fmt"

	"purser/core/model"
	"purser/core/state"
)

// A leader writes its log entries at the state's format level, which every head can apply. The level rises with the
// first entry of a newer format. Only RaiseFormat writes such an entry, unless this is the only head.

// checkFormat refuses a log entry or a snapshot whose format is from before the first release, or from a later one.
func checkFormat(format int) error {
	if format > state.LatestFormat {
		return model.NewerFormat(format, state.LatestFormat)
	}
	if format < state.OldestFormat {
		return fmt.Errorf("its format is version %d, which is older than the first release", format)
	}
	return nil
}

// newEntry returns an entry with some commands, in the form that the format level allows. It refuses a command that
// needs a newer format.
func (s *Store) newEntry(blobs model.Blobs, commands []state.Command) (entry, error) {
	e := entry{Format: max(s.View().FormatLevel(), s.minFormat), Commands: commands, Blobs: blobs}
	if e.Format == state.LatestFormat {
		return e, nil
	}
	e.original = commands
	e.Commands = make([]state.Command, len(commands))
	for i, command := range commands {
		var err error
		e.Commands[i], err = state.CommandForFormat(command, e.Format)
		if err != nil {
			return entry{}, err
		}
	}
	return e, nil
}

// RaiseFormat raises the format level to the latest. It cannot be undone, and it halts any head that does not know that
// format, so the leader calls it only once every head has reported that it does.
func (s *Store) RaiseFormat() error {
	_, err := s.enqueue(s.requests, entry{Format: state.LatestFormat, Commands: []state.Command{{Op: &state.Tick{}}}})
	return err
}
