package state

// Archive removes the finished jobs up to a number, which the history now holds.
type Archive struct {
	Through int64 `json:"through"`
}

func (c *Archive) apply(s *State, _ *Result) error {
	for s.Archived < min(c.Through, s.Ended) {
		s.Archived++
		s.Jobs.rows.Delete(s.Finished.Get(s.Archived))
		s.Finished.Delete(s.Archived)
	}
	s.EndHooksDone = max(s.EndHooksDone, s.Archived)
	return nil
}
