// Package commit puts one command through the log, and prepares it again if the state has moved on meanwhile.
package commit

import (
	"log/slog"

	"purser/core/model"
	"purser/core/state"
	"purser/core/store/raftlog"
)

const (
	// StaleRetries bounds how often a command is prepared again because the state has moved on.
	StaleRetries = 20
	// JobsPerCommand bounds the jobs that are acted on at once, because no other command is applied meanwhile.
	JobsPerCommand = 100
)

// Committer commits commands to a store.
type Committer struct {
	Store *raftlog.Store
	Log   *slog.Logger
}

// PrepareFunc makes a command, and the blobs that it refers to, from a view of the state.
type PrepareFunc func(*raftlog.View) (state.Command, model.Blobs, error)

// One commits a command, and returns the state machine's refusal as an error. It logs a change of settings.
func (c Committer) One(blobs model.Blobs, command state.Command) (state.Result, error) {
	results, err := c.Store.Commit(blobs, command)
	if err != nil {
		return state.Result{}, err
	}
	if a := command.Attribution; a != nil && results[0].Err == nil {
		c.Log.Info("settings changed", "by", a.By, "change", a.What)
	}
	return results[0], results[0].Failure()
}

// Op commits a command that is only an operation.
func (c Committer) Op(op state.Operation) error {
	_, err := c.One(nil, state.Command{Op: op})
	return err
}

// CommitWithRetry prepares a command from the latest view and commits it. It tries again if the command is refused as
// stale.
func (c Committer) CommitWithRetry(key state.RequestKey, prepare PrepareFunc) (state.Result, error) {
	for range StaleRetries {
		result, err := c.Attempt(key, prepare)
		if !model.HasCode(err, model.Stale) {
			return result, err
		}
	}
	return state.Result{}, model.Errorf(model.Unavailable, "the settings kept changing during the request; try again")
}

// Attempt prepares a command from the latest view and commits it, once. A request whose key has been seen before gets
// its first result, even if it would be refused today.
func (c Committer) Attempt(key state.RequestKey, prepare PrepareFunc) (state.Result, error) {
	view := c.Store.View()
	if result, repeated := view.Receipt(key); repeated {
		return result, nil
	}
	command, blobs, err := prepare(view)
	if err != nil {
		return state.Result{}, err
	}
	command.Key = key
	return c.One(blobs, command)
}
