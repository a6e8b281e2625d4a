package state

import "purser/core/model"

// ImportRuns passes some runs of another batch system to every head's history. They travel as one accounting entry, so
// the state keeps them only until the heads have written them.
type ImportRuns struct {
	Runs []model.ImportedRun `json:"runs" since:"3"`
}

func (c *ImportRuns) apply(s *State, _ *Result) error {
	s.addEntry(model.AccountingEntry{Kind: model.RunsImported, Imported: c.Runs})
	return nil
}

// UnwrittenImports returns how many ImportRuns the state still holds, because a head has yet to write them.
func (s *State) UnwrittenImports() (count int) {
	for entry := range s.Entries.Values() {
		if entry.Kind == model.RunsImported {
			count++
		}
	}
	return count
}
