package httpapi

import (
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/platform/syncx"
	"purser/core/state"
)

const (
	// maxUnwrittenImports bounds the requests whose runs the state holds at once. An import thus goes only as fast as
	// the heads write it, and cannot fill their memory.
	maxUnwrittenImports = 50
	// maxImportWait is how long a request waits for the heads to write the earlier ones.
	maxImportWait = 45 * time.Second
)

// importRuns adds runs of another batch system to every head's history.
func (s *Server) importRuns(who caller, req *api.ImportRuns) (empty, error) {
	if !who.manager {
		return empty{}, who.forbid("import accounting records")
	}
	if len(req.Runs) == 0 || len(req.Runs) > api.MaxImportedRuns {
		return empty{}, model.Errorf(model.BadValue, "a request must have from 1 to %d runs", api.MaxImportedRuns)
	}
	op := &state.ImportRuns{Runs: make([]model.ImportedRun, len(req.Runs))}
	for i, run := range req.Runs {
		if err := run.Check(); err != nil {
			return empty{}, model.Errorf(model.BadValue, "job %.80q: %v", run.Job, err)
		}
		op.Runs[i] = run.Model()
	}
	if err := s.Store.CheckSpace(); err != nil {
		return empty{}, err
	}
	if err := s.awaitEarlierImports(who); err != nil {
		return empty{}, err
	}
	// The command needs no key, because importing a run again changes nothing.
	if err := s.Commit.Op(op); err != nil {
		return empty{}, err
	}
	// Writing each request at once keeps the history's transactions short. Other users' reports wait for those.
	return empty{}, s.Accounting.Write()
}

// awaitEarlierImports waits until the state has room for more imported runs.
func (s *Server) awaitEarlierImports(who caller) error {
	deadline := time.Now().Add(maxImportWait)
	for s.Store.View().UnwrittenImports() >= maxUnwrittenImports {
		if who.ctx.Err() != nil || time.Now().After(deadline) {
			return model.Errorf(model.Unavailable,
				"the heads have not yet written the earlier runs to their history; run purser doctor to see why")
		}
		syncx.Sleep(who.ctx, 50*time.Millisecond)
	}
	return nil
}
